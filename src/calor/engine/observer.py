"""Answering the planner's questions from the cloud. Nothing here changes anything."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.names import availability_zones, look_up
from calor.engine.contexts import ReadContext, find_foreign
from calor.engine.installation import Installation
from calor.model import Record, State
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.facts import (
    Answer,
    AttributeOf,
    DriftOf,
    External,
    Fetched,
    Foreign,
    HealthOf,
    Named,
    Question,
    Unanswerable,
)
from calor.plan.implied_order import implications, name_given
from calor.template.diagnostics import Problems
from calor.template.jobs import Job, perform
from calor.template.redaction import redact
from calor.template.values import Value, secret_texts
from calor.types.contract import Failure, Health, ResourceType

T = TypeVar("T")


def stored_attributes(type: ResourceType) -> list[str]:
    names = [name for name, attr in type.attributes.items() if not attr.live]
    names += ["*"] if type.more_attributes else []
    return [*names, type.referenced_by] if type.referenced_by and type.referenced_by not in names else names


@dataclass
class Observer:
    context: PlanContext
    cloud: Cloud
    installation: Installation | None

    def __post_init__(self) -> None:
        self.cloud_errors: list[CloudError] = []  # behind the questions that could not be answered
        if self.installation:
            self.context.digest = self.installation.digest(self.state.root.project_id)

    @property
    def state(self) -> State:
        return self.context.state

    async def evaluate(self, work: Callable[[], T]) -> tuple[T, Problems]:
        """Run pure work until it has no more questions."""
        context, facts = self.context, self.context.facts
        while True:
            context.budget.begin_pass()
            context.must_not_block = context.program.limits.runner is not perform
            try:
                with context.capturing() as problems:
                    result = work()
            finally:
                context.must_not_block = False
            if not facts.missing:
                return result, problems
            await self._answer_all()

    async def plan(self, make: Callable[[], Plan]) -> Plan:
        context, named = self.context, dict(self.context.named)
        while True:
            context.problems, context.named, context.peers = Problems(), dict(named), {}
            context.budget.begin_pass()
            plan = await self.cloud.runtime.planning(self.state.root.project_id, make)
            asked = context.facts.answers.keys() | context.facts.missing.keys()
            local = {name for change in plan.changes.values() if (name := name_given(change.desired)) and name in asked}
            local |= {
                name
                for change in plan.changes.values()
                if change.desired
                for key in change.desired.names
                if (name := Named(*key.split(" ", 1))) in context.named
            }
            implied = context.facts.implied | implications(plan.changes.values(), context)
            if local <= context.facts.local_names and implied == context.facts.implied and not context.facts.missing:
                return plan
            context.facts.implied = implied
            context.facts.local_names |= local
            await self._answer_all()

    async def _answer_all(self) -> None:
        facts = self.context.facts
        questions, facts.missing = list(facts.missing), {}
        attributes: dict[str, list[str]] = defaultdict(list)
        for question in questions:
            if isinstance(question, AttributeOf):
                attributes[question.record_id].append(question.name)

        async def answer(question: Question) -> None:
            if isinstance(question, Job):
                run = partial(self.context.budget.run, question)
                await self.cloud.runtime.planning(self.state.root.project_id, run)
            else:
                about = self.state.records.get(question.record_id) if isinstance(question, HealthOf | DriftOf) else None
                facts.answers[question] = Answer(await self._or_reason(self._observe(question), about))

        async def read(record_id: str, names: Collection[str]) -> None:
            record = self.state.records[record_id]
            values = await self._or_reason(self.type_of(record).read(ReadContext(record, self), names), record)
            for name in names:
                value = values if isinstance(values, Unanswerable) else values.get(name)
                facts.answers[AttributeOf(record_id, name)] = Answer(value)

        others = (question for question in questions if not isinstance(question, AttributeOf))
        await asyncio.gather(*map(answer, others), *(read(*each) for each in attributes.items()))

    def type_of(self, record: Record) -> ResourceType:
        if record.implementation not in self.context.catalog:
            raise Failure(f"The type {record.implementation} is no longer installed")
        return self.context.catalog[record.implementation]

    async def _observe(self, question: Question) -> Value:
        if isinstance(question, Named):
            return await look_up(self.cloud, question.kind, question.name)
        if isinstance(question, HealthOf):
            record = self.state.records[question.record_id]
            return await self.type_of(record).observe(ReadContext(record, self))
        if isinstance(question, DriftOf):
            record = self.state.records[question.record_id]
            return await self.type_of(record).drift(ReadContext(record, self))
        if isinstance(question, Foreign):
            return await find_foreign(self, question.id)
        if isinstance(question, Fetched):
            return await self._fetch(question.url)
        if isinstance(question, External):
            type = self.context.catalog[question.implementation]
            record = Record.standing_for(type.name, question.id)
            if await type.observe(instance := ReadContext(record, self)) is Health.GONE:
                return None
            return await type.read(instance, stored_attributes(type))
        return await availability_zones(self.cloud)

    async def _fetch(self, url: str) -> str:
        if not (self.installation and self.installation.fetch):
            raise Failure("templates are not fetched here")
        try:
            return await self.installation.fetch(url)
        except Exception as error:
            raise Failure(str(error)) from None

    def forget_attributes(self) -> None:
        answers = self.context.facts.answers
        for question in [each for each in answers if isinstance(each, AttributeOf)]:
            del answers[question]

    async def _or_reason(self, observation: Value, about: Record | None) -> Value:
        try:
            return await observation
        except (CloudError, Unavailable, Failure) as error:
            if isinstance(error, CloudError):
                self.cloud_errors.append(error.with_traceback(None))
            return Unanswerable(redact(str(error), secret_texts(about.spec.properties) if about else ()))
