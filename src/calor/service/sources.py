"""A stack's template, environment and files, with the values of hidden parameters masked. These all block."""

from __future__ import annotations

import json
from functools import cached_property

from calor.engine.installation import Installation
from calor.model import Stack, format_address
from calor.store.store import Store
from calor.template.bundle import EMPTY, INLINE, Bundle, Program
from calor.template.diagnostics import Problems, Source
from calor.template.environment import Given
from calor.template.hidden import NONE_HIDDEN, VALUE_SECTIONS, HiddenValues
from calor.template.loading import load
from calor.template.outline import declarations, is_hidden, passed_on, sources_by_key
from calor.template.quoting import may_declare_hidden, shown_name
from calor.template.redaction import redact
from calor.template.values import MASK, Json, Value, masked
from calor.template.versions import VERSION_KEYS, may_be_template


class Sources:
    """The sources of one revision. Templates are returned as written, including hidden parameters' defaults."""

    def __init__(self, program: Program, store: Store | None = None, ever_hidden: HiddenValues = NONE_HIDDEN) -> None:
        self.program, self.store, self.ever_hidden = program, store, ever_hidden
        self._of_root = program
        self._nested: dict[str, Json] = {}  # by text, since a group's members all have the same template

    @classmethod
    def of(cls, installation: Installation, stack: Stack, revision_id: str | None = None) -> Sources:
        store = installation.store
        root = store.get(store.stacks, stack.root_id) if stack.parent_id else stack
        revision = store.get(store.revisions, revision_id or (root.revision_id if root else None))
        program = Program(Bundle.from_json(revision.bundle) if revision else EMPTY, installation.limits)
        sources = cls(program, store, store.hidden_values(stack.root_id))
        if program.overrides and (whole := store.get(store.stacks, stack.id)):  # The caller's may lack its path.
            sources.program = program.at(whole.path)
        return sources

    def parsed(self, text: str) -> Json:
        return load(Source("", text), Problems(), self.program.limits) or {}

    @cached_property
    def hidden(self) -> set[str]:
        """The names of the parameters that the root template or any nested template declares hidden."""
        root, files = self.program.root, self.program.bundle.files.values()
        templates = [root.data if root else {}, *(self.parsed(text) for text in files if may_declare_hidden(text))]
        return {name for template in templates for name, each in declarations(template).items() if is_hidden(each)}

    @cached_property
    def templates(self) -> list[Json]:
        root, files = self.program.root, self.program.bundle.files.values()
        return [root.data if root else {}, *map(self.parsed, filter(may_be_template, files))]

    def passed_to(self, keys: set[str]) -> set[str]:
        """Return the parameters that any template passes to a property whose name is in `keys`."""
        return passed_on(list(map(sources_by_key, self.templates)), keys)

    def _hides(self, section: str, name: str, value: Value) -> bool:
        declared = self.program.root.parameters if self.program.root else {}
        if self.ever_hidden.covers(name, value):
            return True
        if section == "parameter_defaults":
            return name in self.hidden
        # Mask the value of a parameter that is no longer declared, since it may have been hidden.
        return name not in declared or declared[name].hidden

    def template(self, stack: Stack) -> Json:
        if isinstance(stack.template, dict):
            return stack.template
        if stack.parent_id:
            program = self._of_root.at(stack.path)
            override = self._of_root.bundle.overrides.get(format_address(tuple(stack.path)))
            if override and override.has_template and program.root:
                return program.root.data
            text = program.bundle.files.get(stack.template or "", "")
            is_shown = not INLINE.fullmatch(stack.template or "") or self._was_given_openly(stack, text)
            if is_shown and text not in self._nested:
                self._nested[text] = self.parsed(text)
            return self._nested[text] if is_shown else {"description": MASK}
        return self.program.root.data if self.program.root else {}

    def _was_given_openly(self, stack: Stack, text: str) -> bool:
        holder = self.store.record_of(stack.project_id, stack.id) if self.store else None
        return bool(
            holder and text in (holder.spec.properties.get("template"), (holder.progress.pending or {}).get("template"))
        )

    def environment(self, stack: Stack | None = None) -> Json:
        if not (stack and stack.parent_id):
            return dict(self._root_environment)
        passed = {name: each["value"] for name, each in stack.parameters.items() if each["origin_kind"] == "parent"}
        return self._root_environment | {"parameters": masked(passed)}

    @cached_property
    def _root_environment(self) -> Json:
        environment = self.program.environment

        def shown(section: str, values: dict[str, Given]) -> Json:
            return {
                self._name(name, given.value): MASK if self._hides(section, name, given.value) else given.value
                for name, given in values.items()
            }

        registry = environment.registry.to_json()
        if self.program.root:
            for definition in self.program.root.resources.values():
                if definition.type in self.program.bundle.files:
                    registry.setdefault(definition.type, definition.type)
        return {
            "parameters": shown("parameters", environment.parameters),
            "parameter_defaults": shown("parameter_defaults", environment.parameter_defaults),
            "resource_registry": registry,
            "event_sinks": [sink.value for sink in environment.event_sinks],
        }

    def _name(self, name: str, value: Value) -> str:
        """Return a parameter's name, masked if it may be a secret.

        A typo in an environment can turn a secret into a key. A name that a template mentions is safe to show.
        """
        if (shown := shown_name(name, value)) == name:
            return name
        bundle = self.program.bundle
        templates = (text for text in bundle.files.values() if any(key in text for key in VERSION_KEYS))
        return name if any(name in text for text in (str(bundle.template.content), *templates)) else shown

    @cached_property
    def files(self) -> Json:
        # A nested stack that was updated by itself may inherit the environment files of the stacks around it.
        programs = (self._of_root, *self._of_root.overrides.values())
        layers = {layer.name for program in programs for layer in program.bundle.layers}
        given = {name: text for name, text in self.program.bundle.files.items() if not INLINE.fullmatch(name)}
        return {name: self._safe(text, name in layers) for name, text in given.items()}

    def _safe(self, text: str, is_layer: bool) -> str:
        """Return a file's text, with hidden values masked if the file is an environment."""
        may_hold_one = is_layer or any(name in text for name in (*self.hidden, *self.ever_hidden.by_name))
        data = self.parsed(text) if may_hold_one else {}
        if any(key in data for key in VERSION_KEYS):
            return text

        def hides(section: str, name: str, value: Value) -> bool:
            return name in self.hidden or (
                self._hides(section, name, value) if is_layer else self.ever_hidden.covers(name, value)
            )

        safe = {
            section: {
                self._name(name, value): MASK if hides(section, name, value) else value
                for name, value in data[section].items()
            }
            for section in VALUE_SECTIONS
            if isinstance(data.get(section), dict)
        }
        # If a secret appears anywhere in an environment's text, even in a YAML comment, the text cannot be shown as
        # written. It is then rewritten as JSON, which drops the comments.
        is_clean = data | safe == data and not (is_layer and redact(text, self.ever_hidden.anywhere) != text)
        return text if is_clean else json.dumps(data | safe, indent=2)

    def description(self, stack: Stack) -> Json:
        """Return the stack in the format of Heat's abandon data, without the resources."""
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
