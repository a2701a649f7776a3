"""OS::Cinder::VolumeAttachment."""

import json
from collections.abc import Collection, Iterable
from typing import TypedDict

from calor.cloud.collection import VOLUMES, Document
from calor.cloud.errors import CloudError
from calor.resources.cinder import attaching, listing, users
from calor.template.constraints import Custom
from calor.template.values import Json
from calor.types.contract import Claim, Failure, Health, Instance, ResourceType, Wait
from calor.types.dependents import Ties
from calor.types.importer import ById, Existing
from calor.types.listing import Listing
from calor.types.notes import scratch_as
from calor.types.schema import SHOW, Effect, Harm, Prop
from calor.types.search import Creation, Search
from calor.types.usage import NO_QUOTA

_REATTACH = Effect(harm=Harm.INTERRUPTION, how="reattach")
# How long to retry while the server is too busy with another task to attach a volume.
_PATIENCE_S = 120
# How long an attachment usually takes, at most.
_USUAL_S = 60


class _Scratch(TypedDict, total=False):
    asked: bool  # Nova has been asked to attach the volume.


_scratch = scratch_as(_Scratch)


def place_key(props: Json) -> str:
    """The key under which `obj.make` records an attachment.

    It holds the server and volume ids, so that an update resumed after a crash can still detach the old attachment.
    """
    return json.dumps([props["instance_uuid"], props["volume_id"], props.get("mountpoint") or None])


async def _identify_by_volume(existing: "Existing[VolumeAttachment]") -> None:
    obj = existing.obj
    obj.id = obj.props["volume_id"]
    existing.made.clear()
    existing.made[place_key(obj.props)] = obj.props["volume_id"]


async def _find(obj: Instance) -> str | None:
    return str(obj.props["volume_id"]) if await VolumeAttachment().observe(obj) is Health.READY else None


class VolumeAttachment(ResourceType):
    """Attaches a volume to a server. Its id is the volume's, as in Nova."""

    name = "OS::Cinder::VolumeAttachment"
    service = "block-storage"
    quota = NO_QUOTA
    dependents = Ties(users.attachment_ties)
    properties = {
        "instance_uuid": Prop("string", "The id of the server.", required=True, change=_REATTACH),
        "volume_id": Prop(
            "string", "The volume.", required=True, change=_REATTACH, constraints=[Custom("cinder.volume")]
        ),
        "mountpoint": Prop("string", "The device to ask for, such as /dev/vdb; Nova may differ.", change=_REATTACH),
    }
    attributes = {"show": SHOW}
    importer = ById(_identify_by_volume, find=_find, is_link=True, listing=Listing(listing.attachments, 210))

    def claims(self, props: Json) -> Iterable[Claim]:
        return [attaching.volume_claim(props.get("volume_id"), "volume_id")]

    async def create(self, obj: Instance) -> Wait | None:
        key = place_key(obj.props)
        if wait := await self._detach(obj, [other for other in obj.made if other != key]):
            return wait
        server_id, volume_id = obj.props["instance_uuid"], obj.props["volume_id"]
        volume = await attaching.existing_volume(obj.cloud, volume_id)
        # Just after our request, `reserved` is expected, so skip asking Nova which server has reserved the volume.
        is_expected = _scratch(obj).get("asked") and obj.elapsed_s < _USUAL_S
        if (
            wait := attaching.transition(volume)
            if is_expected
            else await attaching.wait_until_idle(obj.cloud, volume, server_id)
        ):
            return wait
        if key in obj.made:
            if attaching.is_attached(volume, server_id):
                obj.id = volume_id
                return None
            if await attaching.attachments_of(server_id).get(obj.cloud, volume_id):
                return Wait("attaching")
            obj.forget(key)
            if _scratch(obj).get("asked"):
                raise Failure(f"Nova could not attach volume {volume_id} to server {server_id}")
        return await self._attach(obj, volume)

    async def _attach(self, obj: Instance, volume: Document) -> Wait:
        server_id = obj.props["instance_uuid"]
        attaching.refuse_if_taken(volume, server_id)

        async def send() -> str:
            await attaching.ask_to_attach(obj.cloud, server_id, volume, {"device": obj.props.get("mountpoint")})
            return str(volume["id"])

        search = Search(attaching.attachments_of(server_id), match={"volumeId": volume["id"]}, is_unique=False)
        try:
            obj.id = await obj.make(place_key(obj.props), lambda _: Creation(send, search))
        except CloudError as error:
            if error.status != 409 or obj.elapsed_s > _PATIENCE_S:
                raise
            await attaching.require_attachable(obj.cloud, server_id, volume["id"])
            return Wait(error.message)
        _scratch(obj)["asked"] = True
        return Wait("attaching")

    async def _detach(self, obj: Instance, keys: Iterable[str]) -> Wait | None:
        for key in list(keys):
            server_id, volume_id, _ = json.loads(key)
            if wait := await attaching.detach(obj, server_id, volume_id):
                return wait
            obj.forget(key)
        return None

    async def update(self, obj: Instance) -> Wait | None:
        return await self.create(obj)

    async def delete(self, obj: Instance) -> Wait | None:
        return await self._detach(obj, obj.made)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        return await self._detach(obj, [key for key in obj.made if json.loads(key)[1] == claim.key[1]])

    async def _fetch(self, obj: Instance) -> Document | None:
        server_id, volume_id = obj.props.get("instance_uuid"), obj.props.get("volume_id")
        return await attaching.attachments_of(server_id).get(obj.cloud, volume_id) if server_id and volume_id else None

    async def observe(self, obj: Instance) -> Health:
        # Try the volume first, which is cheaper: reads of volumes are combined into one request, while each of Nova's
        # attachments needs its own.
        volume = await VOLUMES.get(obj.cloud, obj.props["volume_id"]) if "volume_id" in obj.props else None
        if volume and volume["status"] == "in-use" and obj.props["instance_uuid"] in attaching.servers_of(volume):
            return Health.READY
        return Health.READY if await self._fetch(obj) else Health.GONE

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return {"show": await self._fetch(obj)} if "show" in names else {}
