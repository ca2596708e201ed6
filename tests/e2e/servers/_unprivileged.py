"""For servers that refuse to run as root."""

import contextlib
import shutil
import tempfile
from pathlib import Path

from harness import program


def as_nobody(*command):
    """Changing user clears the signal that ends a child with the tests, so this keeps it."""
    user = ["--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=keep"]
    return [program("setpriv"), *user, *command]


@contextlib.contextmanager
def directory_for_nobody():
    """pytest's own temporary directories are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="weir-") as path:
        shutil.chown(path, "nobody")
        yield Path(path)
