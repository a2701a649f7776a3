"""Routes for following and steering a stack's operations."""

from __future__ import annotations

from functools import partial

from calor.api.call import ApiCall, to_count
from calor.api.errors import Fault
from calor.api.native.stacks import named, request_key
from calor.api.polling import long_poll
from calor.changes.approval import Seen
from calor.changes.policy import NATIVE
from calor.changes.repeats import RequestKey, once
from calor.model import Operation, Stack
from calor.plan.selected import parse_address
from calor.service import steering
from calor.service.summary import summary_of
from calor.store.stamps import Topic, read_stamps
from calor.template.values import Json

_USUAL_WAIT_S, _LONGEST_WAIT_S = 10, 30
_LONGEST_NAME = 255


async def watch(call: ApiCall) -> Json:
    topic, seen = Topic(call.caller.project_id, call.query.get("stack", "")), call.query.get("seen")
    wait_s = to_count("wait", call.query.get("wait") or _USUAL_WAIT_S, _LONGEST_WAIT_S)
    if len(topic.stack) > _LONGEST_NAME:
        raise Fault(400, f"The value of 'stack' is invalid: a name has at most {_LONGEST_NAME} characters.")
    if not (seen and wait_s):
        return {"stamp": (await call.blocking(partial(read_stamps, call.store, [topic])))[topic]}
    assert call.request
    news = call.orchestrator.watchers.watch(topic, seen, wait_s)
    call.service.throttle.refund(topic.project_id)  # The limits on watchers bound what polls cost.
    return {"stamp": await long_poll(call.request, news) or seen}


def summary(call: ApiCall) -> Json:
    return {"stack": summary_of(call.installation, named(call))}


async def act(call: ApiCall) -> Json:
    key = await request_key(call, call.path["stack_name"])
    is_for_stack = call.body["action"] in steering.STACK_ACTIONS

    async def accept() -> Operation | None:
        root = await call.blocking(partial(named, call))
        if after := call.body.get("after"):
            await call.pipeline.require_unchanged(root, Seen(after))
        operation = await call.blocking(partial(steering.newest_operation, call.store, root))
        return await (_act_on_stack if is_for_stack else _act_on_resource)(call, root, operation, key)

    started = await once(call.installation, key, accept)
    return {"operation_id": started.id if started and is_for_stack else None}


async def _act_on_stack(call: ApiCall, root: Stack, operation: Operation, key: RequestKey | None) -> Operation:
    request = await call.blocking(
        partial(steering.request_for, call.installation, root, operation, call.body["action"])
    )
    return (await call.orchestrator.submit(call.caller.cloud, request, NATIVE, Seen(operation.id), key)).operation


async def _act_on_resource(call: ApiCall, root: Stack, operation: Operation, key: RequestKey | None) -> None:
    action, address, orchestrator = call.body["action"], parse_address(call.body["address"]), call.orchestrator
    if action == "clear-hook":
        hook = call.body["hook"]
        stack = await call.blocking(partial(steering.stack_at_hook, call.store, root, operation, address, hook))
        if stack:
            await orchestrator.clear_hook(stack, address[-1], hook, key)
        return
    stack = await call.blocking(partial(steering.stack_around, call.store, root, address))
    is_unhealthy = action == "mark-unhealthy"
    reason = f"Marked {'unhealthy' if is_unhealthy else 'healthy'} by {call.caller.user_name}"
    await orchestrator.mark_health(stack, address[-1], is_unhealthy, reason, key)
