"""Rolling back to a revision that was applied only in part, without applying the changes that it left out.

That revision's template does not say what such resources were. So each returns to its own stored definition, its `Pin`.
"""

from __future__ import annotations

from calor.model import Pin, Record, format_address
from calor.plan.scope import Node, Scope
from calor.types.nesting import NestingType


def pin_of(record: Record) -> Pin | None:
    spec, left_at = record.spec, record.progress.left_at
    if record.progress.pin or not (left_at and record.origin.is_made):
        return record.progress.pin
    return Pin(
        left_at=left_at,
        is_left_in_part=record.progress.is_left_in_part,
        type=record.type,
        implementation=record.implementation,
        is_nested=record.is_nested,
        external_id=record.physical_id if record.origin.is_external else None,
        properties=spec.properties,
        overrides=spec.overrides,
        names=spec.names,
        metadata=spec.metadata,
        update_policy=spec.update_policy,
        deletion_policy=spec.deletion_policy,
        ignored=spec.ignored,
        needs=spec.needs,
    )


def pin_at(scope: Scope, name: str) -> Pin | None:
    return next(filter(None, map(pin_of, scope.context.state.copies(str(scope.stack_id), name))), None)


def has_no_step(scope: Scope, node: Node) -> bool:
    """Whether a rollback skips a resource: its creation was left out, or its change to or from a nested stack."""
    context, name = scope.context, node.definition.name
    if pin := pin_at(scope, name):
        is_nested = pin.is_nested or isinstance(node.type, NestingType)
        return is_nested and not (node.type and node.type.name == pin.implementation)
    if format_address((*scope.path, name)) not in context.state.root.left_out:
        return False
    copies = context.state.copies(str(scope.stack_id), name)
    return not (any(each.origin.is_made and not context.is_new(each) for each in copies) or _is_of_member(scope))


def _is_of_member(scope: Scope) -> bool:
    """Whether a stack's contents are up to a group's own definition. It may have swapped old members for new ones."""
    context, stack = scope.context, scope.context.state.stacks.get(str(scope.stack_id))
    if stack is None or stack.parent_id is None:
        return stack is None
    holder = next(
        each for each in context.state.copies(stack.parent_id, stack.path[-1]) if each.physical_id == stack.id
    )
    found, pin = context.catalog.get(holder.implementation), pin_of(holder)
    return context.is_new(holder) or bool(
        isinstance(found, NestingType) and found.rolls and pin and not pin.is_left_in_part
    )
