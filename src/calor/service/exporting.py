"""What a stack was made from and what it holds, without the values of hidden parameters. Everything here blocks."""

from __future__ import annotations

import base64
import json
from collections import defaultdict
from functools import cached_property

from calor.changes.errors import Refused
from calor.engine.site import Site
from calor.model import Record, Snapshot, Stack
from calor.plan.parameters import FROM_PARENT
from calor.store.queries import current_records, family
from calor.store.sealing import StoreError
from calor.store.store import Store
from calor.template.bundle import EMPTY, INLINE, Bundle, Program
from calor.template.diagnostics import Problems, Source
from calor.template.environment import Given
from calor.template.loading import load
from calor.template.values import MASK, Json, Value, has_secret, leaves, masked, secret_texts
from calor.template.versions import VERSION_KEYS
from calor.template.words import redact

ID, MADE, SEALED = "calor:id", "calor:made", "calor:sealed"
_VALUE_SECTIONS = ("parameters", "parameter_defaults")


class Sources:
    def __init__(self, program: Program, store: Store | None = None) -> None:
        self.program, self._store = program, store

    @classmethod
    def of(cls, site: Site, stack: Stack, revision_id: str | None = None) -> Sources:
        store = site.store
        root = store.get(store.stacks, stack.root_id) if stack.parent_id else stack
        revision = store.get(store.revisions, revision_id or (root.revision_id if root else None))
        return cls(Program(Bundle.from_json(revision.bundle) if revision else EMPTY, site.limits), store)

    def _parsed(self, text: str) -> Json:
        return load(Source("", text), Problems(), self.program.limits) or {}

    @cached_property
    def hidden(self) -> set[str]:
        """The parameters that the template, or any among its files, hides."""
        root = self.program.root
        names = {name for name, each in root.parameters.items() if each.hidden} if root else set()
        for text in self.program.bundle.files.values():
            data = self._parsed(text) if "hidden" in text or "NoEcho" in text else {}
            section = data.get("parameters") or data.get("Parameters")
            for name, each in section.items() if isinstance(section, dict) else ():
                if isinstance(each, dict) and (each.get("hidden") or str(each.get("NoEcho")).lower() == "true"):
                    names.add(name)
        return names

    def _hides(self, section: str, name: str) -> bool:
        declared = self.program.root.parameters if self.program.root else {}
        if section == "parameter_defaults":
            return name in self.hidden
        # A value that no template declares any more may have been hidden when it was given.
        return name not in declared or declared[name].hidden

    def template(self, stack: Stack) -> Json:
        if isinstance(stack.template, dict):
            return stack.template
        if stack.parent_id:
            text = self.program.bundle.files.get(stack.template or "", "")
            is_shown = not INLINE.fullmatch(stack.template or "") or self._was_given_openly(stack, text)
            return self._parsed(text) if is_shown else {"description": MASK}
        return self.program.root.data if self.program.root else {}

    def _was_given_openly(self, stack: Stack, text: str) -> bool:
        holder = self._store.record_of(stack.project_id, stack.id) if self._store else None
        return bool(holder and text in (holder.properties.get("template"), (holder.pending or {}).get("template")))

    def environment(self, stack: Stack | None = None) -> Json:
        environment = self.program.environment

        def shown(section: str, values: dict[str, Given]) -> Json:
            return {name: MASK if self._hides(section, name) else given.value for name, given in values.items()}

        parameters = shown("parameters", environment.parameters)
        if stack and stack.parent_id:
            passed = {name: each["value"] for name, each in stack.parameters.items() if each["origin"] == FROM_PARENT}
            parameters = masked(passed)
        registry = environment.registry.to_json()
        for definition in self.program.root.resources.values() if self.program.root else ():
            if definition.type in self.program.bundle.files:
                registry.setdefault(definition.type, definition.type)
        return {
            "parameters": parameters,
            "parameter_defaults": shown("parameter_defaults", environment.parameter_defaults),
            "resource_registry": registry,
            "event_sinks": [sink.value for sink in environment.event_sinks],
        }

    @cached_property
    def files(self) -> Json:
        layers = {layer.name for layer in self.program.bundle.layers}
        given = {name: text for name, text in self.program.bundle.files.items() if not INLINE.fullmatch(name)}
        return {name: self._safe(text, name in layers) for name, text in given.items()}

    def _safe(self, text: str, is_layer: bool) -> str:
        """A file as it is, unless it is an environment with a hidden value."""
        data = self._parsed(text) if is_layer or any(name in text for name in self.hidden) else {}
        if any(key in data for key in VERSION_KEYS):
            return text
        safe = {
            section: {
                name: MASK if name in self.hidden or (is_layer and self._hides(section, name)) else value
                for name, value in data[section].items()
            }
            for section in _VALUE_SECTIONS
            if isinstance(data.get(section), dict)
        }
        return text if data | safe == data else json.dumps(data | safe, indent=2)

    def description(self, stack: Stack) -> Json:
        """Heat's abandon data, less the resources."""
        return {
            "name": stack.name,
            "id": stack.id,
            "action": stack.action,
            "status": stack.status,
            "template": self.template(stack),
            "environment": self.environment(stack),
            "files": self.files,
            "project_id": stack.project_id,
            "stack_user_project_id": stack.project_id,
            "tags": stack.tags,
        }


def export_stack(site: Site, top: Stack) -> Json:
    sources, stacks = Sources.of(site, top), family(site.store, top, site.limits.nesting_depth, whole=True)
    records = defaultdict(list)
    for record in current_records(site.store, stacks):
        records[record.stack_id].append(record)

    def of_resource(record: Record) -> Json:
        secrets = set(secret_texts([stacks[record.stack_id].parameters, record.properties, record.metadata]))
        data = {key: _sealed_if_secret(site, top.project_id, value, secrets) for key, value in record.data.items()}
        ids: Json = {MADE: record.made} if record.made else {}
        if record.hides_id and record.physical_id:
            ids = {key: _sealed(site, top.project_id, value) for key, value in (ids | {ID: record.physical_id}).items()}
        own = {
            "name": record.name,
            "resource_id": record.shown_id,
            "type": record.type,
            "action": record.action,
            "status": record.status,
            "metadata": masked(record.metadata),
            "resource_data": data | ids,
        }
        nested = stacks.get(record.physical_id or "") if record.is_nested else None
        return own | of_stack(nested) if nested else own

    def of_stack(stack: Stack) -> Json:
        # The files are the root's, and a group of 1,000 members need not repeat them.
        files: Json = {} if stack is top else {"files": {}}
        resources = {record.name: of_resource(record) for record in records[stack.id]}
        return sources.description(stack) | files | {"resources": resources}

    return of_stack(top)


def _sealed_if_secret(site: Site, project_id: str, value: Value, secrets: set[str]) -> Value:
    """Masking would spoil the data for adoption, so what repeats a secret goes out encrypted."""
    texts = (str(leaf) for leaf in leaves(value))
    if not has_secret(value) and not (secrets and any(redact(text, secrets) != text for text in texts)):
        return value
    return _sealed(site, project_id, value)


def _sealed(site: Site, project_id: str, value: Value) -> Json:
    return {SEALED: base64.b64encode(site.store.sealer.seal({SEALED: project_id, "value": value})).decode()}


def unsealed(site: Site, project_id: str, data: Value) -> Value:
    """Abandon data with what `export_stack` sealed for this project opened again."""
    if not isinstance(data, dict):
        return data
    if SEALED not in data:
        return {key: unsealed(site, project_id, value) for key, value in data.items()}
    try:
        opened = site.store.sealer.open(base64.b64decode(data[SEALED]))
    except (StoreError, ValueError, TypeError):
        opened = {}
    if opened.get(SEALED) != project_id:
        raise Refused(f'Invalid adopt data: a "{SEALED}" value was sealed by another installation or project')
    return opened["value"]


def snapshot_data(site: Site, stack: Stack, snapshot: Snapshot) -> Json:
    resources = {
        address: {"name": address, "type": each["implementation"], "resource_data": masked(each["saved"])}
        for address, each in snapshot.resources.items()
    }
    state = {"action": "SNAPSHOT", "status": snapshot.status, "resources": resources}
    return Sources.of(site, stack, snapshot.revision_id).description(stack) | state
