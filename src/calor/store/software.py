"""Storing a software deployment's row in the same transaction as the message that tells its stack."""

from calor.model import Message, Software
from calor.store.store import Store


def change_software(store: Store, row: Software, message: Message, *, drops: bool) -> None:
    with store.transaction(writes=True) as connection:
        if drops:
            connection.delete(store.software.table, id=row.id)
        else:
            connection.insert(store.software.table, [store.software.row(row)], overwrite=True)
        connection.insert(store.messages.table, [store.messages.row(message)], overwrite=True)
