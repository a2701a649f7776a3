"""Who uses the objects of each type, and the finders of the services other than Neutron."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from calor.cloud.collection import PORTS, SERVERS, VOLUMES, Collection
from calor.cloud.names import KINDS
from calor.preflight import network_users as neutron
from calor.preflight.lookout import Consequence, Lookout, Records, Use
from calor.preflight.reading import read_many
from calor.resources.nova.server import block_devices
from calor.resources.octavia.base import L7_POLICIES, LISTENERS, LOAD_BALANCERS

Finder = Callable[[Lookout, Records], AsyncIterator[Use]]
_SNAPSHOTS = replace(KINDS["cinder.snapshot"].api, listing="/detail")
_SERVER_GROUPS = Collection("compute", "/os-server-groups", "server_group", "server_groups")


async def _of_servers(look: Lookout, records: Records) -> AsyncIterator[Use]:
    own, servers = look.own, await read_many(look.cloud, SERVERS, records)
    strange = [
        (records[id], volume_id)
        for id, server in servers.items()
        for volume_id, deletes in block_devices.attached(server).items()
        if not deletes and volume_id not in own.ids and (id, volume_id) not in own.ties
    ]
    volumes = await read_many(look.cloud, VOLUMES, {id for _, id in strange})
    for record, id in strange:
        if volume := volumes.get(id):
            yield Use(
                record,
                Consequence.DETACHED,
                "volume",
                id,
                volume["name"],
                is_presumed_own=block_devices.is_made_by_nova(volume),
            )
    ports = await look.referring(PORTS, "device_id", records)
    # A port that it was given outlives it, and keeps its floating IP.
    doomed = {port["id"]: record for record, port in ports if port["id"] not in own.given_ports}
    async for use in neutron.bound_to(look, doomed):
        yield use


async def _of_volumes(look: Lookout, records: Records) -> AsyncIterator[Use]:
    own = look.own
    for id, volume in (await read_many(look.cloud, VOLUMES, records)).items():
        for server in (each["server_id"] for each in volume["attachments"]):
            if server and (server, id) not in own.ties and server not in own.going:
                effect = Consequence.MAY_BLOCK if volume["status"] == "detaching" else Consequence.BLOCKS
                yield Use(records[id], effect, "server", server)
    for record, snapshot in await look.referring(_SNAPSHOTS, "volume_id", records):
        if snapshot["id"] not in own.ids and snapshot["status"] != "deleting":
            yield Use(record, Consequence.BLOCKS, "snapshot", snapshot["id"], snapshot["name"])


async def _of_volume_types(look: Lookout, records: Records) -> AsyncIterator[Use]:
    types = await read_many(look.cloud, KINDS["cinder.vtype"].api, records)
    named = {each["name"]: records[id] for id, each in types.items()}
    for volume in await VOLUMES.list(look.cloud, {"all_tenants": "true"}) if named else ():
        holders = {volume["id"], *(each["server_id"] for each in volume["attachments"])}
        if volume["volume_type"] in named and not holders & look.own.ids:
            yield Use(named[volume["volume_type"]], Consequence.BLOCKS, "volume", volume["id"], volume["name"])


async def _of_server_groups(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for record, group in await look.referring(_SERVER_GROUPS, "id", records):
        for server in group["members"]:
            if server not in look.own.ids:
                yield Use(record, Consequence.DETACHED, "server", server)


def _parts(api: Collection, **fields: tuple[str, Consequence]) -> Finder:
    """Octavia shows an object with the ids of what is in it, and of what it points to."""

    async def find(look: Lookout, records: Records) -> AsyncIterator[Use]:
        for id, found in (await read_many(look.cloud, api, records)).items():
            for field, (kind, effect) in fields.items():
                given = found.get(field) or []
                for part in [each["id"] for each in given] if isinstance(given, list) else [given]:
                    if part not in look.own.ids:
                        yield Use(records[id], effect, kind, part)

    return find


async def _of_pools(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for record, policy in await look.referring(L7_POLICIES, "redirect_pool_id", records):
        if policy["id"] not in look.own.ids:
            yield Use(record, Consequence.BLOCKS, "L7 policy", policy["id"], policy["name"])
    for record, listener in await look.referring(LISTENERS, "default_pool_id", records):
        if listener["id"] not in look.own.ids and listener["id"] != look.own.props(record).get("listener"):
            yield Use(record, Consequence.DETACHED, "listener", listener["id"], listener["name"])


FINDERS: dict[str, Finder] = {
    "OS::Neutron::Net": neutron.of_networks,
    "OS::Neutron::ProviderNet": neutron.of_networks,
    "OS::Neutron::Subnet": neutron.of_subnets,
    "OS::Neutron::SubnetPool": neutron.of_subnet_pools,
    "OS::Neutron::AddressScope": neutron.of_address_scopes,
    "OS::Neutron::Port": neutron.of_ports,
    "OS::Neutron::Router": neutron.of_routers,
    "OS::Neutron::RouterInterface": neutron.of_interfaces,
    "OS::Neutron::RouterGateway": neutron.of_gateways,
    "OS::Neutron::FloatingIP": neutron.of_floating_ips,
    "OS::Neutron::SecurityGroup": neutron.of_security_groups,
    "OS::Neutron::QoSPolicy": neutron.of_qos_policies,
    "OS::Nova::FloatingIP": neutron.of_floating_ips,
    "OS::Nova::Server": _of_servers,
    "OS::Nova::ServerGroup": _of_server_groups,
    "OS::Cinder::Volume": _of_volumes,
    "OS::Cinder::VolumeType": _of_volume_types,
    "OS::Octavia::LoadBalancer": _parts(
        LOAD_BALANCERS, listeners=("listener", Consequence.BLOCKS), pools=("pool", Consequence.BLOCKS)
    ),
    "OS::Octavia::Pool": _of_pools,
    "AWS::EC2::VPC": neutron.of_vpcs,
    "AWS::EC2::RouteTable": neutron.of_routers,
    "AWS::EC2::EIP": neutron.of_floating_ips,
}
