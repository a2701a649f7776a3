"""What a plan is made from, apart from the facts about the cloud. The planner changes none of it."""

from collections.abc import Callable, Sequence
from dataclasses import field

from calor.classes import dataclass
from calor.model import Consent, Options, RuleSet, State
from calor.template.bundle import Program
from calor.template.job_runner import JobRunner
from calor.types.catalog import Catalog
from calor.types.contract import Reachability


@dataclass(frozen=True, slots=True)
class PlanInputs:
    program: Program
    catalog: Catalog
    state: State
    # Runs the template's yaql expressions and patterns, within a time limit.
    jobs: JobRunner
    # True for `calor check`, which has no stack. A parameter without a value is then unknown, and not an error.
    is_check: bool = False
    reachability: Reachability = Reachability.ALWAYS
    options: Options = field(default_factory=Options)
    consent: Consent | None = None  # what the running operation may destroy or interrupt; None outside an operation
    server_policies: RuleSet | None = None  # the rules of a server's operator
    tags: Sequence[str] = ()  # the tags that the request would give the stack
    # Returns a digest of a secret text, made with a secret key, for use in generated names. None for `calor check`,
    # which has no key and numbers such texts instead.
    digest: Callable[[str], str] | None = None
