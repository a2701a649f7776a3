"""The scopes of a stack as its records have it now, without deciding anything."""

from collections.abc import Iterator

from msgspec import structs

from calor.model import COMPLETE, Record
from calor.plan.assess import enter, expand, register_peer
from calor.plan.context import PlanContext
from calor.plan.desired import declare
from calor.plan.ignoring import with_ignored
from calor.plan.outcomes import ObjectOutcome
from calor.plan.planner import root_scope
from calor.plan.scope import Node, Scope
from calor.template.values import reveal
from calor.types.contract import Peer
from calor.types.former_names import is_same_type


def existing(scope: Scope) -> Iterator[tuple[Node, Record]]:
    """Each resource of a scope that has an object of its type."""
    for name, node in scope.nodes.items():
        for record in scope.context.state.copies(str(scope.stack_id), name)[:1]:
            has_object = record.physical_id if record.is_nested else record.origin.is_made
            if node.type and is_same_type(node.type, record.implementation) and has_object:
                yield node, record


def current_scopes(context: PlanContext, as_given: bool = False) -> dict[str, Scope]:
    """The scope of each stack, keyed by stack id. Resources that do not exist evaluate to unknowns.

    With `as_given`, a nested stack has the values that it was last given, even if its definition now says otherwise.
    """
    scopes: dict[str, Scope] = {}
    if context.program.root:
        _visit(root_scope(context), scopes, as_given)
    return scopes


def _visit(scope: Scope, scopes: dict[str, Scope], as_given: bool) -> None:
    scopes[str(scope.stack_id)], context = scope, scope.context
    for node, record in existing(scope):
        assert node.type
        if not record.is_nested:
            address = (*scope.path, record.name)
            scope.outcomes[record.name] = ObjectOutcome(context, address, node.type, record.spec.properties, record)
            if isinstance(reference := reveal(record.observed.reference), str):
                context.peers[reference] = as_peer(record)
        elif desired := declare(scope, node):
            desired = with_ignored(desired, record)
            is_changing = record.status != COMPLETE and record.action in ("CREATE", "UPDATE")
            if as_given and record.origin.is_made and not is_changing:
                desired = structs.replace(desired, props=record.spec.properties)
            expansion = expand(scope, desired, record, may_roll=False)
            outcome = scope.outcomes[record.name] = enter(scope, node, desired, expansion, record)
            stack = context.state.stacks.get(record.physical_id or "")
            if as_given and stack and stack.is_behind:
                outcome.scope.left_behind = stack
            if not outcome.waits_for:
                _visit(outcome.scope, scopes, as_given)
            register_peer(context, record.observed.reference, desired, record)


def as_peer(record: Record) -> Peer:
    return Peer(
        record.implementation,
        record.name,
        record.spec.properties,
        record.spec.metadata,
        record.notes.data,
        record.physical_id,
        record.id,
        record.updated_at,
        record.observed.attributes,
    )
