"""What each request consents to destroy, judged by what its user was shown."""

import math
from dataclasses import dataclass, field
from datetime import datetime

from tests.simulation.project.ledger import is_link

# A plan may miss what was completed this shortly before it.
_UNSEEN_S = 0.2
HOLDS_DATA = ("servers", "volumes")
# The kinds of object whose deletion interrupts nothing and loses no data.
HARMLESS = ("server_groups", "healthmonitors", "flavors", "volume_types", "qos_policies")


@dataclass(eq=False)
class Consent:
    """The base consent allows only the deletion of what the operation created. Subclasses allow more."""

    request: object
    began: float
    asked_at: float
    until: float = math.inf
    overwritten: set = field(default_factory=set)  # the objects whose data the operation has destroyed so far
    keeps_data: bool = False  # True if the request repeats what the stack already has, so it may lose no data.
    name = "nothing"

    def made(self, thing):
        return thing.imported_at is None and (thing.served_at or math.inf) > self.asked_at - _UNSEEN_S

    def allows(self, thing, how):
        """Whether an object that the stack holds may be destroyed in this way."""
        return self.made(thing)

    def changes(self, id):
        """Whether parts of an object may be deleted, such as a security group's rules."""
        return False

    def changes_links(self):
        return False

    def allows_along(self, thing):
        """Whether an object that no stack holds may be deleted along with another."""
        return False


class Shown(Consent):
    """Consent to a list of changes, each with an `action`, a `physical_id`, an `address` and a `type`."""

    listed = ()

    def _about(self, thing):
        address = "/".join(thing.address)
        return [each for each in self.listed if (each["physical_id"] or each["address"]) in (thing.id, address)]

    def changes(self, id):
        return any(id in (each["physical_id"] or "") for each in self.listed)

    def changes_links(self):
        return any(is_link(each["type"]) for each in self.listed)


class Approved(Shown):
    name = "an approved plan"

    def __init__(self, request, began):
        super().__init__(request, began, request.sent_at)
        self.listed = [each for each in request.plan["changes"] if not each["forgets"]]
        self._outside = request.plan.get("outside_users", ())

    def allows(self, thing, how):
        """The plan must have shown the harm, since the user is not asked about a harmless change."""
        is_copied = how == "deleted" and ("Snapshot" in thing.guards or thing.copied_at > (thing.doomed_at or math.inf))
        harms = ["destroys data", *["interrupting"] * (is_copied or thing.kind not in HOLDS_DATA)]
        actions = ("delete", "replace") if how == "deleted" else ("delete", "replace", "update")
        shown = [each for each in self._about(thing) if each["action"] in actions]
        return self.made(thing) or any(each["harm"] in harms or thing.kind in HARMLESS for each in shown)

    def allows_along(self, thing):
        return any(each["id"] == thing.id and each["effect"] in ("destroyed", "dropped") for each in self._outside)


class Previewed(Shown):
    name = "a preview"

    def __init__(self, request, began):
        super().__init__(request, began, request.sent_at)
        self.listed = [
            {"action": action, "type": each["resource_type"], "physical_id": each["physical_resource_id"]}
            | {"address": each["resource_name"]}
            for preview in request.previews
            for action in ("deleted", "replaced", "updated")
            for each in preview[action]
        ]

    def allows(self, thing, how):
        shown = [each for each in self.listed if (each["physical_id"] or each["address"]) in (thing.id, thing.name)]
        return self.made(thing) or any(each["action"] != "updated" or how != "deleted" for each in shown)


class WholeStack(Consent):
    name = "a deletion through Heat's API"

    def allows(self, thing, how):
        return how == "deleted"

    def changes_links(self):
        return True


class Rollback(Consent):
    name = "an automatic rollback"

    def __init__(self, failed, began):
        super().__init__(failed.request, began, failed.asked_at)
        self._failed = failed

    def allows(self, thing, how):
        """A rollback may also destroy what the failed operation had already overwritten or begun to delete."""
        is_doomed = thing.doomed_at is not None and thing.doomed_at < self.began and self._failed.allows(thing, how)
        return self.made(thing) or thing in self._failed.overwritten or is_doomed

    def changes(self, id):
        return self._failed.changes(id)

    def changes_links(self):
        return self._failed.changes_links()


class Restore(Consent):
    name = "a restore"

    def __init__(self, request, began):
        super().__init__(request, began, request.sent_at)
        self._taken_at = datetime.fromisoformat(request.snapshot["creation_time"]).timestamp()
        self._saved = request.snapshot["data"]["resources"]

    def allows(self, thing, how):
        is_saved = "/".join(thing.address) in self._saved
        if thing.imported_at is not None:
            return is_saved and how != "deleted" and thing.imported_at < self._taken_at + 1
        return is_saved or (thing.served_at or math.inf) > self._taken_at

    def changes(self, id):
        return True

    def changes_links(self):
        return True


class Signal(Consent):
    name = "a scaling signal"

    def __init__(self, request, shrinks):
        super().__init__(request, request.sent_at, request.sent_at)
        self._shrinks, self._dropped = shrinks, None

    def allows(self, thing, how):
        member = next((each for each in thing.lineage if each.home.type.endswith("AutoScalingGroup")), None)
        if member is None or self.made(thing) or member.name in member.home.troubled:
            return member is not None
        return how == "deleted" and self._dropped == (member.home, member.name)

    def drops(self, thing):
        """Assume that this object's member is the one that the signal removes, unless it has removed another."""
        member = next((each for each in thing.lineage if each.home.type.endswith("AutoScalingGroup")), None)
        if member and self._shrinks and not self._dropped:
            self._dropped = member.home, member.name
            return True
        return False


def consent_of(request, began):
    if request.plan:
        return Approved(request, began)
    if request.verb == "up":
        return Previewed(request, began)
    if request.verb == "restore":
        return Restore(request, began)
    return (WholeStack if request.verb == "down" and not request.abandon else Consent)(request, began, request.sent_at)
