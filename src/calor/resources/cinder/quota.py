"""OS::Cinder::Quota."""

from calor.cloud.collection import Collection
from calor.types.quotas import PROJECT, QuotaType, limit


class Quota(QuotaType):
    """A project's limits in Cinder. Deleting it resets those that it states, whereas Heat resets all.

    Cinder refuses a limit below what the project uses. Unlike in Heat, a limit that an update no longer states goes
    back to the default.
    """

    name = "OS::Cinder::Quota"
    service = "block-storage"
    api = Collection("block-storage", "/os-quota-sets", "quota_set", "")
    defaults_path = "/os-quota-sets/{project}/defaults"
    properties = {
        "project": PROJECT,
        "gigabytes": limit("GiB that its volumes and snapshots may take"),
        "volumes": limit("volumes that it may have"),
        "backups": limit("backups that it may have"),
        "backup_gigabytes": limit("GiB that its backups may take"),
        "snapshots": limit("snapshots that it may have"),
    }
