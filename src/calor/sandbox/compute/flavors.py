"""Flavors."""

from calor.sandbox.compute.common import links, routes
from calor.sandbox.store import Json
from calor.sandbox.web import ACCEPTED, Answer, ApiError, SandboxCall, current, listing, pick, text, whole
from calor.sandbox.world import World


def add_flavor(
    world: World, id_: str, name: str, ram: int, disk: int, vcpus: int, swap: int = 0, ephemeral: int = 0
) -> Json:
    extra = {key: size for key, size in (("swap", swap), ("ephemeral", ephemeral)) if size}
    return world.store.put("flavors", {"id": id_, "name": name, "ram": ram, "disk": disk, "vcpus": vcpus, **extra})


def get_flavor(call: SandboxCall, reference: object, status: int = 400) -> Json:
    id_ = str(reference).rpartition("/")[2]
    if (flavor := call.store.get("flavors", id_)) is None:
        raise ApiError(status, f"Flavor {id_} could not be found.")
    return flavor


def view(call: SandboxCall, flavor: Json) -> Json:
    return {
        **pick(flavor, "id", "name", "ram", "disk", "vcpus"),
        "swap": flavor.get("swap", 0 if call.version >= 75 else ""),
        "OS-FLV-EXT-DATA:ephemeral": flavor.get("ephemeral", 0),
        "os-flavor-access:is_public": True,
        "links": links(call, f"flavors/{flavor['id']}"),
        **({"OS-FLV-DISABLED:disabled": False, "rxtx_factor": 1.0} if call.version < 102 else {}),
        **({"description": None} if call.version >= 55 else {}),
        **({"extra_specs": {}} if call.version >= 61 else {}),
    }


@routes.on("GET", "/flavors", "/flavors/detail")
def list_flavors(call: SandboxCall) -> Json:
    def shown(flavor: Json) -> Json:
        full = view(call, flavor)
        return full if call.path.endswith("detail") else pick(full, "id", "name", "links", "description")

    return listing(call, "flavors", current(call.store.all("flavors")), shown)


@routes.on("GET", "/flavors/*")
def show_flavor(call: SandboxCall, id_: str) -> Json:
    return {"flavor": view(call, get_flavor(call, id_, 404))}


@routes.on("GET", "/flavors/*/os-extra_specs")
def show_extra_specs(call: SandboxCall, id_: str) -> Json:
    get_flavor(call, id_, 404)
    return {"extra_specs": {}}


@routes.on("POST", "/flavors")
def create_flavor(call: SandboxCall) -> Json:
    call.require_admin("os_compute_api:os-flavor-manage:create")
    body = call.envelope("flavor")
    id_, name = str(body.get("id") or call.world.uuid()), text(body.get("name"), "name", shortest=1)
    if any(id_ == other["id"] or name == other["name"] for other in call.store.all("flavors")):
        raise ApiError(409, f"Flavor with name {name} or ID {id_} already exists.")
    sizes = (whole(body.get(key), key, least) for key, least in (("ram", 1), ("disk", 0), ("vcpus", 1)))
    return {"flavor": view(call, add_flavor(call.world, id_, name, *sizes))}


@routes.on("DELETE", "/flavors/*")
def delete_flavor(call: SandboxCall, id_: str) -> Answer:
    call.require_admin("os_compute_api:os-flavor-manage:delete")
    call.store.delete("flavors", get_flavor(call, id_, 404)["id"])
    return ACCEPTED
