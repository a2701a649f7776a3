"""The values that a stack's hidden parameters have ever held. They stay masked even if `hidden` is removed later."""

from __future__ import annotations

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import field, replace
from functools import cached_property

from calor.classes import dataclass
from calor.template.bundle import Bundle, Program, SourceDocument
from calor.template.outline import bare, declarations, is_hidden, limits_for, parsed
from calor.template.quoting import may_declare_hidden
from calor.template.values import Json, Value, is_known, leaves, reveal
from calor.template.versions import VERSION_KEYS

VALUE_SECTIONS = ("parameters", "parameter_defaults")
# The least length of a hidden text that is recognised anywhere. A shorter one too often matches by chance.
LONG = 8


def _forms(value: Value) -> list[str]:
    """The texts by which to recognise a value: first the whole value, then each of its long items.

    The whole value is normalised, so that `a,b` from a flag and `[a, b]` from a file give the same text.
    """
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, str) and "," in value:  # The text may be a comma-delimited list.
        return [value, *(item for each in value.split(",") if len(item := each.strip()) >= LONG)]
    if not isinstance(value, dict | list):
        return [str(value).lower() if str(value) in ("True", "False") else str(value)]
    is_flat = isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)
    whole = ",".join(map(str, value)) if is_flat else json.dumps(value, sort_keys=True)
    return [whole, *(text for leaf in leaves(value) if len(text := str(leaf)) >= LONG)]


@dataclass(frozen=True)
class HiddenValues:
    # Maps a parameter's name to the text forms of the values that it has held while hidden.
    by_name: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # Values of at least `LONG` characters that only hidden parameters have held. They stay hidden even if they are
    # later given to a parameter with another name.
    anywhere: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.by_name)

    def __or__(self, other: HiddenValues) -> HiddenValues:
        joined = {name: texts.union(self.by_name.get(name, ())) for name, texts in other.by_name.items()}
        return HiddenValues({**self.by_name, **joined}, self.anywhere | other.anywhere)

    def covers(self, name: str, value: Value) -> bool:
        """Whether a value that is given for a parameter has been hidden."""
        if not self.by_name or value is None or not is_known(value):
            return False
        forms = _forms(reveal(value))
        return not self.by_name.get(name, frozenset()).isdisjoint(forms) or self._is_repeated_in(forms[0])

    def _is_repeated_in(self, text: str) -> bool:
        return len(text) >= LONG and any(each in text for each in self.anywhere)

    @cached_property
    def texts(self) -> frozenset[str]:
        return frozenset().union(*self.by_name.values())

    def to_json(self) -> Json:
        return {
            "by_name": {name: sorted(each) for name, each in self.by_name.items()},
            "anywhere": sorted(self.anywhere),
        }

    @classmethod
    def from_json(cls, data: Json) -> HiddenValues:
        return cls({name: frozenset(each) for name, each in data["by_name"].items()}, frozenset(data["anywhere"]))


NONE_HIDDEN = HiddenValues()


def hidden_in(bundle: Bundle) -> HiddenValues:
    """Every value that a bundle gives for a hidden parameter, even in an unused template or if it is overridden."""
    found = _hidden_in(bundle)
    # An override may give values for the parameters of the templates that it inherits.
    files = dict(bundle.files)
    for _, each in sorted(bundle.overrides.items()):
        files |= {f"{len(files)} {name}": text for name, text in each.bundle.files.items()}
        found |= _hidden_in(replace(each.bundle, files=files))
    return found


def _hidden_in(bundle: Bundle) -> HiddenValues:
    nested = [parsed(text) for text in bundle.files.values() if may_declare_hidden(text)]
    if not (nested or bundle.secret_names or may_declare_hidden(str(bundle.template.content))):
        return NONE_HIDDEN
    root = parsed(bundle.template.content)
    by_name, wholes, in_the_open = defaultdict[str, set[str]](set), set[str](), list[str]()
    for name, value, hides in _given(bundle, root, nested):
        if value is None:
            continue
        forms = _forms(value)
        if hides:
            by_name[name].update(forms)
            wholes.add(forms[0])
        else:
            in_the_open.append(forms[0])
    anywhere = (text for text in wholes if len(text) >= LONG and not any(text in each for each in in_the_open))
    return HiddenValues({name: frozenset(texts) for name, texts in by_name.items()}, frozenset(anywhere))


def _given(bundle: Bundle, root: Json, nested: list[Json]) -> Iterator[tuple[str, Value, bool]]:
    """Each parameter's name and value, wherever one is written, and whether it is hidden there."""
    declared = [pair for template in (root, *nested) for pair in declarations(template).items()]
    yield from ((name, each.get("default", each.get("Default")), is_hidden(each)) for name, each in declared)
    names = {name for name, each in declared if is_hidden(each)} | bundle.secret_names
    open_at_root = {name for name, each in declarations(root).items() if not is_hidden(each)} - bundle.secret_names
    hidden = {"parameters": names - open_at_root, "parameter_defaults": names}
    if names:
        for environment in _environments(bundle, root, names):
            for key in VALUE_SECTIONS:
                if isinstance(values := environment.get(key), dict):
                    yield from ((name, value, name in hidden[key]) for name, value in values.items())


def _environments(bundle: Bundle, root: Json, names: set[str]) -> Iterator[Json]:
    """Each layer, each file that may be an environment, and what the layers give when they are merged."""
    layers = tuple(replace(layer, content=parsed(layer.content)) for layer in bundle.layers)
    yield from (parsed(each.content) if each.kind == "document" else {"parameters": each.content} for each in layers)
    for text in bundle.files.values():
        if "parameter" in text and any(name in text for name in names) and not any(key in text for key in VERSION_KEYS):
            yield parsed(text)
    outlined = replace(bundle, template=SourceDocument("", bare(root)), layers=layers)
    merged = Program(outlined, limits_for(*(each.content for each in layers), *bundle.files.values())).environment
    yield {key: {name: each.value for name, each in getattr(merged, key).items()} for key in VALUE_SECTIONS}
