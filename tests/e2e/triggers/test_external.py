"""external and external-push, against the example scaler and against the contract's bytes."""

import struct

import yaml

from harness import REPOSITORY, CertificateAuthority, wait_until

from .contract import JOB
from .probe import Trigger


def on_inbox(server, kind="external", **auth):
    return Trigger(kind, {"scalerAddress": server.address, "folder": "inbox"}, auth)


def client_certificate(ca):
    pair = ca.client()
    return {"tlsClientCert": pair.cert.read_text(), "tlsClientKey": pair.key.read_text()}


def field(number, value):
    """One field in protobuf's encoding, for whole numbers and lengths below 128."""
    if isinstance(value, float):
        return bytes([number << 3 | 1]) + struct.pack("<d", value)
    if isinstance(value, int):
        return bytes([number << 3, value])
    assert len(value) < 128
    return bytes([number << 3 | 2, len(value)]) + value


def metric(name, number):
    """A reply to GetMetricSpec or GetMetrics, which have the same shape. Two may be joined."""
    return field(1, field(1, name) + field(3 if isinstance(number, float) else 2, number))


ACTIVE = field(1, 1)


def test_contract_with_mutual_tls(contract, start_example_scaler, ca, tmp_path):
    pair = ca.server()
    server = start_example_scaler("--cert", pair.cert, "--key", pair.key, "--client-ca", ca.cert)
    good = on_inbox(server, caCert=ca.cert.read_text(), **client_certificate(ca))
    stranger = CertificateAuthority(tmp_path / "stranger", "stranger")
    contract.check(
        good,
        add=server.add,
        server=server,
        faults={
            "NOT_FOUND": good.but(folder="absent"),
            "as caCert": good.but(auth={"caCert": stranger.cert.read_text()}),
            "tlsClientCert": good.but(auth=client_certificate(stranger)),
        },
        secrets=["no such folder", good.auth["tlsClientKey"].splitlines()[1]],
    )


def test_contract_with_push(contract, kube, start_example_scaler):
    server = start_example_scaler()
    good = on_inbox(server, "external-push")
    faults = {"INVALID_ARGUMENT": good.but(filesPerJob="many")}
    contract.check(good, add=server.add, server=server, faults=faults, secrets=["not a number"])

    manifest = REPOSITORY / "deploy/examples/external-scaler/scaledjob.yaml"
    example = yaml.safe_load(manifest.read_text())
    spec = example["spec"]
    spec["pollingInterval"] = 3600  # so that only a push can bring the sixth Job
    spec["triggers"][0]["metadata"]["scalerAddress"] = server.address
    spec["jobTargetRef"]["template"]["spec"]["nodeSelector"] = JOB["template"]["spec"][
        "nodeSelector"
    ]
    kube.create(example)
    contract.has_jobs("inbox", 5)
    server.add(1)
    contract.has_jobs("inbox", 6)


def test_the_stream_is_opened_again_without_a_read(probe, start_example_scaler):
    server = start_example_scaler()
    polled, pushed = (probe.open(on_inbox(server, kind)) for kind in ("external", "external-push"))
    assert (polled.value(), pushed.value()) == (0, 0)
    wait_until(lambda: pushed.hints, "the stream's first message")
    pushed.notices(lambda: server.add(1))
    assert polled.hints == 0
    pushed.notices(server.restart)
    pushed.notices(lambda: server.add(1))
    assert pushed.value() == 2


def test_checks_the_certificate_against_the_name(start_probe, start_example_scaler, ca):
    pair = ca.server(hosts=["localhost"])
    server = start_example_scaler("--cert", pair.cert, "--key", pair.key)
    by_address = on_inbox(server).but(enableTLS=True)
    by_name = by_address.but(scalerAddress=f"dns:///localhost:{server.port}")

    trusting = start_probe(env={"SSL_CERT_FILE": ca.cert})
    assert trusting.open(by_name).value() == 0
    trusting.open(by_address).fails_with("its certificate does not list that name")
    trusting.open(by_name.but(enableTLS=False)).fails_with("whether it wants enableTLS")

    wary = start_probe()
    wary.open(by_name).fails_with("as caCert")
    assert wary.open(by_address.but(unsafeSsl=True)).value() == 0
    assert "PEM text, not a path" in wary.refusal(by_name.but(auth={"caCert": str(ca.cert)}))
    assert wary.process.logs() == "", "gRPC must keep out of the operator's log"


def test_shows_its_certificate_to_a_server_that_it_does_not_check(probe, start_example_scaler, ca):
    pair = ca.server()
    flags = ["--cert", pair.cert, "--key", pair.key, "--client-ca", ca.cert]
    trigger = on_inbox(start_example_scaler(*flags, host="::1")).but(unsafeSsl=True)
    assert probe.open(trigger.but(auth=client_certificate(ca))).value() == 0
    probe.open(trigger.but(enableTLS=True)).fails_with("tlsClientCert")


def test_sends_the_bytes_of_the_contract_over_one_connection(probe, scripted_scaler):
    server = scripted_scaler
    server.answer(GetMetricSpec=metric(b"m", 2), GetMetrics=metric(b"m", 5), IsActive=ACTIVE)
    keys = {"scalerAddress": server.address, "keyFromEnv": "KEY", "unsetFromEnv": "UNSET"}
    trigger = Trigger("external", keys, auth={"password": "s3cret"})
    for _ in range(3):
        reading = probe.open(trigger, env={"KEY": "from-env\n"}).reading()
        assert (reading["value"], reading["target"], reading["active"]) == (5, 2, True)

    assert len({call["peer"] for call in server.calls}) == 1
    sent = {call["method"]: bytes.fromhex(call["request"]) for call in server.calls}
    names = field(1, b"2") + field(2, b"probe")
    address = field(3, field(1, b"scalerAddress") + field(2, server.address.encode()))
    key = field(3, field(1, b"keyFromEnv") + field(2, b"from-env"))
    owners = [names + address + key, names + key + address]
    assert sent["GetMetricSpec"] in owners and sent["IsActive"] in owners
    assert sent["GetMetrics"] in [field(1, owner) + field(2, b"m") for owner in owners]


def test_reads_each_kind_of_reply(probe, scripted_scaler):
    trigger = Trigger("external", {"scalerAddress": scripted_scaler.address})
    usual = {"GetMetricSpec": metric(b"m", 1), "GetMetrics": metric(b"m", 1), "IsActive": ACTIVE}

    def given(**replies):
        scripted_scaler.answer(**usual | replies)
        return probe.open(trigger)

    reading = given(
        GetMetricSpec=metric(b"m", 0.5), GetMetrics=metric(b"m", 1.25) + metric(b"other", 2)
    ).reading()
    assert (reading["value"], reading["target"]) == (3.25, 0.5)
    reading = given(
        GetMetricSpec=metric(b"a", 100) + metric(b"b", 2) + metric(b"c", 1),
        GetMetrics=[metric(b"a", 120), metric(b"b", 10), metric(b"c", 3)],
    ).reading()
    assert (reading["value"], reading["target"]) == (10, 2)
    assert not given(IsActive=b"").reading()["active"]
    assert given(IsActive=b"", GetMetrics=b"").value() == 0

    for words, replies in {
        "calling GetMetricSpec": {"GetMetricSpec": "INTERNAL"},
        "UNAUTHENTICATED": {"GetMetrics": "UNAUTHENTICATED"},
        "it is unavailable": {"IsActive": "UNAVAILABLE"},
        "must name 1 to 32 metrics": {"GetMetricSpec": b""},
        "targetSize above 0": {"GetMetricSpec": metric(b"m", 0)},
        "gave no values": {"GetMetrics": b""},
        "not a finite number": {"GetMetrics": metric(b"m", float("nan"))},
        "does not follow the contract": {"GetMetrics": b"\x0a\x7fs3cret"},
    }.items():
        failing = given(**replies)
        assert "s3cret" not in failing.fails_with(words)
        failing.close()


def test_a_call_that_hangs_ends_at_the_deadline(probe, scripted_scaler):
    scripted_scaler.answer(GetMetricSpec="hang")
    trigger = Trigger("external-push", {"scalerAddress": scripted_scaler.address})
    probe.open(trigger.but(timeout="200ms")).fails_with("no answer within 200ms")
    before = len(scripted_scaler.calls)
    probe.open(trigger.but(timeout="5m")).begin_read()
    wait_until(lambda: len(scripted_scaler.calls) > before, "a call for the probe's end to cancel")
