"""After a scaling signal: updating the groups that list the scaling group's members, such as deployment groups."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from msgspec import Struct, structs

from calor.engine.control import Stopped, StopReason
from calor.engine.converge import Convergence
from calor.engine.deletion import abort_unfinished, clean_up, fail_nested
from calor.engine.run import Run, StepFailed
from calor.engine.schedule import run_graph
from calor.model import FAILED, IN_PROGRESS, Address, Permission, Record, reasons
from calor.plan.assess import expand
from calor.plan.changes import Change
from calor.plan.current_scopes import current_scopes, existing
from calor.plan.decide import Action, Decision
from calor.plan.desired import Desired, declare
from calor.plan.graph import reversed_graph
from calor.plan.outcomes import NestedOutcome
from calor.plan.scope import Node, Scope
from calor.template.values import Json, Secret, Unknown, Value, conceal, is_known, opened, reveal
from calor.types.nesting import NestingType


class _Members(Struct, frozen=True):
    """The ids of the objects in a scaling group, at any depth."""

    all: set[str]
    leaving: set[str]


class _Follower(Struct, frozen=True):
    scope: Scope
    node: Node
    record: Record
    desired: Desired
    going: list[Record]  # the members whose targets have left the scaling group
    held: list[Record]  # the members that must not be touched
    after: set[Address]  # the resources that it depends on, directly or not


async def follow(run: Run, group: Record, timeout_s: float) -> None:
    """Add members for the group's new members, and delete those of the members that it is about to delete.

    The work is found from the records alone, so it resumes after a crash. A follower that fails, or waits for longer
    than `timeout_s`, says so in its own status, and does not stop the scaling.
    """
    types = (run.installation.catalog.get(each.implementation) for each in run.state.records.values() if each.is_nested)
    if not any(isinstance(found, NestingType) and found.follows for found in types):
        return
    ids = {each.physical_id: each.id for each in run.state.beneath(group) if each.physical_id}
    members = _Members(set(ids), {id for id, record_id in ids.items() if record_id not in run.settled})
    unopened = {run.state.address(each) for each in (group, *run.state.within(group.physical_id or ""))}

    def find() -> list[_Follower]:
        root = current_scopes(run.context, unopened=unopened)[run.state.root.id]
        return list(_followers(root, group, members, set()))

    followers = {each.desired.address: each for each in (await run.observer.evaluate(find))[0]}
    needs = {key: [other for other in followers if _enclosing(other) & each.after] for key, each in followers.items()}
    begun = set[Address]()

    async def add(address: Address) -> None:
        each = followers[address]
        if any(other not in begun or followers[other].record.status == FAILED for other in needs[address]):
            return
        assert run.context.consent
        run.context.consent.records |= {record.id: Permission.DESTROY for record in each.going}
        run.settled.update(record.id for record in (each.record, *each.held))
        planned = Change(address, each.record.type, Decision(Action.UPDATE), each.record, each.desired)
        planned.is_nested, planned.waits_for = True, Unknown("the scaling group's members")
        begun.add(address)
        with _apart(run, each, timeout_s) as own:
            convergence = Convergence(own, {run.state.address(record) for record in each.held})
            parent = run.state.stacks[each.record.stack_id]
            await convergence.nested(each.scope, parent, each.node, each.record, each.desired, planned)

    async def remove(address: Address) -> None:
        if address in begun:
            each = followers[address]
            with _apart(run, each, timeout_s) as own:
                await clean_up(own, run.state.stacks[each.record.physical_id or ""], {one.name for one in each.going})

    await run_graph(needs, add, run.journal)
    await run_graph(reversed_graph(needs), remove, run.journal)


def _enclosing(address: Address) -> set[Address]:
    return {address[:depth] for depth in range(1, len(address) + 1)}


@contextmanager
def _apart(run: Run, follower: _Follower, timeout_s: float) -> Iterator[Run]:
    """A run for one follower, whose failure or timeout stops no other."""
    own = copy(run)
    with run.control.branch() as own.control, own.control.time_limit(timeout_s):
        try:
            yield own
        except (StepFailed, Stopped) as error:
            if run.control.halt in (StopReason.CANCEL, StopReason.LEAVE):
                raise
            abort_unfinished(own, within=follower.record)
            if follower.record.status != FAILED:
                timed_out = StepFailed("UPDATE", follower.desired.address, reasons.failed("It timed out"))
                fail_nested(run, follower.record, "UPDATE", error if isinstance(error, StepFailed) else timed_out)


def _followers(scope: Scope, group: Record, members: _Members, after: set[Address]) -> Iterator[_Follower]:
    """The followers that have work to do, in dependency order."""
    needs: dict[str, set[Address]] = {}
    for name, node in scope.nodes.items():
        needs[name] = after.union(*({(*scope.path, each), *needs.get(each, ())} for each in node.needs))
    for node, record in existing(scope):
        outcome = scope.outcomes.get(record.name)
        if not isinstance(outcome, NestedOutcome) or record is group or record.action in ("SUSPEND", "DELETE"):
            continue
        if not outcome.type.follows:
            yield from () if outcome.waits_for else _followers(outcome.scope, group, members, needs[record.name])
        elif record.origin.is_made and (found := _work_of(scope, node, record, members, needs[record.name])):
            yield found


def _work_of(scope: Scope, node: Node, record: Record, members: _Members, after: set[Address]) -> _Follower | None:
    assert isinstance(node.type, NestingType)
    assert node.type.follows
    state, declared, (listing, target) = scope.context.state, declare(scope, node), node.type.follows
    listed = declared.props.get(listing) if declared else None
    if not (declared and is_known(listed) and isinstance(reveal(listed), dict)):
        return None
    still_listed = {str(id) for id in reveal(listed).values()}
    # After an update that failed or left it out, the template may list other servers than the follower was ever given.
    is_applied = state.root.revision_id == state.root.good_revision_id and not record.progress.left_at

    def is_of_group(given: Value) -> bool:
        id = str(reveal(given))
        return id in members.all or (is_applied and id not in still_listed and state.named_by(id) is None)

    stored: Json = opened(record.spec.properties.get(listing, {}))
    entries = {key: id for key, id in opened(listed).items() if is_of_group(id)}
    if is_applied:
        entries |= {key: id for key, id in stored.items() if not is_of_group(id)}
    else:
        entries = _without_the_update(entries, stored, members)
    props = record.spec.properties | {listing: conceal(entries) if isinstance(listed, Secret) else entries}
    desired = structs.replace(declared, props=props)
    definitions = expand(scope, desired, record).template.resources
    targets = {name: reveal(each.properties.value(scope))[target] for name, each in definitions.items()}
    going, held = list[Record](), list[Record]()
    for member in state.within(record.physical_id or ""):
        id = reveal(member.spec.properties.get(target))
        is_wanted = id == targets.get(member.name) and member.action != "DELETE" and member.is_current
        if not is_of_group(id) or not (is_wanted or is_applied or id in members.leaving):
            held.append(member)
        elif not is_wanted:
            going.append(member)
        elif member.origin.is_made:
            held.append(member)
    is_done = targets.keys() <= {each.name for each in held} and not going and record.status != IN_PROGRESS
    return None if is_done else _Follower(scope, node, record, desired, going, held, after)


def _without_the_update(listed: Json, stored: Json, members: _Members) -> Json:
    """The stored entries, less the members that leave. New members are added only if the group's were there before."""
    known = {str(reveal(id)) for id in stored.values()}
    if known and not known & members.all:
        return stored
    added = {key: id for key, id in listed.items() if str(reveal(id)) not in known}
    return added | {key: id for key, id in stored.items() if str(reveal(id)) not in members.leaving}
