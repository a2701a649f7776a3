"""The port through which OVN serves metadata on a network, or an agent serves DHCP.

It has an address in each subnet with DHCP, and keeps neither a subnet nor the network from being deleted.
"""

from contextlib import suppress

from calor.sandbox.network.networks import SERVICE_OWNERS
from calor.sandbox.network.ports import PORTS
from calor.sandbox.network.subnets import set_addresses
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall

_DEVICES = {"ovn": "ovnmeta-{}", "agents": "dhcp00000000-0000-5000-8000-000000000000-{}"}


def sync(call: SandboxCall, network: Json) -> None:
    if (backend := call.world.profile.network_backend) == "none":
        return
    neutron, device_id = (
        SandboxCall.by_service(call.world, network["project_id"]),
        _DEVICES[backend].format(network["id"]),
    )
    served = [each["id"] for each in call.store.find("subnets", "network_id", network["id"]) if each["enable_dhcp"]]
    port = call.store.first("ports", "device_id", device_id)
    if backend == "agents" and not served:
        if port:
            call.store.delete("ports", port["id"])
        return
    port = port or PORTS.create_for_device(
        call, network["project_id"], SERVICE_OWNERS[backend], device_id, network_id=network["id"], fixed_ips=[]
    )
    set_addresses(port, [entry for entry in port["fixed_ips"] if entry["subnet_id"] in served])
    PORTS.save(neutron, port)
    for id_ in served:
        if id_ not in port["_subnets"]:
            with suppress(ApiError):  # A full subnet goes without.
                port = PORTS.update(neutron, dict(port), {"fixed_ips": [*port["fixed_ips"], {"subnet_id": id_}]})
