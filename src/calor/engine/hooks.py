"""Hooks, which pause a step until a user clears them. Their state is stored with the operation."""

from collections.abc import Collection

from calor.engine.run import Run
from calor.model import COMPLETE, Event, Operation, Reason, Stack, format_address, reasons
from calor.model.operations import hook_key
from calor.types.contract import Reachability


def is_waiting(operation: Operation, stack_id: str, name: str, hook: str) -> bool:
    return not operation.is_done and operation.progress.hooks.get(hook_key(stack_id, name, hook)) is False


async def pause_at_hook(run: Run, stack: Stack, name: str, hook: str, hooks: Collection[str]) -> None:
    # A hook can be cleared only through a calor server. Without one, planning refuses a create or update that has
    # hooks. A deletion must always be possible, so it skips them instead.
    if hook not in hooks or run.context.inputs.reachability is not Reachability.ALWAYS:
        return
    if run.context.options.cancelled:  # Hooks hold back later steps, and after a cancel there are none.
        return
    cleared, key = run.operation.progress.hooks, hook_key(stack.id, name, hook)
    if key not in cleared:
        if not _applies(run, stack, name, hook):
            return
        cleared[key] = False
        run.journal.save(run.operation)
        _announce(run, stack, name, reasons.hook_reached(hook))
    while not cleared[key]:
        run.waits.reach_hook(stack, name, _type_of(run, stack, name), hook)
        run.control.waiting((*stack.path, name), f"its {hook} hook to be cleared")
        await run.control.pause(3600, [key])


def _applies(run: Run, stack: Stack, name: str, hook: str) -> bool:
    """Whether Heat would pause here. Environments keep their hooks, and nobody clears one that they do not expect."""
    if hook == "pre-create":
        return stack.action == "CREATE"
    if hook == "post-update":
        record = run.state.copies(stack.id, name)[0]
        return record.is_nested or record.updated_at >= run.operation.created_at
    return True


def clear(run: Run, stack: Stack, name: str, hook: str) -> None:
    if is_waiting(run.operation, stack.id, name, hook):
        run.operation.progress.hooks[hook_key(stack.id, name, hook)] = True
        run.journal.save(run.operation)
        run.waits.leave_hook(stack, name, hook)
        run.control.notify([hook_key(stack.id, name, hook)])
        _announce(run, stack, name, reasons.hook_cleared(hook))


def _type_of(run: Run, stack: Stack, name: str) -> str:
    return next((each.type for each in run.state.copies(stack.id, name)), None) or stack.declared[name]["type"]


def _announce(run: Run, stack: Stack, name: str, reason: Reason) -> None:
    for record in run.state.copies(stack.id, name)[:1]:
        return run.announce(record, reason)
    return run.emit(
        Event(
            id=run.runtime.new_id(),
            root_id=stack.root_id,
            stack_id=stack.id,
            address=format_address((*stack.path, name)),
            name=name,
            type=stack.declared[name]["type"],
            physical_id=None,
            action="INIT",
            status=COMPLETE,
            reason=reason.text,
            kind=reason.kind,
            details=reason.details,
            time=run.runtime.now(),
        )
    )
