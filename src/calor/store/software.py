"""Storing a software deployment's row in the same transaction as the message that tells its stack."""

from sqlalchemy import delete

from calor.model import Message, Software
from calor.store.bulk import write_rows
from calor.store.store import Store


def change_software(store: Store, row: Software, message: Message, *, drops: bool) -> None:
    with store.transaction(writes=True) as connection:
        if drops:
            connection.execute(delete(store.software.table).filter_by(id=row.id))
        else:
            write_rows(connection, store.software.table, [store.software.row(row)], overwrite=True)
        write_rows(connection, store.messages.table, [store.messages.row(message)], overwrite=True)
