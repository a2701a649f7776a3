"""Parts of a reply that have one form for a project's members, and a masked form for read-only users."""

from collections.abc import Callable
from dataclasses import dataclass

from calor.model import Stack
from calor.service.disclosure.view import ReadersView
from calor.service.sources import Sources
from calor.template.values import Json, Value, masked, reveal


@dataclass(frozen=True, slots=True, repr=False)
class Sensitive:
    """A value in two forms, of which only the chosen one is computed. Only `for_readers` may block."""

    for_members: Callable[[], Value]
    for_readers: Callable[[ReadersView], Value]


def of_stack(root_id: str, value: Value) -> Sensitive:
    """Wrap a value from a stack, so that its secrets are masked for read-only users.

    The project's members see it unmasked, so the caller must first mask anything that is hidden even from them.
    """
    return Sensitive(lambda: reveal(value), lambda view: view.value(root_id, value))


def of_properties(stack: Stack, properties: Json) -> Sensitive:
    return Sensitive(lambda: masked(properties), lambda view: view.properties(stack, properties))


def of_resources(root: Stack, resources: list[Json]) -> Sensitive:
    """Wrap the resources of `views.stack_details`, whose properties may repeat a secret without its mark."""
    return Sensitive(lambda: resources, lambda view: view.resources(root, resources))


def of_sources(root_id: str, sources: Sources, part: Callable[[Sources], Value]) -> Sensitive:
    """Wrap the part of a stack's sources that `part` selects, such as its template. This blocks."""
    whole = part(sources)
    return Sensitive(lambda: whole, lambda view: part(view.sources(root_id, sources)))
