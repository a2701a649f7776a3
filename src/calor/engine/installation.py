"""What all stacks in a process share: the store, the resource types, the limits and a cache of templates."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from calor.model import RuleSet, State
from calor.plan.inputs import PlanInputs
from calor.runtime import Runtime
from calor.store.store import Store
from calor.template import effort
from calor.template.bundle import EMPTY, Bundle, Program
from calor.template.job_runner import JobRunner
from calor.template.limits import Limits
from calor.types.catalog import Catalog
from calor.types.contract import Reachability
from calor.types.restricted import ADMIN_TYPES

_PROGRAMS_KEPT = 16
_RESOURCES_KEPT = 15_000  # the total over all cached programs; the newest is kept whatever its size


@dataclass(frozen=True)
class GuestUrls:
    base: str
    outlasts_operations: bool = True


@dataclass(frozen=True)
class Installation:
    store: Store
    catalog: Catalog
    runtime: Runtime = field(default_factory=Runtime)
    limits: Limits = field(default_factory=Limits)
    guest_urls: GuestUrls | None = None
    # True if no real servers boot, as in the sandbox. calor then completes by itself the resources that would wait for
    # a signal from a server.
    is_unattended: bool = False
    # Returns the text at a URL, or raises an exception whose message explains the failure.
    fetch: Callable[[str], Awaitable[str]] | None = None
    # Set for previews by read-only users, who must not see other stacks' records or names derived from secrets.
    is_for_reader: bool = False
    admin_types: Collection[str] = ADMIN_TYPES  # patterns for the names of the types that need the admin role
    policies: RuleSet | None = None  # the rules of a server's operator, which every request must pass
    _programs: dict[str, Program] = field(default_factory=dict)

    @property
    def reachability(self) -> Reachability:
        if self.guest_urls and self.guest_urls.outlasts_operations:
            return Reachability.ALWAYS
        return Reachability.DURING_OPERATIONS if self.guest_urls or self.is_unattended else Reachability.NEVER

    def plan_inputs(self, program: Program, state: State) -> PlanInputs:
        effort.note(resources=len(state.records))
        project_id = state.root.project_id
        scope = f"previews of {project_id}" if self.is_for_reader else project_id
        digest = partial(self.store.digests.of_name, state.root.id, scope)
        jobs = JobRunner(program.limits)
        return PlanInputs(
            program,
            self.catalog,
            state,
            jobs,
            reachability=self.reachability,
            server_policies=self.policies,
            digest=digest,
        )

    def remember(self, revision_id: str | None, program: Program) -> None:
        """Cache a copy of `program`, unless the cached one already has at least as many nested templates parsed."""
        cached = self._programs.get(revision_id or "")
        if cached is None or len(cached.templates) < len(program.templates):
            self._cache(revision_id or "", program.copy())

    def _cache(self, revision_id: str, program: Program) -> None:
        self._programs[revision_id] = program
        size = 0
        for age, (id, kept) in enumerate(reversed(list(self._programs.items()))):
            size += len(kept.root.resources) if kept.root else 0
            if age >= _PROGRAMS_KEPT or (age and size > _RESOURCES_KEPT):
                del self._programs[id]

    async def program(self, revision_id: str | None) -> Program:
        """Return a revision's parsed templates. The result is shared between threads, so copy it before changing it."""

        def parse() -> Program:
            revision = self.store.get(self.store.revisions, revision_id) if revision_id else None
            return Program(Bundle.from_json(revision.bundle) if revision else EMPTY, self.limits)

        program = self._programs.pop(revision_id or "", None) or await self.runtime.blocking(parse)
        self._cache(revision_id or "", program)
        return program
