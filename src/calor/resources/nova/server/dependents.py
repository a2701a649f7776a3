"""What Nova deletes with a server, and which objects outside the stack use the server."""

from collections.abc import AsyncIterator

from calor.cloud.collection import PORTS, SERVERS, VOLUMES
from calor.cloud.reading import read_many
from calor.model import Record
from calor.resources.cinder.attaching import is_made_by_nova
from calor.resources.neutron.reassignable import FLOATING_IP
from calor.resources.neutron.users import GIVEN_PORTS, bound_to
from calor.resources.nova.server import block_devices, ports, states
from calor.resources.nova.server.notes import server_notes
from calor.template.values import reveal
from calor.types.contract import Instance
from calor.types.dependents import Dependent, Reassigns, TakesAlong, Ties, UsedBy
from calor.types.users import Consequence, Lookout, OwnedObjects, Records, Use


async def _deleted_with_server(obj: Instance) -> list[Dependent]:
    server = await states.fetch(obj)
    return (
        [*await block_devices.deleted_with_server(obj, server), *await ports.deleted_with_server(obj)] if server else []
    )


async def _users(look: Lookout, records: Records) -> AsyncIterator[Use]:
    own, servers = look.own, await read_many(look.cloud, SERVERS, records)
    outside_volumes = [
        (records[id], volume_id)
        for id, server in servers.items()
        for volume_id, deletes in block_devices.attached(server).items()
        if not deletes and volume_id not in own.ids and (id, volume_id) not in own.ties
    ]
    volumes = await read_many(look.cloud, VOLUMES, {id for _, id in outside_volumes})
    for record, id in outside_volumes:
        if volume := volumes.get(id):
            yield Use(
                record,
                Consequence.DETACHED,
                "volume",
                id,
                volume["name"],
                is_presumed_own=is_made_by_nova(volume),
            )
    attached = await look.referring(PORTS, "device_id", records)
    # An existing port that was given to the server survives it, and keeps its floating IP.
    deleted_with_server = {port["id"]: record for record, port in attached if port["id"] not in own.marked[GIVEN_PORTS]}
    async for use in bound_to(look, deleted_with_server):
        yield use


def _ties(own: OwnedObjects, record: Record) -> None:
    props, id = own.props(record), record.physical_id or ""
    own.ties.update((id, volume_id) for volume_id in block_devices.given_volumes(props))
    own.marked[GIVEN_PORTS] |= ports.given(props, record.notes.data)
    for note in reveal(server_notes(record.notes).get("interfaces", [])):
        if "floating_ip" in note["wish"]:
            own.ties.add((note["wish"]["floating_ip"], note["port"]))


DEPENDENTS = TakesAlong(_deleted_with_server) | UsedBy(_users) | Ties(_ties) | Reassigns(FLOATING_IP)
