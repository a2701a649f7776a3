"""The one loop that repeats a plan, or any other evaluation of a template, until it has no questions left."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from calor.plan.changes import Plan
from calor.plan.facts import Facts, Questions
from calor.plan.inputs import PlanInputs
from calor.plan.planner import plan_stack

T = TypeVar("T")
Q = TypeVar("Q")


async def fixed_point(
    attempt: Callable[[], Awaitable[tuple[T, Q | None]]], learn: Callable[[Q], Awaitable[object]]
) -> T:
    """`attempt` gives a result and its questions. `learn` finds their answers, for the next attempt to read."""
    while True:
        result, questions = await attempt()
        if not questions:
            return result
        await learn(questions)


def plan_offline(inputs: PlanInputs) -> Plan:
    """The plan without a cloud. Whatever only the cloud can tell is unknown in it."""
    facts = Facts()

    async def attempt() -> tuple[Plan, Questions]:
        nonlocal inputs
        plan, questions, context = plan_stack(inputs, facts)
        inputs = context.next_inputs()
        return plan, questions

    async def learn(questions: Questions) -> None:
        facts.add_findings(questions)

    try:
        fixed_point(attempt, learn).send(None)  # Nothing here awaits I/O, so no event loop is needed.
    except StopIteration as end:
        plan: Plan = end.value
        return plan
    raise AssertionError("An offline plan waited for something")
