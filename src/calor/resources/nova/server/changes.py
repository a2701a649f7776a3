"""Updating an existing server to match its properties."""

import hashlib
from functools import partial

from calor.cloud.collection import SERVERS, Document
from calor.cloud.errors import CloudError
from calor.resources import server_history
from calor.resources.nova.server import block_devices, boot, states
from calor.resources.nova.server.interfaces import Interfaces
from calor.resources.nova.server.notes import server_notes, server_scratch
from calor.template.values import Json
from calor.types.contract import Failure, Instance, Wait
from calor.types.differences import needs_update, with_foreign
from calor.types.fields import as_strings, without_empty

_USER_DATA_AT_REBUILD = "2.57"
# Nova does not return these properties, so `obj.data` stores a hash of the value last sent.
_WRITE_ONLY = ("user_data", "admin_pass")


def _digest(obj: Instance, props: Json, name: str) -> str:
    return hashlib.sha256(f"{obj.name}\n{props.get(name, '')}".encode()).hexdigest()


def note_given(obj: Instance, *names: str) -> None:
    server_notes(obj).setdefault("given", {}).update(
        {name: _digest(obj, obj.props, name) for name in names or _WRITE_ONLY}
    )


def _differs(obj: Instance, name: str) -> bool:
    given = server_notes(obj).get("given", {}).get(name, _digest(obj, obj.old, name))
    return name in obj.changed and given != _digest(obj, obj.props, name)


async def converge(obj: Instance) -> Wait | None:
    server = await states.existing(obj)
    if wait := states.unready(server):
        return wait
    if server["status"] == "VERIFY_RESIZE" and "flavor" in obj.changed:
        what = f"confirming the resize to flavor {server['flavor']['id']}"
        return await states.ask(obj, what, partial(_confirm_resize, obj))
    await _relabel(obj, server)
    if needs_update(obj, "networks") and not server_scratch(obj).get("plugged"):
        if wait := await Interfaces(obj).converge():
            return wait
        server_scratch(obj)["plugged"] = True
    if needs_update(obj, "security_groups") and not server_scratch(obj).get("regrouped"):
        await Interfaces(obj).apply_security_groups()
        server_scratch(obj)["regrouped"] = True
    volumes_changed = needs_update(obj, block_devices.OLD) or needs_update(obj, block_devices.NEW)
    if volumes_changed and (wait := await block_devices.converge(obj, server)):
        return wait
    # Resize before rebuilding, because the new image may need the larger flavor.
    return await _resize(obj, server) or await _rebuild(obj, server) or await _set_password(obj)


async def _relabel(obj: Instance, server: Document) -> None:
    url, real = SERVERS.url(server["id"]), server["metadata"]
    metadata = with_foreign(obj, "metadata", as_strings(obj.props["metadata"]), real)
    tags = with_foreign(obj, "tags", obj.props.get("tags", []), server["tags"])
    if "name" in obj.changed and server["name"] != boot.name_of(obj):
        await SERVERS.update(obj.cloud, server["id"], {"name": boot.name_of(obj)})
    if "metadata" in obj.changed and real.keys() - metadata.keys():
        await obj.cloud.call("compute", "PUT", f"{url}/metadata", {"metadata": metadata})
    elif "metadata" in obj.changed and real != metadata:
        # POST merges, so it cannot lose a key that someone adds at this moment.
        stale = {key: value for key, value in metadata.items() if real.get(key) != value}
        await obj.cloud.call("compute", "POST", f"{url}/metadata", {"metadata": stale})
    if "tags" in obj.changed and set(server["tags"]) != set(tags):
        await obj.cloud.call("compute", "PUT", f"{url}/tags", {"tags": tags}, version=SERVERS.version)


async def _resize(obj: Instance, server: Document) -> Wait | None:
    if "flavor" not in obj.changed or server["flavor"]["id"] == obj.props["flavor"]:
        return None
    if server_scratch(obj).get("resized"):
        raise Failure(f"Nova could not resize the server{await _last_failure(obj)}")
    await states.act(obj, "resize", {"flavorRef": obj.props["flavor"]})
    server_scratch(obj)["resized"] = True
    return Wait("resizing")


async def _confirm_resize(obj: Instance) -> None:
    try:
        await states.act(obj, "confirmResize")
    except CloudError as error:
        # 400 or 409 means that our earlier request, or the cloud itself, is already confirming the resize.
        if error.status not in (400, 409):
            raise


async def _last_failure(obj: Instance) -> str:
    return await server_history.last_failure(obj.cloud, str(obj.id)) or ""


async def _rebuild(obj: Instance, server: Document) -> Wait | None:
    props, image_id = obj.props, (server["image"] or {}).get("id")
    new_image = "image" in obj.changed and image_id is not None and image_id != props.get("image", image_id)
    new_data = props["user_data_update_policy"] != "IGNORE" and _differs(obj, "user_data")
    if not (new_image or new_data):
        return None
    if server_scratch(obj).get("rebuilt"):
        raise Failure(f"Nova could not rebuild the server{await _last_failure(obj)}")
    if not image_id:
        await _require_own_boot_volume(obj, server)
    details = without_empty(
        {"adminPass": props.get("admin_pass"), "personality": [] if new_data else boot.personality(props)}
    )
    details["imageRef"] = props["image"] if new_image else image_id or block_devices.root_image(props)
    if new_image and props["image_update_policy"] == "REBUILD_PRESERVE_EPHEMERAL":
        details["preserve_ephemeral"] = True
    if new_data:
        details["user_data"] = await boot.encoded_user_data(obj)
        if server_notes(obj).setdefault("given", {}).get("user_data") != "":
            # If the rebuild's reply is lost, the server may have the old or the new user data. So first commit an empty
            # hash, which matches neither.
            server_notes(obj)["given"]["user_data"] = ""
            return Wait("rebuilding", 0)
    # At an older microversion, Nova would accept the request and leave a boot volume as it is.
    version = _USER_DATA_AT_REBUILD if new_data else boot.TAGS_AT_BOOT
    await states.act(obj, "rebuild", details, version if image_id else block_devices.REIMAGE.version)
    server_scratch(obj)["rebuilt"] = True
    note_given(obj, *(_WRITE_ONLY if new_data else ["admin_pass"]))
    return Wait("rebuilding")


async def _require_own_boot_volume(obj: Instance, server: Document) -> None:
    """The gate takes a rebuild to overwrite only the server. Its boot volume may have been imported as a resource."""
    volumes = await block_devices.possible_roots(obj, server) if block_devices.root_image(obj.props) else []
    if not volumes:
        raise Failure("A rebuild would erase the boot volume, which was not made for this server from an image")
    if lack := block_devices.REIMAGE.lack(await obj.cloud.offer("compute")):
        raise Failure(f"Rebuilding a server that boots from a volume needs {lack}")
    for id in volumes:
        if await obj.is_held(id):
            raise Failure(f"A rebuild would erase the boot volume {id}, which a stack holds as a resource")


async def _set_password(obj: Instance) -> Wait | None:
    if not _differs(obj, "admin_pass"):
        return None
    # If the password was removed, set a random one, as a new server would have.
    await states.act(obj, "changePassword", {"adminPass": obj.props.get("admin_pass") or obj.runtime.new_id()})
    note_given(obj, "admin_pass")
    return Wait("setting the password", 0)
