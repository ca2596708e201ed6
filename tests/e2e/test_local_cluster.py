"""The local cluster does what the other tests rely on, and leaves nothing behind."""

import json
import os
import signal
from pathlib import Path

import pytest
import redis

from deploy.local import linux
from deploy.local.control import Cluster
from harness import REPOSITORY, Process, free_port, port_is_open, wait_until

COMMAND = REPOSITORY / "deploy/local/cluster"


def job(name, script, **pod_spec):
    container = {"name": "work", "image": Cluster.worker_image, "command": ["sh", "-ec", script]}
    template = {"spec": {"restartPolicy": "Never", "containers": [container], **pod_spec}}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "template": template},
    }


def test_a_real_pod_pops_a_list_served_by_the_test(cluster, kube, namespace, tmp_path):
    port = free_port()
    server = ["redis-server", "--port", port, "--protected-mode", "no", "--save", ""]
    with Process(server, tmp_path / "redis.log", ready=lambda: port_is_open(port)):
        redis.Redis(port=port).rpush("items", "two words")
        pop = f"redis {cluster.address}:{port} LPOP items"
        kube.create(job("pop", f"{pop}; {pop}"))
        wait_until(lambda: kube.get("Job", "pop")["status"].get("succeeded"), "the Job", 120)
    assert cluster.kubectl("logs", "-n", namespace, "job/pop").stdout == "two words\n"


@pytest.mark.parametrize(("exit_code", "outcome"), [(0, "succeeded"), (3, "failed")])
def test_a_job_runs_its_course_on_a_simulated_node(kube, namespace, nodes, exit_code, outcome):
    nodes.add("tainted", labels={"pool": "a"}, taints=["dedicated=other:NoSchedule"])
    nodes.add("free", labels={"pool": "a"})
    kube.create(job("work", "true", nodeSelector={"pool": "a"}))
    [pod] = wait_until(lambda: kube.list("Pod", namespace), "a pod")

    assert nodes.run_pod(pod)["spec"]["nodeName"] == "free"
    wait_until(lambda: kube.get("Job", "work")["status"].get("ready"), "the Job to see it run")
    nodes.finish_pod(pod, exit_code)
    wait_until(lambda: kube.get("Job", "work")["status"].get(outcome), f"the Job to be {outcome}")


def test_a_no_execute_taint_evicts_from_a_simulated_node(kube, namespace, nodes):
    nodes.add("doomed", labels={"pool": "a"})
    kube.create(job("work", "true", nodeSelector={"pool": "a"}))
    [pod] = wait_until(lambda: kube.list("Pod", namespace), "a pod")
    name = nodes.run_pod(pod)["metadata"]["name"]

    kube.patch("Node", "doomed", {"spec": {"taints": [{"key": "gone", "effect": "NoExecute"}]}})
    wait_until(lambda: "deletionTimestamp" in kube.get("Pod", name)["metadata"], "the eviction")


def test_the_command_adds_nodes_after_those_it_added_before(cluster, kube, nodes, request):
    for number in (1, 2, 3):
        request.addfinalizer(lambda name=f"gpu-{number}": nodes.remove(name))
    add = [COMMAND, "--name", cluster.name, "add-nodes", "--prefix=gpu", "--label=pool=gpu"]
    cluster.run(*add, "2")
    cluster.run(*add, "1", "--taint=gpu:NoSchedule", "--resource=nvidia.com/gpu=2")

    assert "key[=value]:Effect" in cluster.run(*add, "1", "--taint=gpu", check=False).stderr
    _, _, third = kube.list("Node", labels={"pool": "gpu"})
    assert third["spec"]["taints"] == [{"key": "gpu", "effect": "NoSchedule"}]
    assert third["status"]["allocatable"]["nvidia.com/gpu"] == "2"


def test_the_real_node_can_be_hidden_for_a_while(cluster, kube, nodes):
    nodes.hide_real_node()
    assert not kube.list("Node")
    nodes.close()
    assert kube.get("Node", cluster.node_name)


def test_a_watch_needs_no_resource_version(cluster, kube, namespace):
    events = cluster.watch(f"/apis/batch/v1/namespaces/{namespace}/jobs")
    kube.create(job("work", "true"))
    assert next(events)["object"]["metadata"]["name"] == "work"


def test_objects_survive_a_restart_of_the_api_server(cluster, kube, namespace):
    cluster.stop("kube-apiserver")
    assert not port_is_open(443)
    cluster.start("kube-apiserver")
    assert kube.get("Namespace", namespace)


def processes_in(pid_namespace):
    def namespace_of(process):
        try:
            return (process / "ns/pid").readlink()
        except OSError:
            return None

    return [p for p in Path("/proc").glob("[0-9]*") if namespace_of(p) == pid_namespace]


def cgroups_of(cluster):
    paths = (hierarchy / cluster.layout.cgroup for hierarchy in linux.cgroup_hierarchies())
    return [path for path in paths if path.exists()]


def host_state():
    paths = ["/run/containerd", "/run/netns", "/var/lib/cni", "/var/lib/kubelet", "/var/log/pods"]
    sysctls = ["/proc/sys/vm/overcommit_memory", "/proc/sys/kernel/panic"]
    mounts = Path("/proc/self/mounts").read_text().splitlines()
    return (
        [Path(path).exists() for path in paths],
        [Path(sysctl).read_text() for sysctl in sysctls],
        [mount for mount in mounts if "weir-cluster" in mount or " /var/log " in mount],
    )


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda s: s.name)
def test_nothing_is_left_when_the_owner_ends(ending, request, tmp_path):
    before = host_state()
    cluster = Cluster(f"leftovers-{os.getpid()}")
    command = [COMMAND, "--name", cluster.name, "up", "--foreground"]
    log = tmp_path / "cluster.log"
    # The cluster's programs are installed already, and no registry can be reached from here.
    options = {"env": {"WEIR_INSTALL": "no"}, "timeout": 300}
    with Process(command, log, ready=lambda: "is up" in log.read_text(), **options) as owner:
        cluster.kubectl("create", "-f", "-", stdin=json.dumps(job("sleep", "sleep 1000")))
        status = "/apis/batch/v1/namespaces/default/jobs/sleep"
        wait_until(lambda: cluster.api("GET", status)["status"].get("ready"), "a container", 120)
        link = Path("/proc", cluster.layout.init_pid_file.read_text(), "ns/pid")
        pid_namespace = link.readlink()
        request.addfinalizer(link.open().close)  # or another cluster could be given its number
        assert processes_in(pid_namespace)
        assert cgroups_of(cluster)

        owner.signal(ending)
        wait_until(lambda: not cluster.layout.directory.exists(), "its files to go")

    assert not cgroups_of(cluster)
    assert not processes_in(pid_namespace)
    assert host_state() == before
