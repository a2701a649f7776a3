"""Reading a resource's metadata, which merges what the template declares with its software deployments.

These functions block on the database.
"""

from typing import Final

from calor.model import Record, Software, timestamp
from calor.store.queries import project_records, software_rows
from calor.store.store import Store
from calor.template.values import Json, reveal
from calor.types import guests
from calor.types.software import config_of, deployment_of, is_config, is_deployed

CONFIG: Final = "config"
DEPLOYMENT: Final = "deployment"


def shown_config(item: Software | Record) -> Json:
    id, document = (
        (item.id, item.document) if isinstance(item, Software) else (item.physical_id, config_of(item.notes.data))
    )
    config: Json = reveal(document)
    for each in config.get("inputs") or ():
        if each.get("replace_on_change") is False:
            del each["replace_on_change"]  # Heat omits this key when it is false.
    return config | {"id": id, "creation_time": timestamp(item.created_at)}


def deployed(store: Store, project_id: str | None, beside: str | None = None, **equal: str) -> list[Record]:
    def find(**also: str) -> list[Record]:
        return project_records(store, project_id, implementations=None, deployed=True, beside=beside, **equal | also)

    found = find()
    may_be_hidden = "server_id" in equal and store.digests.are_in_use()
    if may_be_hidden and (hidden := find(server_id=store.digests.of_server(equal["server_id"]))):
        found = sorted([*found, *hidden], key=lambda each: each.created_at)
    return [each for each in found if is_deployed(each.notes.data)]


def find_config(store: Store, project_id: str | None, id: str) -> tuple[Software | Record, Json] | None:
    """Find a software config by id. Return the API-created row or the stack's record that holds it, and the config.

    The id may also be that of a derived config: the copy that a deployment makes, with its input values filled in.
    """
    for row in software_rows(store, project_id, CONFIG, id=id):
        return row, shown_config(row)
    for record in project_records(store, project_id, physical_id=id):
        if is_config(record.notes.data):
            return record, shown_config(record)
    derived = ((record, deployment_of(record.notes.data)["config"]) for record in deployed(store, project_id))
    return next(((record, reveal(config)) for record, config in derived if config["id"] == id), None)


def deployed_configs(
    store: Store, project_id: str, server_id: str, root_id: str | None = None
) -> list[tuple[Software | Record, Json]]:
    """Return the software configs deployed to a server, each with the row or record that holds it.

    They are sorted by name, which is the order in which the server's agent runs them. `root_id` is the server's root
    stack. It limits the search to that stack's cloud, since a clone of the cloud may have a server with the same id.
    """
    records = deployed(store, project_id, root_id, server_id=server_id)
    found: list[tuple[Software | Record, Json]] = [
        (each, reveal(deployment_of(each.notes.data)["config"])) for each in records
    ]
    for row in software_rows(store, project_id, DEPLOYMENT, server_id=server_id):
        if config := find_config(store, project_id, row.config_id or ""):
            found.append(config)
    return sorted(found, key=lambda pair: pair[1].get("name") or "")


def deployments_metadata(store: Store, project_id: str, server_id: str, root_id: str | None = None) -> list[Json]:
    return [config for _, config in deployed_configs(store, project_id, server_id, root_id)]


def takes_deployments(record: Record) -> bool:
    return guests.takes_deployments(record.notes.data)


def own_metadata(record: Record) -> Json:
    """Merge the template's metadata with the metadata in the record's notes."""
    metadata: Json = guests.merged(reveal(record.spec.metadata), guests.stored_metadata(record.notes.data))
    return metadata


def read_metadata(store: Store, project_id: str, record: Record) -> Json:
    """A resource's own metadata, and for a server its deployments."""
    metadata = own_metadata(record)
    if record.physical_id and takes_deployments(record):
        metadata["deployments"] = deployments_metadata(store, project_id, record.physical_id, record.root_id)
    return metadata
