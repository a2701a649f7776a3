"""The working memory of an evaluation, which every scope of one root stack shares."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Final

from calor.model import Address, Consent, Grantor, Options, Record, format_address
from calor.plan.facts import Answer, Facts, Fetched, Named, PeerInOtherStack, Question, Unanswerable
from calor.plan.inputs import PlanInputs
from calor.plan.selected import Selected
from calor.template.budget import Budget
from calor.template.bundle import Program
from calor.template.diagnostics import NOWHERE, Invalid, Problems
from calor.template.jobs import Job, JobResult
from calor.template.redaction import DERIVED, unkeyed_name
from calor.template.registry import Target
from calor.template.template import Template
from calor.template.values import BROKEN, MASK, Json, Unknown, Value, has_secret, reveal
from calor.types.contract import Peer, ResourceType
from calor.types.refused import missing_service, no_such_type
from calor.types.template_type import TemplateType


class PlanContext:
    """The state that is shared while the templates of one root stack are evaluated.

    The planner makes one for each pass, and the engine keeps one while it applies a plan. It is not thread-safe.
    """

    def __init__(self, inputs: PlanInputs, facts: Facts) -> None:
        self.inputs, self.facts = inputs, facts
        self.catalog: Final = inputs.catalog
        self.state: Final = inputs.state
        self.program = inputs.program.copy()
        self.problems = Problems()
        self.questions: dict[Question, None] = {}  # asked, and not answered by `facts`
        self.budget = Budget(self.program.limits)
        # The ids of the stack's own objects, which need no looking up.
        self.own_ids = {each.physical_id for each in self.state.records.values() if each.physical_id}
        # Maps the cloud name of each object planned or created so far to its `get_resource` value.
        self.named: dict[Named, Value] = {}
        # Maps a `get_resource` value to a read-only view of that resource.
        self.peers: dict[Value, Peer] = {}
        # Maps the description of an id that is not known yet (`Unknown.source`) to the resource that will have the id.
        self.origins: dict[str, Address] = {}
        # Maps (group address, member key) to the member's name. A member is normally named after its key, but gets a
        # generated name if the key is secret. If a key turns out to be secret only while the plan is applied, this
        # cache makes the member keep its planned name.
        self.member_names: dict[tuple[Address, str], str] = {}
        self._template_types: dict[int, TemplateType] = {}
        self._selected = inputs.options, Selected(inputs.options)
        # False while the engine applies a plan. See `Scope.output`, which then caches fewer outputs.
        self.is_planning = True
        # Whether attributes are read from the cloud again, as outputs need, rather than from the records.
        self.reads_afresh = False
        # Set whenever an attribute is read that can change between operations. `Scope.output` resets and reads it.
        self.has_read_live = False
        # How often any live attribute has been read, even one that calor holds itself, such as a wait condition's data.
        self.live_reads = 0
        # Whether such a value has gone into a resource's metadata, or into a nested stack, which may put it there.
        self.has_live_metadata = False
        # True when outputs are evaluated only to be shown. What cannot be read safely, or at all, is then unknown.
        self.is_showing = False
        # Within `looking_ahead`: the outputs evaluated so far, by stack. They stay out of the scopes' own caches.
        self.early_outputs: dict[Address, Json] | None = None
        # True when evaluation runs on a server's event loop. yaql and regular expressions may be slow, so they are then
        # added to `questions` for the caller to run.
        self.must_not_block = False

    def continue_from(self, other: PlanContext) -> None:
        """Take over what a finished planning pass worked out, for the preflight checks and the engine to build on."""
        self.program, self.problems, self.budget = other.program, other.problems, other.budget
        self.named, self.peers, self.origins = other.named, other.peers, other.origins
        self.member_names, self._template_types = other.member_names, other._template_types
        self.has_live_metadata |= other.has_live_metadata

    def next_inputs(self) -> PlanInputs:
        """The inputs with the nested templates that have been parsed so far, so that no pass parses them again."""
        return replace(self.inputs, program=self.program)

    @property
    def options(self) -> Options:
        return self.inputs.options

    @property
    def selected(self) -> Selected:
        if self._selected[0] is not self.options:
            self._selected = self.options, Selected(self.options)
        return self._selected[1]

    @property
    def consent(self) -> Consent | None:
        return self.inputs.consent

    @property
    def rolls_back(self) -> bool:
        """Whether this is the automatic rollback of a failed or cancelled operation."""
        consent = self.inputs.consent
        return consent is not None and consent.grantor is Grantor.ROLLBACK

    @property
    def goes_back(self) -> bool:
        """Whether this is a rollback, automatic or asked for."""
        return self.rolls_back or self.options.returns

    @property
    def scales(self) -> bool:
        """Whether a scaling signal started the operation."""
        consent = self.inputs.consent
        return consent is not None and consent.grantor is Grantor.SIGNAL

    def is_new(self, record: Record) -> bool:
        """Whether the running operation created a record. In a rollback, the failed operation's records count too."""
        last = self.inputs.consent.last_serial if self.inputs.consent else None
        return last is not None and record.serial > last

    def ask(self, question: Question) -> Answer | None:
        """The answer if the facts have it. Otherwise the question is noted, and the caller goes on with an unknown."""
        answer = self.facts.answers.get(question)
        if answer is None and self.facts.services is not None and self.early_outputs is None:
            self.questions[question] = None
        return answer

    @contextmanager
    def capturing(self) -> Iterator[Problems]:
        """Collect diagnostics separately within the block. Do not await in it, since other steps share this context."""
        outer, self.problems = self.problems, Problems()
        try:
            yield self.problems
        finally:
            self.problems = outer

    @contextmanager
    def looking_ahead(self) -> Iterator[None]:
        """Within the block, evaluate the outputs of unfinished stacks, without the cloud. Do not await in it."""
        self.early_outputs = {}
        try:
            yield
        finally:
            self.early_outputs = None

    def compute(self, job: Job) -> JobResult | None:
        if self.must_not_block and not self.inputs.jobs.has_run(job):
            self.questions[job] = None
            return None
        return self.inputs.jobs.run(job)

    def member_name(self, address: Address, key: str, is_hidden: bool, existing: Collection[str]) -> str:
        """The name for a member of the stack at `address`. An existing, adopted or planned member keeps its name."""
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
        return self.inputs.digest(text)[:16] if self.inputs.digest else f"{number:016x}"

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
        answer = self.ask(PeerInOtherStack(reference))
        return answer.value if answer else Unknown(f"what {MASK if has_secret(given) else reference} is")

    def fetch(self, url: str) -> Template | Unknown:
        files = self.program.bundle.files
        if url not in files:
            answer = self.ask(Fetched(url))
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

    def type_for(self, target: Target, program: Program) -> ResourceType | None:
        """The resource type that a name or a template file means; None if the template has errors, already reported."""
        if not target.is_file:
            return self._built(target.name)
        template = program.nested(target.name, target.at)
        if template is None:
            return None
        if id(template) not in self._template_types:
            defaults = {name: given.value for name, given in program.environment.parameter_defaults.items()}
            self._template_types[id(template)] = TemplateType(template, defaults)
        return self._template_types[id(template)]

    def _built(self, name: str) -> ResourceType:
        if (found := self.catalog.get(name)) is None:
            raise no_such_type(name, self.catalog, self.facts.services)
        if found.service and self.facts.services is not None and found.service not in self.facts.services:
            raise missing_service(name, found.service)
        return found
