"""No table changes. An earlier release must refuse records that are protected, moved or imported."""

revision = "3"
down_revision = "2"


def upgrade() -> None:
    pass
