"""The kind of cloud object that a parameter names: by its constraint, or by the properties that it is passed to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from calor.template.bundle import Program
from calor.template.diagnostics import Invalid, Place, Source
from calor.template.outline import declarations, section
from calor.template.registry import Registry, Target
from calor.template.values import Json, Value
from calor.template.versions import may_be_template
from calor.types.catalog import Catalog
from calor.types.nesting import NestingType
from calor.types.schema import Prop


class Kinds:
    """Reads the templates as written, so the answer does not depend on parameters' values or on conditions."""

    def __init__(self, program: Program, catalog: Catalog, read: Callable[[str], Json | None]) -> None:
        self._program, self._catalog, self._read = program, catalog, read
        self._known = catalog.object_kinds
        self._schemas: dict[str, dict[str, Prop]] = {}  # of nested templates, by their texts

    def of_root(self) -> dict[str, str]:
        root = self._program.root
        return self._of_template(root.data, root.at, self._program.environment.registry, 0) if root else {}

    def _of_template(self, template: Json, at: Place, registry: Registry, depth: int) -> dict[str, str]:
        uses = defaultdict[str, set[str]](set)
        for name, resource in section(template, "resources").items():
            if isinstance(resource, dict):
                type, given = resource.get("type", resource.get("Type")), section(resource, "properties")
                for parameter, kind in self._uses(name, type, given, at, registry, depth):
                    uses[parameter].update({kind} & self._known)
        kinds = {}
        for name, declared in declarations(template).items():
            found = self._constrained(declared) or uses[name]
            # Two kinds, such as "nova.network" and "neutron.network", may be the same objects.
            if found <= self._known and len({self._catalog.lookups[kind].api for kind in found}) == 1:
                kinds[name] = min(found)
        return kinds

    def _constrained(self, declared: Json) -> set[str]:
        constraints = declared.get("constraints")
        listed = [each for each in constraints if isinstance(each, dict)] if isinstance(constraints, list) else []
        return {str(each.get("custom_constraint")) for each in listed} & self._known

    def _uses(
        self, resource: str, type: Value, given: Value, at: Place, registry: Registry, depth: int
    ) -> Iterator[tuple[str, str]]:
        """Each parameter in a resource's properties that is looked up, with the kind. `type` may be a template."""
        if not isinstance(given, dict) or not given or depth > self._program.limits.nesting_depth:
            return
        target = Target(str(type.get("get_file") if isinstance(type, dict) else type), at)
        with suppress(Invalid):
            target = registry.resolve(target, resource, self._catalog.__contains__)
        if found := self._catalog.get(target.name):
            yield from _in_map(given, found.properties)
            for member, properties in found.written_members(given) if isinstance(found, NestingType) else ():
                yield from self._uses("", member, properties, at, registry.inside(resource, "", None), depth + 1)
            return
        key = self._program.find(target.name, target.at)
        text = target.name if key is None else self._program.bundle.files[key]
        if text not in self._schemas and may_be_template(text):
            self._schemas[text] = {}  # A template may use itself.
            inside = registry.inside(resource, "", target)
            kinds = self._of_template(self._read(text) or {}, Place(Source(key or "")), inside, depth + 1)
            self._schemas[text] = {name: Prop("any", refers=kind) for name, kind in kinds.items()}
        yield from _in_map(given, self._schemas.get(text, {}))


def _in_map(given: Json, schema: Mapping[str, Prop]) -> Iterator[tuple[str, str]]:
    for name in given.keys() & schema.keys():
        yield from _in_value(given[name], schema[name])


def _in_value(value: Value, prop: Prop) -> Iterator[tuple[str, str]]:
    if isinstance(value, list):
        for item in value:
            yield from _in_value(item, prop if prop.names_kind else prop.items or prop)
    elif isinstance(value, dict):
        match list(value.items()):
            case [("get_param" | "Ref", str(name) | [str(name)])]:
                if kind := prop.names_kind or (prop.items and prop.items.names_kind):
                    yield name, kind
            case [("if" | "Fn::If", [_, *branches])]:
                yield from (use for each in branches for use in _in_value(each, prop))
            case _:
                yield from _in_map(value, prop.keys or {})
