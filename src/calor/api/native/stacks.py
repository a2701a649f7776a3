"""calor's own routes, which give its command line the JSON that it gets from a local state."""

from __future__ import annotations

import msgspec
from starlette.responses import Response

from calor.api.call import ApiCall
from calor.api.heat import wire
from calor.api.native.requests import layers_of, request_of, template_of
from calor.changes import saved_plans
from calor.changes.approval import Approval
from calor.changes.errors import NoSuchStack
from calor.changes.policy import NATIVE
from calor.changes.repeats import RequestKey, once
from calor.changes.request import ChangeRequest, Deletion, Waivers
from calor.model import IN_PROGRESS, Operation, RuleSet, Stack, State
from calor.service import views
from calor.service.checking import check_online
from calor.service.failures import failure_of
from calor.service.queries import outputs_of
from calor.service.reports.waits import waits_by_address
from calor.store.queries import Page, StackFilter, events_after, list_stacks, stack_by_id, stack_by_name
from calor.template.bundle import Bundle, Program
from calor.template.diagnostics import did_you_mean
from calor.template.values import Json


def _roots(call: ApiCall) -> list[Stack]:
    return list_stacks(call.store, StackFilter(call.caller.project_id), Page())


def _missing(call: ApiCall, name: str) -> NoSuchStack:
    hint = did_you_mean(name, [each.name for each in _roots(call)], "see the list of stacks.")
    return NoSuchStack(f"There is no stack {name[:300]}; {hint}", "not-found")


def named(call: ApiCall) -> Stack:
    name, project_id = call.path["stack_name"], call.caller.project_id
    found = stack_by_name(call.store, project_id, name)
    found = stack_by_id(call.store, project_id, found.id if found else name)
    if found is None or found.parent_id or found.deleted_at:
        raise _missing(call, name)
    return found


async def request_key(call: ApiCall, stack_name: str) -> RequestKey | None:
    if (id := call.body.get("request_id")) is None:
        return None
    return await call.blocking(lambda: RequestKey.of(call.caller.project_id, stack_name, str(id), call.body))


def _details(call: ApiCall, state: State) -> Json:
    return wire.native_details(state) | {"failure": failure_of(call.store, state.root)}


async def _change_request(call: ApiCall) -> ChangeRequest:
    body, name, given = call.body, call.body["name"], call.body["request"]
    if (given is None or given.get("existing")) and await call.pipeline.find(name) is None:
        raise await call.blocking(lambda: _missing(call, name))
    waivers = Waivers(body.get("ignore", ()), body.get("unprotect", ()))
    policies = [
        RuleSet(modules=each["modules"], data=each.get("data", {}), cloud=each.get("cloud", ""))
        for each in body.get("policies", ())
    ]
    if given is None:
        return ChangeRequest(name, Deletion(body.get("abandon", False), waivers, body.get("force", False), policies))
    return ChangeRequest(name, await call.blocking(lambda: request_of(given, waivers, policies)))


async def check(call: ApiCall) -> Json:
    bundle = Bundle(template_of(call.body["template"]), call.body.get("files", {}), layers_of(call.body))
    program = await call.blocking(lambda: Program(bundle, call.installation.limits))
    found = await check_online(program, call.installation.catalog, call.caller.cloud)
    return {"diagnostics": [each.to_json() for each in found.diagnostics]}


async def plan(call: ApiCall) -> Json:
    preview = await call.pipeline.preview(await _change_request(call), NATIVE)

    def shown() -> Json:
        call.store.sealer.renew()  # This process may have met no row since a rotation, and another may open the plan.
        plan = saved_plans.save(preview, call.store.sealer) if call.body.get("save") else preview.to_json()
        return {
            "plan": plan,
            "approval": msgspec.to_builtins(preview.approval),
            "abandons": preview.context.options.abandon,
        }

    return await call.blocking(shown)


async def change(call: ApiCall) -> Json:
    """Plan again, and start the change only if the new plan is within the one that the user approved."""
    approval, key = msgspec.convert(call.body["approval"], Approval), await request_key(call, call.body["name"])

    async def accept() -> Operation:
        request = await _change_request(call)
        return (await call.orchestrator.submit(call.caller.cloud, request, NATIVE, approval, key)).operation

    operation = await once(call.installation, key, accept)
    # The client polls for events after the event id `marker`. An operation's first event has the operation's id.
    return {"stack_id": operation.root_id, "operation_id": operation.id, "marker": operation.id}


def progress(call: ApiCall) -> Json:
    """The events after the client's marker, plus the stack's details if its operation has ended.

    The stack is read before the events, so a reply that reports the end also has the operation's last events.
    """
    store, root = call.store, call.stack(deleted=True, whole=False)
    operation = store.get(store.operations, root.operation_id)
    if root.parent_id or operation is None:
        raise _missing(call, root.name)
    marker = call.query.get("marker", "")
    events = events_after(call.store, root.id, marker)
    waits = waits_by_address(call.installation, root)  # These come last, so that none is of a step that has ended.
    is_sequel = operation.action == "ROLLBACK" or operation.options.cancelled
    return {
        "events": [views.event_summary(event) for event in events],
        "marker": events[-1].id if events else marker,
        "waiting": {address: each["what"] for address, each in waits.items()},
        "overtaken": operation.id != call.query.get("operation", operation.id) and not is_sequel,
        "stack": None if root.status == IN_PROGRESS else _details(call, store.load(root.id)),
    }


async def index(call: ApiCall) -> Json:
    return {"stacks": await call.service.listings.of(call.installation, call.caller.project_id)}


async def show(call: ApiCall) -> Response:
    state = await call.blocking(lambda: call.store.load(named(call).id))
    state.root = await call.with_live_outputs(state.root)
    return await call.blocking(lambda: call.reply({"stack": _details(call, state)}))


async def outputs(call: ApiCall) -> Json:
    stack = await call.with_live_outputs(await call.blocking(lambda: named(call)))
    return {"outputs": await call.blocking(lambda: outputs_of(call.store, stack))}


def events(call: ApiCall) -> Json:
    return {"events": [views.event_summary(event) for event in call.store.events_of(named(call).id)]}
