"""Keystone's API for regions, services and endpoints.

These records do not affect the catalogue in tokens. To add a service to that, use `Sandbox.advertise`.
"""

from calor.sandbox.store import Json
from calor.sandbox.web import Answer, ApiError, Routes, SandboxCall, matching

_REQUIRED = {"region": (), "service": ("type",), "endpoint": ("service_id", "interface", "url")}
# For each kind: the kind of its children, which are deleted with it, and their field that names the parent.
_CHILDREN = {"region": ("region", "parent_region_id"), "service": ("endpoint", "service_id")}


def add_routes(routes: Routes) -> None:
    for noun in _REQUIRED:
        _add(routes, noun)


def _delete(call: SandboxCall, noun: str, id_: str) -> None:
    call.store.delete(f"identity_{noun}s", id_)
    if noun in _CHILDREN:
        child, field = _CHILDREN[noun]
        for each in call.store.all(f"identity_{child}s"):
            if each.get(field) == id_:
                _delete(call, child, each["id"])


def _add(routes: Routes, noun: str) -> None:
    plural, kind = f"{noun}s", f"identity_{noun}s"

    def existing(call: SandboxCall, id_: str) -> Json:
        if (found := call.store.get(kind, id_)) is None:
            raise ApiError(404, f"Could not find {noun}: {id_}.")
        return found

    @routes.on("GET", f"/v3/{plural}/*")
    def show(call: SandboxCall, id_: str) -> Json:
        call.require_admin(f"identity:get_{noun}")
        return {noun: existing(call, id_)}

    @routes.on("DELETE", f"/v3/{plural}/*")
    def delete(call: SandboxCall, id_: str) -> Answer:
        call.require_admin(f"identity:delete_{noun}")
        _delete(call, noun, existing(call, id_)["id"])
        return Answer(204)

    @routes.on("GET", f"/v3/{plural}")
    def index(call: SandboxCall) -> Json:
        call.require_admin(f"identity:list_{plural}")
        return {plural: matching(call, call.store.all(kind), "type", "name", "service_id", "interface", "region_id")}

    @routes.on("POST", f"/v3/{plural}")
    def create(call: SandboxCall) -> Answer:
        call.require_admin(f"identity:create_{noun}")
        body = call.envelope(noun)
        if missing := [name for name in _REQUIRED[noun] if not body.get(name)]:
            raise ApiError(400, f"Invalid input for field/attribute {noun}. '{missing[0]}' is a required property")
        id_ = (noun == "region" and body.get("id")) or call.world.hex_id()
        return Answer(201, {noun: call.store.put(kind, {"enabled": True, **body, "id": id_})})

    @routes.on("PATCH", f"/v3/{plural}/*")
    def update(call: SandboxCall, id_: str) -> Json:
        call.require_admin(f"identity:update_{noun}")
        return {noun: call.store.put(kind, {**existing(call, id_), **call.envelope(noun), "id": id_})}
