"""Store each distinct file or other large value once for a root stack, and take the copies out of its rows."""

from contextlib import suppress

import sqlalchemy as sa
from alembic import context, op

from calor.store import tables
from calor.store.documents import WHOLE_BYTES, split
from calor.store.parts import save_parts
from calor.store.sealing import StoreError

revision = "8"
down_revision = "7"


def upgrade() -> None:
    op.create_table(
        "parts",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("root_id", sa.Text(), nullable=False, index=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "part_uses",
        sa.Column("id", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False, index=True) for name in ("root_id", "owner_id", "part_id")),
    )
    connection, sealer = context.config.attributes["plain"], context.config.attributes["sealer"]
    for table in (tables.revisions, tables.operations, tables.snapshots, tables.stacks, tables.records):
        # One row at a time, since a stack may have thousands of large ones.
        for id, root_id in connection.execute(f"SELECT id, root_id FROM {table} WHERE length(body) > {WHOLE_BYTES}"):
            body, parts = connection.scalar(f"SELECT body FROM {table} WHERE id = :id", {"id": id}), None
            with suppress(StoreError):  # A damaged row stays as it is, and must not keep the others from being used.
                text, parts = split(sealer.open(body))
            if parts:
                save_parts(connection, sealer, root_id, {table: [{"id": id, "parts": parts}]})
                connection.update(table, {"body": sealer.encrypt(text)}, "id = :id", {"id": id})
