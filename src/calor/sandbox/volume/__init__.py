"""Cinder."""

from calor.sandbox.accounts import PROJECT_IDS
from calor.sandbox.store import Json
from calor.sandbox.volume import copies, volumes
from calor.sandbox.volume.common import add_type, quota_kinds, routes
from calor.sandbox.web import Answer, ApiError, SandboxCall, fault_body, forbidden, microversion, public

__all__ = ["add_type", "error_body", "inventory", "quota_kinds", "serve"]

error_body = fault_body


def serve(call: SandboxCall, segments: list[str]) -> Answer:
    latest = call.world.profile.volume_version
    version = {
        "id": "v3.0",
        "status": "CURRENT",
        "version": f"3.{latest}",
        "min_version": "3.0",
        "links": [{"rel": "self", "href": f"{call.world.base_url}/volume/v3/"}],
    }
    if segments in ([], ["v3"]):
        return Answer(200 if segments else 300, {"versions": [version]})
    if segments[0] != "v3":
        raise ApiError(404, "The resource could not be found.")
    names_project = segments[1] in PROJECT_IDS.values()
    if names_project and segments[1] != call.project_id:
        raise ApiError(400, "Malformed request url")
    call.version = microversion(call, "volume", 3, 0, latest)
    if call.method not in ("GET", "HEAD") and not call.may_write:
        raise forbidden("volume:write")
    answer = routes.dispatch(call, segments[1 + names_project :])
    return answer._replace(headers={"openstack-api-version": f"volume 3.{call.version}"})


def inventory(call: SandboxCall) -> dict[str, list[Json]]:
    return {
        "volumes": [volumes.view(call, volume) for volume in call.store.all("volumes")],
        "snapshots": [copies.snapshot_view(snapshot) for snapshot in call.store.all("snapshots")],
        "backups": [public(backup) for backup in call.store.all("backups")],
        "volume_types": list(map(public, call.store.all("volume_types"))),
    }
