"""Reading a template, and all the files that it refers to, from the user's disk or from URLs."""

from __future__ import annotations

import base64
import json
import os.path
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from calor.service.decoding import to_text
from calor.template.bundle import SourceDocument, locate, mentioned_files
from calor.template.diagnostics import ANYWHERE, NOWHERE, Diagnostic, Place, Problems, Source, did_you_mean
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.registry import TEMPLATE_SUFFIXES, Registry
from calor.template.values import Json
from calor.template.versions import VERSION_KEYS


class Gatherer:
    """Collects files under their absolute paths or URLs. Read errors are added to `problems`."""

    def __init__(self, limits: Limits) -> None:
        self.limits, self.problems = limits, Problems()
        self.files: dict[str, str] = {}
        self._followed: set[str] = set()
        self._unreadable: set[str] = set()  # names of the files already reported as unreadable
        self._absent: dict[str, str] = {}  # maps a `type` value that matches no file to a hint
        self._written: dict[tuple[str, str], Place] = {}  # by the names of a layer and of a parameter in it

    def template(self, path: str, at: Place = NOWHERE) -> SourceDocument | None:
        """`at` is where the path is written, if that is in a file."""
        document = self.document(path, at)
        if document:
            self._follow_template(document.name, str(document.content))
        return document

    def environments(self, paths: Sequence[str], at: Place = NOWHERE) -> list[SourceDocument]:
        documents = [document for path in paths if (document := self.document(path, at))]
        for document in documents:
            source = Source(document.name, str(document.content), is_environment=True)
            # Ignore errors here. They are reported when the environment is parsed for planning.
            section = (load(source, Problems(), self.limits) or {}).get("resource_registry")
            if isinstance(section, dict):
                for target in Registry().merged(section, Place(source) / "resource_registry", Problems()).files():
                    self._include(target.name, target.at, is_template=True)
        return documents

    def text(self, path: str, at: Place = NOWHERE) -> str | None:
        """Return a file's content, for use as a parameter's value."""
        data = self._bytes(_full_name(path), at)
        return None if data is None else _as_data(data)

    def attribute(self, layer: str, parameter: str, at: Place) -> None:
        """Say where a layer's parameter is written, since a flat map has no lines for a diagnostic to name."""
        if at.source.text:
            self._written[layer, parameter] = at

    def with_own_errors(self, diagnostics: Iterable[Json]) -> list[Json]:
        """Merge the read errors into a plan's diagnostics. A missing file is reported only once, with its cause."""
        merged = [each.to_json() for each in self.problems]
        for each in diagnostics:
            name = each.get("missing_file")
            if name in self._unreadable:
                continue
            if name in self._absent:
                each = {**each, "message": f"Cannot read {name}: No such file", "hint": self._absent[name] or None}
            merged.append(self._placed(each))
        return list({json.dumps(each): each for each in merged}.values())

    def _placed(self, diagnostic: Json) -> Json:
        if (at := self._written.get((diagnostic["file"], diagnostic["path"]))) is None:
            return diagnostic
        place = Diagnostic("", "", at).to_json()
        return diagnostic | {key: place[key] for key in ("file", "line", "column", "path", "text")}

    def document(self, path: str, at: Place = NOWHERE) -> SourceDocument | None:
        """A file's text, without the files that it refers to."""
        name = _full_name(path)
        text = self._source(name, at)
        return None if text is None else SourceDocument(name, text)

    def _source(self, name: str, at: Place) -> str | None:
        data = self._bytes(name, at)
        try:
            return None if data is None else to_text(data)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            place = Place(Source(name, to_text(error.object, "replace"), {ANYWHERE}), position=(line, 1))
            self.problems.error("encoding", "This file is not UTF-8 or UTF-16", place, "save it as UTF-8")
            return None

    def _follow_template(self, name: str, text: str) -> None:
        # Skip the slow parse if the text cannot refer to a file. A backslash escape could hide a reference.
        if not any(sign in text for sign in ("get_file", "\\", *TEMPLATE_SUFFIXES)):
            return
        source = Source(name, text)
        for mentioned, at, is_template in mentioned_files(load(source, Problems(), self.limits), Place(source)):
            self._include(mentioned, at, is_template)

    def _is_template(self, text: str) -> bool:
        keys = [key for key in VERSION_KEYS if key in text]
        return bool(keys and (load(Source("", text), Problems(), self.limits) or {}).keys() & keys)

    def _include(self, mentioned: str, at: Place, is_template: bool) -> None:
        name = locate(mentioned, at.source.name)
        if name in self._followed or (name in self.files and not is_template):
            return
        if not is_template:
            if (data := self._bytes(name, at)) is not None:
                self.files[name] = content = _as_data(data)
                if self._is_template(content):  # A template read with get_file, as for OS::Heat::Stack, has files too.
                    self._followed.add(name)
                    self._follow_template(name, content)
            else:
                self._unreadable |= {mentioned, name}
        elif "://" in name or os.path.exists(name) or at.path[:1] == ("resource_registry",):
            self._followed.add(name)
            if (text := self._source(name, at)) is not None:
                self.files[name] = text
                self._follow_template(name, text)
            else:
                self._unreadable |= {mentioned, name}
        else:
            # A missing file is not an error yet. An environment may map this `type` to something else, or the `type`
            # key may be part of some data rather than of a resource.
            self._absent[mentioned] = _similar_file(name)

    def _bytes(self, name: str, at: Place) -> bytes | None:
        limit, hint = self.limits.template_bytes, ""
        try:
            if name.startswith(("http://", "https://")):
                from calor.service.local.download import download  # aiohttp is slow to import

                data = download(name, limit + 1)
            else:
                with open(unquote(urlsplit(name).path) if name.startswith("file://") else name, "rb") as file:
                    data = file.read(limit + 1)
        except (OSError, ValueError) as error:
            if isinstance(error, FileNotFoundError):
                hint = _similar_file(name)
            cause = getattr(error, "strerror", None) or error
            self.problems.error("missing-file", f"Cannot read {name}: {cause}", at, hint)
            return None
        if len(data) > limit:
            self.problems.error("limit", f"{name} is larger than the limit of {limit} bytes", at)
            return None
        return data


def _similar_file(name: str) -> str:
    try:
        return did_you_mean(Path(name).name, os.listdir(Path(name).parent))
    except (OSError, ValueError):
        return ""


def _full_name(path: str) -> str:
    return path if "://" in path else Path(os.path.abspath(path)).as_posix()


def _as_data(data: bytes) -> str:
    """Encode a file as Heat's client does: UTF-8 as it is, and anything else in base64."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.encodebytes(data).decode()
