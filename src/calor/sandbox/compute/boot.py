"""Creating a server: checking the request, then building the server."""

import re

from calor.sandbox.compute import disks, interfaces, migrations
from calor.sandbox.compute.common import fail, links, routes, save
from calor.sandbox.compute.flavors import get_flavor
from calor.sandbox.compute.groups import get_group
from calor.sandbox.compute.hosts import NO_VALID_HOST, choose_host
from calor.sandbox.compute.keypairs import find_keypair
from calor.sandbox.compute.quotas import check_quota
from calor.sandbox.compute.servers import checked_tags, settings
from calor.sandbox.image import find_image
from calor.sandbox.store import Json
from calor.sandbox.volume import volumes
from calor.sandbox.volume.common import find_type
from calor.sandbox.web import (
    Answer,
    ApiError,
    SandboxCall,
    array,
    check_fields,
    fields_at,
    invalid,
    is_uuid,
    one_of,
    pick,
    text,
    truth,
    whole,
)
from calor.sandbox.world import UNLIMITED, ZONE, World, step

_FIELDS = (
    "name imageRef flavorRef adminPass metadata networks OS-DCF:diskConfig accessIPv4 accessIPv6 personality "
    "availability_zone block_device_mapping block_device_mapping_v2 config_drive key_name min_count max_count "
    "return_reservation_id security_groups user_data"
)
_FIELDS_SINCE = {"description": 19, "tags": 52, "trusted_image_certificates": 63, "hostname": 90}
_OLD_MAPPING = (
    "virtual_name volume_id snapshot_id volume_size device_name delete_on_termination no_device connection_info"
)
_MAPPING = f"{_OLD_MAPPING} source_type uuid image_id destination_type guest_format device_type disk_bus boot_index"
_HINTS = ("os:scheduler_hints", "OS-SCH-HNT:scheduler_hints")


def get_image(call: SandboxCall, reference: object, flavor: Json | None = None) -> Json:
    if not is_uuid(reference):
        raise invalid("imageRef", reference, "It is not a 'uuid'")
    if (image := find_image(call, str(reference))) is None:
        raise ApiError(400, f"Image {reference} could not be found.")
    if image["status"] != "active":
        raise ApiError(400, f"Image {reference} is not active.")
    if flavor and 0 < flavor["disk"] < image["min_disk"]:
        raise ApiError(400, "Flavor's disk is smaller than the minimum size specified in image metadata.")
    if flavor and flavor["ram"] < image["min_ram"]:
        raise ApiError(400, "Flavor's memory is too small for requested image.")
    return image


def check_key_name(call: SandboxCall, name: str | None) -> None:
    if name is not None and not find_keypair(call, call.user_id, name):
        raise ApiError(400, "Invalid key_name provided.")


def _hostname(name: str, id_: str) -> str:
    cleaned = re.sub("[^a-z0-9-]", "", re.sub("[ _.]", "-", name[:63].lower())).strip("-")
    return cleaned or f"server-{id_}"


def _network_requests(call: SandboxCall, asked: object) -> list[Json]:
    if call.version >= 37 and isinstance(asked, str):
        if one_of(asked, "networks", "none", "auto") == "none":
            return []
        if not (asked := interfaces.default_networks(call)):
            raise ApiError(400, f"Unable to automatically allocate a network for project {call.project_id}")
    allowed = fields_at(call.version, "uuid port fixed_ip", {"tag": 42})
    requests = [check_fields("networks", each, allowed) for each in array(asked, "networks")]
    requests = requests or interfaces.default_networks(call)
    with interfaces.not_found_as(400):
        for request in requests:
            interfaces.check_request(call, request)
    limit, needed = call.world.quota(call.project_id, "ports"), sum(not each.get("port") for each in requests)
    if needed and limit != UNLIMITED and len(call.store.find("ports", "project_id", call.project_id)) + needed > limit:
        raise ApiError(403, "Maximum number of ports exceeded")
    return requests


def _mappings(call: SandboxCall, body: Json) -> list[Json]:
    """The request's block device mappings, with the legacy form converted to v2."""
    if body.get("block_device_mapping") and body.get("block_device_mapping_v2"):
        raise ApiError(400, "Using different block_device_mapping syntaxes is not allowed in the same request.")
    allowed = fields_at(call.version, _MAPPING, {"tag": 42, "volume_type": 67})
    given = array(body.get("block_device_mapping_v2", []), "block_device_mapping_v2")
    mappings = [check_fields("block_device_mapping_v2", each, allowed) for each in given]
    for old in array(body.get("block_device_mapping", []), "block_device_mapping"):
        check_fields("block_device_mapping", old, _OLD_MAPPING.split(), ["device_name"])
        source = "snapshot" if old.get("snapshot_id") else "volume"
        is_root = not body.get("imageRef") and re.fullmatch("(/dev/)?(v|s|xv|h)da1?", old["device_name"])
        new = {"source_type": source, "uuid": old.get(f"{source}_id"), "boot_index": 0 if is_root else -1}
        mappings.append(old | new | {"destination_type": "volume"})
    return [each for each in mappings if not each.get("no_device")]


def _boot_index(mapping: Json) -> int:
    return -1 if mapping.get("boot_index") is None else whole(mapping["boot_index"], "boot_index", least=-(2**31))


def _bad_mapping(reason: str) -> ApiError:
    return ApiError(400, f"Block Device Mapping is Invalid: {reason}")


def _plan_disks(call: SandboxCall, server: Json, mappings: list[Json]) -> list[Json]:
    """Check a new server's disk mappings, reserve the existing volumes, and return the volumes to create for it."""
    indexes = sorted(index for index in map(_boot_index, mappings) if index >= 0)
    if not server["image_id"] and not mappings:
        raise ApiError(400, "Missing imageRef attribute")
    # The server's image implicitly has boot index 0. With `block_device_mapping_v2` it does not: the request must then
    # include a mapping with that index.
    if server["image_id"] and 0 not in indexes and not call.envelope("server").get("block_device_mapping_v2"):
        indexes.insert(0, 0)
    if indexes != list(range(len(indexes) or 1)):
        raise _bad_mapping("Boot sequence for the instance and image/block device mapping combination is not valid.")
    to_make = []
    for mapping in mappings:
        source = one_of(mapping.get("source_type"), "source_type", "volume", "image", "snapshot", "blank")
        is_root, id_ = _boot_index(mapping) == 0, mapping.get("uuid")
        if source != "blank" and not id_:
            raise _bad_mapping("Missing device UUID.")
        destination = mapping.get("destination_type", "volume" if source in ("volume", "snapshot") else "local")
        if one_of(destination, "destination_type", "volume", "local") == "local":
            _check_local_disk(server, mapping, is_root)
        elif source == "volume":
            volume = call.owned("volumes", str(id_), _bad_mapping(f"failed to get volume {id_}.").message, 400)
            if is_root and volume["bootable"] != "true":
                raise ApiError(400, f"Block Device {id_} is not bootable.")
            disks.reserve(call, server, volume)
            disks.add_disk(call.world, server, volume["id"], mapping, is_root=is_root)
        else:
            to_make.append(mapping | {"is_root": is_root, "volume": _volume_request(call, mapping)})
    _check_scratch_disks(server["flavor"], mappings)
    return to_make


def _check_local_disk(server: Json, mapping: Json, is_root: bool) -> None:
    if mapping["source_type"] != "blank" and not (is_root and mapping["uuid"] == server["image_id"]):
        raise _bad_mapping("Mapping image to local is not supported.")


def _check_scratch_disks(flavor: Json, mappings: list[Json]) -> None:
    sizes = {"swap": 0, "ephemeral": 0}
    for mapping in mappings:
        if mapping["source_type"] == "blank" and mapping.get("destination_type", "local") == "local":
            kind = "swap" if mapping.get("guest_format") == "swap" else "ephemeral"
            sizes[kind] += whole(mapping.get("volume_size") or flavor.get(kind, 0), "volume_size")
    for kind, what in (("swap", "Swap drive requested is"), ("ephemeral", "Ephemeral disks requested are")):
        if sizes[kind] > flavor.get(kind, 0):
            raise ApiError(400, f"{what} larger than the instance type allows.")


def _volume_request(call: SandboxCall, mapping: Json) -> Json:
    source, id_ = mapping["source_type"], mapping.get("uuid", "")
    request: Json = {"name": "", "description": "", "volume_type": mapping.get("volume_type")}
    if source == "snapshot":
        call.owned("snapshots", id_, _bad_mapping(f"failed to get snapshot {id_}.").message, 400)
        request["snapshot_id"] = id_
    elif not mapping.get("volume_size"):
        raise _bad_mapping(f"a volume made from source '{source}' needs a volume_size.")
    if source == "image":
        request["imageRef"] = get_image(call, id_)["id"]
    if mapping.get("volume_size") is not None:
        request["size"] = whole(mapping["volume_size"], "volume_size", least=1)
    if request["volume_type"]:
        with interfaces.not_found_as(400):
            find_type(call, request["volume_type"])
    truth(mapping.get("delete_on_termination", False), "delete_on_termination")
    return request


def _scheduler_hints(call: SandboxCall) -> Json:
    check_fields("body", call.body, ("server", *_HINTS))
    hints: Json = next((call.body[name] for name in _HINTS if call.body.get(name)), {})
    if "group" in hints:
        if not is_uuid(hints["group"]):
            raise invalid("group", hints["group"], "It is not a 'uuid'")
        get_group(call, hints["group"], 400)
    return hints


@routes.on("POST", "/servers")
def create_server(call: SandboxCall) -> Answer:
    world, allowed = call.world, fields_at(call.version, _FIELDS, _FIELDS_SINCE, {"personality": 57})
    required = ["name", "flavorRef", *(["networks"] if call.version >= 37 else [])]
    body = check_fields("server", call.envelope("server"), allowed, required)
    given, hints, flavor = settings(body), _scheduler_hints(call), get_flavor(call, body["flavorRef"])
    for name in ("key_name", "user_data", "adminPass", "availability_zone"):
        text(body.get(name, ""), name, longest=65535)
    if any(whole(body.get(name, 1), name, least=1) > 1 for name in ("min_count", "max_count")):
        raise ApiError(400, "The sandbox makes one server for each request.")
    if body.get("availability_zone", ZONE) not in world.zones("compute"):
        raise ApiError(400, "The requested availability zone is not available")
    for file in array(body.get("personality", []), "personality"):
        check_fields("personality", file, ["path", "contents"])
    check_key_name(call, body.get("key_name"))
    groups = [
        check_fields("security_groups", each, ["name"])
        for each in array(body.get("security_groups", []), "security_groups")
    ]
    group_ids = list(
        dict.fromkeys(interfaces.find_group(call, call.project_id, each["name"]) for each in groups if each)
    )
    requests = _network_requests(call, body.get("networks", []))
    check_quota(call, call.project_id, servers=1, cores=flavor["vcpus"], ram=flavor["ram"])
    id_ = world.uuid()
    server = {
        "id": id_,
        "project_id": call.project_id,
        "user_id": call.user_id,
        "hostname": _hostname(given["name"], id_),
        "description": given["name"] if call.version < 19 else None,
        "metadata": {},
        "key_name": None,
        "user_data": None,
        "accessIPv4": "",
        "accessIPv6": "",
        "OS-DCF:diskConfig": "MANUAL",
        **given,
        "tags": checked_tags(body.get("tags", [])),
        "config_drive": "True" if truth(body.get("config_drive", False), "config_drive") else "",
        "availability_zone": body.get("availability_zone"),
        "scheduler_hints": {name: value if isinstance(value, list) else [value] for name, value in hints.items()},
        "group_id": hints.get("group"),
        "reservation_id": f"r-{id_[:8]}",
        "flavor": flavor,
        "image_id": get_image(call, body["imageRef"], flavor)["id"] if body.get("imageRef") else "",
        "vm_state": "building",
        "task_state": "spawning",
        "locked": False,
        "created": world.time,
        "launched": None,
        "interfaces": {},
        "disks": [],
    }
    to_make = _plan_disks(call, server, _mappings(call, body))
    if disks.boots_from_volume(server) or any(each["is_root"] for each in to_make):
        server["image_id"] = ""
    save(world, server)
    order = {"networks": requests, "groups": group_ids, "volumes": to_make, "fails": world.faults.breaks("servers")}
    world.later(build_server, id_, pick(call.token, "project_id", "user_id", "roles"), order)
    if truth(body.get("return_reservation_id", False)):
        return Answer(202, pick(server, "reservation_id"))
    reply = pick(server, "id", "OS-DCF:diskConfig") | {"links": links(call, f"servers/{id_}")}
    reply |= {
        "security_groups": groups or [{"name": "default"}],
        "adminPass": body.get("adminPass", world.hex_id()[:12]),
    }
    return Answer(202, {"server": reply}, {"location": reply["links"][0]["href"]})


@step
def build_server(world: World, id_: str, token: Json, order: Json) -> None:
    server = world.store.get("servers", id_)
    if server is None or server["task_state"] == "deleting":
        return
    host = None if order["fails"] else choose_host(world, server)
    if host is None:
        # In Nova, the compute host cleans up after a failed build. Here no host was chosen, so the server's volumes
        # stay reserved until the server is deleted.
        fail(world, server, NO_VALID_HOST)
        return
    try:
        with world.store.transaction():
            _build(SandboxCall(world, token), server | {"host": host}, order)
    except ApiError as error:
        server = world.store.load("servers", id_)
        for disk in server["disks"]:
            if volume := world.store.get("volumes", disk["volume_id"]):
                volumes.detach(world, volume, id_)
        fail(world, server, error.message)


def _build(call: SandboxCall, server: Json, order: Json) -> None:
    world = call.world
    for request in order["networks"]:
        interfaces.plug(call, server, request, order["groups"])
    for mapping in order["volumes"]:
        volume = volumes.add_volume(call, mapping["volume"], at_once=True)
        if volume["status"] == "error":
            raise ApiError(500, f"Build of instance {server['id']} aborted: a volume did not finish being created.")
        disks.add_disk(world, server, volume["id"], mapping, is_root=mapping["is_root"])
    disks.connect_all(world, server)
    save(world, server, vm_state="active", task_state=None, launched=world.time)
    migrations.schedule(world, server["id"], world.profile.migrations)
