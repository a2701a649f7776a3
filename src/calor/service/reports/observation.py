"""One resource as the cloud shows it now. Only reads are sent, and nothing is stored.

Secrets keep their `Secret` marks, for the caller to mask or reveal.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from calor.engine.contexts import ReadContext
from calor.engine.drift.comparison import ComparisonContext, compare, why_unread
from calor.engine.drift.findings import finding_of, has_properties_compared, is_compared
from calor.engine.installation import Installation
from calor.engine.observer import Observer
from calor.engine.visibility import UNSEEN, health_if_visible
from calor.model import Record, format_address
from calor.plan.context import PlanContext
from calor.plan.current_scopes import current_scopes
from calor.plan.facts import Facts
from calor.plan.outcomes import NestedOutcome, marked_attribute
from calor.service.reports.resource import Located, locate
from calor.service.reports.subject import Subject
from calor.template.diagnostics import NOWHERE, Invalid
from calor.template.values import MASK, Json, Secret, Value, conceal, has_secret, is_known, secret_texts
from calor.types.contract import Health, ResourceType
from calor.types.differences import hide_secrets_like

PATIENCE_S = 10
_NO_ANSWER = f"The cloud did not answer within {PATIENCE_S} s"


async def report(subject: Subject, reveals: bool = False) -> Json:
    """Without `reveals`, secrets that are kept in the cloud are not even fetched."""
    installation = subject.installation
    at = await installation.runtime.planning(subject.root.project_id, partial(locate, subject))
    seen, record = _Seen(), at.record
    if record and record.physical_id:
        around = ComparisonContext(await subject.login(), at.state, installation)
        await _Reading(installation, at, record, around, reveals, seen).run()
    hidden = set(secret_texts(seen.attributes))
    return {
        "name": seen.name,
        "addresses": [
            {"label": label, "address": Secret(address) if address in hidden else address}
            for label, address in seen.addresses
        ],
        "attributes": dict(sorted(seen.attributes.items())),
        "attributes_error": "; ".join(dict.fromkeys(seen.errors)) or None,
        "drift": seen.drift,
        "drift_checked": seen.drift_checked,
        "drift_error": seen.drift_error,
    }


@dataclass
class _Seen:
    """Filled in as answers arrive, so that one service that hangs does not hide what the others said."""

    name: Value = None
    addresses: list[tuple[str, str]] = field(default_factory=list)
    attributes: Json = field(default_factory=dict)  # only those that were read
    errors: list[str] = field(default_factory=list)
    drift: Json | None = None
    drift_checked: str = "no"
    drift_error: str | None = None


@dataclass
class _Reading:
    installation: Installation
    at: Located
    record: Record
    around: ComparisonContext
    reveals: bool
    seen: _Seen

    async def run(self) -> None:
        type = self.installation.catalog.get(self.record.implementation)
        if type is None and not self.record.is_nested:
            self.seen.errors.append(f"The type {self.record.implementation} is no longer installed")
            return
        reads = self._of_object if type and not self.record.is_nested else self._of_nested
        await asyncio.gather(self._in_time(partial(self._attempt, reads)), self._compare(type))

    async def _in_time(self, read: Callable[[], Awaitable[None]]) -> None:
        try:
            await asyncio.wait_for(read(), PATIENCE_S)
        except TimeoutError:
            self.seen.errors.append(_NO_ANSWER)

    async def _attempt(self, read: Callable[[], Awaitable[None]]) -> None:
        try:
            await read()
        except Exception as error:
            self.seen.errors.append(why_unread(self.record, error))

    @property
    def _type(self) -> ResourceType:
        return self.installation.catalog[self.record.implementation]

    async def _of_object(self) -> None:
        type, record, obj = self._type, self.record, ReadContext(self.record, self.around)
        wanted = {name: each for name, each in type.attributes.items() if each.status != "HIDDEN" and not each.issues}
        wanted.pop("show", None)
        stored = {name: value for name, value in record.observed.attributes.items() if name in wanted}
        self._add(record.observed.attributes.get("*") or {})
        health = await health_if_visible(type, obj, self.installation) if type.service else Health.READY
        if health is Health.GONE:
            self.seen.errors.append("It no longer exists")
            return
        if health is None:
            self._add(stored)
            self.seen.errors.append(f"These are as calor recorded them, since {UNSEEN}")
            return
        if not type.service:
            self._add(stored)
            wanted = {name: each for name, each in wanted.items() if each.live}
        withheld = [] if self.reveals else [name for name, each in wanted.items() if each.live and each.secret]
        self.seen.attributes |= dict.fromkeys(withheld, MASK)
        whole = (await type.read(obj, ["show"])).get("show") if type.service and "show" in type.attributes else None
        if isinstance(whole, dict) and isinstance(name := whole.get("name"), str) and name:
            is_secret = record.hides_id or has_secret(record.spec.properties.get("name"))
            self.seen.name = conceal(name) if is_secret else name

        async def read(name: str) -> None:
            value = (await type.read(obj, [name])).get(name)
            # A service leaves out the fields that this login may not see, and those are not null.
            if value is not None or not isinstance(whole, dict) or (wanted[name].field or name) in whole:
                self._add({name: value})

        # One at a time, so that each fails by itself. They share their requests.
        reads = [partial(read, name) for name in wanted if name not in withheld]
        await asyncio.gather(*map(self._attempt, reads), self._attempt(self._addresses))

    def _add(self, values: Json) -> None:
        props = self.record.spec.properties | (self.record.progress.pending or {})
        for name, value in hide_secrets_like(props, values).items():
            self.seen.attributes[name] = value if value == "" else marked_attribute(self._type, props, name, value)

    async def _addresses(self) -> None:
        found = await self._type.read_addresses(ReadContext(self.record, self.around))
        self.seen.addresses = list(dict.fromkeys(found))

    async def _of_nested(self) -> None:
        installation, state, cloud = self.installation, self.at.state, self.around.cloud
        program = await installation.program(state.root.revision_id)
        # With no services among the facts, finding the scopes asks the cloud nothing.
        context = PlanContext(installation.plan_inputs(program, state), Facts())
        context.is_showing = True
        scopes = await installation.runtime.planning(state.root.project_id, partial(current_scopes, context, True))
        scope = scopes.get(self.record.stack_id)
        outcome = scope.outcomes.get(self.record.name) if scope else None
        if not isinstance(outcome, NestedOutcome):
            self.seen.errors.append("The stack's template no longer has it")
            return
        context.facts.services = frozenset((await cloud.session()).endpoints)

        def evaluate() -> tuple[Json, list[str]]:
            values, errors = {}, []
            for each in scopes.values():
                each.outputs.clear()
            for name, attr in outcome.type.attributes.items():
                if name not in outcome.type.need_a_path and attr.status != "HIDDEN":
                    try:
                        values[outcome.scope.stored_name(name)] = outcome.attribute([name], NOWHERE)
                    except Invalid:  # Its message may quote a template that was made from a hidden value.
                        errors.append(f"`{outcome.scope.stored_name(name)}` has an error")
            return values, errors

        (values, errors), _ = await Observer(context, cloud, installation).evaluate(evaluate)
        self.seen.attributes = {name: value for name, value in values.items() if is_known(value)}
        unknown = [name for name in values if name not in self.seen.attributes]
        self.seen.errors += [*errors, *(f"`{name}` is not known yet, or could not be read" for name in unknown)]
        if self.record.implementation in installation.catalog:
            await self._addresses()

    async def _compare(self, type: ResourceType | None) -> None:
        record, seen = self.record, self.seen
        if not (type and type.service and is_compared(record, type)) or record.is_nested:
            return
        try:
            found = await asyncio.wait_for(compare(record, type, self.around), PATIENCE_S)
        except TimeoutError:
            seen.drift_error = _NO_ANSWER
            return
        if found.health is None:
            seen.drift_error = None if found.is_unseen else found.reason
            return
        is_thorough = has_properties_compared(type) and not record.origin.is_external
        seen.drift_checked = "properties" if is_thorough else "existence"
        if finding := finding_of(record, type, found):
            seen.drift = {"address": format_address(self.at.address), **finding}
