"""What every page of a stack shows at its top. This blocks, and loads only the records that are in progress."""

from __future__ import annotations

from calor.engine.installation import Installation
from calor.model import Stack, format_address, timestamp
from calor.service import steering, views
from calor.service.failures import failure_of
from calor.service.live_outputs import has_live_outputs
from calor.service.reports.waits import waits_of
from calor.store.revisions import revision_ids
from calor.template.values import Json

_MOST_WAITS = 20


def summary_of(installation: Installation, root: Stack) -> Json:
    store = installation.store
    operation, waits = steering.newest_operation(store, root), waits_of(installation, root)
    return {
        **views.stack_summary(root),
        "revision": revision_ids(store, root).index(root.revision_id or "") + 1,
        "operation": {
            "id": operation.id,
            "action": operation.action,
            "user": operation.user_name,
            "began": timestamp(operation.created_at),
            "deadline": timestamp(operation.deadline),
            "is_done": operation.is_done,
            "is_stop": operation.options.cancelled,
            "address": format_address(tuple(steering.subject_of(store, root, operation).path)),
        },
        "failure": failure_of(store, root),
        "waiting": waits[:_MOST_WAITS],
        "waiting_total": len(waits),
        "actions": steering.possible_actions(installation, root, operation),
        "has_live_outputs": has_live_outputs(root),
    }
