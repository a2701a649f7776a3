"""A plug-in whose types make a server's work slow, large or interrupted at an exact point."""

import os
import signal
import threading
import time
from functools import cache

from calor.plugin import Attr, Prop, ResourceType
from calor.template import effort


async def _make_network(obj, name):
    await obj.cloud.call("network", "POST", "/networks", {"network": {"name": name}})


@cache
def _compute(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


class Process(ResourceType):
    """Has the id of the process that created it."""

    name = "Probe::Process"

    async def create(self, obj):
        obj.id = str(os.getpid())


class Slow(ResourceType):
    """Takes processor time, once, while it is planned."""

    name = "Probe::Slow"
    properties = {"seconds": Prop("number", "How long.")}
    attributes = {"done": Attr("boolean", "True.")}

    def predict(self, props):
        _compute(props["seconds"])
        return {"done": True}


class Issuing(ResourceType):
    """Reading its attribute makes something in the cloud, and then proves large."""

    name = "Probe::Issuing"
    attributes = {"ticket": Attr("string", "A new one each time.", live=True, issues=True)}

    async def read(self, obj, names):
        if "ticket" in names:
            await _make_network(obj, "ticket")
            effort.note(resources=10**6)
        return {"ticket": "issued"}


class Freezing(ResourceType):
    """Freezes a worker's server just before a request. Its id is the number of times that the request was checked."""

    name = "Probe::Freezing"

    async def create(self, obj):
        checks = []

        async def check():
            if not checks:
                assert os.getppid() != int(os.environ["PROBE_TEST_PID"]), "This is not a worker"
                os.kill(os.getppid(), signal.SIGSTOP)
                threading.Timer(3.2, os.kill, (os.getppid(), signal.SIGCONT)).start()
            checks.append(True)

        with obj.cloud.guarded(check):
            await _make_network(obj, "thawed")
        obj.id = str(len(checks))


TYPES = [Process, Slow, Issuing, Freezing]
