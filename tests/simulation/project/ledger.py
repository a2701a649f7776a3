"""Tracks who created each object, which stack holds it and which safeguards it has, from events and templates."""

import re
from dataclasses import dataclass, field

from tests.simulation.project.template_facts import PROTECT, RETAIN, definition_at, safeguards_in
from tests.simulation.project.transcript import MANUAL

# A request to the cloud may be in flight for this long after calor's last check, and cannot be recalled.
IN_FLIGHT_S = 0.5
COPIES = ("backups", "images", "snapshots")
_SIDE_EFFECTS = ("ports", "segments", "security_group_rules", "volumes", "images", "snapshots")
# Types that only join two objects, though some use the id of one as their own.
_LINKS = re.compile(r"(Attachment|Association|RouterInterface|RouterGateway|ExtraRoute|ExtraRouteSet)$")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_BOOKKEEPING = ("tokens", "deleted_servers", "counters", "settings", "quotas", "accounts")
_CLOUDS_OWN = ("network:dhcp", "network:distributed", "network:router_centralized_snat", "ovn-lb-hm:distributed")


def is_link(type):
    return bool(_LINKS.search(type))


def is_the_clouds(record):
    """Whether this is a port that Neutron or Octavia adds and removes as it sees fit."""
    return record.get("device_owner") in _CLOUDS_OWN


def id_of(kind, record):
    return record["name" if kind in ("keypairs", "containers") else "id"]


def source_of(copy):
    return copy.fields.get("volume_id") or copy.fields.get("instance_uuid")


@dataclass
class Guard:
    since: float
    lifted_at: float | None = None  # The request that lifts a safeguard is still bound by it.

    def binds(self, began, time):
        return self.since + IN_FLIGHT_S < time and (self.lifted_at is None or self.lifted_at >= began)


@dataclass(eq=False)
class CloudObject:
    """An object of the cloud, or a stack, which has no kind."""

    id: str
    kind: str | None = None
    born: float = 0
    maker: str | None = None  # the name of the stack or person that created it; None for the cloud's initial objects
    fields: dict = field(default_factory=dict)
    is_side_effect: bool = False  # The cloud created it with another object, such as a server's own port.
    hosts: set = field(default_factory=set)  # the ids of the objects that it may be a part of
    is_of_snapshot: bool = False  # created while its stack was taking a snapshot
    may_be_of_snapshot: bool = False  # the same, or created just after a snapshot was interrupted

    holder: "Stack | None" = None
    home: "CloudObject | None" = None
    name: str = ""
    type: str = ""
    served_at: float | None = None  # when a user was first told that it was complete
    imported_at: float | None = None
    doomed_at: float | None = None  # when its deletion was first begun
    copied_at: float = 0  # when the last backup or image of it was begun
    guards: dict = field(default_factory=dict)
    troubled: set = field(default_factory=set)  # of a stack: the names of its resources that are not complete
    is_kept: bool = False  # Its stack has released it under `Retain`, so nothing may delete it.
    may_stay: bool = False  # It may outlast its stack, since at some time it was retained or imported.
    is_gone: bool = False
    is_being_updated: bool = False

    @property
    def lineage(self):
        """The nested stacks that hold this object, outermost first, and then the object itself."""
        return [*self.home.lineage, self] if self.home else []

    @property
    def address(self):
        return tuple(each.name for each in self.lineage)

    def __str__(self):
        held = f", `{'/'.join(self.address)}` of {self.holder.name}" if self.holder else ""
        return f"{self.kind[:-1]} {self.id} {self.fields.get('name') or ''} (made by {self.maker}{held})"

    def restate(self, stated, time, may_lift=True):
        for name, guard in self.guards.items():
            if name not in stated and may_lift and guard.lifted_at is None:
                guard.lifted_at = time
        for name in stated:
            if name not in self.guards or self.guards[name].lifted_at is not None:
                self.guards[name] = Guard(time)


@dataclass(eq=False)
class Stack:
    name: str
    root: CloudObject
    action: str = ""
    is_busy: bool = False
    began: float = 0
    snapshot_cut_at: float = 0
    request: object = None  # the last request that began an operation
    target: object = None  # the request whose template new objects are made from, where that is known
    sent: list = field(default_factory=list)  # the requests that gave it a template
    is_abandoned: bool = False
    left_links: bool = False


class Ledger:
    def __init__(self, transcript):
        self.things, self.stacks, self.all_stacks, self._by_request = {}, {}, [], {}
        # The ids that events name. Any other object is a part of another, a backup, or the result of a lost reply.
        self.named = {event.physical_id for event in transcript.events if not is_link(event.type)}

    def held_by(self, stack):
        return [each for each in self.things.values() if each.holder is stack]

    def is_part(self, thing):
        return thing.id not in self.named and (thing.is_side_effect or thing.maker not in (MANUAL, None))

    def arrive(self, arrival):
        record, request = arrival.record, arrival.request
        if request is None or arrival.kind in _BOOKKEEPING or is_the_clouds(record):
            return
        id = id_of(arrival.kind, record)
        thing = self.things[id] = CloudObject(id, arrival.kind, arrival.time, request.global_id, record)
        thing.is_side_effect = thing.kind in _SIDE_EFFECTS and not request.path.endswith(thing.kind.replace("_", "-"))
        if maker := self.stacks.get(thing.maker):
            thing.is_of_snapshot = maker.is_busy and maker.action == "SNAPSHOT"
            thing.may_be_of_snapshot = thing.is_of_snapshot or thing.born < maker.snapshot_cut_at + IN_FLIGHT_S
        thing.hosts = {record.get("security_group_id")} - {None}
        if thing.kind in ("backups", "images") and (source := self.things.get(source_of(thing))):
            source.copied_at = thing.born
        siblings = self._by_request.setdefault(request.id, [])
        siblings.append(thing)
        for part in (each for each in siblings if each.is_side_effect):
            part.hosts |= {*_UUID.findall(request.path), *(each.id for each in siblings if not each.is_side_effect)}
        if thing.kind == "ports" and thing.is_side_effect and "router" in request.path:
            thing.hosts |= {entry["subnet_id"] for entry in record["fixed_ips"]}
        if thing.kind == "servers":  # A server's own ports may be created before the server.
            for id in self.things.keys() & _UUID.findall(str(record)):
                self.things[id].hosts |= {thing.id} if self.things[id].kind == "ports" else set()
        if thing.kind == "routers":  # A VPC is a network with a router of the same name.
            networks = (each for each in self.things.values() if each.kind == "networks" and each.maker == thing.maker)
            thing.hosts |= {each.id for each in networks if each.fields["name"] == record["name"]}

    def begin(self, event, request):
        """An operation begins. `request` is None for an automatic rollback."""
        stack, time = self.stacks.get(event.stack), event.time
        if stack is None or stack.root.id != event.stack_id:
            stack = self.stacks[event.stack] = Stack(event.stack, CloudObject(event.stack_id))
            self.things[event.stack_id] = stack.root
            self.all_stacks.append(stack)
        if stack.is_busy and stack.action == "SNAPSHOT":
            stack.snapshot_cut_at = time
        stack.action, stack.is_busy, stack.began = event.action, True, time
        stack.request = request or stack.request
        if event.action in ("ROLLBACK", "RESTORE"):
            stack.target = None
        elif request.verb == "up":
            self._state(stack, request, time)
        elif request.abandon:
            stack.is_abandoned = stack.left_links = True
            for thing in self.held_by(stack):
                self._keep(thing, time)
        return stack

    def _state(self, stack, request, time):
        if request.tags is not None:
            stack.root.restate({PROTECT} & set(request.tags), time)
        stack.is_abandoned = False
        if request.template:
            stack.target = request
            stack.sent.append(request)
        elif request.revision is not None or stack.target is None:
            # The transcript does not say which template this is, so assume that it lifted every safeguard.
            stack.target = None
            for thing in self.held_by(stack):
                thing.restate((), time)
        for thing in self.held_by(stack):
            self._restate(thing, time)
            if "/".join(thing.address) in request.forgets:
                self._keep(thing, time)
        stack.left_links |= bool(request.forgets)

    @staticmethod
    def _keep(thing, time):
        thing.restate({RETAIN}, time, may_lift=False)
        thing.may_stay = True

    def _restate(self, thing, time):
        target = thing.holder.target
        if target and (definition := definition_at(target, thing.address)):
            thing.restate(safeguards_in(definition), time)

    def confirm(self, look):
        """Update safeguards from what `show` gave, since a return to an earlier template restores its safeguards."""
        stack, shown = self.stacks[look.stack], look.shown
        if PROTECT in shown["tags"]:
            stack.root.restate({PROTECT}, look.time, may_lift=False)
        if stack.target is None and shown["status"] in ("ROLLBACK_COMPLETE", "RESTORE_COMPLETE", "UPDATE_COMPLETE"):
            stack.target = next((each for each in stack.sent if each.revision_name == shown["description"]), None)
            current = {each["physical_id"] for each in shown["resources"] if each["current"]}
            for thing in (each for each in self.held_by(stack) if each.id in current and stack.target):
                stated = safeguards_in(definition_at(stack.target, thing.address) or {})
                thing.restate(stated, look.time, may_lift=False)

    def _nested(self, stack, id, address):
        if id not in self.things:
            homes = (each for each in reversed(self.held_by(stack)) if not each.kind and each.address == address[:-1])
            thing = self.things[id] = CloudObject(id, home=next(homes, stack.root), name=address[-1])
            thing.holder = stack
        return self.things[id]

    def follow(self, event):
        """Apply an event of a resource or a nested stack.

        Returns the other stack that also holds its object, if any.
        """
        stack, address = self.stacks[event.stack], tuple(event.address.split("/"))
        if event.is_of_stack:
            self._nested(stack, event.stack_id, address)
            return None
        home, thing = self._nested(stack, event.stack_id, address[:-1]), self.things.get(event.physical_id)
        if event.status == "COMPLETE":
            home.troubled.discard(address[-1])
        elif event.status == "FAILED" or event.action != "DELETE":
            home.troubled.add(address[-1])
        if is_link(event.type):
            stack.left_links |= self._was_ever_retained(stack, address)
        if event.reason.startswith("Forgotten"):
            self._leave_ports(stack, address[-1])
            self._leave_containers(stack, address[-1])
        if thing is None or is_link(event.type) or (thing.is_gone and event.action != "DELETE"):
            return None
        if event.action == "DELETE" and thing.holder not in (stack, None):
            return None
        rival = thing.holder if thing.holder not in (stack, None) and not thing.holder.is_abandoned else None
        self._hold(stack, thing, home, event)
        return rival

    def _leave_ports(self, stack, name):
        """Let a forgotten server's ports stay. They are found by name, since the server may never have started."""
        for port in (each for each in self.things.values() if each.kind == "ports" and each.maker == stack.name):
            server, is_a_servers, _ = port.fields["name"].partition("-port-")
            port.may_stay |= bool(is_a_servers) and server.rstrip("rm") == name.rstrip("rm")

    def _leave_containers(self, stack, name):
        """Let the containers stay that a forgotten resource, or one inside it, made for its temporary URLs."""
        for each in (each for each in self.things.values() if each.kind == "containers" and each.maker == stack.name):
            made_for = each.fields["headers"].get("x-container-meta-calor-resource", "")
            each.may_stay |= name.rstrip("rm") in (step.rstrip("rm") for step in made_for.split("-"))

    def _hold(self, stack, thing, home, event):
        name, time = event.address.rpartition("/")[2], event.time
        has_moved = (thing.holder, thing.home, thing.name) != (stack, home, name)
        if thing.holder is not stack and (event.action == "ADOPT" or event.reason.startswith("Imported")):
            thing.guards, thing.is_kept, thing.served_at = {}, False, time
            thing.imported_at = None if stack.action == "ADOPT" else time
        thing.holder, thing.home, thing.name, thing.type = stack, home, name, event.type
        thing.is_being_updated = (event.action, event.status) == ("UPDATE", "IN_PROGRESS")
        is_first_use = thing.served_at is None and (event.action, event.status) == ("CREATE", "COMPLETE")
        if is_first_use:
            thing.served_at = time
        moved = [each for each in self.held_by(stack) if thing in each.lineage] if has_moved else [thing]
        for each in moved:
            if (has_moved or is_first_use) and stack.is_busy and event.action != "DELETE":
                self._restate(each, time)
            each.may_stay |= stack.is_abandoned or each.imported_at is not None
            each.may_stay |= self._was_ever_retained(stack, each.address)
        if event.action == "DELETE":
            thing.doomed_at = thing.doomed_at or time
            if event.status == "COMPLETE" and thing.kind:
                thing.may_stay |= any(each.may_stay for each in thing.lineage)
                thing.is_kept = thing.served_at is not None and self.retaining(thing, stack.began, time) is not None
                thing.holder = None

    @staticmethod
    def was_ever_stated(safeguard, stack, address):
        depths = range(1, len(address) + 1)
        stated = (definition_at(each, address[:depth], or_stand_in=True) for each in stack.sent for depth in depths)
        return any(safeguard in safeguards_in(each) for each in stated if each)

    def _was_ever_retained(self, stack, address):
        forgotten = (name for each in stack.sent for name in each.forgets)
        is_forgotten = any(f"{'/'.join(address)}/".startswith(f"{name}/") for name in forgotten)
        return is_forgotten or self.was_ever_stated(RETAIN, stack, address)

    def retaining(self, thing, began, time):
        """What retains an object: the object itself, or a nested stack around it that is deleted whole; else None."""
        stack = thing.holder
        for each in thing.lineage:
            is_dropped = stack.action == "DELETE" or (stack.target and not definition_at(stack.target, each.address))
            if RETAIN in each.guards and each.guards[RETAIN].binds(began, time) and (each is thing or is_dropped):
                return each
        return None
