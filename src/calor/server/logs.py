"""Formatting logs as lines of JSON on standard error. `server/front.py` writes the line for each request."""

import json
import logging
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}
_to_json = json.JSONEncoder(default=str).encode


def _head(at: float, level: int, logger: str, message: str) -> dict[str, object]:
    moment = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    return {"time": moment, "level": logging.getLevelName(level).lower(), "logger": logger, "message": message}


class JsonLines(logging.Formatter):
    """Formats logs as JSON. An exception's message may quote a secret, so it is left out unless `with_messages`."""

    def __init__(self, with_messages: bool = False) -> None:
        super().__init__()
        self._with_messages = with_messages

    def format(self, record: logging.LogRecord) -> str:
        # Only the first line: asyncio appends the repr of a failed task, whose exception may quote a secret.
        line = _head(record.created, record.levelno, record.name, record.getMessage().partition("\n")[0])
        line |= {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            line["error"] = type(error).__name__ + (f": {error}" if self._with_messages else "")
            frames = traceback.extract_tb(error.__traceback__)
            line["trace"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return _to_json(line)


def write(logger: logging.Logger, level: int, message: str, fields: Mapping[str, object]) -> None:
    """Write the line that `logger.log` would, without making a record. For lines that every request has."""
    if logger.isEnabledFor(level):
        with suppress(OSError):  # A full disk or a closed pipe must not fail the request.
            sys.stderr.write(_to_json({**_head(time.time(), level, logger.name, message), **fields}) + "\n")


def configure(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(with_messages=level == "debug"))
    # Libraries stay at warnings, since their debug lines hold tokens and SQL.
    logging.basicConfig(handlers=[handler], level=logging.ERROR if level == "error" else logging.WARNING, force=True)
    logging.getLogger("calor").setLevel(level.upper())
    logging.captureWarnings(True)
