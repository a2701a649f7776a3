"""Keystone's types."""

from calor.resources.keystone.lookups import REGION, ROLE

# Name lookups that no resource type declares.
LOOKUPS = [REGION, ROLE]
