"""A stack's outputs, which are the only results that hold secrets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from calor.library.errors import OutputFailed
from calor.template.diagnostics import one_of

__tracebackhide__ = True


class Outputs(Mapping[str, Any]):
    """The value of each output, by name. Reading one that has no value raises `OutputFailed`.

    `repr` shows only the names. `json` also has each output's description and error.
    """

    def __init__(self, json: dict[str, Any]) -> None:
        self.json = json

    def __getitem__(self, name: str) -> Any:
        if name not in self.json:
            raise KeyError(f"There is no output {name}; {one_of(name, self.json) or 'the stack has none'}")
        if error := self.json[name]["error"]:
            raise OutputFailed(f"Output {name} has no value: {error}")
        return self.json[name]["value"]

    def __contains__(self, name: object) -> bool:
        return name in self.json

    def __iter__(self) -> Iterator[str]:
        return iter(self.json)

    def __len__(self) -> int:
        return len(self.json)

    def __repr__(self) -> str:
        return f"Outputs({', '.join(map(repr, self))})"
