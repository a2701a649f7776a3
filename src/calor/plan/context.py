"""What every scope of one root stack shares."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from calor.model import Address, Consent, Grantor, Options, Record, State, format_address
from calor.plan.facts import Facts, Fetched, Foreign, Named, Unanswerable
from calor.template.budget import Budget
from calor.template.bundle import Program
from calor.template.diagnostics import NOWHERE, Invalid, Problems
from calor.template.jobs import Done, Job
from calor.template.redaction import DERIVED, unkeyed_name
from calor.template.registry import Target
from calor.template.template import Template
from calor.template.values import BROKEN, MASK, Unknown, Value, has_secret, reveal
from calor.types.contract import Peer, Reachability, ResourceType
from calor.types.refused import missing_service, no_such_type
from calor.types.template_type import TemplateType


@dataclass
class PlanContext:
    program: Program
    catalog: Mapping[str, ResourceType]
    state: State
    facts: Facts
    # Checking has no stack and may lack parameter values, which are then unknown.
    is_check: bool = False
    problems: Problems = field(default_factory=Problems)
    is_planning: bool = True
    # Whether attributes are read from the cloud again, as outputs want, rather than from the records.
    reads_afresh: bool = False
    # The objects that the stack has settled so far, by name, and the ids that need no looking up.
    named: dict[Named, Value] = field(default_factory=dict)
    own_ids: set[str] = field(default_factory=set)
    # What resources declare, by what `get_resource` gives for them, and where each unknown comes from.
    peers: dict[Value, Peer] = field(default_factory=dict)
    origins: dict[str, Address] = field(default_factory=dict)
    reachability: Reachability = Reachability.ALWAYS
    options: Options = field(default_factory=Options)
    consent: Consent | None = None  # of the operation that is running
    tags: Sequence[str] = ()  # those that a proposal would give the stack
    # Set while evaluating on a server's event loop, where yaql and patterns become questions like any other.
    must_not_block: bool = False
    # By a nested stack's address and a key. Whether a key is hidden may show only while applying.
    member_names: dict[tuple[Address, str], str] = field(default_factory=dict)
    # Gives the keyed digest of a hidden text. A check has no key, and numbers such texts instead.
    digest: Callable[[str], str] | None = None
    budget: Budget = field(init=False)
    _template_types: dict[int, TemplateType] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.budget = Budget(self.program.limits)
        self.own_ids.update(each.physical_id for each in self.state.records.values() if each.physical_id)

    @property
    def rolls_back(self) -> bool:
        """Whether this is the automatic rollback of a failed or cancelled operation."""
        return self.consent is not None and self.consent.grantor is Grantor.ROLLBACK

    @property
    def scales(self) -> bool:
        return self.consent is not None and self.consent.grantor is Grantor.SIGNAL

    def is_new(self, record: Record) -> bool:
        """Whether the running operation made a record; for a rollback, whether the failed one did."""
        last = self.consent.last_serial if self.consent else None
        return last is not None and record.serial > last

    @contextmanager
    def capturing(self) -> Iterator[Problems]:
        """Divert diagnostics. Nothing may be awaited inside, since other steps share this context."""
        outer, self.problems = self.problems, Problems()
        try:
            yield self.problems
        finally:
            self.problems = outer

    def compute(self, job: Job) -> Done | None:
        if self.must_not_block and job not in self.budget.results:
            self.facts.missing[job] = None
            return None
        return None if self.budget.puts_off(job) else self.budget.run(job)

    def member_name(self, address: Address, key: str, is_hidden: bool, existing: Collection[str]) -> str:
        """The name of a resource in the stack at `address`. One that exists, is adopted or is planned keeps its own."""
        if (address, key) not in self.member_names:
            adopted = self.options.adopt or {}
            for step in address:
                adopted = (adopted.get("resources") or {}).get(step) or {}
            derived = DERIVED + self._stand_in(key, len(self.member_names))
            names = (derived, unkeyed_name(key), key) if is_hidden else (key, derived, unkeyed_name(key))
            taken = (name for name in names if name in existing or name in (adopted.get("resources") or ()))
            self.member_names[address, key] = next(taken, names[0])
        return self.member_names[address, key]

    def _stand_in(self, text: str, number: int) -> str:
        return self.digest(text)[:16] if self.digest else f"{number:016x}"

    def unknown(self, what: str, address: Address, is_new: bool = False) -> Unknown:
        source = f"the {what} of `{format_address(address)}`"
        self.origins[source] = address
        return Unknown(source, is_new)

    def find(self, given: Value) -> Peer | Unknown | None:
        reference = reveal(given)
        if isinstance(reference, Unknown):
            return self.peers.get(reference, reference)
        if not isinstance(reference, str):
            return None
        if reference in self.peers:
            return self.peers[reference]
        answer = self.facts.ask(Foreign(reference))
        return answer.value if answer else Unknown(f"what {MASK if has_secret(given) else reference} is")

    def fetch(self, url: str) -> Template | Unknown:
        files = self.program.bundle.files
        if url not in files:
            answer = self.facts.ask(Fetched(url))
            if answer is None:
                return Unknown("the template at its URL")
            if isinstance(answer.value, Unanswerable):
                raise Invalid("missing-file", f"Could not fetch remote template: {answer.value.reason}")
            files[url] = answer.value
        return self.program.nested(url, NOWHERE) or BROKEN

    def parse(self, text: str, is_hidden: bool) -> Template:
        program = self.program
        # A text that came from `get_file` keeps its name, for errors and for the files that it mentions.
        name = next((key for key, content in program.bundle.files.items() if content == text), None)
        name = name or f"inline-{self._stand_in(text, len(program.bundle.files))}.yaml"
        program.bundle.files.setdefault(name, text)
        template = program.nested(name, NOWHERE, is_hidden)
        errors = [each for each in program.problems if each.severity == "error" and each.at.source.name == name]
        if errors or template is None:
            raise Invalid("bad-template", errors[0].message if errors else "It is not a template")
        return template

    def type_for(self, target: Target) -> ResourceType | None:
        """None for a template whose errors have been reported."""
        if not target.is_file:
            return self._built(target.name)
        template = self.program.nested(target.name, target.at)
        if template is None:
            return None
        if id(template) not in self._template_types:
            defaults = {name: given.value for name, given in self.program.environment.parameter_defaults.items()}
            self._template_types[id(template)] = TemplateType(template, defaults)
        return self._template_types[id(template)]

    def _built(self, name: str) -> ResourceType:
        if (found := self.catalog.get(name)) is None:
            raise no_such_type(name, self.catalog, self.facts.services)
        if found.service and self.facts.services is not None and found.service not in self.facts.services:
            raise missing_service(name, found.service)
        return found
