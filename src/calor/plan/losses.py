"""Saying what data a plan destroys."""

from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.types.contract import ResourceType
from calor.types.schema import Harm


def name_losses(plan: Plan, context: PlanContext) -> None:
    """Describe the data that each change destroys. For a nested stack, its resources carry the descriptions."""
    for change in plan:
        if (record := change.record) and not record.is_nested and change.decision.harm is Harm.DATA_LOSS:
            found = context.catalog.get(record.implementation)
            change.loses = (found or ResourceType).holds
