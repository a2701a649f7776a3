"""Masking a stack's secrets in the messages of an operation, at a cost that does not grow with the stack."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from calor.engine.secrets import RootSecrets, said_secrets, secrets_of, without_secrets
from calor.model import Record, State
from calor.template.redaction import SHORT, spellings
from calor.template.values import Value, secret_texts
from calor.types.contract import ResourceType


class _Texts:
    """A set of secrets that can be searched for all at once."""

    def __init__(self) -> None:
        self.short: set[str] = set()
        self._long: set[str] = set()
        self._by_length = defaultdict[int, dict[str, str]](dict)  # maps each spelling of a long secret to the secret
        self._unspelt: list[str] = []

    def add(self, secrets: Iterable[str]) -> None:
        for secret in secrets:
            if len(secret) <= SHORT:
                self.short.add(secret)
            elif secret not in self._long:
                self._long.add(secret)
                self._unspelt.append(secret)

    def long_in(self, text: str) -> set[str]:
        while self._unspelt:
            for spelling in spellings(secret := self._unspelt.pop()):
                # One secret may be another's spelling. Masking either one masks that text.
                self._by_length[len(spelling)][spelling] = secret
        found = set[str]()
        for length, spelt in self._by_length.items():
            places = range(len(text) - length + 1)
            tried = spelt if len(spelt) <= len(places) else spelt.keys() & (text[at : at + length] for at in places)
            found.update(spelt[each] for each in tried if each in text)
        return found


class Masker:
    """Knows every secret that the stack has held since the masker was first used."""

    def __init__(self, state: State, catalog: Mapping[str, ResourceType]) -> None:
        self._state, self._catalog, self._changed = state, catalog, state.watch()
        self._texts, self._root = _Texts(), RootSecrets.of(state.root.parameters)
        self._texts.add(state.hidden.anywhere)

    def masked(self, text: str, about: Record | None, said: Value = None) -> str:
        """Mask a message, which may be about a record, and may quote what a guest `said`."""
        self._catch_up()
        own = secrets_of(about, self._catalog) if about else ()
        secrets = {*said_secrets(self._texts.short, said), *own}
        return without_secrets(text, lambda part: secrets | self._texts.long_in(part), self._root, self._state)

    def masked_own(self, text: str, about: Record) -> str:
        """Mask a text that a type made from this record's values alone."""
        self._catch_up()
        secrets = {*self._state.hidden.anywhere, *secrets_of(about, self._catalog)}
        return without_secrets(text, lambda _: secrets, self._root, self._state)

    def _catch_up(self) -> None:
        state = self._state
        if state.root.id in self._changed:
            self._root = RootSecrets.of(state.root.parameters)
        while self._changed:
            if record := state.records.get(id := self._changed.pop()):
                self._texts.add(secrets_of(record, self._catalog))
            elif stack := state.stacks.get(id):
                self._texts.add(secret_texts(stack.parameters))
