"""A parsed template. HOT and CloudFormation both parse into these classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property

from msgspec import Struct, structs

from calor.classes import dataclass
from calor.template.budget import too_many_resources
from calor.template.diagnostics import Place, Problems, one_of
from calor.template.expressions import NOTHING, Constant, Expression
from calor.template.functions import parse
from calor.template.job_runner import JobRunner
from calor.template.parameters import Parameter, parse_parameter
from calor.template.redaction import without
from calor.template.values import MASK, Json, Value, conceal, kind_of, leaves
from calor.template.versions import HOT, NEWEST, VERSION_KEYS, VERSIONS, Version

ALWAYS = Constant(True)


class Definition(Struct, frozen=True):
    """A resource as its template declares it."""

    name: str
    type: str
    at: Place
    properties: Expression = NOTHING
    metadata: Expression = NOTHING
    update_policy: Expression = NOTHING
    deletion_policy: Expression = NOTHING
    external_id: Expression = NOTHING
    condition: Expression = ALWAYS
    depends_on: Sequence[str] = ()
    description: str = ""
    # Where the properties are written, if not in the definition. For a group's member, that is in the group.
    properties_at: Place | None = None
    hides_type: bool = False

    @property
    def shown_type(self) -> str:
        return MASK if self.hides_type else self.type


class Output(Struct, frozen=True):
    name: str
    value: Expression
    at: Place
    condition: Expression = ALWAYS
    description: str | None = None


@dataclass(frozen=True)
class Template:
    at: Place
    data: Json
    version: Version = NEWEST
    description: str | None = None
    parameters: dict[str, Parameter] = field(default_factory=dict)
    conditions: dict[str, Expression] = field(default_factory=dict)
    mappings: Json = field(default_factory=dict)
    resources: dict[str, Definition] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    # The template's text was made from a hidden value, so the values that it gives are hidden too.
    is_hidden: bool = False
    # For each resource whose name is secret, maps that name to the generated name under which `resources` has it.
    renamed: dict[str, str] = field(default_factory=dict)

    @cached_property
    def unread_conditions(self) -> frozenset[str]:
        if not self.conditions:
            return frozenset()
        return frozenset(self.conditions.keys() - {leaf for leaf in leaves(self.data) if isinstance(leaf, str)})


def guarded(template: Template, is_hidden: bool, names: Mapping[str, str]) -> Template:
    """Mask the secrets in the names, descriptions and defaults of a template that was passed as a property's value."""
    words = template.at.source.hidden_words if is_hidden else ()

    def hides(text: str) -> bool:
        return without(words, text) != text

    renamed = {name: new for name, new in names.items() if new != name}
    if not (is_hidden or renamed):
        return template
    return replace(
        template,
        description=template.description and (MASK if is_hidden else template.description),
        parameters={
            name: structs.replace(each, default=conceal(each.default)) if is_hidden else each
            for name, each in template.parameters.items()
        },
        resources={
            names[name]: structs.replace(each, name=names[name], hides_type=hides(each.type))
            for name, each in template.resources.items()
        },
        outputs={
            name: structs.replace(each, description=MASK) if is_hidden and each.description else each
            for name, each in template.outputs.items()
        },
        is_hidden=is_hidden,
        renamed=renamed,
    )


def parse_template(data: Json, at: Place, problems: Problems, jobs: JobRunner) -> Template | None:
    """The template, as far as it can be read; None when even its version is wrong."""
    version = _version(data, at, problems)
    resources = data.get(version.keyword("resources")) if version else None
    if isinstance(resources, dict) and len(resources) > jobs.limits.resources:
        problems.invalid(too_many_resources(jobs.limits.resources), at)
        return None
    return _Parser(data, at, version, problems, jobs).template() if version else None


def _version(data: Json, at: Place, problems: Problems) -> Version | None:
    keys = [key for key in VERSION_KEYS if key in data]
    if not keys:
        problems.error("no-version", "Template format version not found.", at, f"begin with `{HOT}: {NEWEST.date}`")
    elif len(keys) > 1:
        message = f"The template version is invalid: Ambiguous versions ({', '.join(keys)})"
        problems.error("bad-version", message, at.key(keys[1]), "keep one of them")
    elif version := VERSIONS.get((keys[0], str(data[keys[0]]))):
        return version
    else:
        key, given = keys[0], data[keys[0]]
        known = sorted(name for kind, name in VERSIONS if kind == key)
        message = f'The template version is invalid: "{key}: {given}". "{key}" should be one of: {", ".join(known)}'
        problems.error("bad-version", message, at / key)
    return None


@dataclass
class _Parser:
    data: Json
    at: Place
    version: Version
    problems: Problems
    jobs: JobRunner

    def template(self) -> Template:
        version = self.version
        self.check_keys(self.data, version.sections, self.at, "The template section is invalid: {}")
        parameters = {
            name: parse_parameter(name, data, at, version, self.problems, self.jobs)
            for name, data, at in self.section("parameters")
        }
        self.check_groups(parameters)
        description = self.data.get(version.keyword("description"))
        template = Template(
            self.at,
            self.data,
            version,
            None if description is None else str(description),
            parameters,
            {name: self.expression(data, at, condition=True) for name, data, at in self.section("conditions")},
            {name: data for name, data, _ in self.section("mappings")},
            {name: self.definition(name, data, at) for name, data, at in self.section("resources")},
            {name: self.output(name, data, at) for name, data, at in self.section("outputs")},
        )
        if not version.is_hot:
            for name in template.resources.keys() & parameters.keys():
                message = f'"{name}" names both a parameter and a resource'
                self.problems.warn("ambiguous-name", message, parameters[name].at, "Ref gives the resource")
        return template

    def section(self, word: str) -> Iterator[tuple[str, Value, Place]]:
        key = self.version.keyword(word)
        entries = (self.data.get(key) or {}) if key in self.version.sections else {}
        if isinstance(entries, dict):
            yield from ((name, data, self.at / key / name) for name, data in entries.items())
        else:
            self.problems.error("bad-section", f'"{key}" must be a map, not {kind_of(entries)}', self.at / key)

    def check_keys(self, data: Json, allowed: frozenset[str], at: Place, message: str) -> None:
        for key in data:
            if key not in allowed:
                newer = (
                    self.version.is_hot and key in NEWEST.sections | NEWEST.resource_keys and key.startswith(("c", "e"))
                )
                hint = f"it needs {HOT} 2016-10-14 or later" if newer else one_of(key, allowed)
                self.problems.error("unknown-key", message.format(key), at.key(key), hint)

    def expression(self, data: Value, at: Place, condition: bool = False) -> Expression:
        return parse(data, at, self.version, self.problems, condition=condition)

    def field(self, data: Json, word: str, at: Place) -> Expression:
        key, is_condition = self.version.keyword(word), word == "condition"
        is_refused = word != "value" and key not in self.version.resource_keys
        if data.get(key) is None or is_refused:
            return ALWAYS if is_condition else NOTHING
        return self.expression(data[key], at / key, is_condition)

    def definition(self, name: str, data: Value, at: Place) -> Definition:
        keyword = self.version.keyword
        if not isinstance(data, dict):
            self.problems.error("bad-resource", f"Resource {name} must be a map, not {kind_of(data)}", at)
            return Definition(name, "", at)
        if "/" in name or not name:
            self.problems.error("bad-resource", 'Resource name may not be empty or contain "/"', at)
        self.check_keys(
            data, self.version.resource_keys, at, '"{}" is not a valid keyword inside a resource definition'
        )
        declared = data.get(keyword("type"))
        if not declared or not isinstance(declared, str):
            message = (
                f"Resource {name} {keyword('type')} must be a string"
                if declared
                else f'Resource {name} is missing "{keyword("type")}"'
            )
            self.problems.error("bad-resource", message, at / keyword("type"))
            declared = ""
        depends_on = data.get(keyword("depends_on")) or []
        depends_on = [depends_on] if isinstance(depends_on, str) else depends_on
        if not isinstance(depends_on, list) or not all(isinstance(each, str) for each in depends_on):
            message = f"Resource {name} {keyword('depends_on')} must be a list of strings"
            self.problems.error("bad-resource", message, at / keyword("depends_on"))
            depends_on = []
        words = ("properties", "metadata", "update_policy", "deletion_policy", "external_id", "condition")
        fields = {word: self.field(data, word, at) for word in words}
        description = str(data.get(keyword("description")) or "")
        return Definition(
            name,
            declared,
            at,
            depends_on=depends_on,
            description=description,
            properties_at=None,
            hides_type=False,
            **fields,
        )

    def output(self, name: str, data: Value, at: Place) -> Output:
        keyword = self.version.keyword
        if not isinstance(data, dict) or keyword("value") not in data:
            self.problems.error("bad-output", f'Each output definition must contain a "{keyword("value")}" key.', at)
            return Output(name, NOTHING, at)
        if self.version.is_hot:
            words = ["value", "description", *(["condition"] if self.version.condition_functions else [])]
            self.check_keys(data, frozenset(words), at, '"{}" is not a valid keyword inside an output definition')
        condition = self.field(data, "condition", at)
        description = data.get(keyword("description"))
        return Output(name, self.field(data, "value", at), at, condition, description and str(description))

    def check_groups(self, parameters: dict[str, Parameter]) -> None:
        groups, at = self.data.get("parameter_groups") or [], self.at / "parameter_groups"

        def refuse(message: str, place: Place, hint: str = "") -> None:
            self.problems.error("bad-parameter-group", f"Parameter Groups error: {message}", place, hint)

        if not isinstance(groups, list):
            return refuse("The parameter_groups should be a list.", at)
        grouped = []
        for position, group in enumerate(groups):
            members = group.get("parameters") if isinstance(group, dict) else None
            if not isinstance(members, list):
                refuse("The parameters must be provided for each parameter group, as a list.", at / position)
                continue
            for index, name in enumerate(map(str, members)):
                place = at / position / "parameters" / index
                if name in grouped:
                    refuse(f"The {name} parameter must be assigned to one parameter group only.", place)
                elif name not in parameters:
                    message = f"The grouped parameter {name} does not reference a valid parameter."
                    refuse(message, place, one_of(name, parameters))
                grouped.append(name)
        return None
