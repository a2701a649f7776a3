"""Building the request that adopts a stack read from Heat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from calor.changes.errors import Conflict, Refused
from calor.changes.request import CreateOrUpdate
from calor.model import format_address
from calor.service.takeover.source import INLINE_STACK, HeatStack, StackNode
from calor.template.bundle import Bundle, Program, SourceDocument
from calor.template.diagnostics import Diagnostic
from calor.template.limits import Limits
from calor.template.values import MASK, Json

_SECTIONS = ("parameters", "parameter_defaults")
_UNSETTLED = ("INIT", "DELETE", "SUSPEND")


def _is_settled(state: str) -> bool:
    return state.endswith("_COMPLETE") and not state.startswith(_UNSETTLED)


def require_complete(original: HeatStack) -> None:
    """Refuse a stack that is not complete in Heat. calor would wrongly assume that its objects match the template."""
    name, state = original.root.name, original.details["stack_status"]
    if not _is_settled(state):
        cure = "Resume it" if state == "SUSPEND_COMPLETE" else "Update it until it is complete"
        cure = "Wait for that to end" if state.endswith("IN_PROGRESS") else cure
        raise Conflict(f"Stack {name} is {state} in Heat. {cure}, and then adopt it.")
    copies = Counter(each.address for each in original.root)
    unsettled = [
        f"`{format_address(each.address)}` is {each.status if copies[each.address] == 1 else 'there twice'}"
        for each in original.root
        if not _is_settled(each.status) or copies[each.address] > 1
    ]
    if unsettled:
        raise Conflict(f"In Heat, {', '.join(unsettled[:10])}. Update stack {name} there until all of it is complete.")
    for each in original.root:
        if each.implementation == INLINE_STACK and not each.nested:
            raise Refused(
                f"`{format_address(each.address)}` is a stack in another region or cloud, which calor cannot adopt."
            )


def _entries(holder: StackNode) -> Json:
    return {
        each.address[-1]: {"resource_id": each.id, "facts": each.facts}
        | ({"stack_name": each.nested.name, "resources": _entries(each.nested)} if each.nested else {})
        for each in holder.resources
    }


class HeatSources:
    """A Heat stack's template and environment, plus the hidden values, which the user must supply again."""

    def __init__(self, original: HeatStack, layers: Sequence[SourceDocument]) -> None:
        """`layers` has the user's environments and parameters, from which only hidden values are taken.

        Adoption changes no objects, so any other new value would be recorded without being applied.
        """
        self.original, self._template = original, SourceDocument("", original.template)
        program = Program(Bundle(self._template, original.files, tuple(layers)), Limits())
        names = {layer.name for layer in layers}
        self.diagnostics: list[Diagnostic] = [each for each in program.problems if each.at.source.name in names]
        declared, given = program.root.parameters if program.root else {}, program.environment
        self._environment, self._again = self._without_values(), dict[str, Json]()
        self.hidden: dict[str, bool] = {}  # for each hidden parameter: whether the user supplied it
        for section in _SECTIONS:
            values = given.parameter_defaults | given.parameters
            values |= given.parameter_defaults if section == "parameter_defaults" else {}
            for name, value in (original.environment.get(section) or {}).items():
                if section == "parameters" and name not in declared:
                    continue
                if value != MASK:
                    self._environment.setdefault(section, {})[name] = value
                    continue
                self.hidden[name] = name in values
                if name in values:
                    self._again.setdefault(section, {})[name] = values[name].value
        for name in (name for name, is_given in self.hidden.items() if not is_given):
            hint = f"give its present value with --parameter {name}=VALUE, --parameter-file or -e"
            message = f'Heat does not show the hidden parameter "{name}"'
            self.diagnostics.append(Diagnostic("hidden-parameter", message, hint=hint))
        for layer in (layer for layer in layers if layer.kind != "document"):
            if any(name not in self.hidden for name in layer.content):
                # Don't quote the offending name: it may be part of a secret that was split at a `;`.
                message = f"{layer.name} takes only the values that Heat hides: {', '.join(self.hidden) or 'none here'}"
                hint = "change the others afterwards, with `calor up --existing`"
                self.diagnostics.append(Diagnostic("not-hidden", message, hint=hint))

    def _without_values(self) -> Json:
        environment = self.original.environment
        sinks = [each for each in environment.get("event_sinks") or () if each.get("type") == "webhook"]
        return {"resource_registry": environment.get("resource_registry") or {}, "event_sinks": sinks}

    @property
    def secrets(self) -> Json:
        return self._again

    def request(self) -> CreateOrUpdate:
        original, details = self.original, self.original.details
        return CreateOrUpdate(
            self._template,
            original.files,
            [
                SourceDocument("Heat's environment", self._environment),
                SourceDocument("the values given again", self._again),
            ],
            tags=details.get("tags") or [],
            timeout_mins=details.get("timeout_mins") or None,
            rollback=not details.get("disable_rollback", True),
            adopt={"stack_id": original.root.id, "resources": _entries(original.root)},
        )
