"""Which values in a stack's documents are masked for everyone: those of hidden parameters."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

from calor.template.bundle import Bundle
from calor.template.documents import Path, text_of
from calor.template.environment import SECTIONS
from calor.template.hidden import VALUE_SECTIONS, HiddenValues
from calor.template.masking import Masked, inline_templates
from calor.template.outline import declarations, is_hidden, parsed
from calor.template.quoting import is_name, may_declare_hidden, may_give
from calor.template.values import MASK, Json, Value
from calor.template.versions import VERSION_KEYS, may_be_template

_MOST_INLINE_LEVELS = 5


def has_values(data: Json) -> bool:
    """Whether a file is a template or an environment, as opposed to other YAML."""
    return any(key in data for key in VERSION_KEYS) or any(isinstance(data.get(key), dict) for key in VALUE_SECTIONS)


def _mentions_hiding(text: str) -> bool:
    """Unlike `may_declare_hidden`, this also finds a declaration in an escaped text."""
    return "hidden" in text or "NoEcho" in text


class Secrecy:
    """Masks the documents of one bundle. `also_hides` takes a parameter's name and value, and masks more."""

    def __init__(
        self, bundle: Bundle, ever_hidden: HiddenValues, also_hides: Callable[[str, Value], bool] | None = None
    ) -> None:
        self._bundle, self._ever_hidden, self._also_hides = bundle, ever_hidden, also_hides
        self.parsed = cache(parsed)

    @cached_property
    def root(self) -> Json:
        content = self._bundle.template.content
        return self.parsed(content) if isinstance(content, str) else content

    @cached_property
    def _names(self) -> set[str]:
        """The parameters that any template hides, and those that were given as secrets."""
        templates = [self.root, *map(self.parsed, filter(may_declare_hidden, self._bundle.files.values()))]
        hidden = {name for each in templates for name, declared in declarations(each).items() if is_hidden(declared)}
        return hidden | self._bundle.secret_names

    @property
    def _has_secrets(self) -> bool:
        return bool(self._ever_hidden or self._names)

    def _is_covered(self, name: str, value: Value) -> bool:
        return self._ever_hidden.covers(name, value) or bool(self._also_hides and self._also_hides(name, value))

    def template(self, content: str | Json, level: int = 0) -> Masked:
        """`level` counts the templates that this one is written in."""
        text, data = text_of(content), self.parsed(content) if isinstance(content, str) else content
        if not data or level > _MOST_INLINE_LEVELS:  # Its hidden defaults cannot be found.
            return Masked.whole(text) if may_declare_hidden(text) and "default" in text.lower() else Masked(text, text)
        inside = inline_templates(data) if self._ever_hidden or _mentions_hiding(text) else ()
        inline = {path: found for path, each in inside if (found := self.template(each, level + 1)).text != each}
        paths = {
            (section, name, key)
            for name, declared in declarations(data).items()
            for section in ("parameters", "Parameters")
            for key in ("default", "Default")
            if key in declared and (is_hidden(declared) or self._is_covered(name, declared[key]))
        }
        # A password that is a plain word may be in a comment by chance, where a mask would give it away.
        secrets = [each for each in self._ever_hidden.anywhere if not each.isalpha()]
        return Masked.of(text, data, paths, inline).without_in_comments(secrets)

    def environment(self, content: str | Json, is_layer: bool = True) -> Masked:
        text = text_of(content)
        if not (self._has_secrets or self._also_hides):
            return Masked(text, text)
        data = self.parsed(content) if isinstance(content, str) else content
        sections = {key: data[key] for key in VALUE_SECTIONS if isinstance(data.get(key), dict)}
        paths: set[Path] = {(key, name) for key in VALUE_SECTIONS for name in self._names}
        for key, values in sections.items():
            paths.update((key, name) for name, value in values.items() if self._is_covered(name, value))
        if is_layer and self._has_secrets:  # A parameter that the template has dropped may have been hidden.
            dropped = sections.get("parameters", {}).keys() - declarations(self.root).keys()
            paths.update(("parameters", name) for name in dropped)
        named = {key: self._without_fragments(values, text) for key, values in sections.items()}
        # Other YAML has `parameters` too, with keys of any form.
        if named != sections and (is_layer or data.keys() <= SECTIONS.keys()):
            return replace(Masked.of(text_of(data | named), data | named, paths), written=text)
        return Masked.of(text, data, paths).without_in_comments(self._ever_hidden.anywhere)

    def _without_fragments(self, values: Json, text: str) -> Json:
        """Mask the keys that a typo may have made of a secret, as in `{pw:abc}` or `{pw: ab,c}`."""

        def is_fragment(name: str, value: Value) -> bool:
            is_key = value is not None or re.search(rf"""{re.escape(name)}["']?\s*:""", text)
            return self._has_secrets and not (is_name(name) and is_key) and name not in self._declared

        kept = {name: value for name, value in values.items() if not is_fragment(name, value)}
        return kept if len(kept) == len(values) else kept | {MASK: None}

    @cached_property
    def _declared(self) -> set[str]:
        texts = filter(may_be_template, self._bundle.files.values())
        return {name for each in (self.root, *map(self.parsed, texts)) for name in declarations(each)}

    def file(self, text: str) -> Masked:
        """A nested template, an environment that is not in use, or any other file, which is left as it is."""
        if not ("parameter" in text.lower() and (self._has_secrets or self._also_hides or _mentions_hiding(text))):
            return Masked(text, text)
        if not (data := self.parsed(text)):
            if may_give(text, {*self._names, *self._ever_hidden.by_name}) and not may_be_template(text):
                return Masked.whole(text)
            return self.template(text) if may_be_template(text) else Masked(text, text)
        if data.keys() & VERSION_KEYS:
            return self.template(text)
        return self.environment(text, False) if has_values(data) else Masked(text, text)
