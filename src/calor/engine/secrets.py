"""The secrets of a root stack, as texts to strike from what clouds and guests say."""

import base64
import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from calor.model import State
from calor.template.hidden import LONG
from calor.template.redaction import redact
from calor.template.values import MASK, Secret, hidden_keys, secret_texts
from calor.types import guests
from calor.types.contract import ResourceType
from calor.types.schema import Prop

_KEY = re.compile(r"[0-9a-f]{40}")
_LONG_WORD = re.compile(rf"""[^\s'"`]{{{LONG},}}""")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")
# Signed URLs, Swift's temporary URLs, Nova's console URLs, passwords in URLs, and guests' tokens.
_BY_SHAPE = re.compile(
    r"(?P<kept>(?:[?&;]|%3F|%26)(?:X-Amz-)?(?:Signature|temp_url_sig|token)(?:=|%3D))[\w%+/=:.-]+"
    r"""|(?P<user>://[^/\s:@"\\]+:)[^/\s@"\\]+(?=@)"""
    rf"|{re.escape(guests.TOKEN_PREFIX)}[\w.-]+"
)


def stored_secrets(state: State, catalog: Mapping[str, ResourceType]) -> Iterator[str]:
    yield from state.hidden.anywhere
    for stack in state.stacks.values():
        yield from secret_texts(stack.parameters)
    for record in state.records.values():
        yield from secret_texts(
            [record.spec.properties, record.progress.pending, record.spec.metadata, record.observed.reference]
        )
        if found := catalog.get(record.implementation):
            # A map also holds plain words, such as the stack's name, and no cloud is sent one unmarked.
            names = (name for name, attr in found.attributes.items() if attr.secret and attr.kind != "map")
            yield from secret_texts(Secret([record.observed.attributes.get(name) for name in names]))


def secret_keys(catalog: Mapping[str, ResourceType]) -> set[str]:
    """The names of the properties, and of the keys inside them, that any type keeps secret."""

    def among(properties: Mapping[str, Prop]) -> Iterator[str]:
        for name, prop in properties.items():
            yield from [name] if prop.secret else among(prop.keys or {})

    return {name for each in catalog.values() for name in among(each.properties)}


def with_lines(secrets: Iterable[str]) -> Iterator[str]:
    """A script may print a key line by line."""
    for secret in secrets:
        yield secret
        yield from (line.strip() for line in secret.splitlines() if len(line.strip()) > 7)


def guest_keys(state: State) -> set[str]:
    """The keys and passwords that calor derives for guests."""
    notes = (record.notes.data for record in state.records.values() if guests.has_credential(record.notes.data))
    return {derive(data) for data in notes for derive in (guests.secret_key, guests.password, guests.temp_url_key)}


def without_keys(text: str, keys: Collection[str]) -> str:
    return _KEY.sub(lambda found: MASK if found[0] in keys else found[0], text)


def without_signatures(text: str) -> str:
    """Strikes the credentials that their shape gives away, whoever issued them. A JSON text stays valid."""
    return _BY_SHAPE.sub(lambda found: (found["kept"] or found["user"] or "") + MASK, text)


def without_secrets(text: str, state: State, catalog: Mapping[str, ResourceType]) -> str:
    """A message from a cloud or a guest, which may repeat a secret whole, in part or in base64."""
    secrets = set(stored_secrets(state, catalog))
    # Most keys of a hidden map are plain words, such as `password`.
    keys = (each for each in hidden_keys(state.root.parameters) if len(each) >= LONG and not each.isalpha())
    text = without_signatures(redact(text, [*secrets, *keys]))
    text = without_keys(text, guest_keys(state)) if _KEY.search(text) else text
    # A property that is made from a secret also holds ids and plain words, so only parameters count in part.
    given = [each for each in secret_texts(state.root.parameters) if len(each) > LONG]

    def shown(found: re.Match[str]) -> str:
        word = found[0].rstrip(".,:;)")
        is_part = len(word) >= LONG and not word.isalpha() and any(word in each for each in given)
        is_encoded = any(redact(decoded, secrets) != decoded for decoded in _decoded(word))
        return MASK + found[0][len(word) :] if is_part or is_encoded else found[0]

    return _LONG_WORD.sub(shown, text)


def _decoded(word: str) -> Iterator[str]:
    """The text that a word holds in base64, even if its end is cut off."""
    if _BASE64.fullmatch(word):
        digits = word.rstrip("=")
        with contextlib.suppress(ValueError):
            yield base64.b64decode(digits[: len(digits) - (len(digits) % 4 == 1)] + "==").decode()
