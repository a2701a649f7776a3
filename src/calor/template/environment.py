"""Environments, merged in order. Each parameter value remembers where it was given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field

from msgspec import Struct

from calor.classes import dataclass
from calor.template.diagnostics import Invalid, Place, Problems, one_of
from calor.template.loading import parse_json
from calor.template.parameters import to_number
from calor.template.registry import Registry
from calor.template.values import Json, Value

SECTIONS = {
    "parameters": dict,
    "parameter_defaults": dict,
    "parameter_merge_strategies": dict,
    "resource_registry": dict,
    "encrypted_param_names": list,
    "event_sinks": list,
}
_STRATEGIES = ("overwrite", "merge", "deep_merge")
_SINK_HINT = "write {type: webhook, target: URL}"
# Returns the type that a parameter is declared with, or None. It is called only for values that are merged.
TypeOf = Callable[[str], str | None]


class Given(Struct, frozen=True):
    value: Value
    at: Place


@dataclass
class Environment:
    parameters: dict[str, Given] = field(default_factory=dict)
    parameter_defaults: dict[str, Given] = field(default_factory=dict)
    registry: Registry = field(default_factory=Registry)
    event_sinks: list[Given] = field(default_factory=list)
    _strategies: dict[str, str] = field(default_factory=dict)
    _mergeable: set[tuple[str, str]] = field(default_factory=set)

    def add(self, data: Json, at: Place, type_of: TypeOf, problems: Problems) -> None:
        """Merge in one more environment, which takes precedence."""
        sections: Json = {}
        for name, section in data.items():
            if name not in SECTIONS:
                shown, place = (at / name).unknown_key(section, SECTIONS)
                message = f'environment has wrong section "{shown}"'
                problems.error("bad-environment", message, place, one_of(name, SECTIONS))
            elif isinstance(section, SECTIONS[name]):
                sections[name] = section
            elif section is not None:
                kind = "map" if SECTIONS[name] is dict else "list"
                message = f'The environment section "{name}" must be a {kind}'
                hint = "a space must follow each colon" if isinstance(section, str) and ":" in section else ""
                problems.error("bad-environment", message, at / name, hint)
        strategies = sections.get("parameter_merge_strategies", {})
        for name, strategy in strategies.items():
            if strategy not in _STRATEGIES:
                # The entry may be a hidden parameter's value, indented under the wrong section.
                shown, place = (at / "parameter_merge_strategies" / name).unknown_key(strategy)
                message = f'The merge strategy of "{shown}" is unknown, and is ignored'
                problems.warn("unknown-strategy", message, place, one_of(strategy, _STRATEGIES))
        strategies = {name: strategy for name, strategy in strategies.items() if strategy in _STRATEGIES}
        for section, values in (("parameters", self.parameters), ("parameter_defaults", self.parameter_defaults)):
            for name, value in sections.get(section, {}).items():
                old = values.get(name) if (section, name) in self._mergeable else None
                if value is None and old:
                    continue
                try:
                    self._mergeable.add((section, name))
                    merged = self._merge(name, old.value if old else None, value, strategies, type_of)
                    values[name] = Given(merged, at / section / name)
                except Invalid as error:
                    problems.invalid(error, at / section / name)
        self.registry = self.registry.merged(sections.get("resource_registry", {}), at / "resource_registry", problems)
        for index, sink in enumerate(sections.get("event_sinks", ())):
            if complaint := _sink_complaint(sink):
                problems.error("bad-environment", complaint, at / "event_sinks" / index, _SINK_HINT)
            elif all(sink != each.value for each in self.event_sinks):
                self.event_sinks.append(Given(sink, at / "event_sinks" / index))

    def _merge(self, name: str, old: Value, new: Value, strategies: Json, type_of: TypeOf) -> Value:
        if at_call := strategies.get(name):
            if self._strategies.setdefault(name, at_call) != at_call:
                raise Invalid("merge-conflict", f"Conflicting merge strategy '{at_call}' for parameter '{name}'")
        elif "default" in strategies:
            self._strategies.setdefault(name, strategies["default"])
        strategy = self._strategies.get(name, "overwrite")
        if strategy == "overwrite" or old is None:
            return new
        try:
            match type_of(name):
                case "json":
                    old, new = (parse_json(v) if v and isinstance(v, str) else v for v in (old, new))
                case "comma_delimited_list":
                    old, new = (v.split(",") if v and isinstance(v, str) else v or [] for v in (old, new))
                case "number":
                    return to_number(old) + to_number(new)
                case "string":
                    return f"{old}{new}"
                case "boolean":
                    raise TypeError
            return _merge_values(old, new, deep=strategy == "deep_merge")
        except (TypeError, ValueError):
            raise Invalid("merge-conflict", f"Invalid merge strategy '{strategy}' for parameter '{name}'.") from None

    def reset_merging(self) -> None:
        """Forget the merge strategies so far, so that later values replace the present ones instead of merging."""
        self._strategies, self._mergeable = {}, set()

    def override(self, values: Json, at: Place) -> None:
        """Set parameter values that were given outside any environment. Merge strategies do not apply to them."""
        self.parameters.update({name: Given(value, at / name) for name, value in values.items()})


def _sink_complaint(sink: Value) -> str | None:
    if not isinstance(sink, dict) or not isinstance(sink.get("type"), str):
        return "An event sink must be a map with a type"
    if sink["type"] != "webhook":
        return f'The event sink type "{sink["type"]}" is not supported'
    if not str(sink.get("target")).lower().startswith(("http://", "https://")):
        return "A webhook's target must be an http or https URL"
    return None


def _merge_values(old: Value, new: Value, deep: bool) -> Value:
    if isinstance(old, dict) and isinstance(new, dict):
        added = {key: value for key, value in new.items() if value is not None}
        return old | {key: _merge_values(old.get(key), value, deep) if deep else value for key, value in added.items()}
    return old + new if type(old) is type(new) and type(new) in (list, str) else new
