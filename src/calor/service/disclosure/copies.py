"""Masking secrets that one resource sent to the cloud, and that come back unmarked in another's attributes.

For example, a server's `addresses` includes its networks and subnets, with their names and tags.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from functools import cached_property

from calor.engine.installation import Installation
from calor.model import Record, State
from calor.service.sources import Sources
from calor.store.queries import records_with_ids
from calor.template.hidden import LONG
from calor.template.redaction import redact, without, words_in
from calor.template.values import MASK, Json, Value, has_secret, hidden_keys, leaves, secret_texts
from calor.template.versions import VERSION_KEYS

SHORTEST = 4  # Shorter texts are not masked, since they would also match harmless values such as counts.
_LONGEST_WORD = 15
_ID = re.compile(r"[0-9a-f-]{32,36}")


def is_distinctive(text: str) -> bool:
    """Whether a text is unlikely to appear anywhere by chance."""
    return len(text) >= LONG and (len(text) > _LONGEST_WORD or not text.isalpha())


def _scalars(value: Value) -> set[str]:
    return {str(leaf) for leaf in leaves(value) if isinstance(leaf, str | int | float) and not isinstance(leaf, bool)}


def _items(spelling: str) -> set[str]:
    """Return the scalars in a hidden value that is stored as text, and may have been a list or a map."""
    if spelling.startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            return _scalars(json.loads(spelling))
    return {spelling, *map(str.strip, spelling.split(","))}


class CloudCopies:
    """Masks the cloud's copies of one root stack's secrets. Methods block on the database."""

    def __init__(self, installation: Installation, state: State) -> None:
        self._installation, self._state = installation, state

    def redacted(self, value: Value, of_object: frozenset[str] = frozenset()) -> Value:
        """Return `value` with secrets masked. `of_object` has the secrets of the cloud object that contains it."""
        if isinstance(value, dict):
            fields: set[str] = set()
            if isinstance(id := value.get("id"), str) and id in self._objects:
                fields, of_object = self._objects[id]
            return {
                self._key(key): MASK if key in fields and item else self.redacted(item, of_object)
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self.redacted(item, of_object) for item in value]
        if value is None or isinstance(value, bool):
            return value
        whole, anywhere, words = self._texts
        if (text := str(value)) in whole or text in of_object:
            return MASK
        return value if (safe := without(words, redact(text, anywhere))) == text else safe

    def _key(self, key: str) -> str:
        whole, anywhere, _ = self._texts
        return MASK if key in whole and key in self._read_keys else redact(key, anywhere)

    def _is_in_cloud(self, record: Record) -> bool:
        return bool(getattr(self._installation.catalog.get(record.implementation), "service", None))

    @cached_property
    def _own(self) -> list[Record]:
        return list(filter(self._is_in_cloud, self._state.records.values()))

    @cached_property
    def _read(self) -> set[str]:
        """All scalars in the stack's stored attributes, and their top-level keys."""
        return _scalars([each.observed.attributes for each in self._own]) | self._read_keys

    @cached_property
    def _read_keys(self) -> set[str]:
        """The top-level keys of attributes that are maps.

        These may be secret names, as a server's `addresses` is keyed by network name. Deeper keys are just field names.
        """
        return {
            key
            for each in self._own
            for value in each.observed.attributes.values()
            if isinstance(value, dict)
            for key in value
        }

    @cached_property
    def _senders(self) -> list[tuple[Record, Json]]:
        """The records that put a secret in a field that the cloud shows, such as a name, each with those properties.

        This includes records of other stacks whose objects this stack refers to.
        """
        mentioned = self._read | _scalars([each.spec.properties for each in self._own])
        ids = set(filter(_ID.fullmatch, mentioned)) - {each.physical_id for each in self._own}
        others = records_with_ids(self._installation.store, self._state.root, sorted(ids)) if ids else []
        records = filter(self._is_in_cloud, [*self._own, *others])
        return [(record, sent) for record in records if (sent := dict(self._sent_by(record)))]

    def _sent_by(self, record: Record) -> Iterator[tuple[str, Value]]:
        schema = self._installation.catalog[record.implementation].properties
        for name, prop in schema.items():
            values = [record.spec.properties.get(name), (record.progress.pending or {}).get(name)]
            if not prop.secret and has_secret(values):
                yield name, values

    @cached_property
    def _objects(self) -> dict[str, tuple[set[str], frozenset[str]]]:
        """Maps a cloud object's id to the names of the fields that were given secrets, and the texts of those secrets.

        Such a field is masked entirely: the cloud may reformat the value, so searching for the text could miss it.
        """
        found = {}
        for record, sent in self._senders:
            schema = self._installation.catalog[record.implementation].properties
            fields = {schema[name].sent_as or name for name in sent}
            found[record.physical_id or ""] = fields, frozenset(secret_texts(sent))
        return found

    @cached_property
    def _texts(self) -> tuple[set[str], set[str], set[str]]:
        """Secret texts to match as a whole value, as a substring and as a word.

        These catch values that an output has extracted from an object's document.
        """
        sent = [props for _, props in self._senders]
        texts = {each for text in secret_texts(sent) for each in (text, text.lower())}
        texts.update(filter(is_distinctive, hidden_keys(sent)))
        # Include the hidden values of past revisions, since a stored attribute may predate the current value.
        kept = self._read & texts.union(*map(_items, self._state.hidden.texts))
        texts = {each for each in texts | kept if len(each) >= SHORTEST or (each in kept and each[:1].isalpha())}
        if not texts:
            return set(), set(), set()
        # Don't mask a text that readers can see anyway, as in the template. Seeing it masked in one place and plain in
        # another would tell them what the secret is.
        public = self._public()
        texts -= _scalars(public)
        spelt = "\n".join(_scalars(public))
        anywhere = {each for each in texts if is_distinctive(each) and each not in spelt}
        return texts, anywhere, (texts & kept) - words_in(public)

    def _public(self) -> list[Value]:
        root = self._state.root
        sources = Sources.of(self._installation, root)
        nested = (sources.parsed(text) for text in sources.files.values() if any(key in text for key in VERSION_KEYS))
        return [
            [
                part
                for each in (sources.template(root), *nested)
                for key, part in each.items()
                if key.lower() != "parameters"
            ],
            [each["value"] for each in root.parameters.values() if not has_secret(each["value"])],
            [[each.name, each.shown_id] for each in self._state.records.values()],
        ]
