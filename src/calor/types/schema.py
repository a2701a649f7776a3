"""How a type declares its properties and attributes."""

from __future__ import annotations

import enum
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Final, Literal, TypeAlias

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
    # An old spelling: its value moves to this sibling, so a type only ever sees the new one.
    renamed_to: str | None = None
    # The kind of object that the value, or each item, names, where no custom constraint says so.
    refers: str | None = None
    unordered: bool = False
    # Null and "" mean "none" here and reach the type as "". Elsewhere null means "not given".
    keeps_empty: bool = False
    if_null: Value = None  # what a null stands for, where that is neither "" nor "not given"
    secret: bool = False
    implemented: bool = True  # if not, it is known by name only so that it can be refused by name
    # When not stated, an existing object keeps its value, and a new one gets what other resources imply.
    sticky: bool = False
    # For the generic REST type: the request field, if it has another name; "" if it is not sent.
    sent_as: str | None = None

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
    """Values are stored when a step ends, and a plan trusts them unless something here says they change."""

    kind: Kind
    description: str = ""
    _: KW_ONLY
    # Properties whose update may change it, besides the one of its own name.
    changes_with: Sequence[str] = ()
    # Properties of the resources it depends on whose update may change it.
    follows: Sequence[str] = ()
    # Other resources change it, or it is costly, so it is read from the cloud when asked for and never stored.
    live: bool = False
    secret: bool = False
    # Properties that it repeats, besides the one of its own name: it is secret when they are.
    echoes: Sequence[str] = ()
    # An outline, to catch misspelt paths: a map of keys ("*" for any), a list of one item, or None for anything.
    shape: Value = None
    status: Status = "SUPPORTED"
    # For the generic REST type: the reply's field, if it has another name.
    field: str | None = None


ITS_ADDRESS: Final = "calor:address"  # in `changes_with`: the resource is renamed, or moved to another stack
SHOW: Final = Attr("map", "The whole object, as its service shows it.", live=True)
