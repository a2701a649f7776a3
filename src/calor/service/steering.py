"""The actions on a stack that need no plan, and finding the resource that one names. These functions block."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal, TypeAlias

from calor.changes.errors import NoSuchResource, Refused
from calor.changes.pipeline import draft_without_plan
from calor.changes.request import Action, Cancel, ChangeRequest
from calor.engine.installation import Installation
from calor.model import Address, Operation, Stack, format_address
from calor.model.operations import hook_key
from calor.service.queries import find_record
from calor.store.queries import stack_by_id
from calor.store.store import Store

StackAction: TypeAlias = Literal["stop", "stop-and-roll-back", "suspend", "resume", "check"]
STACK_ACTIONS: dict[StackAction, Action | Cancel] = {
    "stop": Cancel(rollback=False),
    "stop-and-roll-back": Cancel(rollback=True),
    "suspend": Action("SUSPEND"),
    "resume": Action("RESUME"),
    "check": Action("CHECK"),
}


def newest_operation(store: Store, root: Stack) -> Operation:
    operation = store.get(store.operations, root.operation_id)
    assert operation, "A stack is stored together with its first operation"
    return operation


def subject_of(store: Store, root: Stack, operation: Operation) -> Stack:
    """The stack that an operation is on: the root, or a nested one."""
    target = operation.options.target
    return (stack_by_id(store, None, target.stack_id) if target else None) or root


def request_for(installation: Installation, root: Stack, operation: Operation, action: StackAction) -> ChangeRequest:
    """Raise `Refused` if the pipeline would refuse the action now, or would not do what its name says."""
    change = STACK_ACTIONS[action]
    is_running = isinstance(change, Cancel) and not operation.is_done
    stack = subject_of(installation.store, root, operation) if is_running else root
    draft = draft_without_plan(installation, stack, change)
    if action == "stop-and-roll-back" and draft.operation.action != "ROLLBACK":
        raise Refused(f"Stack {root.name} has never completed, so it has nothing to roll back to.", "not-supported")
    return ChangeRequest(root.name, change, stack.id)


def possible_actions(installation: Installation, root: Stack, operation: Operation) -> list[StackAction]:
    possible = []
    for action in STACK_ACTIONS:
        with suppress(Refused):
            request_for(installation, root, operation, action)
            possible.append(action)
    return possible


def stack_around(store: Store, root: Stack, address: Address) -> Stack:
    """The root or nested stack that holds the resource at an address."""
    stack: Stack | None = root
    for name in address[:-1]:
        holder = find_record(store, stack, name) if stack else None
        stack = stack_by_id(store, None, holder.physical_id or "") if holder and holder.is_nested else None
    if stack is None:
        raise NoSuchResource(f"Stack {root.name} has no resource {format_address(address)[:300]}.")
    return stack


def stack_at_hook(store: Store, root: Stack, operation: Operation, address: Address, hook: str) -> Stack | None:
    """The stack in which an operation waits at a resource's hook. None if it has cleared that hook already."""
    hooks, path = operation.progress.hooks, list(address[:-1])
    # A nested stack that is being replaced has the same path as its replacement, and one may be gone since its hook.
    stacks = [each for each in store.where(store.stacks, root_id=root.id) if each.path == path] if path else [root]
    reached = [(each, hooks[key]) for each in stacks if (key := hook_key(each.id, address[-1], hook)) in hooks]
    waiting = next((stack for stack, is_cleared in reached if not is_cleared), None)
    if not reached or (waiting and operation.is_done):
        raise Refused(f"`{format_address(address)[:300]}` is not waiting at a {hook} hook.")
    return waiting
