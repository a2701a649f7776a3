"""The statuses of stacks, resources and snapshots, as Heat spells them."""

from typing import Final

IN_PROGRESS: Final = "IN_PROGRESS"
COMPLETE: Final = "COMPLETE"
FAILED: Final = "FAILED"
