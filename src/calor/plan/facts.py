"""What planning needs to know about the cloud. It asks here; someone else observes, and it runs again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from calor.template.jobs import Job
from calor.template.values import Value


@dataclass(frozen=True, slots=True)
class Named:
    """Answered by a `Lookup`."""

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
class Foreign:
    """Answered by the `Peer` with this id in another stack of the project, or None."""

    id: str


@dataclass(frozen=True, slots=True)
class Fetched:
    """Answered by the text at a URL."""

    url: str


@dataclass(frozen=True, slots=True)
class Zones:
    pass


Question: TypeAlias = Named | HealthOf | DriftOf | AttributeOf | External | Foreign | Fetched | Zones | Job


@dataclass(frozen=True, slots=True)
class Unanswerable:
    reason: str


@dataclass(frozen=True, slots=True)
class Answer:
    value: Value


@dataclass
class Facts:
    # The cloud's services; None without a cloud, when no question is ever answered.
    services: frozenset[str] | None = None
    answers: dict[Question, Answer] = field(default_factory=dict)
    missing: dict[Question, None] = field(default_factory=dict)
    # Names that the stack both gives to an object and uses to find one.
    local_names: set[Named] = field(default_factory=set)
    # The values that other resources imply for new objects at, or beneath, an address.
    implied: dict[tuple[str, ...], dict[str, Value]] = field(default_factory=dict)

    def lasting_answers(self) -> dict[Question, Answer]:
        """What names meant, which is part of a plan that someone approves."""
        return {question: answer for question, answer in self.answers.items() if isinstance(question, Named)}

    def ask(self, question: Question) -> Answer | None:
        answer = self.answers.get(question)
        if answer is None and self.services is not None:
            self.missing[question] = None
        return answer
