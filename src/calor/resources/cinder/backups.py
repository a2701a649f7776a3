"""Stack snapshots save a volume as a Cinder backup, which, unlike a Cinder snapshot, can outlive the volume."""

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, Unavailable
from calor.resources.cinder.notes import volume_scratch
from calor.types.contract import Failure, Instance, Wait
from calor.types.search import Creation, Search

BACKUPS = Collection("block-storage", "/backups", "backup", "backups", listing="/detail")
_KEY = "backup"


async def back_up(obj: Instance) -> Wait | None:
    def creation(token: str) -> Creation:
        async def send() -> str:
            fields = {"volume_id": obj.id, "name": obj.name, "description": token, "force": True}
            try:
                return str((await BACKUPS.create(obj.cloud, fields))["id"])
            except CloudError as error:
                # Any other 503 is tried again. With this one Cinder has made nothing, and many clouds always answer so.
                if error.status == 503 and "cinder-backup" in error.message:
                    raise Unavailable(
                        "The volume cannot be backed up, because the cloud runs no cinder-backup"
                    ) from None
                raise

        return Creation(send, Search(BACKUPS, {"volume_id": obj.id}, {"description": token}))

    if "snapshot" not in volume_scratch(obj):
        volume_scratch(obj)["snapshot"] = {"backup_id": await obj.make(_KEY, creation)}
        obj.forget(_KEY)  # The backup is not part of the volume, and the next backup reuses the key.
    backup = await BACKUPS.get(obj.cloud, volume_scratch(obj)["snapshot"]["backup_id"])
    if backup is None or backup["status"] not in ("creating", "available"):
        raise Failure(f"The backup failed: {(backup or {}).get('fail_reason') or 'Cinder gave no reason'}")
    return Wait("backing up") if backup["status"] == "creating" else None


async def delete_copy(cloud: Cloud, api: Collection, id: str) -> Wait | None:
    """Delete a backup or a Cinder snapshot."""
    copy = await api.get(cloud, id)
    if copy is None:
        return None
    if copy["status"] == "error_deleting":
        raise Failure(f"Cinder could not delete {api.singular} {id}")
    if copy["status"] in ("available", "error"):
        await api.delete(cloud, id)
    return Wait(f"deleting {api.singular} {id}")
