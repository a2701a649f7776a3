"""Finding Cinder's objects by name."""

from calor.cloud.collection import Collection
from calor.cloud.names import PRIVATE_TOO, NameLookup


def _api(plural: str, path: str) -> Collection:
    return Collection("block-storage", path, plural[:-1], plural)


VOLUME = NameLookup("cinder.volume", _api("volumes", "/volumes"))
SNAPSHOT = NameLookup("cinder.snapshot", _api("snapshots", "/snapshots"), "Volume snapshot")
BACKUP = NameLookup("cinder.backup", _api("backups", "/backups"), "Volume backup")
VOLUME_TYPE = NameLookup(
    "cinder.vtype", _api("volume_types", "/types"), "Volume type", name_filter="none", query=PRIVATE_TOO
)
