"""Shelving a server, taking it off its host, and bringing it back."""

from calor.sandbox.compute import disks, interfaces
from calor.sandbox.compute.common import require_state, save
from calor.sandbox.compute.hosts import choose_host
from calor.sandbox.image import add_image, finish_upload
from calor.sandbox.store import Json
from calor.sandbox.volume import volumes
from calor.sandbox.web import ACCEPTED, Answer, SandboxCall
from calor.sandbox.world import World, step


def shelve(call: SandboxCall, server: Json) -> Answer:
    require_state(server, "shelve", "active", "stopped", "paused", "suspended")
    if not disks.boots_from_volume(server):
        details = {"instance_uuid": server["id"], "image_type": "snapshot", "status": "queued"}
        server["shelved_image"] = add_image(call.world, f"{server['name']}-shelved", server["project_id"], details)[
            "id"
        ]
    save(call.world, server, task_state="shelving")
    call.world.later(finish_shelving, server["id"])
    return ACCEPTED


@step
def finish_shelving(world: World, id_: str) -> None:
    if server := _busy_with(world, id_, "shelving"):
        if image_id := server.get("shelved_image"):
            finish_upload(world, image_id)
        # Nova offloads a server that boots from a volume at once, however it is configured.
        if world.setting("offloads_at_once", True) or not image_id:
            _start_offloading(world, server)
        else:
            save(world, server, vm_state="shelved", task_state=None)


def offload(call: SandboxCall, server: Json) -> Answer:
    call.require_admin("os_compute_api:os-shelve:shelve_offload")
    require_state(server, "shelveOffload", "shelved")
    _start_offloading(call.world, server)
    return ACCEPTED


def _start_offloading(world: World, server: Json) -> None:
    save(world, server, vm_state="shelved", task_state="shelving_offloading")
    world.later(finish_offloading, server["id"])


@step
def finish_offloading(world: World, id_: str) -> None:
    if server := _busy_with(world, id_, "shelving_offloading"):
        interfaces.bind_all(world, server, None)
        for disk in server["disks"]:
            if volume := world.store.get("volumes", disk["volume_id"]):
                volumes.detach(world, volume, id_, stays_reserved=True)
                disk["attachment_id"] = world.uuid()
        save(world, server, vm_state="shelved_offloaded", task_state=None, host=None)


def unshelve(call: SandboxCall, server: Json) -> Answer:
    require_state(server, "unshelve", "shelved", "shelved_offloaded")
    save(call.world, server, task_state="unshelving")
    call.world.later(finish_unshelving, server["id"])
    return ACCEPTED


@step
def finish_unshelving(world: World, id_: str) -> None:
    if (server := _busy_with(world, id_, "unshelving")) is None:
        return
    if server["vm_state"] == "shelved_offloaded":
        if (host := choose_host(world, server)) is None:
            # Nova reports no fault. The server just stays as it was.
            save(world, server, task_state=None)
            return
        server["host"] = host
        interfaces.bind_all(world, server, host)
        disks.connect_all(world, server)
    drop_image(world, server)
    save(world, server, vm_state="active", task_state=None)


def drop_image(world: World, server: Json) -> None:
    """Delete the image that holds a shelved server's disk. The caller saves the server."""
    if image_id := server.pop("shelved_image", None):
        with world.along_with(server["id"]):
            world.store.delete("images", image_id)


def _busy_with(world: World, id_: str, task: str) -> Json | None:
    """The server, or None if a delete or a failure has cancelled the task."""
    server = world.store.get("servers", id_)
    return server if server and server["task_state"] == task else None
