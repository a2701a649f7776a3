"""Heat's routes that create, change and delete stacks, and their previews."""

from __future__ import annotations

from starlette.responses import Response

from calor.api.call import ApiCall, reply
from calor.api.errors import Fault
from calor.api.heat import previews, wire
from calor.api.heat.bodies import ACTIONS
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


async def _creation(call: ApiCall) -> ChangeRequest:
    return ChangeRequest(*await read_creation(call), must_be_new=True)


async def _update(call: ApiCall, existing: bool) -> ChangeRequest:
    stack = await call.blocking(call.stack)
    return ChangeRequest(stack.name, await read_update(call, stack, existing), stack.id)


async def _submit(call: ApiCall, request: ChangeRequest, preview: Preview | None = None) -> Accepted:
    return await call.orchestrator.submit(call.caller.cloud, request, HEAT, preview)


async def _ask(call: ApiCall, change: Deletion | Restore | Action | TakeSnapshot | Cancel) -> Accepted:
    stack = await call.blocking(call.stack)
    return await _submit(call, ChangeRequest(stack.name, change, stack.id))


async def _sound_preview(call: ApiCall, request: ChangeRequest) -> Preview:
    preview = await call.pipeline.preview(request, HEAT)
    if preview.plan.errors:
        raise TemplateError(preview.plan.diagnostics)
    return preview


async def create(call: ApiCall) -> Response:
    stack = (await _submit(call, await _creation(call))).stack
    return reply({"stack": {"id": stack.id, "links": [wire.link(call.url(stack))]}}, 201, {"Location": call.url(stack)})


async def preview(call: ApiCall) -> Json:
    found = await _sound_preview(call, await _creation(call))
    return {"stack": await call.blocking(lambda: previews.of_creation(call, found))}


async def update(call: ApiCall, existing: bool = False) -> None:
    await _submit(call, await _update(call, existing))


async def preview_update(call: ApiCall, existing: bool = False) -> Json:
    nested, found = call.flag("show_nested"), await _sound_preview(call, await _update(call, existing))
    return {"resource_changes": await call.blocking(lambda: previews.of_update(found, nested))}


async def delete(call: ApiCall) -> None:
    await _ask(call, Deletion())


async def abandon(call: ApiCall) -> Response:
    stack = await call.blocking(call.stack)
    request = ChangeRequest(stack.name, Deletion(abandon=True), stack.id)
    # Export between the preview and the submit. The submit is refused if the stack changed meanwhile, so the export is
    # never stale. It is encoded first too, so that no stack is forgotten whose export cannot be sent.
    found = await call.pipeline.preview(request, HEAT)
    exported = await call.blocking(lambda: call.reply(export_stack(call.installation, found.stack), repeats=True))
    if await call.client_has_left():
        raise Fault(400, "The client stopped waiting for the export, so the stack was not abandoned")
    await _submit(call, request, found)
    return exported


async def act(call: ApiCall) -> None:
    asked = list(call.body or {})
    if len(asked) != 1:
        raise Fault(400, "Multiple actions specified" if asked else "No action specified")
    if (action := asked[0]) not in ACTIONS:
        raise Fault(400, f"Invalid action {action[:100]} specified; choose from: {', '.join(ACTIONS)}")
    change = Cancel(rollback=action == "cancel_update") if action.startswith("cancel") else Action(action.upper())
    await _ask(call, change)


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


def _snapshot(call: ApiCall, stack: Stack) -> Snapshot:
    id = call.path["snapshot_id"]
    for snapshot in call.store.where(call.store.snapshots, root_id=stack.id, id=id):
        return snapshot
    raise NoSuchThing(f"The Snapshot ({id}) for Stack ({stack.name}) could not be found.", "no-such-entity")


async def take_snapshot(call: ApiCall) -> Json:
    accepted = await _ask(call, TakeSnapshot((call.body or {}).get("name")))
    assert accepted.snapshot
    return _snapshot_view(accepted.snapshot)


def list_snapshots(call: ApiCall) -> Json:
    stack = call.stack(whole=False)
    found = call.store.where(call.store.snapshots, root_id=stack.id)
    return {"snapshots": [_snapshot_view(each, snapshot_data(call.installation, stack, each)) for each in found]}


def show_snapshot(call: ApiCall) -> Json:
    stack = call.stack(whole=False)
    snapshot = _snapshot(call, stack)
    return {"snapshot": _snapshot_view(snapshot, snapshot_data(call.installation, stack, snapshot))}


async def delete_snapshot(call: ApiCall) -> None:
    stack = await call.blocking(call.stack)
    await call.orchestrator.delete_snapshot(
        call.caller.cloud, stack, await call.blocking(lambda: _snapshot(call, stack))
    )


async def restore(call: ApiCall) -> None:
    await _ask(call, Restore(call.path["snapshot_id"]))
