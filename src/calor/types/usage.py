"""A type's `quota`: how much quota its objects use when created or updated, and free when deleted."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from collections.abc import Collection as Names
from dataclasses import KW_ONLY
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar
from urllib.parse import quote

from calor.classes import dataclass
from calor.cloud.collection import Collection, Document
from calor.model import COMPLETE, Address, Record
from calor.template.values import Json, Unknown, Value, has_secret, reveal
from calor.types.demand import Demand, Meter, perhaps, step, together, undone

if TYPE_CHECKING:
    from calor.cloud.client import Cloud
    from calor.types.contract import Claim, Peer, ResourceType

T = TypeVar("T")
UNLIMITED = -1


class Limit(NamedTuple):
    limit: int = UNLIMITED
    used: int = 0
    reserved: int = 0  # the amount set aside for requests that are under way


@dataclass(frozen=True)
class Limits:
    """How a non-admin user reads a project's quotas in one service.

    The reply has a limit and a usage for each quota.
    """

    service: str
    label: str  # the name of the service in messages, such as "Nova"
    path: str  # the URL path to read, with {} for the project's id
    envelope: str  # the key that wraps the reply
    _: KW_ONLY
    used: str = "in_use"  # the reply's field for current usage
    query: Mapping[str, str] | None = None
    # The other services in which deleting one of this service's objects may free quota.
    also_frees: tuple[str, ...] = ()

    async def read(self, cloud: Cloud, project_id: str, wanted: Names[str] = ()) -> dict[str, Limit]:
        """Read the project's quotas, leaving out the unlimited ones.

        If a quota's usage takes an extra request to read, a subclass may skip that unless the quota is in `wanted`.
        """
        reply = await cloud.call(self.service, "GET", self.path.format(quote(project_id, safe="")), query=self.query)
        return {
            name: Limit(int(each["limit"]), max(int(each[self.used]), 0), max(int(each.get("reserved", 0)), 0))
            for name, each in reply[self.envelope].items()
            if name != "id" and int(each["limit"]) >= 0
        }

    def overhead(self, name: str, limits: Mapping[str, Limit]) -> int:
        """How much of a quota the service may use unasked, as when Neutron creates a default security group."""
        return 0

    def shown(self, name: str, hidden: Names[str]) -> str:
        """A quota's name for messages, with any secret value in `hidden` masked."""
        return name


@dataclass(frozen=True, eq=False)
class Probe(Generic[T]):
    """A cloud read that quota counting needs, other than fetching one object. It runs once per plan."""

    service: str
    read: Callable[[Cloud], Awaitable[T]]
    fallback: T  # what to assume if the read fails


class Measures(Protocol):
    """Data from the cloud that quota counting needs, such as a flavor's size.

    The first request for an item returns nothing. calor then reads the item from the cloud, and counts again.
    """

    project_id: str
    user_id: str
    hidden: set[str]  # names and ids that came from a secret value

    def object(self, api: Collection, id: Value) -> Document | None: ...

    def answer(self, probe: Probe[T]) -> T | None: ...

    def own_limits(self, service: str) -> Mapping[str, Limit]: ...


class StackContents(Protocol):
    """The parts of the stack that quota counting reads."""

    own_ids: set[str]
    peers: dict[Value, Peer]


@dataclass(slots=True)
class Item:
    """An object whose quota usage is being counted: its current or planned properties, and its record if it exists."""

    address: Address
    type: ResourceType
    given: Json  # secret values are still wrapped in `Secret`
    record: Record | None
    context: StackContents
    measures: Measures
    # Collects the resources whose usage cannot be fully counted yet.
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
    """A type's quota usage. The base class uses none; subclasses override the methods that apply."""

    # How to read the service's limits. Only one type of each service needs to set this.
    limits: Limits | None = None

    def made(self, item: Item) -> Demand:
        return {}

    def changed(self, item: Item) -> Demand:
        """What an update in place takes or frees."""
        return {}

    def held(self, item: Item) -> Demand:
        """The quota that the existing object uses, and that deleting it would free."""
        return self.made(item) if item.record is None or item.record.status == COMPLETE else perhaps(self.made(item))

    def saved(self, item: Item) -> Demand:
        """The quota that the backup for `deletion_policy: Snapshot` uses."""
        return {}

    def lent(self, item: Item, claim: Claim) -> Demand:
        """The quota freed when the object gives up a `Claim`, such as an address, to another object."""
        return {}

    def freed(self, item: Item) -> Demand:
        return undone(self.returned(item))

    def returned(self, item: Item) -> Demand:
        """Like `held`, but empty for an external object or one without stored properties."""
        if item.record and (item.record.origin.is_external or not item.given):
            return {}
        # Don't report this resource as uncounted if its usage is unknown. A deletion only frees quota, so the plan
        # cannot need more than was counted.
        return self.held(Item(item.address, item.type, item.given, item.record, item.context, item.measures, set()))


NO_QUOTA = Quota()


class Counts(Quota):
    """Each object uses one of each quota in `names`. `amounts` maps further quotas to the property with the amount."""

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
