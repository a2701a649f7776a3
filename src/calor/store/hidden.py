"""The hidden values of all a root stack's revisions. One row lists them, so requests need not read old revisions."""

from calor.store import tables
from calor.store.connection import Connection
from calor.store.sealing import Sealer
from calor.template.hidden import NONE_HIDDEN, HiddenValues

_STORED = "SELECT body FROM hidden_values WHERE id = :id"


def read_hidden(connection: Connection, sealer: Sealer, root_id: str) -> HiddenValues:
    body = connection.scalar(_STORED, {"id": root_id})
    return HiddenValues.from_json(sealer.open(body)) if body else NONE_HIDDEN


def add_hidden(connection: Connection, sealer: Sealer, root_id: str, added: HiddenValues) -> None:
    """Call this in the transaction that stores the revision, which holds the lock on the root's row."""
    if added and (after := (before := read_hidden(connection, sealer, root_id)) | added) != before:
        row = {"id": root_id, "root_id": root_id, "body": sealer.seal(after.to_json())}
        connection.insert(tables.hidden_values, [row], overwrite=True)
