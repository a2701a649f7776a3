"""A router's connections to subnets."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import TypedDict

from calor.cloud.collection import FLOATING_IPS, PORTS, ROUTERS, SUBNETS, Document
from calor.cloud.errors import NotFound
from calor.resources.neutron import listing, users
from calor.resources.neutron.base import ROUTING, needs_one_of
from calor.resources.neutron.bindings import rebind, unbind_temporarily
from calor.resources.neutron.extra_routes import place_on, require_no_routes_via
from calor.resources.neutron.marks import Mark
from calor.resources.neutron.router import gateway_of
from calor.resources.neutron.usage import InterfaceQuota
from calor.template.constraints import Custom
from calor.template.diagnostics import Invalid
from calor.template.values import Json, same
from calor.types.contract import Claim, Failure, Health, Instance, Key, Peer, ResourceType, Wait
from calor.types.dependents import Dependent, Standing, TakesAlong, Ties, UsedBy
from calor.types.importer import ById, Existing
from calor.types.listing import Listing
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST
from calor.types.schema import SHOW, Effect, Prop, old_spelling
from calor.types.search import Creation, Search

PORT_KEY = "port"
_CANNOT_MOVE = "A port cannot move to another router, because Neutron deletes it when it leaves the first"


class _Notes(TypedDict, total=False):
    inherited: str  # the id of the router port, if another resource created it and handed it over
    shares_port: bool  # The IPv6 subnets of a network share a port, which is a part of only one imported interface.
    moves_subnet: bool  # The subnet is moving from another router, so floating IPs may be temporarily unbound.
    lent: bool  # The interface has given up its place on the router to another resource.


_notes = data_as(_Notes)


def target_of(props: Json) -> tuple[str, str]:
    """What is connected, as Neutron's field and its value."""
    return ("subnet_id", props["subnet"]) if "subnet" in props else ("port_id", props["port"])


def _offered(target: str) -> Mark:
    """The mark on a router port whose resource has released this subnet or port, so that another can take it over."""
    return Mark(PORTS, f"offered:{target}")


def _removal_path(router: str) -> str:
    return f"{ROUTERS.url(router)}/remove_router_interface"


def connection(obj: Instance, router: str, field: str, value: str) -> Creation:
    async def send() -> str:
        path = f"{ROUTERS.url(router)}/add_router_interface"
        return str((await obj.cloud.call("network", "PUT", path, {field: value}))["port_id"])

    match = {"id": value} if field == "port_id" else {"fixed_ips": [{"subnet_id": value}]}
    undo = ("PUT", _removal_path(router), "port_id")
    # A distributed router has a second port on each subnet, for outgoing traffic.
    query = {"device_id": router, "device_owner": list(users.INTERFACE_OWNERS)}
    return Creation(send, Search(PORTS, query, match, is_unique=False, undo=undo))


async def disconnect(obj: Instance, router: str, field: str, value: str) -> None:
    with suppress(NotFound):
        await obj.cloud.call("network", "PUT", _removal_path(router), {field: value})


async def evict(obj: Instance, router: str, subnet_id: str, back: str | None = None) -> Wait | None:
    """Take a subnet off a router. `back` is the CIDR of the subnet that takes its place there, if any."""
    if subnet := await SUBNETS.get(obj.cloud, subnet_id):
        await require_no_routes_via(obj, router, subnet, back)
        routed = await FLOATING_IPS.list(obj.cloud, {"router_id": router})
        block = ip_network(subnet["cidr"])
        inside = [each for each in routed if each["port_id"] and ip_address(each["fixed_ip_address"]) in block]
        if waiting := await unbind_temporarily(obj, inside):
            return waiting
        await disconnect(obj, router, "subnet_id", subnet_id)
    return None


async def _evict_overlapping(obj: Instance) -> Wait | None:
    """Disconnect from the router any subnet that overlaps this one and that its own resource has given up.

    A router cannot have overlapping subnets, such as the old and new subnet of a network that is being replaced.
    """
    router = obj.props["router"]
    for port in await PORTS.list(obj.cloud, {"device_id": router}):
        for id in (entry["subnet_id"] for entry in port["fixed_ips"] if _offered(entry["subnet_id"]).is_on(port)):
            theirs, ours = await SUBNETS.get(obj.cloud, id), await SUBNETS.get(obj.cloud, obj.props["subnet"])
            overlaps = theirs and ours and ip_network(theirs["cidr"]).overlaps(ip_network(ours["cidr"]))
            if ours and overlaps and (waiting := await evict(obj, router, id, ours["cidr"])):
                return waiting
    return None


def _id(props: Json) -> str:
    return "{}:{}={}".format(props["router"], *target_of(props))


async def _connecting_ports(obj: Instance) -> list[str]:
    return await connection(obj, obj.props["router"], *target_of(obj.props)).search.run(obj.cloud)


async def _find(obj: Instance) -> str | None:
    return _id(obj.props) if await _connecting_ports(obj) else None


async def _note_port(existing: "Existing[RouterInterface]") -> None:
    obj = existing.obj
    for port_id in await _connecting_ports(obj):
        existing.made[PORT_KEY] = port_id
        subnets = [each["subnet_id"] for each in (await PORTS.get(obj.cloud, port_id) or {}).get("fixed_ips", ())]
        if "subnet" in obj.props and obj.props["subnet"] != min(subnets, default=None):
            _notes(obj)["shares_port"] = True


async def _port(obj: Instance) -> Document | None:
    id = _notes(obj).get("inherited") or obj.made.get(PORT_KEY)
    port = await PORTS.get(obj.cloud, id) if id else None
    return port if port and port["device_id"] == obj.props["router"] else None


async def _given_port(obj: Instance) -> Sequence[Dependent]:
    """The port named in `port`. Neutron deletes it with the interface, although it did not create it."""
    port = await _port(obj) if "port" in obj.props else None
    return [Dependent("port", port["id"], port["name"], Standing.PART)] if port else []


class RouterInterface(ResourceType):
    """Connects a router to a subnet, at the subnet's gateway address or through a given port.

    A port that is on a router cannot move to another or give up its address, and Neutron deletes it with the interface.
    """

    name = "OS::Neutron::RouterInterface"
    service = "network"
    quota = InterfaceQuota()
    is_part = True
    dependents = TakesAlong(_given_port) | UsedBy(users.of_interfaces) | Ties(users.interface_ties)
    properties = {
        "router": Prop("string", "The router.", required=True, constraints=[Custom("neutron.router")]),
        "router_id": old_spelling("router", "neutron.router"),
        "subnet": Prop("string", "The subnet whose gateway it becomes.", constraints=[Custom("neutron.subnet")]),
        "subnet_id": old_spelling("subnet", "neutron.subnet"),
        "port": Prop("string", "A port to use, in place of a subnet.", constraints=[Custom("neutron.port")]),
        "port_id": old_spelling("port", "neutron.port"),
    }
    attributes = {"show": SHOW}
    importer = ById(_note_port, find=_find, is_link=True, listing=Listing(listing.router_interfaces, 50))

    def problems(self, props: Json) -> Iterable[Invalid]:
        return needs_one_of(props, "subnet", "port")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        keeps_port = "port" in old and old["port"] == new.get("port")
        if name == "router" and keeps_port and same(old["router"], new["router"]) is False:
            raise Invalid("refused-change", _CANNOT_MOVE, name, hint="rename the port's resource to have it made anew")
        return super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        for name in ("subnet", "port"):
            if name in props:
                yield Claim(("router interface", props[name]), name, f"the {name}'s connection to a router")
        if "subnet" in props:
            # A router cannot have two subnets that overlap, but their CIDRs are unknown here. So treat any two subnets
            # on one router as conflicting. A false conflict is harmless, since `release` only tags a port.
            yield Claim(place_on(props["router"]), "subnet", "a place on the router")

    def offers(self, props: Json) -> Iterable[Key]:
        return [ROUTING]

    def awaits(self, props: Json) -> Iterable[Key]:
        # Wait for the router's gateway. If the subnet is moving from another router, its floating IPs are bound again
        # as soon as it is connected, and that needs a gateway.
        return [gateway_of(props["router"])]

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        port = _notes(peer).get("inherited") or made.get(PORT_KEY)
        return [port] if port and "subnet" in peer.props and not _notes(peer).get("shares_port") else []

    def _creation(self, obj: Instance) -> Creation:
        return connection(obj, obj.props["router"], *target_of(obj.props))

    async def create(self, obj: Instance) -> Wait | None:
        offer = _offered(target_of(obj.props)[1])
        if "inherited" not in _notes(obj) and PORT_KEY not in obj.made:
            for port in filter(offer.is_on, await PORTS.list(obj.cloud, {"tags": offer.tag})):
                if port["device_id"] == obj.props["router"]:
                    _notes(obj)["inherited"] = port["id"]
                    return COMMIT_FIRST
                if "port" in obj.props:
                    raise Failure(_CANNOT_MOVE)
                _notes(obj)["moves_subnet"] = True
                if waiting := await evict(obj, port["device_id"], obj.props["subnet"]):
                    return waiting
            if "subnet" in obj.props and (waiting := await _evict_overlapping(obj)):
                return waiting
            await obj.make(PORT_KEY, lambda token: self._creation(obj))
        if "inherited" in _notes(obj) and (inherited := await _port(obj)):
            await offer.take_off(obj.cloud, inherited)
        obj.id = _id(obj.props)
        if _notes(obj).get("moves_subnet") and (waiting := await rebind(obj)):
            return waiting
        _notes(obj).pop("moves_subnet", None)
        return None

    async def update(self, obj: Instance) -> Wait | None:
        if _notes(obj).pop("lent", None):
            if not await self._is_unclaimed(obj):
                _notes(obj).pop("inherited", None)
                obj.forget(PORT_KEY)
            elif PORT_KEY in obj.made:
                _notes(obj)["inherited"] = obj.made[PORT_KEY]
            return COMMIT_FIRST
        return await self.create(obj)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        # Only mark the port, and leave it connected: a new owner on the same router can take it over with no outage.
        if not _notes(obj).get("lent") and (port := await _port(obj)):
            await _offered(target_of(obj.props)[1]).put_on(obj.cloud, port)
        _notes(obj)["lent"] = True
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id is None or _notes(obj).get("lent"):
            # If a move between routers is being rolled back, bind again the floating IPs that it unbound.
            await rebind(obj, if_routed=True)
        if await (self._is_unclaimed(obj) if _notes(obj).get("lent") else _port(obj)):
            if obj.spared and "subnet" in obj.props and (subnet := await SUBNETS.get(obj.cloud, obj.props["subnet"])):
                # The subnet is being deleted early, to make way for one that overlaps it.
                await require_no_routes_via(obj, obj.props["router"], subnet, subnet["cidr"])
            # Disconnect by subnet if one is given, because the IPv6 subnets of a network share a port.
            await disconnect(obj, obj.props["router"], *target_of(obj.props))
        return None

    async def _is_unclaimed(self, obj: Instance) -> bool:
        port = await _port(obj)
        return bool(port and _offered(target_of(obj.props)[1]).is_on(port))

    async def observe(self, obj: Instance) -> Health:
        # Try the known port first, which is cheaper: reads by id are combined into one request, and searches are not.
        port = await _port(obj)
        if port and target_of(obj.props)[1] in (port["id"], *(each["subnet_id"] for each in port["fixed_ips"])):
            return Health.READY
        return Health.READY if await self._creation(obj).search.run(obj.cloud) else Health.GONE
