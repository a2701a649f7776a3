"""Keystone's services and endpoints. They are only stored: the catalogue in tokens comes from `advertise`."""

from calor.sandbox.store import Json
from calor.sandbox.web import Answer, ApiError, Call, Routes, matching

_REQUIRED = {"service": ("type",), "endpoint": ("service_id", "interface", "url")}


def add_routes(routes: Routes) -> None:
    for noun in _REQUIRED:
        _add(routes, noun)


def _add(routes: Routes, noun: str) -> None:
    plural, kind = f"{noun}s", f"identity_{noun}s"

    @routes.on("GET", f"/v3/{plural}")
    def index(call: Call) -> Json:
        call.require_admin(f"identity:list_{plural}")
        return {plural: matching(call, call.store.all(kind), "type", "name", "service_id", "interface", "region_id")}

    @routes.on("POST", f"/v3/{plural}")
    def create(call: Call) -> Answer:
        call.require_admin(f"identity:create_{noun}")
        body = call.envelope(noun)
        if missing := [name for name in _REQUIRED[noun] if not body.get(name)]:
            raise ApiError(400, f"Invalid input for field/attribute {noun}. '{missing[0]}' is a required property")
        return Answer(201, {noun: call.store.put(kind, {"enabled": True, **body, "id": call.world.hex_id()})})

    @routes.on("PATCH", f"/v3/{plural}/*")
    def update(call: Call, id_: str) -> Json:
        call.require_admin(f"identity:update_{noun}")
        if (found := call.store.get(kind, id_)) is None:
            raise ApiError(404, f"Could not find {noun}: {id_}.")
        return {noun: call.store.put(kind, {**found, **call.envelope(noun), "id": id_})}
