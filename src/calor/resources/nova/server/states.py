"""Fetching a server, and checking whether it is ready for a request."""

from collections.abc import Awaitable, Callable

from calor.cloud.collection import SERVERS_WITH_FLAVOR_IDS, Document
from calor.resources.nova.server.notes import server_scratch
from calor.template.values import Json
from calor.types.contract import Failure, Instance, Wait

_IN_TRANSITION = ("BUILD", "REBUILD", "RESIZE", "REVERT_RESIZE", "REBOOT", "HARD_REBOOT", "MIGRATING", "PASSWORD")
_ASK_AGAIN_S = 60


async def fetch(obj: Instance) -> Document | None:
    server = await SERVERS_WITH_FLAVOR_IDS.get(obj.cloud, obj.id) if obj.id else None
    return server if server and server["status"] != "DELETED" else None


async def existing(obj: Instance) -> Document:
    server = await fetch(obj)
    if server is None or server["status"] == "SOFT_DELETED":
        raise Failure(f"Server {obj.id} no longer exists")
    return server


def task_of(server: Document) -> str | None:
    return server.get("OS-EXT-STS:task_state")


def transition(server: Document) -> Wait | None:
    busy = task_of(server) or server["status"] in _IN_TRANSITION
    return Wait(task_of(server) or server["status"]) if busy else None


def is_at_rest(server: Document) -> bool:
    """Whether a server has its ports and disks, and nothing is being done to it. It need not be running."""
    return server["status"] in ("ACTIVE", "SHUTOFF", "PAUSED", "SUSPENDED") and not task_of(server)


def fault_of(server: Document) -> str:
    fault = server.get("fault") or {}
    return f"Message: {fault.get('message', 'Unknown')}, Code: {fault.get('code', 'Unknown')}"


def unready(server: Document) -> Wait | None:
    """Wait while the server is busy, and fail the step if it is in ERROR."""
    if server["status"] == "ERROR" and not task_of(server):
        raise Failure(f'Went to status ERROR due to "{fault_of(server)}"')
    return transition(server)


async def act(obj: Instance, action: str, details: Json | None = None, version: str | None = None) -> Json:
    reply = await obj.cloud.call("compute", "POST", f"/servers/{obj.id}/action", {action: details}, version=version)
    return reply or {}


async def ask(obj: Instance, what: str, send: Callable[[], Awaitable[object]]) -> Wait:
    """Send a request whose progress Nova does not show. Nova may drop it, so resend it every `_ASK_AGAIN_S`."""
    asked, now = server_scratch(obj).setdefault("asked", {}), obj.runtime.now()
    if what not in asked or now > asked[what] + _ASK_AGAIN_S:
        await send()
        asked[what] = now
    return Wait(what)
