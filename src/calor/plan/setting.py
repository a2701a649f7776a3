"""What every scope of one root stack shares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from calor.model import State
from calor.plan.facts import Facts, Named
from calor.resources.contract import ResourceType
from calor.resources.template_type import TemplateType
from calor.template.bundle import Program
from calor.template.diagnostics import Invalid, Problems, did_you_mean
from calor.template.registry import Target
from calor.template.values import Value


@dataclass
class Setting:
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
    _template_types: dict[int, TemplateType] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.own_ids.update(each.physical_id for each in self.state.records.values() if each.physical_id)

    @contextmanager
    def capturing(self) -> Iterator[Problems]:
        """Divert diagnostics. Nothing may be awaited inside, since other steps share this setting."""
        outer, self.problems = self.problems, Problems()
        try:
            yield self.problems
        finally:
            self.problems = outer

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
            otherwise = "calor has no such type; install a plug-in for it, or map it in a resource_registry"
            hint = did_you_mean(name, self.catalog, otherwise, cutoff=0.9)
            raise Invalid("unknown-type", f"The Resource Type ({name}) could not be found.", hint=hint)
        if found.service and self.facts.services is not None and found.service not in self.facts.services:
            raise Invalid(
                "missing-service", f"{name} needs the {found.service} service, which this cloud does not have"
            )
        return found
