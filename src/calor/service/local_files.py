"""Gathering a template and all that it mentions from the user's own disk."""

from __future__ import annotations

import base64
import json
import os.path
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from calor.template.bundle import Document, locate, mentioned_files
from calor.template.diagnostics import NOWHERE, Place, Problems, Source, did_you_mean
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.registry import Registry

_FETCH_TIMEOUT_S = 30


class Gatherer:
    """Files are named by their full paths or URLs. What cannot be read is reported to `problems`."""

    def __init__(self, limits: Limits) -> None:
        self.limits, self.problems = limits, Problems()
        self.files: dict[str, str] = {}
        self._followed: set[str] = set()

    def template(self, path: str) -> Document | None:
        document = self._document(path)
        if document:
            self._follow_template(document.name, str(document.content))
        return document

    def environments(self, paths: Sequence[str]) -> list[Document]:
        documents = [document for path in paths if (document := self._document(path))]
        for document in documents:
            source = Source(document.name, str(document.content))
            # Mistakes in it are reported when it is parsed for use.
            section = (load(source, Problems(), self.limits) or {}).get("resource_registry")
            if isinstance(section, dict):
                for target in Registry().merged(section, Place(source) / "resource_registry", Problems()).files():
                    self._include(target.name, target.at, is_template=True)
        return documents

    def text(self, path: str) -> str | None:
        """The content of a file that is a parameter's value."""
        data = self._bytes(_full_name(path), NOWHERE)
        return None if data is None else _as_data(data)

    def _document(self, path: str) -> Document | None:
        name = _full_name(path)
        text = self._source(name, NOWHERE)
        return None if text is None else Document(name, text)

    def _source(self, name: str, at: Place) -> str | None:
        data = self._bytes(name, at)
        try:
            return None if data is None else data.decode(json.detect_encoding(data))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            place = Place(Source(name, error.object.decode(errors="replace")), position=(line, 1))
            self.problems.error("encoding", "This file is not UTF-8 or UTF-16", place, "save it as UTF-8")
            return None

    def _follow_template(self, name: str, text: str) -> None:
        source = Source(name, text)
        for mentioned, at, is_template in mentioned_files(load(source, Problems(), self.limits), Place(source)):
            self._include(mentioned, at, is_template)

    def _include(self, mentioned: str, at: Place, is_template: bool) -> None:
        name = locate(mentioned, at.source.name)
        if name in self._followed or (name in self.files and not is_template):
            return
        if not is_template:
            if (data := self._bytes(name, at)) is not None:
                self.files[name] = _as_data(data)
        elif "://" in name or os.path.exists(name) or at.path[:1] == ("resource_registry",):
            # A `type` that names no file may be mapped by an environment, or be no resource's type at all.
            self._followed.add(name)
            if (text := self._source(name, at)) is not None:
                self.files[name] = text
                self._follow_template(name, text)

    def _bytes(self, name: str, at: Place) -> bytes | None:
        limit, hint = self.limits.template_bytes, ""
        try:
            if name.startswith(("http://", "https://")):
                import urllib.request

                with urllib.request.urlopen(name, timeout=_FETCH_TIMEOUT_S) as reply:
                    data: bytes = reply.read(limit + 1)
            else:
                with open(unquote(urlsplit(name).path) if name.startswith("file://") else name, "rb") as file:
                    data = file.read(limit + 1)
        except (OSError, ValueError) as error:
            if isinstance(error, FileNotFoundError) and Path(name).parent.is_dir():
                hint = did_you_mean(Path(name).name, os.listdir(Path(name).parent))
            cause = getattr(error, "strerror", None) or error
            self.problems.error("missing-file", f"Cannot read {name}: {cause}", at, hint)
            return None
        if len(data) > limit:
            self.problems.error("limit", f"{name} is larger than the limit of {limit} bytes", at)
            return None
        return data


def _full_name(path: str) -> str:
    return path if "://" in path else Path(os.path.abspath(path)).as_posix()


def _as_data(data: bytes) -> str:
    """As Heat's client sends a file: as it is if it is UTF-8, and otherwise in base64."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.encodebytes(data).decode()
