"""A project's limits in Neutron."""

from calor.cloud.collection import neutron
from calor.types.quotas import PROJECT, QuotaType, limit

QUOTAS = neutron("quotas")
_COUNTED = {
    "network": "networks",
    "subnet": "subnets",
    "subnetpool": "subnet pools",
    "port": "ports",
    "router": "routers",
    "floatingip": "floating IPs",
    "security_group": "security groups",
    "security_group_rule": "security group rules",
    "rbac_policy": "RBAC policies",
}


class Quota(QuotaType):
    """A project's limits in Neutron; for administrators.

    Deleting it resets the limits that it states, whereas Heat resets all. Unlike in Heat, a limit that an update no
    longer states goes back to the default.
    """

    name = "OS::Neutron::Quota"
    service = "network"
    api = QUOTAS
    defaults_path = "/quotas/{project}/default"
    properties = {"project": PROJECT, **{name: limit(f"{what} that it may have") for name, what in _COUNTED.items()}}
