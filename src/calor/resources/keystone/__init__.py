"""Keystone's types."""

from calor.resources.keystone.catalogue import Endpoint, Region, Service
from calor.resources.keystone.grants import GroupRoleAssignment, UserRoleAssignment
from calor.resources.keystone.identities import Group, Role, User
from calor.resources.keystone.lookups import REGION, ROLE
from calor.resources.keystone.tenancy import Domain, Project
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [
    *(Domain, Project, User, Group, Role, UserRoleAssignment, GroupRoleAssignment),
    *(Region, Service, Endpoint),
]
# The kinds of name that no type declares.
LOOKUPS = [REGION, ROLE]
