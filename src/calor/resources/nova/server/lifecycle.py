"""The OS::Nova::Server type: creating, updating and deleting a server."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from calor.cloud.client import Cloud
from calor.cloud.collection import SERVERS
from calor.cloud.names import NameLookup
from calor.resources.cinder import attaching
from calor.resources.nova.server import attributes as server_attributes
from calor.resources.nova.server import block_devices, boot, changes, images, network_requests, ports, states
from calor.resources.nova.server import drift as server_drift
from calor.resources.nova.server.dependents import DEPENDENTS
from calor.resources.nova.server.importer import IMPORTER
from calor.resources.nova.server.interfaces import Interfaces
from calor.resources.nova.server.notes import server_notes, server_scratch
from calor.resources.nova.server.schema import ATTRIBUTES, PROPERTIES
from calor.resources.nova.server.usage import ServerQuota
from calor.resources.swift import mirrors, storage
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value, is_known, same
from calor.types import guests
from calor.types.contract import BlockedBy, Claim, Failure, Health, Instance, Key, Peer, ResourceType, Wait
from calor.types.differences import hide_secrets
from calor.types.fields import surely_given
from calor.types.schema import REPLACE, Effect, Harm

_DELETE_TRIES = 3


def _has_agent(props: Json) -> bool:
    return bool(props.get("user_data_format") == "SOFTWARE_CONFIG")


class Server(ResourceType):
    """A virtual machine, with its interfaces, its disks, and what it runs at first boot."""

    name = "OS::Nova::Server"
    service = "compute"
    metadata_mirrors = mirrors
    lookup = NameLookup("nova.server", replace(SERVERS, listing=""), name_filter="regex")
    quota = ServerQuota()
    dependents = DEPENDENTS
    loss = Harm.DATA_LOSS
    holds = "what is on the server's own disks"
    # Nova makes the hostname from the first 63 characters, and cloud-init needs room for ".novalocal".
    generated_name_limit = 53
    placed_by = "addresses"
    takes_snapshot_policy = True
    keeps_added = ("networks",)
    shared_properties = ("metadata", "tags")
    deletes_in_use = True
    properties = PROPERTIES
    attributes = ATTRIBUTES
    importer = IMPORTER

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from block_devices.problems(props)
        yield from network_requests.problems(props)
        if surely_given(props, ["reservation_id"]):
            yield Invalid("unsupported", "Nova does not let a server choose its reservation_id", "reservation_id")
        if surely_given(props, ["personality"]):
            message = "No microversion of Nova takes both personality and {}"
            hint = "write the files from the user data instead"
            if block_devices.needs_volume_types(props):
                yield Invalid("unsupported", message.format("a mapping's volume_type"), "personality", hint=hint)
            if props["user_data_update_policy"] == "REBUILD":
                yield Invalid("unsupported", message.format("new user data in a rebuild"), "personality", hint=hint)

    def review(self, props: Json, find: Callable[[Value], Peer | Unknown | None]) -> Iterable[Invalid]:
        # A software deployment can set the default of `user_data_format`, and `problems` runs too early to see that.
        if props.get("admin_user") and props.get("user_data_format") == "RAW":
            yield Invalid(
                "warn-no-effect", "admin_user has no effect, since RAW user data is passed as it is", "admin_user"
            )
        if is_known(props.get("user_data_format")):
            yield from mirrors.problems(props, _has_agent(props))

    def also_needs(self, props: Json) -> Iterable[str]:
        return [storage.SERVICE] if _has_agent(props) and mirrors.is_wanted(props) else []

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "networks":
            return network_requests.effect(old, new)
        if name in ("flavor", "image", "user_data"):
            policy = new[f"{name}_update_policy"]
            if policy == "REPLACE" or isinstance(policy, Unknown):
                return REPLACE
            if policy == "IGNORE" or (name == "image" and block_devices.root(old)):  # A boot volume ignores `image`.
                return None
            if name == "user_data" and block_devices.root(old):
                return self._effect_on_boot_volume(old, new)
        if name == "config_drive" and old.get(name, False) == new.get(name, False):
            return None
        return super().effect(name, old, new)

    def _effect_on_boot_volume(self, old: Json, new: Json) -> Effect:
        """A guest runs new user data only from a new disk, so the rebuild must write the image to the boot volume."""
        changed = (name for name in old.keys() | new.keys() if same(old.get(name), new.get(name)) is not True)
        effects = (self.effect(name, old, new) for name in changed if name != "user_data")
        may_pass = isinstance(new["user_data"], Unknown) or any(each and each.replaces for each in effects)
        if not (block_devices.root_image(old) or may_pass):
            message = "A rebuild would erase the boot volume, which was not made for this server from an image"
            hint = "set user_data_update_policy to REPLACE or IGNORE"
            raise Invalid("refused-change", message, "user_data", hint=hint)
        return replace(self.properties["user_data"].change, needs=block_devices.REIMAGE)

    def claims(self, props: Json) -> Iterable[Claim]:
        yield from block_devices.claims(props)
        for request in network_requests.listed(props):
            yield from network_requests.claims_of(request)

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        notes = server_notes(peer).get("interfaces", ())
        in_use = [note["port"] for note in notes if note["port"] and "port" not in note["wish"]]
        return [*in_use, *(id for key, id in made.items() if key.startswith(ports.KEY_PREFIX))]

    def places(self, placement: Value) -> Iterable[str]:
        entries = (entry for listed in placement.values() for entry in listed)
        return [subnet["id"] for entry in entries for subnet in entry.get("subnets", ()) if subnet]

    def awaits(self, props: Json) -> Iterable[Key]:
        return network_requests.awaited(props)

    def predict(self, props: Json) -> Json:
        return {"name": props["name"]} if props.get("name") and is_known(props["name"]) else {}

    async def create(self, obj: Instance) -> Wait | None:
        if not obj.id:
            changes.note_given(obj)
            if _has_agent(obj.props):
                await mirrors.configure_agent(obj)
                await mirrors.publish(obj)
            await boot.boot(obj)
            return Wait("BUILD")
        server = await states.existing(obj)
        wait = states.unready(server) or await block_devices.converge(obj, server) or await Interfaces(obj).converge()
        if not wait:
            # If this create was resumed, the metadata may have changed since it was copied to Swift before the boot.
            await mirrors.publish(obj)
            server_notes(obj)["was_usable"] = True
            block_devices.note_booted(obj, server)
        return wait

    async def update(self, obj: Instance) -> Wait | None:
        # Update the agent's settings only if the server booted with some. An agent gets new settings by polling, and
        # without its first ones it never polls.
        if "os-collect-config" in guests.stored_metadata(obj.data):
            if mirrors.TRANSPORT in obj.changed or mirrors.PLACE in obj.changed or mirrors.has_had_any(obj.data):
                await mirrors.configure_agent(obj)
            await mirrors.publish(obj)
        return await changes.converge(obj)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        server, interfaces = await states.fetch(obj), Interfaces(obj)
        if server and (wait := states.transition(server)):
            return wait
        is_volume = claim.key[0] == "volume"
        is_held = claim.key[1] in block_devices.attached(server or {}) if is_volume else await interfaces.holds(claim)
        if is_held and server and server["status"] == "ERROR":
            # Nova detaches nothing from a server in ERROR.
            raise BlockedBy(server["id"], f"Server {obj.id} cannot give up {claim.what} while it is in status ERROR")
        if not is_volume:
            return await interfaces.release(claim)
        return await attaching.detach(obj, obj.id, claim.key[1]) if obj.id else None

    async def delete(self, obj: Instance) -> Wait | None:
        server = await states.fetch(obj)
        if server is None:
            await Interfaces(obj).clean_up()
            volumes = server_scratch(obj).get("volumes", [])
            wait = await mirrors.close(obj) or await block_devices.until_free(obj, volumes)
            return wait or await block_devices.delete_left(obj)
        if states.task_of(server) in ("deleting", "soft-deleting"):
            return Wait("deleting")
        if server["status"] == "SOFT_DELETED":  # A soft-deleted server holds its ports and volumes until reclaimed.
            await states.act(obj, "forceDelete")
            return Wait("deleting")
        worth_saving = (
            obj.deletion_policy == "Snapshot" and server_notes(obj).get("was_usable") and server["status"] != "ERROR"
        )
        if worth_saving and (wait := await images.save(obj, server)):
            return wait
        if server_scratch(obj).get("deletes", 0) == _DELETE_TRIES:
            raise Failure(f'Nova could not delete the server due to "{states.fault_of(server)}"')
        if obj.spared:
            await block_devices.spare(obj, server)
        server_scratch(obj)["volumes"] = list(block_devices.attached(server))
        if (left := block_devices.left_to_delete(obj, server)) != server_scratch(obj).get("deleting_volumes", []):
            server_scratch(obj)["deleting_volumes"] = left
            return Wait("deleting", 0)  # Commit them first: once the server is gone, nothing shows what it had.
        await SERVERS.delete(obj.cloud, server["id"])
        server_scratch(obj)["deletes"] = server_scratch(obj).get("deletes", 0) + 1
        return Wait("deleting")

    async def _switch(self, obj: Instance, action: Literal["suspend", "resume"], from_status: str) -> Wait | None:
        server = await states.existing(obj)
        if (wait := states.unready(server)) or server["status"] != from_status:
            return wait
        if server_scratch(obj).get(action):
            raise Failure(f"Nova could not {action} the server")
        await states.act(obj, action)
        server_scratch(obj)[action] = True
        return Wait(action)

    async def suspend(self, obj: Instance) -> Wait | None:
        return await self._switch(obj, "suspend", "ACTIVE")

    async def resume(self, obj: Instance) -> Wait | None:
        return await self._switch(obj, "resume", "SUSPENDED")

    async def snapshot(self, obj: Instance) -> Wait | None:
        return await images.save(obj, await states.existing(obj))

    def restore(self, props: Json, snapshot: Json) -> Json:
        return images.starting_from(props, snapshot)

    async def delete_snapshot(self, cloud: Cloud, snapshot: Json) -> Wait | None:
        return await images.delete(cloud, snapshot)

    async def observe(self, obj: Instance) -> Health:
        server = await states.fetch(obj)
        if server is None or server["status"] == "SOFT_DELETED" or states.task_of(server) == "deleting":
            return Health.GONE
        if server["status"] == "ERROR":
            return Health.BROKEN
        # A stopped or suspended server still has its data, so report BUSY: BROKEN would get it replaced.
        return Health.READY if server["status"] == "ACTIVE" else Health.BUSY

    async def drift(self, obj: Instance) -> Json:
        server = await states.fetch(obj)
        return hide_secrets(obj, await server_drift.drift(obj, server)) if server else {}

    async def mismatches(self, obj: Instance) -> Json:
        server = await states.fetch(obj)
        return server_drift.mismatches(obj, server) if server else {}

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return await server_attributes.read(obj, names)

    async def read_addresses(self, obj: Instance) -> Sequence[tuple[str, str]]:
        return await server_attributes.labelled_addresses(obj)
