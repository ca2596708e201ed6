"""Simulated nodes, for which the test plays the kubelet."""

from deploy.local import simulated

from .waiting import wait_until


class Nodes:
    def __init__(self, cluster, kube):
        self._cluster = cluster
        self._kube = kube
        self._names = set()
        self._real_node_is_hidden = False

    def add(self, name, **shape):
        """Takes cpu, memory, pods, labels, resources and taints (dicts or "key=value:Effect")."""
        return self.create(simulated.node(name, **shape))

    def create(self, node):
        self._names.add(node["metadata"]["name"])
        return self._kube.create(node)

    def remove(self, name):
        """Its pods stay until Kubernetes collects them, about a minute later."""
        self._kube.delete("Node", name)

    def hide_real_node(self):
        """Leaves only simulated nodes in the cluster until the end of the test."""
        self._real_node_is_hidden = True
        self._cluster.stop("kubelet")
        self.remove(self._cluster.node_name)

    def run_pod(self, pod):
        return self._set_status(pod, simulated.running_status)

    def finish_pod(self, pod, exit_code=0, reason=None):
        return self._set_status(pod, lambda p: simulated.finished_status(p, exit_code, reason))

    def close(self):
        for name in self._names:
            self.remove(name)
        # Left alone, these would take up room on a later test's node of the same name.
        for pod in self._kube.list("Pod") if self._names else []:
            if pod["spec"].get("nodeName") in self._names:
                self._kube.delete(
                    "Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], grace=0
                )
        if self._real_node_is_hidden:
            self._cluster.start("kubelet")

    def _set_status(self, pod, status_of):
        name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]

        def bound():
            current = self._kube.get("Pod", name, namespace)
            return current and current["spec"].get("nodeName") and current

        status = status_of(wait_until(bound, f"pod {name} to be scheduled"))
        return self._kube.patch("Pod", name, {"status": status}, namespace, subresource="status")
