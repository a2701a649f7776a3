"""Templates, and guests to play against a world."""

import asyncio
import contextvars
import json

from calor.engine.control import Control
from calor.engine.metadata import read_metadata
from calor.service.guests import Guest, Guests, LocalInboxes
from tests.world import ref, resource


def server(**more):
    return resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}], **more)


def config(text="#!/bin/sh\ntrue\n", **more):
    return resource("OS::Heat::SoftwareConfig", group="script", config=text, **more)


def deployment(target=None, **more):
    return resource("OS::Heat::SoftwareDeployment", config=ref("config"), server=target or ref("server"), **more)


def waiting(count=1, timeout=600, **more):
    condition = resource("OS::Heat::WaitCondition", handle=ref("handle"), count=count, timeout=timeout)
    return {"handle": resource("OS::Heat::WaitConditionHandle", **more), "wait": condition}


def record_at(stack, address):
    state = stack.world.installation.store.load(stack.id)
    return next(each for each in state.records.values() if "/".join(state.address(each)) == address and each.is_current)


def metadata_of(stack, address):
    return read_metadata(stack.world.installation.store, stack.stored().project_id, record_at(stack, address))


def inputs_of(config):
    return {each["name"]: each["value"] for each in config["inputs"]}


class Playing(Control):
    """Calls `act(self, address)` a second after each wait begins. `waits` keeps what was waited for."""

    def __init__(self, stack, act=None):
        super().__init__()
        self.stack, self._act, self.waits, self._tasks = stack, act, {}, []
        installation = stack.world.installation
        self.guests = Guests(installation, LocalInboxes(installation, self.mail.set))

    def waiting(self, address, why):
        address = "/".join(address)
        if "until" in why:
            if address not in self.waits and self._act:
                # A guest is no part of the step that waits for it, so it must not inherit that step's gate.
                self._tasks.append(asyncio.create_task(self._later(address), context=contextvars.Context()))
            self.waits[address] = why

    async def _later(self, address):
        await asyncio.sleep(1)
        await self._act(self, address)

    def _guest(self, address):
        record = record_at(self.stack, address)
        config_id = record.notes.data.get("deployment", {}).get("config_id", "")
        return Guest(self.stack.world.installation.store.load(self.stack.id).stacks[record.stack_id], record, config_id)

    async def signal(self, address, details=None):
        guest = self._guest(address)
        await self.guests.signal(guest, guest.record.name, lambda: details)

    async def poll(self, address):
        guest = self._guest(address)
        return json.loads((await self.guests.metadata(guest, guest.record.name))[1])


def reporting(stack, **details):
    """Every deployment reports this."""
    return Playing(stack, lambda guest, address: guest.signal(address, {"deploy_status_code": 0, **details}))


def signalling(stack, *signals):
    async def act(guest, address):
        for details in signals:
            await guest.signal("handle", details)

    return Playing(stack, act)
