"""Draws the results as small SVG files. A plot whose figures were never measured is left out."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.life import STEPS
from benchmarks.options import SHAPES
from benchmarks.report import Sections, rounded
from benchmarks.templates import LARGE

BLUE, ORANGE, GREY = "#0072b2", "#e69f00", "#999999"
COLOURS = {"Heat": ORANGE, "OpenTofu": ORANGE, "script": GREY}
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "calor", "font.size": 8, "axes.titlesize": 9}
PAUSES = (
    "Heat pauses 1 s after starting each resource that has no dependencies: nearly all of its time in wide and nested."
)


class Panel(NamedTuple):
    title: str
    unit: str
    series: dict[str, dict[str, float]]  # {label in the legend: {row: value}}
    is_log: bool = False
    limit: float | None = None


def _series(sections: Sections, section: str, name: str, labels: dict[str, str], rows: tuple[str, ...]) -> dict:
    """`section` and `name` are patterns, filled with a row and a key of `labels`."""
    found: dict[str, dict[str, float]] = {}
    for key, label in labels.items():
        for row in rows:
            if figure := sections.get(section.format(row=row), {}).get(name.format(row=row, key=key)):
                found.setdefault(label, {})[row] = figure["value"]
    return found


def _plots(sections: Sections) -> Iterator[tuple[str, str, list[Panel]]]:
    who = {each: each for each in ("Heat", "calor", "script")}
    for file, setting in (("heat", "beside Heat"), ("cloud", "on a cloud"), ("sandbox", "on the sandbox")):
        panels = []
        for shape in SHAPES:
            if figures := sections.get(section := f"{shape} {setting}"):
                times = _series(sections, section, "{row}, {key}", who, STEPS)
                panels.append(Panel(f"{shape} ({figures['size']['value']:,})", "seconds, log scale", times, True))
        sent = _series(sections, f"servers {setting}", "{row}, logged requests, {key}", who, STEPS)
        panels.append(Panel("servers: requests", "requests logged", sent))
        yield f"shapes-{file}", PAUSES if file == "heat" else "", panels
        memory = _series(sections, f"memory {setting}", "{row}, {key}, PSS", who, ("idle", "after"))
        if "Heat" in memory:
            yield "memory", "", [Panel("Memory, before and after the shapes", "MB of PSS", memory)]
    panels, peaks = [], {}
    for shape in LARGE:
        if figures := sections.get(section := f"scale of {shape}"):
            sizes = {key: f"{figures[f'resources, {key}']['value']:,} resources" for key in ("small", "large")}
            panels.append(Panel(shape, "seconds", _series(sections, section, "{row}, {key}", sizes, STEPS)))
            for label, values in _series(sections, section, "peak RSS, {key}", sizes, (shape,)).items():
                peaks.setdefault(label, {}).update(values)
    yield "scale", "", [*panels, Panel("The server's peak memory", "MB of RSS", peaks, limit=500)]
    if "stacks, many" in (figures := sections.get("stored", {})):
        sizes = {key: f"{figures[f'stacks, {key}']['value']:,} stacks" for key in ("few", "many")}
        reads = _series(sections, "stored", "{row}, {key}", sizes, ("page", "details"))
        yield "stored", "", [Panel("Reads, by stacks stored", "ms, median", reads)]
    projects = {each: each for each in ("same project", "other project")}
    waits = _series(sections, "busy with {row}", "{key}, p99", projects, LARGE)
    yield "busy", "", [Panel("Other requests, beside a large stack", "ms, 99th percentile", waits, limit=250)]
    polls = _series(sections, "crowd", "poll, {row}", {"": "calor"}, ("median", "p99", "slowest"))
    yield "crowd", "", [Panel("A guest's poll, in a crowd", "ms", polls)]
    yield _opentofu(sections)
    yield _growth(sections)


def _opentofu(sections: Sections) -> tuple[str, str, list[Panel]]:
    who, steps = {each: each for each in ("OpenTofu", "calor")}, ("check", "create", "plan", "outputs", "delete")
    panels = [
        Panel(section.partition(", ")[2], "seconds", _series(sections, section, "{row}, {key}", who, steps))
        for section in sections
        if section.startswith("opentofu, ")
    ]
    return "opentofu", "OpenTofu's OpenStack provider is from 2020." if "opentofu, cloud" in sections else "", panels


def _growth(sections: Sections) -> tuple[str, str, list[Panel]]:
    panels, sizes = [], {"small": "a tenth of the size", "large": "full size"}
    for section in (each for each in sections if each.startswith("growth of ")):
        steps = tuple(name.removesuffix(", CPU, large") for name in sections[section] if name.endswith(", CPU, large"))
        title = f"{section.removeprefix('growth of ')} ({sections[section]['size, large']['value']:,})"
        panels.append(Panel(title, "CPU seconds", _series(sections, section, "{row}, CPU, {key}", sizes, steps)))
    return "growth", "", panels


def _bars(axes: Axes, panel: Panel) -> None:
    rows = list(dict.fromkeys(row for values in panel.series.values() for row in values))
    count, height = len(panel.series), 0.85 / len(panel.series)
    for index, (label, values) in enumerate(panel.series.items()):
        places = [rows.index(row) + (index - (count - 1) / 2) * height for row in values]
        colour = COLOURS.get(label, BLUE if label == "calor" or index == count - 1 else GREY)
        bars = axes.barh(places, list(values.values()), height, label=label, color=colour, log=panel.is_log)
        axes.bar_label(bars, [rounded(value) for value in values.values()], padding=2, fontsize=7)
    if panel.limit:
        axes.axvline(panel.limit, color="black", linestyle="--", linewidth=0.8, label="target")
    most = max(panel.limit or 0, *(value for values in panel.series.values() for value in values.values()))
    axes.set_xlim(*((0.001, most * 8) if panel.is_log else (0, most * 1.2 or 1)))
    axes.set_yticks(range(len(rows)), rows)
    axes.invert_yaxis()
    axes.minorticks_off()
    axes.set(title=panel.title, xlabel=panel.unit)
    axes.spines[["top", "right"]].set_visible(False)


def figures(sections: Sections) -> Iterator[tuple[str, Figure]]:
    for name, note, wanted in _plots(sections):
        if not (panels := [panel for panel in wanted if panel.series]):
            continue
        columns = 2 if len(panels) == 4 else min(3, len(panels))
        rows = -(-len(panels) // columns)
        figure = Figure(
            (max(6.8 if note else 4.2, 2.9 * columns), (2.8 if rows > 1 else 2.2) * rows + 0.3), layout="constrained"
        )
        legend = {}
        for number, panel in enumerate(panels, 1):
            _bars(axes := figure.add_subplot(rows, columns, number), panel)
            legend |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        if len(legend) > 1:
            figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=4, frameon=False)
        if note:
            figure.supxlabel(note, fontsize=7)
        yield name, figure


def draw(sections: Sections, folder: Path) -> None:
    with matplotlib.rc_context(STYLE):
        for name, figure in figures(sections):
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None})
