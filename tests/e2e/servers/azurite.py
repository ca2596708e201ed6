"""Azurite, Microsoft's emulator of Azure Storage."""

import base64

import pytest

from harness import CertificateAuthority, Process, free_port, port_is_open, program

ACCOUNT = "weir"
KEY = base64.b64encode(b"the storage account's key").decode()


class Azurite(Process):
    """Serves https, takes Entra tokens, and keeps its data across `stop()` and `start()`."""

    def __init__(self, directory):
        self.ca = CertificateAuthority(directory / "ca")
        self.ports = {service: free_port() for service in ("blob", "queue", "table")}
        names = [f"{ACCOUNT}.{service}.localhost" for service in self.ports]
        tls = self.ca.server(hosts=["127.0.0.1", *names])
        command = [program("azurite"), "--silent", "--disableTelemetry", "--location", directory]
        command += ["--cert", tls.cert, "--key", tls.key, "--oauth", "basic"]
        command += ["--skipApiVersionCheck"]  # Microsoft's clients are newer than it is
        for service, port in self.ports.items():
            command += [f"--{service}Port", port]
        super().__init__(
            command,
            directory / "log",
            env={"AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"},
            ready=lambda: all(map(port_is_open, self.ports.values())),
        )

    def connection(self, credential=f"AccountName={ACCOUNT};AccountKey={KEY}"):
        return credential + "".join(
            f";{service.title()}Endpoint=https://127.0.0.1:{port}/{ACCOUNT}"
            for service, port in self.ports.items()
        )


@pytest.fixture(scope="module")
def azurite(network, tmp_path_factory):
    with Azurite(tmp_path_factory.mktemp("azurite")) as server:
        yield server
