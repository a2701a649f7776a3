"""No table changes. Bodies may now hold fields and types that an earlier release must refuse to read."""

revision = "2"
down_revision = "1"


def upgrade() -> None:
    pass
