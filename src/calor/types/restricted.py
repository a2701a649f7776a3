"""The types that only an administrator may use, under the default policies of OpenStack's services."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

NEEDS_ADMIN = "needs-admin"
ADMIN_TYPES = (
    *("OS::Cinder::EncryptedVolumeType", "OS::Cinder::QoS*", "OS::Cinder::Quota", "OS::Cinder::VolumeType"),
    "OS::Keystone::*",
    *("OS::Neutron::ProviderNet", "OS::Neutron::QoS*", "OS::Neutron::Quota", "OS::Neutron::Segment"),
    *("OS::Nova::Flavor", "OS::Nova::HostAggregate", "OS::Nova::Quota"),
    *("OS::Octavia::AvailabilityZone*", "OS::Octavia::Flavor*", "OS::Octavia::Quota"),
)


def needs_admin(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def not_authorized(name: str) -> str:
    return f"You are not authorized to use {name}."
