"""Reading the data of an adoption, which lists the existing objects that a new stack is to manage.

The data is a tree, `{"resources": {name: entry}}`. Each entry has a `resource_id`, and a nested stack's entry has its
own `resources`. Data from an exported or abandoned stack also has `resource_data`.

A *takeover* is an adoption whose data was read from a running Heat. Its data has `stack_id` at the top, `stack_name`
for each nested stack, and `facts` in place of `resource_data`.
"""

from __future__ import annotations

from collections.abc import Collection

from calor.engine.run import Run
from calor.model import Address
from calor.plan.desired import Desired
from calor.template.values import Json, reveal
from calor.types.contract import Failure
from calor.types.nesting import NestingType


def is_takeover(run: Run) -> bool:
    return not run.operation.is_done and run.operation.options.is_takeover


def is_failed_takeover(run: Run) -> bool:
    operation = run.operation
    return operation.is_done and operation.options.is_takeover and not run.state.root.good_revision_id


def adoption_entry(run: Run, address: Address) -> Json:
    """Return a resource's entry in the adoption data, or an empty one."""
    found: Json = run.operation.options.adopt or {}
    for name in address:
        inside = found.get("resources")
        found = inside[name] if isinstance(inside, dict) and isinstance(inside.get(name), dict) else {}
    return found


def notes_for_members(run: Run, desired: Desired) -> Json:
    """Return the notes that make a group taken over from Heat keep the members it had there."""
    assert isinstance(desired.type, NestingType)
    given = adoption_entry(run, desired.address)
    names, facts = list(given.get("resources", ())), given.get("facts", {})
    return desired.type.notes_for_members(reveal(desired.props), names, facts, run.runtime.now())


def require_same_resources(run: Run, address: Address, names: Collection[str]) -> None:
    """Fail unless Heat has exactly these resources under `address`. An extra one would end up in no stack."""
    theirs = adoption_entry(run, address).get("resources", {})
    faults = [
        f"{where}: {', '.join(sorted(odd)[:10])}"
        for where, odd in (("only in Heat", set(theirs) - set(names)), ("not in Heat", set(names) - set(theirs)))
        if odd
    ]
    if faults:
        raise Failure(f"The template and its parameters give other resources than Heat has ({'; '.join(faults)})")


def retain_leftovers(run: Run) -> None:
    """Give the Retain policy to the records that a takeover from Heat did not use, so that it deletes no object.

    Such records come from an earlier attempt at the takeover, if Heat's stack has lost resources since.
    """
    for record in run.state.records.values():
        if record.id not in run.settled:
            record.spec.deletion_policy, record.spec.hooks, run.plan.replaced[record.id] = "Retain", [], True
