"""Comparing one record with its object. Nothing here changes the cloud or the state."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import Awaitable, Collection
from dataclasses import field

from calor.classes import dataclass
from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.survey import Survey
from calor.engine.contexts import ReadContext
from calor.engine.installation import Installation
from calor.engine.visibility import UNSEEN, health_if_visible
from calor.model import Record, State
from calor.template.redaction import redact
from calor.template.values import Json, Value, masked, opened, secret_texts
from calor.types.contract import BY_HAND, ComparedRules, Failure, Health, ResourceType
from calor.types.differences import hide_secrets_like, without_ignored


@dataclass(frozen=True)
class Comparison:
    health: Health | None = None  # None if the object could not be read
    reason: str = ""
    # The real values of the properties that differ from the record, with secrets marked. An update can repair those in
    # `drifted`; only a replacement can repair those in `beyond_repair`.
    drifted: Json = field(default_factory=dict)
    beyond_repair: Json = field(default_factory=dict)
    rules: ComparedRules | None = None  # set if some of the drift is in firewall rules
    is_unseen: bool = False  # It was not read because only its owner can see it, which is no error.


def is_settled(record: Record) -> bool:
    """Whether the object should match its record: it was created, and no change to it is unfinished."""
    return (
        record.origin.is_made
        and record.progress.pending is None
        and not record.progress.touched
        and record.action != "DELETE"
    )


class ComparisonContext:
    """The context shared by the comparisons of one report or plan. It caches reads from the cloud."""

    def __init__(
        self, cloud: Cloud, state: State, installation: Installation | None, asked: Collection[str] | None = None
    ) -> None:
        """`asked` names the properties that the caller cares about, so that types may skip the rest. None means all."""
        self.cloud, self.state, self.installation, self.asked = Survey(cloud), state, installation, asked


async def compare(record: Record, type: ResourceType, around: ComparisonContext) -> Comparison:
    draft = record.copy()
    draft.notes.data, draft.notes.made, draft.notes.scratch = (
        copy.deepcopy(record.notes.data),
        dict(record.notes.made),
        {},
    )
    obj = ReadContext(draft, around)
    obj.asked = around.asked
    reads: list[Awaitable[Value]] = [health_if_visible(type, obj, around.installation)]
    if not record.origin.is_external:  # The stack states nothing about an external object, except that it exists.
        reads += [type.drift(obj), type.mismatches(obj)]
    answers: list[Value] = list(await asyncio.gather(*reads, return_exceptions=True))
    if answers[0] is Health.GONE:
        return Comparison(Health.GONE)
    if answers[0] is None:
        return Comparison(reason=UNSEEN, is_unseen=True)
    for error in answers:
        if isinstance(error, Exception):
            return Comparison(reason=why_unread(record, error))
        if isinstance(error, BaseException):
            raise error
    if record.origin.is_external:
        return Comparison(Health.READY)
    props = record.spec.properties
    found = (without_ignored(type, each, props, record.spec.ignored) for each in answers[1:])
    drifted, beyond_repair = (hide_secrets_like(props, each) for each in found)
    try:
        rules = await type.compare_rules(obj) if any(key.endswith(BY_HAND) for key in drifted) else None
    except Exception as error:
        return Comparison(reason=why_unread(record, error))
    return Comparison(answers[0], "", drifted, beyond_repair, rules)


def why_unread(record: Record, error: Exception) -> str:
    """The text of an error from reading a record's object, without the record's secrets."""
    if not isinstance(error, CloudError | Unavailable | Failure):  # An unexpected reply fails only this one read.
        return f"{record.implementation} failed with {error.__class__.__name__}"
    hidden = [*secret_texts(record.spec.properties), *([record.physical_id or ""] if record.hides_id else [])]
    return redact(str(error), hidden)


def difference(record: Record, key: str, real: Value) -> Json:
    """Describe one drifted property, with secrets masked.

    For a list of entries, `recorded` has only the removed ones and `actual` only the added ones.
    """
    name = key.removesuffix(BY_HAND)
    if name != key:
        listed = masked(opened(real))
        return {"name": name, "recorded": listed.get("removed", []), "actual": listed.get("added", []), "partial": True}
    recorded = (
        record.spec.properties.get(name) or record.physical_name if name == "name" else record.spec.properties.get(name)
    )
    return {"name": name, "recorded": masked(recorded), "actual": masked(real), "partial": False}
