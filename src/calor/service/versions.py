"""The version check between a server and its command line or console.

Each side names its release in a header. They work together only if the first two numbers are the same, because a server
ignores a field that it does not know, and that field may be the one that keeps an object from being deleted.
"""

import re

HEADER = "X-Calor-Version"


def _series(version: str) -> tuple[int, int]:
    """Return the major and minor version. Releases up to 0.3.0 send no version, and count as (0, 0)."""
    found = re.match(r"([0-9]{1,6})\.([0-9]{1,6})", version)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def mismatch(client: str, server: str, *, is_console: bool = False) -> str | None:
    """Return an error message for the user, or None if the two versions are compatible."""
    if _series(client) == _series(server):
        return None
    if is_console:
        advice = "Reload the page."
    elif _series(client) > _series(server):
        advice = "Upgrade the server, or use the command line of its release."
    else:
        advice = "Upgrade the command line."
    who = "This page is from" if is_console else "This command line is"
    client, server = (each[:40] or "0.3.0 or earlier" for each in (client, server))
    return f"{who} calor {client}, and the server is calor {server}. {advice}"
