"""Storing each stack's outputs when an operation ends."""

from collections.abc import Collection

from calor.engine.run import Run
from calor.model import Address, Stack
from calor.model.state import StoredOutput
from calor.plan.current_scopes import current_scopes
from calor.plan.scope import OutputValue, Scope
from calor.template.values import Json, is_known


def stored_output(scope: Scope, name: str, result: OutputValue) -> StoredOutput:
    return {"value": result.value, "description": scope.template.outputs[name].description, "error": result.error}


async def reopen_scopes(run: Run, unopened: Collection[Address] = ()) -> None:
    """Give the run the scopes for its outputs, when its steps have not been through the whole stack.

    The stacks in `unopened` keep their stored outputs.
    """
    scopes, _ = await run.observer.evaluate(lambda: current_scopes(run.context, as_given=True, unopened=unopened))
    run.scopes = {id: scope for id, scope in scopes.items() if not scope.left_behind}


async def mark_unreached(run: Run, subject: Stack, former_revision_id: str | None) -> None:
    """After a failed update, mark the nested stacks that it did not reach, if their templates may have changed."""
    holders = [
        each
        for top in run.state.within(subject.id)
        for each in (top, *run.state.beneath(top))
        if each.is_nested and each.origin.is_made and each.id not in run.settled
    ]
    if not holders:
        return
    new = run.context.program.bundle
    old = (await run.installation.program(former_revision_id)).bundle if former_revision_id else None
    is_same = old and (new.files, new.overrides) == (old.files, old.overrides)
    for record in holders:
        change = run.plan.changes.get(run.state.address(record))
        stack = run.state.stacks.get(record.physical_id or "")
        if stack and not (stack.is_behind or (is_same and change and change.type == record.type)):
            stack.is_behind = True
            run.journal.save(stack)


async def store_outputs(run: Run, afresh: bool = True, keeps_last: bool = True) -> None:
    """Evaluate and store the outputs.

    With `afresh`, attributes are read from the cloud again, since later steps can change them: a floating IP changes a
    server's addresses.
    """
    scopes = {id: scope for id, scope in run.scopes.items() if scope.template.outputs or run.state.stacks[id].outputs}

    def evaluate() -> dict[str, Json]:
        for scope in run.scopes.values():
            scope.outputs.clear()
        return {id: {name: scope.output(name) for name in scope.template.outputs} for id, scope in scopes.items()}

    run.context.reads_afresh, run.context.is_planning = afresh, True
    run.observer.forget_attributes()
    results, _ = await run.observer.evaluate(evaluate)
    for id, scope in scopes.items():
        stack, outputs = run.state.stacks[id], dict[str, StoredOutput]()
        for name, result in results[id].items():
            # After a failure, an output that cannot be evaluated keeps its last value.
            shown = scope.stored_name(name)
            outputs[shown] = stored_output(scope, name, result)
            if not is_known(result.value):
                has_last = keeps_last and shown in stack.outputs
                outputs[shown]["value"] = stack.outputs[shown]["value"] if has_last else None
                if keeps_last and not result.error and (not has_last or stack.outputs[shown].get("pending")):
                    outputs[shown]["pending"] = True
        live = [scope.stored_name(name) for name, result in results[id].items() if result.is_live]
        if (outputs, live) != (stack.outputs, stack.live_outputs):
            stack.outputs, stack.live_outputs = outputs, live
            run.journal.save(stack)
