"""Where calor differs from Heat on purpose. Each rule excuses only what its row in docs/compatibility.md says.

A rule is a function that gets one `Difference`. Its name is the first cell of its row.
"""

from tests.differential.deliberate import progress, replies, values
from tests.differential.deliberate.listing import DELIBERATE

__all__ = ["DELIBERATE", "progress", "replies", "values"]
