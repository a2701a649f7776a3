"""Checks that no acknowledged request is lost, and that no approval is used on a stack that has changed since."""

from collections import Counter

from tests.simulation.project.template_facts import PROTECT
from tests.simulation.project.transcript import ACKNOWLEDGED

# Operations that only a deletion may interrupt, since an update would drop their work.
_MUST_END = ("DELETE", "SUSPEND", "RESUME", "RESTORE", "SNAPSHOT", "ADOPT")
_REACHED = tuple(f"{action}_COMPLETE" for action in ("CREATE", "UPDATE", "ADOPT", "ROLLBACK", "RESTORE"))


def _settings(shown):
    notes = {name: each["value"] for name, each in shown["parameters"].items() if name.startswith("note")}
    return notes | {"template": shown["description"], "protected": PROTECT in shown["tags"]}


class Promises:
    """The settings that one stack should have, if each of its acknowledged requests takes effect in turn."""

    def __init__(self):
        self._expected, self._signals = {}, Counter()

    def begin(self, stack, event, request):
        """Note that an operation begins, and yield any faults in that. `stack` is as it was before."""
        self._signals.clear()  # The operation may replace the scaling policy that pending signals were for.
        if stack and stack.is_busy and stack.action in _MUST_END and event.action != "DELETE":
            yield f"lost request: the {stack.action} of {stack.name} was overtaken by a later {event.action}"
        if stack and request and request.plan and request.planned_at < stack.began:
            carries_on = request.saved and request.saved == stack.request.saved
            if not carries_on:
                yield f"stale approval: {stack.name} accepted a plan that was made before its last {stack.action}"
        if event.action in ("ROLLBACK", "RESTORE") or request.revision is not None:
            self._expected = {}
        elif request.verb == "up":
            if not request.existing:
                self._expected |= {f"note{number}": "" for number in range(3)}
            self._expected |= request.notes | ({"template": request.revision_name} if request.template else {})
            self._expected |= {} if request.tags is None else {"protected": PROTECT in request.tags}
            if request.adopt:
                self._expected = {}

    def signalled(self, stack, request):
        if request.outcome == ACKNOWLEDGED and not stack.is_busy:
            self._signals[request.resource] += 1

    def heard(self, event):
        self._signals[event.address] -= 1

    def check(self, look):
        shown = look.shown
        if shown["status"] in _REACHED:
            found = _settings(shown)
            if lost := {name: value for name, value in self._expected.items() if found.get(name) != value}:
                yield f"lost request: {look.stack} should have {lost}, but has {found}"
            self._expected = found
        if look.devices is not None:
            yield from (f"lost request: a signal to `{address}` had no effect" for address in +self._signals)
            self._signals.clear()
