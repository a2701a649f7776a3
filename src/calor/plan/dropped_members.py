"""The definitions of the members that a shrinking group removes.

They are evaluated only to learn each member's deletion policy and protection.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import TypeAlias

from msgspec import structs

from calor.model import Address
from calor.plan.assess import enter, expand, register_peer
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.desired import Desired, declare
from calor.plan.scope import Node, Scope
from calor.template.budget import Budget
from calor.template.diagnostics import Problems
from calor.types.nesting import NestingType

# The resources that may be deleted: {stack address: {resource name: type}}.
_Going: TypeAlias = Mapping[Address, Mapping[str, str]]


def dropped_definitions(
    groups: Sequence[tuple[Scope, Node, Desired]], plan: Plan, context: PlanContext
) -> list[Desired]:
    """The definitions that the dropped members, and all that is nested in them, would have if they stayed."""
    going = defaultdict[Address, dict[str, str]](dict)
    for address, type in ((each.address, each.type) for each in plan.deletions.values()):
        if address not in plan.changes:
            going[address[:-1]][address[-1]] = type
    shrinking = {group.address: (scope, node, group) for scope, node, group in groups if group.address in going}
    if not shrinking:
        return []
    scratch, found = _scratch_context(context), list[Desired]()
    for scope, node, group in shrinking.values():
        scope = copy(scope)
        scope.context = scratch
        found += _inside(scope, node, group, going)
    return found


def _inside(scope: Scope, node: Node, holder: Desired, going: _Going) -> Iterator[Desired]:
    assert isinstance(holder.type, NestingType)
    members = going[holder.address] if holder.type.has_members else None
    inner = enter(scope, node, holder, expand(scope, holder, None, named=members), None).scope
    plain: Desired | None = None
    for name, each in inner.nodes.items():
        is_nested = isinstance(each.type, NestingType)
        if plain and not is_nested:  # Members that are not nested stacks all have the same safeguards.
            yield structs.replace(plain, address=(*holder.address, name))
            continue
        if (desired := declare(inner, each)) is None:
            continue
        if members and not is_nested:
            plain = desired
        register_peer(scope.context, inner.reference(name), desired, None)
        yield desired
        if is_nested and desired.address in going:
            yield from _inside(inner, each, desired, going)


def _scratch_context(context: PlanContext) -> PlanContext:
    """A copy of the context, so that errors and sizes found while evaluating removed members do not reach the plan.

    For example, a group that shrinks to zero may have an invalid member definition, which must not fail the update.
    """
    scratch, program = copy(context), context.program.copy()
    program.problems = Problems()
    scratch.program, scratch.problems, scratch.budget = program, Problems(), Budget(program.limits)
    scratch.peers, scratch.origins = dict(context.peers), dict(context.origins)
    scratch.member_names = dict(context.member_names)
    return scratch
