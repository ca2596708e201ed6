"""Every change to the cluster, in the order in which etcd committed it.

A watch on the API server cannot be resumed once that has restarted, and would leave a gap just
where it matters. One on etcd can, as long as nothing is compacted that it has yet to deliver.
"""

import contextlib
import json
import threading
import time
from collections import Counter

from harness import wait_until

from .background import PATIENCE, Actor
from .facts import KINDS, Change, State, occurrences


class History(Actor):
    def __init__(self, etcd):
        self.changes = []
        self.counts = Counter()  # of occurrences
        self.revision = 0
        self._etcd = etcd
        self._state = State()
        self._lock = threading.Lock()

    def step(self):
        for revision, key, value in self._etcd.changes(after=self.revision):
            for folder, (kind, reduce) in KINDS.items():
                if key.startswith(f"/registry/{folder}/"):
                    self.note(kind, key.rpartition("/")[2], value and reduce(json.loads(value)))
            self.revision = revision
            if self.stopping.is_set():
                return

    def catch_up(self):
        revision = self._etcd.revision()
        wait_until(lambda: self.check() or self.revision >= revision, "the history", PATIENCE)

    def note(self, kind, name, value):
        with self._lock:
            change = Change(time.time(), kind, name, value)
            before = self._state.apply(change)
            if before != value:
                self.changes.append(change)
                self.counts.update(occurrences(change, before))

    @contextlib.contextmanager
    def outage(self, name):
        self.note("Outage", name, True)
        try:
            yield
        finally:
            self.note("Outage", name, None)

    def now(self):
        copy = State()
        with self._lock:
            copy.update({kind: dict(values) for kind, values in self._state.items()})
        return copy
