"""A server's instance actions. The sandbox records only those that fail without putting the server in ERROR."""

from calor.sandbox.compute.common import get_server, routes, save
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall, pick
from calor.sandbox.world import World, timestamp

_SUMMARY = ("action", "instance_uuid", "request_id", "user_id", "project_id", "start_time", "message")


def record_failure(world: World, server: Json, action: str, details: str) -> None:
    assert world.cause
    entry = {
        "action": action,
        "instance_uuid": server["id"],
        "request_id": world.cause.id,
        "user_id": world.cause.user_id,
        "project_id": server["project_id"],
        "start_time": timestamp(world.cause.time, ".000000"),
        "finish_time": world.stamp(".000000"),
        "message": "Error",
        "details": details,
    }
    save(world, server, actions=[entry, *server.get("actions", ())])


@routes.on("GET", "/servers/*/os-instance-actions")
def list_actions(call: SandboxCall, id_: str) -> Json:
    return {"instanceActions": [pick(each, *_SUMMARY) for each in get_server(call, id_).get("actions", ())]}


@routes.on("GET", "/servers/*/os-instance-actions/*")
def show_action(call: SandboxCall, id_: str, request_id: str) -> Json:
    for each in get_server(call, id_).get("actions", ()):
        if each["request_id"] == request_id:
            event = {"event": f"compute_{each['action']}", "result": "Error", **pick(each, "start_time", "finish_time")}
            event |= pick(each, "details") if call.version >= 84 else {}
            events = {"events": [event]} if call.version >= 51 or call.is_admin else {}
            return {"instanceAction": pick(each, *_SUMMARY) | events}
    raise ApiError(404, f"Action {request_id} not found")
