"""Octavia: load balancers that carry no traffic."""

from calor.sandbox.balancing.kinds import PARTS
from calor.sandbox.balancing.part import routes
from calor.sandbox.store import Json
from calor.sandbox.web import Answer, ApiError, SandboxCall

for _part in PARTS:
    _part.add_routes()


def serve(call: SandboxCall, segments: list[str]) -> Answer:
    if not segments:
        links = [{"rel": "self", "href": f"{call.world.base_url}/load-balancer/v2"}]
        # Octavia has no microversions. It lists each minor version that it has, and always answers as the newest.
        minors = range(call.world.profile.balancer_version + 1)
        versions = [{"id": f"v2.{minor}", "status": "SUPPORTED", "links": links} for minor in minors]
        return Answer(200, {"versions": [*versions[:-1], versions[-1] | {"status": "CURRENT"}]})
    if segments[0] not in ("v2", "v2.0"):
        raise ApiError(404, "The resource could not be found.")
    return routes.dispatch(call, segments[1:])


def error_body(error: ApiError) -> Json:
    return {"faultcode": "Client" if error.status < 500 else "Server", "faultstring": error.message, "debuginfo": None}


def inventory(call: SandboxCall) -> dict[str, list[Json]]:
    return {each.kind: [each.view(call, record) for record in call.store.all(each.kind)] for each in PARTS}


@routes.on("GET", "/lbaas/flavors")
def list_flavors(call: SandboxCall) -> Json:
    return {"flavors": [], "flavors_links": []}


@routes.on("GET", "/lbaas/availabilityzones")
def list_zones(call: SandboxCall) -> Json:
    return {"availability_zones": [], "availability_zones_links": []}
