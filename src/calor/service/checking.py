"""Checking templates without a stored stack, with or without a cloud."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from calor.model import Stack, State
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.facts import Facts
from calor.plan.fixed_point import plan_offline
from calor.plan.inputs import PlanInputs
from calor.template.bundle import Program
from calor.template.diagnostics import Diagnostic, Hint
from calor.template.job_runner import JobRunner
from calor.types.catalog import Catalog

if TYPE_CHECKING:
    from calor.cloud.client import Cloud


def checking_inputs(program: Program, catalog: Catalog, project_id: str = "project") -> PlanInputs:
    no_stack = Stack(id="", root_id="", name="", project_id=project_id, created_at=0)
    return PlanInputs(program, catalog, State(no_stack), JobRunner(program.limits), is_check=True)


def check_offline(program: Program, catalog: Catalog) -> Plan:
    return plan_offline(checking_inputs(program, catalog))


def diagnose_offline(program: Program, catalog: Catalog) -> list[Diagnostic]:
    """All that `calor check` reports without a cloud."""
    return [*check_offline(program, catalog).diagnostics, *_left_out(program)]


async def check_online(program: Program, catalog: Catalog, cloud: Cloud) -> Plan:
    """Like `diagnose_offline`, but also look up the names of images, flavors, networks and so on."""
    from calor.engine.observer import Observer  # Imported late, so that offline checks don't load the store.

    session = await cloud.session()
    context = PlanContext(checking_inputs(program, catalog, session.project_id), Facts(frozenset(session.endpoints)))
    plan = await Observer(context, cloud, None).plan()
    plan.diagnostics += _left_out(program)
    return plan


def _left_out(program: Program) -> Iterator[Diagnostic]:
    """Warn of each required parameter that has no value, if there are environments to give it one.

    It is no error, since a pipeline may add the value, such as a password, only when it deploys.
    """
    if not program.root or all(layer.kind != "document" for layer in program.bundle.layers):
        return
    if any(each.severity == "error" and each.at.source.is_environment for each in program.problems):
        return  # The value may be in the part that could not be read.
    sections = program.environment.parameters, program.environment.parameter_defaults
    given = {name for section in sections for name, each in section.items() if each.value is not None}
    for name, parameter in program.root.parameters.items():
        if parameter.default is None and name not in given:
            message = f'The parameter "{name}" is required, and no environment gives it a value'
            hint = Hint(
                f"add it to an environment, or give it with --parameter {name}=VALUE",
                "add it to an environment, or give it a value directly",
            )
            yield Diagnostic("missing-parameter", message, parameter.at, hint, "warning")
