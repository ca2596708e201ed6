"""Where a cluster keeps its files, its addresses, and where its programs are found."""

import enum
import fcntl
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from .errors import ClusterError

REPOSITORY = Path(__file__).resolve().parents[2]
TOOLS = Path(os.environ.get("WEIR_TOOLS", REPOSITORY / ".tools")).resolve()

# Each cluster has a network namespace to itself, so all can use the same addresses.
NODE_NAME = "local"
NODE_ADDRESS = "10.200.0.1"
API_SERVICE_ADDRESS = "10.96.0.1"
SERVICE_RANGE = "10.96.0.0/16"
POD_RANGE = "10.244.0.0/16"
API_PORT = 443
WORKER_IMAGE = "localhost/weir-worker:local"

_RUN = Path("/run")
_PREFIX = "weir-cluster-"


class Isolation(enum.StrEnum):
    FULL = "full"
    SHARED_NETWORK = "shared-network"  # for a caller that has a network namespace of its own
    NONE = "none"  # where namespaces are forbidden: the control plane only, on the host's loopback


def search_path() -> str:
    return os.pathsep.join([str(TOOLS / "bin"), *os.get_exec_path(), "/usr/sbin", "/sbin"])


def program(name: str) -> str:
    if found := shutil.which(name, path=search_path()):
        return found
    raise ClusterError(f"{name} is not on PATH; run `tools/install cluster`")


@dataclass(frozen=True)
class Layout:
    name: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", self.name):
            raise ClusterError(f"{self.name!r}: a name is 1 to 40 of a-z, 0-9 and -")

    @classmethod
    def all(cls) -> list["Layout"]:
        return [cls(path.name.removeprefix(_PREFIX)) for path in sorted(_RUN.glob(_PREFIX + "*"))]

    @property
    def directory(self) -> Path:
        return _RUN / (_PREFIX + self.name)

    @property
    def cgroup(self) -> str:
        return _PREFIX + self.name

    @property
    def scratch(self) -> Path:
        """A tmpfs that only the cluster's own processes see."""
        return self.directory / "scratch"

    @property
    def pki(self) -> Path:
        return self.directory / "pki"

    @property
    def kubeconfig(self) -> Path:
        return self.directory / "kubeconfig"

    @property
    def control_socket(self) -> Path:
        return self.directory / "control.sock"

    @property
    def containerd_socket(self) -> Path:
        return self.directory / "containerd.sock"

    @property
    def init_pid_file(self) -> Path:
        return self.directory / "init.pid"

    def log(self, component: str) -> Path:
        return self.directory / f"{component}.log"

    def is_running(self) -> bool:
        """The keeper locks the directory for as long as it lives."""
        try:
            descriptor = os.open(self.directory, os.O_RDONLY)
        except FileNotFoundError:
            return False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
        return False
