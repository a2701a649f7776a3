"""What counts as destroying or interrupting an object.

The rules compare a record before and after a write, and the store applies them to every write. So no route of any
service can remove or detach an object without an entry in the log.
"""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from calor.sandbox.accounts import USERS
from calor.sandbox.store import Json

How = Literal["deleted", "rebuilt", "overwritten", "detached", "resized"]

_BOOKKEEPING = ("tokens", "receipts", "deleted_servers")
_HOW_BY_TASK: dict[str, How] = {"rebuilding": "rebuilt", "resize_migrating": "resized", "resize_reverting": "resized"}


class Cause(NamedTuple):
    """The request that started a piece of work. The work may end long after the request's `time`."""

    id: str  # The reply's x-openstack-request-id.
    time: float
    method: str
    path: str
    user_id: str
    global_id: str = ""  # The X-OpenStack-Request-Id that the client sent, by which it knows its own requests.


class Arrival(NamedTuple):
    """An object that has just been made, with its fields as they are stored."""

    time: float
    kind: str
    record: Json
    request: Cause | None


class Loss(NamedTuple):
    """One object that was destroyed or interrupted."""

    number: int  # Counts from 1 with no gaps, so a reader can tell that older entries were dropped.
    time: float
    kind: str
    id: str
    project_id: str
    how: How
    attached_to: str | None  # The server, router or port that the object was attached to.
    # The id of the object whose deletion caused this loss, such as a volume's server. That object's own entry may in
    # turn name a cause.
    along_with: str | None
    request: Cause | None


class Harm(NamedTuple):
    kind: str
    id: str
    project_id: str
    how: How
    attached_to: str | None = None


def deletion(kind: str, record: Json) -> Iterator[Harm]:
    if kind == "keypairs":
        # A key pair is known by its name, and belongs to a user.
        yield Harm(kind, record["name"], USERS[record["user_id"]].project_id, "deleted")
    elif kind == "containers":
        yield Harm(kind, record["name"], record["project_id"], "deleted")
    elif kind not in _BOOKKEEPING:
        project_id = record.get("project_id") or record.get("owner") or record.get("tenant_id") or ""
        yield Harm(kind, record["id"], project_id, "deleted", record.get("device_id") or record.get("port_id"))


def _port_change(old: Json, new: Json) -> Iterator[Harm]:
    if old["device_id"] not in ("", new["device_id"]):
        yield Harm("ports", old["id"], old["project_id"], "detached", old["device_id"])


def _floating_ip_change(old: Json, new: Json) -> Iterator[Harm]:
    if old["port_id"] and (old["port_id"], old["fixed_ip_address"]) != (new["port_id"], new["fixed_ip_address"]):
        yield Harm("floatingips", old["id"], old["project_id"], "detached", old["port_id"])


def _server_change(old: Json, new: Json) -> Iterator[Harm]:
    if new["task_state"] != old["task_state"] and new["task_state"] in _HOW_BY_TASK:
        yield Harm("servers", old["id"], old["project_id"], _HOW_BY_TASK[new["task_state"]])
    # Detect detached volumes from the server's record, because Cinder shows no attachment for a shelved server.
    kept = {disk["volume_id"] for disk in new["disks"]}
    for disk in old["disks"]:
        if disk["volume_id"] not in kept and old["launched"] is not None:
            yield Harm("volumes", disk["volume_id"], old["project_id"], "detached", old["id"])


def _volume_change(old: Json, new: Json) -> Iterator[Harm]:
    if new["status"] == "restoring-backup" != old["status"]:
        yield Harm("volumes", old["id"], old["project_id"], "overwritten")
    if new.get("_times_reimaged") != old.get("_times_reimaged"):
        yield Harm("volumes", old["id"], old["project_id"], "rebuilt")


CHANGES: dict[str, Callable[[Json, Json], Iterator[Harm]]] = {
    "ports": _port_change,
    "floatingips": _floating_ip_change,
    "servers": _server_change,
    "volumes": _volume_change,
}
