"""Servers that do nothing, and let nothing be attached or detached, until someone acts on them."""

from calor.cloud.collection import Document
from calor.types.contract import BlockedBy

OFFLOADED = "SHELVED_OFFLOADED"
# The statuses in which Nova neither attaches nor detaches a volume, and those in which it does neither with a port.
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
    """A server that is in a task, such as being resumed or deleted, is about to leave its status."""
    return server["status"] in statuses and not server.get("OS-EXT-STS:task_state")


def explained(server: Document, cannot: str) -> str:
    status = server["status"]
    return f"Server {server['id']} cannot {cannot} while it is in status {status}. {_REMEDIES[status]}, and try again"


def blocked(server: Document, cannot: str) -> BlockedBy:
    """For a step that deleting the server would also let go on."""
    return BlockedBy(server["id"], explained(server, cannot))
