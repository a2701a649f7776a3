"""Nova's quotas and limits."""

from calor.sandbox.compute.common import routes
from calor.sandbox.store import Json
from calor.sandbox.web import Answer, ApiError, SandboxCall, forbidden
from calor.sandbox.world import UNLIMITED

MAX_METADATA_ITEMS = 128
QUOTAS = {  # For each kind: its name in quota sets, and the names of its limit and its usage in /limits.
    "servers": ("instances", "maxTotalInstances", "totalInstancesUsed"),
    "cores": ("cores", "maxTotalCores", "totalCoresUsed"),
    "ram": ("ram", "maxTotalRAMSize", "totalRAMUsed"),
    "keypairs": ("key_pairs", "maxTotalKeypairs", None),
    "server_groups": ("server_groups", "maxServerGroups", "totalServerGroupsUsed"),
}
DEFAULTS = dict.fromkeys(QUOTAS, UNLIMITED)


def _used(call: SandboxCall, project_id: str, kind: str) -> int:
    if kind == "keypairs":
        return len(call.store.find(kind, "user_id", call.user_id))
    if kind in ("cores", "ram"):
        servers = call.store.find("servers", "project_id", project_id)
        return sum(server["flavor"]["vcpus" if kind == "cores" else "ram"] for server in servers)
    return len(call.store.find(kind, "project_id", project_id))


def check_quota(call: SandboxCall, project_id: str, **wanted: int) -> None:
    for kind, amount in wanted.items():
        limit, name = call.world.quota(project_id, kind), QUOTAS[kind][0]
        if limit == UNLIMITED or amount <= 0 or (used := _used(call, project_id, kind)) + amount <= limit:
            continue
        if kind in ("keypairs", "server_groups"):
            raise ApiError(403, f"Quota exceeded, too many {name.replace('_', ' ')}.")
        raise ApiError(403, f"Quota exceeded for {name}: Requested {amount}, but already used {used} of {limit} {name}")


@routes.on("GET", "/limits")
def show_limits(call: SandboxCall) -> Json:
    absolute = {"maxServerMeta": MAX_METADATA_ITEMS, "maxServerGroupMembers": UNLIMITED}
    if call.version < 57:
        absolute |= {"maxPersonality": 5, "maxPersonalitySize": 10240}
    for kind, (_, limit_name, use_name) in QUOTAS.items():
        absolute[limit_name] = call.world.quota(call.project_id, kind)
        if use_name:
            absolute[use_name] = _used(call, call.project_id, kind)
    return {"limits": {"rate": [], "absolute": absolute}}


@routes.on("GET", "/os-quota-sets/*", "/os-quota-sets/*/detail")
def show_quotas(call: SandboxCall, project_id: str) -> Json:
    if not call.owns({"project_id": project_id}):
        raise forbidden("os_compute_api:os-quota-sets:show")
    quotas: Json = {"id": project_id}
    for kind, (name, _, _) in QUOTAS.items():
        quotas[name] = limit = call.world.quota(project_id, kind)
        if call.path.endswith("detail"):
            # Key pairs count for each user, and Nova reports none as used.
            used = 0 if kind == "keypairs" else _used(call, project_id, kind)
            quotas[name] = {"limit": limit, "in_use": used, "reserved": 0}
    return {"quota_set": quotas}


@routes.on("GET", "/os-quota-sets/*/defaults")
def show_defaults(call: SandboxCall, project_id: str) -> Json:
    return {"quota_set": {"id": project_id} | {QUOTAS[kind][0]: limit for kind, limit in DEFAULTS.items()}}


@routes.on("PUT", "/os-quota-sets/*")
def set_quotas(call: SandboxCall, project_id: str) -> Json:
    call.require_admin("os_compute_api:os-quota-sets:update")
    limits = call.envelope("quota_set")
    given = {kind: limits[name] for kind, (name, _, _) in QUOTAS.items() if name in limits}
    for kind, limit in given.items():
        if kind != "keypairs" and limit != UNLIMITED and limit < (used := _used(call, project_id, kind)):
            raise ApiError(400, f"Quota limit {limit} for {QUOTAS[kind][0]} is below the {used} already used.")
    for kind, limit in given.items():
        call.world.set_quota(project_id, kind, limit)
    return show_quotas(call, project_id)


@routes.on("DELETE", "/os-quota-sets/*")
def reset_quotas(call: SandboxCall, project_id: str) -> Answer:
    call.require_admin("os_compute_api:os-quota-sets:delete")
    for kind, limit in DEFAULTS.items():
        call.world.set_quota(project_id, kind, limit)
    return Answer(202)
