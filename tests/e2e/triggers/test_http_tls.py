"""TLS for every HTTP trigger. They share connections, which must not share trust."""

import subprocess

from harness import CertificateAuthority, program
from servers._stand_in import Reply, StandIn

from .probe import Trigger


def reading_from(server, **auth):
    server.override = Reply(body={"count": 3})
    metadata = {"url": server.url, "valueLocation": "count", "targetValue": "1"}
    return Trigger("metrics-api", metadata, auth)


def test_one_triggers_trust_is_not_anothers(probe, start_probe, ca, tmp_path):
    other = CertificateAuthority(tmp_path / "other", "other")
    with StandIn(ca.server()) as server:
        plain = reading_from(server)
        assert probe.open(plain.but(unsafeSsl="true")).value() == 3
        assert probe.open(plain.but({"ca": ca.cert.read_text()})).value() == 3
        probe.open(plain).fails_with("is not trusted")
        with_other = plain.but({"ca": other.cert.read_text()})
        probe.open(with_other).fails_with("is not trusted")
        assert start_probe(env={"SSL_CERT_FILE": ca.cert}).open(with_other).value() == 3


def test_a_client_certificate_is_no_use_without_its_key(probe, ca):
    client = ca.client()
    encrypt = [program("openssl"), "pkey", "-in", client.key, "-aes256", "-passout", "pass:phrase"]
    key = subprocess.run(encrypt, check=True, capture_output=True, text=True).stdout
    with StandIn(ca.server(), client_ca=ca.cert) as server:
        anonymous = reading_from(server, ca=ca.cert.read_text())
        owner = anonymous.but(
            {"cert": client.cert.read_text(), "key": key, "keyPassword": "phrase"}
        )
        assert probe.open(owner).value() == 3
        for change, words in [
            ({"keyPassword": None}, "keyPassword does not open it"),
            ({"keyPassword": "guess"}, "keyPassword does not open it"),
            ({"key": ca.client("another").key.read_text()}, "key does not belong to cert"),
        ]:
            assert words in probe.refusal(owner.but(change))
        probe.open(anonymous).fails_with("a client certificate that it trusts")
        assert len(server.requests) == 1
