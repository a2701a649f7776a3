"""Server statuses in which Nova refuses to attach or detach anything until someone intervenes."""

from calor.cloud.collection import Document
from calor.types.contract import BlockedBy

OFFLOADED = "SHELVED_OFFLOADED"
# The statuses in which Nova refuses to attach or detach volumes, and ports.
FOR_VOLUMES = ("SUSPENDED", "ERROR", "RESCUE")
FOR_PORTS = (*FOR_VOLUMES, "SHELVED", OFFLOADED)

_REMEDIES = {
    "SUSPENDED": "Resume it",
    "ERROR": "Repair it (a hard reboot may do) or delete it",
    "RESCUE": "Unrescue it",
    "SHELVED": "Unshelve it",
    OFFLOADED: "Unshelve it",
    "SHUTOFF": "Start it",
    "PAUSED": "Unpause it",
}


def is_in(server: Document, statuses: tuple[str, ...]) -> bool:
    """Whether the server is stuck in one of the statuses. With a task running, such as a resume, it is not stuck."""
    return server["status"] in statuses and not server.get("OS-EXT-STS:task_state")


def explained(server: Document, cannot: str) -> str:
    status = server["status"]
    return f"Server {server['id']} cannot {cannot} while it is in status {status}. {_REMEDIES[status]}, and try again"


def blocked(server: Document, cannot: str) -> BlockedBy:
    """The error for a step that the server's status prevents.

    If the operation deletes that server anyway, the engine does so now and retries the step.
    """
    return BlockedBy(server["id"], explained(server, cannot))
