"""Taking a parameter's value from another stack's output."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import field
from functools import cached_property, partial

from calor.changes.errors import Conflict
from calor.classes import dataclass
from calor.service.backend import Backend
from calor.template.diagnostics import NOWHERE, Invalid, Place, one_of
from calor.template.layers import SourceDocument, output_origin
from calor.template.values import MASK, Json, leaves


@dataclass(frozen=True)
class Link:
    """A parameter, and the output that it takes."""

    parameter: str
    stack: str
    output: str
    address: str | None = None  # the stack's address in the project file, if it has one
    at: Place = field(default=NOWHERE, compare=False)

    @property
    def origin(self) -> str:
        return output_origin(self.stack, self.output)

    def to_json(self) -> Json:
        return {"parameter": self.parameter, "stack": self.stack, "output": self.output, "address": self.address}


def matching_links(
    outputs: Iterable[str], parameters: Iterable[str], stack: str, address: str | None = None, at: Place = NOWHERE
) -> list[Link]:
    """A link for each output that has the name of a parameter. Raises `Invalid` if there is none."""
    names, declared = list(outputs), set(parameters)
    if not declared.intersection(names):
        hint = f"its outputs are: {', '.join(names[:20])}" if names else "it has no outputs"
        raise Invalid("bad-link", f"No output of stack {stack} has the name of a parameter of the template", hint=hint)
    return [Link(name, stack, name, address, at) for name in names if name in declared]


def without_rivals(links: Iterable[Link]) -> dict[str, Link]:
    """The links by parameter. Raises `Invalid` if two stacks offer the same parameter."""
    found: dict[str, Link] = {}
    for link in links:
        if (first := found.setdefault(link.parameter, link)) != link:
            message = f'Stacks {first.stack} and {link.stack} both have an output "{link.parameter}"'
            raise Invalid("bad-link", message, hint="give that parameter by itself")
    return found


class Outputs:
    """One stack's outputs, as other stacks take them."""

    def __init__(self, entries: dict[str, Json], reveal: Callable[[], Json]) -> None:
        """Each entry has the keys `new`, `known`, `secret` and `error`, as in a plan's `output_values`."""
        self.entries, self._reveal = entries, reveal

    @classmethod
    def stored(cls, backend: Backend, name: str) -> Outputs:
        """The outputs as they are now. Raises `Refused` unless the stack's last operation has completed."""
        stack = backend.show(name)
        if not stack["status"].endswith("_COMPLETE") or stack["status"].startswith(("ROLLBACK", "DELETE")):
            raise Conflict(
                f"Stack {name} is {stack['status']}, so its outputs may be wrong, and they are not used. "
                "An update of that stack must complete first."
            )
        entries = {
            key: {"new": each["value"], "known": True, "secret": MASK in leaves(each["value"]), "error": each["error"]}
            for key, each in stack["outputs"].items()
        }
        return cls(entries, partial(backend.outputs, name))

    @classmethod
    def planned(cls, backend: Backend, plan: Json) -> Outputs:
        """The outputs as they will be after a plan. A plan masks a secret, so one that changes is not known."""
        entries = {
            each["name"]: {**each, "known": each["known"] and not (each["secret"] and each["changes"])}
            for each in plan["output_values"]
            if not each["removed"]
        }
        return cls(entries, partial(backend.outputs, plan["stack"]))

    @cached_property
    def _revealed(self) -> Json:
        return self._reveal()

    def layer(self, link: Link) -> SourceDocument:
        """Raises `Invalid` if the output has no value."""
        if (entry := self.entries.get(link.output)) is None:
            hint = one_of(link.output, self.entries) or "it has none"
            raise Invalid("bad-link", f'Stack {link.stack} has no output "{link.output}"', hint=hint)
        if not (entry["known"] or entry["error"]):
            return SourceDocument(link.origin, {link.parameter: None}, "unknowns")
        value = self._revealed.get(link.output, {}).get("value") if entry["secret"] else entry["new"]
        # A null would let the parameter's default apply unnoticed.
        if entry["error"] or value is None:
            message = f'The parameter "{link.parameter}" takes {link.origin}, which has no value'
            raise Invalid("bad-link", message, hint=entry["error"] or "it is null")
        return SourceDocument(link.origin, {link.parameter: value}, "secrets" if entry["secret"] else "values")
