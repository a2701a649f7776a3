"""Noting which id a nested stack stands for, before its resources are made.

A group's member may fail, or wait a long time, after its server exists. Users then remove it by that server's id.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from msgspec import Struct

from calor.engine.run import Run
from calor.model import Record
from calor.plan.outcomes import NestedOutcome, reference_or_none
from calor.template.diagnostics import Place
from calor.template.values import BROKEN, Value, reveal

_MARK = "\0"  # No real id starts with this.


class _Marked(Struct, frozen=True):
    """A stand-in for a resource. Its reference shows which resource an expression has read."""

    name: str

    def reference(self) -> Value:
        return _MARK + self.name

    def attribute(self, path: Sequence[Value], at: Place) -> Value:
        return BROKEN


def trial_reference(outcome: NestedOutcome) -> Value:
    """Evaluate a nested stack's reference with stand-ins for its resources. The result is for `note_reference`."""
    scope = copy(outcome.scope)
    scope.outcomes, scope.outputs = {name: _Marked(name) for name in scope.nodes}, {}
    with scope.context.capturing():  # Real errors are reported when the real reference is evaluated.
        return reveal(reference_or_none(replace(outcome, scope=scope)))


def note_reference(run: Run, record: Record, outcome: NestedOutcome, trial: Value) -> None:
    observed, scope = record.observed, outcome.scope
    before = observed.reference, observed.stands_for
    is_marked = isinstance(trial, str) and trial.startswith(_MARK) and trial[1:] in scope.nodes
    observed.stands_for = trial[1:] if is_marked else None
    if observed.reference is None and trial in (scope.stack_id, scope.arn):
        observed.reference = trial
    if before != (observed.reference, observed.stands_for):
        run.journal.save(record)
