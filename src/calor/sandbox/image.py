"""Glance: images that hold no data."""

from http import HTTPStatus

from calor.sandbox.store import Json
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, Routes, SandboxCall, current, page, public
from calor.sandbox.world import World, step

routes = Routes()


def serve(call: SandboxCall, segments: list[str]) -> Answer:
    return routes.dispatch(call, segments)


def error_body(error: ApiError) -> Json:
    title = HTTPStatus(error.status).phrase
    return {"message": error.message, "code": f"{error.status} {title}", "title": title}


def inventory(call: SandboxCall) -> dict[str, list[Json]]:
    return {"images": list(map(public, call.store.all("images")))}


def add_image(world: World, name: str, owner: str, details: Json, id_: str = "") -> Json:
    id_ = id_ or world.uuid()
    image = {
        "name": name,
        "status": "active",
        "visibility": "private",
        "disk_format": "raw",
        "container_format": "bare",
        "size": 1024,
        "virtual_size": 1024,
        "checksum": "0f343b0931126a20f133d67c2b018a3b",
        "min_ram": 0,
        "min_disk": 0,
        "protected": False,
        "os_hidden": False,
        "tags": [],
        **details,
        "id": id_,
        "owner": owner,
        "created_at": world.stamp(),
        "updated_at": world.stamp(),
        "self": f"/v2/images/{id_}",
        "file": f"/v2/images/{id_}/file",
        "schema": "/v2/schemas/image",
    }
    return world.store.put("images", image)


@step
def finish_upload(world: World, id_: str) -> None:
    if image := world.store.get("images", id_):
        world.store.put("images", image | {"status": "active", "updated_at": world.stamp()})


def _is_visible(call: SandboxCall, image: Json) -> bool:
    return call.is_admin or image["visibility"] == "public" or image["owner"] == call.project_id


def find_image(call: SandboxCall, id_: str) -> Json | None:
    image = call.store.get("images", id_)
    return public(image) if image and _is_visible(call, image) else None


def visible_images(call: SandboxCall) -> list[Json]:
    images = reversed(current(call.store.all("images")))
    return [public(image) for image in images if _is_visible(call, image)]


@routes.on("GET", "/", "/versions")
def list_versions(call: SandboxCall) -> Answer:
    links = [{"rel": "self", "href": f"{call.world.base_url}/image/v2/"}]
    versions = [
        {"id": f"v2.{call.world.profile.image_version}", "status": "CURRENT"},
        {"id": "v2.0", "status": "SUPPORTED"},
    ]
    return Answer(200 if "versions" in call.path else 300, {"versions": [each | {"links": links} for each in versions]})


@routes.on("GET", "/v2/images")
def list_images(call: SandboxCall) -> Json:
    images = [image for image in visible_images(call) if image["os_hidden"] == call.flag("os_hidden")]
    for name in call.query.keys() - {"limit", "marker", "sort", "sort_key", "sort_dir", "member_status", "os_hidden"}:
        value = call.query[name][-1]
        if name == "tag":
            images = [image for image in images if set(call.query[name]) <= set(image["tags"])]
        elif name == "protected":
            images = [image for image in images if image[name] == call.flag(name)]
        elif (name, value) != ("visibility", "all"):
            wanted = [each.strip('"') for each in value[3:].split(",")] if value.startswith("in:") else [value]
            images = [image for image in images if str(image.get(name)) in wanted]
    shown, following = page(call, images)
    body: Json = {"images": shown, "first": "/v2/images", "schema": "/v2/schemas/images"}
    return body | ({"next": f"/v2/images?{following}"} if following else {})


@routes.on("GET", "/v2/images/*")
def show_image(call: SandboxCall, id_: str) -> Json:
    if (image := find_image(call, id_)) is None:
        raise ApiError(404, f"No image found with ID {id_}")
    return image


@routes.on("DELETE", "/v2/images/*")
def delete_image(call: SandboxCall, id_: str) -> Answer:
    image = show_image(call, id_)
    if not call.may_write or not call.owns({"project_id": image["owner"]}):
        raise ApiError(403, "You are not authorized to complete delete_image action.")
    call.store.delete("images", id_)
    return NO_CONTENT
