"""The questions that the planner asks about the cloud, and the answers. `engine/observer.py` finds the answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from msgspec import Struct

from calor.model import Address
from calor.template.jobs import Job
from calor.template.values import Json, Value


@dataclass(frozen=True, slots=True)
class Named:
    """Which objects have this name? Answered by a `Lookup`."""

    kind: str
    name: str


@dataclass(frozen=True, slots=True)
class HealthOf:
    record_id: str


@dataclass(frozen=True, slots=True)
class AttributeOf:
    record_id: str
    name: str


@dataclass(frozen=True, slots=True)
class External:
    """Answered by the attributes of an object that a template names with `external_id`; None if there is none."""

    implementation: str
    id: str


@dataclass(frozen=True, slots=True)
class DriftOf:
    record_id: str


@dataclass(frozen=True, slots=True)
class PeerInOtherStack:
    """Answered by the `Peer` with this id in another stack of the project, or None."""

    id: str


@dataclass(frozen=True, slots=True)
class Fetched:
    """Answered by the text at a URL."""

    url: str


@dataclass(frozen=True, slots=True)
class Zones:
    pass


Question: TypeAlias = Named | HealthOf | DriftOf | AttributeOf | External | PeerInOtherStack | Fetched | Zones | Job


@dataclass(frozen=True, slots=True)
class Unanswerable:
    reason: str


@dataclass(frozen=True, slots=True)
class Answer:
    value: Value


class Questions(Struct, frozen=True):
    """Why an evaluation must be repeated. It is final if all three are empty."""

    asked: Sequence[Question] = ()
    # What the evaluation discovered by itself, too late for the resources before it; see `Facts`.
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
    # The property values that other resources imply for new objects at, or beneath, an address.
    implied: dict[Address, Json] = field(default_factory=dict)

    def add_findings(self, questions: Questions) -> None:
        """Add what an evaluation found out by itself."""
        self.local_names |= questions.local_names
        self.implied = self.implied | questions.implied

    def lasting_answers(self) -> dict[Question, Answer]:
        """The ids that names resolved to. They are part of an approved plan, so they are not asked again."""
        return {question: answer for question, answer in self.answers.items() if isinstance(question, Named)}
