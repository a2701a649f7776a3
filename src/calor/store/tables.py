"""The tables, as a new SQLite database gets them. A model's field with no column is kept in the row's sealed `body`."""

from collections.abc import Iterable, Mapping, Sequence

# The newest migration, so that opening a current database need not load Alembic.
SCHEMA_REVISION = "8"
LIVE_ROOT = "stacks.parent_id IS NULL AND stacks.deleted_at IS NULL"

_ID, _SEQUENCE = "TEXT NOT NULL PRIMARY KEY", "INTEGER NOT NULL PRIMARY KEY"
_TEXT, _TIME, _FLAG, _SEALED = "TEXT NOT NULL", "DOUBLE NOT NULL", "BOOLEAN NOT NULL", "BLOB NOT NULL"

ALL: list["Table"] = []


class Table:
    def __init__(self, name: str, indexed: Sequence[str] = (), /, **columns: str) -> None:
        self.name, self.indexed, self.columns = name, indexed, columns
        ALL.append(self)

    def __str__(self) -> str:
        return self.name

    def column(self, name: str) -> str:
        """A column's name for SQL text. Any other name is refused, so that no caller's text can get in."""
        if name not in self.columns:
            raise KeyError(name)
        return f"{self.name}.{name}"

    def matching(self, equal: Mapping[str, object]) -> str:
        """The condition that columns have these values, which the statement must also be given."""
        tests = (self.column(name) + (" IS NULL" if each is None else f" = :{name}") for name, each in equal.items())
        return " AND ".join(tests) or "TRUE"

    def among(self, names: Iterable[str]) -> str:
        """The condition that each of these columns has one of the values that are given under its name."""
        return " AND ".join(f"{self.column(name)} IN :{name}" for name in names) or "TRUE"

    @property
    def header(self) -> str:
        """The columns but for the sealed body, whose size grows with the template's."""
        return ", ".join(self.column(name) for name in self.columns if name != "body")


stacks = Table(
    "stacks",
    ["root_id", "name"],
    id=_ID,
    root_id=_TEXT,
    parent_id="TEXT",
    name=_TEXT,
    project_id=_TEXT,
    region=_TEXT,
    cloud=_TEXT,
    cloud_id=f"{_TEXT} DEFAULT ''",
    action=_TEXT,
    status=_TEXT,
    reason=_TEXT,
    reason_kind=f"{_TEXT} DEFAULT 'transition'",
    created_at=_TIME,
    updated_at="DOUBLE",
    deleted_at="DOUBLE",
    user_name=_TEXT,
    description="TEXT",
    tags="JSON NOT NULL",
    timeout_mins="INTEGER",
    rollback=_FLAG,
    operation_id="TEXT",
    revision_id="TEXT",
    # Incremented by each process that takes the stack over. Every write checks it, which shuts the old owner out.
    epoch="INTEGER NOT NULL DEFAULT '0'",
    body=_SEALED,
)

clouds = Table("clouds", id=_ID, body=_SEALED)

records = Table(
    "records",
    ["root_id", "physical_id", "server_id"],
    id=_ID,
    root_id=_TEXT,
    stack_id=_TEXT,
    name=_TEXT,
    type=_TEXT,
    implementation=_TEXT,
    physical_id="TEXT",
    action=_TEXT,
    status=_TEXT,
    reason=_TEXT,
    created_at=_TIME,
    updated_at=_TIME,
    is_current=_FLAG,
    server_id="TEXT",
    body=_SEALED,
)

revisions = Table("revisions", ["root_id"], id=_ID, root_id=_TEXT, created_at=_TIME, user_name=_TEXT, body=_SEALED)

operations = Table(
    "operations",
    ["root_id"],
    id=_ID,
    root_id=_TEXT,
    action=_TEXT,
    revision_id="TEXT",
    created_at=_TIME,
    deadline=_TIME,
    is_done=_FLAG,
    body=_SEALED,
)

intents = Table(
    "intents",
    ["root_id"],
    id=_ID,
    root_id=_TEXT,
    project_id=_TEXT,
    region=_TEXT,
    record_id="TEXT",
    sent_at=_TIME,
    body=_SEALED,
)

events = Table(
    "events",
    sequence=_SEQUENCE,
    id=_TEXT,
    root_id=_TEXT,
    stack_id=_TEXT,
    address=_TEXT,
    name=_TEXT,
    type=_TEXT,
    physical_id="TEXT",
    action=_TEXT,
    status=_TEXT,
    reason=_TEXT,
    kind=f"{_TEXT} DEFAULT 'transition'",
    details="JSON",
    time=_TIME,
    is_of_stack=_FLAG,
)

messages = Table(
    "messages",
    ["root_id"],
    sequence=_SEQUENCE,
    id=f"{_TEXT} UNIQUE",
    root_id=_TEXT,
    kind=_TEXT,
    created_at=_TIME,
    body=_SEALED,
)

snapshots = Table(
    "snapshots",
    ["root_id"],
    id=_ID,
    root_id=_TEXT,
    name="TEXT",
    action=_TEXT,
    status=_TEXT,
    reason=_TEXT,
    created_at=_TIME,
    body=_SEALED,
)

retained = Table(
    "retained", ["root_id", "physical_id"], id=_ID, root_id=_TEXT, project_id=_TEXT, physical_id=_TEXT, address=_TEXT
)

delegations = Table("delegations", id=_ID, body=_SEALED)

software = Table(
    "software",
    ["project_id", "server_id"],
    id=_ID,
    project_id=_TEXT,
    kind=_TEXT,
    server_id="TEXT",
    config_id="TEXT",
    created_at=_TIME,
    updated_at="DOUBLE",
    body=_SEALED,
)

keys = Table("keys", id=_ID, body=_SEALED)

hidden_values = Table("hidden_values", ["root_id"], id=_ID, root_id=_TEXT, body=_SEALED)  # `id` is the root's too.

# The large values that are cut out of the bodies of `WITH_PARTS`, and which row uses which. See `parts.py`.
parts = Table("parts", ["root_id"], id=_ID, root_id=_TEXT, body=_SEALED)
part_uses = Table("part_uses", ["root_id", "owner_id", "part_id"], id=_ID, root_id=_TEXT, owner_id=_TEXT, part_id=_TEXT)

WITH_PARTS = (stacks, records, revisions, operations, snapshots)
OF_STACKS = [table for table in ALL if "root_id" in table.columns]
SEALED = [table for table in ALL if "body" in table.columns]
KEY = "SELECT body FROM keys WHERE id = :id"


def schema() -> list[str]:
    live_roots = "WHERE parent_id IS NULL AND deleted_at IS NULL"
    return [
        *(f"CREATE TABLE {table} ({', '.join(map(' '.join, table.columns.items()))})" for table in ALL),
        *(f"CREATE INDEX ix_{table}_{name} ON {table} ({name})" for table in ALL for name in table.indexed),
        f"CREATE UNIQUE INDEX live_names ON stacks (project_id, name, cloud_id, region) {live_roots}",
        f"CREATE INDEX live_by_age ON stacks (project_id, created_at) {live_roots}",
        "CREATE INDEX records_by_name ON records (stack_id, name)",
        "CREATE INDEX events_of_root ON events (root_id, sequence)",
        "CREATE INDEX events_of_stack ON events (stack_id, sequence)",
    ]


def columns_of_type(type: str) -> set[str]:
    """A name has the same type in every table, so values are converted by their columns' names."""
    return {name for table in ALL for name, declared in table.columns.items() if declared.startswith(type)}


def digest_key_id(root_id: str) -> str:
    """The row of `keys` that has the key of a stack's digests, if the stack came from another state."""
    return f"digests of {root_id}"


def parts_key_id(root_id: str) -> str:
    """The row of `keys` that has the key from which the ids of a stack's parts are made."""
    return f"parts of {root_id}"


def moving_id(root_id: str) -> str:
    """The row of `keys` that says where a stack is being moved to, or was."""
    return f"moving {root_id}"


def commit_mark_id(root_id: str) -> str:
    """The row of `keys` that is rewritten by each commit to a stack that adds no event."""
    return f"commit to {root_id}"


def key_ids(root_id: str) -> tuple[str, ...]:
    return digest_key_id(root_id), parts_key_id(root_id), moving_id(root_id), commit_mark_id(root_id)
