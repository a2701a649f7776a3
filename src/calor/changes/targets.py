"""The addresses that a request gives with `--replace` and `--only`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from calor.changes.request import CreateOrUpdate
from calor.classes import dataclass
from calor.model import COMPLETE, Address, Operation, Options, State, format_address
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action
from calor.plan.selected import parse_address
from calor.template.diagnostics import Diagnostic, did_you_mean, one_of


def _tidy(addresses: Sequence[str]) -> list[str]:
    return sorted({each.strip("/ ") for each in addresses})


def _nearest(text: str, addresses: Sequence[str]) -> str:
    if inside := next((each for each in addresses if each.endswith(f"/{text}")), None):
        return f"did you mean `{inside}`?"
    return did_you_mean(text, addresses, cutoff=0.6) or one_of("", addresses)


@dataclass(frozen=True)
class Targets:
    replaces: list[str]
    only: list[str]
    unfinished: Options  # the options of the stack's last operation, if that did not complete

    @classmethod
    def of(cls, request: CreateOrUpdate, state: State, last_operation: Operation | None) -> Targets:
        is_unfinished = last_operation and state.root.status != COMPLETE
        unfinished = last_operation.options if last_operation and is_unfinished else Options()
        return cls(_tidy(request.replaces), _tidy(request.only), unfinished)

    def add_to(self, options: Options, state: State) -> Options:
        """Running a command again carries on with the replacements that it began, and starts no second ones."""
        options.replaces = {each: self.unfinished.replaces.get(each, state.last_serial) for each in self.replaces}
        options.only = self.only
        return options

    @property
    def begun(self) -> list[str]:
        """What an unfinished run with the same `--only` had selected. It may have changed any of that in part."""
        selection = self.unfinished.selection
        return selection.addresses if selection and self.unfinished.only == self.only else []

    def problems(self, plan: Plan, context: PlanContext) -> Iterator[Diagnostic]:
        if not (self.only or self.replaces):
            return
        state = context.state
        stated = {*plan.changes, *plan.skipped, *(each.address for each in plan.guessed)}
        stored = {state.address(each) for each in state.records.values()}
        for purpose, texts, earlier in (
            ("updated", self.only, self.unfinished.only),
            ("replaced", self.replaces, self.unfinished.replaces),
        ):
            for text in (each for each in texts if each not in earlier):  # An earlier run may have deleted it.
                if parse_address(text) not in stated and parse_address(text) not in stored:
                    hint = _nearest(text[:300], sorted(map(format_address, stated | stored)))
                    message = f"`{text[:300]}` is no resource, so it cannot be {purpose}"
                    yield Diagnostic("bad-address", message, hint=hint)
        for text in self.replaces:
            yield from self._replacement_problems(parse_address(text), plan, context)

    def _replacement_problems(self, address: Address, plan: Plan, context: PlanContext) -> Iterator[Diagnostic]:
        text, change = format_address(address), plan.changes.get(address)
        if change and change.desired and change.desired.external_id:
            message = f"`{text}` cannot be replaced: it has an external_id, so its object is not the stack's"
            yield Diagnostic("bad-address", message, change.desired.at)
        elif change and change.desired and change.record and change.decision.action in (Action.KEEP, Action.UPDATE):
            if text in self.unfinished.replaces:
                message = f"`{text}` was replaced by the update that did not finish, and is not replaced again"
                yield Diagnostic("already-replaced", message, change.desired.at).as_warning()
            else:
                message = f"`{text}` cannot be imported and replaced in one update"
                yield Diagnostic("bad-address", message, change.desired.at)
        for deletion in (each for each in plan.deletions.values() if each.address == address and change is None):
            holders = filter(None, (plan.changes.get(address[:depth]) for depth in range(1, len(address))))
            if not deletion.decision.is_certain:
                deletion.notes.append("is replaced if it stays, as was asked")
            # A rolling update may swap a member for a new one, which has another name.
            elif not any(address[len(each.address)] in each.changing for each in holders):
                yield Diagnostic("bad-address", f"`{text}` cannot be replaced: this update deletes it")
