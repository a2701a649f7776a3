"""What the client returns. In each class, `json` is the document that the command line prints with `--format json`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, cast

from calor.changes.allowing import LEVELS
from calor.library.text import located, printable

if TYPE_CHECKING:
    from calor.library.outputs import Outputs

Harm: TypeAlias = Literal["harmless", "overriding", "interrupting", "destroys-data"]
# Harm is spelt as `allow` takes it, so that a plan's own harm can be allowed.
_HARMS = {word: cast(Harm, level) for level, word in LEVELS.items()}


@dataclass(frozen=True)
class Diagnostic:
    """An error or a warning about a template, an environment or a parameter. A dict has a `path` and no `line`."""

    severity: Literal["error", "warning"]
    code: str
    message: str
    file: str | None
    line: int | None
    column: int | None
    path: str | None
    hint: str | None
    json: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def of(cls, json: dict[str, Any]) -> Self:
        place = json["file"], json["line"], json["column"], json["path"]
        return cls(json["severity"], json["code"], json["message"], *place, json["hint"], json)

    def __str__(self) -> str:
        return located(f"{self.severity}[{self.code}]: {self.message}", self.json)


@dataclass(frozen=True)
class Check:
    """A check that found no error."""

    names_checked: bool  # whether images, flavors and networks were looked up in a cloud
    warnings: tuple[Diagnostic, ...]
    json: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def of(cls, json: dict[str, Any]) -> Self:
        return cls(json["names_checked"], tuple(map(Diagnostic.of, json["diagnostics"])), json)


@dataclass(frozen=True)
class Change:
    """What a plan does to one resource. If it is not `certain`, this is the worst case."""

    address: str
    type: str
    action: Literal["create", "update", "replace", "delete", "forget"]
    harm: Harm
    certain: bool
    json: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def of(cls, json: dict[str, Any]) -> Self:
        action: Any = "forget" if json.get("forgets") else json["action"]
        return cls(json["address"], json["type"], action, _HARMS[json["harm"]], json["certain"], json)

    def __str__(self) -> str:
        # A nested stack's own change is harmless even if what it holds is lost, so that word would mislead.
        harm = "" if self.json["nested"] and self.harm == "harmless" else f": {self.harm}"
        lines = [f"{'' if self.certain else 'may '}{self.action} {self.address} ({self.type}){harm}"]
        if changed := [each["name"] for each in self.json["properties"]]:
            lines.append(f"changes {', '.join(changed)}")
        for key, rules in self.json.get("security_rules", {}).items():
            lines += (f"{'+' if key == 'added' else '-'} rule: {rule['text']}" for rule in rules)
        if loses := self.json.get("loses"):
            lines.append(f"{'loses' if self.certain else 'may lose'} {loses}")
        return printable("\n    ".join([*lines, *self.json["notes"]]))


@dataclass(frozen=True)
class Plan:
    """What a request would do, with secrets masked."""

    stack: str
    action: Literal["create", "update", "delete"]
    harm: Harm
    has_changes: bool  # also true if only an output or a setting would change, or something has drifted
    changes: tuple[Change, ...] = field(repr=False)
    # The state of each resource that has drifted, such as "gone", by address. None if the cloud was not read.
    drift: Mapping[str, str] | None = field(repr=False, hash=False)
    warnings: tuple[Diagnostic, ...] = field(repr=False)
    json: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def of(cls, json: dict[str, Any], **more: Any) -> Self:
        changes, warnings = tuple(map(Change.of, json["changes"])), tuple(map(Diagnostic.of, json["diagnostics"]))
        drift = None if json.get("drift") is None else {each["address"]: each["state"] for each in json["drift"]}
        summary = json["stack"], json["action"], _HARMS[json["harm"]], json["has_changes"]
        return cls(*summary, changes, drift, warnings, json, **more)

    def __str__(self) -> str:
        where = f" in {self.json['cloud']}" if self.json.get("cloud") else ""
        verdict = self.harm if self.has_changes else "no changes" if self.drift == {} else "no resource changes"
        lines = "".join(f"\n  {line}" for line in self._lines())
        return printable(f"Plan to {self.action} stack {self.stack}{where}: {verdict}{lines}")

    def _lines(self) -> Iterator[str]:
        json = self.json
        yield from (f"move {each['from']} to {each['to']}" for each in json["moves"])
        yield from (f"protect {address or 'the stack'}" for address in json["protection"]["added"])
        yield from (f"lift the protection of {address or 'the stack'}" for address in json["protection"]["lifted"])
        yield from map(str, self.changes)
        others = {
            "parameters": [each["name"] for each in json["parameters"] if not each["stack"]],
            "outputs": json["outputs"],
            "settings": [each["name"] for each in json["settings"]],
        }
        if self.action == "update":
            yield from (f"{kind} that change: {', '.join(names)}" for kind, names in others.items() if names)
        yield from (f"drift in {address}: {state}" for address, state in (self.drift or {}).items())
        yield from (str(each).replace("\n", "\n  ") for each in self.warnings)


@dataclass(frozen=True)
class Event:
    """A step in an operation. The stack's own events have an empty `address`."""

    time: datetime
    address: str
    type: str
    status: str
    reason: str
    json: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def of(cls, json: dict[str, Any]) -> Self:
        time = datetime.fromisoformat(json["time"])
        return cls(time, json["address"], json["type"], json["status"], json["reason"], json)

    def __str__(self) -> str:
        remark = "" if self.json["reason_kind"] == "transition" else " ".join(self.reason.split())
        return printable(f"{self.json['time']}  {self.address or '(stack)'}  {self.status}  {remark}".rstrip())


@dataclass(frozen=True)
class Resource:
    address: str
    type: str
    status: str
    physical_id: str | None
    properties: Mapping[str, Any] = field(repr=False, hash=False)  # evaluated, with secrets masked
    json: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def of(cls, json: dict[str, Any]) -> Self:
        return cls(json["address"], json["type"], json["status"], json["physical_id"], json["properties"], json)


@dataclass(frozen=True)
class Stack:
    name: str
    id: str
    status: str
    reason: str = field(repr=False)
    resources: Mapping[str, Resource] = field(repr=False, hash=False)  # by address, at every depth
    json: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def of(cls, json: dict[str, Any]) -> Self:
        resources = {each["address"]: Resource.of(each) for each in json["resources"] if each["current"]}
        return cls(json["name"], json["id"], json["status"], json["reason"], resources, json)


@dataclass(frozen=True)
class Result:
    """An operation that completed. Only `outputs` holds secrets."""

    stack: Stack
    plan: Plan
    outputs: Outputs = field(hash=False)

    @property
    def json(self) -> dict[str, Any]:
        return {"plan": self.plan.json, "stack": self.stack.json}


@dataclass(frozen=True)
class Cause:
    """A step that failed, and the template's line behind it. The stack itself has an empty `address`."""

    address: str
    message: str
    file: str | None
    line: int | None
    path: str | None
    json: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def of(cls, json: dict[str, Any]) -> Self:
        return cls(json["address"], json["message"], json["file"], json["line"], json["path"], json)

    def __str__(self) -> str:
        return located(f"{self.address or '(stack)'}: {self.message}", self.json)
