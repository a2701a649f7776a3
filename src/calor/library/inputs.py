"""From paths, dicts and Python values to the documents that describe a stack."""

from __future__ import annotations

import pathlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from calor.library import arguments
from calor.library.errors import Invalid, UsageError
from calor.service.local.files import Gatherer
from calor.template.bundle import Bundle, SourceDocument, mentioned_files
from calor.template.diagnostics import Place, Problems, Source
from calor.template.limits import Limits
from calor.template.registry import Registry
from calor.template.values import Json

Document: TypeAlias = arguments.Path | Mapping[str, Any]


class Inputs(Gatherer):
    """A call's template, environments and parameters, and the files that they refer to. Raises if one is unreadable."""

    def __init__(self, template: Document | None, environments: object, parameters: object) -> None:
        super().__init__(Limits())
        self.root = None if template is None else self._root(template)
        given = [] if environments is None else arguments.items("environments", environments)
        found = [self._environment(each, index) for index, each in enumerate(given)]
        self.layers = [each for each in found if each]
        # Further checks could report false errors, such as a missing parameter that the file would have set.
        if None in found or (template is not None and self.root is None):
            self.reviewed([])
        if parameters is not None and (values := _values(parameters)):
            self.layers.append(SourceDocument("parameters", values, "values"))

    def bundle(self) -> Bundle:
        if self.root is None:
            raise UsageError("template must be a path or a dict")
        return Bundle(self.root, self.files, tuple(self.layers))

    def reviewed(self, found: Iterable[Json]) -> list[Json]:
        """All the diagnostics, in order. Raises `Invalid` if any is an error."""
        diagnostics = self.with_own_errors(found)
        diagnostics.sort(key=lambda each: (each["file"] or "", each["line"] or 0, each["column"] or 0))
        if any(each["severity"] == "error" for each in diagnostics):
            raise Invalid.of(diagnostics)
        return diagnostics

    def _root(self, given: Document) -> SourceDocument | None:
        if not isinstance(given, Mapping):
            return self.template(arguments.path("template", given))
        content, name = arguments.plain("template", given, 3), _in_working_folder("<template>")
        for mentioned, at, is_template in mentioned_files(content, Place(Source(name))):
            self._include(mentioned, at, is_template)
        return SourceDocument(name, content)

    def _environment(self, given: object, index: int) -> SourceDocument | None:
        argument = f"environments[{index}]"
        if not isinstance(given, Mapping):
            return next(iter(self.environments([arguments.path(argument, given)])), None)
        content, name = arguments.plain(argument, given, 2), _in_working_folder(f"<{argument}>")
        if isinstance(section := content.get("resource_registry"), dict):
            for target in Registry().merged(section, Place(Source(name)) / "resource_registry", Problems()).files():
                self._include(target.name, target.at, is_template=True)
        return SourceDocument(name, content)


def _in_working_folder(name: str) -> str:
    """A dict's name, from which its files are found. Relative names could be taken for a nested template's files."""
    return (pathlib.Path.cwd() / name).as_posix()


def _values(parameters: object) -> Json:
    if not isinstance(parameters, Mapping):
        raise UsageError("parameters must be a dict")
    values = arguments.plain("parameters", parameters, 1)
    # `os.environ.get` gives None for a missing secret, which would silently bring the default back.
    if empty := next((name for name, value in values.items() if value is None), None):
        raise UsageError(f"parameters[{empty!r}] is None. Give it a value, or leave it out.")
    return values
