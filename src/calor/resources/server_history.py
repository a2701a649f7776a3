"""Reading why an action on a server failed. Many failures set no `fault`, and show only in the server's history."""

from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError
from calor.types.contract import BlockedBy, Instance
from calor.types.notes import scratch_as

_DETAILS = "2.84"
# A guest that is still booting ignores a detach, so one failure proves little. Nova itself waits minutes for each.
_DETACH_TRIES = 3

# Has a key for each thing that a server was asked to give up, with the number of requests.
_tries = scratch_as(dict[str, int])


async def last_failure(cloud: Cloud, server_id: str, action: str | None = None, among: int = 1) -> str | None:
    """Why one of the newest `among` actions of a kind failed, as the end of a sentence; "" if Nova does not say.

    Returns None if none of them failed.
    """
    url = f"/servers/{server_id}/os-instance-actions"
    try:
        listed = (await cloud.call("compute", "GET", url))["instanceActions"]
        recent = [each for each in listed if action in (None, each["action"])][:among]
        if (failed := next((each for each in recent if each.get("message")), None)) is None:
            return None
        if not await cloud.supports("compute", _DETAILS):
            return ""
        found = await cloud.call("compute", "GET", f"{url}/{failed['request_id']}", version=_DETAILS)
    except CloudError:
        return ""
    return next((f": {each['details']}" for each in found["instanceAction"]["events"] if each.get("details")), "")


async def require_willing(obj: Instance, server_id: str, action: str, what: str) -> None:
    """Call this before each request to detach `what`, such as "volume ID". It raises if the guest keeps refusing."""
    tries = _tries(obj).get(f"detach {what} from {server_id}", 0)
    if tries >= _DETACH_TRIES and (why := await last_failure(obj.cloud, server_id, action, tries)) is not None:
        remedy = "The guest may be using it, or may have hung. Free it there or stop the server, and try again"
        raise BlockedBy(server_id, f"Server {server_id} did not give up {what} in {tries} tries{why}. {remedy}")


def note_asked(obj: Instance, server_id: str, what: str) -> None:
    key = f"detach {what} from {server_id}"
    _tries(obj)[key] = _tries(obj).get(key, 0) + 1
