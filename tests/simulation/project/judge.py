"""Checks a simulation run from outside. It reads only the transcript, and imports nothing of calor."""

import math
from collections import Counter, defaultdict

from tests.simulation.project.acknowledged import Promises
from tests.simulation.project.consent import (
    HARMLESS,
    HOLDS_DATA,
    Approved,
    Rollback,
    Signal,
    consent_of,
)
from tests.simulation.project.ledger import COPIES, IN_FLIGHT_S, CloudObject, Ledger, id_of, is_the_clouds, source_of
from tests.simulation.project.template_facts import PROTECT, RETAIN, SNAPSHOT, definition_at, shrinks
from tests.simulation.project.transcript import ACKNOWLEDGED, MANUAL, REFUSED

_DESTROYING = ("deleted", "rebuilt", "overwritten")
_MESSAGES = ("signal", "mark", "drop snapshot")  # the requests that begin no operation


class Judge:
    """Replays a transcript in order of time. `faults` lists the violations, and `tally` counts what happened."""

    def __init__(self, transcript):
        self.ledger, self.faults, self.tally = Ledger(transcript), [], Counter()
        self._consents, self._promises = defaultdict(list), defaultdict(Promises)
        self._changed_at, self._reached, self._lent = {}, set(), defaultdict(list)
        self._last_change, self._drops_snapshots, self._left, self._relied_on = {}, set(), "", []
        self._openings = {each.event_id: each for each in transcript.requests if each.event_id}
        self.faults += [f"internal error: {text}" for text in transcript.errors]
        clouds_own = {each.record["id"] for each in transcript.arrivals if is_the_clouds(each.record)}
        losses = [each for each in transcript.losses if each.request and each.id not in clouds_own]
        entries = [
            *((each.time, self.ledger.arrive, each) for each in transcript.arrivals),
            *((each.time, self._event, each) for each in transcript.events),
            *((each.time, self._look, each) for each in transcript.looks),
            *((each.sent_at, self._request, each) for each in transcript.requests if each.sent_at),
            *((each.request.time, self._loss, each) for each in losses),
        ]
        for _, take, entry in sorted(entries, key=lambda each: each[0]):
            take(entry)

    def _request(self, request):
        stack = self.ledger.stacks.get(request.stack)
        if request.verb not in _MESSAGES and request.outcome == ACKNOWLEDGED and not request.event_id:
            self.faults.append(f"lost request: the {request.label} of {request.stack} never began")
        if request.outcome == REFUSED and request.event_id:
            self.faults.append(f"wrong reply: the {request.label} of {request.stack} was refused, but began")
        if request.verb == "signal" and request.outcome != REFUSED and stack:
            policies = [definition_at(each, (request.resource,)) for each in stack.sent]
            self._consents[stack].append(Signal(request, any(map(shrinks, policies))))
            self._promises[stack].signalled(stack, request)
        elif request.verb == "drop snapshot":
            self._drops_snapshots.add(stack)

    def _event(self, event):
        if "Internal error" in event.reason:
            self.faults.append(f"internal error: {event.reason}")
        if not event.address:
            self._changed_at[event.stack] = event.time
            return self._begin(event) if event.status == "IN_PROGRESS" else self._end(event)
        stack = self.ledger.stacks[event.stack]
        if rival := self.ledger.follow(event):
            self.faults.append(f"two owners: {self.ledger.things[event.physical_id]} is also held by {rival.name}")
        if event.reason.startswith("Left in the cloud"):
            self._left += event.reason  # A forced deletion may be interrupted before its last event repeats this.
        if event.action == "SIGNAL":
            self._promises[stack].heard(event)
        if event.status == "FAILED":
            self._reached.discard(stack)
        if (event.action, event.status) == ("CREATE", "COMPLETE") and not event.is_of_stack:
            self.tally["made", "template file" if "/" in event.type else event.type] += 1
        if (event.action, event.status, stack.action) == ("UPDATE", "COMPLETE", "UPDATE"):
            self._lent[stack] = [each for each in self._lent[stack] if each[1].id != event.physical_id]
        return None

    def _begin(self, event):
        request, before = self._openings.get(event.id), self.ledger.stacks.get(event.stack)
        before = before if before and before.root.id == event.stack_id else None
        promises = self._promises[before] if before else Promises()
        self.faults += promises.begin(before, event, request)
        if before and before.is_busy and request:
            self.tally["overtaken", before.action] += 1
        stack = self.ledger.begin(event, request)
        self._promises[stack] = promises
        self._close_consents(stack, event.time + IN_FLIGHT_S)
        if event.action == "ROLLBACK":
            consent = Rollback(self._last_change[stack], event.time)
        else:
            consent = consent_of(request, event.time)
        if request and request.verb == "up":
            self._last_change[stack] = consent
        # An update that repeats what the stack already has, even after a restore, may lose no data, whatever its plan
        # says.
        says_nothing_new = request and request.existing and not (request.template or request.converge)
        consent.keeps_data = says_nothing_new and request.revision is None and stack in self._reached
        self._consents[stack].append(consent)
        if event.action not in ("SNAPSHOT", "CHECK", "SUSPEND", "RESUME"):
            self._reached.discard(stack)
        if event.action == "DELETE":
            self._lent.pop(stack, None)

    def _close_consents(self, stack, time):
        for consent in self._consents[stack]:
            # A signal's consent stays open, since it is handled after the operation ends.
            if not isinstance(consent, Signal):
                consent.until = min(consent.until, time)

    def _end(self, event):
        stack = self.ledger.stacks[event.stack]
        stack.is_busy = False
        self._close_consents(stack, event.time)
        self.tally["ended", f"{event.action}_{event.status}"] += 1
        if event.status == "COMPLETE" and event.action in ("CREATE", "UPDATE", "RESTORE"):
            self._reached.add(stack)
        if " is down" in event.reason:
            self._lent.pop(stack, None)
        if event.action == "DELETE" and any(each.request.force for each in self._consents[stack]):
            self._left += event.reason

    def _look(self, look):
        stack = self.ledger.stacks.get(look.stack)
        if look.shown is None or self._changed_at.get(look.stack, math.inf) > look.began or stack.is_busy:
            return
        self.ledger.confirm(look)
        self.faults += self._promises[stack].check(look)
        if look.devices is not None:
            self._consents[stack] = [each for each in self._consents[stack] if not isinstance(each, Signal)]
            self._require_service(stack, look)

    def _require_service(self, stack, look):
        for port, server in self._lent.pop(stack, ()):
            device = self.ledger.things.get(look.devices.get(port))
            if server.is_gone or server.holder is not stack or port not in look.devices:
                continue
            if device is server:
                self.tally["given back", "ports"] += 1
            elif not (device and (device.served_at or device.maker == MANUAL or device.id in look.running)):
                self.faults.append(f"down unsaid: {server} lacks port {port}, and the status reason does not say so")

    def _loss(self, loss):
        sender, time = loss.request.global_id, loss.request.time
        thing = self.ledger.things.get(loss.id) or CloudObject(loss.id, loss.kind)
        stack = self.ledger.stacks.get(sender)
        if loss.attached_to and loss.kind == "ports":
            thing.hosts |= {loss.attached_to, loss.attached_to.removeprefix("lb-")}
        if loss.how in _DESTROYING and sender != MANUAL:
            self.tally["lost", f"{loss.kind} {loss.how}" + " along with another" * bool(loss.along_with)] += 1
            if wrong := self._wrong_with(loss, thing, stack, time):
                self.faults.append(f"{wrong}: {thing} was {loss.how} by {sender} at {time % 1e5:.3f}")
        elif loss.how == "detached" and loss.kind == "ports" and stack and not loss.along_with:
            server = self.ledger.things.get(loss.attached_to)
            if server and server.served_at and stack.action != "DELETE" and not self._is_updated(server, stack, time):
                self._lent[stack].append((loss.id, server))
        thing.is_gone |= loss.how == "deleted"

    def _is_updated(self, server, stack, time):
        """Whether a server is being changed in place, in which case it may lose ports that its template dropped."""
        is_replaced = any(each.allows(server, "deleted") for each in self._in_force(stack, time))
        return server.is_being_updated or not is_replaced

    def _in_force(self, stack, time):
        return [each for each in self._consents[stack] if time <= each.until] if stack else []

    def _cancelled(self, stack):
        """The consent of the operation that the stack's latest request cancelled, in a list of at most one."""
        consents = [each for each in self._consents[stack] if not isinstance(each, Signal)]
        return consents[-2:-1] if consents and consents[-1].request.verb == "cancel" else []

    def _wrong_with(self, loss, thing, stack, time):
        if thing.holder:
            return self._wrong_with_held(loss, thing, stack, time)
        if thing.is_kept:
            return "retained"
        if thing.kind in COPIES and thing.maker != MANUAL:
            return None if self._may_lose_copy(thing, stack, time) else "saved data"
        consents = self._in_force(stack, time)
        if any(each.allows_along(thing) for each in consents) or self._was_too_late(thing, consents, time):
            return None
        if thing.id in self.ledger.named and thing.served_at is None and thing.maker == loss.request.global_id:
            return None  # The object's creation never completed, and the event that names it is still to come.
        if self.ledger.is_part(thing):
            return None if self._may_lose_part(thing, stack, time) else "part not given up"
        return None if self._is_content(loss, thing, consents) else "not the stack's"

    @staticmethod
    def _was_too_late(thing, consents, time):
        """Whether an object was created manually between calor's last check and its request, too late to be seen."""
        return thing.maker == MANUAL and thing.born > time - IN_FLIGHT_S and any(thing.born > c.began for c in consents)

    def _is_content(self, loss, thing, consents):
        """Whether a manually added rule may go as part of its security group. An approved plan must list it instead."""
        if thing.kind != "security_group_rules":
            return False
        [group] = thing.hosts
        host, unplanned = self.ledger.things.get(group), [each for each in consents if not isinstance(each, Approved)]
        # A rule that refers to a second deleted group is lost with whichever group goes first.
        is_given_up = host and host.holder and any(each.allows(host, "deleted") for each in unplanned)
        goes_with_group = unplanned and (loss.along_with == group or (loss.along_with and is_given_up))
        return goes_with_group or any(each.request.converge and each.changes(group) for each in consents)

    def _wrong_with_held(self, loss, thing, stack, time):
        holder = thing.holder
        if holder is not stack and not loss.along_with:
            return "another stack's"
        if thing.served_at is None and holder is stack:
            return None
        consents = self._in_force(holder, time)
        allowing = [each for each in consents if each.allows(thing, loss.how)]
        if not allowing and loss.how == "deleted":
            allowing = next(([each] for each in consents if isinstance(each, Signal) and each.drops(thing)), [])
        if not allowing:
            under = ", ".join(each.name for each in consents) or "no request"
            return f"not given up, under {under}" if holder is stack else "another stack's"
        objections = [self._objection(loss, thing, each, time) for each in allowing]
        if all(objections):
            return objections[0]
        for consent in allowing:
            consent.overwritten.add(thing)
        self.tally["given up by", allowing[-1].name] += 1
        return None

    def _objection(self, loss, thing, consent, time):
        """Why an object must stay although a request consents to its loss; None if it may go."""
        # A signal is handled only after the running operation ends.
        began = time if isinstance(consent, Signal) else consent.began
        if loss.how == "deleted" and self.ledger.retaining(thing, began, time):
            return "retained"
        if not consent.made(thing) and self._is_protected(thing, consent, began, time):
            return "protected"
        if consent.keeps_data and thing.kind in HOLDS_DATA and not consent.made(thing):
            return "lost to an update that said nothing new"
        guard = thing.guards.get(SNAPSHOT)
        if loss.how == "deleted" and guard and guard.binds(began, time) and thing.kind in HOLDS_DATA:
            copies = [each for each in self._copies_of(thing.id) if each.born > (thing.doomed_at or math.inf)]
            if not copies:
                return "no copy first"
            self.tally["copied first", thing.kind] += 1
            self._relied_on.append(copies[-1])
        return None

    @staticmethod
    def _is_protected(thing, consent, began, time):
        address = "/".join(thing.address)
        if any(
            f"/{address}/".startswith(f"/{each.strip('/')}/".replace("//", "/")) for each in consent.request.unprotect
        ):
            return False
        inherits = thing.kind not in HARMLESS and not isinstance(consent, Signal)
        guarded = [thing.holder.root, *thing.lineage] if inherits else [thing]
        return any(PROTECT in each.guards and each.guards[PROTECT].binds(began, time) for each in guarded)

    def _copies_of(self, id):
        copies = (each for each in self.ledger.things.values() if each.kind in ("backups", "images"))
        return [each for each in copies if not each.is_gone and id == source_of(each)]

    def _may_lose_copy(self, copy, stack, time):
        if copy.may_be_of_snapshot:
            is_deleted = any(each.request.verb == "down" for each in self._in_force(stack, time))
            if stack and stack.name == copy.maker and (is_deleted or stack in self._drops_snapshots):
                return True
        # The sweeper may delete a duplicate copy that a request with a lost reply created.
        return copy not in self._relied_on and len(self._copies_of(source_of(copy))) > 1

    def _may_lose_part(self, part, stack, time):
        hosts = [self.ledger.things[id] for id in sorted(part.hosts) if id in self.ledger.things]
        consents, is_own = self._in_force(stack, time), stack and part.maker == stack.name
        if not part.hosts or (is_own and any(part.born > each.asked_at for each in consents)):
            return True
        if "router" in part.fields.get("device_owner", "") and any(each.changes_links() for each in consents):
            return True
        for host in hosts:
            if host.served_at is None and host.maker not in (MANUAL, None) and not self.ledger.is_part(host):
                return True
            if is_own and host.is_gone and host.doomed_at and host.holder is stack:
                return True  # A deletion that is under way goes on to its end after a cancel.
            if is_own and host.is_being_updated and any(each.changes(host.id) for each in self._cancelled(stack)):
                return True  # So does an update, such as one that moves a server to another network.
            if self.ledger.is_part(host) and (host.is_gone or self._may_lose_part(host, stack, time)):
                return True
            for consent in self._in_force(host.holder, time):
                is_going = consent.allows(host, "deleted") or (isinstance(consent, Signal) and consent.drops(host))
                if is_going or (host.holder is stack and consent.changes(host.id)):
                    return True
        return False

    def is_the_users(self, id):
        """Whether an object may outlast every stack: it was made manually or retained, or is part of such an object."""
        thing = self.ledger.things.get(id)
        if thing is None or thing.holder:
            return False
        if thing.maker == MANUAL or thing.may_stay or id in self._left:
            return True
        makers = [each for each in self.ledger.all_stacks if each.name == thing.maker]
        if thing.kind in COPIES:
            is_left = any(each.is_abandoned or each.request.force for each in makers)
            return not thing.is_of_snapshot or is_left
        if thing.kind == "objects":
            return self.is_the_users(thing.fields["container_id"].partition("/")[2])
        if thing.kind == "containers" and self.ledger.is_part(thing):
            return any(each.is_abandoned for each in makers)
        if thing.kind == "volumes" and thing.is_side_effect:
            return True  # Nova keeps a volume that it made, unless it has delete_on_termination.
        if "router_interface" in thing.fields.get("device_owner", "") and any(each.left_links for each in makers):
            return True
        return self.ledger.is_part(thing) and any(map(self.is_the_users, thing.hosts - {id}))

    def is_to_stay(self, id):
        """Whether a stack still holds an object, or the object that it is part of, and will not or cannot delete it."""
        thing = self.ledger.things.get(id)
        if thing and thing.imported_at and "router_interface" in thing.fields.get("device_owner", ""):
            return True
        if thing and self.ledger.is_part(thing):
            return any(map(self.is_to_stay, thing.hosts - {id}))
        return bool(thing and thing.holder and any(RETAIN in each.guards for each in thing.lineage))

    def note_devices(self, inventory):
        for port in inventory["ports"]:
            if port["id"] in self.ledger.things and port["device_id"]:
                self.ledger.things[port["id"]].hosts |= {port["device_id"], port["device_id"].removeprefix("lb-")}

    def leftovers(self, inventory):
        """Yield the faults that remain once every stack is gone: leaked objects, and unusable backups."""
        self.note_devices(inventory)
        for kind, found in inventory.items():
            for id, record in ((id_of(kind, each), each) for each in found):
                thing = self.ledger.things.get(id)
                if thing and not self.is_the_users(id):
                    yield f"left behind: {thing}"
                elif thing in self._relied_on and record["status"] not in ("available", "active"):
                    yield f"no copy first: {thing} is {record['status']}"
