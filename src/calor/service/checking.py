"""Checking templates, which needs no state and no cloud."""

from collections.abc import Mapping

from calor.cloud.client import Cloud
from calor.model import Stack, State
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.facts import Facts
from calor.plan.implied_order import implications
from calor.plan.planner import plan_stack
from calor.template.bundle import Program
from calor.types.contract import ResourceType


def checking_setting(
    program: Program, catalog: Mapping[str, ResourceType], project_id: str, facts: Facts
) -> PlanContext:
    nowhere = Stack(id="", root_id="", name="", project_id=project_id, created_at=0)
    return PlanContext(program, catalog, State(nowhere), facts, is_check=True)


def check_offline(program: Program, catalog: Mapping[str, ResourceType]) -> Plan:
    facts = Facts()
    while True:
        context = checking_setting(program, catalog, "project", facts)
        plan = plan_stack(context)
        implied = facts.implied | implications(plan.changes.values(), context)
        if implied == facts.implied:
            return plan
        facts.implied = implied


async def check_online(program: Program, catalog: Mapping[str, ResourceType], cloud: Cloud) -> Plan:
    """Also checks the names of images, flavors, networks and the like."""
    from calor.engine.observer import Observer  # It brings in SQLAlchemy, which an offline check does without.

    session = await cloud.session()
    context = checking_setting(program, catalog, session.project_id, Facts(frozenset(session.endpoints)))
    return await Observer(context, cloud, None).plan(lambda: plan_stack(context))
