"""What the end-to-end tests share. The fixtures are in fixtures.py."""

from deploy.local.layout import REPOSITORY, TOOLS, program
from deploy.local.pki import CertificateAuthority, KeyPair

from .kube import ApiError, Kube
from .process import Process, binary, free_port, port_is_open
from .waiting import holds_for, wait_for_status, wait_until

__all__ = [
    "REPOSITORY",
    "TOOLS",
    "ApiError",
    "CertificateAuthority",
    "KeyPair",
    "Kube",
    "Process",
    "binary",
    "free_port",
    "holds_for",
    "port_is_open",
    "program",
    "wait_for_status",
    "wait_until",
]
