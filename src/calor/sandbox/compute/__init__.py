"""Nova."""

from calor.sandbox.accounts import PROJECT_IDS
from calor.sandbox.compute import actions, boot, flavors, groups, history, keypairs, migrations, servers
from calor.sandbox.compute.common import fail, routes
from calor.sandbox.compute.quotas import QUOTAS
from calor.sandbox.profiles import Profile
from calor.sandbox.store import Json
from calor.sandbox.web import Answer, ApiError, SandboxCall, fault_body, forbidden, microversion

# Importing `actions`, `boot` and `history` adds their routes.
__all__ = ["QUOTAS", "actions", "boot", "error_body", "fail", "history", "inventory", "migrations", "serve"]

error_body = fault_body


def serve(call: SandboxCall, segments: list[str]) -> Answer:
    latest = call.world.profile.compute_version
    version = {
        "id": "v2.1",
        "status": "CURRENT",
        "version": f"2.{latest}",
        "min_version": "2.1",
        "updated": "2013-07-23T11:33:21Z",
        "links": [{"rel": "self", "href": f"{call.world.base_url}/compute/v2.1/"}],
    }
    if not segments:
        return Answer(200, {"versions": [version]})
    if segments[0] != "v2.1":
        raise ApiError(404, "The resource could not be found.")
    if len(segments) == 1:
        return Answer(200, {"version": version})
    call.version = microversion(call, "compute", 2, 1, latest)
    segments = segments[2:] if segments[1] in PROJECT_IDS.values() else segments[1:]
    # A user without write access to the project may still change key pairs, since those belong to the user.
    if call.method not in ("GET", "HEAD") and not call.may_write and segments[:1] != ["os-keypairs"]:
        raise forbidden("os_compute_api:write")
    answer = routes.dispatch(call, segments)
    used = {"openstack-api-version": f"compute 2.{call.version}", "x-openstack-nova-api-version": f"2.{call.version}"}
    return answer._replace(headers={**answer.headers, **used})


def inventory(call: SandboxCall) -> dict[str, list[Json]]:
    call = SandboxCall.by_service(call.world, call.project_id, version=Profile().compute_version)
    views = {"servers": servers.view, "keypairs": keypairs.view, "server_groups": groups.view, "flavors": flavors.view}
    return {kind: [view(call, record) for record in call.store.all(kind)] for kind, view in views.items()}
