"""Masking a stack's unmarked secrets: those that a server echoed, or that a template's author wrote literally.

Only texts known to have leaked in one of these ways are masked. Masking every secret everywhere would reveal weak ones:
a reader who sees part of `/wordpress/index.php` masked has learned the password.
"""

import json
from collections.abc import Iterator
from functools import cached_property

from calor.engine.installation import Installation
from calor.engine.secrets import guest_keys, secret_keys, stored_secrets, with_lines, without_keys
from calor.model import Record, State
from calor.resources.heat.configs import Config
from calor.resources.software.handles import HANDLES
from calor.service.disclosure.copies import SHORTEST, CloudCopies, is_distinctive
from calor.service.disclosure.software import STATUS_CODE, SoftwareMarks
from calor.service.disclosure.written import written_passwords
from calor.service.sources import Sources
from calor.template.hidden import LONG
from calor.template.redaction import redact
from calor.template.values import MASK, Secret, Value, conceal, has_secret, leaves, reveal, secret_texts
from calor.types import guests
from calor.types.properties import secret_entries
from calor.types.software import deployment_of, is_config, is_deployed


def _texts(value: Value) -> Iterator[str]:
    """Yield every scalar and map key in `value` as text."""
    if isinstance(value, dict):
        yield from value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _said_by_guests(record: Record) -> Iterator[str]:
    reports = [deployment_of(record.notes.data).get("output_values") or {}]
    if record.implementation in HANDLES:
        reports += guests.stored_metadata(record.notes.data).values()
    return _texts([list(each.values()) for each in reports])


class StackSecrets:
    """Masks one root stack's unmarked secrets. Methods block on the database."""

    def __init__(self, installation: Installation, state: State) -> None:
        self.state, self._installation, self._catalog = state, installation, installation.catalog
        self.software = SoftwareMarks(installation.store, state)
        self._copies = CloudCopies(installation, state)

    def redacted(self, value: Value) -> Value:
        """Mask a computed value, such as an output or an attribute."""
        whole, parts = self._literal_secrets | self._reported[0], self._in_any_text | self._reported[1]
        return self._copies.redacted(_redacted(value, whole, parts, self._keys))

    def redacted_source(self, value: Value) -> Value:
        """Mask a part of a template, an environment or a file."""
        return _redacted(value, self._literal_secrets, self._in_any_text, self._keys)

    @cached_property
    def _keys(self) -> set[str]:
        return guest_keys(self.state)

    @cached_property
    def _in_any_text(self) -> set[str]:
        hidden = self.state.hidden
        return {text for text in (*hidden.anywhere, *self._literal_secrets) if is_distinctive(text)}

    @cached_property
    def _literal_secrets(self) -> set[str]:
        """Literal values that are passed to a secret property, or to a nested stack's hidden parameter."""
        parameters = [each for stack in self.state.stacks.values() for each in stack.parameters.values()]
        passed = [each["value"] for each in parameters if each["origin_kind"] == "parent"]
        for record in self.state.records.values():
            schema = found.properties if (found := self._catalog.get(record.implementation)) else {}
            for props in (record.spec.properties, record.progress.pending or {}):
                stated = ((value, schema[name]) for name, value in props.items() if name in schema)
                passed += [value if prop.secret else secret_entries(value, prop) for value, prop in stated]
        # Some resources may have no record yet, so search the templates too.
        if (root := self.state.root).state not in ("CREATE_COMPLETE", "UPDATE_COMPLETE") or root.left_out:
            sources = Sources.of(self._installation, root)
            names = sources.passed_to(sources.hidden | secret_keys(self._catalog)) & root.parameters.keys()
            passed += [conceal(root.parameters[name]["value"]) for name in names]
        passed += map(Secret, written_passwords(self._installation, root))
        hidden = secret_texts([each["value"] for each in parameters if each["origin_kind"] != "parent"])
        scalars = [leaf for leaf in leaves(passed) if isinstance(leaf, Secret) and isinstance(leaf.value, str | int)]
        return {text for text in secret_texts(scalars) if len(text) >= SHORTEST} - set(hidden)

    @cached_property
    def _reported(self) -> tuple[set[str], set[str]]:
        """Secret texts in servers' signals and in configs: those to match as a whole value, and as a substring."""
        records = self.state.records.values()
        closed = {text for record in records for text in self._secret_texts(record)}
        said = {text for record in records for text in _said_by_guests(record)}
        secrets = {*with_lines(stored_secrets(self.state, self._catalog)), *self.state.hidden.texts} if said else ()
        everything = "\n".join(said)
        echoed = {each for each in secrets if len(each) >= SHORTEST and redact(everything, [each]) != everything}
        # If a guest's message contains a secret, mask the whole message. An attribute may hold it in escaped form,
        # where a search for the secret alone would fail.
        closed.update(text for text in said if redact(text, echoed) != text)
        closed = {each for text in closed for each in (text, text.strip()) if len(each) >= SHORTEST}
        # A short text is too common to mask wherever it appears. Match it only in JSON quotes, which is how a signal
        # appears in a wait condition's `data` attribute.
        parts = {text if len(text) >= LONG else json.dumps(text) for text in closed}
        return closed, parts.union(filter(is_distinctive, echoed))

    def _secret_texts(self, record: Record) -> Iterator[str]:
        if is_deployed(record.notes.data):
            reported = dict(deployment_of(record.notes.data).get("output_values") or {})
            reported.pop(STATUS_CODE, None)
            if reported and self.software.was_given_secrets(record):
                yield from secret_texts(Secret(list(reported.values())))
        elif isinstance(self._catalog.get(record.implementation), Config):
            is_own = is_config(record.notes.data)
            if not is_own or (has_secret(self.software.config(record)["config"]) and "parts" in record.spec.properties):
                yield from secret_texts(Secret(reveal(record.observed.attributes.get("config"))))


def _redacted(value: Value, whole: set[str], parts: set[str], keys: set[str]) -> Value:
    if isinstance(value, dict):
        return {redact(key, parts): _redacted(item, whole, parts, keys) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, whole, parts, keys) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if (text := str(value)) in whole:
        return MASK
    return value if (safe := without_keys(redact(text, parts), keys)) == text else safe
