"""Drift detection for servers."""

from calor.cloud.collection import FLOATING_IPS, PORTS, Document
from calor.resources.neutron.port_drift import differing_groups
from calor.resources.nova.server import block_devices, boot, network_requests, ports
from calor.resources.nova.server.interfaces import manually_attached
from calor.resources.nova.server.notes import server_notes
from calor.template.values import Json
from calor.types.contract import Instance
from calor.types.differences import differ, entries, is_renamed, metadata_drift

_NAMING = ("port", "network", "subnet", "fixed_ip")


def _sizing(obj: Instance, server: Document, *, in_place: bool) -> Json:
    real = {"flavor": server["flavor"]["id"], "image": (server["image"] or {}).get("id")}
    return {
        name: id
        for name, id in real.items()
        if id and obj.props.get(name) not in (None, "", id)
        if in_place != (obj.props[f"{name}_update_policy"] == "REPLACE")
    }


async def drift(obj: Instance, server: Document) -> Json:
    drifted, props = _sizing(obj, server, in_place=True), obj.props
    if is_renamed(obj, server["name"], boot.name_of(obj)):
        drifted["name"] = server["name"]
    drifted |= metadata_drift(props["metadata"], server["metadata"])
    if differ(server["tags"], props.get("tags", [])):
        drifted["tags"] = server["tags"]
    detached = block_devices.given_volumes(props).keys() - block_devices.attached(server).keys()
    return drifted | entries(block_devices.name_of(props), removed=sorted(detached)) | await _interfaces(obj)


async def _interfaces(obj: Instance) -> Json:
    if "interfaces" not in server_notes(obj):  # An adopted server may have no record of which ports are its own.
        return {}
    if not obj.asks_about("networks", "security_groups"):
        return {}
    attached = {port["id"]: port for port in await PORTS.having(obj.cloud, "device_id", obj.id or "")}
    wanted, fulfilled = (
        network_requests.wanted(obj.props),
        {note["port"]: note["wish"] for note in server_notes(obj)["interfaces"]},
    )
    if wanted == [{}] and not fulfilled:  # The project had no default network at boot.
        wanted = []
    named = [request.get("port") for request in wanted]
    chosen = network_requests.assign(
        wanted, (port for id, port in attached.items() if id in fulfilled or id in named), fulfilled
    )
    lost, more_groups, lost_groups = [], set[str](), set[str]()
    for request, id in zip(wanted, chosen, strict=True):
        if id is None:
            lost.append(" ".join(f"{key} {request[key]}" for key in _NAMING if key in request) or "the default network")
            continue
        if (
            "floating_ip" in request
            and (await FLOATING_IPS.get(obj.cloud, request["floating_ip"]) or {}).get("port_id") != id
        ):
            lost.append(f"floating_ip {request['floating_ip']}")
        if ports.takes_groups(obj, request, attached[id]):
            added, removed = await differing_groups(obj.cloud, attached[id], ports.wanted_groups(obj, attached[id]))
            more_groups.update(added)
            lost_groups.update(removed)
    more = [f"port {id}" for id in manually_attached(obj, attached.values())]
    return entries("networks", more, lost) | entries("security_groups", sorted(more_groups), sorted(lost_groups))


def mismatches(obj: Instance, server: Document) -> Json:
    found = _sizing(obj, server, in_place=False)
    if obj.props.get("key_name") not in (None, "", server["key_name"]):
        found["key_name"] = server["key_name"]
    # An administrator may add a host, as in "zone:host", or give the host alone.
    zone, real = obj.props.get("availability_zone", "").partition(":")[0], server.get("OS-EXT-AZ:availability_zone")
    return found | ({"availability_zone": real} if zone and real and zone != real else {})
