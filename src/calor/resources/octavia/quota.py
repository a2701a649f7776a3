"""A project's limits in Octavia."""

from calor.cloud.collection import octavia
from calor.resources.octavia.base import SERVICE
from calor.types.quotas import PROJECT, QuotaType, limit


class Quota(QuotaType):
    """How many load balancers, and parts of them, a project may have; for administrators.

    Deleting it resets the limits that it states. A limit that an update no longer states goes back to the
    default, whereas Heat leaves it.
    """

    name = "OS::Octavia::Quota"
    service = SERVICE
    api = octavia("quota")
    defaults_path = "/lbaas/quotas/{project}/default"
    properties = {
        "project": PROJECT,
        "loadbalancer": limit("load balancers"),
        "listener": limit("listeners"),
        "pool": limit("pools"),
        "member": limit("pool members"),
        "healthmonitor": limit("health monitors"),
    }
