"""One process's memory and descriptors over time, and whether they are flat."""

import re
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .background import Actor


class Sample(NamedTuple):
    resident_kib: float
    descriptors: float
    threads: float


# Connections come and go, and the allocator keeps the high-water mark of each thread.
ALLOWED_GROWTH = Sample(resident_kib=1024, descriptors=3, threads=1)


def sample(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    figures = dict(re.findall(r"^(\w+):\s+(\d+)", status, re.MULTILINE))
    descriptors = len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return Sample(int(figures["VmRSS"]), descriptors, int(figures["Threads"]))


def quarters(samples):
    """The median of each figure in each quarter of the time."""
    size = len(samples) // 4
    parts = (samples[n * size : (n + 1) * size] for n in range(4))
    return [Sample(*map(median, zip(*part, strict=True))) for part in parts]


def growth(samples):
    """What rose too much from the second quarter to the last. The first is for warming up."""
    _, early, _, late = quarters(samples)
    for name, before, after, allowed in zip(
        Sample._fields, early, late, ALLOWED_GROWTH, strict=True
    ):
        if after - before > allowed:
            yield f"{name} grew from {before} to {after}"


class Footprint(Actor):
    period = 1

    def __init__(self, process):
        self.process = process
        self.samples = []

    def step(self):
        assert self.process.running, f"the process of {self.process.log} did not last"
        self.samples.append(sample(self.process.pid))
