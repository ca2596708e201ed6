"""What every source must do, checked through the real operator and API server.

def test_contract(contract, server):
    good = Trigger("example", {"queue": "q", "length": "1"}, auth={"password": "right-one"})
    contract.check(
        good,
        add=lambda count: server.push("q", count),
        server=server,
        faults={
            "password is wrong": good.but(auth={"password": "wrong-one"}),
            "no queue named absent": good.but(queue="absent"),
        },
        secrets=["right-one", "wrong-one"],
    )
"""

import json

from harness import wait_until

PATIENCE = 120

# No node matches, so the Jobs stay pending and cost nothing.
JOB = {
    "template": {
        "spec": {
            "nodeSelector": {"weir.dev/test": "no-such-node"},
            "restartPolicy": "Never",
            "containers": [{"name": "worker", "image": "localhost/never-pulled"}],
        }
    }
}


class Contract:
    def __init__(self, kube, start_operator):
        self.kube = kube
        self.start_operator = start_operator

    def check(self, trigger, *, add, server, faults, secrets, flags=(), env=None):
        """`trigger` reads an empty queue, with a target of one item for each Job.

        `add(count)` adds items, which `server.stop()` and `server.start()` must keep. `faults` maps
        words of the expected message to a trigger with wrong credentials, a missing queue or the
        like. No text in `secrets` may show anywhere. `flags` and `env` are the operator's.
        """
        operator = self.start_operator(*flags, env=env)
        broken = {f"fault-{number}": words for number, words in enumerate(faults)}
        self.create("good", trigger)
        self.reads("good", 0)
        assert not self.jobs("good")

        add(3)
        self.reads("good", 3)
        self.has_jobs("good", 3)

        for name, words in broken.items():
            self.create(name, faults[words])
        for name, words in broken.items():
            self.fails(name, words)
            assert not self.jobs(name)
        shown = self.everything_shown()
        for name in broken:
            self.kube.delete("ScaledJob", name)

        server.stop()
        try:
            self.fails("good")
            shown += self.everything_shown()
        finally:
            server.start()
        self.reads("good", 3)
        self.has_jobs("good", 3)
        add(2)
        self.reads("good", 5)
        self.has_jobs("good", 5)

        shown += self.everything_shown() + operator.logs() + operator.metrics().text
        for secret in secrets:
            assert secret not in shown, f"{secret} shows in a status, event, log or metric"

    def create(self, name, trigger, **spec):
        entry = {"type": trigger.type, "metadata": trigger.metadata}
        authentication = {"podIdentity": trigger.identity} if trigger.identity else {}
        if trigger.auth:
            self._create("v1", "Secret", name, stringData=trigger.auth)
            authentication["secretTargetRef"] = [
                {"parameter": key, "name": name, "key": key} for key in trigger.auth
            ]
        if authentication:
            self._create("weir.dev/v1alpha1", "TriggerAuthentication", name, spec=authentication)
            entry["authenticationRef"] = {"name": name}
        spec = {"jobTargetRef": JOB, "triggers": [entry], "pollingInterval": 0.5} | spec
        self._create("weir.dev/v1alpha1", "ScaledJob", name, spec=spec)

    def jobs(self, name):
        return self.kube.list("Job", self.kube.namespace, labels={"weir.dev/scaled-job": name})

    def has_jobs(self, name, count):
        wait_until(lambda: len(self.jobs(name)) >= count, f"{count} Jobs of {name}", PATIENCE)
        assert len(self.jobs(name)) == count

    def reads(self, name, value):
        def settled():
            ready, trigger = self._status(name)
            assert ready["status"] == "True", ready
            assert trigger.get("value") == str(value), trigger
            return True

        wait_until(settled, f"{name} to read {value}", PATIENCE)

    def fails(self, name, words=""):
        def settled():
            ready, trigger = self._status(name)
            assert (ready["status"], ready["reason"]) == ("False", "TriggerError"), ready
            assert words in ready["message"], ready
            return trigger

        trigger = wait_until(settled, f"{name} to fail with {words!r}", PATIENCE)
        assert "value" not in trigger, f"an error must not read as a number: {trigger}"
        assert words in trigger["error"], trigger

    def everything_shown(self):
        kinds = ("ScaledJob", "v1/Event")
        return json.dumps([self.kube.list(kind, self.kube.namespace) for kind in kinds])

    def _status(self, name):
        status = self.kube.get("ScaledJob", name).get("status", {})
        ready = [each for each in status.get("conditions", []) if each["type"] == "Ready"]
        assert ready and status.get("triggers"), status
        return ready[0], status["triggers"][0]

    def _create(self, version, kind, name, **fields):
        self.kube.create({"apiVersion": version, "kind": kind, "metadata": {"name": name}} | fields)
