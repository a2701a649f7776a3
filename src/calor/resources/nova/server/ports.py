"""The ports that calor creates for a server."""

import hashlib
import json
from dataclasses import replace
from itertools import count
from typing import cast

from calor.cloud.collection import NETWORKS, PORTS, SECURITY_GROUPS, SUBNETS, Document
from calor.resources.neutron.port import extra_fields, merged_fields, nameless_on
from calor.resources.nova.server.network_requests import EXTRAS, allocation, listed
from calor.resources.nova.server.notes import InterfaceNote, ServerNotes, server_notes
from calor.template.values import Json, reveal
from calor.types.contract import Failure, Instance
from calor.types.dependents import Dependent, Standing, referring
from calor.types.fields import without_empty
from calor.types.rest import creation_by_description

KEY_PREFIX = "port "
_PLAIN: Json = {"admin_state_up": True, "allowed_address_pairs": [], "qos_policy_id": None}


def own(obj: Instance) -> dict[str, str]:
    """The ports that calor created for the server, as {port id: `make` key}."""
    return {id: key for key, id in obj.made.items() if key.startswith(KEY_PREFIX)}


async def make(obj: Instance, request: Json, position: int, key: str | None = None) -> str:
    if key is None:
        # Derive the key from the request, so that a retry after a lost reply finds the first port and does not create a
        # second. The number tells identical `networks` entries apart.
        digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[:12]
        key = next(each for number in count() if KEY_PREFIX + (each := f"{digest} {number}") not in obj.made)
    if KEY_PREFIX + key in obj.made:
        return obj.made[KEY_PREFIX + key]
    address = without_empty({"subnet_id": request.get("subnet"), "ip_address": request.get("fixed_ip")})
    extras = extra_fields(request.get(EXTRAS, {}))
    fields = {
        "name": f"{obj.logical_name}-port-{position}",
        "network_id": await _network_of(obj, request),
        "fixed_ips": [address] if address else None,
        "security_groups": obj.props["security_groups"] if extras.get("port_security_enabled", True) else None,
    }
    return await obj.make(
        KEY_PREFIX + key, lambda token: creation_by_description(obj, PORTS, without_empty(fields) | extras, token)
    )


async def delete(obj: Instance, port_id: str) -> None:
    if key := own(obj).get(port_id):
        await PORTS.delete(obj.cloud, port_id)
        obj.forget(key)


def is_created_by_nova(obj: Instance, note: InterfaceNote) -> bool:
    """Whether Nova made an interface's port, and so deletes it once it is detached."""
    return bool(note.get("made_by_nova") or "port" not in note["wish"]) and note["port"] not in own(obj)


def given(props: Json, data: Json) -> set[str]:
    """The existing ports named in `networks`, which survive the server. Excludes any that Nova created for it."""
    created_by_nova = {
        note["port"] for note in reveal(cast(ServerNotes, data).get("interfaces", [])) if note.get("made_by_nova")
    }
    return {request["port"] for request in listed(props) if "port" in request} - created_by_nova


async def deleted_with_server(obj: Instance) -> list[Dependent]:
    """The ports that Nova made for a server, and deletes with it."""
    notes = server_notes(obj).get("interfaces", ())
    ids = {note["port"] for note in notes if is_created_by_nova(obj, note)}
    staying = {*given(obj.props, obj.data), *own(obj), *(note["port"] for note in notes)}
    found = await referring(obj.cloud, PORTS, "device_id", str(obj.id), "port", Standing.PART)
    # Some ports are not in the server's notes, such as those attached manually. Nova's own ports have no name, so
    # assume that it created the unnamed ones, and any that were unnamed when a stack imported them.
    return [
        each if each.id in ids or not each.name else replace(each, if_noted=nameless_on(str(obj.id)))
        for each in found
        if each.id in ids or each.id not in staying
    ]


async def _network_of(obj: Instance, request: Json) -> str:
    if "subnet" not in request:
        return str(request["network"])
    if (subnet := await SUBNETS.get(obj.cloud, request["subnet"])) is None:
        raise Failure(f"Subnet {request['subnet']} no longer exists")
    if request.get("network") not in (None, subnet["network_id"]):
        raise Failure(f"Subnet {request['subnet']} does not belong to network {request['network']}")
    return str(subnet["network_id"])


async def default_network(obj: Instance) -> str | None:
    """The network that Nova would give a new server that names none."""
    project_id = (await obj.cloud.session()).project_id
    networks = await NETWORKS.list(obj.cloud, {"project_id": project_id, "shared": False, "admin_state_up": True})
    networks += await NETWORKS.list(obj.cloud, {"shared": True})
    if len(networks) > 1:
        raise Failure("Multiple possible networks found; name one under `networks`")
    if networks or allocation(obj.props) != "auto":
        return networks[0]["id"] if networks else None
    reply = await obj.cloud.call("network", "GET", f"/auto-allocated-topology/{project_id}")
    return str(reply["auto_allocated_topology"]["id"])


async def update_extra_properties(obj: Instance, port: Document, before: Json, after: Json) -> None:
    """Apply changed `port_extra_properties` to a port. Removed ones are reset to a new port's defaults."""
    fields = _PLAIN | extra_fields(after)
    fields.pop("mac_address", None)  # The MAC is unchanged, or the port would have been replaced.
    if "propagate_uplink_status" in before:
        fields.setdefault("propagate_uplink_status", True)
    if "port_security_enabled" in before and "port_security_enabled" not in fields:
        network = await NETWORKS.get(obj.cloud, port["network_id"]) or {}
        fields["port_security_enabled"] = network.get("port_security_enabled", True)
    fields |= merged_fields(fields, port, before)
    changes = {name: value for name, value in fields.items() if value != port.get(name) and (value or name in port)}
    if "port_security_enabled" in changes:
        changes.setdefault("security_groups", await _groups(obj, port) if changes["port_security_enabled"] else [])
    if changes:
        await PORTS.update(obj.cloud, port["id"], changes)


def wanted_groups(obj: Instance, port: Document) -> list[str] | None:
    """The security groups that the port should have. None means the project's default group."""
    groups: list[str] | None = obj.props["security_groups"] or server_notes(obj).get("found_groups", {}).get(port["id"])
    return groups


async def _groups(obj: Instance, port: Document) -> list[str]:
    if (wanted := wanted_groups(obj, port)) is not None:
        return list(wanted)
    defaults = await SECURITY_GROUPS.list(obj.cloud, {"name": "default", "project_id": port["project_id"]})
    return [group["id"] for group in defaults]


def takes_groups(obj: Instance, request: Json, port: Document) -> bool:
    """Whether the server's `security_groups` property applies to this port."""
    extras = extra_fields(request.get(EXTRAS, {}))
    if "port" in request or "security_groups" in extras or "security_groups" not in port:
        return False
    is_secured = port.get("port_security_enabled", True)
    return bool(is_secured or (obj.props["security_groups"] and extras.get("port_security_enabled", True)))


async def apply_security_groups(obj: Instance, request: Json, port: Document) -> None:
    if takes_groups(obj, request, port) and set(groups := await _groups(obj, port)) != set(port["security_groups"]):
        secured = {} if port.get("port_security_enabled", True) else {"port_security_enabled": True}
        await PORTS.update(obj.cloud, port["id"], {"security_groups": groups, **secured})
