"""Nova types."""

from calor.resources.nova.aggregate import HostAggregate
from calor.resources.nova.flavor import Flavor
from calor.resources.nova.key_pair import KeyPair
from calor.resources.nova.quota import Quota
from calor.resources.nova.server.lifecycle import Server
from calor.resources.nova.server_group import ServerGroup
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [Flavor, HostAggregate, KeyPair, Quota, Server, ServerGroup]
