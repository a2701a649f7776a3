"""Finding the objects outside the stack that use a volume or a volume type."""

from collections.abc import AsyncIterator
from dataclasses import replace

from calor.cloud.collection import VOLUMES
from calor.cloud.reading import read_many
from calor.model import Record
from calor.resources.cinder.names import SNAPSHOT, VOLUME_TYPE
from calor.resources.devices import server_use
from calor.types.users import Consequence, Lookout, OwnedObjects, Records, Use

_SNAPSHOTS = replace(SNAPSHOT.api, listing="/detail")


async def of_volumes(look: Lookout, records: Records) -> AsyncIterator[Use]:
    own = look.own
    for id, volume in (await read_many(look.cloud, VOLUMES, records)).items():
        for server in (each["server_id"] for each in volume["attachments"]):
            if server and (server, id) not in own.ties and server not in own.going:
                effect = Consequence.MAY_BLOCK if volume["status"] == "detaching" else Consequence.BLOCKS
                yield server_use(records[id], effect, server)
    for record, snapshot in await look.referring(_SNAPSHOTS, "volume_id", records):
        if snapshot["id"] not in own.ids and snapshot["status"] != "deleting":
            yield Use(record, Consequence.BLOCKS, "snapshot", snapshot["id"], snapshot["name"])


async def of_volume_types(look: Lookout, records: Records) -> AsyncIterator[Use]:
    types = await read_many(look.cloud, VOLUME_TYPE.api, records)
    named = {each["name"]: records[id] for id, each in types.items()}
    if named:
        for volume in await VOLUMES.list(look.cloud, {"all_tenants": "true"}):
            holders = {volume["id"], *(each["server_id"] for each in volume["attachments"])}
            if volume["volume_type"] in named and not holders & look.own.ids:
                yield Use(named[volume["volume_type"]], Consequence.BLOCKS, "volume", volume["id"], volume["name"])


def attachment_ties(own: OwnedObjects, record: Record) -> None:
    for given in filter(None, (record.spec.properties, record.progress.pending)):
        props = own.props(record, given)
        own.ties.add((props["instance_uuid"], props["volume_id"]))
