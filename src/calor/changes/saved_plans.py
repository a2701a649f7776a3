"""Saving a plan to a file. The changes are readable; the inputs are encrypted with the state's key."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, replace

from calor.changes.approval import seen_in, users_in
from calor.changes.errors import AlreadyApplied, OutdatedPlan, Refused
from calor.changes.preview import Preview
from calor.classes import dataclass
from calor.model import COMPLETE, Bound, Operation, Options, Revision, Selection, State, format_address
from calor.plan.bound import bound_of, excess_over_bound, finished_since
from calor.plan.changes import Plan
from calor.store.sealing import Sealer, StoreError
from calor.template.bundle import Bundle
from calor.template.diagnostics import Invalid
from calor.template.layers import SourceDocument, filled
from calor.template.values import Json, Value, is_known, reveal

# Format 1 has no `cloud_id`. Format 3 adds `--replace` and `--only`, and is written only for a plan that has them.
_PLAIN, _TARGETED = 2, 3
_READABLE = (1, _PLAIN, _TARGETED)
_KIND = "saved plan"  # Tags the encrypted part, so that an encrypted database row cannot pass for a plan.
# The options that a saved plan keeps: the key in the file, and the field of `Options`.
_OPTIONS = {
    "converge": "converge",
    "returns": "returns",
    "import": "imports",
    "forget": "forgets",
    "unprotect": "unprotect",
    "policies": "policies",
    "replace": "replaces",
    "only": "only",
    "selection": "selection",
}
# Keys that the tamper check skips: those that the command line adds, and the encrypted part itself.
_UNSEALED = ("cloud", "diagnostics", "links", "sealed")


def _digest(value: Value) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()


def _shown_digest(document: Json) -> str:
    # Convert to JSON and back, so that map keys are strings, as they will be when the file is read.
    text = json.dumps({key: value for key, value in document.items() if key not in _UNSEALED})
    return _digest(json.loads(text, parse_int=float))  # Formatters such as jq write 2.0 as 2.


def condition(state: State) -> str:
    """Return a digest of the stack that changes with every operation, and also with scaling and health marks."""
    records = sorted((each.id, each.physical_id or "", each.state, each.is_current) for each in state.records.values())
    return _digest([state.root.operation_id, state.root.state, records])


def _targets(plan: Plan) -> Json:
    """Return three things for each resource's address, so that a later plan can be compared with this one.

    They are a digest of the wanted properties and metadata, the names of the properties that change, and a digest of
    each property whose value is already known.
    """
    return {
        format_address(each.address): [
            _digest(repr(reveal([each.desired.props, each.desired.metadata]))),
            sorted(each.decision.changed),
            {name: _digest(reveal(value)) for name, value in each.desired.props.items() if is_known(value)},
        ]
        for each in plan
        if each.desired
    }


@dataclass(frozen=True)
class SavedPlan:
    id: str
    stack_id: str
    stack_name: str
    project_id: str
    region: str
    condition: str | None  # a digest of the stack when it was planned, to detect later changes; None for a new stack
    revision: Json
    options: Json
    ignore: list[str]
    bound: Json
    targets: Json
    seen: list[str]
    cloud_id: str | None = None

    @classmethod
    def of(cls, preview: Preview, revision: Revision) -> SavedPlan:
        root, plan, given = preview.stack, preview.plan, preview.context.options
        kept = {name: getattr(revision, name) for name in ("bundle", "tags", "timeout_mins", "rollback", "returns_to")}
        options = {key: getattr(given, name) for key, name in _OPTIONS.items() if getattr(given, name)}
        where, bound = (root.id, root.name, root.project_id, root.region), asdict(bound_of(plan))
        shown = bound, _targets(plan), seen_in(plan)
        return cls(revision.id, *where, preview.condition, kept, options, given.ignore, *shown, root.cloud_id)

    def as_options(self) -> Options:
        given = {_OPTIONS[key]: value for key, value in self.options.items()}
        if "selection" in given:
            given["selection"] = Selection(**given["selection"])
        return Options(**given, ignore=self.ignore, saved_plan_id=self.id)

    def as_file(self, shown: Json, sealer: Sealer) -> Json:
        document = {"format": _PLAIN if self.options.keys().isdisjoint(("replace", "only")) else _TARGETED, **shown}
        sealed = sealer.seal({"kind": _KIND, "shown": _shown_digest(document), "plan": vars(self)})
        return document | {"sealed": base64.b64encode(sealed).decode()}

    @classmethod
    def from_file(cls, document: Json, sealer: Sealer) -> SavedPlan:
        if not isinstance(document.get("sealed"), str):
            raise Refused("This is not a saved plan. Make one with `calor plan --out FILE`.")
        if document.get("format") not in _READABLE:
            raise Refused("This plan was saved by another release of calor. Plan again.")
        try:
            inside = sealer.open(base64.b64decode(document["sealed"]))
        except (ValueError, StoreError):
            inside = None
        if not (isinstance(inside, dict) and inside.get("kind") == _KIND):
            raise Refused("This plan is damaged, or was saved with another state's key or a retired one. Plan again.")
        if inside["shown"] != _shown_digest(document):
            raise Refused(
                "This plan was edited after it was saved, so it no longer shows what it would do. Plan again."
            )
        return cls(**inside["plan"])

    def require_place(self, name: str, project_id: str, is_its_cloud: bool) -> None:
        if project_id != self.project_id or not is_its_cloud:
            raise Refused("This plan was made for another project, region or cloud.")
        if name != self.stack_name:
            raise Refused(f"This plan is for stack {self.stack_name}, not {name[:300]}.")

    def require_unchanged(self, state: State | None, last_operation: Operation | None) -> bool:
        """Raise `OutdatedPlan` if the stack has changed since the plan was saved.

        An unfinished attempt at this same plan is allowed. Return whether there was one.
        """
        if state and last_operation and last_operation.options.saved_plan_id == self.id:
            if state.root.status == COMPLETE:
                raise AlreadyApplied(f"This plan has been applied to stack {self.stack_name} already.")
            return True
        if (state and condition(state)) != self.condition:
            raise OutdatedPlan(f"Stack {self.stack_name} has changed since this plan was made. Plan again.")
        return False

    def with_values(self, layers: Sequence[SourceDocument]) -> tuple[SavedPlan, bool]:
        """Give the plan the outputs that it takes from other stacks. Return too whether any was unknown until now."""
        before = Bundle.from_json(self.revision["bundle"])
        try:
            after = replace(before, layers=filled(before.layers, layers))
        except Invalid as error:
            raise OutdatedPlan(f"Things have changed since this plan was made. {error.message}. Plan again.") from None
        revision = self.revision | {"bundle": {**self.revision["bundle"], **after.to_json()}}
        return replace(self, revision=revision), after.unknown_names != before.unknown_names

    def require_within(self, plan: Plan, is_retry: bool, knows_more: bool = False, shown: Json | None = None) -> None:
        """Raise `OutdatedPlan` if the new plan differs from the saved one, say because an image name has a new id.

        With `knows_more`, unknown parameters have been given values, and `shown` is the saved plan's document.
        """
        bound = Bound(**self.bound)
        if knows_more and shown:
            # As in the engine, a nested stack that could not be planned may hold anything.
            later = tuple(f"{each['address']}/" for each in shown["changes"] if each["deferred"])
            inside = {key: each for key, each in bound_of(plan).changes.items() if key.startswith(later)}
            bound = replace(bound, changes=bound.changes | inside)
        excess = excess_over_bound(plan, bound, retries=is_retry) or finished_since(plan, bound)
        if not excess:
            for address, (target, changed, known) in _targets(plan).items():
                saved_target, saved_changed, saved_known = self.targets.get(address, (target, changed, {}))
                if is_retry or knows_more:
                    # The first attempt created objects, so values that were unknown in the saved plan, such as their
                    # ids, are known now. Compare only the values that the saved plan knew.
                    differs = any(known.get(name, digest) != digest for name, digest in saved_known.items())
                else:
                    differs = target != saved_target or not set(changed) <= set(saved_changed)
                if differs:
                    excess.append(f"give {address} other values")
        if excess:
            raise OutdatedPlan(
                f"Things have changed since this plan was made. It would now also {', '.join(excess[:10])}. Plan again."
            )


def save(preview: Preview, sealer: Sealer) -> Json:
    """Return the preview's JSON, with the encrypted inputs needed to apply it later. This blocks."""
    if preview.plan.errors:
        return preview.to_json()
    if preview.revision is None or preview.action == "ADOPT":
        raise Refused("Only a plan to create or update a stack can be saved.")
    return SavedPlan.of(preview, preview.revision).as_file(preview.to_json(), sealer)


def users_shown(document: Json) -> list[str]:
    """Return the objects outside the stack that a saved plan says it affects.

    This trusts `document`, so first check it for tampering with `SavedPlan.from_file`.
    """
    return users_in(document.get("outside_users", ()))
