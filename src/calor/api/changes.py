"""Creating, changing and deleting stacks, and previews of that."""

from __future__ import annotations

from starlette.responses import Response

from calor.api import previews, wire
from calor.api.access import Role, require
from calor.api.bodies import ACTIONS
from calor.api.call import Call, reply
from calor.api.errors import Fault
from calor.api.inputs import read_creation, read_update
from calor.changes.errors import Conflict, NoSuchThing
from calor.changes.request import Deletion
from calor.model import Snapshot, Stack, timestamp
from calor.service.exporting import export_stack, snapshot_data
from calor.service.stacks import Proposal, Stacks
from calor.store.queries import stack_by_name
from calor.template.diagnostics import TemplateError
from calor.template.values import Json


async def _root(call: Call, doing: str) -> Stack:
    stack = await call.blocking(call.stack)
    if stack.parent_id:
        message = f"{doing} a nested stack is not supported. {stack.name} belongs to the stack {stack.root_id}."
        raise Fault(400, message, "NotSupported")
    return stack


async def _creation(call: Call) -> Proposal:
    name, request = await read_creation(call)
    taken = await call.blocking(lambda: stack_by_name(call.store, call.caller.project_id, name))
    if taken and not taken.parent_id:
        raise Conflict(f"The Stack ({name}) already exists.")
    return await call.stacks.propose(name, request, None)


async def _update(call: Call, existing: bool) -> Proposal:
    stack, stacks = await _root(call, "Updating"), call.stacks
    if stack.project_id != call.caller.project_id:
        # An admin sees every project's networks and images, but a name must mean what it does in the stack's.
        stacks = Stacks(call.site, await call.orchestrator.access.cloud_for(stack))
    return await stacks.propose(stack.name, await read_update(call, stack, existing), stack)


def _sound(proposal: Proposal) -> Proposal:
    if proposal.plan.errors:
        raise TemplateError(proposal.plan.diagnostics)
    return proposal


async def create(call: Call) -> Response:
    proposal = await _creation(call)
    await call.orchestrator.submit(call.stacks, proposal)
    url = call.url(proposal.stack)
    return reply({"stack": {"id": proposal.stack.id, "links": [wire.link(url)]}}, 201, {"Location": url})


async def preview(call: Call) -> Json:
    proposal = _sound(await _creation(call))
    return {"stack": await call.blocking(lambda: previews.of_creation(call, proposal))}


async def update(call: Call, existing: bool = False) -> None:
    await call.orchestrator.submit(call.stacks, await _update(call, existing))


async def preview_update(call: Call, existing: bool = False) -> Json:
    nested, proposal = call.flag("show_nested"), _sound(await _update(call, existing))
    return {"resource_changes": await call.blocking(lambda: previews.of_update(proposal, nested))}


async def delete(call: Call) -> None:
    stack = await _root(call, "Deleting")
    await call.orchestrator.submit(call.stacks, await call.stacks.propose_deletion(stack))


async def abandon(call: Call) -> Json:
    stack = await _root(call, "Abandoning")
    data = await call.blocking(lambda: export_stack(call.site, stack))
    proposal = await call.stacks.propose_deletion(stack, Deletion(abandon=True))
    await call.orchestrator.submit(call.stacks, proposal, {"abandon": True})
    return data


async def act(call: Call) -> None:
    asked = list(call.body or {})
    if len(asked) != 1:
        raise Fault(400, "Multiple actions specified" if asked else "No action specified")
    if (action := asked[0]) not in ACTIONS:
        raise Fault(400, f"Invalid action {action[:100]} specified; choose from: {', '.join(ACTIONS)}")
    if action != "check":
        require(call.caller, Role.MEMBER)
    stack = await _root(call, f"The action {action} on")
    if action.startswith("cancel"):
        await call.orchestrator.cancel(call.stacks, stack, action == "cancel_update")
    else:
        await call.orchestrator.act(call.stacks, stack, action.upper())


def _snapshot_view(snapshot: Snapshot, data: Json | None = None) -> Json:
    return {
        "id": snapshot.id,
        "name": snapshot.name,
        "action": snapshot.action,
        "status": snapshot.status,
        "status_reason": snapshot.reason,
        "creation_time": timestamp(snapshot.created_at),
        "data": data,
    }


def _snapshot(call: Call, stack: Stack) -> Snapshot:
    id = call.path["snapshot_id"]
    for snapshot in call.store.where(call.store.snapshots, root_id=stack.id, id=id):
        return snapshot
    raise NoSuchThing(f"The Snapshot ({id}) for Stack ({stack.name}) could not be found.")


async def take_snapshot(call: Call) -> Json:
    stack = await _root(call, "A snapshot of")
    return _snapshot_view(await call.orchestrator.snapshot(call.stacks, stack, (call.body or {}).get("name")))


def list_snapshots(call: Call) -> Json:
    stack = call.stack(whole=False)
    found = call.store.where(call.store.snapshots, root_id=stack.id)
    return {"snapshots": [_snapshot_view(each, snapshot_data(call.site, stack, each)) for each in found]}


def show_snapshot(call: Call) -> Json:
    stack = call.stack(whole=False)
    snapshot = _snapshot(call, stack)
    return {"snapshot": _snapshot_view(snapshot, snapshot_data(call.site, stack, snapshot))}


async def delete_snapshot(call: Call) -> None:
    stack = await call.blocking(call.stack)
    await call.orchestrator.delete_snapshot(call.stacks, stack, await call.blocking(lambda: _snapshot(call, stack)))


async def restore(call: Call) -> None:
    stack = await _root(call, "Restoring")
    await call.orchestrator.restore(call.stacks, stack, await call.blocking(lambda: _snapshot(call, stack)))
