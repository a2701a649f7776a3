"""A type's `quota`: what its objects take of a project's limits when they are made or changed, and give back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from collections.abc import Collection as Names
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar
from urllib.parse import quote

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document
from calor.model import COMPLETE, Address, Record
from calor.template.values import Json, Unknown, Value, has_secret, reveal
from calor.types.demand import Demand, Meter, perhaps, step, together, undone

if TYPE_CHECKING:
    from calor.types.contract import Claim, Peer, ResourceType

T = TypeVar("T")
UNLIMITED = -1


class Limit(NamedTuple):
    limit: int = UNLIMITED
    used: int = 0
    reserved: int = 0  # by requests that are under way


@dataclass(frozen=True)
class Limits:
    """How a member reads a project's quotas in one service. The reply has a limit and a use under each name."""

    service: str
    label: str  # for messages, such as "Nova"
    path: str  # with {} for the project's id
    envelope: str  # the key that wraps the reply
    _: KW_ONLY
    used: str = "in_use"  # the service's word for what is used
    query: Mapping[str, str] | None = None
    # The other services in which deleting one of this service's objects may free quota.
    also_frees: tuple[str, ...] = ()

    async def read(self, cloud: Cloud, project_id: str, wanted: Names[str] = ()) -> dict[str, Limit]:
        """The limits that are set. A use that costs a further request need be right only if it is `wanted`."""
        reply = await cloud.call(self.service, "GET", self.path.format(quote(project_id, safe="")), query=self.query)
        return {
            name: Limit(int(each["limit"]), max(int(each[self.used]), 0), max(int(each.get("reserved", 0)), 0))
            for name, each in reply[self.envelope].items()
            if name != "id" and int(each["limit"]) >= 0
        }

    def overhead(self, name: str, limits: Mapping[str, Limit]) -> int:
        """How much of a limit the service itself may take, beyond what the plan asks for."""
        return 0

    def shown(self, name: str, hidden: Names[str]) -> str:
        """A limit's name, without any part that is among the hidden values."""
        return name


@dataclass(frozen=True, eq=False)
class Probe(Generic[T]):
    """A read that counting needs, other than of one object. It is made once for each plan."""

    service: str
    read: Callable[[Cloud], Awaitable[T]]
    fallback: T  # what to assume if the read fails


class Measures(Protocol):
    """What counting may ask of the cloud. A first answer is empty; counting runs again when all have been read."""

    project_id: str
    user_id: str
    hidden: set[str]  # names and ids that stand for a hidden value

    def object(self, api: Collection, id: Value) -> Document | None: ...

    def answer(self, probe: Probe[T]) -> T | None: ...

    def own_limits(self, service: str) -> Mapping[str, Limit]: ...


class StackContents(Protocol):
    """The rest of the stack, as far as counting looks at it."""

    own_ids: set[str]
    peers: dict[Value, Peer]


@dataclass(slots=True)
class Item:
    """One object: the properties that it is to have, or has, and its record if it exists."""

    address: Address
    type: ResourceType
    given: Json  # with its secrets still marked
    record: Record | None
    context: StackContents
    measures: Measures
    # Gathers the resources of which a part cannot be counted yet.
    uncounted: set[Address]

    @property
    def props(self) -> Json:
        return self.type.native_props(reveal(self.given) if has_secret(self.given) else self.given)

    @property
    def old(self) -> Json:
        return self.type.native_props(reveal(self.record.spec.properties)) if self.record else {}

    def real(self, api: Collection) -> Document | None:
        return self.measures.object(api, self.record and self.record.physical_id)

    def cannot_tell(self) -> Demand:
        self.uncounted.add(self.address)
        return {}


class Quota:
    """Takes nothing. A subclass overrides the methods for what its objects do take."""

    # How to read the limits of the type's service. One type of a service is enough to say so.
    limits: Limits | None = None

    def made(self, item: Item) -> Demand:
        return {}

    def changed(self, item: Item) -> Demand:
        """What an update in place takes or frees."""
        return {}

    def held(self, item: Item) -> Demand:
        """What deleting the object gives back, as an amount taken."""
        return self.made(item) if item.record is None or item.record.status == COMPLETE else perhaps(self.made(item))

    def saved(self, item: Item) -> Demand:
        """What `deletion_policy: Snapshot` takes."""
        return {}

    def lent(self, item: Item, claim: Claim) -> Demand:
        """What giving up a claim to a successor frees."""
        return {}

    def freed(self, item: Item) -> Demand:
        return undone(self.returned(item))

    def returned(self, item: Item) -> Demand:
        """`held`, for an object that may be external or only half made."""
        if item.record and (item.record.origin.is_external or not item.given):
            return {}
        # What cannot be told of an object that goes leaves no need uncounted.
        return self.held(Item(item.address, item.type, item.given, item.record, item.context, item.measures, set()))


NO_QUOTA = Quota()


class Counts(Quota):
    """Each object takes one of each named limit of its service, and of `amounts` as much as a property says."""

    def __init__(self, *names: str, amounts: Mapping[str, str] | None = None, limits: Limits | None = None) -> None:
        self.names, self.amounts, self.limits = names, amounts or {}, limits

    def made(self, item: Item) -> Demand:
        return together([*(step(self._meter(item, name), 1) for name in self.names), self._grown(item, {})])

    def changed(self, item: Item) -> Demand:
        return self._grown(item, item.old)

    def _meter(self, item: Item, name: str) -> Meter:
        return Meter(self.limits.service if self.limits else item.type.service or "", name)

    def _grown(self, item: Item, old: Json) -> Demand:
        demand: Demand = {}
        for name, property in self.amounts.items():
            if isinstance(amount := item.props.get(property) or 0, Unknown):
                item.cannot_tell()
            else:
                demand |= step(self._meter(item, name), amount - (old.get(property) or 0))
        return demand
