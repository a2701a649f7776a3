"""Turning the descriptions of objects into a template, with references and parameters in place of ids."""

from __future__ import annotations

from collections.abc import Iterator

from calor.service.generating.inventory import Entry, Inventory
from calor.service.generating.names import name_resources, slug, unused, with_noun
from calor.service.generating.order import in_order
from calor.service.generating.secrets import may_be_secret
from calor.template.values import Json, Value, leaves
from calor.template.versions import HOT, VERSIONS
from calor.types.listing import AddressOf, IdOf, IfWritten, address_key

_VERSION = VERSIONS[HOT, "2018-08-31"]  # The newest that every supported release of Heat has.
_DROPPED = object()


def _looks_like_a_call(value: Json) -> bool:
    return len(value) == 1 and not value.keys().isdisjoint(_VERSION.functions | _VERSION.removed_functions)


class TemplateBuilder:
    def __init__(self, inventory: Inventory) -> None:
        self._outside, entries = inventory.outside, inventory.entries
        self._objects = {each.about.id: each for each in entries if not each.type.importer.is_link}
        self._givers = {key: each for each in entries for key in each.about.gives}
        self._absorbed = {id for each in entries for id in each.about.absorbs}
        self._by_key = {each.about.key or each.about.id: each for each in entries} | self._objects
        name_resources(entries, self._givers | self._objects, inventory.names)
        self._needs = {each: self._needs_of(each) for each in entries}
        self.entries = in_order(self._needs)
        self._parameters: Json = {}
        self._parameter_of: dict[tuple[str, str], str] = {}  # by the kind and id of an outside object
        self.secrets: Json = {}

    def _source(self, leaf: Value) -> tuple[Entry, str] | None:
        """The entry that a value refers to, and the id or the address key that it refers to it by."""
        if isinstance(leaf, AddressOf):
            keys = [address_key(subnet, leaf.address) for subnet in leaf.subnets]
        else:
            keys = [leaf.id] if isinstance(leaf, IdOf) else [leaf] if isinstance(leaf, str) else []
        return next(((entry, key) for key in keys if (entry := self._objects.get(key) or self._givers.get(key))), None)

    def _leaves(self, value: Value) -> Iterator[Value]:
        for leaf in leaves(value):
            if not isinstance(leaf, IfWritten):
                yield leaf
            elif self._source(leaf.id):
                yield from self._leaves(leaf.value)

    def _needs_of(self, entry: Entry) -> dict[Entry, bool]:
        needs = {self._by_key[key]: False for key in entry.about.after if key in self._by_key}
        for leaf in self._leaves(entry.values):
            if source := self._source(leaf):
                needs[source[0]] = needs.get(source[0], False) or isinstance(leaf, IdOf)
        return needs

    def build(self) -> Json:
        resources = {each.name: self._resource(each) for each in self.entries}
        outputs = {
            each.name if len(each.about.outputs) == 1 else f"{each.name}_{name}": {
                "value": {"get_attr": [each.name, name]}
            }
            for each in self.entries
            for name in each.about.outputs
        }
        return {HOT: _VERSION.date, "parameters": self._parameters, "resources": resources, "outputs": outputs}

    def _resource(self, entry: Entry) -> Json:
        used = {source[0] for leaf in self._leaves(entry.values) if (source := self._source(leaf))}
        after = sorted(each.name for each in self._needs[entry] if each not in used)
        stated = entry.about.props
        # A property `value` holds what the property `key` names, such as the header X-Token.
        keys = {"value": f"{stated['key']} value"} if "key" in stated else {}
        props = {name: self._value(entry, keys.get(name, name), value) for name, value in stated.items()}
        props = {name: value for name, value in props.items() if value is not _DROPPED}
        parts = {"type": entry.type.name, "depends_on": after, "properties": props}
        return {key: value for key, value in parts.items() if value}

    def _value(self, entry: Entry, key: str, value: Value) -> Value:
        """`key` is that of the property, or of the innermost map entry, that holds the value."""
        if isinstance(value, IfWritten):
            if self._source(value.id):
                return self._value(entry, key, value.value)
            if value.remark and value.id not in self._absorbed:
                entry.about.remarks.append(value.remark)
            return _DROPPED
        if isinstance(value, list):
            return [item for each in value if (item := self._value(entry, key, each)) is not _DROPPED]
        if isinstance(value, dict):
            if _looks_like_a_call(value):  # A template cannot quote a map, but it takes a parameter's value as it is.
                return self._literal(entry, key, value, "json")
            items = {
                name: item for name, each in value.items() if (item := self._value(entry, name, each)) is not _DROPPED
            }
            return items if items or not value else _DROPPED
        if (source := self._source(value)) and source[0] in self._needs[entry]:
            other, by = source
            if by == other.about.id:
                return {"get_resource": other.name}
            return {"get_attr": [other.name, *(self._value(other, key, step) for step in other.about.gives[by])]}
        if isinstance(value, IdOf):
            return self._outside_object(entry, key, value)
        if isinstance(value, AddressOf):
            return value.address
        return self._literal(entry, key, value, "string") if key != "name" and may_be_secret(key, value) else value

    def _literal(self, entry: Entry, key: str, value: Value, type: str) -> Json:
        name = unused(f"{entry.name}_{slug(key)}", self._parameters)
        if may_be_secret(key, value):
            self._parameters[name], self.secrets[name] = {"type": type, "hidden": True}, value
        else:
            self._parameters[name] = {"type": type, "default": value}
        return {"get_param": name}

    def _outside_object(self, entry: Entry, key: str, reference: IdOf) -> Value:
        found = self._outside.get((reference.kind, reference.id))
        text, name = (found.text, found.name) if found else (reference.id, "")
        if found and not found.exists:
            entry.about.remarks.append(f"Its {key} is gone, or is another user's, so a copy needs another.")
        elif reference.is_inline and text == name:
            return text
        if (reference.kind, reference.id) not in self._parameter_of:
            noun = slug(reference.kind.rpartition(".")[2] or key)
            parameter = unused(with_noun(slug(name) or entry.name, noun), self._parameters)
            self._parameter_of[reference.kind, reference.id] = parameter
            self._parameters[parameter] = {"type": "string", "default": text}
        return {"get_param": self._parameter_of[reference.kind, reference.id]}
