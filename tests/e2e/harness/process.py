"""Child processes and ports."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
from pathlib import Path

from deploy.local.layout import REPOSITORY, program

from .waiting import wait_until

# Below the kernel's ephemeral range, so that no outgoing connection takes a port before its
# server starts. The offset keeps apart test runs that share one cluster's network.
_ports = (12000 + (os.getpid() * 100 + n) % 20000 for n in itertools.count())


def free_port():
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("", port))
            return port
    raise AssertionError("unreachable")


def port_is_open(port, host="127.0.0.1"):
    with contextlib.suppress(OSError), socket.create_connection((host, port), timeout=5):
        return True
    return False


def binary(name="weir"):
    """$WEIR_BINARY, or the test tool of that name beside it."""
    weir = Path(os.environ.get("WEIR_BINARY", REPOSITORY / "build/weir")).absolute()
    path = weir if name == "weir" else weir.with_name(name)
    assert path.exists(), f"{path} is not built; run `make test` or set WEIR_BINARY"
    return path


class Process:
    """A child whose output goes to the file `log`, and which dies with the test process.

    `with Process(...)` starts and stops it. Each start waits until `ready()` is truthy. `env` adds
    to the environment, where None removes a variable. Other options go to subprocess.Popen.
    """

    def __init__(self, command, log, *, env=None, ready=None, timeout=120, **options):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self.popen = None
        merged = {**os.environ, **(env or {})}
        self._env = {name: str(value) for name, value in merged.items() if value is not None}
        self._ready = ready
        self._timeout = timeout
        self._options = options

    def __enter__(self):
        return self if self.running else self.start()

    def __exit__(self, *_):
        self.kill()

    @property
    def pid(self):
        return self.popen.pid

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    def start(self, wait=True):
        assert not self.running, f"{self.command[0]} is already running"
        # A shell starts background jobs with SIGINT ignored, and children would inherit that.
        wrappers = [program("env"), "--default-signal=INT", program("setpriv"), "--pdeathsig=KILL"]
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                [*wrappers, *self.command],
                env=self._env,
                start_new_session=True,
                **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **self._options},
            )
        if self._ready and wait:
            try:
                wait_until(self._is_ready, f"{self.command[0]} to be ready", self._timeout)
            except BaseException as error:
                self.kill()
                error.add_note(self.logs()[-4000:])
                raise
        return self

    def signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=60):
        return self.popen.wait(timeout)

    def stop(self, timeout=30):
        """Sends SIGTERM, and SIGKILL after `timeout`. Returns the exit code."""
        if self.running:
            self.signal(signal.SIGTERM)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.wait(timeout)
        return self.kill()

    def kill(self):
        """Kills it and the children in its process group. Returns the exit code."""
        if self.popen is None:
            return None
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        return self.wait()

    def restart(self):
        self.stop()
        return self.start()

    def logs(self):
        return self.log.read_text(errors="replace")

    def _is_ready(self):
        if not self.running:
            raise RuntimeError(f"{self.command[0]} exited with {self.popen.returncode}")
        return self._ready()
