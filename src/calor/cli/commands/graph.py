"""`calor graph`: a stack or a template as Mermaid or DOT."""

from __future__ import annotations

import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence

from calor.cli.arguments import UsageError
from calor.cli.backends import open_backend
from calor.cli.review import read_inputs, review
from calor.cli.terminal import Terminal, printable
from calor.resources.catalog import installed
from calor.service.checking import check_offline
from calor.service.reports.graph import of_plan
from calor.template.bundle import Program
from calor.template.values import Json

# Texts that need no escaping. Mermaid interprets markup, Markdown, formulas, icons and directives even in quotes.
_PLAIN = re.compile(r"[A-Za-z0-9]+((::|[_./-])[A-Za-z0-9]+)*")
_LABEL_CHARACTERS = 300
_COLOURS = {"FAILED": "#c62828", "IN_PROGRESS": "#b26a00"}


def run(args: Namespace, terminal: Terminal) -> None:
    if args.template:
        inputs = read_inputs(args, terminal)
        plan = check_offline(Program(inputs.bundle(), inputs.gatherer.limits), installed())
        diagnostics = review(inputs, [each.to_json() for each in plan.diagnostics], terminal)
        graph = {**of_plan(plan), "diagnostics": diagnostics}
    elif args.environment or args.parameter or args.parameter_file or args.parameter_env:
        raise UsageError("A stack is drawn as it is stored; environments and parameters go with -t FILE")
    else:
        with open_backend(args) as backend:
            graph = backend.report(args.name, "graph")
    drawing = (_Dot if args.format == "dot" else _Mermaid)(graph["nodes"], has_status=not args.template)
    terminal.result(graph, ([line] for line in drawing.lines()))


class _Drawing:
    """Base class of the output formats. Nodes get generated ids, so that a user's text appears only in labels."""

    def __init__(self, nodes: Sequence[Json], has_status: bool) -> None:
        self.nodes, self._has_status = nodes, has_status
        self.ids = {node["address"]: f"n{index}" for index, node in enumerate(nodes)}
        self.children: dict[str, list[Json]] = defaultdict(list)
        for node in nodes:
            self.children[node["parent"]].append(node)

    def lines(self) -> Iterator[str]:
        raise NotImplementedError

    def label(self, node: Json) -> list[str]:
        parts = [node["name"], node["type"] if "::" in node["type"] else node["type"].rpartition("/")[2]]
        if self._has_status and node["status"] not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
            parts.append(node["status"])
        if node.get("deferred"):
            parts.append(f"its contents hang on {node['deferred']}")
        return [printable(part[:_LABEL_CHARACTERS] + "..." * (len(part) > _LABEL_CHARACTERS)) for part in parts]

    @staticmethod
    def colour(node: Json) -> str | None:
        return _COLOURS.get(node["status"].partition("_")[2])

    def edges(self) -> Iterator[tuple[str, str]]:
        """The edges, each from a dependency to the resource that needs it, which is the order of creation."""
        return ((needed, node["address"]) for node in self.nodes for needed in node["needs"])


class _Mermaid(_Drawing):
    def lines(self) -> Iterator[str]:
        yield "flowchart LR"
        yield from self._within("", "  ")
        yield from (f"  {self.ids[tail]} --> {self.ids[head]}" for tail, head in self.edges())
        for node in self.nodes:
            if colour := self.colour(node):
                yield f"  style {self.ids[node['address']]} stroke:{colour},stroke-width:3px"

    def _within(self, parent: str, indent: str) -> Iterator[str]:
        for node in self.children[parent]:
            id, parts = self.ids[node["address"]], self.label(node)
            if not all(map(_PLAIN.fullmatch, parts)):
                # Escape all punctuation: Mermaid reads a colon before an escaped character as the start of a style.
                parts = [re.sub(r"[^A-Za-z0-9]", lambda found: f"#{ord(found[0])};", part) for part in parts]
            if self.children[node["address"]]:
                # A subgraph's title cannot have line breaks.
                yield f'{indent}subgraph {id}["{parts[0]} ({", ".join(parts[1:])})"]'
                yield from self._within(node["address"], indent + "  ")
                yield f"{indent}end"
            else:
                yield f'{indent}{id}["{"<br>".join(parts)}"]'


class _Dot(_Drawing):
    def lines(self) -> Iterator[str]:
        yield from ("digraph {", "  rankdir=LR", "  compound=true", "  node [shape=box]")
        yield from self._within("", "  ")
        for tail, head in self.edges():
            ends = (("ltail", tail), ("lhead", head))
            clipped = ", ".join(f"{end}=cluster_{self.ids[address]}" for end, address in ends if self.children[address])
            yield f"  {self.ids[tail]} -> {self.ids[head]}" + (f" [{clipped}]" if clipped else "")
        yield "}"

    def _within(self, parent: str, indent: str) -> Iterator[str]:
        for node in self.children[parent]:
            id, colour = self.ids[node["address"]], self.colour(node)
            parts = (re.sub(r'["\\]', r"\\\g<0>", part).replace("&", "&amp;") for part in self.label(node))
            label = 'label="{}"'.format("\\n".join(parts))
            if self.children[node["address"]]:
                yield f"{indent}subgraph cluster_{id} {{"
                # Always set the colour, or the cluster inherits its parent's.
                yield f'{indent}  graph [{label}, color="{colour or "black"}"]'
                yield f"{indent}  {id} [shape=point, style=invis]"  # An edge cannot end at a cluster itself.
                yield from self._within(node["address"], indent + "  ")
                yield f"{indent}}}"
            else:
                yield f"{indent}{id} [{label}" + (f', color="{colour}"]' if colour else "]")
