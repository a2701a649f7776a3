"""Finding the objects outside a stack that use something that the plan deletes or replaces."""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import fields, replace
from functools import partial

from calor.classes import dataclass
from calor.cloud.collection import Document
from calor.cloud.reading import UNREADABLE, read_many, reason_of
from calor.engine.contexts import ReadContext
from calor.engine.dependents import AffectedObjects
from calor.engine.drift.comparison import ComparisonContext
from calor.engine.observer import Observer
from calor.engine.ownership import Holder, Owners
from calor.model import Address, Record, State, format_address
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action
from calor.plan.disposable import overrule_mark
from calor.plan.findings import OutsideUser
from calor.preflight.owned_objects import add_unrecorded, recorded_objects
from calor.template.diagnostics import NOWHERE, Diagnostic, Hint
from calor.template.redaction import redact
from calor.template.values import leaves, reveal, secret_texts
from calor.types.dependents import Dependent, Standing
from calor.types.users import Consequence, Finder, Lookout, OwnedObjects, Records, Use

IN_USE = "in-use"
_NAMED = 5
_STOPPING = (Consequence.BLOCKS, Consequence.MAY_BLOCK, Consequence.DESTROYED)
_CONSEQUENCES = {
    Consequence.BLOCKS: "the cloud will not let it go while it is used by",
    Consequence.DESTROYED: "that would also destroy",
    Consequence.MAY_BLOCK: "the cloud may not let it go while it is used by",
    Consequence.DROPPED: "with it goes what was added to it:",
    Consequence.DETACHED: "it would be taken from",
}


@dataclass(frozen=True, slots=True)
class _User(Use):
    """A `Use`, with the owner and the state of the object that does the using."""

    holder: Holder | None = None
    is_going: bool = False  # True if the cloud is already deleting that object.


async def review(plan: Plan, observer: Observer) -> set[Address]:
    """Add dependents to the plan. Return the unchecked resources, whose types do not declare `dependents`."""
    plan.findings["outside_users"] = []
    context, cloud, state = observer.context, observer.cloud, observer.state
    if not (going := _going(plan, context)):
        return set()
    own = await observer.in_thread(partial(recorded_objects, plan, context))
    await add_unrecorded(own, observer)
    look = Lookout(cloud, own, state.root.project_id)
    owners = Owners(observer.installation, state) if observer.installation else None
    along = _TakenAlong(plan, observer, owners)
    searches = [*_by_finder(going, context).items(), (along.find, {each.id: each for each in going})]
    found = await asyncio.gather(*(_search(finder, look, records, state) for finder, records in searches))
    plan.diagnostics += {problem.message: problem for _, problem in found if problem}.values()
    if found[-1][1]:
        for record in going:
            overrule_mark(plan, record, state, "the cloud did not say what would be deleted with it")
    # Remove duplicates: a server may use one network through several ports.
    distinct = {(use.record.id, use.id): use for uses, _ in found for use in uses}.values()
    uses = await _with_details(look, await asyncio.gather(*(_with_holder(use, own, owners, state) for use in distinct)))
    by_record: dict[str, list[_User]] = defaultdict(list)
    for use in sorted(uses, key=lambda each: (state.address(each.record), each.kind, each.name or "", each.id)):
        deleting_operation = use.holder and use.holder.deleting_operation
        if (deleting_operation or use.is_going) and use.effect in _STOPPING:
            plan.waits_for.add(deleting_operation.root_id if deleting_operation else "")
        elif use.holder or not use.is_presumed_own:
            by_record[use.record.id].append(use)
            plan.dependents += (
                [use.id] if use.effect in (Consequence.DESTROYED, Consequence.DROPPED) and not use.holder else []
            )
    for id, users in by_record.items():
        entries = [_entry(use, plan, state) for use in users]
        plan.findings["outside_users"] += entries
        plan.diagnostics.append(_diagnostic(state.records[id], entries, plan, state))
    undeclared = (each for each in going if context.catalog[each.implementation].dependents is None)
    return {state.address(each) for each in undeclared if not each.origin.is_external}


def _going(plan: Plan, context: PlanContext) -> list[Record]:
    records = (context.state.records.get(id) for id in plan.deletions | plan.replaced)
    real = (each for each in records if each and getattr(context.catalog.get(each.implementation), "service", None))
    return [each for each in real if each.physical_id and not plan.retains(each)]


def _by_finder(going: Iterable[Record], context: PlanContext) -> dict[Finder, Records]:
    found: dict[Finder, Records] = defaultdict(dict)
    for record in going:
        dependents = context.catalog[record.implementation].dependents
        if dependents:
            for finder in dependents.finders:
                found[finder][record.physical_id or ""] = record
    return found


class _TakenAlong:
    """Finds the objects that the cloud would delete along with those that the plan deletes.

    `engine/gate.py` applies the same rules just before each deletion.
    """

    def __init__(self, plan: Plan, observer: Observer, owners: Owners | None) -> None:
        self._plan, self._catalog = plan, observer.context.catalog
        self._around = ComparisonContext(observer.cloud, observer.state, observer.installation)
        self._affected = AffectedObjects(observer.state, owners, self._goes)

    def _goes(self, record: Record, in_part: bool) -> bool:
        if self._plan.may_remove(record):
            return not self._plan.retains(record)
        change = self._plan.changes.get(self._around.state.address(record))
        return in_part and change is not None and change.decision.action is Action.UPDATE

    async def find(self, look: Lookout, records: Records) -> AsyncIterator[Use]:
        for uses in await asyncio.gather(*(self._of(look, each) for each in records.values())):
            for use in uses:
                yield use

    async def _of(self, look: Lookout, record: Record) -> list[Use]:
        dependents = await self._catalog[record.implementation].takes_along(ReadContext(record, self._around))
        dependents = [each for each in dependents if (record.id, each.id) not in look.own.passed_on]
        uses: list[Use] = []
        if dependents:
            for affected in await self._affected.among(dependents, record):
                dependent, holder = affected.dependent, affected.holder
                is_own = bool(holder and holder.record and holder.record.root_id == record.root_id)
                if holder is None and record.spec.is_disposable and dependent.id not in look.own.going:
                    self._overrule_mark(record, dependent)
                if holder is None and (dependent.standing is Standing.PART or dependent.id in look.own.going):
                    continue
                if holder and dependent.spare:
                    effect = Consequence.DETACHED
                else:
                    effect = (
                        Consequence.DROPPED
                        if dependent.standing is Standing.ADDITION and not holder
                        else Consequence.DESTROYED
                    )
                if not (is_own and dependent.spare):
                    uses.append(_User(record, effect, dependent.kind, dependent.id, dependent.name, holder=holder))
        return uses

    def _overrule_mark(self, record: Record, dependent: Dependent) -> None:
        """A mark covers what was made with an object, but not what it was given, such as an existing volume."""
        if dependent.standing is Standing.OBJECT or dependent.id in leaves(reveal(record.spec.properties)):
            id = redact(dependent.id, secret_texts(record.spec.properties))
            overrule_mark(self._plan, record, self._around.state, f"{dependent.kind} {id} is deleted with it")


async def _search(finder: Finder, look: Lookout, records: Records, state: State) -> tuple[list[Use], Diagnostic | None]:
    uses = []
    try:
        async for use in finder(look, records):
            uses.append(use)
    except UNREADABLE as error:
        addresses = [f"`{format_address(state.address(each))}`" for each in records.values()]
        secrets = [text for each in records.values() for text in secret_texts(each.spec.properties)]
        message = f"Could not tell who else uses {_some(addresses)}: {redact(reason_of(error), secrets)}"
        return uses, Diagnostic("users-unread", message, severity="warning")
    return uses, None


async def _with_holder(use: Use, own: OwnedObjects, owners: Owners | None, state: State) -> _User:
    """Add the owner of the using object: another stack, or a resource that this stack retains."""
    user = use if isinstance(use, _User) else _User(*(getattr(use, each.name) for each in fields(use)))
    if user.holder or use.effect in (Consequence.DESTROYED, Consequence.DROPPED):
        return user
    ids = (use.id, *use.known_as)
    for record in filter(None, map(own.released.get, ids)):
        return replace(user, holder=Holder(state.root.name, format_address(state.address(record)), record))
    return replace(user, holder=await owners.holder_of(ids, or_link=True)) if owners else user


async def _with_details(look: Lookout, users: Sequence[_User]) -> list[_User]:
    """Add each using object's name, if missing, and whether the cloud is already deleting it."""
    found: dict[str, Document] = {}
    for details in dict.fromkeys(each.details for each in users if each.details):
        with contextlib.suppress(*UNREADABLE):  # Without names, the report shows ids.
            found |= await read_many(look.cloud, details.api, {each.id for each in users if each.details == details})

    def detailed(user: _User) -> _User:
        if not (user.details and (shown := found.get(user.id))):
            return user
        name = user.name or (shown.get("name") if user.details.gives_name else None)
        return replace(user, name=name, is_going=user.details.is_going(shown))

    return [detailed(each) for each in users]


def _entry(use: _User, plan: Plan, state: State) -> OutsideUser:
    holder = use.holder
    secrets = secret_texts(holder.record.spec.properties) if holder and holder.record else ()
    return {
        "address": format_address(state.address(use.record)),
        "kind": use.kind,
        "id": use.id,
        # Omit a retained object's name. Its record is gone, so there is no telling whether the name was secret.
        "name": None if holder and not holder.record else redact(use.name or "", secrets) or None,
        "stack": holder.stack_name if holder else None,
        "resource": holder.address if holder else None,
        "effect": use.effect.value,
        "certain": plan.will_remove(use.record),
    }


def _some(texts: list[str]) -> str:
    return ", ".join(texts[:_NAMED]) + (f" and {len(texts) - _NAMED:,} more" if len(texts) > _NAMED else "")


def _described(user: OutsideUser) -> str:
    what = f'{user["kind"]} "{user["name"]}" ({user["id"]})' if user["name"] else f"{user['kind']} {user['id']}"
    return what + (f", which is `{user['resource']}` of stack {user['stack']}" if user["stack"] else "")


def _diagnostic(record: Record, users: list[OutsideUser], plan: Plan, state: State) -> Diagnostic:
    address, is_certain = state.address(record), plan.will_remove(record)
    change = plan.changes.get(address) if record.id in plan.replaced else None
    parts = [
        f"{words} {_some(named)}"
        for effect, words in _CONSEQUENCES.items()
        if (named := [_described(each) for each in users if each["effect"] == effect])
    ]
    fate = f"{'is to be' if is_certain else 'may be'} {'replaced' if change else 'deleted'}"
    message = f"`{format_address(address)}` {fate}, but {'; and '.join(parts)}"
    at = change.desired.at if change and change.desired else NOWHERE
    if not (is_certain and any(each["effect"] in (Consequence.BLOCKS, Consequence.DESTROYED) for each in users)):
        return Diagnostic(IN_USE, message, at, severity="warning")
    advice = "move or delete those first, or retain it"
    if any(each["effect"] == Consequence.DESTROYED.value and each["stack"] for each in users):
        return Diagnostic(IN_USE, message, at, f"{advice}; calor never destroys what a stack holds or has retained")
    hint = Hint(f"{advice}; `--ignore {IN_USE}` goes ahead all the same", advice, ("ignore", IN_USE))
    return Diagnostic(IN_USE, message, at, hint)
