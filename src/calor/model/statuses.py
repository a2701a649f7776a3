"""The actions and statuses of stacks, resources and snapshots, as Heat spells them."""

from typing import Final, Literal, TypeAlias

# SIGNAL is only ever the action of an event, or of the receipt for a message.
ActionName: TypeAlias = Literal[
    "INIT",
    "CREATE",
    "UPDATE",
    "DELETE",
    "ROLLBACK",
    "ADOPT",
    "RESTORE",
    "SUSPEND",
    "RESUME",
    "CHECK",
    "SNAPSHOT",
    "SIGNAL",
]
Status: TypeAlias = Literal["IN_PROGRESS", "COMPLETE", "FAILED"]

IN_PROGRESS: Final = "IN_PROGRESS"
COMPLETE: Final = "COMPLETE"
FAILED: Final = "FAILED"
