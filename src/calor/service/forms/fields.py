"""A form's fields. Their values are bound by the planner's own code, so they are the values that a plan uses."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from msgspec import structs

from calor.changes.editing import Composition
from calor.plan.context import PlanContext
from calor.plan.facts import Facts
from calor.plan.inputs import PlanInputs
from calor.plan.parameters import stored_parameters
from calor.plan.scope import Scope
from calor.service.forms.rules import allowed_texts, sentences
from calor.template.bundle import Program, SourceDocument
from calor.template.diagnostics import Diagnostic, Invalid, Place
from calor.template.documents import Documents
from calor.template.environment import Given
from calor.template.outline import bare
from calor.template.parameters import Parameter
from calor.template.typed import as_typed
from calor.template.values import BROKEN, Json, Value, is_known


@dataclass(frozen=True)
class _Value:
    text: str | None
    origin: str
    kind: str
    at: Place
    error: Invalid | None = None

    def to_json(self) -> Json:
        return {"text": self.text, "origin": self.origin, "kind": self.kind}


class Fields:
    def __init__(self, inputs: PlanInputs, composition: Composition, typed: Mapping[str, str]) -> None:
        assert inputs.program.root
        self._inputs, self._root, self._documents = inputs, inputs.program.root, Documents.of(composition.bundle)
        self._values = self._bound(inputs.program.environment.parameters)
        self._fallbacks = self._bound(self._of_environments())
        for name in typed.keys() & self._values.keys():
            value = replace(self._values[name], kind="typed")
            if wrong := composition.value_errors.get(name):
                text = None if self._is_secret(self._root.parameters[name], typed[name]) else typed[name]
                value = replace(value, text=text, error=Invalid(wrong.code, wrong.message, hint=wrong.hint))
            self._values[name] = value
        self._errors = {each.at: each.error.code for each in self._values.values() if each.error}

    def _of_environments(self) -> dict[str, Given]:
        """The root template's parameters once all are cleared. No parameter's value depends on another's."""
        bundle = self._inputs.program.bundle
        layers = tuple(each if each.kind == "document" else replace(each, content={}) for each in bundle.layers)
        cleared = replace(bundle, template=SourceDocument("", bare(self._root.data)), layers=layers, cleared={})
        return Program(cleared, self._inputs.program.limits).environment.parameters

    def _bound(self, given: dict[str, Given]) -> dict[str, _Value]:
        context, environment = PlanContext(self._inputs, Facts()), self._inputs.program.environment
        template = replace(self._root, conditions={}, resources={}, outputs={})
        scope = Scope(context, (), template, environment.registry, "", "", given)
        stored, found = stored_parameters(scope), dict[str, _Value]()
        for name, binding in scope.bindings.items():
            parameter, origin = template.parameters[name], stored[name]["origin"] or ""
            sections = {"given": given, "parameter_defaults": environment.parameter_defaults}
            source = sections[binding.origin].get(name) if binding.origin in sections else None
            raw = parameter.default if binding.origin == "default" else source and source.value
            if raw is None or raw is BROKEN:
                continue
            # Outside an environment, a value's path is just its name.
            kind = "default" if binding.origin == "default" else "environment" if binding.at.path[1:] else "given"
            if kind == "environment" and self._is_from_earlier_copy(binding.at):
                file = binding.at.source.name
                origin = f"{origin.removesuffix(file)}an earlier copy of {file}"
            is_secret = self._is_secret(parameter, raw)
            error = self._error(structs.replace(parameter, hidden=is_secret), raw) if binding.value is BROKEN else None
            text = None if is_secret or not is_known(raw) else self._text(parameter, raw)
            found[name] = _Value(text, origin, kind, binding.at, error)
        return found

    def _is_from_earlier_copy(self, at: Place) -> bool:
        return at.source.text is None and isinstance(self._documents.environments.get(at.source.name), str)

    def _is_secret(self, parameter: Parameter, value: Value) -> bool:
        return parameter.hidden or self._inputs.state.hidden.covers(parameter.name, value)

    def _error(self, parameter: Parameter, value: Value) -> Invalid | None:
        try:
            parameter.accept(value, self._inputs.jobs.run, self._inputs.program.limits)
        except Invalid as error:
            return error
        return None

    @staticmethod
    def _text(parameter: Parameter, value: Value) -> str:
        try:
            return as_typed(parameter.type, parameter.converted(value))
        except Invalid:
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def conveys(self, diagnostic: Diagnostic) -> bool:
        """Whether a field's error says the same."""
        return diagnostic.at in self._errors and diagnostic.code in (self._errors[diagnostic.at], "bad-default")

    def to_json(self, kinds: Mapping[str, str]) -> list[Json]:
        return [self._field(each, kinds.get(name)) for name, each in self._root.parameters.items()]

    def _field(self, parameter: Parameter, kind: str | None) -> Json:
        value, fallback = self._values.get(parameter.name), self._fallbacks.get(parameter.name)
        error = value and value.error
        return {
            "name": parameter.name,
            "label": str(parameter.label or parameter.name),
            "description": parameter.description,
            "type": parameter.type,
            "hidden": parameter.hidden or bool(value and value.text is None),
            "immutable": parameter.immutable,
            "required": parameter.default is None,
            "value": value and value.to_json(),
            "fallback": fallback and fallback.to_json(),
            "allowed": allowed_texts(parameter),
            "constraints": sentences(parameter, self._inputs.catalog),
            "choices": kind if parameter.type in ("string", "comma_delimited_list") else None,
            "error": "; ".join(filter(None, (error.message, error.hint))) if error else None,
        }
