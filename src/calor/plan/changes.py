"""A plan: the change to each resource, as data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field

from msgspec import Struct, structs

from calor.classes import dataclass
from calor.model import Address, Record, Safeguard, format_address
from calor.plan.decide import Action, Cause, Decision
from calor.plan.desired import Desired
from calor.plan.findings import Findings
from calor.plan.scope import OutputValue
from calor.plan.shown_properties import with_names
from calor.template.diagnostics import Diagnostic, Place
from calor.template.values import Json, Unknown, Value, conceal, has_secret, masked
from calor.types.schema import Harm


class Change(Struct):
    address: Address
    type: str
    decision: Decision
    record: Record | None  # the record that is kept, changed, replaced or deleted
    desired: Desired | None = None
    is_nested: bool = False
    needs: list[str] = []  # the names of the resources in the same stack that must be done first
    # For a nested stack that cannot be planned yet: the unknown value that decides what it holds.
    waits_for: Unknown | None = None
    changing: list[str] = []  # in a group's rolling update, the existing members that change
    batches: list[list[str]] = []  # in a group's rolling update, the members of each batch
    notes: list[str] = []
    # The harm to other objects that must first give something up to this one, such as an address.
    harm_to_others: Harm = Harm.NONE
    # For a deletion: only the record is removed, and its object stays in the cloud.
    only_forgets: bool = False
    loses: str | None = None  # a description of the data that this change destroys
    is_disposable: bool = False  # That data is marked as not worth keeping; see `plan/disposable.py`.
    overwrites: list[str] = []  # descriptions of the manual changes that this change undoes
    undone: list[str] | None = None  # the digests of `overwrites`; None if the object was not compared
    repaired_rules: Json | None = None  # the drift in firewall rules that this change undoes, as a report shows it
    is_stand_in: bool = False  # A temporary group member, which keeps up capacity during a rolling update.
    deleted_first: list[str] = []  # by `calor:delete_first`: the ids of its old records, and of those that go with them
    is_partial: bool = False  # For a nested stack: some changes inside are left out, so it keeps its old definition.
    refusal: str = ""  # why the resource refuses this change, which is also one of the plan's errors

    @property
    def harm(self) -> Harm:
        return max(Harm.INTERRUPTION if self.is_disposable else self.decision.harm, self.harm_to_others)

    @property
    def harm_label(self) -> str:
        return _harm_label(self.harm, bool(self.overwrites))

    @property
    def forgets(self) -> bool:
        return self.only_forgets and self.harm is Harm.NONE

    def _with_names(self, cause: Cause) -> Cause:
        """The cause with names, such as `m1.small`, in place of ids, since the user wrote names.

        If the old and new ids have the same name, the ids stay, or no difference would show.
        """
        if not (self.record and self.desired and cause.property in self.desired.type.properties):
            return cause
        schema = {cause.property: self.desired.type.properties[cause.property]}
        old = with_names({cause.property: cause.old}, schema, self.record.spec.names).get(cause.property)
        new = with_names({cause.property: cause.new}, schema, self.desired.names).get(cause.property)
        return cause if old == new else structs.replace(cause, old=old, new=new)

    def to_json(self) -> Json:
        decision = self.decision
        return {
            "address": format_address(self.address),
            "type": self.type,
            "action": decision.action.value,
            "harm": self.harm_label,
            "forgets": self.forgets,
            "loses": None if self.is_disposable else self.loses,
            "disposable": self.is_disposable,
            "deletes_first": bool(self.deleted_first),
            "certain": decision.is_certain,
            "nested": self.is_nested,
            "physical_id": self.record.shown_id if self.record else None,
            "reason": decision.reason or None,
            "properties": [_cause_json(self._with_names(cause)) for cause in decision.causes],
            "metadata": decision.changes_metadata,
            "deferred": self.waits_for.source if self.waits_for else None,
            "batches": self.batches,
            "notes": [*self.notes, *self.overwrites],
        }


def _harm_label(harm: Harm, overrides: bool) -> str:
    """A change that undoes a manual edit is "overriding", even if it interrupts nothing and loses no data."""
    return "overriding" if overrides and harm is Harm.NONE else harm.label


def _pair(old: Value, new: Value) -> Json:
    # If either value is hidden, mask both: the other may be the same secret.
    old, new = (conceal(old), new) if has_secret(new) else (old, conceal(new)) if has_secret(old) else (old, new)
    return {"old": masked(old), "new": masked(new)}


def _cause_json(cause: Cause) -> Json:
    effect = cause.effect
    details = {"replaces": effect.replaces, "how": effect.how or None, "certain": cause.is_certain}
    return {"name": cause.property, **_pair(cause.old, cause.new), **details}


def _left_json(change: Change) -> Json:
    # A change that its type refuses has the worst decision only so that planning can go on.
    decision = Decision(Action.UPDATE) if change.refusal else change.decision
    return {
        "address": format_address(change.address),
        "type": change.type,
        "action": decision.action.value,
        "certain": decision.is_certain,
        "forgets": change.forgets,
        "nested": change.is_nested,
        "reason": change.refusal or decision.reason or None,
    }


class ParameterChange(Struct, frozen=True):
    stack: Address
    name: str
    old: Value
    new: Value
    origin: str | None  # where the new value comes from, such as a default; None if the parameter is gone
    old_origin: str | None

    def to_json(self) -> Json:
        origins = {"origin": self.origin, "old_origin": self.old_origin}
        return {"stack": format_address(self.stack), "name": self.name, **_pair(self.old, self.new), **origins}


class Move(Struct, frozen=True):
    record_ids: tuple[str, ...]  # all the records of the resource
    old: Address
    new: Address
    type: str
    at: Place


class Import(Struct, frozen=True):
    address: Address
    type: str
    shown_id: str
    physical_id: str


@dataclass
class Plan:
    changes: dict[Address, Change] = field(default_factory=dict)
    deletions: dict[str, Change] = field(default_factory=dict)  # keyed by record id
    # The ids of the records that a replacement may remove, each with whether that is certain.
    replaced: dict[str, bool] = field(default_factory=dict)
    # The `replaced` records whose objects were imported. A rollback or a restore forgets those objects instead of
    # deleting them.
    given_back: set[str] = field(default_factory=set)
    # The ids of records that are deleted despite `Retain`: their objects never started, but hold something that another
    # object needs, such as a fixed IP.
    stuck: set[str] = field(default_factory=set)
    lenders: set[str] = field(default_factory=set)  # the ids of the records that give up a `Claim`, such as an IP
    # The deletions that a rollback or a signal has no consent for, and so leaves undone.
    kept: dict[str, Change] = field(default_factory=dict)
    # The changes that `--only` leaves for a later update. They are in neither `changes` nor `deletions`.
    left: list[Change] = field(default_factory=list)
    skipped: set[Address] = field(default_factory=set)  # the resources of the templates that get no step
    unreached: list[Desired] = field(default_factory=list)  # the definitions outside what `--only` selects
    untouched: set[str] = field(default_factory=set)  # the ids of the records outside what `--only` selects
    # The ids of obsolete records that stay in the stack for now, each with the resources left out that may use it.
    lingering: dict[str, list[Address]] = field(default_factory=dict)
    safeguards: dict[str, Safeguard] = field(default_factory=dict)  # keyed by record id
    parameters: list[ParameterChange] = field(default_factory=list)
    outputs: dict[str, OutputValue] = field(default_factory=dict)  # the root stack's, as they will be
    diagnostics: list[Diagnostic] = field(default_factory=list)
    # Moves and imports are done first, and `changes` is what is left to do after them.
    moves: list[Move] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    # True if the plan assumes edits to the records, such as moves or imports, that are not stored yet.
    edits_records: bool = False
    # For nested stacks that cannot be planned yet: the resource definitions from a sample of their contents.
    guessed: list[Desired] = field(default_factory=list)
    dropped: list[Desired] = field(default_factory=list)  # the definitions of the members that groups drop
    findings: Findings = field(default_factory=lambda: Findings())
    snapshots: list[str] = field(default_factory=list)  # the names of the snapshots that are deleted with the stack
    # The ids of objects that belong to no stack, and that the cloud would delete along with this plan's deletions.
    dependents: list[str] = field(default_factory=list)
    # The ids of other root stacks to wait for, since they are still deleting an object that uses one of ours. "" stands
    # for an object that the cloud is already deleting.
    waits_for: set[str] = field(default_factory=set)

    def __iter__(self) -> Iterator[Change]:
        """Everything that is not kept as it is."""
        yield from (change for change in self.changes.values() if change.decision.action is not Action.KEEP)
        yield from self.deletions.values()

    @property
    def errors(self) -> list[Diagnostic]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic.severity == "error"]

    @property
    def harm(self) -> Harm:
        return Harm.DATA_LOSS if self.snapshots else max((change.harm for change in self), default=Harm.NONE)

    def absorb(self, other: Plan) -> None:
        """Merge in the plan of a nested stack.

        Until that stack could be planned, all its records were listed as possible deletions. Its plan replaces those.
        """
        for change in other.changes.values():
            if change.record:
                self.deletions.pop(change.record.id, None)
                self.kept.pop(change.record.id, None)
        for id in other.kept:
            self.deletions.pop(id, None)
        self.changes.update(other.changes)
        self.deletions.update(other.deletions)
        self.replaced.update(other.replaced)
        self.parameters += other.parameters
        self.guessed += other.guessed
        self.given_back |= other.given_back
        self.lenders |= other.lenders
        self.kept.update(other.kept)
        self.skipped |= other.skipped
        self.untouched |= other.untouched
        self.lingering.update(other.lingering)

    def may_remove(self, record: Record) -> bool:
        return record.id in self.deletions or record.id in self.replaced

    def will_remove(self, record: Record) -> bool:
        deletion = self.deletions.get(record.id)
        return deletion.decision.is_certain if deletion else self.replaced.get(record.id, False)

    def retains(self, record: Record) -> bool:
        """Whether the object outlasts the operation: by its own policy or an enclosing stack's, or by lingering."""
        if record.id in self.lingering:
            return True
        deletion = self.deletions.get(record.id)
        is_kept_by_policy = record.spec.deletion_policy == "Retain" or bool(deletion and deletion.only_forgets)
        is_kept_by_policy &= record.id not in self.stuck
        return record.origin.is_external or is_kept_by_policy or record.id in self.given_back

    @staticmethod
    def _after(change: Change, users: dict[str, list[str]]) -> list[str]:
        """The resources of the same stack that go first: those a change needs or, for a deletion, those that use it."""
        is_deletion = change.decision.action is Action.DELETE
        return users.get(change.record.id, []) if is_deletion and change.record else change.needs

    def _holders(self) -> set[Address]:
        """The addresses that have resources inside them, before or after the plan."""
        others = (*self.deletions.values(), *self.kept.values(), *self.left)
        return {address[:-1] for address in (*self.changes, *self.skipped, *(each.address for each in others))}

    def to_json(self) -> Json:
        changes, holders = list(self), self._holders()

        def holds(change: Change) -> bool:
            """A nested stack or a group that holds resources is not itself counted."""
            return change.is_nested and change.address in holders

        counts = {action.value: 0 for action in Action}
        for change in (*self.changes.values(), *self.deletions.values()):
            counts[change.decision.action.value] += not holds(change)
        users: dict[str, list[str]] = {}
        for deletion in self.deletions.values():
            if deletion.record:
                for needed in deletion.record.spec.needs:
                    users.setdefault(needed, []).append(deletion.address[-1])
        lifts_protection = "protection" in self.findings and bool(self.findings["protection"]["lifted"])
        return {
            "harm": _harm_label(self.harm, lifts_protection or any(change.overwrites for change in changes)),
            "counts": counts,
            "parameters": [parameter.to_json() for parameter in self.parameters],
            "changes": [
                {**each.to_json(), "after": self._after(each, users), "holds_resources": holds(each)}
                for each in changes
            ],
            "moves": [
                {"from": format_address(each.old), "to": format_address(each.new), "type": each.type}
                for each in self.moves
            ],
            "imports": [
                {"address": format_address(each.address), "type": each.type, "physical_id": each.shown_id}
                for each in self.imports
            ],
            "left_out": [_left_json(each) for each in sorted(self.left, key=lambda each: each.address)],
            "irreversible": [
                {"address": format_address(change.address), "property": name, "value": masked(override.actual)}
                for change in self.changes.values()
                for name, override in (change.desired.overrides if change.desired else {}).items()
                if override.is_irreversible
            ],
            **self.findings,
            "diagnostics": [diagnostic.to_json() for diagnostic in self.diagnostics],
        }
