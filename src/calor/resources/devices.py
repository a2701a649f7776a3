"""Reporting that a server or load balancer uses an object that is to be deleted.

Both are slow to delete, so the report can tell whether one is already being deleted and is worth waiting for.
"""

from calor.cloud.collection import SERVERS, octavia
from calor.model import Record
from calor.types.users import Consequence, Details, Use

_SERVER = Details(SERVERS, lambda server: server.get("OS-EXT-STS:task_state") == "deleting", gives_name=True)
_BALANCER = Details(octavia("loadbalancer"), lambda balancer: balancer.get("provisioning_status") == "PENDING_DELETE")


def server_use(record: Record, effect: Consequence, id: str, known_as: tuple[str, ...] = ()) -> Use:
    return Use(record, effect, "server", id, known_as=known_as, details=_SERVER)


def balancer_use(record: Record, effect: Consequence, id: str) -> Use:
    return Use(record, effect, "load balancer", id, details=_BALANCER)
