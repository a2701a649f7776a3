"""An object store: Swift, or Ceph's RADOS Gateway (RGW) speaking Swift's API."""

import json
from email.utils import formatdate
from http import HTTPStatus
from urllib.parse import unquote

from calor.sandbox.profiles import root_path
from calor.sandbox.storage import access, containers, objects
from calor.sandbox.storage.common import Place, is_rgw
from calor.sandbox.store import Json
from calor.sandbox.web import Answer, ApiError, SandboxCall, pick

__all__ = ["error_body", "inventory", "serve"]


def serve(call: SandboxCall, segments: list[str]) -> Answer:
    """Errors are answered here, since they are not JSON and every reply has a transaction id."""
    try:
        with call.store.transaction():
            answer = _capabilities(call) if segments in (["info"], ["swift", "info"]) else _dispatch(call, _place(call))
    except ApiError as error:
        answer = _refusal(call, error)
    transaction = "tx" + (call.world.cause.id if call.world.cause else "")[4:].replace("-", "")
    added = {"x-trans-id": transaction, "x-openstack-request-id": transaction}
    return answer._replace(headers={**answer.headers, **added, "date": formatdate(call.world.time, usegmt=True)})


def _capabilities(call: SandboxCall) -> Answer:
    has_temp_urls = call.world.profile.temp_url_digests
    temp_urls = {"tempurl": {"methods": ["GET", "HEAD", "PUT", "POST", "DELETE"]}} if has_temp_urls else {}
    return Answer(200, {"swift": {"container_listing_limit": 10000}, **temp_urls})


def _place(call: SandboxCall) -> Place:
    path, root = unquote(call.path), root_path(call.world.profile)
    if not path.startswith(root):
        raise ApiError(412, "Bad URL", "BadUrl")
    project_id, container, name = [*path.removeprefix(root).split("/", 2), "", ""][:3]
    return Place(project_id, container, name)


def _dispatch(call: SandboxCall, place: Place) -> Answer:
    access.check(call, place)
    handlers = objects.HANDLERS if place.name else containers.HANDLERS if place.container else containers.OF_ACCOUNT
    if call.method not in handlers:
        raise ApiError(405, "The method is not allowed for this resource.", "MethodNotAllowed")
    return handlers[call.method](call, place)


def _refusal(call: SandboxCall, error: ApiError) -> Answer:
    if not is_rgw(call):
        page = f"<html><h1>{HTTPStatus(error.status).phrase}</h1><p>{error.message}</p></html>"
        return Answer(error.status, page.encode(), {"content-type": "text/html; charset=UTF-8"})
    if containers.wants_json(call):
        return Answer(error.status, json.dumps({"Code": error.kind}).encode(), {"content-type": "application/json"})
    return Answer(error.status, error.kind.encode(), {"content-type": "text/plain; charset=utf-8"})


def error_body(error: ApiError) -> Json:
    return {"message": error.message}


def inventory(call: SandboxCall) -> dict[str, list[Json]]:
    shown = ("id", "name", "project_id", "bytes", "hash")
    return {kind: [pick(each, *shown) for each in call.store.all(kind)] for kind in ("containers", "objects")}
