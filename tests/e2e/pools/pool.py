"""A WorkerPool, and the words in which the tests talk about it."""

import subprocess

from harness import binary, wait_for_status


def asking(cpu, memory="1Gi"):
    return {"resources": {"requests": {"cpu": cpu, "memory": memory}}}


class Pool:
    def __init__(self, cluster, kube, name, groups, **spec):
        self.cluster, self.kube, self.name = cluster, kube, name
        defaults = {"groups": groups, "namespaces": [kube.namespace], "scaleDownAfter": "1s"}
        spec = {key: value for key, value in (defaults | spec).items() if value is not None}
        identity = {"apiVersion": "weir.dev/v1alpha1", "kind": "WorkerPool"}
        kube.create(identity | {"metadata": {"name": name}, "spec": spec})

    def get(self):
        return self.kube.get("WorkerPool", self.name)

    def edit(self, **spec):
        self.kube.patch("WorkerPool", self.name, {"spec": spec})

    def has_status(self, *phrases, **fields):
        return wait_for_status(self.get, f"pool {self.name}", phrases, fields)

    def explain(self, *flags, kind="pool"):
        command = [binary(), "explain", f"{kind}/{self.name}", *flags]
        command += ["--kubeconfig", self.cluster.kubeconfig]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout
