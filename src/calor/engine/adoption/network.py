"""The notes of Neutron's types, and of the AWS types that stand on them."""

from __future__ import annotations

from calor.cloud.collection import FLOATING_IPS, PORTS
from calor.engine.adoption.taken import Recovery, Taken
from calor.resources.aws import vpc
from calor.resources.aws.addresses import EIP
from calor.resources.neutron import router_interface, security_group
from calor.resources.neutron.association import Association
from calor.resources.neutron.port import Port
from calor.resources.neutron.security_rule import meaning
from calor.resources.neutron.subnet import Subnet
from calor.resources.nova.server.ports import NAMELESS_ON


async def _subnet(taken: Taken) -> None:
    if found := await taken.type.fetch(taken.obj):
        await taken.type.complete(taken.obj, found, ())  # With no property named, it only notes Neutron's choices.


async def _port(taken: Taken) -> None:
    """Nova gives the ports that it makes no name, and deletes them with their server."""
    found = await PORTS.get(taken.obj.cloud, taken.obj.id or "")
    if found and found["device_id"] and not found["name"]:
        taken.obj.data[NAMELESS_ON] = found["device_id"]


async def _interface(taken: Taken) -> None:
    obj = taken.obj
    creation = router_interface.connection(obj, obj.props["router"], *router_interface.target_of(obj.props))
    for port_id in await creation.search.run(obj.cloud):
        taken.made[router_interface.PORT_KEY] = port_id


async def _security_group(taken: Taken) -> None:
    """Its own rules are those that its template states. Any other belongs to a rule resource, or to a person."""
    obj = taken.obj
    if (group := await taken.type.fetch(obj)) is None:
        return
    present = {meaning(rule): rule["id"] for rule in group["security_group_rules"]}
    states_egress = any(rule["direction"] == "egress" for rule in obj.props["rules"])
    egress = [rule for rule in security_group.OPEN_EGRESS if states_egress or meaning(rule) in present]
    wanted = security_group.wanted_rules(obj.props["rules"], group["id"], egress)
    obj.data.update(egress=egress, inherited=[id for key, id in present.items() if key in wanted])
    if taken.keeps("rules"):
        obj.data["found_with"] = [id for key, id in present.items() if key not in wanted]


async def _association(taken: Taken) -> None:
    obj = taken.obj
    floating_ip, (port_id, _) = await taken.type.floating_ip(obj), await taken.type.target(obj)
    bound_to = (await FLOATING_IPS.get(obj.cloud, floating_ip) or {}).get("port_id")
    if bound_to and bound_to != port_id:  # Heat may have chosen another of the server's ports.
        theirs, ours = [(await PORTS.get(obj.cloud, id) or {}).get("device_id") for id in (bound_to, port_id)]
        port_id = bound_to if theirs and theirs == ours else port_id
    obj.data["bound"] = [floating_ip, port_id]


async def _elastic_address(taken: Taken) -> None:
    found = await taken.type.fetch(taken.obj)
    if found and found["port_id"] and "InstanceId" in taken.obj.props:
        taken.obj.data["port"] = found["port_id"]


async def _vpc(taken: Taken) -> None:
    if router := await vpc.main_router(taken.obj, taken.obj.id or ""):
        taken.made[vpc.ROUTER_KEY] = router["id"]


RECOVERIES: dict[type, Recovery] = {
    Subnet: _subnet,
    Port: _port,
    router_interface.RouterInterface: _interface,
    security_group.SecurityGroup: _security_group,
    Association: _association,
    EIP: _elastic_address,
    vpc.VPC: _vpc,
}
# Heat leaves out the VPC's own router, so calor would take its attachment for gone.
UNOBSERVED = (vpc.VPCGatewayAttachment,)
