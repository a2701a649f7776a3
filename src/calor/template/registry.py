"""The `resource_registry`: what each type name stands for, and the hooks on resources."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import field
from fnmatch import fnmatchcase

from msgspec import Struct

from calor.classes import dataclass
from calor.template.diagnostics import NOWHERE, Invalid, Place, Problems, one_of
from calor.template.values import Json, Value

TEMPLATE_SUFFIXES = (".yaml", ".yml", ".template", ".json")
MARKS = {
    "hooks": ("pre-create", "pre-update", "pre-delete", "post-create", "post-update", "post-delete"),
    "restricted_actions": ("update", "replace"),
}


class Target(Struct, frozen=True):
    """A type name or a template file, and where it was written, since a file is found from there."""

    name: str
    at: Place = NOWHERE

    @property
    def is_file(self) -> bool:
        return self.name.endswith(TEMPLATE_SUFFIXES)


_ALARMS = ("", "Combination", "GnocchiResources", "GnocchiAggregationByMetrics", "GnocchiAggregationByResources")
_DEFAULTS = {
    "OS::Quantum*": Target("OS::Neutron*"),
    "OS::Heat::ScaledResource": Target("AWS::EC2::Instance"),
    "OS::Metering::Alarm": Target("OS::Aodh::Alarm"),
    **{f"OS::Ceilometer::{kind}Alarm": Target(f"OS::Aodh::{kind}Alarm") for kind in _ALARMS},
}
_PREFIXES = tuple(name[:-1] for name in _DEFAULTS if name.endswith("*"))


@dataclass(frozen=True)
class Registry:
    types: dict[str, Target] = field(default_factory=dict)
    # Per resource name or pattern: type mappings, marks, and the entries of nested resources.
    resources: Json = field(default_factory=dict)

    def merged(self, data: Json, at: Place, problems: Problems) -> Registry:
        """This registry merged with an environment's `resource_registry`, which takes precedence."""
        types, base = dict(self.types), data.get("base_url")
        for name, target in data.items():
            if name in ("resources", "base_url"):
                continue
            if target is None:
                types.pop(name, None)
            elif isinstance(target, str):
                types[name] = _target(target, base, at / name)
            else:
                problems.error("bad-environment", f'The registry entry "{name}" must be a type or a file', at / name)
        return Registry(
            types, _merge_entries(self.resources, data.get("resources") or {}, base, at / "resources", problems)
        )

    def resolve(self, declared: Target, resource: str, exists: Callable[[str], bool]) -> Target:
        """Follow the mappings from a resource's declared type to a file, or to a type name that may not exist."""
        if not (self.types or self.resources or declared.name in _DEFAULTS or declared.name.startswith(_PREFIXES)):
            return declared
        own = {name: target for entry in self._entries(resource) for name, target in entry.items()}
        target, seen = declared, set()
        while target.name not in seen:
            seen.add(target.name)
            if target.is_file and target.name not in self.types:
                return target
            mapped = own.get(target.name)
            candidates = [mapped] if isinstance(mapped, Target) else self._mappings(target.name)
            following = next((each for each in candidates if each.name != target.name), None)
            if following is None:
                return target
            if following.name in seen and exists(target.name):
                # A wildcard such as `OS::*: OS::Heat::None` also matches its own target. That is not a real cycle.
                return target
            target = following
        raise Invalid("circular-registry", f'The resource_registry maps "{declared.name}" in a circle')

    def _mappings(self, name: str) -> Iterator[Target]:
        for table in (self.types, _DEFAULTS):
            if name in table:
                yield table[name]
            for pattern in sorted((key for key in table if key.endswith("*")), reverse=True):
                if name.startswith(pattern[:-1]):
                    target = table[pattern]
                    rest = name[len(pattern) - 1 :]
                    yield Target(target.name[:-1] + rest, target.at) if target.name.endswith("*") else target

    def _entries(self, resource: str) -> list[Json]:
        """The entries that match a resource, the exact one last."""
        matching = [p for p in self.resources if p == resource or fnmatchcase(resource, p)]
        entries = [self.resources[p] for p in sorted(matching, key=lambda pattern: pattern == resource)]
        return [entry for entry in entries if isinstance(entry, dict)]

    def marks(self, resource: str, kind: str) -> set[str]:
        """A resource's hooks or restricted actions."""
        return {mark for entry in self._entries(resource) for mark in entry.get(kind, ())}

    def inside(self, resource: str, declared: str, used: Target | None) -> Registry:
        """The registry for a nested stack, without the mapping `used`, which led to that stack's template.

        A template that replaces OS::Nova::Server can therefore contain a real OS::Nova::Server.
        """
        # Find the mapping by its target, not by the name `declared`, which may have reached it through other mappings.
        types = self.types if used is None else {name: each for name, each in self.types.items() if each != used}
        below = {key: value for entry in self._entries(resource) for key, value in entry.items() if key not in MARKS}
        return Registry(types, below)

    def files(self) -> Iterator[Target]:
        pending: list[Value] = [self.types, self.resources]
        while pending:
            item = pending.pop()
            if isinstance(item, dict):
                pending.extend(item.values())
            elif isinstance(item, Target) and item.is_file:
                yield item

    def to_json(self) -> Json:
        def plain(item: Value) -> Value:
            if isinstance(item, dict):
                return {key: plain(value) for key, value in item.items()}
            return item.name if isinstance(item, Target) else item

        return {**plain(self.types), "resources": plain(self.resources)}


def _target(name: str, base: Value, at: Place) -> Target:
    is_relative = isinstance(base, str) and name.endswith(TEMPLATE_SUFFIXES) and "://" not in name and name[0] != "/"
    return Target(f"{base.rstrip('/')}/{name}" if is_relative else name, at)


def _merge_entries(old: Json, new: Value, base: Value, at: Place, problems: Problems) -> Json:
    if not isinstance(new, dict):
        problems.error("bad-environment", "This part of the resource_registry must be a map", at)
        return old
    merged, base = dict(old), new.get("base_url", base)
    for key, value in new.items():
        if value is None:
            merged.pop(key, None)
        elif key in MARKS:
            merged[key] = marks = list(map(str, value)) if isinstance(value, list) else [str(value)]
            for mark in marks:
                if mark not in MARKS[key]:
                    message = f'Invalid {"hook type" if key == "hooks" else "restricted_action type"} "{mark}"'
                    problems.error("bad-environment", message, at / key, one_of(mark, MARKS[key]))
        elif not isinstance(value, str):
            before = merged.get(key)
            merged[key] = _merge_entries(before if isinstance(before, dict) else {}, value, base, at / key, problems)
        elif key != "base_url":
            merged[key] = _target(value, base, at / key)
    return merged
