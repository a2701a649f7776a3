"""Cinder types."""

from calor.resources.cinder.names import BACKUP, SNAPSHOT

# Name lookups for objects that have no resource type.
LOOKUPS = [BACKUP, SNAPSHOT]
