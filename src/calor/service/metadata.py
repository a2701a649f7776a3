"""A resource's metadata has two owners, stored apart and merged here."""

from calor.model import Record
from calor.service.software import deployments_metadata
from calor.store.store import Store
from calor.template.values import Json, Value, reveal


def _merged(declared: Value, kept: Value) -> Value:
    if not (isinstance(declared, dict) and isinstance(kept, dict)):
        return kept
    return declared | {key: _merged(declared.get(key), value) for key, value in kept.items()}


def read_metadata(store: Store, project_id: str, record: Record) -> Json:
    """What the template declares, with what calor keeps in `data["metadata"]` and the server's deployments."""
    metadata: Json = _merged(reveal(record.metadata), record.data.get("metadata", {}))
    if "deployments" in record.data.get("metadata", {}) and record.physical_id:
        metadata["deployments"] = deployments_metadata(store, project_id, record.physical_id)
    return metadata
