"""The tables. A model's field with no column of its name is kept in the row's sealed `body`."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

METADATA = MetaData()
# The newest migration, so that opening a current database need not load Alembic.
SCHEMA_REVISION = "7"

_LIVE_ROOT = text("parent_id IS NULL AND deleted_at IS NULL")


class _Reason(TypeDecorator[str]):
    """Text that may quote a cloud or a plug-in, and so may hold a lone surrogate, which SQLite refuses."""

    impl, cache_ok = Text, True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or value.isascii() or dialect.name != "sqlite":  # `postgres.py` escapes all text.
            return value
        return value.encode(errors="backslashreplace").decode()


stacks = Table(
    "stacks",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("parent_id", Text),
    Column("name", Text, nullable=False, index=True),
    Column("project_id", Text, nullable=False),
    Column("region", Text, nullable=False),
    Column("cloud", Text, nullable=False),
    Column("cloud_id", Text, nullable=False, server_default=""),
    Column("action", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", _Reason, nullable=False),
    Column("reason_kind", Text, nullable=False, server_default="transition"),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double),
    Column("deleted_at", Double),
    Column("user_name", Text, nullable=False),
    Column("description", Text),
    Column("tags", JSON, nullable=False),
    Column("timeout_mins", Integer),
    Column("rollback", Boolean, nullable=False),
    Column("operation_id", Text),
    Column("revision_id", Text),
    # Incremented by each process that takes the stack over. Every write checks it, which shuts the old owner out.
    Column("epoch", Integer, nullable=False, server_default="0"),
    Column("body", LargeBinary, nullable=False),
    Index(
        "live_names",
        *("project_id", "name", "cloud_id", "region"),
        unique=True,
        sqlite_where=_LIVE_ROOT,
        postgresql_where=_LIVE_ROOT,
    ),
    Index("live_by_age", "project_id", "created_at", sqlite_where=_LIVE_ROOT, postgresql_where=_LIVE_ROOT),
)

clouds = Table(
    "clouds",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

records = Table(
    "records",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("stack_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("implementation", Text, nullable=False),
    Column("physical_id", Text, index=True),
    Column("action", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", _Reason, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("is_current", Boolean, nullable=False),
    Column("server_id", Text, index=True),
    Column("body", LargeBinary, nullable=False),
    Index("records_by_name", "stack_id", "name"),
)

revisions = Table(
    "revisions",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("user_name", Text, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

operations = Table(
    "operations",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("action", Text, nullable=False),
    Column("revision_id", Text),
    Column("created_at", Double, nullable=False),
    Column("deadline", Double, nullable=False),
    Column("is_done", Boolean, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

intents = Table(
    "intents",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("project_id", Text, nullable=False),
    Column("region", Text, nullable=False),
    Column("record_id", Text),
    Column("sent_at", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

events = Table(
    "events",
    METADATA,
    Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False),
    Column("root_id", Text, nullable=False),
    Column("stack_id", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("type", Text, nullable=False),
    Column("physical_id", Text),
    Column("action", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", _Reason, nullable=False),
    Column("kind", Text, nullable=False, server_default="transition"),
    Column("details", JSON(none_as_null=True)),
    Column("time", Double, nullable=False),
    Column("is_of_stack", Boolean, nullable=False),
    Index("events_of_root", "root_id", "sequence"),
    Index("events_of_stack", "stack_id", "sequence"),
)

messages = Table(
    "messages",
    METADATA,
    Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

snapshots = Table(
    "snapshots",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("name", Text),
    Column("action", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", _Reason, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)

retained = Table(
    "retained",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("root_id", Text, nullable=False, index=True),
    Column("project_id", Text, nullable=False),
    Column("physical_id", Text, nullable=False, index=True),
    Column("address", Text, nullable=False),
)

delegations = Table(
    "delegations",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)

software = Table(
    "software",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("project_id", Text, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("server_id", Text, index=True),
    Column("config_id", Text),
    Column("created_at", Double, nullable=False),
    Column("updated_at", Double),
    Column("body", LargeBinary, nullable=False),
)

keys = Table(
    "keys",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("body", LargeBinary, nullable=False),
)


def digest_key_id(root_id: str) -> str:
    """The row of `keys` that has the key of a stack's digests, if the stack came from another state."""
    return f"digests of {root_id}"


def moving_id(root_id: str) -> str:
    """The row of `keys` that says where a stack is being moved to, or was."""
    return f"moving {root_id}"


def commit_mark_id(root_id: str) -> str:
    """The row of `keys` that is rewritten by each commit to a stack that adds no event."""
    return f"commit to {root_id}"


def key_ids(root_id: str) -> tuple[str, ...]:
    return digest_key_id(root_id), moving_id(root_id), commit_mark_id(root_id)


hidden_values = Table(
    "hidden_values",
    METADATA,
    Column("id", Text, primary_key=True),  # the root stack's id
    Column("root_id", Text, nullable=False, index=True),
    Column("body", LargeBinary, nullable=False),
)

OF_STACKS = [table for table in METADATA.sorted_tables if "root_id" in table.c]
