"""Showing, listing, changing and deleting servers."""

import base64
import hashlib
import ipaddress
import re

from calor.sandbox.compute import disks, interfaces, shelving
from calor.sandbox.compute.common import get_server, links, require_state, require_unlocked, routes, save, since, status
from calor.sandbox.compute.hosts import host_of
from calor.sandbox.compute.quotas import MAX_METADATA_ITEMS
from calor.sandbox.store import Json
from calor.sandbox.web import (
    NO_CONTENT,
    Answer,
    ApiError,
    SandboxCall,
    array,
    check_fields,
    fields_at,
    invalid,
    listing,
    one_of,
    pick,
    string_map,
    text,
)
from calor.sandbox.world import DAY_S, ZONE, World, forget, parse_time, step, timestamp

_POWER_STATES = {
    "active": 1,
    "resized": 1,
    "paused": 3,
    "stopped": 4,
    "suspended": 4,
    "shelved": 4,
    "shelved_offloaded": 4,
}
_SETTLED = ("active", "paused", "suspended", "stopped")


def checked_metadata(value: object) -> dict[str, str]:
    metadata = string_map(value)
    for key in metadata:
        if not re.fullmatch("[a-zA-Z0-9_:. -]+", key):
            raise invalid("metadata", key, f"'{key}' does not match any of the regexes")
    if len(metadata) > MAX_METADATA_ITEMS:
        raise ApiError(403, f"Maximum number of metadata items exceeds {MAX_METADATA_ITEMS}")
    return metadata


def checked_tags(value: object) -> list[str]:
    tags = sorted({text(tag, "tags", 1, 60) for tag in array(value, "tags")})
    if len(tags) > 50 or any("," in tag or "/" in tag for tag in tags):
        raise invalid("tags", value, "There can be 50 tags, with no comma or slash in them")
    return tags


def settings(body: Json) -> Json:
    """The checked values of the plain fields that create, update and rebuild share."""
    found = pick(body, "description", "user_data", "key_name")
    if "name" in body:
        found["name"] = name = text(body["name"], "name", shortest=1)
        if name != name.strip():
            raise invalid("name", name, "It cannot start or end with whitespace")
    if "hostname" in body:
        found["hostname"] = text(body["hostname"], "hostname", shortest=1)
    if found.get("description") is not None:
        text(found["description"], "description")
    if "metadata" in body:
        found["metadata"] = checked_metadata(body["metadata"])
    if "OS-DCF:diskConfig" in body:
        found["OS-DCF:diskConfig"] = one_of(body["OS-DCF:diskConfig"], "OS-DCF:diskConfig", "AUTO", "MANUAL")
    try:
        if found.get("user_data") is not None:
            base64.b64decode(text(found["user_data"], "user_data", longest=65535).replace("\n", ""), validate=True)
        for name, kind in (("accessIPv4", ipaddress.IPv4Address), ("accessIPv6", ipaddress.IPv6Address)):
            if name in body:
                found[name] = str(kind(body[name]))
    except ValueError as error:
        raise invalid("server", "***", str(error)) from None
    return found


def _flavor_view(call: SandboxCall, flavor: Json) -> Json:
    if call.version < 47:
        return {"id": flavor["id"], "links": links(call, f"flavors/{flavor['id']}")[1:]}
    extras = {"original_name": flavor["name"], "ephemeral": 0, "swap": 0, "extra_specs": {}}
    return extras | pick(flavor, "vcpus", "ram", "disk", "swap", "ephemeral")


def view(call: SandboxCall, server: Json) -> Json:
    ports, launched, image_id = interfaces.ports_of(call, server), server["launched"], server["image_id"]
    host = host_of(server)
    shown = {
        **pick(server, "id", "name", "user_id", "metadata", "key_name", "config_drive"),
        **pick(server, "accessIPv4", "accessIPv6", "OS-DCF:diskConfig"),
        "status": status(server),
        "tenant_id": server["project_id"],
        "hostId": hashlib.sha224((server["project_id"] + host).encode()).hexdigest() if host else "",
        "image": {"id": image_id, "links": links(call, f"images/{image_id}")[1:]} if image_id else "",
        "flavor": _flavor_view(call, server["flavor"]),
        "addresses": interfaces.addresses(call, ports),
        "created": timestamp(server["created"]),
        "updated": timestamp(server["updated"]),
        "links": links(call, f"servers/{server['id']}"),
        "progress": 0,
        "OS-EXT-AZ:availability_zone": server["availability_zone"] or ZONE,
        "OS-EXT-STS:vm_state": server["vm_state"],
        "OS-EXT-STS:task_state": server["task_state"],
        "OS-EXT-STS:power_state": _POWER_STATES.get(server["vm_state"], 0),
        "OS-SRV-USG:launched_at": None if launched is None else timestamp(launched, ".000000"),
        "OS-SRV-USG:terminated_at": None,
        "os-extended-volumes:volumes_attached": [
            {"id": disk["volume_id"], **(pick(disk, "delete_on_termination") if call.version >= 3 else {})}
            for disk in server["disks"]
        ],
    }
    if group_ids := [id_ for port in ports for id_ in port["security_groups"]]:
        shown["security_groups"] = [pick(call.store.load("security_groups", id_), "name") for id_ in group_ids]
    if server["vm_state"] == "error":
        shown |= pick(server, "fault")
    group = call.store.get("server_groups", server["group_id"])
    for first, name, value in (
        (9, "locked", server["locked"]),
        (19, "description", server["description"]),
        (26, "tags", server["tags"]),
        (63, "trusted_image_certificates", None),
        (71, "server_groups", [group["id"]] if group else []),
        (73, "locked_reason", None),
        (3 if call.is_admin else 90, "OS-EXT-SRV-ATTR:hostname", server["hostname"]),
        (96, "pinned_availability_zone", server["availability_zone"]),
        (100, "scheduler_hints", server["scheduler_hints"]),
    ):
        if call.version >= first:
            shown[name] = value
    if call.is_admin:
        hidden = {"host": host, "hypervisor_hostname": host, "instance_name": f"instance-{server['id'][:8]}"}
        if call.version >= 3:
            hidden |= pick(server, "user_data", "reservation_id") | {"root_device_name": disks.ROOT_DEVICE}
        shown |= {f"OS-EXT-SRV-ATTR:{name}": value for name, value in hidden.items()}
    return shown


def _passes(call: SandboxCall, server: Json, name: str, value: str) -> bool:
    """Whether a server matches one filter of a list request.

    Unknown filters are ignored, and so are admin-only filters from an ordinary user.
    """
    match name:
        case "name":
            return re.search(value, server["name"], re.IGNORECASE) is not None
        case "description" if call.is_admin:
            return re.search(value, server["description"] or "") is not None
        case "uuid" if call.is_admin or call.version >= 83:
            return bool(server["id"] == value)
        case "status":
            return status(server) in [each.upper() for each in call.query[name]]
        case "image" | "reservation_id":
            return bool(server["image_id" if name == "image" else name] == value)
        case "flavor":
            return bool(server["flavor"]["id"] == value)
        case "changes-since":
            return bool(server["updated"] >= parse_time(value))
        case "tags" | "tags-any" | "not-tags" | "not-tags-any" if call.version >= 26:
            present = [tag in server["tags"] for tag in value.split(",")]
            return (any if name.endswith("-any") else all)(present) != name.startswith("not-")
    return True


@routes.on("GET", "/servers", "/servers/detail")
def list_servers(call: SandboxCall) -> Json:
    if call.flag("all_tenants"):
        call.require_admin("os_compute_api:servers:index:get_all_tenants")
    latest = call.latest("servers", sort_key="updated_at", sort_dir="desc")
    found = call.listed("servers") if latest is None else latest
    if "changes-since" in call.query:
        found = sorted(found + call.listed("deleted_servers"), key=lambda server: -server["created"])
    if call.param("sort_key") == "updated_at":
        found.sort(key=lambda server: server["updated"], reverse=call.param("sort_dir") != "asc")
    try:
        found = [
            each for each in found if all(_passes(call, each, name, given[-1]) for name, given in call.query.items())
        ]
    except (ValueError, re.error) as error:
        raise ApiError(400, f"Invalid input for query parameters: {error}") from None

    def shown(server: Json) -> Json:
        if not call.path.endswith("detail"):
            return pick(server, "id", "name") | {"links": links(call, f"servers/{server['id']}")}
        return {name: value for name, value in view(call, server).items() if name != "server_groups"}

    return listing(call, "servers", found, shown)


@routes.on("GET", "/servers/*")
def show_server(call: SandboxCall, id_: str) -> Json:
    return {"server": view(call, get_server(call, id_))}


@routes.on("GET", "/servers/*/ips")
def show_addresses(call: SandboxCall, id_: str) -> Json:
    return pick(view(call, get_server(call, id_)), "addresses")


@routes.on("PUT", "/servers/*")
def update_server(call: SandboxCall, id_: str) -> Json:
    allowed = fields_at(
        call.version, "name accessIPv4 accessIPv6 OS-DCF:diskConfig", {"description": 19, "hostname": 90}
    )
    changes = settings(check_fields("server", call.envelope("server"), allowed))
    return {"server": view(call, save(call.world, get_server(call, id_), **changes))}


@routes.on("DELETE", "/servers/*")
def delete_server(call: SandboxCall, id_: str) -> Answer:
    server = get_server(call, id_)
    require_unlocked(call, server)
    if server["task_state"] != "deleting":
        save(call.world, server, task_state="deleting")
        call.world.later(remove_server, id_)
    return NO_CONTENT


@step
def remove_server(world: World, id_: str) -> None:
    server = world.store.load("servers", id_)
    with world.along_with(id_):
        for port in world.store.find("ports", "device_id", id_):
            interfaces.unplug(world, server, port)
        disks.release_all(world, server)
    shelving.drop_image(world, server)
    world.store.delete("servers", id_)
    # A list with changes-since still reports the deleted server for a while.
    trace: Json = {"vm_state": "deleted", "task_state": None, "disks": [], "user_data": None, "updated": world.time}
    world.store.put("deleted_servers", server | trace)
    world.later(forget, "deleted_servers", id_, after_s=DAY_S)


def _settled(call: SandboxCall, id_: str, action: str) -> Json:
    server = get_server(call, id_)
    require_state(server, action, *_SETTLED)
    return server


@routes.on("GET", "/servers/*/metadata")
def show_metadata(call: SandboxCall, id_: str) -> Json:
    return pick(get_server(call, id_), "metadata")


@routes.on("PUT", "/servers/*/metadata")
@routes.on("POST", "/servers/*/metadata")
def set_metadata(call: SandboxCall, id_: str) -> Json:
    server = _settled(call, id_, "update metadata")
    require_unlocked(call, server)
    kept = server["metadata"] if call.method == "POST" else {}
    return pick(save(call.world, server, metadata=checked_metadata(kept | call.envelope("metadata"))), "metadata")


@routes.on("GET", "/servers/*/metadata/*")
def show_metadata_item(call: SandboxCall, id_: str, key: str) -> Json:
    if not (item := pick(get_server(call, id_)["metadata"], key)):
        raise ApiError(404, "Metadata item was not found")
    return {"meta": item}


@routes.on("PUT", "/servers/*/metadata/*")
def set_metadata_item(call: SandboxCall, id_: str, key: str) -> Json:
    server, item = _settled(call, id_, "update metadata"), check_fields("meta", call.envelope("meta"), [key], [key])
    save(call.world, server, metadata=checked_metadata(server["metadata"] | item))
    return {"meta": item}


@routes.on("DELETE", "/servers/*/metadata/*")
def delete_metadata_item(call: SandboxCall, id_: str, key: str) -> Answer:
    show_metadata_item(call, id_, key)
    server = _settled(call, id_, "delete metadata")
    del server["metadata"][key]
    save(call.world, server)
    return NO_CONTENT


@routes.on("GET", "/servers/*/tags")
def show_tags(call: SandboxCall, id_: str) -> Json:
    since(call, 26)
    return pick(get_server(call, id_), "tags")


def _retag(call: SandboxCall, id_: str, tags: object) -> Json:
    since(call, 26)
    server = get_server(call, id_)
    # Unlike metadata, tags can change during a task.
    require_state(server | {"task_state": None}, "update tag", *_SETTLED)
    return pick(save(call.world, server, tags=checked_tags(tags)), "tags")


@routes.on("PUT", "/servers/*/tags")
def set_tags(call: SandboxCall, id_: str) -> Json:
    return _retag(call, id_, call.body.get("tags"))


@routes.on("PUT", "/servers/*/tags/*")
def add_tag(call: SandboxCall, id_: str, tag: str) -> Answer:
    tags = show_tags(call, id_)["tags"]
    _retag(call, id_, [*tags, tag])
    return Answer(204 if tag in tags else 201)


@routes.on("DELETE", "/servers/*/tags", "/servers/*/tags/*")
def delete_tags(call: SandboxCall, id_: str, tag: str | None = None) -> Answer:
    tags = show_tags(call, id_)["tags"]
    if tag is not None and tag not in tags:
        raise ApiError(404, f"Instance {id_} has no tag '{tag}'")
    _retag(call, id_, [each for each in tags if tag not in (None, each)])
    return NO_CONTENT
