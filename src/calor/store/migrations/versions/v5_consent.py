"""Add a table of the objects that stacks have retained, and split each operation's `options` map into fields.

An unfinished operation also gains a *consent*: the list of what it may interrupt or destroy.
"""

from typing import Any

import sqlalchemy as sa
from alembic import context, op

revision = "5"
down_revision = "4"

Json = dict[str, Any]
_DESTROY = 3
_OPTIONS = {
    **{name: name for name in ("converge", "adopt", "unprotect", "returns", "abandon", "force", "cancelled")},
    "import": "imports",
    "forget": "forgets",
    "snapshot": "snapshot_id",
    "saved plan": "saved_plan_id",
}
_PROGRESS = {"gates": "hooks", "left": "left", "from nothing": "from_nothing", "current metadata": "refreshable"}
_VOLUME_SOURCES = ("image", "snapshot_id", "source_volid")

_operations = sa.table(
    "operations",
    *map(sa.column, ("id", "root_id", "action", "created_at", "is_done")),
    sa.column("body", sa.LargeBinary),
)
_records = sa.table("records", *map(sa.column, ("id", "root_id", "created_at")), sa.column("body", sa.LargeBinary))


def upgrade() -> None:
    op.create_table(
        "retained",
        sa.Column("id", sa.Text(), primary_key=True),
        *(sa.Column(name, sa.Text(), nullable=False) for name in ("root_id", "project_id", "physical_id", "address")),
    )
    for column in ("root_id", "physical_id"):
        op.create_index(f"ix_retained_{column}", "retained", [column])
    connection = op.get_bind()
    for id in connection.scalars(sa.select(_operations.c.id)).all():
        row = connection.execute(sa.select(_operations).where(_operations.c.id == id)).one()
        old = _opened(row).get("options", {})
        body = _declared(old, row)
        if not row.is_done:
            body["consent"] = _consent(old, row)
        if "restore" in old:
            _note_restored(old["restore"], row)
        _store(_operations, id, body)


def _opened(row: sa.Row[Any]) -> Json:
    return dict(context.config.attributes["sealer"].open(row.body))


def _store(table: sa.TableClause, id: str, body: Json) -> None:
    sealed = context.config.attributes["sealer"].seal(body)
    op.get_bind().execute(sa.update(table).where(table.c.id == id).values(body=sealed))


def _records_of(operation: sa.Row[Any]) -> list[sa.Row[Any]]:
    return list(op.get_bind().execute(sa.select(_records).where(_records.c.root_id == operation.root_id)))


def _declared(old: Json, operation: sa.Row[Any]) -> Json:
    options = {new: old[name] for name, new in _OPTIONS.items() if old.get(name)}
    if "restore" in old:
        options["restore"] = {"id": operation.id, "taken_at": 0, "resources": old["restore"]}
    progress = {new: old[name] for name, new in _PROGRESS.items() if name in old}
    return {"options": options, "progress": progress, "bound": old.get("bound")}


def _consent(old: Json, operation: sa.Row[Any]) -> Json:
    """Build the consent (what may be interrupted or destroyed) for an operation that an earlier release began.

    That release limited an operation only by its approved plan, so the consent covers every record. Records created
    since the operation began are marked, so that a rollback can spare the older ones.
    """
    records, since = _records_of(operation), old.get("undoes since", operation.created_at)
    for record in records:
        if record.created_at >= since:
            _store(_records, record.id, _opened(record) | {"serial": 1})
    grantor = "rollback" if operation.action == "ROLLBACK" else "request"
    return {"grantor": grantor, "records": {record.id: _DESTROY for record in records}, "last_serial": 0}


def _note_restored(resources: Json, operation: sa.Row[Any]) -> None:
    """Record which properties a snapshot restore overrode, such as a server's `image`.

    Otherwise the next update would see that they differ from the template, and discard the restored data.
    """
    for record in _records_of(operation):
        body = _opened(record)
        props, names = body.get("properties", {}), list[str]()
        for saved in (each["saved"] for each in resources.values()):
            if saved.get("backup_id") and props.get("backup_id") == saved["backup_id"]:
                names += ["backup_id", *_VOLUME_SOURCES]
            elif saved.get("image") and props.get("image") == saved["image"]:
                names += ["image"]
            elif saved.get("root"):
                names += [
                    name for name in props if name.startswith("block_device") and saved["root"] in repr(props[name])
                ]
        if names:
            overrides = {name: {"stated": None, "actual": props.get(name)} for name in names}
            _store(_records, record.id, body | {"overrides": overrides, "restoration_id": operation.id})
