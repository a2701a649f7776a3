"""Server snapshots, which are Glance images."""

import json

from calor.cloud.client import Cloud
from calor.cloud.collection import IMAGES, Collection, Document
from calor.resources.cinder.backups import delete_copy
from calor.resources.nova.server import block_devices, states
from calor.resources.nova.server.notes import server_scratch
from calor.template.values import Json
from calor.types.contract import Failure, Instance, Wait
from calor.types.fields import TOKEN_KEY
from calor.types.search import Creation, Search

_VOLUME_SNAPSHOTS = Collection("block-storage", "/snapshots", "snapshot", "snapshots")
_KEY = "image"
# How long an image may stay `queued` after the server has finished the snapshot task.
_UPLOAD_PATIENCE_S = 60


async def save(obj: Instance, server: Document) -> Wait | None:
    def creation(token: str) -> Creation:
        async def send() -> str:
            details = {"name": obj.name, "metadata": {TOKEN_KEY: token}}
            return str((await states.act(obj, "createImage", details, "2.45"))["image_id"])

        return Creation(send, Search(IMAGES, {TOKEN_KEY: token}, {TOKEN_KEY: token}))

    if wait := states.transition(server):
        return wait
    if "snapshot" not in server_scratch(obj):
        server_scratch(obj)["snapshot"] = {"image": await obj.make(_KEY, creation)}
        obj.forget(_KEY)  # The image is not part of the server, and the next snapshot reuses the key.
        return Wait("saving an image")
    snapshot = server_scratch(obj)["snapshot"]
    image = await IMAGES.get(obj.cloud, snapshot["image"])
    if image is None or image["status"] in ("killed", "deleted", "pending_delete"):
        raise Failure("Nova could not save an image of the server")
    idle_s = obj.runtime.now() - server_scratch(obj).setdefault("idle_since", obj.runtime.now())
    if image["status"] == "queued" and idle_s > _UPLOAD_PATIENCE_S:
        await IMAGES.delete(obj.cloud, snapshot["image"])
        raise Failure("Nova finished saving the server, but uploaded no image")
    if image["status"] != "active":
        return Wait("saving an image")
    # The image of a server that boots from a volume is empty, and points to a Cinder snapshot of each volume.
    parts = [each for each in json.loads(image.get("block_device_mapping", "[]")) if each.get("snapshot_id")]
    snapshot["volumes"] = [each["snapshot_id"] for each in parts]
    snapshot["root"] = next((each["snapshot_id"] for each in parts if each.get("boot_index") == 0), None)
    for id in snapshot["volumes"]:
        status = (await _VOLUME_SNAPSHOTS.get(obj.cloud, id) or {}).get("status")
        if status == "creating":
            return Wait("saving a volume")
        if status != "available":
            raise Failure(f"Cinder could not make snapshot {id} of one of the server's volumes")
    return None


def starting_from(props: Json, snapshot: Json) -> Json:
    if (root := block_devices.root(props)) is None:
        return props | {"image": snapshot["image"]}
    name, index = root
    entries = list(props[name])
    if "volume_id" in entries[index] or not snapshot.get("root"):
        return props  # An existing volume is restored by its own resource.
    kept = {key: value for key, value in entries[index].items() if key != "image"}
    entries[index] = kept | {"snapshot_id": snapshot["root"]}
    return props | {name: entries}


async def delete(cloud: Cloud, snapshot: Json) -> Wait | None:
    for id in snapshot.get("volumes", ()):
        if wait := await delete_copy(cloud, _VOLUME_SNAPSHOTS, id):
            return wait
    await IMAGES.delete(cloud, snapshot["image"])
    return None
