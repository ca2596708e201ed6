"""Servers that hang delay only their own triggers."""

import contextlib
import socket
import time

import pytest

from harness import wait_until

from .probe import Trigger

MONGODB = {"dbName": "d", "collection": "c", "query": "{}", "queryValue": 1}
KINDS = [
    lambda at: Trigger("redis", {"address": at, "listName": "q"}),
    lambda at: Trigger("redis", {"address": at, "listName": "q", "enableTLS": True}),
    lambda at: Trigger("kafka", {"bootstrapServers": at, "consumerGroup": "g", "topic": "t"}),
    lambda at: Trigger("mongodb", MONGODB | {"connectionString": f"mongodb://{at}"}),
    lambda at: Trigger("rabbitmq", {"host": f"amqp://{at}", "queueName": "q"}),
    lambda at: Trigger("rabbitmq", {"host": f"http://{at}", "queueName": "q"}),
    lambda at: Trigger(
        "postgresql",
        {"query": "SELECT 1", "targetQueryValue": 1},
        {"connection": f"postgresql://weir@{at}"},
    ),
]


class HungServer:
    """Takes connections and never answers."""

    def __init__(self, stack, kind):
        self._stack = stack
        self._socket = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self._socket.settimeout(90)
        self.trigger = kind(f"127.0.0.1:{self._socket.getsockname()[1]}")

    def wait_for_caller(self):
        self._stack.enter_context(self._socket.accept()[0])


@pytest.fixture
def hung():
    with contextlib.ExitStack() as stack:
        yield [HungServer(stack, KINDS[n % len(KINDS)]) for n in range(50)]


def test_fifty_hung_servers_delay_neither_a_healthy_trigger_nor_shutdown(
    hung, contract, redis, start_operator
):
    """They hang for minutes, so whatever waited for one of them would miss every limit here."""
    operator = start_operator()
    for number, server in enumerate(hung):
        contract.create(f"hung-{number}", server.trigger.but(timeout="5m"))
    for server in hung:
        server.wait_for_caller()

    # By name, so that it needs a thread for DNS as well. Polling would be too late.
    keys = {"address": f"localhost:{redis.port}", "listName": "q", "listLength": 1}
    contract.create("healthy", Trigger("redis", keys), pollingInterval=300)
    contract.reads("healthy", 0)
    started = time.monotonic()
    redis.client.rpush("q", "a")
    wait_until(lambda: contract.jobs("healthy"), "a Job", 20)
    assert operator.terminate() == 0
    assert time.monotonic() - started < 25


def test_each_kind_of_client_gives_up_at_its_deadline(hung, probe):
    triggers = [probe.open(server.trigger.but(timeout="1s")) for server in hung]
    started = time.monotonic()
    for each in triggers:
        each.begin_read()
    for each in triggers:
        assert "error" in each.end_read()
    assert time.monotonic() - started < 8
