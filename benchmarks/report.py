"""Prints figures beside their targets, and keeps them in a JSON file."""

import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

Sections = dict[str, dict[str, dict[str, Any]]]


def percentile(values: Iterable[float], rank: float) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * rank / 100) - 1]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Report:
    """Collects figures. A section that is measured again replaces the one in the file; the others stay."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.sections: Sections = json.loads(path.read_text()) if path.exists() else {}
        self.missed: list[str] = []
        self._path, self._title = path, ""

    def section(self, title: str, note: str = "") -> None:
        self._title, self.sections[title] = title, {}
        print(f"\n{title}" + (f"\n  ({note})" if note else ""), flush=True)

    def add(
        self, name: str, value: float, unit: str = "", *, at_most: float | None = None, at_least: float | None = None
    ) -> None:
        figure: dict[str, Any] = {"value": round(value, 6), "unit": unit}
        line = f"  {name:48}{rounded(value):>9} {unit:6}"
        if at_most is not None:
            figure |= {"at_most": at_most, "met": value <= at_most}
            line += f"{f'target at most {rounded(at_most)}':24}"
        elif at_least is not None:
            figure |= {"at_least": at_least, "met": value >= at_least}
            line += f"{f'target at least {rounded(at_least)}':24}"
        if "met" in figure:
            line += "met" if figure["met"] else "MISSED"
            if not figure["met"]:
                self.missed.append(f"{self._title}: {name}")
        print(line.rstrip(), flush=True)
        self.sections[self._title][name] = figure
        self._path.write_text(json.dumps(self.sections, indent=1) + "\n")
