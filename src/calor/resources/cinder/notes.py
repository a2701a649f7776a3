"""The state that the volume type stores in `obj.data` and `obj.scratch`."""

from typing import TypedDict

from calor.template.values import Json
from calor.types.notes import SnapshotScratch, data_as, scratch_as


class VolumeNotes(TypedDict, total=False):
    was_usable: bool  # The volume was ready at some point, so it may hold data.
    backup_id: str | None  # the backup that was last restored to the volume
    rounded_to: int  # the actual size, if the back end rounded the requested size up
    # keyed by server id: the attachments to restore after a change that needed a detach
    borrowed_from: dict[str, Json | None]
    # The metadata keys that updates have written. `obj.old` lacks those that an update wrote before failing.
    metadata_keys: list[str]


class VolumeScratch(SnapshotScratch, total=False):
    extended: bool
    retyped: bool
    volume_type: list[str]  # [id, name] of the volume type to retype to


volume_notes, volume_scratch = data_as(VolumeNotes), scratch_as(VolumeScratch)
