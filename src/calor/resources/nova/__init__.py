"""Nova types."""

from calor.cloud.collection import NETWORKS, Collection
from calor.cloud.names import NameLookup
from calor.resources.nova.aggregate import HostAggregate
from calor.resources.nova.flavor import Flavor
from calor.resources.nova.key_pair import KeyPair
from calor.resources.nova.quota import Quota
from calor.resources.nova.server.lifecycle import Server
from calor.resources.nova.server_group import ServerGroup
from calor.types.catalog import AVAILABILITY_ZONES
from calor.types.contract import ResourceType

_SERVICES = Collection("compute", "/os-services", "service", "services")
_ZONES = Collection("compute", "/os-availability-zone", None, "availabilityZoneInfo")

TYPES: list[type[ResourceType]] = [Flavor, HostAggregate, KeyPair, Quota, Server, ServerGroup]
# The kinds of name that no type declares.
LOOKUPS = [
    NameLookup("nova.network", NETWORKS),
    NameLookup("nova.host", _SERVICES, name_filter="none", key="host", query={"binary": "nova-compute"}),
    NameLookup(AVAILABILITY_ZONES, _ZONES, name_filter="none", key="zoneName"),
]
