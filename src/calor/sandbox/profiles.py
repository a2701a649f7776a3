"""The ways in which production clouds differ from a new OpenStack with default settings."""

from dataclasses import dataclass, fields, replace
from typing import Literal

DEFAULT = "default"


@dataclass(frozen=True)
class Profile:
    # The minor number of each service's newest version.
    compute_version: int = 104
    volume_version: int = 71
    balancer_version: int = 30
    image_version: int = 17
    identity_version: int = 14
    missing_services: frozenset[str] = frozenset()  # By their types in the catalogue.
    missing_extensions: frozenset[str] = frozenset()  # Neutron's, by alias.
    has_backups: bool = True  # Whether cinder-backup runs.
    # What serves DHCP or metadata, and so has a port on each network.
    network_backend: Literal["none", "agents", "ovn"] = "none"
    distributes_routers: bool = False
    object_store: Literal["swift", "rgw"] = "swift"
    object_versioning: Literal["by id", "by copy", "none"] = "by id"
    temp_url_digests: tuple[str, ...] = ("sha1", "sha256", "sha512")
    slowness: float = 1.0  # Multiplies the time that a build, an attachment or a deletion takes.
    migrations: int = 0  # How many times each server is live-migrated.
    has_gateway: bool = False


_SINCE_TRAIN = (
    "stateful-security-group security-groups-normalized-cidr security-groups-remote-address-group "
    "security-groups-shared-filtering subnet-external-network qos-port-network-policy qinq"
)
# Neutron has these only if its operator names an ML2 extension driver or a service plug-in, or turns an option on.
_OPT_IN = (
    "port-security dns-integration dns-domain-ports qos qos-fip qos-port-network-policy segment ip_allocation "
    "l2_adjacency vlan-transparent qinq"
)

PROFILES = {
    "train": Profile(
        compute_version=79,
        volume_version=59,
        balancer_version=13,
        image_version=9,
        identity_version=13,
        missing_extensions=frozenset(_SINCE_TRAIN.split()),
        object_versioning="by copy",
    ),
    "ovn": Profile(network_backend="ovn", missing_extensions=frozenset({"dvr"})),
    "dvr": Profile(network_backend="agents", distributes_routers=True),
    "rgw": Profile(object_store="rgw", object_versioning="by copy", temp_url_digests=("sha1",)),
    "slow": Profile(slowness=30, migrations=3),
    "minimal": Profile(
        missing_services=frozenset({"load-balancer", "alarming", "object-store"}),
        missing_extensions=frozenset(_OPT_IN.split()),
        has_backups=False,
    ),
    "gateway": Profile(has_gateway=True),
}


def profile_named(names: str) -> Profile:
    """The profile for one name, or for several with commas between them. Raises ValueError for a wrong choice."""
    base = found = Profile()
    for name in (each.strip() for each in names.split(",")):
        if name == DEFAULT:
            continue
        if name not in PROFILES:
            raise ValueError(f"The sandbox has no profile {name!r}; it has {', '.join([DEFAULT, *PROFILES])}")
        for field in fields(Profile):
            usual, so_far, value = (getattr(each, field.name) for each in (base, found, PROFILES[name]))
            if isinstance(value, frozenset):
                found = replace(found, **{field.name: so_far | value})
            elif value != usual:
                if so_far not in (usual, value):
                    raise ValueError(f"No cloud has all of the profiles {names} at once")
                found = replace(found, **{field.name: value})
    return found


def root_path(profile: Profile) -> str:
    """The path of an account in the object store, up to the project's id."""
    return f"/object-store{'/swift' * (profile.object_store == 'rgw')}/v1/AUTH_"
