"""nats-jetstream against nats-server."""

import signal

from harness import wait_until
from servers._stand_in import Reply, StandIn

from .probe import Trigger


def on_stream(server, stream="work"):
    keys = {"account": "$G", "stream": stream, "consumer": "workers", "lagThreshold": 1}
    return Trigger("nats-jetstream", keys | {"natsServerMonitoringEndpoint": server.monitor})


def counts(trigger):
    reading = trigger.reading()
    assert reading["counts"] == "total"
    return reading["value"], reading["waiting"], reading["inFlight"]


def test_contract(contract, start_nats):
    server = start_nats()
    server.create("work")
    good = on_stream(server)
    contract.check(
        good,
        add=lambda count: server.publish("work", count),
        server=server,
        faults={
            "there is no account absent": good.but(account="absent"),
            "there is no stream absent": good.but(stream="absent"),
            "there is no consumer absent": good.but(consumer="absent"),
        },
        secrets=["server_id"],
    )


def test_reads_a_named_account_over_tls(probe, start_nats, ca):
    pair = ca.server()
    server = start_nats(
        f'tls {{cert_file: "{pair.cert}", key_file: "{pair.key}"}}',
        "allow_non_tls: true",
        'accounts {"a&b": {jetstream: enabled, users: [{user: u, password: p}]}}',
        "no_auth_user: u",
        monitor="https",
    )
    server.create("work")
    server.publish("work", 3)
    server.take("work", 1)
    trigger = on_stream(server).but(account=None, accountID="a&b", useHttps=True)
    assert counts(probe.open(trigger.but(auth={"ca": ca.cert.read_text()}))) == (3, 2, 1)
    probe.open(trigger).fails_with("is not trusted")


def test_says_when_the_endpoint_is_no_jetstream_monitor(probe, start_nats, page):
    trigger = on_stream(start_nats(jetstream=False))
    probe.open(trigger).fails_with("JetStream is not enabled")
    page.path, page.body = "/jsz", "<html>"
    other = trigger.but(natsServerMonitoringEndpoint=f"127.0.0.1:{page.port}")
    probe.open(other).fails_with("did not answer as a NATS monitor")
    assert "must be host:port" in probe.refusal(trigger.but(natsServerMonitoringEndpoint=page.url))
    assert "account or accountID is required" in probe.refusal(trigger.but(account=None))


def test_reads_from_the_consumers_leader_wherever_it_is(probe, start_nats):
    servers = start_nats(count=3)
    for stream, replicas in [("work", 3), ("single", 1)]:
        servers[0].create(stream, replicas)
        servers[0].publish(stream, 5)
        servers[0].take(stream, 2)
        for server in servers:
            assert counts(probe.open(on_stream(server, stream))) == (5, 3, 2)
    probe.open(on_stream(servers[0], "absent")).fails_with("there is no stream absent")

    name = servers[0].leader("work")
    leader, follower, _ = sorted(servers, key=lambda server: server.name != name)
    trigger = probe.open(on_stream(follower).but(timeout="1s"))
    assert counts(trigger) == (5, 3, 2)
    leader.signal(signal.SIGSTOP)  # as with a lost node, nothing refuses the connection
    wait_until(lambda: counts(trigger) == (5, 3, 2), "a reading from the next leader", 90)
    follower.publish("work", 1)
    wait_until(lambda: counts(trigger) == (6, 4, 2), "the new message")


class HeadlessService(StandIn):
    """Monitors that differ only by name, as libcurl resolves all under .localhost to loopback."""

    def handle(self, request):
        name = (
            "nats-1" if request.headers["Host"].startswith("nats-1.nats.localhost:") else "nats-0"
        )
        if request.path == "/varz":
            routes = {"urls": ["nats-0.routes.localhost:6222", "nats-1.routes.localhost:6222"]}
            return Reply(body={"server_id": name, "server_name": name, "cluster": routes})
        consumer = {"name": "workers", "cluster": {"leader": "nats-1"}, "num_ack_pending": 0}
        consumer["num_pending"] = 7 if name == "nats-1" else 0
        account = {"id": "$G", "stream_detail": [{"name": "work", "consumer_detail": [consumer]}]}
        return Reply(body={"server_id": name, "meta_cluster": {}, "account_details": [account]})


def test_finds_the_leader_behind_a_headless_service(probe):
    with HeadlessService() as service:
        service.monitor = f"nats.localhost:{service.port}"
        assert probe.open(on_stream(service)).value() == 7
