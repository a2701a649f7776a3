"""Nova's routes, and the states of a server."""

from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, Routes, SandboxCall
from calor.sandbox.world import World, step

routes = Routes()

_STATUS_BY_STATE = {"building": "BUILD", "stopped": "SHUTOFF", "resized": "VERIFY_RESIZE"}
_STATUS_BY_TASK = {
    "resize_migrating": "RESIZE",
    "resize_reverting": "REVERT_RESIZE",
    "rebuilding": "REBUILD",
    "migrating": "MIGRATING",
    "rebooting": "REBOOT",
    "rebooting_hard": "HARD_REBOOT",
}


def links(call: SandboxCall, path: str) -> list[Json]:
    base = f"{call.world.base_url}/compute"
    return [{"rel": "self", "href": f"{base}/v2.1/{path}"}, {"rel": "bookmark", "href": f"{base}/{path}"}]


def since(call: SandboxCall, version: int) -> None:
    """Answer 404 if the request's microversion is older than the route."""
    if call.version < version:
        raise ApiError(404, "The resource could not be found.")


def get_server(call: SandboxCall, id_: str) -> Json:
    return call.owned("servers", id_, f"Instance {id_} could not be found.")


def status(server: Json) -> str:
    state: str = server["vm_state"]
    return _STATUS_BY_TASK.get(server["task_state"]) or _STATUS_BY_STATE.get(state, state.upper())


def save(world: World, server: Json, **changes: object) -> Json:
    server.update(changes, updated=world.time)
    return world.store.put("servers", server)


def fail(world: World, server: Json, message: str) -> None:
    """Put the server in ERROR. That ends any task but a delete."""
    task = "deleting" if server["task_state"] == "deleting" else None
    save(
        world,
        server,
        vm_state="error",
        task_state=task,
        fault={"code": 500, "message": message, "created": world.stamp()},
    )


def require_state(server: Json, action: str, *states: str) -> None:
    """Refuse unless the server is idle, in one of these states, and has started at least once."""
    if server["vm_state"] not in states:
        obstacle = f"vm_state {server['vm_state']}"
    elif server["task_state"]:
        obstacle = f"task_state {server['task_state']}"
    elif server["launched"] is None:
        obstacle = "launched_at None"
    else:
        return
    raise ApiError(409, f"Cannot '{action}' instance {server['id']} while it is in {obstacle}")


def require_unlocked(call: SandboxCall, server: Json) -> None:
    if server["locked"] and not call.is_admin:
        raise ApiError(409, f"Instance {server['id']} is locked")


def begin(world: World, server: Json, task: str | None, **outcome: object) -> None:
    """Start a task, at whose end the server takes the fields of `outcome`."""
    save(world, server, task_state=task)
    world.later(finish_task, server["id"], task, outcome)


@step
def finish_task(world: World, id_: str, task: str | None, outcome: Json) -> None:
    server = world.store.get("servers", id_)
    # A delete cancels any other task.
    if server and server["task_state"] == task:
        save(world, server, task_state=None, **outcome)


@routes.on("GET", "/os-availability-zone", "/os-availability-zone/detail")
def list_zones(call: SandboxCall) -> Json:
    if call.path.endswith("detail"):
        call.require_admin("os_compute_api:os-availability-zone:detail")
    state = {"zoneState": {"available": True}, "hosts": None}
    return {"availabilityZoneInfo": [{"zoneName": name, **state} for name in call.world.zones("compute")]}
