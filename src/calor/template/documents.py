"""A bundle as the named documents that a person reads and edits."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
from typing import TypeAlias

import yaml

from calor.classes import dataclass
from calor.template.bundle import INLINE, Bundle, SourceDocument
from calor.template.diagnostics import NOWHERE, Problems
from calor.template.hidden import VALUE_SECTIONS
from calor.template.outline import parsed
from calor.template.registry import Registry
from calor.template.values import MASK, Json, Value

Path: TypeAlias = tuple[str | int, ...]
# Outside double quotes, these characters are read as something else, or draw a warning.
_NEEDS_ESCAPES = re.compile("[\r\x85\u2028\u2029\ufeff]|^[\n ]*\t|^[“”„‘’]")


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Value) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = '"' if text == MASK or _NEEDS_ESCAPES.search(text) else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def text_of(content: str | Json) -> str:
    """A document's text. One that arrived already parsed is written as YAML with the same meaning."""
    if isinstance(content, str):
        return content
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def template_name(name: str) -> str:
    return name or "template"


def environment_name(name: str) -> str:
    return name or "environment"


@dataclass(frozen=True)
class Documents:
    template: SourceDocument
    environments: dict[str, str | Json]  # in order; later ones win
    files: dict[str, str]  # without the environments

    @classmethod
    def of(cls, bundle: Bundle) -> Documents:
        found = ((name, _whole(bundle, index)) for name, index in newest_copies(bundle).items())
        environments = {name: content for name, content in found if content != {}}
        files = {name: text for name, text in bundle.files.items() if not INLINE.fullmatch(name)}
        template = SourceDocument(template_name(bundle.template.name), bundle.template.content)
        return cls(template, environments, {name: text for name, text in files.items() if name not in environments})


def _copies(bundle: Bundle) -> list[tuple[str, int]]:
    layers = enumerate(bundle.layers)
    return [(environment_name(layer.name), index) for index, layer in layers if layer.kind == "document"]


def newest_copies(bundle: Bundle) -> dict[str, int]:
    """The index of each environment's last layer, in order. Each `--existing` update that gives it adds a copy."""
    return dict(sorted(dict(_copies(bundle)).items(), key=lambda each: each[1]))


def _whole(bundle: Bundle, index: int) -> str | Json:
    """An environment's content. Clients send a parsed one in instalments, so that includes what earlier ones gave."""
    content = bundle.layers[index].content
    if isinstance(content, str) or not (entries := left_over(bundle, index)):
        return content
    whole = copy.deepcopy(content)
    for path, value in entries.items():
        if path[0] == "event_sinks":
            whole["event_sinks"] = [*(whole.get("event_sinks") or ()), value]
            continue
        holder = whole
        for step in map(str, path[:-1]):
            holder[step] = holder.get(step) or {}
            holder = holder[step]
        holder[str(path[-1])] = value
    return whole


def left_over(bundle: Bundle, index: int) -> dict[Path, Value]:
    """The entries that earlier copies of an environment still give, since no layer up to this copy replaces them."""
    name = environment_name(bundle.layers[index].name)
    earlier = {each for other, each in _copies(bundle) if other == name and each < index}
    found, replaced = dict[Path, Value](), set[Path]()
    for each in range(index, min(earlier) - 1, -1) if earlier else ():
        layer = bundle.layers[each]
        data: Json = parsed(layer.content) if layer.kind == "document" else {"parameters": layer.content}
        if each in earlier:
            registry = Registry().merged(data.get("resource_registry") or {}, NOWHERE, Problems())  # applies `base_url`
            for path, value in _entries(data | {"resource_registry": registry.to_json()}):
                is_cleared = path[0] == "parameters" and bundle.cleared.get(str(path[1]), 0) > each
                is_replaced = any(path[:length] in replaced for length in range(2, len(path) + 1))
                if value is not None and not (is_cleared or is_replaced):
                    found[path] = value
        replaced.update(path for path, _ in _entries(data))
    return found


def _entries(environment: Json) -> Iterator[tuple[Path, Value]]:
    """The parts of an environment that a later one replaces whole."""
    for section in VALUE_SECTIONS:
        yield from (((section, name), value) for name, value in (environment.get(section) or {}).items())
    yield from ((("event_sinks", str(sink)), sink) for sink in environment.get("event_sinks") or ())
    yield from _leaves(("resource_registry",), environment.get("resource_registry") or {})


def _leaves(path: Path, value: Value) -> Iterator[tuple[Path, Value]]:
    if isinstance(value, dict):
        yield from (leaf for key, item in value.items() for leaf in _leaves((*path, key), item))
    else:
        yield path, value
