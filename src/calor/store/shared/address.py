"""The URLs that name a shared state."""

from __future__ import annotations

import re
from dataclasses import field
from urllib.parse import parse_qsl, unquote, urlsplit

from calor.classes import dataclass

FORMS = "swift://CONTAINER, s3://BUCKET/PREFIX or postgresql://HOST/DATABASE"
_OPTIONS = {"swift": ("cloud",), "s3": ("endpoint", "region")}
_HOST = r"(\[[^\]@]*\]|[^@/?:,]*)(:\d*)?"
_POSTGRES = re.compile(rf"([^@/]*@)?(?P<place>{_HOST}(,{_HOST})*(?P<path>/[^@?]*)?)(\?(?(path).*|[^@]*))?")


@dataclass(frozen=True)
class StateUrl:
    kind: str  # swift, s3 or postgresql
    label: str  # for messages, so without a password
    container: str = ""
    prefix: str = ""  # empty, or ending in a slash
    options: dict[str, str] = field(default_factory=dict)
    url: str = field(default="", repr=False)

    @classmethod
    def parse(cls, url: str) -> StateUrl:
        """Raises ValueError with a message that does not quote the URL, which may hold a password."""
        url = url.strip()
        kind, is_url, rest = url.partition("://")
        if is_url and kind in ("postgres", "postgresql"):
            # libpq would take part of an unescaped password for the host or the port, and quote it in its error.
            if not (found := _POSTGRES.fullmatch(rest)):
                raise ValueError(
                    "In PostgreSQL's URL, write any @ or / of a user, a password or a database as %40 or %2F"
                )
            return cls("postgresql", f"postgresql://{found['place']}", url=url)
        if not (is_url and kind in _OPTIONS):
            raise ValueError(f"A state's URL is one of {FORMS}")
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = None
        if "@" in rest:
            raise ValueError(f"The URL of a state in {kind} takes no credentials")
        if not (parts and parts.netloc) or "#" in rest:
            raise ValueError(f"A state's URL is one of {FORMS}")
        options, steps = dict(parse_qsl(parts.query, keep_blank_values=True)), unquote(parts.path).split("/")
        if options.keys() - _OPTIONS[kind] or not all(options.values()):
            known = " and ".join(f"{name}=..." for name in _OPTIONS[kind])
            raise ValueError(f"After `?`, the URL of a state in {kind} takes only {known}")
        if {".", ".."} & {*steps, unquote(parts.netloc)} or not unquote(rest).isprintable():
            raise ValueError("A state's URL cannot have `.` or `..` as a step, or a control character")
        container, prefix = unquote(parts.netloc), "".join(f"{step}/" for step in steps if step)
        return cls(kind, f"{kind}://{container}/{prefix}".removesuffix("/"), container, prefix, options)
