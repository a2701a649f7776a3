"""Everything that describes a stack: a template, its files, environments and parameter values."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, field, replace
from functools import cached_property, partial
from typing import NotRequired, TypeAlias, TypedDict
from urllib.parse import urljoin

from msgspec import structs

from calor.classes import dataclass
from calor.template.diagnostics import Invalid, MissingFile, Place, Problems, Source
from calor.template.environment import Environment
from calor.template.job_runner import JobRunner
from calor.template.layers import SourceDocument as SourceDocument
from calor.template.layers import names_in
from calor.template.limits import Limits
from calor.template.loading import check_size, load
from calor.template.outline import declared_types
from calor.template.parameters import check_default
from calor.template.redaction import words_in
from calor.template.registry import TEMPLATE_SUFFIXES
from calor.template.template import Template, parse_template
from calor.template.values import MASK, Json, Unknown, Value
from calor.template.versions import HOT, NEWEST, VERSION_KEYS

# The file name that the planner gives a template passed as a property. Its text may come from a hidden value.
INLINE = re.compile(r"inline-[0-9a-f]{16}\.yaml")
# For a document's name and text: the text that the user has before them, which has masks in place of hidden values.
ShownTexts: TypeAlias = Mapping[tuple[str, str], str]


class StoredBundle(TypedDict):
    """The fields of a `Bundle`. The template and each layer hold those of a `SourceDocument`."""

    template: Json
    files: dict[str, str]
    layers: list[Json]
    amendments: list[int]
    cleared: dict[str, int]
    merged_as: NotRequired[dict[str, dict[str, str]]]
    overrides: NotRequired[dict[str, Json]]
    takeover: NotRequired[bool]  # The bundle was read from a running Heat.


@dataclass(frozen=True)
class Override:
    """What an update of a nested stack itself gave it, in place of what its parent's template gives."""

    bundle: Bundle
    # True after `--existing`: the parent's parameters, files and environment apply beneath the bundle's.
    inherits: bool
    has_template: bool  # False if the template is still the one that the parent generates, as for a group.


@dataclass(frozen=True)
class Bundle:
    """The inputs as the user gave them. `layers` are environments and parameter values, and later ones win."""

    template: SourceDocument
    files: dict[str, str] = field(default_factory=dict, repr=False)
    layers: tuple[SourceDocument, ...] = ()
    # The index in `layers` at which each later `--existing` update begins.
    amendments: tuple[int, ...] = ()
    # The parameters that an update has reset to their defaults, or dropped from the template. Each maps to the number
    # of layers that existed at the time: its values in those layers are ignored.
    cleared: dict[str, int] = field(default_factory=dict)
    # For the layers of earlier requests, by index: the types that their merged parameters had at the time. A merge
    # depends on the type, which a later template may change.
    merged_as: dict[str, dict[str, str]] = field(default_factory=dict)
    # By the nested stack's address. `amended` drops them, as an update of the parent does in Heat.
    overrides: dict[str, Override] = field(default_factory=dict)

    @property
    def secret_names(self) -> set[str]:
        """The parameters that were given as secrets. They are hidden, whatever the template says."""
        return names_in(self.layers, "secrets")

    @property
    def unknown_names(self) -> set[str]:
        return names_in(self.layers, "unknowns")

    def amended(self, update: Bundle, cleared: Iterable[str], limits: Limits) -> Bundle:
        """This bundle with an update laid over it, as `--existing` asks."""
        layers, amendments, merged_as = self.layers, self.amendments, self.merged_as
        files = self.files | update.files
        if layers and (update.template != self.template or files != self.files):
            # The layers will be read with other templates from now on, so record what the present ones made of them.
            present = Program(self, limits)
            cleared, merged_as = [*cleared, *sorted(present.dropped)], present.merged_as
        # Each `--existing` update adds a layer, so an autoscaler's updates would add layers without end. To prevent
        # that, merge the last two stored layers if both hold only parameter values. The new update's layer is not
        # merged yet, since an undeclared parameter is an error in it, but is ignored in older layers.
        last = len(layers) - 1
        if last > 0 and _are_like_values(layers[-2:]) and all(count < last for count in self.cleared.values()):
            values = {
                k: v for layer in layers[-2:] if isinstance(layer.content, dict) for k, v in layer.content.items()
            }
            layers = (*layers[:-2], replace(layers[-1], content=values))
            amendments = tuple(count for count in amendments if count < last)
        added = (layer for layer in update.layers if layer.content or layer.kind != "values")
        dropped = self.cleared | dict.fromkeys(cleared, len(layers))
        amendments = tuple(sorted({*amendments, len(layers)}))
        return Bundle(update.template, files, (*layers, *added), amendments, dropped, merged_as)

    def to_json(self) -> StoredBundle:
        stored: StoredBundle = {
            "template": vars(self.template),
            "files": self.files,
            "layers": [asdict(layer) for layer in self.layers],
            "amendments": list(self.amendments),
            "cleared": self.cleared,
            "merged_as": self.merged_as,
        }
        if self.overrides:
            stored["overrides"] = {
                address: {**vars(each), "bundle": each.bundle.to_json()} for address, each in self.overrides.items()
            }
        return stored

    @classmethod
    def from_json(cls, data: StoredBundle) -> Bundle:
        layers = tuple(SourceDocument(**layer) for layer in data["layers"])
        history = tuple(data["amendments"]), data["cleared"], data.get("merged_as", {})
        overrides = {
            address: Override(cls.from_json(each["bundle"]), each["inherits"], each["has_template"])
            for address, each in data.get("overrides", {}).items()
        }
        return cls(SourceDocument(**data["template"]), data["files"], layers, *history, overrides)


def _are_like_values(layers: tuple[SourceDocument, ...]) -> bool:
    first = layers[0]
    return first.kind != "document" and all((each.name, each.kind) == (first.name, first.kind) for each in layers)


def locate(name: str, relative_to: str) -> str:
    """The full name of a file that another file mentions."""
    if "://" in name or "://" in relative_to:
        try:
            return urljoin(relative_to, name)
        except ValueError:
            return name  # No file has such a name, so the caller reports it as missing.
    return posixpath.normpath(posixpath.join(posixpath.dirname(relative_to), name))


def mentioned_files(data: Value, at: Place) -> Iterator[tuple[str, Place, bool]]:
    """Each file that a template names: the name, its place in the template, and whether it is used as a template."""
    steps = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for step, item in steps:
        if isinstance(item, dict | list):
            yield from mentioned_files(item, at / step)
        elif isinstance(item, str) and step == "get_file":
            yield item, at / step, False
        elif isinstance(item, str) and item.endswith(TEMPLATE_SUFFIXES):
            in_chain = at.path[-2:] == ("properties", "resources")
            if step in ("type", "Type") or in_chain:
                yield item, at / step, True


class Program:
    """The parsed form of a `Bundle`.

    Evaluating changes it, since nested templates are parsed on first use. So call `copy` before evaluating.
    """

    def __init__(
        self, bundle: Bundle, limits: Limits, outer: Program | None = None, shown: ShownTexts | None = None
    ) -> None:
        """`outer` is for an override that inherits: the program of the nested stack's parent.

        Diagnostics name and quote the lines of the texts in `shown`.
        """
        self._shown = shown or {}
        self.bundle: Bundle = replace(bundle, files=outer.bundle.files | bundle.files) if outer else bundle
        self.limits: Limits = limits
        self.problems, self._jobs = Problems(), JobRunner(limits)
        self.templates: dict[str, Template | None] = {}
        self.root = self._template(bundle.template)
        if self.root and (secrets := bundle.secret_names & self.root.parameters.keys()):
            hidden = {name: structs.replace(self.root.parameters[name], hidden=True) for name in secrets}
            self.root = replace(self.root, parameters=self.root.parameters | hidden)
        self.environment = Environment()
        self.dropped: set[str] = set()  # the parameters that earlier requests gave, and the template no longer has
        self.merged_as: dict[str, dict[str, str]] = {}  # as in `Bundle`, but for every layer
        declared = self.root.parameters if self.root else {}
        for index, layer in enumerate(bundle.layers):
            data, at = self._read(layer, "environment")
            if layer.kind == "unknowns":
                self.environment.override(dict.fromkeys(data or {}, Unknown(layer.name)), at)
            elif layer.kind != "document":
                self.environment.override(data or {}, at)
            else:
                self.environment.add(data or {}, at, partial(self._merge_type, str(index)), self.problems)
            dropped = [name for name, count in bundle.cleared.items() if count == index + 1]
            if index + 1 in bundle.amendments:
                undeclared = self.environment.parameters.keys() - declared.keys()
                self.dropped |= undeclared
                dropped += undeclared
                self.environment.reset_merging()
            for name in dropped:
                self.environment.parameters.pop(name, None)
        if outer:
            defaults = outer.environment.parameter_defaults | self.environment.parameter_defaults
            self.environment.parameter_defaults = defaults
        if self.root:
            self._review(self.root)
        self.overrides: dict[tuple[str, ...], Program] = {}
        for address, each in sorted(bundle.overrides.items()):
            path = tuple(address.split("/"))
            self.overrides[path] = Program(each.bundle, limits, self.at(path) if each.inherits else None)

    def at(self, path: Sequence[str]) -> Program:
        """The program that has the files and the environment of the stack at this address."""
        for depth in range(len(path) if self.overrides else 0, 0, -1):
            if own := self.overrides.get(tuple(path[:depth])):
                return own
        return self

    def _merge_type(self, layer: str, name: str) -> str | None:
        """The type by which a layer's value is merged. As in Heat, the root template's beats a nested template's."""
        own = self.root.parameters.get(name) if self.root else None
        type = self.bundle.merged_as.get(layer, {}).get(name) or (own.type if own else self._nested_types.get(name))
        if type:
            self.merged_as.setdefault(layer, {})[name] = type
        return type

    @cached_property
    def _nested_types(self) -> dict[str, str]:
        """The types of the parameters of all the templates among the files, whether or not they are used."""
        texts = (text for text in self.bundle.files.values() if any(key in text for key in VERSION_KEYS))
        templates = (load(Source("", text), Problems(), self.limits) or {} for text in texts)
        return {name: type for each in templates for name, type in declared_types(each).items()}

    def copy(self) -> Program:
        """A copy to which files, nested templates and their diagnostics can be added without changing this one."""
        other = object.__new__(Program)
        other.__dict__ |= self.__dict__
        other.bundle = replace(self.bundle, files=dict(self.bundle.files))
        other.templates, other.problems = dict(self.templates), self.problems.copy()
        other.overrides = {path: each.copy() for path, each in self.overrides.items()}
        return other

    @cached_property
    def authored(self) -> set[str]:
        """The words written in the user's templates, except hidden defaults. Messages need not mask these words."""
        files = (text for name, text in self.bundle.files.items() if not INLINE.fullmatch(name))
        templates = [text for text in files if any(key in text for key in VERSION_KEYS)]
        defaults = [each.default for each in self.root.parameters.values() if each.hidden] if self.root else []
        return words_in([self.root and self.root.data, templates]) - words_in(defaults)

    def _read(self, document: SourceDocument, what: str, is_hidden: bool = False) -> tuple[Json | None, Place]:
        if isinstance(document.content, str):
            source = Source(document.name, document.content, is_environment=what == "environment")
            if not is_hidden and (shown := self._shown.get((document.name, document.content))):
                return self._read_behind(source, replace(source, text=shown), what)
            if is_hidden:
                source.hidden_words.update(words_in(document.content) - self.authored)
            data = load(source, self.problems, self.limits, what)
            # Mask the parsed words too: escape sequences can make them differ from the words of the raw text.
            if is_hidden:
                source.hidden_words.update(words_in(data) - self.authored)
            return data, Place(source)
        at = Place(Source(document.name))
        try:
            check_size(document.content, self.limits)
        except Invalid as error:
            self.problems.invalid(error, at)
            return None, at
        return document.content, at

    def _read_behind(self, written: Source, shown: Source, what: str) -> tuple[Json | None, Place]:
        """Take the values from one text, and the places from its masked form."""
        found = Problems()
        data = load(written, found, self.limits, what)
        if any(found) and load(shown, self.problems, self.limits, what) is not None and data is None:
            self.problems.extend(structs.replace(each, at=Place(shown)) for each in found)
        return data, Place(shown)

    def _template(self, document: SourceDocument, is_hidden: bool = False) -> Template | None:
        data, at = self._read(document, "template", is_hidden)
        return None if data is None else parse_template(data, at, self.problems, self._jobs)

    def _review(self, template: Template) -> None:
        """Check the defaults of a template's parameters, now that the environments are known."""
        for name, parameter in template.parameters.items():
            # Skip a default that `parameter_defaults` replaces, since it may be a deliberately invalid placeholder.
            replacement = self.environment.parameter_defaults.get(name)
            if replacement is None or replacement.value is None:
                at = parameter.at / template.version.keyword("default")
                is_masked = self._shown and (node := at.source.node_at(at.path)) and node.value == MASK
                checked = structs.replace(parameter, hidden=True) if is_masked else parameter
                check_default(checked, at, self.problems, self._jobs)

    def reported(self, at: Place) -> bool:
        return any(diagnostic.at == at and diagnostic.severity == "error" for diagnostic in self.problems)

    def find(self, name: str, at: Place) -> str | None:
        """The key in `bundle.files` of a file that is mentioned at `at`; None if the file is missing."""
        return next((key for key in (name, locate(name, at.source.name)) if key in self.bundle.files), None)

    def file(self, name: str, at: Place) -> str:
        if (key := self.find(name, at)) is None:
            raise MissingFile(name, f'No content found in the "files" section for get_file path: {name}')
        return self.bundle.files[key]

    def nested(self, name: str, at: Place, is_hidden: bool = False) -> Template | None:
        """A template that is used as a type; None if its errors have been reported."""
        if (key := self.find(name, at)) is None:
            raise MissingFile(name, f'Could not fetch remote template "{name}": it is not among the files')
        if key not in self.templates:
            self.templates[key] = template = self._template(SourceDocument(key, self.bundle.files[key]), is_hidden)
            if template:
                self._review(template)
        return self.templates[key]


EMPTY = Bundle(SourceDocument("", {HOT: NEWEST.date}))
