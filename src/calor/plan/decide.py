"""Deciding whether a resource is created, kept, updated or replaced.

The planner calls `decide` while some values are unknown. The engine calls it again once they are known.
"""

from __future__ import annotations

import enum
from dataclasses import replace

from msgspec import Struct

from calor.model import COMPLETE, FAILED, Record
from calor.plan.desired import Desired
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value, reveal, same
from calor.types.contract import Health
from calor.types.former_names import is_same_type
from calor.types.properties import comparable
from calor.types.schema import IN_PLACE, REPLACE, Effect, Harm


class Action(enum.StrEnum):
    KEEP = "keep"
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"


_SEVERITY = {Action.KEEP: 0, Action.UPDATE: 1, Action.CREATE: 2, Action.REPLACE: 3, Action.DELETE: 3}


class Why(enum.Enum):
    """The reason for a decision that no property causes. Each value is the wording, with `{}` for the subject."""

    TYPE_CHANGED = "its type was {}"
    MARKED_UNHEALTHY = "it is marked unhealthy"
    GONE = "it no longer exists"
    DELETION_BEGUN = "its deletion had begun"
    BROKEN = "the cloud says that it has failed"
    ACTION_FAILED = "its {} failed"
    ACTION_UNFINISHED = "its {} did not complete"
    ALWAYS_REPLACED = "its policy replaces it on every update"
    ASKED = "its replacement was asked for"
    CARRYING_ON = "carrying on"
    EXTERNAL_ID_CHANGED = "its external_id changes; the old object stays"
    IMPORTED_SINCE_SNAPSHOT = "it was imported after the snapshot, so it is not overwritten"
    RESTORED_AGAIN = "it is restored again"
    OLD_COPY = "an old copy"
    FORGOTTEN = "only forgotten: the object stays"
    NOTHING_TO_RETAIN = "nothing of it is in the cloud to retain"
    MAY_CHANGE_IN_PLACE = "its deletion policy protects it, but it may be changed in place instead"


class Cause(Struct, frozen=True):
    property: str
    old: Value
    new: Value
    effect: Effect
    is_certain: bool = True


class Decision(Struct, frozen=True):
    action: Action
    harm: Harm = Harm.NONE
    # False when the action depends on an unknown value. `action` is then the worst that can happen.
    is_certain: bool = True
    causes: tuple[Cause, ...] = ()
    why: Why | None = None
    subject: str = ""  # the type or action that fills the `{}` in `why`
    changes_metadata: bool = False
    is_gone: bool = False  # The resource is replaced because its object no longer exists.

    @property
    def reason(self) -> str:
        """The reason as text, for display only. Code should test `why`."""
        return self.why.value.format(self.subject) if self.why else ""

    @property
    def severity(self) -> tuple[int, Harm]:
        return _SEVERITY[self.action], self.harm

    def exceeds(self, planned: Decision) -> bool:
        return _SEVERITY[self.action] > _SEVERITY[planned.action] or self.harm > planned.harm

    @property
    def changed(self) -> set[str]:
        return {cause.property for cause in self.causes}


KEEP = Decision(Action.KEEP)


def needs_health(record: Record) -> bool:
    """Whether the decision depends on the object's health, which must then be read from the cloud."""
    is_in_doubt = record.action == "DELETE" or (record.status == FAILED and not record.progress.was_interrupted)
    return is_in_doubt and not (record.is_nested or record.observed.is_unhealthy)


def decide(
    desired: Desired,
    record: Record | None,
    health: Health | None,
    loss: Harm,
    drifted: Json,
    renews: bool = True,
    is_asked: bool = False,
) -> Decision:
    """Decide a resource's change by comparing its declared values with its record.

    `loss` is the harm of losing the record's object, and `drifted` has the real values of drifted properties. If
    `renews` is False, a policy of replacing the object on every update is ignored. `is_asked` says that the user wants
    it replaced. Raises Invalid for a change that is sure to fail.
    """
    if record is None:
        return Decision(Action.CREATE)

    def replacement(why: Why, subject: str = "") -> Decision:
        is_gone = health is Health.GONE
        return Decision(Action.REPLACE, Harm.NONE if is_gone else loss, why=why, subject=subject, is_gone=is_gone)

    if desired.external_id or record.origin.is_external:
        return _decide_external(desired, record)
    if not is_same_type(desired.type, record.implementation):
        return replacement(Why.TYPE_CHANGED, record.type)
    if record.observed.is_unhealthy:
        return replacement(Why.MARKED_UNHEALTHY if record.origin.is_made else Why.ACTION_FAILED, "create")
    if health is Health.GONE and record.origin.is_made:
        return replacement(Why.GONE)
    if is_asked:
        if error := desired.type.why_irreplaceable(reveal(record.spec.properties), reveal(desired.props)):
            raise error
        return Decision(Action.REPLACE, loss, causes=_causes(desired, record, is_replaced=True), why=Why.ASKED)
    # An object whose deletion was begun can be kept if it is intact. One that holds data counts as intact even while it
    # is busy, such as stopped or being backed up.
    is_intact = health is Health.READY or (health is Health.BUSY and desired.type.loss is Harm.DATA_LOSS)
    if record.action == "DELETE" and not record.is_nested and not (is_intact and record.origin.is_made):
        return replacement(Why.DELETION_BEGUN)
    if health in (Health.BROKEN, Health.GONE) or (health is Health.BUSY and not record.origin.is_made):
        was_sound = record.status == COMPLETE
        return replacement(Why.BROKEN if was_sound else Why.ACTION_FAILED, record.action.lower())
    if renews and record.origin.is_made and desired.type.always_replaces(reveal(desired.props)):
        return replacement(Why.ALWAYS_REPLACED)

    actual = record
    if drifted:
        actual = record.copy()
        actual.spec.properties = record.spec.properties | drifted
    causes = _causes(desired, actual)
    metadata_same = same(reveal(record.spec.metadata), reveal(desired.metadata))
    if metadata_same is not True and desired.type.metadata_replaces:
        causes += (Cause("metadata", record.spec.metadata, desired.metadata, REPLACE, metadata_same is False),)
    replacing = [cause for cause in causes if cause.effect.replaces or not (record.origin.is_made or record.is_nested)]
    harm = max((cause.effect.harm for cause in causes if record.origin.is_made), default=Harm.NONE)
    if replacing:
        return Decision(Action.REPLACE, max(loss, harm), any(cause.is_certain for cause in replacing), causes)
    if not record.origin.is_made:
        return Decision(Action.CREATE, why=Why.CARRYING_ON)
    unfinished = record.status != COMPLETE
    if not causes and metadata_same and not unfinished:
        return KEEP
    certain = unfinished or metadata_same is False or any(cause.is_certain for cause in causes)
    why, subject = (Why.ACTION_UNFINISHED, record.action.lower()) if unfinished else (None, "")
    return Decision(Action.UPDATE, harm, certain, causes, why, subject, changes_metadata=not metadata_same)


def _decide_external(desired: Desired, record: Record) -> Decision:
    if not record.origin.is_external:
        hint = "set `deletion_policy: Retain`, remove the resource, and add it again as external"
        raise Invalid("refused-change", "A resource that the stack manages cannot become external", hint=hint)
    if desired.external_id == record.physical_id and record.implementation == desired.type.name:
        if record.status == COMPLETE:
            return KEEP
        return Decision(Action.REPLACE, why=Why.ACTION_FAILED, subject="last action")
    certain = not isinstance(desired.external_id, Unknown)
    return Decision(Action.REPLACE, is_certain=certain, why=Why.EXTERNAL_ID_CHANGED)


def _causes(desired: Desired, record: Record, is_replaced: bool = False) -> tuple[Cause, ...]:
    type, old, new = desired.type, reveal(record.spec.properties), reveal(desired.props)
    causes: dict[str, Cause] = {}

    def add(name: str, effect: Effect | None, certain: bool = True) -> None:
        if effect and name not in causes:
            causes[name] = Cause(name, record.spec.properties.get(name), desired.props.get(name), effect, certain)

    for name in (*new, *(name for name in old if name not in new)):
        prop = type.properties.get(name)
        verdict = same(comparable(old.get(name), prop), comparable(new.get(name), prop))
        if verdict is True:
            continue
        # A nested stack has no stored properties until its creation completes. Don't replace its finished resources.
        is_free = record.is_nested and (prop is None or type.name == "template" or not record.origin.is_made)
        try:
            effect = IN_PLACE if is_free else type.effect(name, old, new)
        except Invalid:
            if not is_replaced:
                raise
            effect = REPLACE  # A new object can have what the old one cannot change to, such as a smaller size.
        effect = Effect(effect.replaces) if effect and is_replaced else effect
        # A change between empty values, such as from null to "", must not replace the object.
        if not (effect and effect.replaces and _is_empty(old.get(name)) and _is_empty(new.get(name))):
            add(name, effect, verdict is False)
    for name in () if is_replaced else record.progress.touched:
        if record.progress.pending is None:
            add(name, Effect(how="takes back what it lent"))
        else:
            effect = _effect_of_undoing(desired, name, reveal(record.progress.pending), new)
            add(name, replace(effect, how=effect.how or "an unfinished update may have changed it"))
    return tuple(causes.values())


def _is_empty(value: Value) -> bool:
    return value is None or value in ("", [], {})


def _effect_of_undoing(desired: Desired, name: str, pending: Json, new: Json) -> Effect:
    """The effect of setting a property that an unfinished update may or may not have changed.

    This is never a replacement: the resource type reads the real value and corrects it in place.
    """
    try:
        effect = desired.type.effect(name, pending, new)
    except Invalid:
        return IN_PLACE
    return Effect(harm=desired.type.loss) if effect and effect.replaces else effect or IN_PLACE
