"""Importing a server: reconstructing the `data` that calor would have stored when creating it."""

import re

from calor.cloud.collection import PORTS, SERVERS, Document
from calor.resources import agents_in_heat
from calor.resources.nova.server import listing, network_requests, ports, states
from calor.resources.nova.server.notes import server_notes
from calor.types.contract import Instance, ResourceType
from calor.types.importer import ById, Existing
from calor.types.listing import Listing


async def _fill_in(existing: Existing[ResourceType]) -> None:
    obj = existing.obj
    if (server := await SERVERS.get(obj.cloud, obj.id or "")) is None:
        return
    server_notes(obj)["was_usable"] = True
    if obj.props["user_data_format"] == "SOFTWARE_CONFIG":
        await agents_in_heat.equip_agent(existing)
    if server["image"] and "image" in obj.props:  # The image's name may now resolve to a newer image.
        existing.resolved["image"] = server["image"]["id"]
    _note_interfaces(existing, listing.in_novas_order(server, await PORTS.list(obj.cloud, {"device_id": obj.id})))


async def _is_at_rest(obj: Instance) -> bool:
    server = await states.fetch(obj)
    return server is not None and states.is_at_rest(server)


def _note_interfaces(existing: Existing[ResourceType], attached: list[Document]) -> None:
    """Match attached ports to `networks` entries. A port that matches none is someone else's, and is not recorded."""
    obj, requests = existing.obj, network_requests.wanted(existing.obj.props)
    # Heat names the ports that it makes for a server after the resource and their place in `networks`.
    own_name = re.compile(rf"{re.escape(obj.logical_name)}-port-(\d+)")
    places = {port["id"]: int(found[1]) for port in attached if (found := own_name.fullmatch(port["name"]))}
    fulfilled = {id: requests[at] for id, at in places.items() if at < len(requests) and "port" not in requests[at]}
    names = {port["id"]: port["name"] for port in attached}
    server_notes(obj)["interfaces"] = []
    for request, id in zip(requests, network_requests.assign(requests, attached, fulfilled), strict=True):
        if id:
            server_notes(obj)["interfaces"].append({"port": id, "wish": request})
            # Own the ports that Heat created. Most are recognised by name, but an AWS instance's port has none. An
            # unnamed port for a `subnet` entry must be Heat's too, since Nova cannot create a port on a given subnet.
            if "port" not in request and (id in places or ("subnet" in request and not names[id])):
                existing.made[f"{ports.KEY_PREFIX}adopted {id}"] = id
    if existing.keeps("security_groups"):
        server_notes(obj)["found_groups"] = {port["id"]: port.get("security_groups") or [] for port in attached}
    if existing.keeps("networks"):
        server_notes(obj)["found_ports"] = [port["id"] for port in attached]


IMPORTER = ById(
    _fill_in,
    agents_in_heat.read_agent,
    caveats=agents_in_heat.CAVEATS,
    digests=["given"],
    outlives=["image", "flavor", "key_name"],
    is_at_rest=_is_at_rest,
    listing=Listing(listing.servers, 200),
)
