"""The operator's policies, which every request to a server must pass."""

from __future__ import annotations

from calor.changes.errors import Refused
from calor.model import RuleSet
from calor.rego.errors import PolicyError
from calor.rego.opa import require_compiles
from calor.server.config import Config
from calor.service.policy_files import read_rules


def operators_rules(config: Config) -> RuleSet | None:
    """Read and compile the rules, so that a mistake stops the server from starting instead of failing every request."""
    if not config.policy.paths:
        return None
    try:
        require_compiles(rules := read_rules(config.policy.paths))
    except PolicyError as error:
        raise Refused(f"policy.paths: {error}") from None
    return rules
