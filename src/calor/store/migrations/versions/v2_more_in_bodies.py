"""No table changes. Rows' encrypted bodies gained fields, so the version is raised to keep older releases out."""

revision = "2"
down_revision = "1"


def upgrade() -> None:
    pass
