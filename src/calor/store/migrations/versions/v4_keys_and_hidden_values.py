"""Add a secret key for hashing hidden values, and a row per stack that lists every value it has ever hidden."""

import os
import re
from collections.abc import Collection

import sqlalchemy as sa
from alembic import context, op

from calor.store.digests import KEY_ID, keyed
from calor.store.sealing import Sealer
from calor.template.bundle import Bundle
from calor.template.hidden import NONE_HIDDEN, HiddenValues, hidden_in
from calor.template.redaction import DERIVED, redact
from calor.template.values import MASK, Json, Secret, Value, has_secret, map_leaves, secret_texts

revision = "4"
down_revision = "3"

_PLAIN_DIGEST = re.compile(DERIVED + "([0-9a-f]{64})")
_RECORD_VALUES = ("properties", "pending", "metadata", "attributes", "reference")


def _table(name: str, *texts: str) -> sa.TableClause:
    return sa.table(name, sa.column("body", sa.LargeBinary), *(sa.column(each) for each in ("id", "root_id", *texts)))


_STACKS, _RECORDS, _REVISIONS = _table("stacks"), _table("records", "server_id"), _table("revisions")


def upgrade() -> None:
    keys = op.create_table(
        "keys",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
    )
    hidden_values = op.create_table(
        "hidden_values",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("root_id", sa.Text(), nullable=False, index=True),
        sa.Column("body", sa.LargeBinary(), nullable=False),
    )
    connection, sealer = op.get_bind(), context.config.attributes["sealer"]
    _key_server_digests(connection, sealer, keys)
    for root_id in connection.scalars(sa.select(_REVISIONS.c.root_id).distinct()).all():
        if hidden := _ever_hidden(connection, sealer, root_id):
            row = {"id": root_id, "root_id": root_id, "body": sealer.seal(hidden.to_json())}
            connection.execute(hidden_values.insert(), row)
            _hide_again(connection, sealer, root_id, hidden)


def _key_server_digests(connection: sa.Connection, sealer: Sealer, keys: sa.Table) -> None:
    stored = connection.scalars(sa.select(_RECORDS.c.server_id).where(_RECORDS.c.server_id.like(f"{DERIVED}%")))
    if plain := [found for each in set(stored) if (found := _PLAIN_DIGEST.fullmatch(each))]:
        key = os.urandom(32)
        connection.execute(keys.insert(), {"id": KEY_ID, "body": sealer.seal({"key": key.hex()})})
        for found in plain:
            deployments = _RECORDS.update().where(_RECORDS.c.server_id == found[0])
            connection.execute(deployments.values(server_id=DERIVED + keyed(key, "server", found[1])))


def _ever_hidden(connection: sa.Connection, sealer: Sealer, root_id: str) -> HiddenValues:
    hidden, last = NONE_HIDDEN, None
    # One revision at a time, since a stack may have thousands of large ones.
    for id in connection.scalars(sa.select(_REVISIONS.c.id).filter_by(root_id=root_id)).all():
        bundle = sealer.open(connection.execute(sa.select(_REVISIONS.c.body).filter_by(id=id)).scalar_one())["bundle"]
        if bundle != last:
            hidden, last = hidden | hidden_in(Bundle.from_json(bundle)), bundle
    return hidden


def _hide_again(connection: sa.Connection, sealer: Sealer, root_id: str, hidden: HiddenValues) -> None:
    """Mark as secret the stored values that were once hidden.

    If an update removed a parameter's `hidden` flag, earlier releases stored its value, and any copies, as non-secret.
    """

    def bodies(table: sa.TableClause) -> dict[str, Json]:
        rows = connection.execute(sa.select(table.c.id, table.c.body).filter_by(root_id=root_id))
        return {id: sealer.open(body) for id, body in rows}

    stacks, texts = bodies(_STACKS), set[str]()
    for body in stacks.values():
        for name, each in body.get("parameters", {}).items():
            if each["origin"] and not has_secret(each["value"]) and hidden.covers(name, each["value"]):
                each["value"], each["text"] = Secret(each["value"]), MASK
                texts.update(secret_texts(each["value"]))
    if not texts:
        return
    for id, body in stacks.items():
        _mark_stack(body, texts)
        connection.execute(_STACKS.update().filter_by(id=id).values(body=sealer.seal(body)))
    for id, body in bodies(_RECORDS).items():
        marked = body | {name: _marked(body[name], texts) for name in _RECORD_VALUES if name in body}
        connection.execute(_RECORDS.update().filter_by(id=id).values(body=sealer.seal(marked)))


def _mark_stack(body: Json, texts: Collection[str]) -> None:
    for each in body.get("parameters", {}).values():
        if each["origin"]:
            each["value"] = _marked(each["value"], texts)
            each["text"] = MASK if has_secret(each["value"]) else each["text"]
    for each in body.get("outputs", {}).values():
        each["value"] = _marked(each["value"], texts)
    # The template that a group generates is stored ready to display, so mask its secrets instead of marking them.
    if isinstance(body.get("template"), dict):
        body["template"] = map_leaves(body["template"], lambda leaf: MASK if _repeats(leaf, texts) else leaf)


def _repeats(leaf: Value, texts: Collection[str]) -> bool:
    return isinstance(leaf, str | int | float) and redact(str(leaf), texts) != str(leaf)


def _marked(value: Value, texts: Collection[str]) -> Value:
    return map_leaves(value, lambda leaf: Secret(leaf) if _repeats(leaf, texts) else leaf)
