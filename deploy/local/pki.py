"""Throw-away certificates, made with the openssl command."""

import ipaddress
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .layout import program


@dataclass(frozen=True)
class KeyPair:
    cert: Path
    key: Path


class CertificateAuthority:
    """A new authority, whose files and those of all it issues go in `directory`."""

    def __init__(self, directory: Path, name: str = "ca") -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        extensions = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign,cRLSign"]
        own = self._create(name, f"/CN={name}", extensions)
        self.cert, self.key = own.cert, own.key

    def server(
        self, name: str = "server", hosts: Iterable[str] = ("localhost", "127.0.0.1", "::1")
    ) -> KeyPair:
        names = ",".join(map(_alternative_name, hosts))
        return self._issue(
            name, f"/CN={name}", "extendedKeyUsage=serverAuth", f"subjectAltName={names}"
        )

    def client(self, name: str = "client", groups: Iterable[str] = ()) -> KeyPair:
        subject = "".join(f"/O={group}" for group in groups) + f"/CN={name}"
        return self._issue(name, subject, "extendedKeyUsage=clientAuth")

    def _issue(self, name: str, subject: str, *extensions: str) -> KeyPair:
        leaf = ["basicConstraints=CA:FALSE", "keyUsage=critical,digitalSignature", *extensions]
        return self._create(name, subject, leaf, "-CA", self.cert, "-CAkey", self.key)

    def _create(
        self, name: str, subject: str, extensions: list[str], *signer: str | Path
    ) -> KeyPair:
        pair = KeyPair(self._directory / f"{name}.crt", self._directory / f"{name}.key")
        command: list[str | Path] = [program("openssl"), "req", "-x509", "-config", "/dev/null"]
        command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        command += ["-days", "365", "-subj", subject, "-out", pair.cert, "-keyout", pair.key]
        for extension in extensions:
            command += ["-addext", extension]
        subprocess.run([*command, *signer], check=True, capture_output=True)
        return pair


def _alternative_name(host: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(host)}"
    except ValueError:
        return f"DNS:{host}"
