"""Telling from a request alone whether it destroys or interrupts something."""

import enum
import json
import re
from urllib.parse import unquote

from calor.classes import dataclass


class Act(enum.Enum):
    DELETE = "delete"
    OVERWRITE = "overwrite"
    INTERRUPT = "interrupt"


@dataclass(frozen=True, slots=True)
class DestructiveCall:
    act: Act
    id: str  # the last id in the path
    # True for a path such as `/servers/ID`. A longer path may name only a link between two objects, such as a role that
    # a user has on a project.
    is_top_level: bool = True
    detaches_port: bool = False  # Nova deletes a detached port if Nova created it.


_DETACHING = re.compile(r"/servers/[^/]+/(os-interface|os-volume_attachments)/[^/]+")
_TOP_LEVEL = re.compile(r"(/lbaas|/qos|/metering)?/[^/]+/[^/]+")
_ACTIONS = {
    "forceDelete": Act.DELETE,
    "os-force_delete": Act.DELETE,
    "rebuild": Act.OVERWRITE,
    "os-reimage": Act.OVERWRITE,
    "revert": Act.OVERWRITE,
    "resize": Act.INTERRUPT,
    "os-detach": Act.INTERRUPT,
}


def classify(service: str, method: str, path: str, payload: bytes) -> DestructiveCall | None:
    steps = [unquote(step) for step in path.partition("?")[0].strip("/").split("/")]
    if method == "DELETE":
        if service == "compute" and _DETACHING.fullmatch(path):
            return DestructiveCall(Act.INTERRUPT, steps[-1], detaches_port=steps[-2] == "os-interface")
        return DestructiveCall(Act.DELETE, steps[-1], service != "object-store" and bool(_TOP_LEVEL.fullmatch(path)))
    if service in ("compute", "block-storage") and steps[2:] == ["action"]:
        acts = (_ACTIONS[name] for name in json.loads(payload or b"{}") if name in _ACTIONS)
        return next((DestructiveCall(act, steps[1]) for act in acts), None)
    if service == "block-storage" and steps[::2] == ["backups", "restore"]:
        volume_id = json.loads(payload)["restore"].get("volume_id")
        return DestructiveCall(Act.OVERWRITE, volume_id) if volume_id else None
    if service == "network" and steps[2:] == ["remove_router_interface"]:
        return DestructiveCall(Act.INTERRUPT, steps[1])
    if service == "network" and method == "PUT" and len(steps) == 2 and steps[0] == "floatingips":
        is_unbinding = json.loads(payload)["floatingip"].get("port_id", "") is None
        return DestructiveCall(Act.INTERRUPT, steps[1]) if is_unbinding else None
    return None
