"""The two ends of the queues: what feeds them, and the pods that work them off."""

import contextlib
import random
import time
from dataclasses import dataclass
from typing import Any

from redis import RedisError

from deploy.local import simulated
from harness import ApiError

from .background import Actor

_CONTAINER_START = 0.5  # seconds from the binding, about the least that a kubelet needs


class Feeder(Actor):
    """Bursts that overrun the limits, with lulls in which the pool shrinks.

    A burst waits for the last to be worked off, so the backlog does not grow with the run.
    """

    def __init__(self, queues, history, seed):
        self.feeding = True
        self._queues, self._history = queues, history
        self._choose = {name: random.Random(f"{seed}/{name}") for name in queues}
        self._wanted = dict.fromkeys(queues, 0)
        self._lull_until = dict.fromkeys(queues, 0)

    def step(self):
        for name, queue in self._queues.items():
            choose = self._choose[name]
            if queue.acknowledged == self._wanted[name] and self.feeding:
                if name not in self._lull_until:
                    self._lull_until[name] = time.time() + choose.uniform(0, 8)
                if time.time() >= self._lull_until[name]:
                    del self._lull_until[name]
                    self._wanted[name] += choose.randint(4 if queue.fed == 0 else 1, 6)
            with contextlib.suppress(RedisError):
                while queue.fed < self._wanted[name]:
                    queue.feed()
            self._history.note("Queue", name, queue.fed - queue.taken)

    def all_done(self):
        return all(queue.acknowledged == self._wanted[n] for n, queue in self._queues.items())


@dataclass
class _Worker:
    starts_at: float
    started: bool = False
    item: Any = None
    busy_until: float | None = None
    ended: bool = False


class Workers(Actor):
    """Plays the kubelet and the program of every pod: take an item, work, acknowledge, exit.

    A pod that is deleted meanwhile never acknowledges, so its item is missed at the end.
    """

    def __init__(self, kube, queues, history, seed):
        self.surplus = 0  # workers that found no item
        self._kube, self._queues, self._history = kube, queues, history
        self._choose = random.Random(seed)
        self._workers = {}

    def step(self):
        state = self._history.now()
        self._workers = {name: w for name, w in self._workers.items() if name in state["Pod"]}
        for name, pod in state["Pod"].items():
            if pod.node and pod.job in state["Job"]:
                with contextlib.suppress(RedisError):
                    self._advance(name, self._queues[state["Job"][pod.job].owner])

    def _advance(self, name, queue):
        worker = self._workers.setdefault(name, _Worker(time.time() + _CONTAINER_START))
        if time.time() < worker.starts_at:
            return
        if not worker.started:
            worker.started = True
            self._report(name, simulated.running_status)
        if worker.busy_until is None:
            worker.item = queue.take(name)
            queue.taken += worker.item is not None
            self.surplus += worker.item is None
            worker.busy_until = time.time() + (self._choose.uniform(0.2, 2) if worker.item else 0)
        if not worker.ended and time.time() >= worker.busy_until:
            if worker.item:
                queue.acknowledge(name, worker.item)
                queue.acknowledged += 1
            worker.ended = True
            self._report(name, simulated.finished_status)

    def _report(self, name, status_of):
        try:
            if pod := self._kube.get("Pod", name):
                self._kube.patch("Pod", name, {"status": status_of(pod)}, subresource="status")
        except ApiError as error:
            if error.status != 404:
                raise
