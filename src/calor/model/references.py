"""The id by which users know a resource whose step is unfinished or has failed."""

from collections.abc import Callable, Iterable

from calor.model.records import Record
from calor.model.statuses import COMPLETE
from calor.template.values import Value


def reference_so_far(record: Record, copies: Callable[[str, str], Iterable[Record]]) -> Value:
    """What `get_resource` gives for a record, or will give once its step is done. None if there is no object yet.

    `copies` returns the records of a resource, given its stack's id and its name.
    """
    stored, inner_name = record.observed.reference, record.observed.stands_for
    if stored is not None and record.status == COMPLETE:
        return stored
    if inner_name is not None and record.physical_id:
        for inner in copies(record.physical_id, inner_name):
            if inner.is_current and (found := reference_so_far(inner, copies)) is not None:
                return found
    return stored if stored is not None or record.is_nested or record.hides_id else record.physical_id
