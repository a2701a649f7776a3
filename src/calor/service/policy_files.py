"""Reading policies from files and folders."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from calor.model import RuleSet
from calor.rego.errors import PolicyError
from calor.rego.opa import MOST_BYTES, MOST_FILES
from calor.service.decoding import to_text
from calor.template.diagnostics import Problems, Source
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.values import Json

_DATA = (".json", ".yaml", ".yml")


def read_rules(paths: Iterable[str]) -> RuleSet:
    """The rules and the data at some paths. As in `opa eval`, a data file's folder is its place under `data`."""
    rules, seen, size = RuleSet(modules={}, data={}), set[Path](), 0
    for given in paths:
        if not given:
            raise PolicyError("A policy's path is empty")
        try:
            top = Path(given)
            found = list(_files(top, set())) if top.is_dir() else [top]
            if not found:
                raise PolicyError("The folder has no .rego file", given)
            for path in (each for each in found if each.resolve() not in seen):
                seen.add(path.resolve())
                with path.open("rb") as file:
                    size += len(content := file.read(MOST_BYTES + 1))
                if len(seen) > MOST_FILES or size > MOST_BYTES:
                    raise PolicyError(f"Policies are limited to {MOST_FILES} files and {MOST_BYTES >> 20} MiB", given)
                text = _text(content, path)
                if path.suffix in _DATA:
                    _merge(rules["data"], _data(text, path, path.relative_to(top).parts[:-1]), path)
                else:
                    rules["modules"][str(path)] = text
        except OSError as error:
            raise PolicyError(f"Cannot read the policy: {error.strerror}", str(error.filename or given)) from None
    return rules


def _files(folder: Path, around: set[Path]) -> Iterator[Path]:
    for path in sorted(each for each in folder.iterdir() if not each.name.startswith(".")):
        if path.is_dir():
            yield from () if path.resolve() in around else _files(path, {*around, folder.resolve()})
        elif path.suffix in (".rego", *_DATA) and not path.name.endswith("_test.rego"):
            yield path


def _text(content: bytes, path: Path) -> str:
    try:
        return to_text(content)
    except UnicodeDecodeError:
        raise PolicyError("The file is not UTF-8 or UTF-16; save it as UTF-8", str(path)) from None


def _data(text: str, path: Path, folders: tuple[str, ...]) -> Json:
    data = load(Source(str(path), text), problems := Problems(), Limits())
    if error := next((each for each in problems if each.severity == "error"), None):
        raise PolicyError(f"The policy's data cannot be read: {error.message}", str(path), error.at.locate())
    for name in reversed(folders):
        data = {name: data or {}}
    return data or {}


def _merge(into: Json, data: Json, path: Path) -> None:
    for key, value in data.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(into[key], value, path)
        elif into.setdefault(key, value) != value:
            raise PolicyError(f"Another data file has another value for `{key}`", str(path))
