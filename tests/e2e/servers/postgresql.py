"""A real PostgreSQL, with TLS on offer and SCRAM for passwords."""

import contextlib
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg
import pytest

from harness import CertificateAuthority, Process, free_port

from ._unprivileged import as_nobody, directory_for_nobody

ACCESS = """
host all admin 127.0.0.1/32 trust
hostssl all by_certificate 127.0.0.1/32 cert
hostssl all by_token 127.0.0.1/32 password
host all all 127.0.0.1/32 scram-sha-256
"""


class PostgreSql(Process):
    def __init__(self, directory):
        self.port = free_port()
        self.ca = CertificateAuthority(directory / "ca")
        pair = self.ca.server(hosts=["localhost"])
        shutil.chown(pair.key, "nobody")
        found = Path("/usr/lib/postgresql").glob("*/bin/initdb")  # Debian keeps it off PATH
        initdb = Path(shutil.which("initdb") or max(found)).resolve()
        data = directory / "data"
        create = as_nobody(initdb, "--no-sync", "--no-locale", "-E", "UTF8", "-U", "admin", data)
        subprocess.run(create, check=True, capture_output=True, cwd=directory)
        (data / "pg_hba.conf").write_text(ACCESS)
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "dynamic_shared_memory_type": "mmap",
            "fsync": "off",
            "ssl": "on",
            "ssl_cert_file": pair.cert,
            "ssl_key_file": pair.key,
            "ssl_ca_file": self.ca.cert,
        }
        flags = [f"--{name}={value}" for name, value in settings.items()]
        command = as_nobody(initdb.with_name("postgres"), "-D", data, *flags)
        super().__init__(command, directory / "log", ready=self._answers, cwd=directory)

    def sql(self, statement):
        """The first value of the result, if there is one."""
        login = {"host": "127.0.0.1", "port": self.port, "user": "admin", "dbname": "postgres"}
        with psycopg.connect(**login, sslmode="disable", autocommit=True) as connection:
            result = connection.execute(statement)
            return result.fetchone()[0] if result.description else None

    def stop(self, timeout=60):
        """SIGTERM would wait for the clients to leave."""
        self.signal(signal.SIGINT)
        return self.wait(timeout)

    def _answers(self):
        with contextlib.suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")
        return False


@pytest.fixture(scope="module")
def postgresql(network):
    with directory_for_nobody() as directory, PostgreSql(directory) as server:
        yield server
        server.stop()
