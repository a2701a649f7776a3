"""Finding things in the data of an adoption."""

from __future__ import annotations

from collections.abc import Collection

from calor.engine.run import Run
from calor.model import Address
from calor.template.values import Json
from calor.types.contract import Failure


def is_takeover(run: Run) -> bool:
    return not run.operation.is_done and run.operation.options.is_takeover


def is_failed_takeover(run: Run) -> bool:
    operation = run.operation
    return operation.is_done and operation.options.is_takeover and not run.state.root.good_revision_id


def adopted(run: Run, address: Address) -> Json:
    """What the data of an adoption says of a resource."""
    found: Json = run.operation.options.adopt or {}
    for name in address:
        inside = found.get("resources")
        found = inside[name] if isinstance(inside, dict) and isinstance(inside.get(name), dict) else {}
    return found


def require_same_resources(run: Run, address: Address, names: Collection[str]) -> None:
    """One that only Heat has would be left without an owner."""
    theirs = adopted(run, address).get("resources", {})
    faults = [
        f"{where}: {', '.join(sorted(odd)[:10])}"
        for where, odd in (("only in Heat", set(theirs) - set(names)), ("not in Heat", set(names) - set(theirs)))
        if odd
    ]
    if faults:
        raise Failure(f"The template and its parameters give other resources than Heat has ({'; '.join(faults)})")


def disown_the_rest(run: Run) -> None:
    """What an earlier attempt took, and Heat no longer has, is forgotten: a takeover deletes nothing."""
    for record in run.state.records.values():
        if record.id not in run.settled:
            record.spec.deletion_policy, record.spec.hooks, run.plan.replaced[record.id] = "Retain", [], True
