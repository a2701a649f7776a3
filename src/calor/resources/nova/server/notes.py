"""The state that the server type stores. `guests` and `swift.mirrors` declare further keys for its agent."""

from typing import Any, NotRequired, TypedDict

from calor.template.values import Json
from calor.types.notes import SnapshotScratch, data_as, scratch_as


class InterfaceNote(TypedDict):
    port: Any  # the port's id; None until calor has seen the port that Nova creates at boot
    wish: Json  # the `networks` entry that the port fulfils; see `network_requests`
    # Nova created the port at boot, although a later template names it by id in `networks`.
    made_by_nova: NotRequired[bool]


class ServerNotes(TypedDict, total=False):
    was_usable: bool  # The server was running at some point, so it may hold data.
    interfaces: list[InterfaceNote]  # oldest first
    detaching: dict[str, float]  # when Nova was asked to detach each port, since nothing in the cloud shows that
    given: dict[str, str]  # keyed by property: a hash of the last value sent, for values that Nova does not return
    deletes_volumes: bool  # Nova was not given `delete_on_termination` for existing volumes, so calor deletes them.
    booted_with: list[str]  # the volumes that Nova created at boot
    # An imported server's existing security groups and ports, kept while the template sets none.
    found_groups: dict[str, list[str]]  # keyed by port
    found_ports: list[str]


class ServerScratch(SnapshotScratch, total=False):
    asked: dict[str, float]  # when each request sent through `states.ask` was last sent
    unbound: dict[str, float]  # when each detached port was first seen to be free in Neutron
    idle_since: float  # when the server was first seen idle after a snapshot was requested
    volumes: list[str]  # the volumes that were attached when the server was deleted
    deleting_volumes: list[str]  # those of them that calor is to delete
    returning: list[str]  # the volumes that are being attached again
    deletes: int  # how many delete requests have been sent
    # The parts of this action that are done, or have been asked for.
    plugged: bool
    regrouped: bool
    resized: bool
    rebuilt: bool
    suspend: bool
    resume: bool


server_notes, server_scratch = data_as(ServerNotes), scratch_as(ServerScratch)
