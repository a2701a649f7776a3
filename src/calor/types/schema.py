"""How a type declares its properties and attributes."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Final, Literal, TypeAlias

from calor.classes import dataclass
from calor.cloud.features import Feature
from calor.template.constraints import Constraint, Custom
from calor.template.values import Value

Kind: TypeAlias = Literal["string", "integer", "number", "boolean", "map", "list", "any"]
Status: TypeAlias = Literal["SUPPORTED", "DEPRECATED", "UNSUPPORTED", "HIDDEN"]


class Harm(enum.IntEnum):
    NONE = 0
    INTERRUPTION = 1
    DATA_LOSS = 2

    @property
    def label(self) -> str:
        return ("harmless", "interrupting", "destroys data")[self]


@dataclass(frozen=True, slots=True)
class Effect:
    """What changing a property does. A replacement's harm is the type's `loss`."""

    replaces: bool = False
    harm: Harm = Harm.NONE
    how: str = ""  # a word or two for the plan, such as "resize"
    needs: Feature | None = None  # what the cloud must have to make this change in place


REPLACE: Final = Effect(replaces=True)
IN_PLACE: Final = Effect()
INTERRUPTS: Final = Effect(harm=Harm.INTERRUPTION)


@dataclass(frozen=True, slots=True)
class Prop:
    kind: Kind
    description: str = ""
    _: KW_ONLY
    required: bool = False
    default: Value = None
    change: Effect = REPLACE
    constraints: Sequence[Constraint] = ()
    items: Prop | None = None
    keys: Mapping[str, Prop] | None = None
    status: Status = "SUPPORTED"
    # Marks an old property name. Its value moves to the named property, so the type only sees the new name.
    renamed_to: str | None = None
    # If the value names a cloud object, the kind of object, such as "neutron.network", so that calor can look up its
    # id. Not needed if a custom constraint already gives the kind.
    refers: str | None = None
    unordered: bool = False
    # If True, null and "" both reach the type as "", meaning "none". Otherwise null means "not set".
    keeps_empty: bool = False
    if_null: Value = None  # the value to use for an explicit null
    secret: bool = False
    secret_entries: str = ""  # For a map without `keys`: an entry is secret if its key contains this pattern.
    implemented: bool = True  # If False, setting the property is an "unsupported" error.
    # If True and the template leaves the property unset, an existing object keeps its value. A new object takes any
    # default that another resource gives it through `ResourceType.implies`.
    sticky: bool = False
    # For the generic REST type: the request field, if it has another name; "" if it is not sent.
    sent_as: str | None = None
    # The microversion or Neutron extension that any value but the default needs. A cloud without it refuses the plan.
    needs: Feature | None = None

    @property
    def names_kind(self) -> str | None:
        """The kind of object whose name the planner turns into an id."""
        custom = (each.name for each in self.constraints if isinstance(each, Custom) and each.names_object)
        return self.refers or next(custom, None)


def naming(kind: str, description: str) -> Prop:
    return Prop("string", description, constraints=[Custom(kind)])


def old_spelling(name: str, kind: str) -> Prop:
    description = f"The old spelling of `{name}`."
    return Prop("string", description, constraints=[Custom(kind)], status="HIDDEN", renamed_to=name)


@dataclass(frozen=True, slots=True)
class Attr:
    """An attribute's schema.

    Values are stored when a step ends; plans reuse them unless a field here says they change.
    """

    kind: Kind
    description: str = ""
    _: KW_ONLY
    # Properties whose update may change the attribute, besides the property of the same name.
    changes_with: Sequence[str] = ()
    # Properties of other resources that this one depends on. Updating one of them may change this attribute, as
    # updating a port may change its server's `addresses`.
    follows: Sequence[str] = ()
    # If True, always read from the cloud and never stored, because other resources change it or it is costly.
    live: bool = False
    secret: bool = False
    # Properties whose values the attribute contains, besides that of the same name. If any is secret, so is it.
    echoes: Sequence[str] = ()
    # The value's structure, to catch misspelt paths: a map of keys ("*" for any), a one-item list, or None for
    # anything.
    shape: Value = None
    status: Status = "SUPPORTED"
    # For the generic REST type: the reply's field, if it has another name.
    field: str | None = None
    # If True, reading it has the cloud issue something, such as a console's token. So only a template reads it.
    issues: bool = False
    address: str = ""  # If the value is an address that people connect to: the label to show it under.


# Put this in `changes_with` if the attribute changes when its resource is renamed or moved to another stack.
ITS_ADDRESS: Final = "calor:address"
SHOW: Final = Attr("map", "The whole object, as its service shows it.", live=True)
