"""Random nodes and pods. Amounts come from a coarse grid, so that many fit exactly or just miss."""

from dataclasses import dataclass

from deploy.local import simulated

GPU = "example.com/gpu"
HUGE_PAGES = "hugepages-2Mi"
STORAGE = "ephemeral-storage"
OVERHEAD = {"cpu": "250m", "memory": "256Mi"}
RUNTIME_CLASS = "with-overhead"

LABELS = {"zone": ["a", "b", ""], "disk": ["ssd", "true"], "cores": ["4", "08", "16", "many"]}
TAINT_KEYS = ["dedicated", "example.com/spot"]
TAINT_VALUES = ["", "batch"]
EFFECTS = ["NoSchedule", "NoExecute", "PreferNoSchedule"]


@dataclass
class Case:
    """Its label keeps its pods on its own nodes, so that many cases can share a cluster."""

    name: str
    nodes: list
    residents: list  # (fate, spec) of pods that are bound already
    spec: dict
    replicas: int


def chance(rng, probability):
    return rng.random() < probability


def some(rng, choices, probability):
    """Picks a value for each of some keys."""
    return {key: rng.choice(values) for key, values in choices.items() if chance(rng, probability)}


def random_node(rng, case, name):
    taints = [
        {"key": key, "value": rng.choice(TAINT_VALUES), "effect": rng.choice(EFFECTS)}
        for key in TAINT_KEYS
        if chance(rng, 0.15)
    ]
    extras = {GPU: [0, 1, 4], HUGE_PAGES: ["4Mi", "8Mi"], STORAGE: ["2G", "2Gi", "10Gi"]}
    node = simulated.node(
        name,
        cpu=rng.choice(["1", "1999m", "2", "3", "4"]),
        memory=rng.choice(["1Gi", "2G", "2Gi", "3145728Ki", "4Gi"]),
        pods=rng.choice([1, 2, 3, 110, 110, 110]),
        labels={"case": case, **some(rng, LABELS, 0.75)},
        taints=taints,
        resources=some(rng, extras, 0.8),
    )
    node["spec"]["unschedulable"] = chance(rng, 0.1)
    return node


def random_toleration(rng):
    key = rng.choice([*TAINT_KEYS, *TAINT_KEYS, "node.kubernetes.io/unschedulable", ""])
    toleration = {"key": key, "effect": rng.choice(["", "", *EFFECTS])}
    if not key or chance(rng, 0.5):
        return toleration | {"operator": "Exists"}
    return toleration | {"operator": rng.choice(["", "Equal"]), "value": rng.choice(TAINT_VALUES)}


def random_expression(rng):
    operator = rng.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    if operator in ("Gt", "Lt"):
        return {"key": "cores", "operator": operator, "values": [rng.choice(["4", "8", "16"])]}
    key = rng.choice(list(LABELS))
    count = rng.randint(1, 2) if operator in ("In", "NotIn") else 0
    return {"key": key, "operator": operator, "values": rng.sample(LABELS[key], count)}


def random_affinity(rng, node_names):
    def field():
        name = rng.choice([*node_names, "absent"])
        return {"key": "metadata.name", "operator": rng.choice(["In", "NotIn"]), "values": [name]}

    terms = [
        {
            "matchExpressions": [random_expression(rng) for _ in range(rng.choice([0, 1, 1, 2]))],
            "matchFields": [field() for _ in range(rng.choice([0, 0, 0, 1, 2]))],
        }
        for _ in range(rng.randint(1, 3))
    ]
    preference = {"weight": 1, "preference": {"matchExpressions": [random_expression(rng)]}}
    return {
        "requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms},
        "preferredDuringSchedulingIgnoredDuringExecution": [preference],
    }


def random_resources(rng, small):
    """Five small containers together stay within the least that a pod-level amount can be."""
    amounts = {"cpu": ["0", "125m", "0.2"], "memory": ["128Mi", "1e8"]}
    if not small:
        amounts = {
            "cpu": ["0", "250m", "0.5", "0.5001", "750m", "1", "2"],
            "memory": ["256Mi", "0.5Gi", "1e9", "1G", "1Gi", "2Gi"],
        }
    chosen = some(rng, amounts, 0.65) | some(rng, {STORAGE: ["1G", "1Gi", "2Gi"]}, 0.12)
    resources = {"requests": {}, "limits": some(rng, {GPU: ["1", "2"]}, 0.1)}
    if chosen.keys() & amounts.keys() and chance(rng, 0.12):
        resources["limits"][HUGE_PAGES] = rng.choice(["2Mi", "4Mi"])
    for name, amount in chosen.items():
        for side in rng.choice([["requests"], ["requests"], ["limits"], ["requests", "limits"]]):
            resources[side][name] = amount
    return resources


def random_pod_level_resources(rng):
    amounts = {"cpu": ["1", "1750m", "2"], "memory": ["1Gi", "2Gi"]}
    resources = {"requests": some(rng, amounts, 0.5), "limits": {}}
    if chance(rng, 0.6):
        resources["limits"] = some(rng, {"cpu": ["2", "3"], "memory": ["2Gi", "3Gi"]}, 0.7)
    if any(resources.values()) and chance(rng, 0.2):
        resources["limits"][HUGE_PAGES] = "20Mi"
    return resources


def random_port(rng, host_network):
    number = rng.choice([80, 80, 80, 81])
    port = {"containerPort": number} | some(rng, {"protocol": ["TCP", "UDP"]}, 0.3)
    if not host_network and chance(rng, 0.9):
        port["hostPort"] = number
    return port | some(rng, {"hostIP": ["0.0.0.0", "127.0.0.1", "127.0.0.2"]}, 0.4)


def random_workload(rng, with_port):
    """The part of a pod that takes up room."""
    pod_level = chance(rng, 0.2)

    def container(name):
        return {"name": name, "image": "none", "resources": random_resources(rng, pod_level)}

    spec = {
        "initContainers": [
            container(f"init-{i}") | some(rng, {"restartPolicy": ["Always"]}, 0.5)
            for i in range(rng.choice([0, 0, 0, 1, 2, 3]))
        ],
        "containers": [container(f"main-{i}") for i in range(rng.choice([1, 1, 2]))],
        "hostNetwork": chance(rng, 0.2),
        "automountServiceAccountToken": False,
        "preemptionPolicy": "Never",
        "priorityClassName": "never-preempts",
    }
    if with_port:
        owner = rng.choice(spec["initContainers"] + spec["containers"])
        owner["ports"] = [random_port(rng, spec["hostNetwork"])]
    if pod_level:
        spec["resources"] = random_pod_level_resources(rng)
    if chance(rng, 0.2):
        spec |= {"runtimeClassName": RUNTIME_CLASS, "overhead": OVERHEAD}
    return spec


def random_case(rng, name):
    names = [f"{name}-{i}" for i in range(rng.randint(1, 3))]
    about_ports = chance(rng, 0.3)
    # No kubelet admits two pods with one host port, and the scheduler loses count if there are.
    homes = names if about_ports else rng.choices(names, k=rng.randint(0, 2))
    residents = [
        (
            rng.choice(["bound", "bound", "bound", "terminating", "finished", "resizing"]),
            random_workload(rng, about_ports)
            | {"nodeName": home, "tolerations": [{"operator": "Exists"}]},
        )
        for home in homes
    ]
    spec = random_workload(rng, about_ports) | {
        "nodeSelector": {"case": name, **some(rng, LABELS, 0.06)},
        "tolerations": [random_toleration(rng) for _ in range(rng.choice([0, 1, 2, 3]))],
    }
    if chance(rng, 0.4):
        spec["affinity"] = {"nodeAffinity": random_affinity(rng, names)}
    nodes = [random_node(rng, name, node) for node in names]
    return Case(name, nodes, residents, spec, replicas=rng.randint(1, 3))
