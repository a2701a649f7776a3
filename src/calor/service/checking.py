"""Checking templates without a stored stack, with or without a cloud."""

from calor.cloud.client import Cloud
from calor.model import Stack, State
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.facts import Facts
from calor.plan.fixed_point import plan_offline
from calor.plan.inputs import PlanInputs
from calor.template.bundle import Program
from calor.template.job_runner import JobRunner
from calor.types.catalog import Catalog


def checking_inputs(program: Program, catalog: Catalog, project_id: str = "project") -> PlanInputs:
    no_stack = Stack(id="", root_id="", name="", project_id=project_id, created_at=0)
    return PlanInputs(program, catalog, State(no_stack), JobRunner(program.limits), is_check=True)


def check_offline(program: Program, catalog: Catalog) -> Plan:
    return plan_offline(checking_inputs(program, catalog))


async def check_online(program: Program, catalog: Catalog, cloud: Cloud) -> Plan:
    """Like `check_offline`, but also look up the names of images, flavors, networks and so on."""
    from calor.engine.observer import Observer  # Imported late, so that offline checks don't load SQLAlchemy.

    session = await cloud.session()
    context = PlanContext(checking_inputs(program, catalog, session.project_id), Facts(frozenset(session.endpoints)))
    return await Observer(context, cloud, None).plan()
