"""A root stack names the cloud that it is in, and the clouds are stored with their addresses."""

import uuid

import sqlalchemy as sa
from alembic import context, op

revision = "6"
down_revision = "5"

_LIVE_ROOT = sa.text("parent_id IS NULL AND deleted_at IS NULL")
_stacks = sa.table("stacks", *map(sa.column, ("parent_id", "project_id", "region", "cloud", "cloud_id")))


def upgrade() -> None:
    clouds = op.create_table(
        "clouds", sa.Column("id", sa.Text(), primary_key=True), sa.Column("body", sa.LargeBinary(), nullable=False)
    )
    op.add_column("stacks", sa.Column("cloud_id", sa.Text(), nullable=False, server_default=""))
    op.drop_index("live_names", "stacks")
    key = ["project_id", "name", "cloud_id", "region"]
    op.create_index("live_names", "stacks", key, unique=True, sqlite_where=_LIVE_ROOT, postgresql_where=_LIVE_ROOT)

    # Until now, the command line stored only a label for a stack's cloud, such as its name in clouds.yaml. Create a
    # cloud row for each label. A later login fills in the cloud's addresses.
    connection, c = op.get_bind(), _stacks.c
    places = sa.select(c.cloud, c.project_id, c.region).where(c.parent_id.is_(None), c.cloud.not_in(["", "sandbox"]))
    for label, project_id, region in connection.execute(places.distinct()).all():
        id, body = str(uuid.uuid4()), {"label": label, "project_id": project_id, "region": region}
        connection.execute(sa.insert(clouds).values(id=id, body=context.config.attributes["sealer"].seal(body)))
        its_roots = c.parent_id.is_(None), c.cloud == label, c.project_id == project_id, c.region == region
        connection.execute(sa.update(_stacks).where(*its_roots).values(cloud_id=id))
