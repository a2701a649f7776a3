"""Copying a whole installation from SQLite into PostgreSQL."""

from calor.store import tables
from calor.store.sealing import StoreError
from calor.store.store import Store

_ROWS_AT_ONCE = 200


def copy_state(source: Store, target: Store) -> dict[str, int]:
    """Copy everything into an empty database, in one transaction. Returns the number of rows of each table."""
    counts = {table.name: 0 for table in tables.ALL}
    with source.transaction() as reader, target.transaction(writes=True) as writer:
        writer.execute(f"LOCK TABLE {', '.join(counts)} IN EXCLUSIVE MODE")
        for table in tables.ALL:
            if writer.execute(f"SELECT 1 FROM {table} LIMIT 1"):
                raise StoreError(f"The database already holds {table}. Nothing was copied; give an empty one.")
        for table in tables.ALL:
            page, after = f"SELECT rowid AS at, * FROM {table} WHERE rowid > :after ORDER BY rowid LIMIT :limit", 0
            while rows := reader.rows(page, {"after": after, "limit": _ROWS_AT_ONCE}):
                for row in rows if "body" in table.columns else ():
                    row["body"] = target.sealer.encrypt(source.sealer.decrypt(row["body"]))
                writer.insert(table, rows)
                counts[table.name], after = counts[table.name] + len(rows), rows[-1]["at"]
            if "sequence" in table.columns:
                writer.execute(
                    f"SELECT setval(pg_get_serial_sequence('{table}', 'sequence'), max(sequence)) FROM {table}"
                )
    return counts
