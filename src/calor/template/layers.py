"""The documents that describe a stack, and the layers whose values come from elsewhere: secrets and outputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import Literal, TypeAlias

from calor.classes import dataclass
from calor.template.diagnostics import Invalid
from calor.template.values import Json

# All but "document" are flat maps of parameters. "values" are as `--parameter` gives them. "secrets" make their
# parameters hidden. "unknowns" name parameters that have no value yet, so a stack can be planned with them but not run.
LayerKind: TypeAlias = Literal["document", "values", "secrets", "unknowns"]
_OUTPUT = "the output "


@dataclass(frozen=True)
class SourceDocument:
    """A text, or a map that arrived already parsed."""

    name: str
    content: str | Json = field(repr=False)
    kind: LayerKind = "document"


def output_origin(stack: str, output: str) -> str:
    """The name of the layer that holds another stack's output. Stacks store it, and are searched for it."""
    return f"{_OUTPUT}`{output}` of stack {stack}"


def is_output_origin(origin: str) -> bool:
    return origin.startswith(_OUTPUT)


def names_in(layers: Iterable[SourceDocument], kind: LayerKind) -> set[str]:
    return {name for layer in layers if layer.kind == kind for name in layer.content}


def filled(planned: Sequence[SourceDocument], now: Iterable[SourceDocument]) -> tuple[SourceDocument, ...]:
    """A saved plan's layers, with the outputs that were unknown. One that it knew must still be the same.

    Of `now`, only other stacks' outputs count.
    """
    layers = list(planned)
    for layer in (each for each in now if each.name.startswith(_OUTPUT)):
        indexes = [index for index, each in enumerate(layers) if _sets_the_same(each, layer)]
        if not indexes:
            raise Invalid("bad-value", f"It takes no such value from {layer.name}")
        old = layers[indexes[-1]]
        if old.kind != "unknowns" and old.content != layer.content:
            raise Invalid("bad-value", f"It expected another value of {layer.name}")
        if old.kind != "secrets":
            layers[indexes[-1]] = layer
    return tuple(layers)


def _sets_the_same(one: SourceDocument, other: SourceDocument) -> bool:
    is_flat = "document" not in (one.kind, other.kind)
    return is_flat and one.name == other.name and set(one.content) == set(other.content)
