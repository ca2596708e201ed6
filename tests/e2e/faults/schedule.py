"""Which fault comes when. All of it follows from the seed."""

import random
from typing import NamedTuple

SIGNALS = ("SIGKILL", "SIGTERM", "SIGSTOP")
# An outage that outlasts the renew deadline ends the leader too.
FATAL = (*SIGNALS, "restart the API server", "restart etcd")
PROXIED = ("drop replies", "stall watches", "expire watches", "answer 429", "answer 500")
SURVIVABLE = (*PROXIED, "restart Redis", "compact history")
FAULTS = (*FATAL, *SURVIVABLE)
# What the operator has just begun when a fault strikes.
CUES = ("Job created", "pod gated", "node cordoned", "node tainted", "group grown")
# A run of this length has time to tell a leak from warming up.
LONG_RUN_SECONDS = 1200


class Step(NamedTuple):
    fault: str
    under: str | None  # one of PROXIED, which is already at work
    cue: str
    seconds: float  # how long it lasts, where there is a choice
    seed: int  # for its lesser choices

    def __str__(self):
        under = f" under '{self.under}'" if self.under else ""
        return f"{self.fault}{under}, on '{self.cue}', {self.seconds} s"


class Phase(NamedTuple):
    """Rounds of its faults until that second of the run. The first round is never cut short."""

    name: str
    faults: tuple[str, ...]
    until: float

    @property
    def spares_leader(self):
        return not set(self.faults) & set(FATAL)


def phases(seconds):
    if seconds < LONG_RUN_SECONDS:
        return [Phase("all faults", FAULTS, seconds)]
    return [
        Phase("all faults", FAULTS, seconds / 4),
        Phase("one leader", SURVIVABLE, seconds * 3 / 4),
        Phase("all faults again", FAULTS, seconds),
    ]


def steps(seed, phase):
    """Endless rounds, in each of which every fault of the phase comes once."""
    choose = random.Random(f"{seed}/{phase.name}")
    while True:
        faults = choose.sample(phase.faults, len(phase.faults))
        if "restart etcd" in faults:
            # Only a watch that has to resume finds its history gone.
            first, second = sorted(map(faults.index, ["compact history", "restart etcd"]))
            faults[first], faults[second] = "compact history", "restart etcd"
        for fault in faults:
            others = [other for other in PROXIED if other != fault]
            yield Step(
                fault,
                under=choose.choice(others) if choose.random() < 0.5 else None,
                cue=choose.choice(CUES),
                seconds=round(choose.uniform(1.5, 4), 1),
                seed=choose.getrandbits(32),
            )
