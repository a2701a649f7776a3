"""Copying a whole installation from SQLite into PostgreSQL."""

from sqlalchemy import func, insert, select, text

from calor.store import tables
from calor.store.sealing import StoreError
from calor.store.store import Store

_ROWS_AT_ONCE = 200


def copy_state(source: Store, target: Store) -> dict[str, int]:
    """Copy everything into an empty database, in one transaction. Returns the number of rows of each table."""
    counts = dict.fromkeys(tables.METADATA.tables, 0)
    with source.transaction() as reader, target.transaction(writes=True) as writer:
        writer.execute(text(f"LOCK TABLE {', '.join(counts)} IN EXCLUSIVE MODE"))
        for table in tables.METADATA.sorted_tables:
            if writer.execute(select(1).select_from(table).limit(1)).first():
                raise StoreError(f"The database already holds {table.name}. Nothing was copied; give an empty one.")
        for table in tables.METADATA.sorted_tables:
            for found in reader.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
                rows = [dict(row) for row in found]
                if "body" in table.c:
                    for row in rows:
                        row["body"] = target.sealer.seal(source.sealer.open(row["body"]))
                writer.execute(insert(table), rows)
                counts[table.name] += len(rows)
            if "sequence" in table.c:
                counter = func.pg_get_serial_sequence(table.name, "sequence")
                writer.execute(select(func.setval(counter, func.max(table.c.sequence))))
    return counts
