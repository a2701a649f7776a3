"""Keystone's types."""

from calor.resources.keystone.lookups import REGION, ROLE

# The kinds of name that no type declares.
LOOKUPS = [REGION, ROLE]
