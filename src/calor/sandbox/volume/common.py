"""Cinder's routes, volume types, zones and quotas."""

from calor.sandbox.store import Json
from calor.sandbox.web import (
    ACCEPTED,
    Answer,
    ApiError,
    Routes,
    SandboxCall,
    current,
    forbidden,
    public,
    string_map,
    text,
)
from calor.sandbox.world import UNLIMITED, World

QUOTAS = ("volumes", "snapshots", "gigabytes", "backups", "backup_gigabytes")
_BY_TYPE = QUOTAS[:3]
MICROSECONDS = ".000000"

routes = Routes()


def add_type(world: World, name: str, description: str | None, extra_specs: dict[str, str], id_: str = "") -> Json:
    access = {"is_public": True, "os-volume-type-access:is_public": True}
    record = {"id": id_ or world.uuid(), "name": name, "description": description, "extra_specs": extra_specs}
    return world.store.put("volume_types", record | access)


def find_type(call: SandboxCall, name_or_id: str) -> Json:
    if record := call.store.get("volume_types", name_or_id):
        return record
    for record in current(call.store.all("volume_types")):
        if name_or_id == record["name"]:
            return record
    raise ApiError(404, f"Volume type with name {name_or_id} could not be found.")


@routes.on("GET", "/types")
def list_types(call: SandboxCall) -> Json:
    return {"volume_types": list(map(public, current(call.store.all("volume_types"))))}


@routes.on("GET", "/types/*")
def show_type(call: SandboxCall, id_: str) -> Json:
    record = find_type(call, "__DEFAULT__") if id_ == "default" else call.store.get("volume_types", id_)
    if record is None:
        raise ApiError(404, f"Volume type {id_} could not be found.")
    return {"volume_type": public(record)}


@routes.on("POST", "/types")
def create_type(call: SandboxCall) -> Json:
    call.require_admin("volume_extension:type_create")
    body = call.envelope("volume_type")
    name = text(body.get("name"), "name", shortest=1)
    if any(record["name"] == name for record in call.store.all("volume_types")):
        raise ApiError(409, f"Volume Type {name} already exists.")
    extra_specs = string_map(body.get("extra_specs", {}), "extra_specs")
    return {"volume_type": add_type(call.world, name, body.get("description"), extra_specs)}


@routes.on("DELETE", "/types/*")
def delete_type(call: SandboxCall, id_: str) -> Answer:
    call.require_admin("volume_extension:type_delete")
    name = show_type(call, id_)["volume_type"]["name"]
    if name == "__DEFAULT__" or any(volume["volume_type"] == name for volume in call.store.all("volumes")):
        raise ApiError(400, "Target volume type is still in use.")
    call.store.delete("volume_types", id_)
    return ACCEPTED


@routes.on("GET", "/os-availability-zone")
def list_zones(call: SandboxCall) -> Json:
    zones = call.world.zones("volume")
    return {"availabilityZoneInfo": [{"zoneName": name, "zoneState": {"available": True}} for name in zones]}


def quota_kinds(world: World) -> list[str]:
    """The names of Cinder's quotas, including those for one volume type, such as `gigabytes___DEFAULT__`."""
    names = [each["name"] for each in current(world.store.all("volume_types"))]
    return [*QUOTAS, *(f"{kind}_{name}" for name in names for kind in _BY_TYPE)]


def _used(world: World, project_id: str, quota: str) -> int:
    if quota == "backup_gigabytes":
        return sum(each["size"] for each in world.store.find("backups", "project_id", project_id))
    kind, _, type_name = quota.partition("_")
    kinds = ("volumes", "snapshots") if kind == "gigabytes" else (kind,)
    records = [record for each in kinds for record in world.store.find(each, "project_id", project_id)]
    if type_name:
        volumes = [world.store.load("volumes", each["volume_id"]) if "volume_id" in each else each for each in records]
        records = [each for each, volume in zip(records, volumes, strict=True) if volume["volume_type"] == type_name]
    return sum(each["size"] for each in records) if kind == "gigabytes" else len(records)


def of_type(type_name: str, **wanted: int) -> dict[str, int]:
    return {f"{kind}_{type_name}": amount for kind, amount in wanted.items()}


def check_quota(world: World, project_id: str, type_name: str | None, wanted: dict[str, int]) -> None:
    for quota, amount in (wanted | (of_type(type_name, **wanted) if type_name else {})).items():
        limit = world.quota(project_id, quota)
        if limit == UNLIMITED or (used := _used(world, project_id, quota)) + amount <= limit:
            continue
        kind = quota.partition("_")[0]
        if kind in ("gigabytes", "backup"):
            name = "VolumeSize" if kind == "gigabytes" else "VolumeBackupSize"
            raise ApiError(
                413,
                f"{name}ExceedsAvailableQuota: Requested volume or snapshot exceeds allowed {quota} quota. "
                f"Requested {amount}G, quota is {limit}G and {used}G has been consumed.",
            )
        name = f"{kind[:-1].title()}LimitExceeded"
        raise ApiError(413, f"{name}: Maximum number of {kind} allowed ({limit}) exceeded for quota '{quota}'.")


@routes.on("GET", "/limits")
def show_limits(call: SandboxCall) -> Json:
    absolute = {}
    for kind in QUOTAS:
        title = kind.title().replace("_", "")
        limit_name = "maxTotalVolumeGigabytes" if kind == "gigabytes" else f"maxTotal{title}"
        absolute[limit_name] = call.world.quota(call.project_id, kind)
        absolute[f"total{title}Used"] = _used(call.world, call.project_id, kind)
    return {"limits": {"rate": [], "absolute": absolute}}


@routes.on("GET", "/os-quota-sets/*")
def show_quotas(call: SandboxCall, project_id: str) -> Json:
    if not call.owns({"project_id": project_id}):
        raise forbidden("volume_extension:quotas:show")
    quotas: Json = {"id": project_id}
    for kind in quota_kinds(call.world):
        quotas[kind] = limit = call.world.quota(project_id, kind)
        if call.flag("usage"):
            quotas[kind] = {"limit": limit, "in_use": _used(call.world, project_id, kind), "reserved": 0}
    return {"quota_set": quotas}
