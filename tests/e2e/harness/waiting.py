"""Waiting on conditions."""

import time


def wait_until(condition, what, timeout=60):
    """Returns the first truthy value of `condition()`. An AssertionError means "not yet"."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            if value := condition():
                return value
            last = f"last value: {value!r}"
        except AssertionError as error:
            last = str(error)
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; {last}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.4)


def holds_for(condition, what, seconds):
    """Fails if `condition()` is ever falsy in that time: for things that must not happen."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"it stopped being true that {what}"
        time.sleep(0.1)
