"""A real MongoDB, which wants a login and offers TLS on the same port."""

import pymongo
import pytest

from harness import CertificateAuthority, Process, free_port, port_is_open, program


class MongoDb(Process):
    def __init__(self, directory):
        self.port = free_port()
        self.ca = CertificateAuthority(directory / "ca")
        pair = self.ca.server(hosts=["localhost"])
        identity = directory / "server.pem"
        identity.write_text(pair.cert.read_text() + pair.key.read_text())
        command = [program("mongod"), "--port", self.port, "--bind_ip", "127.0.0.1", "--auth"]
        command += ["--nounixsocket", "--dbpath", directory, "--wiredTigerCacheSizeGB", "0.25"]
        command += ["--tlsMode", "allowTLS", "--tlsCertificateKeyFile", identity]
        command += ["--tlsCAFile", self.ca.cert, "--tlsAllowConnectionsWithoutCertificates"]
        super().__init__(command, directory / "log", ready=lambda: port_is_open(self.port))

    def connect(self, **login):
        return pymongo.MongoClient("127.0.0.1", self.port, **login)


@pytest.fixture(scope="module")
def mongodb(network, tmp_path_factory):
    """Its `client` is an administrator's."""
    with MongoDb(tmp_path_factory.mktemp("mongodb")) as server:
        with server.connect() as first:
            first.admin.command("createUser", "admin", pwd="admin", roles=["root"])
        with server.connect(username="admin", password="admin") as server.client:
            yield server
