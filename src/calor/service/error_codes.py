"""The public code of each error that a `Backend` is expected to raise."""

from typing import NamedTuple

from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.cloud.errors import CloudError, Unavailable
from calor.service.local.locks import Held
from calor.store.sealing import StoreError
from calor.store.store import Overtaken
from calor.template.diagnostics import TemplateError
from calor.template.values import Json

_CODES = (
    (NoSuchStack, "no-such-stack"),
    (Conflict, "conflict"),
    (Refused, "refused"),
    (Unavailable, "cloud"),
    (CloudError, "cloud"),
    (StoreError, "state"),
    (OSError, "system"),
)


class Explained(NamedTuple):
    code: str
    message: str
    details: Json  # the keys that go beside `error` in JSON


def explained(error: BaseException) -> Explained | None:
    """None stands for a bug in calor, which should show its traceback."""
    if isinstance(error, Held):
        return Explained("held", str(error), {"holder": error.holder})
    if isinstance(error, Overtaken):
        return Explained("conflict", "Another process has taken the stack over.", {})
    if isinstance(error, TemplateError):
        return Explained("invalid", str(error), {"diagnostics": [each.to_json() for each in error.diagnostics]})
    return next((Explained(code, str(error), {}) for kind, code in _CODES if isinstance(error, kind)), None)
