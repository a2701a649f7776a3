"""Cinder types."""

from calor.resources.cinder.names import BACKUP, SNAPSHOT

# The kinds of name that no type declares.
LOOKUPS = [BACKUP, SNAPSHOT]
