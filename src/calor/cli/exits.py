"""How a command ends."""

import enum


class Exit(enum.IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    INVALID = 3
    REFUSED = 4
    UNAVAILABLE = 5
    DIFFERS = 6
    STOPPED = 130


class CommandError(Exception):
    """Ends a command with an exit code. With `--format json`, `code` names the error and `details` go beside it."""

    def __init__(self, exit: Exit, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.exit, self.code, self.message, self.details = exit, code, message, details
        self.summary = ""  # text that follows the message, and that the JSON has in `details`

    def to_json(self) -> dict[str, object]:
        return {"error": {"code": self.code, "message": self.message}, **self.details}
