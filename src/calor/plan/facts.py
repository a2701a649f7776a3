"""The questions that the planner asks about the cloud, and the answers. `engine/observer.py` finds the answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec import Struct

from calor.model import Address
from calor.template.jobs import Job
from calor.template.values import Json, Value


class Named(Struct, frozen=True):
    """Which objects have this name? Answered by a `Lookup`."""

    kind: str
    name: str


class HealthOf(Struct, frozen=True):
    record_id: str


class AttributeOf(Struct, frozen=True):
    record_id: str
    name: str


class External(Struct, frozen=True):
    """Answered by the attributes of an object that a template names with `external_id`; None if there is none."""

    implementation: str
    id: str


class DriftOf(Struct, frozen=True):
    record_id: str
    ignored: tuple[tuple[str, ...], ...] = ()  # as in `Marks`


class MismatchesOf(Struct, frozen=True):
    """Answered by the real values that differ from those of the last completed step, and that cannot be put back."""

    record_id: str


class PeerInOtherStack(Struct, frozen=True):
    """Answered by the `Peer` with this id in another stack of the project, or None."""

    id: str


class Fetched(Struct, frozen=True):
    """Answered by the text at a URL."""

    url: str


class OfferOf(Struct, frozen=True):
    """Answered by the `Offer` of a service: its version, or its extensions."""

    service: str


class Zones(Struct, frozen=True):
    pass


Question: TypeAlias = (
    Named
    | HealthOf
    | DriftOf
    | MismatchesOf
    | AttributeOf
    | External
    | PeerInOtherStack
    | Fetched
    | OfferOf
    | Zones
    | Job
)


class Unanswerable(Struct, frozen=True):
    reason: str


class Answer(Struct, frozen=True):
    value: Value


class Questions(Struct, frozen=True):
    """What an evaluation lacked, and so why it must be repeated. If all three fields are empty, its result is final."""

    asked: Sequence[Question] = ()
    # New entries for the `Facts` fields of the same names. They are found partway through a pass, so the resources that
    # were evaluated earlier need another pass.
    local_names: frozenset[Named] = frozenset()
    implied: dict[Address, Json] = {}

    def __bool__(self) -> bool:
        return bool(self.asked or self.local_names or self.implied)


@dataclass
class Facts:
    """What is known about the cloud. The planner only reads it, and `fixed_point` adds to it between passes."""

    # The cloud's services; None without a cloud, when no question is asked.
    services: frozenset[str] | None = None
    answers: dict[Question, Answer] = field(default_factory=dict)
    # Names of objects that this stack creates and also refers to by name, as in a port's `network: my-net`.
    local_names: frozenset[Named] = frozenset()
    # Default property values that other resources set for the new object at an address, or for those nested in it. For
    # example, a software deployment sets the `user_data_format` of its server.
    implied: dict[Address, Json] = field(default_factory=dict)
    # The attributes that have been answered, so that they can be forgotten without going through the other answers.
    attributes: set[AttributeOf] = field(default_factory=set)

    def add_findings(self, questions: Questions) -> None:
        """Add the `local_names` and `implied` values that a pass found, for the next pass to use."""
        self.local_names |= questions.local_names
        self.implied = self.implied | questions.implied

    def lasting_answers(self) -> dict[Question, Answer]:
        """The answers to name lookups. The engine reuses them, so that it applies the ids that the user approved."""
        return {question: answer for question, answer in self.answers.items() if isinstance(question, Named)}
