"""Masking a stack's secrets in messages that come from the cloud or from servers."""

import base64
import contextlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from calor.model import Record, State
from calor.template.hidden import LONG
from calor.template.redaction import SHORT, redact
from calor.template.values import MASK, Secret, Value, hidden_keys, reveal, secret_texts
from calor.types import guests
from calor.types.contract import ResourceType
from calor.types.properties import secret_names

_KEY = re.compile(r"[0-9a-f]{40}")
_LONG_WORD = re.compile(rf"""[^\s'"`]{{{LONG},}}""")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")
# Signed URLs, Swift's temporary URLs, Nova's console URLs, passwords in URLs, and guests' tokens.
_BY_SHAPE = re.compile(
    r"(?P<kept>(?:[?&;]|%3F|%26)(?:X-Amz-)?(?:Signature|temp_url_sig|token)(?:=|%3D))[\w%+/=:.-]+"
    r"""|(?P<user>://[^/\s:@"\\]+:)[^/\s@"\\]+(?=@)"""
    rf"|{re.escape(guests.TOKEN_PREFIX)}[\w.-]+"
)


def stored_secrets(state: State, catalog: Mapping[str, ResourceType]) -> set[str]:
    found = {*state.hidden.anywhere, *secret_texts([stack.parameters for stack in state.stacks.values()])}
    return found.union(*(secrets_of(record, catalog) for record in state.records.values()))


def long_secrets(state: State, catalog: Mapping[str, ResourceType]) -> set[str]:
    """The texts to mask in any message about the stack."""
    return {text for text in stored_secrets(state, catalog) if len(text) > SHORT}


def said_secrets(short: Iterable[str], said: Value) -> set[str]:
    """The short secrets that a guest `said`.

    A short secret is masked only in a message that quotes it, or that is about a record which holds it. Elsewhere it
    would match by chance, and a mask in a known sentence gives it away.
    """
    words = " ".join(_words(reveal(said)))
    words += " ".join(["", *(text for word in _LONG_WORD.findall(words) for text in _decoded(word))])
    return {text for text in short if redact(words, [text]) != words}


def _words(said: Value) -> Iterator[str]:
    """The keys and values that a guest sent, but for exit codes, which match a short secret only by chance."""
    if isinstance(said, dict):
        for key, value in said.items():
            if not (str(key).endswith("status_code") and str(value).lstrip("-").isdecimal()):
                yield from (str(key), *_words(value))
    elif isinstance(said, list):
        yield from (word for each in said for word in _words(each))
    elif said is not None:
        yield str(said)


def secrets_of(record: Record, catalog: Mapping[str, ResourceType]) -> Iterator[str]:
    yield from secret_texts(
        [record.spec.properties, record.progress.pending, record.spec.metadata, record.observed.reference]
    )
    if found := catalog.get(record.implementation):
        # Skip maps: they also hold ordinary words, such as the stack's name, which must not be masked.
        names = (name for name, attr in found.attributes.items() if attr.secret and attr.kind != "map")
        yield from secret_texts(Secret([record.observed.attributes.get(name) for name in names]))


def secret_keys(catalog: Mapping[str, ResourceType]) -> set[str]:
    """Return the names of all properties and nested keys that any type declares secret."""
    return {name for each in catalog.values() for name in secret_names(each.properties)}


def with_lines(secrets: Iterable[str]) -> Iterator[str]:
    """Yield each secret and each of its longer lines, since a script may print a key line by line."""
    for secret in secrets:
        yield secret
        yield from (line.strip() for line in secret.splitlines() if len(line.strip()) > 7)


def guest_keys(state: State) -> set[str]:
    """Return the keys and passwords that calor derives for software inside the stack's servers."""
    notes = (record.notes.data for record in state.records.values() if guests.has_credential(record.notes.data))
    return {derive(data) for data in notes for derive in (guests.secret_key, guests.password, guests.temp_url_key)}


def without_keys(text: str, keys: Collection[str]) -> str:
    return _KEY.sub(lambda found: MASK if found[0] in keys else found[0], text)


def without_signatures(text: str) -> str:
    """Mask credentials that are recognisable by their format, whoever issued them. Valid JSON stays valid."""
    return _BY_SHAPE.sub(lambda found: (found["kept"] or found["user"] or "") + MASK, text)


class RootSecrets(NamedTuple):
    """What is masked in further ways because it is in a root stack's hidden parameters."""

    keys: list[str]
    texts: list[str]

    @classmethod
    def of(cls, parameters: Value) -> "RootSecrets":
        # In a hidden parameter that is a map, the keys may be secret too. Mask only long keys that are not plain words,
        # since most keys are ordinary, such as `password`.
        keys = [each for each in hidden_keys(parameters) if len(each) >= LONG and not each.isalpha()]
        # A message may quote just part of a secret. Look for such parts only in hidden parameters: a property built
        # from a secret, such as a script, also contains ids and ordinary words that should stay readable.
        return cls(keys, [each for each in secret_texts(parameters) if len(each) > LONG])


def without_secrets(text: str, secrets_in: Callable[[str], Collection[str]], root: RootSecrets, state: State) -> str:
    """Mask the secrets in a message, whether it repeats them whole, in part or in base64.

    `secrets_in` gives at least the secrets that a text has.
    """
    text = without_signatures(redact(text, [*secrets_in(text), *root.keys]))
    text = without_keys(text, guest_keys(state)) if _KEY.search(text) else text

    def shown(found: re.Match[str]) -> str:
        word = found[0].rstrip(".,:;)")
        is_part = len(word) >= LONG and not word.isalpha() and any(word in each for each in root.texts)
        is_encoded = any(redact(decoded, secrets_in(decoded)) != decoded for decoded in _decoded(word))
        return MASK + found[0][len(word) :] if is_part or is_encoded else found[0]

    return _LONG_WORD.sub(shown, text)


def _decoded(word: str) -> Iterator[str]:
    """Yield the text that `word` encodes, if it is base64, even if it is truncated."""
    if _BASE64.fullmatch(word):
        digits = word.rstrip("=")
        with contextlib.suppress(ValueError):
            yield base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==").decode()
