"""A plan that can be applied later, here or by `calor up --plan`."""

from __future__ import annotations

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from calor.library.errors import Refused, Unavailable, UsageError
from calor.library.results import Plan

_SEAL = ("format", "sealed")


@dataclass(frozen=True)
class SavedPlan(Plan):
    """A plan with its inputs, which are encrypted with the state's key. `Client.apply` carries it out."""

    _seal: dict[str, Any] = field(repr=False, hash=False)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        """The reverse of `document`."""
        try:
            shown = {key: value for key, value in document.items() if key not in _SEAL}
            return cls.of(shown, _seal={key: document[key] for key in _SEAL})
        except (KeyError, TypeError, AttributeError):
            raise Refused("This is not a saved plan. Make one with `Client.plan` or `calor plan --out`.") from None

    @property
    def document(self) -> dict[str, Any]:
        """What a plan's file holds, for a program that keeps its plans elsewhere."""
        return {**self.json, **self._seal}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` or `calor plan --out` wrote."""
        try:
            return cls.from_document(json.loads(Path(path).read_bytes()))
        except OSError as error:
            raise UsageError(f"Cannot read the plan {path}: {error.strerror}") from None
        except (Refused, ValueError, RecursionError):
            raise Refused(
                f"{path} is not a saved plan. Make one with `SavedPlan.save` or `calor plan --out`."
            ) from None

    def save(self, path: str | os.PathLike[str]) -> None:
        try:
            Path(path).write_text(json.dumps(self.document, indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise Unavailable(f"Cannot write the plan {path}: {error.strerror}", "system") from None
