"""External scalers: the shipped example, and one that answers with given bytes."""

import json
import secrets
import sys
from pathlib import Path

import pytest

from harness import REPOSITORY, Process, free_port, port_is_open


class ExampleScaler(Process):
    """deploy/examples/external-scaler/scaler.py, with the empty folder "inbox"."""

    def __init__(self, directory, *flags, host="127.0.0.1"):
        self.port = free_port()
        self.address = f"[{host}]:{self.port}" if ":" in host else f"{host}:{self.port}"
        self._inbox = directory / f"scaler-{self.port}/inbox"
        self._inbox.mkdir(parents=True)
        script = REPOSITORY / "deploy/examples/external-scaler/scaler.py"
        super().__init__(
            [sys.executable, script, self._inbox.parent, "--listen", self.address, *flags],
            directory / f"scaler-{self.port}.log",
            ready=lambda: port_is_open(self.port, host),
        )

    def add(self, count):
        for _ in range(count):
            (self._inbox / secrets.token_hex(8)).touch()


class ScriptedScaler(Process):
    """It knows nothing of the .proto, so tests can spell out the bytes that KEDA's contract has."""

    def __init__(self, directory):
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self._script = directory / "script.json"
        super().__init__(
            [sys.executable, Path(__file__).with_name("_scripted_scaler.py"), port, self._script],
            directory / "scripted.log",
            ready=lambda: port_is_open(port),
        )

    def answer(self, **replies):
        """For each method: bytes, a status name, "hang", or a list of these to go round."""
        script = json.dumps(replies, default=lambda reply: {"hex": reply.hex()})
        self._script.with_suffix(".new").write_text(script)
        self._script.with_suffix(".new").replace(self._script)

    @property
    def calls(self):
        """Each has a method, a peer, and a request in hexadecimal."""
        return [json.loads(line) for line in self.logs().splitlines() if line.startswith("{")]


@pytest.fixture
def start_example_scaler(tmp_path):
    started = []

    def start(*flags, **options):
        started.append(ExampleScaler(tmp_path, *flags, **options))
        return started[-1].start()

    yield start
    for server in started:
        server.kill()


@pytest.fixture
def scripted_scaler(tmp_path):
    with ScriptedScaler(tmp_path) as server:
        yield server
