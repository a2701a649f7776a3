"""What is lost with a record's object."""

from __future__ import annotations

from calor.model import Record
from calor.plan.context import PlanContext
from calor.types.schema import Harm


def worst_harm(record: Record, context: PlanContext) -> Harm:
    """The most harm that can come to a record's object, whatever its deletion policy."""
    if record.origin.is_external or record.is_nested or not record.has_served:
        return Harm.NONE
    found = context.catalog.get(record.implementation)
    return found.loss if found else Harm.DATA_LOSS


def is_only_a_record(record: Record, context: PlanContext) -> bool:
    """Whether a record has nothing in the cloud to retain, as with a generated password."""
    found = context.catalog.get(record.implementation)
    return bool(found and not found.service and not record.is_nested and not record.origin.is_external)


def is_given_back(record: Record, context: PlanContext) -> bool:
    """Whether an object is forgotten instead of deleted: it was imported, and this is a rollback or a restore."""
    return record.origin.was_imported and (context.rolls_back or context.inputs.options.restore is not None)


def loss_of(record: Record, context: PlanContext, retained: bool = False) -> Harm:
    """The harm of deleting a record's object. `retained` says that an enclosing stack has `Retain`."""
    retained = retained or record.spec.deletion_policy == "Retain" or is_given_back(record, context)
    if record.is_nested:
        inside = context.state.within(record.physical_id or "")
        return max((loss_of(inner, context, retained) for inner in inside), default=Harm.NONE)
    if retained and not is_only_a_record(record, context):
        return Harm.NONE
    loss = worst_harm(record, context)
    return min(loss, Harm.INTERRUPTION) if record.spec.deletion_policy == "Snapshot" else loss
