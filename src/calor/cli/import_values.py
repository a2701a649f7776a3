"""The values in `ADDRESS=VALUE` of an import that stand for a secret kept elsewhere, out of the shell's history."""

import os

from calor.cli.arguments import UsageError
from calor.service.decoding import to_text

_MOST_BYTES = 1024


def import_value(address: str, given: str) -> str:
    """Read `env:VARIABLE` or `file:PATH`. Any other text is the value itself."""
    source, _, name = given.partition(":")
    if source not in ("env", "file") or not name:
        return given
    try:
        value = os.environ.get(name, "") if source == "env" else _read(name)
    except (OSError, ValueError) as error:
        # The name is not shown: it may be the rest of a secret that only happens to begin in this way.
        cause = "it is not UTF-8 or UTF-16" if isinstance(error, UnicodeError) else getattr(error, "strerror", error)
        raise UsageError(f"Cannot read the file for `{address}`: {cause}") from None
    if not value:
        raise UsageError(f"The {'variable' if source == 'env' else 'file'} for `{address}` is missing or empty")
    return value


def _read(path: str) -> str:
    with open(path, "rb") as file:
        if len(data := file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
            raise ValueError(f"it is larger than {_MOST_BYTES} bytes")
    return to_text(data).rstrip("\r\n")
