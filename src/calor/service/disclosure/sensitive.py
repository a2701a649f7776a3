"""Parts of a reply that have one form for members and another for readers."""

from collections.abc import Callable
from dataclasses import dataclass

from calor.model import Stack
from calor.service.disclosure.view import ReadersView
from calor.service.sources import Sources
from calor.template.values import Json, Value, masked, reveal


@dataclass(frozen=True, slots=True, repr=False)
class Sensitive:
    """Only the form that is needed is worked out. `for_readers` may block, and `for_members` does not."""

    for_members: Callable[[], Value]
    for_readers: Callable[[ReadersView], Value]


def of_stack(root_id: str, value: Value) -> Sensitive:
    """A value from a stack. Members get the secrets in it, so mask first what they may not see either."""
    return Sensitive(lambda: reveal(value), lambda view: view.value(root_id, value))


def of_properties(stack: Stack, properties: Json) -> Sensitive:
    return Sensitive(lambda: masked(properties), lambda view: view.properties(stack, properties))


def of_sources(root_id: str, sources: Sources, part: Callable[[Sources], Value]) -> Sensitive:
    """Some of what a stack was made from. This blocks."""
    whole = part(sources)
    return Sensitive(lambda: whole, lambda view: part(view.sources(root_id, sources)))
