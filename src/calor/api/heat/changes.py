"""Creating, changing and deleting stacks, and previews of that."""

from __future__ import annotations

from starlette.responses import Response

from calor.api.bodies import ACTIONS
from calor.api.call import Call, reply
from calor.api.errors import Fault
from calor.api.heat import previews, wire
from calor.api.heat.inputs import read_creation, read_update
from calor.changes.errors import NoSuchThing
from calor.changes.pipeline import Accepted
from calor.changes.policy import HEAT
from calor.changes.preview import Preview
from calor.changes.request import Action, Cancel, ChangeRequest, Deletion, Restore, TakeSnapshot
from calor.model import Snapshot, Stack, timestamp
from calor.service.exporting import export_stack, snapshot_data
from calor.template.diagnostics import TemplateError
from calor.template.values import Json


async def _root(call: Call, doing: str) -> Stack:
    stack = await call.blocking(call.stack)
    if stack.parent_id:
        message = f"{doing} a nested stack is not supported. {stack.name} belongs to the stack {stack.root_id}."
        raise Fault(400, message, "NotSupported")
    return stack


async def _creation(call: Call) -> ChangeRequest:
    return ChangeRequest(*await read_creation(call), must_be_new=True)


async def _update(call: Call, existing: bool) -> ChangeRequest:
    stack = await _root(call, "Updating")
    return ChangeRequest(stack.name, await read_update(call, stack, existing), stack.id)


async def _submit(call: Call, request: ChangeRequest, preview: Preview | None = None) -> Accepted:
    return await call.orchestrator.submit(call.caller.cloud, request, HEAT, preview)


async def _ask(call: Call, doing: str, change: Deletion | Restore | Action | TakeSnapshot | Cancel) -> Accepted:
    stack = await _root(call, doing)
    return await _submit(call, ChangeRequest(stack.name, change, stack.id))


async def _sound_preview(call: Call, request: ChangeRequest) -> Preview:
    preview = await call.pipeline.preview(request, HEAT)
    if preview.plan.errors:
        raise TemplateError(preview.plan.diagnostics)
    return preview


async def create(call: Call) -> Response:
    stack = (await _submit(call, await _creation(call))).stack
    return reply({"stack": {"id": stack.id, "links": [wire.link(call.url(stack))]}}, 201, {"Location": call.url(stack)})


async def preview(call: Call) -> Json:
    found = await _sound_preview(call, await _creation(call))
    return {"stack": await call.blocking(lambda: previews.of_creation(call, found))}


async def update(call: Call, existing: bool = False) -> None:
    await _submit(call, await _update(call, existing))


async def preview_update(call: Call, existing: bool = False) -> Json:
    nested, found = call.flag("show_nested"), await _sound_preview(call, await _update(call, existing))
    return {"resource_changes": await call.blocking(lambda: previews.of_update(found, nested))}


async def delete(call: Call) -> None:
    await _ask(call, "Deleting", Deletion())


async def abandon(call: Call) -> Json:
    stack = await _root(call, "Abandoning")
    request = ChangeRequest(stack.name, Deletion(abandon=True), stack.id)
    # The export comes between the two, so it is refused unless it shows the stack that is given up.
    found = await call.pipeline.preview(request, HEAT)
    data = await call.blocking(lambda: export_stack(call.site, found.stack))
    await _submit(call, request, found)
    return data


async def act(call: Call) -> None:
    asked = list(call.body or {})
    if len(asked) != 1:
        raise Fault(400, "Multiple actions specified" if asked else "No action specified")
    if (action := asked[0]) not in ACTIONS:
        raise Fault(400, f"Invalid action {action[:100]} specified; choose from: {', '.join(ACTIONS)}")
    change = Cancel(rollback=action == "cancel_update") if action.startswith("cancel") else Action(action.upper())
    await _ask(call, f"The action {action} on", change)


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
    accepted = await _ask(call, "A snapshot of", TakeSnapshot((call.body or {}).get("name")))
    assert accepted.snapshot
    return _snapshot_view(accepted.snapshot)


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
    await call.orchestrator.delete_snapshot(
        call.caller.cloud, stack, await call.blocking(lambda: _snapshot(call, stack))
    )


async def restore(call: Call) -> None:
    await _ask(call, "Restoring", Restore(call.path["snapshot_id"]))
