"""The files that `plan --out` writes: one stack's saved plan, or those of a stage's stacks."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import msgspec

from calor.changes.errors import Refused
from calor.cli.arguments import UsageError
from calor.template.values import Json, Value

_STAGE_FORMAT = 1


class _Link(TypedDict):
    parameter: str
    stack: str
    output: str


class _Taken(_Link):
    address: str | None
    known: bool


class _Links(TypedDict):
    address: str | None
    taken: list[_Taken]
    affected: list[_Link]


def _parsed(content: bytes) -> Json | None:
    """None if the content is not a saved plan."""
    try:
        found = json.loads(content)
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) and ("sealed" in found or {"stage", "stacks"} <= found.keys()) else None


def write_plan(path: str, document: Json) -> None:
    if Path(path).is_file() and (content := Path(path).read_bytes()).strip() and not _parsed(content):
        raise Refused(f"{path} exists, and is not a saved plan. Choose another file, or delete that one.")
    Path(path).write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")


def write_stage_plan(path: str, document: Json) -> None:
    write_plan(path, {"format": _STAGE_FORMAT, **document})


def without_seal(saved: Json) -> Json:
    return {key: value for key, value in saved.items() if key not in ("sealed", "format")}


class PlanFile:
    """A file is read only once, since it may be a pipe."""

    def __init__(self, path: str) -> None:
        self._path = path
        try:
            found = _parsed(Path(path).read_bytes())
        except OSError as error:
            raise UsageError(f"Cannot read the plan {path}: {error.strerror}") from None
        if found is None:
            raise self._not_a_plan()
        self._found: Json = found

    @property
    def is_from_project(self) -> bool:
        return "sealed" not in self._found or bool(self.of_stack()["links"]["address"])

    def of_stack(self) -> Json:
        if "sealed" not in self._found:
            raise Refused(f"{self._path} is a plan of the whole stage {self._found['stage']}, not of one stack.")
        return self._checked(self._found)

    def of_stage(self, stage: str, addresses: Sequence[str]) -> list[Json]:
        """The saved plans of a stage's stacks, in the order of `addresses`."""
        if "sealed" in (found := self._found):
            raise Refused(f"{self._path} is a plan of the one stack {found.get('stack')}, not of stage {stage}.")
        if found.get("format") != _STAGE_FORMAT:
            raise Refused("This plan was saved by another release of calor. Plan again.")
        if found["stage"] != stage:
            raise Refused(f"This plan is for stage {found['stage']}, not {stage}.")
        if not (isinstance(entries := found["stacks"], list) and all(isinstance(each, dict) for each in entries)):
            raise self._not_a_plan()
        if [each.get("address") for each in entries] != list(addresses):
            raise Refused(f"The stacks of stage {stage}, or their order, are not those of this plan. Plan again.")
        return [self._checked(each.get("plan")) for each in entries]

    def _not_a_plan(self) -> Refused:
        return Refused(f"{self._path} is not a saved plan. Make one with `calor plan --out FILE`.")

    def _checked(self, saved: Value) -> Json:
        """The seal does not cover `links`. But each value that is taken must match a sealed one."""
        if not (isinstance(saved, dict) and "sealed" in saved):
            raise self._not_a_plan()
        try:
            msgspec.convert(saved.setdefault("links", {"address": None, "taken": [], "affected": []}), _Links)
        except msgspec.ValidationError:
            raise Refused("This plan was edited after it was saved. Plan again.") from None
        return saved
