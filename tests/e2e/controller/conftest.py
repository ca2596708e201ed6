import pytest

from .subject import SIMULATED, Subject


@pytest.fixture
def draft(cluster, kube, nodes, redis, namespace):
    """Takes Subject's arguments after the first, and does not create it yet."""
    return lambda *name, **spec: Subject((cluster, kube, nodes, redis), *name, **spec)


@pytest.fixture
def scaled_job(draft):
    return lambda *name, **spec: draft(*name, **spec).create()


@pytest.fixture
def room(nodes):
    """A simulated node with room for everything."""
    nodes.add("roomy", cpu=1000, memory="1000Gi", pods=1000, labels=SIMULATED)
