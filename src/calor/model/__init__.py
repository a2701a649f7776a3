"""The classes that calor stores. The planner reads them, the engine changes them, and the store saves them."""

from calor.model.clouds import KnownCloud
from calor.model.operations import (
    Bound,
    Consent,
    Grantor,
    Operation,
    Options,
    Permission,
    Progress,
    Restoration,
    Safeguard,
)
from calor.model.reasons import Reason
from calor.model.records import Override, Record
from calor.model.state import (
    Address,
    Delegation,
    Event,
    Intent,
    Message,
    Retained,
    Revision,
    Snapshot,
    Software,
    Stack,
    State,
    format_address,
    stack_arn,
    timestamp,
)
from calor.model.statuses import COMPLETE, FAILED, IN_PROGRESS, ActionName, Status

__all__ = [
    "COMPLETE",
    "FAILED",
    "IN_PROGRESS",
    "ActionName",
    "Address",
    "Bound",
    "Consent",
    "Delegation",
    "Event",
    "Grantor",
    "Intent",
    "KnownCloud",
    "Message",
    "Operation",
    "Options",
    "Override",
    "Permission",
    "Progress",
    "Reason",
    "Record",
    "Restoration",
    "Retained",
    "Revision",
    "Safeguard",
    "Snapshot",
    "Software",
    "Stack",
    "State",
    "Status",
    "format_address",
    "stack_arn",
    "timestamp",
]
