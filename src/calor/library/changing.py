"""Carrying out one change: holding the stack, approving its plan, applying that, and explaining a failure."""

from __future__ import annotations

import time
from contextlib import ExitStack
from dataclasses import replace

from calor.changes.allowing import exceeds, would_duplicate
from calor.changes.errors import Conflict, Refused
from calor.changes.request import CreateOrUpdate, Deletion
from calor.changes.wording import running_operation
from calor.library.calls import Call
from calor.library.errors import NotApproved, OperationFailed, Stopped
from calor.library.inputs import Inputs
from calor.library.outputs import Outputs
from calor.library.results import Cause, Change, Diagnostic, Plan, Result, Stack
from calor.service.backend import Backend, PendingChange
from calor.service.error_codes import explained
from calor.service.local.locks import Held
from calor.service.taken_outputs import Link
from calor.service.taken_outputs import Outputs as TakenOutputs
from calor.template.diagnostics import Invalid
from calor.template.layers import SourceDocument
from calor.template.values import Json

_RETRY_S = 0.5
_MOST_SHOWN = 10
_LINK = ("parameter", "stack", "output")


def carry_out(
    call: Call[Result],
    backend: Backend,
    name: str,
    request: CreateOrUpdate | Deletion,
    inputs: Inputs,
    allow: str,
    wait_s: float,
) -> Result:
    if isinstance(request, CreateOrUpdate) and request.saved:
        request = replace(request, layers=_taken_outputs(backend, request.saved))
    with ExitStack() as held:
        change = _hold(call, backend, name, request, wait_s, held)
        plan = {**change.plan, "diagnostics": inputs.reviewed(change.plan["diagnostics"])}
        _require_approval(plan, allow)
        stack = call.apply(change)
        if stack["status"] == f"{plan['action'].upper()}_COMPLETE":
            # The stack's own copy of its outputs is masked, and a program would pass the mask on as a password.
            outputs = backend.outputs(name) if stack["outputs"] and plan["action"] != "delete" else {}
            return Result(Stack.of(stack), Plan.of(plan), Outputs(outputs))
        if call.is_stopped:
            message = f"Stopped, with stack {name} in {stack['status']}. The same call carries on from there."
            raise Stopped(message, plan=plan, stack=stack)
        failure = _failure(backend, plan, stack)
    raise failure  # Leave the block first, so that the backend sweeps as it does after any operation.


def _taken_outputs(backend: Backend, saved: Json) -> list[SourceDocument]:
    """The present values of the outputs that a plan from the command line took. It is refused if one has changed."""
    try:
        links = [Link(*(each[key] for key in _LINK)) for each in saved.get("links", {"taken": []})["taken"]]
    except (KeyError, TypeError):
        raise Refused("This plan was edited after it was saved. Plan again.") from None
    outputs = {stack: TakenOutputs.stored(backend, stack) for stack in {each.stack for each in links}}
    try:
        return [outputs[each.stack].layer(each) for each in links]
    except Invalid as error:
        raise Conflict(f"Things have changed since this plan was made. {error.message}. Plan again.") from None


def _hold(
    call: Call[Result], backend: Backend, name: str, request: CreateOrUpdate | Deletion, wait_s: float, held: ExitStack
) -> PendingChange:
    """The backend could wait for a stack by itself, but nothing could interrupt that."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            return held.enter_context(backend.change(name, request))
        except Held:
            if time.monotonic() >= deadline:
                raise
        call.pause(_RETRY_S)


def _require_approval(plan: Json, allow: str) -> None:
    if exceeds(plan, allow):
        beyond = [str(Change.of(each)) for each in plan["changes"] if exceeds(each, allow)]
        lifted = plan["protection"]["lifted"] if allow == "harmless" else ()
        beyond += (f"lift the protection of {address or 'the stack'}" for address in lifted)
        if allow == "harmless" and plan.get("interrupts"):
            beyond.insert(0, f"interrupt {running_operation(plan['interrupts'])}")
        heading = f'The plan for stack {plan["stack"]} needs allow="{Plan.of(plan).harm}". Nothing was changed.'
        raise NotApproved(_listed(heading, beyond), plan=plan)
    # No level of `allow` covers this: a program that has lost its state must not build a second copy.
    if would_duplicate(plan):
        heading = f"Objects of stack {plan['stack']} seem to exist already in {plan['cloud']}. Nothing was changed. "
        heading += 'To make new ones beside them, plan with ignore="already-exists".'
        found = [str(Diagnostic.of(each)) for each in plan["diagnostics"] if each["code"] == "already-exists"]
        raise NotApproved(_listed(heading, found), plan=plan)


def _failure(backend: Backend, plan: Json, stack: Json) -> OperationFailed:
    try:
        causes = backend.report(stack["name"], "why")["causes"]
    except Exception as error:
        if not explained(error):
            raise
        causes = []  # That the operation failed matters more than that its causes cannot be read.
    undone = " The changes were undone." if stack["status"] == "ROLLBACK_COMPLETE" else ""
    lines = [str(Cause.of(each)) for each in causes] or [stack["reason"]]
    message = _listed(f"Stack {stack['name']}: {stack['status']}.{undone}", lines)
    return OperationFailed(message, plan=plan, stack=stack, causes=causes)


def _listed(heading: str, lines: list[str]) -> str:
    more = [f"... and {left:,} more"] if (left := len(lines[_MOST_SHOWN:])) else []
    return "\n".join([heading, *lines[:_MOST_SHOWN], *more])
