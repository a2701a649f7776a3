"""OS::Nova::HostAggregate."""

import contextlib
from collections.abc import Collection as Names
from collections.abc import Iterable
from typing import ClassVar

from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.fields import without_empty
from calor.types.linked import ByAction, LinkedType, Links, call_on
from calor.types.renamable import RenamableType
from calor.types.schema import IN_PLACE, SHOW, Effect, Prop, naming
from calor.types.usage import NO_QUOTA

_AGGREGATES = Collection("compute", "/os-aggregates", "aggregate", "aggregates", "2.41")


async def _shown(obj: Instance) -> Document:
    return await _AGGREGATES.get(obj.cloud, obj.id or "") or {}


async def _hosts(obj: Instance) -> list[str]:
    return list((await _shown(obj)).get("hosts") or ())


class _Metadata(Links):
    async def present(self, obj: Instance) -> Json:
        return (await _shown(obj)).get("metadata") or {}

    async def add(self, obj: Instance, entries: Json) -> None:
        await call_on(obj, _AGGREGATES, "POST", "action", {"set_metadata": {"metadata": entries}})

    async def remove(self, obj: Instance, key: str) -> None:
        if key != "availability_zone":  # Nova keeps the zone among the metadata, and never removes it.
            await self.add(obj, {key: None})


_HOSTS = ByAction("hosts", _AGGREGATES, "add_host", "remove_host", "host", _hosts)


class HostAggregate(RenamableType, LinkedType):
    """A set of compute hosts, which may make up an availability zone.

    Unlike in Heat, a key that leaves `metadata` is removed, and an update leaves the hosts that were added from outside
    the stack. Nova cannot take a zone away, so removing `availability_zone` is refused in the plan.
    """

    name = "OS::Nova::HostAggregate"
    service = "compute"
    api = _AGGREGATES
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    found_by = ("name",)
    links: ClassVar = (_Metadata("metadata"), _HOSTS)
    properties = {
        "name": Prop("string", "Its name, unique in the cloud.", required=True, change=IN_PLACE),
        "availability_zone": Prop("string", "The zone that its hosts are in.", change=IN_PLACE),
        "hosts": Prop(
            "list",
            "Its hosts, by the names of their compute services.",
            change=IN_PLACE,
            items=naming("nova.host", "A host."),
            unordered=True,
            sent_as="",
        ),
        "metadata": Prop("map", "Keys and values for the scheduler.", default={}, change=IN_PLACE, sent_as=""),
    }
    attributes = {"show": SHOW}

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        return without_empty(super().fields(obj, names))

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "availability_zone" and old.get(name) and not new.get(name):
            hint = "name another zone, or give the resource another name in the template to replace it"
            raise Invalid("refused-change", "Nova cannot take an aggregate's availability zone away", name, hint=hint)
        return super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        yield from super().claims(props)
        if props.get("availability_zone") and isinstance(hosts := props.get("hosts"), list):
            # A host is in one zone at a time.
            yield from (Claim(("zone of host", host), "hosts", f"the host {host}") for host in hosts)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if claim.property == "name":
            return await super().release(obj, claim)
        if obj.id:
            await _HOSTS.drop(obj, [claim.key[-1]])
        return None

    async def update(self, obj: Instance) -> Wait | None:
        # Remove departing hosts first. Otherwise a change of `availability_zone` would move them to the new zone too.
        await _HOSTS.prune(obj)
        return await super().update(obj)

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id:
            for host in await _hosts(obj):  # Nova deletes only an empty aggregate.
                with contextlib.suppress(NotFound):
                    await _HOSTS.remove(obj, host)
        return await super().delete(obj)
