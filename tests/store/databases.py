"""Empty databases, and small things to keep in them. CALOR_TEST_DATABASE names a PostgreSQL to make databases in."""

import contextlib
import os
import uuid
from urllib.parse import urlsplit

from calor.model import IN_PROGRESS, Event, Message, Operation, Record, Stack
from calor.store.connection import Connection
from calor.store.store import Base

POSTGRES = os.environ.get("CALOR_TEST_DATABASE")
# These take a state that has no parts back to the schema in which each row was whole.
WITHOUT_PARTS = ("DROP TABLE parts", "DROP TABLE part_uses", "UPDATE alembic_version SET version_num = '7'")
# These take a state back to the schema in which a reason was only a text.
WITHOUT_KINDS = (
    *WITHOUT_PARTS,
    "ALTER TABLE events DROP COLUMN kind",
    "ALTER TABLE events DROP COLUMN details",
    "ALTER TABLE stacks DROP COLUMN reason_kind",
    "UPDATE alembic_version SET version_num = '6'",
)
# These take a state back to the schema in which a stack's cloud was only a label.
WITHOUT_CLOUDS = (
    *WITHOUT_KINDS,
    "DROP TABLE clouds",
    "DROP INDEX live_names",
    "ALTER TABLE stacks DROP COLUMN cloud_id",
    "CREATE INDEX live_names ON stacks (name)",
    "UPDATE alembic_version SET version_num = '5'",
)


@contextlib.contextmanager
def new_database(server_url):
    import psycopg

    name = f"calor_test_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def noted_statements(monkeypatch):
    """A list that gets the text of each statement that any store runs from now on."""
    noted, run = [], Connection.run
    monkeypatch.setattr(Connection, "run", lambda self, sql, *values: noted.append(sql) or run(self, sql, *values))
    return noted


def new_key(path):
    path.write_text(os.urandom(32).hex())
    return path


def event(root, reason=""):
    place = {"root_id": root.id, "stack_id": root.id, "address": "", "name": root.name, "physical_id": root.id}
    return Event(id=str(uuid.uuid4()), type="T", action="CREATE", status=IN_PROGRESS, reason=reason, time=1, **place)


def record(root, name):
    place = {"root_id": root.id, "stack_id": root.id, "name": name}
    return Record(id=str(uuid.uuid4()), type="T", implementation="T", created_at=1, updated_at=1, **place)


def message(root, id):
    return Message(id=id, root_id=root.id, kind="signal", created_at=1, details={"id": id})


def request(store, root, action):
    id, base = str(uuid.uuid4()), Base(root.operation_id) if root.operation_id else None
    root.action, root.status, root.operation_id = action, IN_PROGRESS, id
    operation = Operation(id=id, root_id=root.id, action=action, revision_id=None, created_at=1, deadline=2)
    store.submit(root, operation, event(root, action), base)
    return root


def new_stack(store, name="s", project_id="p", **fields):
    id = str(uuid.uuid4())
    return request(store, Stack(id=id, root_id=id, name=name, project_id=project_id, created_at=1, **fields), "CREATE")
