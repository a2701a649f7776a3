"""What a volume's type stores about it."""

from typing import TypedDict

from calor.template.values import Json
from calor.types.notes import SnapshotScratch, data_as, scratch_as


class VolumeNotes(TypedDict, total=False):
    was_usable: bool  # It was once ready, so it may hold data.
    backup_id: str | None  # the backup that it was last filled from
    rounded_to: int  # its size, where the back end made it larger than was asked
    borrowed_from: dict[
        str, Json | None
    ]  # by server, the attachments to put back after a change that needs it detached
    metadata_keys: list[str]  # those that an update has written. After a failed update, `obj.old` does not have them.


class VolumeScratch(SnapshotScratch, total=False):
    extended: bool
    retyped: bool
    volume_type: list[str]  # the id and the name of the type that it is changing to


volume_notes, volume_scratch = data_as(VolumeNotes), scratch_as(VolumeScratch)
