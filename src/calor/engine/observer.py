"""Answering the planner's questions by reading from the cloud. Nothing here changes the cloud."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.features import Offer, too_old
from calor.engine.contexts import ReadContext, find_foreign
from calor.engine.installation import Installation
from calor.engine.retries import PatientReads
from calor.engine.visibility import health_if_visible, is_hidden
from calor.model import Record, State
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.facts import (
    Answer,
    AttributeOf,
    DriftOf,
    External,
    Facts,
    Fetched,
    HealthOf,
    MismatchesOf,
    Named,
    OfferOf,
    PeerInOtherStack,
    Question,
    Questions,
    Unanswerable,
)
from calor.plan.features import versioned_services
from calor.plan.fixed_point import fixed_point
from calor.plan.implied_order import implications
from calor.plan.inputs import PlanInputs
from calor.plan.nested_stacks import plan_nested_update
from calor.plan.planner import Pass, plan_stack
from calor.template.diagnostics import Diagnostic, Problems
from calor.template.jobs import Job, perform
from calor.template.redaction import redact
from calor.template.values import Value, secret_texts
from calor.types.catalog import AVAILABILITY_ZONES
from calor.types.contract import Failure, Health, ResourceType
from calor.types.differences import without_ignored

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
    patiently: PatientReads | None = None  # Without it a read gives up soon, since a user waits for the answer.

    def __post_init__(self) -> None:
        self.cloud_errors: list[CloudError] = []  # the errors that left questions unanswered
        # The inbox holds these locks while it changes records on the event loop; see `in_thread`.
        self.taking_messages, self.refreshing = asyncio.Lock(), asyncio.Lock()

    @property
    def state(self) -> State:
        return self.context.state

    async def in_thread(self, work: Callable[[], T]) -> T:
        """Run `work` in a worker thread, and keep the inbox from changing the records or the context meanwhile."""
        async with self.refreshing, self.taking_messages:
            return await self.cloud.runtime.planning(self.state.root.project_id, work)

    async def evaluate(
        self, work: Callable[[], T], changes: Callable[[T], Iterable[Change]] | None = None
    ) -> tuple[T, Problems]:
        """Run `work` on the event loop, answer its questions from the cloud, and repeat until it has none.

        If `work` makes a plan, pass `changes`, a function that returns the planned changes from `work`'s result.
        Properties that those resources leave unset can then get the values that other resources imply for them.
        """
        context = self.context

        async def attempt() -> tuple[tuple[T, Problems], Questions | None]:
            context.budget.begin_pass()
            context.must_not_block = context.program.limits.runner is not perform
            outer, context.problems = context.problems, Problems()
            try:
                result = work(), context.problems
            finally:
                context.must_not_block, context.problems = False, outer
            if asked := context.questions:
                context.questions = {}
                return result, Questions(list(asked))
            return result, Questions(implied=implications(changes(result[0]), context)) if changes else None

        return await fixed_point(attempt, self._learn)

    async def plan(self, planner: Callable[[PlanInputs, Facts], Pass] | None = None) -> Plan:
        """Run the planner in a worker thread until it has no more questions, and keep its final context."""
        context = self.context
        chosen = planner or (plan_nested_update if context.options.target else plan_stack)

        async def attempt() -> tuple[Plan, Questions]:
            done = await self.in_thread(lambda: chosen(context.next_inputs(), context.facts))
            context.continue_from(done.context)
            return done.plan, done.questions

        plan = await fixed_point(attempt, self._learn)
        await self._refuse_old_services(plan)
        return plan

    async def _refuse_old_services(self, plan: Plan) -> None:
        # The planner could ask this itself, but the answer would cost most plans another pass.
        used = versioned_services(plan, self.context)
        offers = await asyncio.gather(*(self._or_reason(partial(self.cloud.offer, each), None) for each in used))
        for (service, at), offer in zip(used.items(), offers, strict=True):
            if isinstance(offer, Offer) and (message := too_old(service, offer)):
                plan.diagnostics.append(Diagnostic("old-cloud", message, at))

    async def _learn(self, wanted: Questions) -> None:
        facts, questions = self.context.facts, wanted.asked
        facts.add_findings(wanted)
        attributes: dict[str, list[str]] = defaultdict(list)
        for question in questions:
            if isinstance(question, AttributeOf):
                attributes[question.record_id].append(question.name)

        async def answer(question: Question) -> None:
            if isinstance(question, Job):
                run = partial(self.context.inputs.jobs.run, question)
                await self.cloud.runtime.planning(self.state.root.project_id, run)
            else:
                about = self.state.records.get(getattr(question, "record_id", ""))
                facts.answers[question] = Answer(await self._or_reason(partial(self._observe, question), about))

        async def read(record_id: str, names: Collection[str]) -> None:
            record = self.state.records[record_id]
            values = await self._or_reason(partial(self.type_of(record).read, ReadContext(record, self), names), record)
            for name in names:
                value = values if isinstance(values, Unanswerable) else values.get(name)
                facts.answers[AttributeOf(record_id, name)] = Answer(value)
                facts.attributes.add(AttributeOf(record_id, name))

        others = (question for question in questions if not isinstance(question, AttributeOf))
        await asyncio.gather(*map(answer, others), *(read(*each) for each in attributes.items()))

    def type_of(self, record: Record) -> ResourceType:
        if record.implementation not in self.context.catalog:
            raise Failure(f"The type {record.implementation} is no longer installed")
        return self.context.catalog[record.implementation]

    async def _observe(self, question: Question) -> Value:
        if isinstance(question, Named):
            return await self.context.catalog.look_up(self.cloud, question.kind, question.name)
        if isinstance(question, HealthOf):
            record = self.state.records[question.record_id]
            return await health_if_visible(self.type_of(record), ReadContext(record, self), self.installation)
        if isinstance(question, DriftOf):
            record = self.state.records[question.record_id].ignoring(question.ignored)
            type, obj = self.type_of(record), ReadContext(record, self)
            try:
                found = await type.drift(obj)
            except CloudError as error:
                if error.status == 403 and await is_hidden(type, obj, self.installation):
                    return {}
                raise
            return without_ignored(type, found, record.spec.properties, question.ignored)
        if isinstance(question, MismatchesOf):
            record = self.state.records[question.record_id]
            settled = record.as_updated_to(record.spec.properties)
            return await self.type_of(record).mismatches(ReadContext(settled, self))
        if isinstance(question, PeerInOtherStack):
            return await find_foreign(self, question.id)
        if isinstance(question, OfferOf):
            return await self.cloud.offer(question.service)
        if isinstance(question, Fetched):
            return await self._fetch(question.url)
        if isinstance(question, External):
            type = self.context.catalog[question.implementation]
            record = Record.placeholder(type.name, question.id)
            if await type.observe(instance := ReadContext(record, self)) is Health.GONE:
                return None
            return await type.read(instance, stored_attributes(type))
        return await self.context.catalog.lookups[AVAILABILITY_ZONES].every_key(self.cloud)

    async def _fetch(self, url: str) -> str:
        if not (self.installation and self.installation.fetch):
            raise Failure("templates are not fetched here")
        try:
            return await self.installation.fetch(url)
        except Exception as error:
            raise Failure(str(error)) from None

    def forget_attributes(self) -> None:
        facts = self.context.facts
        while facts.attributes:
            facts.answers.pop(facts.attributes.pop(), None)

    async def _or_reason(self, read: Callable[[], Awaitable[Value]], about: Record | None) -> Value:
        try:
            return await (self.patiently(read) if self.patiently else read())
        except (CloudError, Unavailable, Failure) as error:
            if isinstance(error, CloudError):
                self.cloud_errors.append(error.with_traceback(None))
            return Unanswerable(redact(str(error), secret_texts(about.spec.properties) if about else ()))
