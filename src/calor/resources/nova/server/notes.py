"""What a server's type stores about it. `guests` and `swift.mirrors` declare what they add for its agent."""

from typing import Any, NotRequired, TypedDict

from calor.template.values import Json
from calor.types.notes import SnapshotScratch, data_as, scratch_as


class InterfaceNote(TypedDict):
    port: Any  # its id; None until calor has seen the port that Nova makes at boot
    wish: Json  # the entry of `networks` that it serves; see `network_requests`
    made_by_nova: NotRequired[bool]  # set once that entry names the port by id, and so no longer shows who made it


class ServerNotes(TypedDict, total=False):
    was_usable: bool  # It was once up, so it may hold data.
    interfaces: list[InterfaceNote]  # oldest first
    detaching: dict[str, float]  # when Nova was asked to detach each port, since nothing in the cloud shows that
    given: dict[str, str]  # by property, digests of the values that it was last given and that Nova does not show
    booted_with: list[str]  # the volumes that Nova made for it at boot
    # Of an imported server: what it keeps while its template states no security groups, or no networks.
    found_groups: dict[str, list[str]]  # by port
    found_ports: list[str]


class ServerScratch(SnapshotScratch, total=False):
    asked: dict[str, float]  # when each request of `states.ask` was last sent
    idle_since: float  # when it was first seen at rest after an image was asked for
    volumes: list[str]  # those that were attached when it was deleted
    returning: list[str]  # the volumes that are being attached again
    deletes: int  # how often Nova has been asked to delete it
    # The parts of this action that are done, or have been asked for.
    plugged: bool
    regrouped: bool
    resized: bool
    rebuilt: bool
    suspend: bool
    resume: bool


server_notes, server_scratch = data_as(ServerNotes), scratch_as(ServerScratch)
