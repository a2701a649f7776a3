"""A stack's resources."""

from __future__ import annotations

import asyncio

from starlette.responses import Response

from calor.api.call import ApiCall, to_flag
from calor.api.errors import Fault
from calor.api.heat import wire
from calor.model import Record, Stack, State
from calor.service.disclosure import Sensitive, of_stack
from calor.service.queries import Resource, find_record, find_resource, list_resources, resource_name
from calor.template import effort
from calor.template.values import Json, masked, opened, reveal

FILTERS = ("type", "status", "name", "action", "id", "physical_resource_id")
_READS_AT_ONCE = 16


def _matching(call: ApiCall) -> list[Resource]:
    if invalid := sorted(call.query.keys() - {*FILTERS, "nested_depth", "with_detail"}):
        raise Fault(400, f"Invalid filter parameters {invalid}")
    wanted = {name: call.values(name) for name in FILTERS}
    actions, wanted["status"] = wire.split_states(wanted["status"])
    wanted["action"] += actions
    types = wanted.pop("type")

    def matches(resource: Resource) -> bool:
        record = resource.record
        facts = {
            "name": resource.name,
            "action": record.action if record else "INIT",
            "status": record.status if record else "COMPLETE",
            "id": record and record.id,
            "physical_resource_id": record and record.physical_id,
        }
        is_of_type = not types or any(part in resource.type for part in types)
        return is_of_type and all(facts[name] in values for name, values in wanted.items() if values)

    depth = (
        call.installation.limits.nesting_depth
        if call.query.get("nested_depth") == "MAX"
        else call.count("nested_depth")
    )
    return list(filter(matches, list_resources(call.store, call.stack(deleted=True), depth or 0)))


async def _attributes(call: ApiCall, resource: Resource, record: Record, also: list[str], state: State) -> Json:
    async def read(names: list[str]) -> Json:
        if not names:
            return {}
        return await call.orchestrator.attributes(call.caller.cloud, resource.stack, record, names, state)

    if (found := call.installation.catalog.get(record.implementation)) is None:
        # The type is a nested template, whose attributes are its stack's outputs.
        nested = state.stacks.get(record.physical_id or "")
        outputs = {name: masked(each["value"]) for name, each in nested.outputs.items()} if nested else {}
        return outputs | await read([name for name in also if name not in outputs])
    # For an object in the cloud, show the service's whole document; for any other, its declared attributes.
    whole = (await read(["show"]))["show"] if found.service else None
    if isinstance(whole := opened(whole), dict):
        return whole | await read([name for name in also if name not in whole])
    return await read([*(name for name in found.attributes if name != "show"), *also])


async def _detailed(call: ApiCall, found: list[Resource], also: list[str]) -> list[Json]:
    if not found:
        return []
    effort.note(resources=len(found))
    # Load the whole stack, because one resource's attribute may be computed from other resources.
    state = await call.blocking(lambda: call.store.load(found[0].stack.root_id))

    async def details(resource: Resource) -> Json:
        record = resource.record
        attributes = await _attributes(call, resource, record, also, state) if record else dict.fromkeys(also)
        description, shown = record.spec.description if record else "", of_stack(state.root.id, attributes)
        return wire.resource_summary(call, resource) | {"description": description, "attributes": shown}

    listed: list[Json] = []
    for start in range(0, len(found), _READS_AT_ONCE):
        listed += await asyncio.gather(*map(details, found[start : start + _READS_AT_ONCE]))
    return listed


async def index(call: ApiCall) -> Json | Response:
    if call.flag("with_detail"):
        return {"resources": await _detailed(call, await call.blocking(lambda: _matching(call)), [])}

    def listed() -> Response:
        return call.reply({"resources": [wire.resource_summary(call, each) for each in _matching(call)]})

    return await call.blocking(listed)


async def show(call: ApiCall) -> Json:
    resource = await call.blocking(lambda: find_resource(call.store, call.stack(), call.path["resource_name"]))
    return {"resource": (await _detailed(call, [resource], call.values("with_attr")))[0]}


async def metadata(call: ApiCall) -> Json:
    def find() -> Record | None:
        name = call.path["resource_name"]
        record = find_record(call.store, call.stack(whole=False), name)
        return record or find_resource(call.store, call.stack(), name).record

    return {"metadata": await metadata_of(call, await call.blocking(find))}


async def metadata_of(call: ApiCall, record: Record | None) -> Sensitive | Json:
    if record is None:
        return {}
    whole = await call.orchestrator.metadata(record)
    return Sensitive(lambda: reveal(whole), lambda view: view.metadata(record))


async def signal(call: ApiCall) -> None:
    name = call.path["resource_name"]

    def find() -> Stack:
        # The whole stack has an entry for each resource, and each of those may signal.
        stack = call.stack(whole=False)
        return stack if find_record(call.store, stack, name) else find_resource(call.store, call.stack(), name).stack

    await call.orchestrator.signal(await call.blocking(find), name, call.body)


async def mark_health(call: ApiCall) -> None:
    stack = await call.blocking(call.stack)
    name = await call.blocking(lambda: resource_name(call.store, stack, call.path["resource_name"]))
    unhealthy = to_flag("mark_unhealthy", call.body["mark_unhealthy"])
    await call.orchestrator.mark_health(stack, name, unhealthy, call.body.get("resource_status_reason") or "")
