"""A resource's metadata has two owners, stored apart and merged here."""

from calor.model import Record
from calor.resources.guests import merged
from calor.service.software import deployments_metadata
from calor.store.store import Store
from calor.template.values import Json, reveal


def read_metadata(store: Store, project_id: str, record: Record) -> Json:
    """What the template declares, with what calor keeps in `data["metadata"]` and the server's deployments."""
    metadata: Json = merged(reveal(record.metadata), record.data.get("metadata", {}))
    if record.data.get("metadata", {}).get("deployments") == [] and record.physical_id:
        metadata["deployments"] = deployments_metadata(store, project_id, record.physical_id)
    return metadata
