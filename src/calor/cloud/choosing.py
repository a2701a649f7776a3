"""Which cloud the user names. Commands that work without a cloud ask too, so this imports no client."""

import os


def chosen_label(name: str | None) -> str:
    """The label of the cloud that a flag or a variable names; empty if none does."""
    return name or os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL") or ""


def is_configured(name: str | None) -> bool:
    return bool(chosen_label(name))
