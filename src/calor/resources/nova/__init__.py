"""Nova types."""

from calor.resources.contract import ResourceType
from calor.resources.nova.key_pair import KeyPair
from calor.resources.nova.server import Server
from calor.resources.nova.server_group import ServerGroup

TYPES: list[type[ResourceType]] = [KeyPair, Server, ServerGroup]
