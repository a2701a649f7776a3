"""A stack's template, environment and files as read-only users see them. These all block."""

import json
from collections.abc import Mapping
from functools import cached_property

from calor.engine.secrets import secret_keys
from calor.model import Stack
from calor.service.disclosure.stack_secrets import StackSecrets
from calor.service.sources import Sources
from calor.template.hidden import VALUE_SECTIONS
from calor.template.outline import GIVING, declarations, is_hidden
from calor.template.quoting import may_declare_hidden, may_give
from calor.template.values import MASK, Json, Value
from calor.template.versions import VERSION_KEYS, may_be_template
from calor.types.contract import ResourceType

_REFERENCES = {"get_param", "get_attr", "get_resource", "get_file", "Ref", "Fn::GetAtt"}


def _only_references(value: Value) -> Value:
    """Mask the literals in an expression, and keep references such as `get_param`."""
    if isinstance(value, dict):
        is_reference = len(value) == 1 and value.keys() <= _REFERENCES
        return value if is_reference else {key: _only_references(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_only_references, value))
    return None if value is None else MASK


def _is_template_text(value: Value) -> bool:
    return isinstance(value, str) and may_be_template(value)


class PublicSources(Sources):
    """`Sources` that also mask hidden defaults, secrets written literally in resources, and webhook URLs."""

    def __init__(self, whole: Sources, secrets: StackSecrets, catalog: Mapping[str, ResourceType]) -> None:
        super().__init__(whole.program, whole.store, whole.ever_hidden)
        self._whole, self._secrets, self._catalog = whole, secrets, catalog

    @cached_property
    def _secret_keys(self) -> set[str]:
        return self._whole.hidden | secret_keys(self._catalog)

    @cached_property
    def _passed_on(self) -> set[str]:
        """The parameters that are passed to a secret property.

        These are secret even if they are not declared hidden.
        """
        return self._whole.passed_to(self._secret_keys)

    def properties(self, given: Json) -> Value:
        """Mask a resource's properties, including nested definitions such as a group's member definition."""
        return self._secrets.redacted(self._inside(given, "properties"))

    def template(self, stack: Stack) -> Json:
        data = self._template(self._whole.template(stack))
        is_generated = isinstance(stack.template, dict)
        shown: Json = (self._secrets.redacted if is_generated else self._secrets.redacted_source)(data)
        return shown

    def _template(self, data: Json) -> Json:
        declared = {name: self._declaration(name, each) for name, each in declarations(data).items()}
        return {
            key: value | declared if key.lower() == "parameters" and declared else self._inside(value, key)
            for key, value in data.items()
        }

    def _declaration(self, name: str, declaration: Json) -> Json:
        def shown(default: Value) -> Value:
            is_secret = is_hidden(declaration) or name in self._passed_on
            if default is not None and (is_secret or self.ever_hidden.covers(name, default)):
                return MASK
            return self._inside(default)

        return declaration | {key: shown(declaration[key]) for key in ("default", "Default") if key in declaration}

    def _inside(self, value: Value, key: str = "") -> Value:
        if isinstance(value, dict):
            return {
                name: _only_references(item)
                if key in GIVING and name in self._secret_keys
                else self._inside(item, name)
                for name, item in value.items()
            }
        if isinstance(value, list):
            return [self._inside(item) for item in value]
        if key in self._secret_keys and value is not None:
            return MASK
        return self._template_text(value) if _is_template_text(value) else value

    def _template_text(self, text: str) -> str:
        if not (data := self.parsed(text)):
            # The text does not parse, so its hidden defaults cannot be found.
            return MASK if may_declare_hidden(text) else text
        return text if (safe := self._template(data)) == data else json.dumps(safe, indent=2)

    def environment(self, stack: Stack | None = None) -> Json:
        mask = self._secrets.redacted if stack and stack.parent_id else self._secrets.redacted_source
        shown: Json = mask(self._environment(self._whole.environment(stack)))
        return shown

    def _environment(self, data: Json) -> Json:
        shown = {
            key: {name: MASK if name in self._passed_on else self._inside(value) for name, value in data[key].items()}
            for key in VALUE_SECTIONS
            if isinstance(data.get(key), dict)
        }
        # A webhook's URL is a credential: anyone who has it can post to it.
        sinks = data.get("event_sinks")
        if sinks and isinstance(sinks, list):
            return data | shown | {"event_sinks": [{"type": "webhook", "target": MASK} for _ in sinks]}
        return data | shown

    @cached_property
    def files(self) -> Json:
        return {name: self.file(text) for name, text in self._whole.files.items()}

    def file(self, text: str) -> str:
        mask = self._secrets.redacted_source
        data = self.parsed(text) if any(key in text for key in (*VERSION_KEYS, "parameter", "event_sinks")) else {}
        if not data and may_be_template(text):
            return str(mask(self._template_text(text)))
        if not data:
            return MASK if may_give(text, {*self._whole.hidden, *self.ever_hidden.by_name}) else str(mask(text))
        safe = mask(self._template(data) if data.keys() & VERSION_KEYS else self._environment(data))
        return str(mask(text)) if safe == data else json.dumps(safe, indent=2)
