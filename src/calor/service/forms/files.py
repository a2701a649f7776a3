"""The files that a request mentions. They are found without evaluating anything, so no parameter needs a value."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache

from calor.template.bundle import Program, locate, mentioned_files
from calor.template.diagnostics import NOWHERE, Diagnostic, Place, Problems, Source
from calor.template.documents import Documents
from calor.template.loading import load
from calor.template.outline import section
from calor.template.values import Json, Value, leaves
from calor.template.versions import VERSION_KEYS, may_be_template
from calor.types.catalog import Catalog
from calor.types.nesting import NestingType


class Files:
    def __init__(self, program: Program, catalog: Catalog) -> None:
        self._program, self._catalog = program, catalog
        self.read = cache(self._read)
        self._missing: dict[str, bool] = {}  # whether each is data, as opposed to a template
        self._used: set[str] = set()
        self._inline: set[str] = set()  # the templates that are written in properties
        # A document that cannot be read may mention any file.
        self._is_whole = program.root is not None
        self._pending: list[tuple[Json, Place]] = [(program.root.data, program.root.at)] if program.root else []
        for target in program.environment.registry.files():
            self._mention(target.name, target.at, is_template=True)
        for layer in program.bundle.layers:
            data = self.read(layer.content) if isinstance(layer.content, str) else layer.content
            self._is_whole &= data is not None
            self._use_names_in(data, Place(Source(layer.name)))
        given = (*program.environment.parameters.values(), *program.environment.parameter_defaults.values())
        self._values = [each.value for each in given]
        for data, at in self._pending:
            self._follow(data, at)

    def _read(self, text: str) -> Json | None:
        return load(Source("", text), Problems(), self._program.limits)

    def _follow(self, template: Json, at: Place) -> None:
        for name, place, is_template in mentioned_files(template, at):
            if not is_template or self._is_type(name, place, template):
                self._mention(name, place, is_template)
        # A parameter's value may be a file's name too, as for the type of a group's members.
        self._use_names_in([template, self._values], at)
        for text in leaves(section(template, "resources")):
            if isinstance(text, str) and text not in self._inline and may_be_template(text):
                self._inline.add(text)
                self._pending.append((self.read(text) or {}, NOWHERE))

    def _is_type(self, name: str, at: Place, template: Json) -> bool:
        """Whether a `type` key needs this file. An environment may map it, or the key may be part of some data."""
        path = [str(step).lower() for step in at.path]
        if name in self._program.environment.registry.types or path[0] != "resources" or len(path) < 3:
            return False
        holder = section(template, "resources").get(str(at.path[1]))
        declared = holder.get("type", holder.get("Type")) if isinstance(holder, dict) else None
        found = self._catalog.get(str(declared))
        may_nest = found is None or isinstance(found, NestingType)
        return len(path) == 3 or (may_nest and path[2] == "properties")

    def _mention(self, name: str, at: Place, is_template: bool) -> None:
        if (key := self._program.find(name, at)) is None:
            full_name = locate(name, at.source.name)
            self._missing[full_name] = self._missing.get(full_name, True) and not is_template
        else:
            self._is_whole &= not is_template or self.read(self._program.bundle.files[key]) is not None
            self._use(key)

    def _use_names_in(self, data: Value, at: Place) -> None:
        texts = {each for each in leaves(data) if isinstance(each, str)} if self._program.bundle.files else ()
        for key in sorted(filter(None, (self._program.find(each, at) for each in texts))):
            self._use(key)

    def _use(self, key: str) -> None:
        text = self._program.bundle.files[key]
        if key not in self._used and may_be_template(text):
            data = self.read(text)
            self._is_whole &= data is not None
            self._pending += [(data, Place(Source(key)))] if data and data.keys() & VERSION_KEYS else []
        self._used.add(key)

    def missing(self, diagnostics: Iterable[Diagnostic]) -> dict[str, bool]:
        """Whether each absent file is data. A check's `diagnostics` add those whose names are computed."""
        computed = (each for each in diagnostics if each.missing_file)
        found = {
            locate(each.missing_file, each.at.source.name): each.at.path[-1:] == ("get_file",) for each in computed
        }
        return dict(sorted((found | self._missing).items()))

    def unused(self, documents: Documents) -> list[str]:
        return sorted(documents.files.keys() - self._used) if self._is_whole else []
