"""What a load balancer and its parts share: Octavia takes one change to a load balancer at a time."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import TypedDict

from calor.cloud.collection import Collection, Document, octavia
from calor.cloud.errors import CloudError
from calor.template.constraints import AllowedValues, Custom, Range
from calor.template.values import Json
from calor.types.contract import SELF, Failure, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS, Dependent, Standing, TakesAlong
from calor.types.notes import data_as, scratch_as
from calor.types.rest import RestScratch, RestType
from calor.types.schema import IN_PLACE, INTERRUPTS, Effect, Prop
from calor.types.search import Creation, Search
from calor.types.usage import NO_QUOTA

SERVICE = "load-balancer"
LOAD_BALANCERS = octavia("loadbalancer")
LISTENERS = octavia("listener")
POOLS = octavia("pool")
L7_POLICIES = octavia("l7policy", "l7policies")

NAME = Prop("string", "The name to show; a generated one by default.", change=IN_PLACE)
DESCRIPTION = Prop("string", "What it is for.", default="", change=IN_PLACE)
ADMIN_STATE_UP = Prop("boolean", "Whether it is switched on.", default=True, change=INTERRUPTS)
OWNER = Prop("string", "The project that owns it. Octavia always uses the load balancer's.", sent_as="project_id")
PORT_NUMBER = [Range(1, 65535)]
PROTOCOL = [AllowedValues(["TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "PROXY", "UDP"])]

_PENDING = ("PENDING_CREATE", "PENDING_UPDATE", "PENDING_DELETE")
_HOLDERS = {"load balancer": LOAD_BALANCERS, "pool": POOLS, "l7policy": L7_POLICIES}
# Octavia's 409 errors differ only in their text. These two messages name the object that is locked.
_IMMUTABLE = re.compile(r"(load balancer|pool|l7policy) (\S+) is immutable|of loadbalancer resource ([\w-]+)", re.I)


PartNotes = TypedDict(
    "PartNotes",
    {
        # On a load balancer: delete it with `cascade`, because some of its parts could not be deleted.
        "cascades": bool,
        # The ids of the stack's objects that could not be deleted alone, and will be deleted with this one.
        "left inside": list[str],
    },
    total=False,
)
part_notes = data_as(PartNotes)


class _Scratch(RestScratch, total=False):
    behind: list[str]  # [kind, id] of the busy object that caused the last request to be refused


_scratch = scratch_as(_Scratch)


def reference(kind: str, description: str, sent_as: str, *, required: bool = False) -> Prop:
    return Prop("string", description, required=required, constraints=[Custom(kind)], sent_as=sent_as)


def inside(parents: Collection, id: str | None, api: Collection) -> Collection:
    if id is None:  # A resource given by `external_id` has no properties, so its parent's id is unknown.
        raise Failure(f"Octavia finds a {api.singular} only through its {parents.singular}, so it cannot be external")
    return replace(api, path=f"{parents.url(id)}/{api.plural}")


class ParentInError(Failure):
    """The object's load balancer, pool or policy is in ERROR, and accepts no change until it is repaired."""

    def __init__(self, kind: str, id: str) -> None:
        super().__init__(f"The {kind} {id} is in status ERROR, so Octavia takes no change to it")
        self.id = id


def _queueing(obj: Instance) -> Wait:
    # Wait a random time. If all parts retried on the same tick, only one would succeed per tick.
    seconds = obj.runtime.chance.uniform(0.1, min(0.6 + obj.elapsed_s / 5, 10))
    return Wait("its turn at the load balancer", seconds)


async def run_when_unlocked(obj: Instance, step: Callable[[Instance], Awaitable[Wait | None]]) -> Wait | None:
    """Run a step, or wait if the load balancer is busy with another change."""
    broken = None
    if behind := _scratch(obj).get("behind"):
        kind, id = behind
        status = (await _HOLDERS[kind].get(obj.cloud, id) or {}).get("provisioning_status")
        if status in _PENDING:
            return _queueing(obj)
        del _scratch(obj)["behind"]
        # The locked object may now be in ERROR, where Octavia still accepts some requests, such as deleting a load
        # balancer. So try once more, and fail only if that same object causes another refusal.
        broken = id if status == "ERROR" else None
    try:
        return await step(obj)
    except CloudError as error:
        if error.status != 409 or not (named := _IMMUTABLE.search(error.message)):
            raise
        kind, id = (named[1] or "load balancer").lower(), named[2] or named[3]
        if id == broken:
            raise ParentInError(kind, id) from None
        _scratch(obj)["behind"] = [kind, id]
        return _queueing(obj)


POOL_CONTENTS = {"members": "pool member", "healthmonitor_id": "health monitor"}
LISTENER_CONTENTS = {"l7policies": "L7 policy"}


def dependents_in(found: Document | None, contents: Mapping[str, str], obj: Instance) -> list[Dependent]:
    dependents = []
    for field, kind in contents.items():
        given = (found or {}).get(field) or []
        for id in [each["id"] for each in given] if isinstance(given, list) else [given]:
            standing = Standing.PART if id in part_notes(obj).get("left inside", ()) else Standing.OBJECT
            dependents.append(Dependent(kind, id, standing=standing))
    return dependents


def contains(api: Collection, contents: Mapping[str, str]) -> TakesAlong:
    """Declare what Octavia deletes with an object. `contents` maps each field that holds ids to a noun for messages."""

    async def read(obj: Instance) -> list[Dependent]:
        return dependents_in(await api.get(obj.cloud, str(obj.id)), contents, obj)

    return TakesAlong(read)


class BalancerPart(RestType):
    """A load balancer, or something in one."""

    service = SERVICE
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    status_field = "provisioning_status"
    busy_statuses = _PENDING
    deletes_at_once = False

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "admin_state_up" and new.get(name) is True:
            return IN_PLACE
        return super().effect(name, old, new)

    def creation(self, obj: Instance, token: str) -> Creation:
        if self.found_by:
            return super().creation(obj, token)
        # The token is a tag, and stays. Removing it would lock the whole load balancer for a second change.
        api, fields = self.collection(obj), self.request(obj) | {"tags": [token]}

        async def send() -> str:
            return str((await api.create(obj.cloud, fields))["id"])

        return Creation(send, Search(api, {"tags": token}, {"tags": [token]}))

    async def create(self, obj: Instance) -> Wait | None:
        return await run_when_unlocked(obj, self._create)

    async def _create(self, obj: Instance) -> Wait | None:
        if self.found_by:
            return await super().create(obj)
        await obj.make(SELF, lambda token: self.creation(obj, token))
        found, description = await self.existing(obj), obj.props.get("description", "")
        if (wait := self.readiness(found)) or (found.get("description") or "") == description:
            return wait
        # A resumed create may have made the object with another description.
        return await self.send_once(obj, {"description": description})

    async def update(self, obj: Instance) -> Wait | None:
        return await run_when_unlocked(obj, super().update)

    async def delete(self, obj: Instance) -> Wait | None:
        try:
            return await run_when_unlocked(obj, self._delete)
        except ParentInError as stuck:
            # Octavia will not delete a part of a load balancer that is in ERROR, which would make the stack
            # undeletable. So leave the part, and have the load balancer deleted with `cascade`, which takes the part
            # too.
            if stuck.id == obj.id or (holder := obj.peer(stuck.id)) is None:
                raise
            obj.tell(holder, dict(PartNotes({"cascades": True})))
            parents = (obj.peer(str(obj.props.get(name))) for name in ("pool", "l7policy", "listener", "loadbalancer"))
            for parent in (holder, *filter(None, parents)):
                left = {
                    *part_notes(parent).get("left inside", ()),
                    *part_notes(obj).get("left inside", ()),
                    str(obj.id),
                }
                obj.tell(parent, dict(PartNotes({"left inside": sorted(left)})))
            obj.note(f"{stuck}. This stays in it until `{holder.name}` is deleted")
            return None

    async def _delete(self, obj: Instance) -> Wait | None:
        if not obj.id:
            return None
        if not _scratch(obj).get("sent"):
            if not await self.ask_to_delete(obj, obj.id):
                return None
            _scratch(obj)["sent"] = True
        status = (await self.fetch(obj) or {}).get(self.status_field, "DELETED")
        if status == "ERROR":
            raise Failure("Went to status ERROR")
        return None if status == "DELETED" else Wait("deleting")

    async def ask_to_delete(self, obj: Instance, id: str) -> bool:
        return await self.collection(obj).delete(obj.cloud, id)
