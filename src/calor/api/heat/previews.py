"""A plan, in the shape of Heat's previews."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from calor.api.call import ApiCall
from calor.api.heat import wire
from calor.changes.preview import Preview
from calor.engine.converge import copy_template_to_stack
from calor.model import Address, timestamp
from calor.plan.changes import Change
from calor.plan.decide import Action
from calor.plan.planner import root_scope
from calor.template.values import Json, Unknown, Value, map_leaves, masked

# What Heat's previews have for the id of a stack that does not exist.
NO_ID = "None"
_HEADINGS = {
    Action.KEEP: "unchanged",
    Action.UPDATE: "updated",
    Action.REPLACE: "replaced",
    Action.CREATE: "added",
    Action.DELETE: "deleted",
}


class _PreviewFormatter:
    def __init__(self, proposal: Preview) -> None:
        self.proposal, self.plan, self.root = proposal, proposal.plan, proposal.stack
        self.inside: dict[Address, list[Change]] = defaultdict(list)
        self.required_by: dict[Address, list[str]] = defaultdict(list)
        for (*parent, name), change in self.plan.changes.items():
            self.inside[tuple(parent)].append(change)
            for needed in change.needs:
                self.required_by[*parent, needed].append(name)

    def shown(self, value: Value) -> Value:
        def plain(leaf: Value) -> Value:
            if isinstance(leaf, str) and self.proposal.is_new:
                return leaf.replace(self.root.id, NO_ID)
            return None if isinstance(leaf, Unknown) else leaf

        return masked(map_leaves(value, plain))

    def _stack_identity(self, change: Change) -> Json:
        parent, stacks = change.address[:-1], self.proposal.context.state.stacks
        holder = self.plan.changes.get(parent)
        if change.record:
            id: str | None = change.record.stack_id
        elif parent:
            is_kept = holder and holder.decision.action is not Action.REPLACE
            id = holder.record.physical_id if holder and holder.record and is_kept else None
        else:
            id = None if self.proposal.is_new else self.root.id
        name = stacks[id].name if id in stacks else "-".join([self.root.name, *parent])
        return {"tenant": self.root.project_id, "stack_name": name, "stack_id": id or NO_ID, "path": ""}

    def resource(self, change: Change) -> Json:
        record, desired, name, stack = change.record, change.desired, change.address[-1], self._stack_identity(change)
        return {
            "resource_name": name,
            "resource_type": change.type,
            "physical_resource_id": (record and record.shown_id) or "",
            "resource_action": record.action if record else "INIT",
            "resource_status": record.status if record else "COMPLETE",
            "resource_status_reason": record.reason if record else "",
            "creation_time": timestamp(record.created_at if record else None),
            "updated_time": timestamp(record.updated_at if record else None),
            "resource_identity": {**stack, "path": f"/resources/{name}"},
            "stack_identity": stack,
            "stack_name": stack["stack_name"],
            "required_by": self.required_by[change.address],
            "description": desired.description if desired else record.spec.description if record else "",
            "metadata": self.shown(desired.metadata if desired else record and record.spec.metadata) or {},
            "attributes": {key: None for key in (desired.type.attributes if desired else ()) if key != "show"},
            **({"parent_resource": change.address[-2]} if len(change.address) > 1 else {}),
        }

    def tree(self, parent: Address) -> list[Value]:
        """The resources beneath an address. A nested stack appears as the list of its resources, if those are known."""
        return [
            self.tree(change.address) if change.is_nested and not change.waits_for else self._with_properties(change)
            for change in self.inside[parent]
        ]

    def _with_properties(self, change: Change) -> Json:
        assert change.desired
        properties = dict.fromkeys(change.desired.type.properties) | self.shown(change.desired.props)
        return self.resource(change) | {"properties": properties}


def of_creation(call: ApiCall, proposal: Preview) -> Json:
    preview, revision = _PreviewFormatter(proposal), proposal.revision
    assert revision
    stack = replace(proposal.stack, id=NO_ID, tags=revision.tags, timeout_mins=revision.timeout_mins)
    stack.rollback = revision.rollback
    with proposal.context.capturing():
        copy_template_to_stack(stack, root_scope(proposal.context), proposal.plan)
    shown = {key: value for key, value in wire.stack_details(call, stack).items() if not key.startswith("stack_status")}
    outputs = proposal.context.program.root.outputs if proposal.context.program.root else {}
    unset = {"value": None, "error": None}
    return shown | {
        "parameters": preview.shown({name: each["text"] for name, each in stack.parameters.items()}),
        "outputs": [wire.output_details(name, {**unset, "description": o.description}) for name, o in outputs.items()],
        "resources": preview.tree(()),
    }


def of_update(proposal: Preview, nested: bool) -> Json:
    preview, plan = _PreviewFormatter(proposal), proposal.plan
    changes: Json = {heading: [] for heading in _HEADINGS.values()}
    # The plan may also delete objects left over from an earlier replacement. List such an object only if it was ever in
    # use, since only then may it hold data.
    deletions = plan.deletions.values()
    removed = [each for each in deletions if each.record and (each.record.is_current or each.record.has_served)]
    depth = len(proposal.nested.path if proposal.nested else ()) + 1
    for change in (*plan.changes.values(), *removed):
        if len(change.address) == depth or (nested and len(change.address) > depth):
            entry = preview.resource(change) | {"certain": change.decision.is_certain}
            changes[_HEADINGS[change.decision.action]].append(entry)
    return changes
