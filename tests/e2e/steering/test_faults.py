"""Gates, reservations and admissions, when a request fails or its reply is lost."""

from controller.subject import resource
from harness import holds_for, wait_until

from .work import GATE, ONE_CORE, add_nodes, bound, managed, pod_spec, spread


def test_a_429_does_not_keep_a_pod_gated(api_proxy, start_operator, cluster, kube, nodes):
    add_nodes(nodes, "n1")
    start_operator(kubeconfig=api_proxy.kubeconfig)
    throttled = api_proxy.answer(429, "PATCH", "/pods/", times=1)
    kube.create(resource("Pod", "notebook", spec=pod_spec(cluster, schedulingGates=GATE)))
    wait_until(lambda: throttled.hits, "the first patch")
    wait_until(
        lambda: not kube.get("Pod", "notebook")["spec"].get("schedulingGates"),
        "the gate to go sooner than after a refusal",
        timeout=12,
    )


def test_a_patch_that_did_not_land_is_made_again(api_proxy, start_operator, cluster, kube, nodes):
    add_nodes(nodes, "n1")
    start_operator(kubeconfig=api_proxy.kubeconfig)
    failing = api_proxy.answer(500, "PATCH", "/pods/", times=2)
    kube.create(resource("Pod", "notebook", spec=pod_spec(cluster, schedulingGates=GATE)))
    assert spread(bound(kube, 1)) == {"n1": 1}
    assert failing.hits == 2


def test_an_admission_with_a_lost_reply_keeps_its_place_in_the_pool(
    api_proxy, start_operator, cluster, kube, machines, pool, user
):
    start_operator(kubeconfig=api_proxy.kubeconfig)
    main = pool(machines.group("d8", minNodes=1), maxExecutions=1)
    main.has_status(nodes=1)
    rival = user(size=(1, "1Gi"), items=0)
    rival.is_idle()
    with api_proxy.hold("PATCH", "/jobs/") as held:
        kube.create(managed(cluster, "plain", None, {"weir.dev/pool": "main"}, nodeSelector={}))
        wait_until(lambda: held.hits, "the admission")
        api_proxy.stall_watches("jobs")
        api_proxy.drop_reply("PATCH", "/jobs/")
        rival.push(1)
        rival.is_suspended("PoolAtLimit")
    wait_until(lambda: not kube.get("Job", "plain")["spec"]["suspend"], "the Job to start")
    holds_for(lambda: not rival.jobs(), "the pool has one execution", 5)


def test_reservations_that_cannot_be_listed_yet_do_not_count_as_none(
    api_proxy, start_operator, kube, nodes, reserve, scaled_job
):
    add_nodes(nodes, "n1", "n2")
    operator = start_operator(kubeconfig=api_proxy.kubeconfig)
    reserve(nodes=["n2"], magnetic=True).is_in_force()
    operator.kill()
    scaled_job(container=ONE_CORE).push(1)
    api_proxy.answer(500, "GET", "/reservations", times=4)
    operator.start()
    assert spread(bound(kube, 1)) == {"n2": 1}
