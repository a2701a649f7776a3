"""VPCs and their routing. A VPC is a network with a router of the same name, and a route table is a further router."""

from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Network
from typing import TypedDict

from calor.cloud.collection import NETWORKS, PORTS, ROUTERS, SUBNETS, Document
from calor.cloud.errors import NotFound
from calor.model import Record
from calor.resources.aws.fields import REFUSED_TAGS, refused
from calor.resources.neutron import subnet, users
from calor.resources.neutron.base import ROUTING, NeutronType
from calor.resources.neutron.bindings import rebind
from calor.resources.neutron.marks import set_tags
from calor.resources.neutron.net import INSIDE_NETWORK
from calor.resources.neutron.router_interface import connection, disconnect, evict
from calor.resources.neutron.usage import NETWORK, PORT, CountsForOwner
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import BROKEN, Json, Unknown, Value, reveal
from calor.types.alias import AliasType
from calor.types.contract import Claim, Failure, Health, Instance, Key, Peer, ResourceType, Wait
from calor.types.demand import Demand, Meter, step
from calor.types.dependents import NO_DEPENDENTS, Reassigns, Ties, UsedBy
from calor.types.importer import ById, Caveat, Existing
from calor.types.listing import NOT_LISTED, Listing, Project
from calor.types.notes import data_as, scratch_as
from calor.types.reassignable import Reassignable
from calor.types.rest import COMMIT_FIRST, creation_by_description
from calor.types.schema import SHOW, Attr, Harm, Prop, naming
from calor.types.usage import NO_QUOTA, Item, Quota
from calor.types.users import Lookout, OwnedObjects, Records, Use

GATEWAY = "external_gateway_info"
ROUTER_KEY, _CONNECTION = "router", "connection"
_VPC_ID = Prop("string", "The VPC.", required=True, refers="neutron.network")


class _Notes(TypedDict, total=False):
    lent: bool  # The association or attachment has been handed over to another resource.
    opens_main: bool  # An attachment has given the VPC's own router a gateway too.


class _Scratch(TypedDict, total=False):
    connection: bool  # This action has asked to connect a subnet to a router.


_notes, _scratch = data_as(_Notes), scratch_as(_Scratch)


async def external_network(obj: Instance) -> str:
    networks = await NETWORKS.list(obj.cloud, {"router:external": True})
    if len(networks) != 1:
        raise Failure(f"Expected 1 external network, found {len(networks)}; the OS::Neutron types can name one")
    return str(networks[0]["id"])


async def main_router(obj: Instance, vpc_id: str) -> Document | None:
    network = await NETWORKS.get(obj.cloud, vpc_id)
    if not (network and network["name"]):
        return None
    routers = await ROUTERS.list(obj.cloud, {"name": network["name"], "project_id": network["project_id"]})
    if len(routers) > 1:
        raise Failure(f"Multiple routers found with name {network['name']}")
    return routers[0] if routers else None


def _table_tag(vpc_id: str) -> str:
    return f"route-table-of:{vpc_id}"


async def _routers(obj: Instance, vpc_id: str) -> list[Document]:
    main = await main_router(obj, vpc_id)
    return [*([main] if main else []), *await ROUTERS.list(obj.cloud, {"tags": _table_tag(vpc_id)})]


async def _route(obj: Instance, subnet_id: str, table_id: str | None = None) -> Wait | None:
    """Connect a subnet to a route table, or by default to its VPC's router, and disconnect it from the VPC's others."""
    if (found := await SUBNETS.get(obj.cloud, subnet_id)) is None:
        if table_id:
            raise Failure(f"Subnet {subnet_id} no longer exists")
        return None
    target = table_id or (await main_router(obj, found["network_id"]) or {}).get("id")
    ports = await PORTS.list(obj.cloud, {"network_id": found["network_id"], "fixed_ips": f"subnet_id={subnet_id}"})
    joined = {port["device_id"] for port in ports}
    known = {obj.props.get("RouteTableId"), *(each["id"] for each in await _routers(obj, found["network_id"]))}
    # After a VPC is replaced, the subnet may still be connected to a route table of the old VPC. Find those too.
    for id in {port["device_id"] for port in ports if "router" in port["device_owner"]} - known:
        tags = (await ROUTERS.get(obj.cloud, id) or {}).get("tags", ())
        known |= {id} if any(tag.startswith(_table_tag("")) for tag in tags) else set()
    for router_id in sorted(joined & known - {target}):
        if wait := await evict(obj, router_id, subnet_id):
            return wait
    # If we have already asked for the connection, call `make` even though it exists. Our request's reply may have been
    # lost, and `make` then records the connection as ours.
    if target and (target not in joined or _scratch(obj).get("connection")):
        if not _scratch(obj).get("connection"):
            obj.forget(_CONNECTION)
            _scratch(obj)["connection"] = True
        await obj.make(_CONNECTION, lambda _: connection(obj, target, "subnet_id", subnet_id))
    return await rebind(obj, if_routed=True)


def _block(text: Value) -> IPv4Network | None:
    with suppress(ValueError):
        return IPv4Network(text, strict=False) if isinstance(text, str) else None
    return None


async def _find_router(existing: "Existing[VPC]") -> None:
    if router := await main_router(existing.obj, existing.obj.id or ""):
        existing.made[ROUTER_KEY] = router["id"]


async def _routers_of(project: Project, vpc_id: str) -> list[str]:
    name = (await project.get(NETWORKS, vpc_id) or {}).get("name")
    return [each["id"] for each in await project.objects(ROUTERS) if name and each["name"] == name]


async def _vpc_users(look: Lookout, records: Records) -> AsyncIterator[Use]:
    """Find the outside users of each VPC's network and router."""
    async for use in users.of_networks(look, records):
        yield use
    routers = {each.notes.made[ROUTER_KEY]: each for each in records.values() if ROUTER_KEY in each.notes.made}
    async for use in users.of_routers(look, routers):
        yield use


class VPC(NeutronType):
    """A network, with a router that joins its subnets."""

    name = "AWS::EC2::VPC"
    api = NETWORKS
    quota = CountsForOwner("network", "router")
    dependents = INSIDE_NETWORK | UsedBy(_vpc_users)
    busy_statuses = ("BUILD",)
    properties = {
        "CidrBlock": Prop("string", "The block that its subnets are expected in; one outside it is a warning."),
        "InstanceTenancy": refused("string", [AllowedValues(["default", "dedicated"])], "default"),
        "Tags": REFUSED_TAGS,
    }
    attributes = {"show": SHOW}
    importer = ById(_find_router, listing=Listing(None, held_with=_routers_of))

    def request(self, obj: Instance) -> Document:
        return {"name": obj.name}

    async def complete(self, obj: Instance, found: Document, names: Collection[str]) -> Wait | None:
        await obj.make(ROUTER_KEY, lambda token: creation_by_description(obj, ROUTERS, {"name": obj.name}, token))
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        if ROUTER_KEY in obj.made:
            await ROUTERS.delete(obj.cloud, obj.made[ROUTER_KEY])
        return await super().delete(obj)

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        return [made[ROUTER_KEY]] if ROUTER_KEY in made else []


class _SubnetQuota(Quota):
    """A subnet's quota usage. Its connection to the VPC's router may use a port."""

    def made(self, item: Item) -> Demand:
        return step(Meter(NETWORK, "subnet"), 1) | step(PORT, 0, 1)


def _leaves_its_router(own: OwnedObjects, record: Record) -> None:
    own.marked[users.ROUTED_SUBNETS].add(record.physical_id or "")


class Subnet(AliasType):
    """A block of addresses in a VPC, joined to the VPC's router."""

    name = "AWS::EC2::Subnet"
    service = "network"
    native = subnet.Subnet()
    quota = _SubnetQuota()
    dependents = UsedBy(users.of_subnets) | Ties(_leaves_its_router)
    sources = {"network": ["VpcId"], "cidr": ["CidrBlock"]}
    properties = {
        "AvailabilityZone": Prop("string", "A zone, which the attribute repeats: a subnet spans all zones."),
        "CidrBlock": Prop("string", "Its block of IPv4 addresses.", required=True),
        "VpcId": _VPC_ID,
        "Tags": REFUSED_TAGS,
    }
    attributes = {"AvailabilityZone": Attr("string", "The property of that name."), "show": SHOW}

    def translate(self, props: Json) -> Json:
        return super().translate(props) | ({} if _block(props["CidrBlock"]) else {"cidr": BROKEN})

    def problems(self, props: Json) -> Iterable[Invalid]:
        if isinstance(props["CidrBlock"], str) and not _block(props["CidrBlock"]):
            yield Invalid("bad-value", "CidrBlock is not a block of IPv4 addresses, such as 10.0.0.0/24", "CidrBlock")

    def review(self, props: Json, find: Callable[[Value], Peer | Unknown | None]) -> Iterable[Invalid]:
        vpc = find(props["VpcId"])
        whole = _block(reveal(vpc.props.get("CidrBlock"))) if isinstance(vpc, Peer) else None
        if whole and (block := _block(props["CidrBlock"])) and not block.subnet_of(whole):
            yield Invalid("warn-outside-vpc", "This block is outside its VPC's CidrBlock", "CidrBlock")

    def offers(self, props: Json) -> Iterable[Key]:
        return [*super().offers(props), ROUTING]

    def predict(self, props: Json) -> Json:
        return {"AvailabilityZone": props.get("AvailabilityZone")}

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        return [made[_CONNECTION]] if _CONNECTION in made else []

    async def create(self, obj: Instance) -> Wait | None:
        return await super().create(obj) or await _route(obj, str(obj.id))

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id:
            for router in await _routers(obj, obj.props["VpcId"]):
                await disconnect(obj, router["id"], "subnet_id", obj.id)
        return await super().delete(obj)

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return await super().read(obj, names) | self.predict(obj.props)


_VPC_UNKNOWN = Caveat(
    "route-tables",
    "calor does not know which VPC these belong to, so a gateway that is attached later leaves them out.",
)


class RouteTable(NeutronType):
    """A further router in a VPC, for the subnets that are associated with it."""

    name = "AWS::EC2::RouteTable"
    api = ROUTERS
    quota = CountsForOwner("router")
    dependents = UsedBy(users.of_routers)
    busy_statuses = ("BUILD", "ALLOCATING")
    properties = {"VpcId": _VPC_ID, "Tags": REFUSED_TAGS}
    attributes = {"show": SHOW}
    importer = ById(caveats=[_VPC_UNKNOWN], listing=NOT_LISTED)

    def offers(self, props: Json) -> Iterable[Key]:
        return [("route tables of", props["VpcId"])]

    def request(self, obj: Instance) -> Document:
        return {"name": obj.name}

    async def complete(self, obj: Instance, found: Document, names: Collection[str]) -> Wait | None:
        if "VpcId" in names:
            await set_tags(obj.cloud, ROUTERS, found, [*found.get("tags", ()), _table_tag(obj.props["VpcId"])])
            if gateway := (await main_router(obj, obj.props["VpcId"]) or {}).get(GATEWAY):
                await open_gateway(obj, found, gateway["network_id"])
        return None


async def open_gateway(obj: Instance, router: Document, network_id: str) -> None:
    if not router[GATEWAY]:
        await ROUTERS.update(obj.cloud, router["id"], {GATEWAY: {"network_id": network_id}})


class _Link(ResourceType):
    """A resource that only links two other objects, such as a subnet and a route table.

    `release` leaves the link in place in the cloud, so another resource can take it over with no outage.
    """

    service = "network"
    attributes = {"show": SHOW}

    async def link(self, obj: Instance) -> Wait | None:
        raise NotImplementedError

    async def unlink(self, obj: Instance) -> Wait | None:
        raise NotImplementedError

    def offers(self, props: Json) -> Iterable[Key]:
        return [ROUTING]

    async def create(self, obj: Instance) -> Wait | None:
        if obj.id is None or _notes(obj).pop("lent", False):
            obj.id = obj.name
            return COMMIT_FIRST
        return await self.link(obj)

    async def update(self, obj: Instance) -> Wait | None:
        return await self.create(obj)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        _notes(obj)["lent"] = True
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        return await self.unlink(obj) if obj.id and not _notes(obj).get("lent") else None


class SubnetRouteTableAssociation(_Link):
    """Moves a subnet from its VPC's router to a route table."""

    name = "AWS::EC2::SubnetRouteTableAssociation"
    quota = NO_QUOTA
    dependents = Reassigns(Reassignable("route table of", "the route of subnet"))
    properties = {
        "RouteTableId": Prop("string", "The route table.", required=True, refers="neutron.router"),
        "SubnetId": replace(naming("neutron.subnet", "The subnet."), required=True),
    }

    def claims(self, props: Json) -> Iterable[Claim]:
        return [Claim(("route table of", props["SubnetId"]), "SubnetId", "the subnet's route")]

    async def link(self, obj: Instance) -> Wait | None:
        return await _route(obj, obj.props["SubnetId"], obj.props["RouteTableId"])

    async def unlink(self, obj: Instance) -> Wait | None:
        return await _route(obj, obj.props["SubnetId"])

    async def observe(self, obj: Instance) -> Health:
        search = connection(obj, obj.props["RouteTableId"], "subnet_id", obj.props["SubnetId"]).search
        return Health.READY if await search.run(obj.cloud) else Health.GONE

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        return [made[_CONNECTION]] if _CONNECTION in made else []


class InternetGateway(ResourceType):
    """Represents the cloud's external network. It has no effect without a VPCGatewayAttachment."""

    name = "AWS::EC2::InternetGateway"
    loss = Harm.NONE
    properties = {"Tags": REFUSED_TAGS}
    attributes = {"show": SHOW}


class VPCGatewayAttachment(_Link):
    """Gives a VPC's router and its route tables a gateway to the cloud's external network."""

    name = "AWS::EC2::VPCGatewayAttachment"
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    properties = {
        "VpcId": _VPC_ID,
        "InternetGatewayId": Prop("string", "The internet gateway."),
        "VpnGatewayId": refused("string"),
    }
    # Heat gives a gateway only to the VPC's route tables, and not to its own router as calor does. `observe` would
    # therefore report Heat's attachment as gone, so do not require it to exist.
    importer = ById(must_exist=False)

    def claims(self, props: Json) -> Iterable[Claim]:
        return [Claim(("internet gateway of", props["VpcId"]), "VpcId", "the VPC's gateway")]

    def awaits(self, props: Json) -> Iterable[Key]:
        return [("route tables of", props["VpcId"])]

    async def link(self, obj: Instance) -> Wait | None:
        network_id, _notes(obj)["opens_main"] = await external_network(obj), True
        for router in await _routers(obj, obj.props["VpcId"]):
            await open_gateway(obj, router, network_id)
        return None

    async def unlink(self, obj: Instance) -> Wait | None:
        for router in await _routers(obj, obj.props["VpcId"]):
            with suppress(NotFound):
                await ROUTERS.update(obj.cloud, router["id"], {GATEWAY: None})
        return None

    async def observe(self, obj: Instance) -> Health:
        routers = await _routers(obj, obj.props["VpcId"])
        # An attachment taken over from Heat gave gateways only to the route tables, so check only those.
        if not _notes(obj).get("opens_main"):
            routers = [router for router in routers if _table_tag(obj.props["VpcId"]) in router["tags"]]
        return Health.READY if all(router[GATEWAY] for router in routers) else Health.GONE
