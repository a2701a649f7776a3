"""The operator's policies, which every request to a server must pass."""

from __future__ import annotations

from dataclasses import dataclass, replace

from calor.changes.errors import Refused
from calor.engine.installation import Installation
from calor.model import RuleSet, State
from calor.plan.inputs import PlanInputs
from calor.rego.errors import PolicyError
from calor.rego.opa import require_compiles
from calor.server.config import Config
from calor.service.policy_files import read_rules
from calor.template.bundle import Program


@dataclass(frozen=True)
class InstallationWithPolicies(Installation):
    policies: RuleSet | None = None

    def plan_inputs(self, program: Program, state: State) -> PlanInputs:
        return replace(super().plan_inputs(program, state), server_policies=self.policies)


def operators_rules(config: Config) -> RuleSet | None:
    """Read and compile the rules, so that a mistake stops the server from starting instead of failing every request."""
    if not config.policy.paths:
        return None
    try:
        require_compiles(rules := read_rules(config.policy.paths))
    except PolicyError as error:
        raise Refused(f"policy.paths: {error}") from None
    return rules
