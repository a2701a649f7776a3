"""Running the steps that start a lab: waiting, in parallel, once only, and under a lock."""

import contextlib
import fcntl
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from scripts.openstack_lab.layout import DONE, LAB


class LabError(Exception):
    pass


def say(message):
    sys.stderr.write(f"openstack-lab: {message}\n")


def wait_for(what, condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise LabError(f"timed out waiting for {what}")
        time.sleep(0.25)


def in_parallel(function, items):
    with ThreadPoolExecutor(max(2, os.cpu_count() or 2)) as pool:
        list(pool.map(function, items))


def once(step, function, *args):
    """Run a step unless it has succeeded since the last reset."""
    if not (DONE / step).exists():
        say(step)
        function(*args)
        (DONE / step).touch()


@contextlib.contextmanager
def locked():
    LAB.mkdir(parents=True, exist_ok=True)
    with open(LAB / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
