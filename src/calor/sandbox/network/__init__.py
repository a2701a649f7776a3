"""Neutron."""

from http import HTTPStatus

from calor.sandbox.network import extensions, service_ports
from calor.sandbox.network.collection import Collection, bad_request, denied, routes
from calor.sandbox.network.floating_ips import FLOATING_IPS
from calor.sandbox.network.networks import NETWORKS, QOS_POLICIES, SEGMENTS
from calor.sandbox.network.ports import PORTS
from calor.sandbox.network.routers import ROUTERS
from calor.sandbox.network.security_groups import RULES, SECURITY_GROUPS
from calor.sandbox.network.subnets import SUBNET_POOLS, SUBNETS
from calor.sandbox.store import Json
from calor.sandbox.web import Answer, ApiError, SandboxCall
from calor.sandbox.world import World

__all__ = [
    "NETWORKS",
    "PORTS",
    "QUOTAS",
    "ROUTERS",
    "SECURITY_GROUPS",
    "SUBNETS",
    "add_service_ports",
    "error_body",
    "inventory",
    "serve",
]

_LIMITED: tuple[Collection, ...] = (
    NETWORKS,
    SUBNETS,
    SUBNET_POOLS,
    PORTS,
    ROUTERS,
    FLOATING_IPS,
    SECURITY_GROUPS,
    RULES,
)
_ALL = (*_LIMITED, SEGMENTS, QOS_POLICIES)
QUOTAS = tuple(collection.kind for collection in _LIMITED)
NETWORKS.after_change = service_ports.sync

for _collection in _ALL:
    _collection.add_routes()


def serve(call: SandboxCall, segments: list[str]) -> Answer:
    if not segments:
        links = [{"rel": "self", "href": f"{call.world.base_url}/network/v2.0/"}]
        return Answer(200, {"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]})
    if segments[0] != "v2.0" or extensions.lacks_url(call, segments[1:]):
        raise ApiError(404, "The resource could not be found.")
    return routes.dispatch(call, [segment.removesuffix(".json") for segment in segments[1:]])


def add_service_ports(world: World) -> None:
    """Give the existing networks the ports that the profile's back end has on each."""
    for network in world.store.all("networks"):
        service_ports.sync(SandboxCall.by_service(world, network["project_id"]), network)


def error_body(error: ApiError) -> Json:
    kind = error.kind or "HTTP" + HTTPStatus(error.status).phrase.replace(" ", "")
    return {"NeutronError": {"type": kind, "message": error.message, "detail": ""}}


def inventory(call: SandboxCall) -> dict[str, list[Json]]:
    return {each.kind: [each.view(call, record) for record in call.store.all(each.kind)] for each in _ALL}


@routes.on("GET", "/")
def list_resources(call: SandboxCall) -> Json:
    return {"resources": [{"name": each.singular, "collection": each.plural, "links": []} for each in _ALL]}


@routes.on("GET", "/extensions")
def list_extensions(call: SandboxCall) -> Json:
    return {"extensions": [show_extension(call, alias)["extension"] for alias in extensions.offered(call)]}


@routes.on("GET", "/extensions/*")
def show_extension(call: SandboxCall, alias: str) -> Json:
    if alias not in extensions.offered(call):
        raise ApiError(404, f"Extension with alias {alias} does not exist")
    return {"extension": {"alias": alias, "name": alias, "description": "", "links": []}}


@routes.on("GET", "/quotas/*", "/quotas/*/details")
def show_quotas(call: SandboxCall, project_id: str) -> Json:
    if not call.owns({"project_id": project_id}):
        raise denied("get_quota")
    quotas: Json = {}
    for each in _LIMITED:
        quotas[each.singular] = limit = call.world.quota(project_id, each.kind)
        if "/details" in call.path:
            used = len(call.store.find(each.kind, "project_id", project_id))
            quotas[each.singular] = {"limit": limit, "used": used, "reserved": 0}
    return {"quota": quotas}


# The sandbox has no Neutron agents, such as DHCP or L3 agents, so this list is always empty.


@routes.on("GET", "/agents")
def list_agents(call: SandboxCall) -> Json:
    return {"agents": []}


@routes.on("GET", "/availability_zones")
def list_zones(call: SandboxCall) -> Json:
    zones = ((name, resource) for name in call.world.zones("network") for resource in ("network", "router"))
    return {"availability_zones": [{"name": name, "resource": kind, "state": "available"} for name, kind in zones]}


@routes.on("GET", "/networks/*/dhcp-agents", "/routers/*/l3-agents")
def list_hosting_agents(call: SandboxCall, id_: str) -> Json:
    if not call.is_admin:
        raise denied(f"get_{call.path.rpartition('/')[2]}")
    return {"agents": []}


@routes.on("POST", "/agents/*/dhcp-networks", "/agents/*/l3-routers")
@routes.on("DELETE", "/agents/*/dhcp-networks/*", "/agents/*/l3-routers/*")
def schedule(call: SandboxCall, agent_id: str, id_: str = "") -> Json:
    if not call.is_admin:
        raise denied("create_dhcp-network" if "dhcp" in call.path else "create_l3-router")
    if call.method == "POST" and not call.body:
        raise bad_request("agent", "the body names nothing to schedule")
    raise ApiError(404, f"Agent {agent_id} could not be found.", "AgentNotFound")
