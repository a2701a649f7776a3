"""Nova's server actions."""

from calor.sandbox.compute import disks, interfaces, shelving
from calor.sandbox.compute.boot import check_key_name, get_image
from calor.sandbox.compute.common import begin, get_server, require_state, require_unlocked, routes, save, since
from calor.sandbox.compute.flavors import get_flavor
from calor.sandbox.compute.hosts import host_of
from calor.sandbox.compute.quotas import check_quota
from calor.sandbox.compute.servers import settings, view
from calor.sandbox.image import add_image, finish_upload
from calor.sandbox.network import PORTS
from calor.sandbox.store import Json
from calor.sandbox.web import ACCEPTED, NO_CONTENT, Answer, ApiError, SandboxCall, check_fields, fields_at, one_of, text

_POWER = {  # action: the states that allow it, its task, and the state that it ends in
    "os-stop": (("active", "error"), "powering-off", "stopped"),
    "os-start": (("stopped",), "powering-on", "active"),
    "suspend": (("active",), "suspending", "suspended"),
    "resume": (("suspended",), "resuming", "active"),
    "pause": (("active",), "pausing", "paused"),
    "unpause": (("paused",), "unpausing", "active"),
}
_REBUILD_FIELDS = (
    "imageRef name adminPass metadata preserve_ephemeral OS-DCF:diskConfig accessIPv4 accessIPv6 personality"
)
_REBUILD_SINCE = {"description": 19, "key_name": 54, "user_data": 57, "trusted_image_certificates": 63, "hostname": 90}
_CONSOLES = {"os-getVNCConsole": "vnc", "os-getSPICEConsole": "spice", "os-getSerialConsole": "serial"}


@routes.on("POST", "/servers/*/action")
def act_on_server(call: SandboxCall, id_: str) -> Answer:
    server, action = get_server(call, id_), next(iter(call.body), "")
    if action in ("lock", "unlock"):
        save(call.world, server, locked=action == "lock")
        return ACCEPTED
    if action in _CONSOLES and call.version < 6:
        kind = call.envelope(action).get("type")
        return Answer(200, {"console": {"type": kind, "url": _console_url(call, server, _CONSOLES[action], kind)}})
    require_unlocked(call, server)
    if action in _POWER:
        states, task, outcome = _POWER[action]
        require_state(server, action.removeprefix("os-"), *states)
        begin(call.world, server, task, vm_state=outcome)
        return ACCEPTED
    if action not in _ACTIONS:
        raise ApiError(400, f"There is no such action: {action}")
    return _ACTIONS[action](call, server)


def _reboot(call: SandboxCall, server: Json) -> Answer:
    is_hard = one_of(str(call.envelope("reboot").get("type")).upper(), "type", "HARD", "SOFT") == "HARD"
    require_state(server, "reboot", "active", *(["stopped", "paused", "suspended", "error"] if is_hard else []))
    begin(call.world, server, "rebooting_hard" if is_hard else "rebooting", vm_state="active")
    return ACCEPTED


def _resize(call: SandboxCall, server: Json) -> Answer:
    body = check_fields("resize", call.body["resize"], ["flavorRef", "OS-DCF:diskConfig"], ["flavorRef"])
    require_state(server, "resize", "active", "stopped")
    old, new = server["flavor"], get_flavor(call, body["flavorRef"])
    if new["id"] == old["id"]:
        raise ApiError(400, "When resizing, instances must change flavor!")
    check_quota(call, server["project_id"], cores=new["vcpus"] - old["vcpus"], ram=new["ram"] - old["ram"])
    server["before_resize"] = {"flavor": old, "vm_state": server["vm_state"]}
    begin(call.world, server, "resize_migrating", vm_state="resized", flavor=new)
    return ACCEPTED


def _confirm_resize(call: SandboxCall, server: Json) -> Answer:
    require_state(server, "confirmResize", "resized")
    if (before := server.pop("before_resize", None)) is None:
        raise ApiError(400, "Instance has not been resized.")
    # The status stays VERIFY_RESIZE for a moment, during which a second confirmation is refused.
    begin(call.world, server, None, vm_state=before["vm_state"])
    return NO_CONTENT


def _revert_resize(call: SandboxCall, server: Json) -> Answer:
    require_state(server, "revertResize", "resized")
    if (before := server.pop("before_resize", None)) is None:
        raise ApiError(400, "Instance has not been resized.")
    begin(call.world, server, "resize_reverting", **before)
    return ACCEPTED


def _rebuild(call: SandboxCall, server: Json) -> Answer:
    allowed = fields_at(call.version, _REBUILD_FIELDS, _REBUILD_SINCE, {"personality": 57})
    body = check_fields("rebuild", call.body["rebuild"], allowed, ["imageRef"])
    changes = settings(body)
    require_state(server, "rebuild", "active", "stopped", "error")
    image = get_image(call, body["imageRef"], server["flavor"])
    check_key_name(call, body.get("key_name"))
    if not disks.boots_from_volume(server):
        changes["image_id"] = image["id"]
    else:
        root = next(disk for disk in server["disks"] if disk["device"] == disks.ROOT_DEVICE)
        volume = call.store.load("volumes", root["volume_id"])
        if call.version < 93 and volume.get("volume_image_metadata", {}).get("image_id") != image["id"]:
            raise ApiError(400, "Unable to rebuild with a different image for a volume-backed server.")
        if call.version >= 93:
            volume["volume_image_metadata"] = {"image_id": image["id"], "image_name": image["name"]}
            with call.world.along_with(server["id"]):
                call.store.put("volumes", volume | {"_times_reimaged": volume.get("_times_reimaged", 0) + 1})
    server |= changes
    begin(call.world, server, "rebuilding", vm_state="stopped" if server["vm_state"] == "stopped" else "active")
    return Answer(202, {"server": view(call, server) | {"adminPass": body.get("adminPass", call.world.hex_id()[:12])}})


def _change_password(call: SandboxCall, server: Json) -> Answer:
    text(
        check_fields("changePassword", call.body["changePassword"], ["adminPass"], ["adminPass"])["adminPass"],
        "adminPass",
    )
    require_state(server, "changePassword", "active")
    return ACCEPTED


def _create_image(call: SandboxCall, server: Json) -> Answer:
    body = check_fields("createImage", call.body["createImage"], ["name", "metadata"], ["name"])
    require_state(server, "createImage", "active", "stopped", "paused", "suspended")
    details = {**body.get("metadata", {}), "instance_uuid": server["id"], "image_type": "snapshot"}
    details |= {"status": "queued", "min_disk": server["flavor"]["disk"]}
    image = add_image(call.world, text(body["name"], "name", shortest=1), server["project_id"], details)
    call.world.later(finish_upload, image["id"])
    if call.version >= 45:
        return Answer(202, {"image_id": image["id"]})
    return Answer(202, None, {"location": f"{call.world.base_url}/image/images/{image['id']}"})


def _change_security_group(call: SandboxCall, server: Json) -> Answer:
    action = next(iter(call.body))
    group_id = interfaces.find_group(call, server["project_id"], text(call.envelope(action).get("name"), "name"), 404)
    ports, is_adding = interfaces.ports_of(call, server), action == "addSecurityGroup"
    if not is_adding and not any(group_id in port["security_groups"] for port in ports):
        raise ApiError(404, f"Security group {group_id} not associated with the instance {server['id']}")
    for port in ports:
        others = [id_ for id_ in port["security_groups"] if id_ != group_id]
        PORTS.update(call, port, {"security_groups": [*others, group_id] if is_adding else others})
    return ACCEPTED


def _reset_state(call: SandboxCall, server: Json) -> Answer:
    call.require_admin("os_compute_api:os-admin-actions:reset_state")
    state = one_of(call.envelope("os-resetState").get("state"), "state", "active", "error")
    save(call.world, server, vm_state=state, task_state="deleting" if server["task_state"] == "deleting" else None)
    return ACCEPTED


def _console_output(call: SandboxCall, server: Json) -> Answer:
    return Answer(200, {"output": ""})


_ACTIONS = {
    "reboot": _reboot,
    "resize": _resize,
    "confirmResize": _confirm_resize,
    "revertResize": _revert_resize,
    "rebuild": _rebuild,
    "shelve": shelving.shelve,
    "shelveOffload": shelving.offload,
    "unshelve": shelving.unshelve,
    "changePassword": _change_password,
    "createImage": _create_image,
    "addSecurityGroup": _change_security_group,
    "removeSecurityGroup": _change_security_group,
    "os-resetState": _reset_state,
    "os-getConsoleOutput": _console_output,
}


def _console_url(call: SandboxCall, server: Json, protocol: object, kind: object) -> str:
    if host_of(server) is None:
        raise ApiError(409, f"Instance {server['id']} is not ready")
    if (protocol, kind) != ("vnc", "novnc"):
        raise ApiError(400, f"Unavailable console type {kind}.")
    return f"{call.world.base_url}/console/vnc_auto.html?path=%3Ftoken%3D{call.world.uuid()}"


@routes.on("POST", "/servers/*/remote-consoles")
def create_console(call: SandboxCall, id_: str) -> Json:
    since(call, 6)
    body = check_fields("remote_console", call.envelope("remote_console"), ["protocol", "type"], ["protocol", "type"])
    return {"remote_console": body | {"url": _console_url(call, get_server(call, id_), body["protocol"], body["type"])}}
