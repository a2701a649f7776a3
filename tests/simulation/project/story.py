"""A story is one seeded simulation run: users of one project, their stacks, their manual changes, and faults."""

import asyncio
import random
from collections import Counter
from dataclasses import replace

from calor.sandbox import FAULT_KINDS
from tests.simulation.project.design import NOTES, Impossible
from tests.simulation.project.doors import CFN, HEAT, LOCAL, NATIVE, Command, LocalDoors, ServerDoors
from tests.simulation.project.generators import PROTECT, DesignGenerator
from tests.simulation.project.judge import Judge
from tests.simulation.project.leanings import leaning_for
from tests.simulation.project.ledger import id_of, is_link, is_the_clouds
from tests.simulation.project.manual_changes import ManualUser
from tests.simulation.project.system import System
from tests.simulation.project.template_facts import SNAPSHOT
from tests.simulation.project.themes import THEMES
from tests.simulation.project.transcript import Look, Request

_MOST_STACKS = 3
_LONGEST_WORK_S = 8000
# How each kind of object is written in a template that imports it.
_IMPORTS = {
    "volumes": lambda found: ("OS::Cinder::Volume", {"size": found["size"]}),
    "networks": lambda found: ("OS::Neutron::Net", {}),
    "subnets": lambda found: ("OS::Neutron::Subnet", {"network": found["network_id"], "cidr": found["cidr"]}),
    "ports": lambda found: ("OS::Neutron::Port", {"network": found["network_id"]}),
    "security_groups": lambda found: ("OS::Neutron::SecurityGroup", {}),
    "servers": lambda found: (
        "OS::Nova::Server",
        {"image": "cirros", "flavor": "m1.tiny", "networks": [{"allocate_network": "none"}]},
    ),
}


class Story:
    def __init__(self, store, folder, seed, profile=None):
        chance = self.chance = random.Random(seed)
        self.has_server, is_admin = chance.random() < 0.78, chance.random() < 0.08
        self.system = system = System(store, folder, seed, "admin" if is_admin else "demo", profile)
        self.transcript, self.sandbox = system.transcript, system.sandbox
        self.theme = chance.choice(list(THEMES.values()))
        leaning = leaning_for(profile)
        favourites = leaning.types if leaning.types and chance.random() < 0.4 else self.theme.types
        self.person, self.generator = (
            ManualUser(system, chance),
            DesignGenerator(chance, is_admin, self.has_server, favourites, leaning),
        )
        self.doors = ServerDoors(system, self.person) if self.has_server else LocalDoors(system)
        self.shown, self.designs = {}, {}  # each stack as it was last seen, and each template's design, by name
        self.names, self.exports, self.saved, self.faults, self.tally = [], [], [], [], Counter()
        self._users, self._prompts = {}, []  # the requests under way, and the prompts at which some of them wait
        self._unseen = {}  # the stacks that have changed since they were last seen at rest

    def tell(self):
        """Run the story. Violations end up in `faults`, and counts of what happened in `tally`."""
        try:
            self.system.loop.run_until_complete(self._tell())
        except AssertionError as error:
            self.system.catch_up()
            self.faults = [str(error)]
        finally:
            self.system.close()
        for request in self.transcript.requests:
            self.tally["asked", request.label] += 1
            if request.event_id or request.outcome == "acknowledged":
                self.tally.update([("accepted", request.label), ("door", request.door)])
        return self

    async def _tell(self):
        chance = self.chance
        await self.doors.keep_up()
        self._send(self._create())
        await self._settle()
        for _ in range(chance.randrange(4, 11)):
            self._inject_faults()
            await self._step()
            if chance.random() < 0.62:
                await self._settle()
            else:
                await asyncio.sleep(chance.choice([0.02, 0.3, 0.7, 1.2, 2]))
                await self._look()
            if self._prompts and chance.random() < 0.6:
                self._prompts.pop(0).set()
                await (self._settle() if chance.random() < 0.7 else asyncio.sleep(0.3))
        await self._end()

    def _note(self, kind, text):
        self.tally["happened", kind] += 1
        self.system.remark(text)

    def _inject_faults(self):
        chance, faults = self.chance, self.sandbox.faults
        faults.rates = dict.fromkeys(chance.sample(FAULT_KINDS, 3), 0.03) if chance.random() < 0.15 else {}
        if faults.rates:
            self._note("cloud faults", f"the cloud has faults: {', '.join(faults.rates)}")
        if chance.random() < self.theme.failed_builds:
            faults.break_next(kind := chance.choice(["servers", "servers", "volumes", "snapshots"]))
            self._note("failed builds", f"the next of the {kind} will fail")
        if chance.random() < 0.05:
            self.sandbox.set_hosts(count := chance.choice([0, 1, 1, 3]))
            self._note("hosts changed", f"the cloud has {count} hosts")

    async def _step(self):
        chance = self.chance
        if chance.random() < (0.4 if self._prompts else self.theme.meddling):
            return await self._meddle()
        if (request := await self._draw()) is None:
            return None
        self._send(request)
        if chance.random() < self.theme.races and (rival := await self._draw(request.stack)):
            self._note("races", "the next request races with the last")
            self._send(rival, delay_s=chance.choice([0, 0, 0.01, 0.1]))
        if chance.random() < self.theme.interruptions:
            await asyncio.sleep(chance.choice([0.001, 0.1, 0.3, 0.6, 1]))
            self._interrupt(request)
        return None

    def _interrupt(self, request):
        chance, processes, name = self.chance, self.system.processes, request.stack
        way = chance.choice(["crash", "crash", "kill", *["cancel"] * (4 * (request.verb == "up"))])
        process = chance.choice(processes) if processes else None
        if way == "cancel" and self.has_server:
            door = chance.choice([HEAT, HEAT, CFN])
            self._send(Request(name, "cancel", "cancel", door, rollback=door == CFN or chance.random() < 0.4))
        elif way == "cancel" and isinstance(process, Command) and process.change:
            self._note("Ctrl-C", f"{process} gets Ctrl-C")
            process.change.cancel()
        elif way == "kill" and process:
            self.tally["happened", "kills"] += 1
            process.die("is killed")
        elif process:
            self.tally["happened", "crashes"] += 1
            process.fuse = chance.randrange(60)

    def _send(self, request, delay_s=0):
        """Send a request in the background. Its user may wait at the confirmation prompt while the story goes on."""
        answered = asyncio.Event()

        async def prompt():
            self._note("waits at the prompt", f"the {request.label} of {request.stack} waits at the prompt")
            self._prompts.append(answered)
            await answered.wait()

        async def ask():
            await asyncio.sleep(delay_s)
            began = self.system.now()
            was_busy = self.doors.is_busy

            def is_contested():
                others = (each for each in self.transcript.requests if each is not request)
                return was_busy or any(
                    each.stack == request.stack and (each.sent_at or 0) > began - 1 for each in others
                )

            await self.doors.ask(request, prompt if waits else None, is_contested)

        waits = request.door in (NATIVE, LOCAL) and not request.saved and self.chance.random() < 0.22
        waits = waits and request.label not in ("create", "last delete")
        request.asked_at = self.system.now()
        self.transcript.requests.append(request)
        self._users[asyncio.create_task(ask())] = answered

    async def _settle(self):
        """Wait until nothing is running, except for the users who wait at a prompt."""
        deadline, pause_s = self.system.loop.time() + _LONGEST_WORK_S, 0.25
        while True:
            await asyncio.sleep(pause_s)
            await self.doors.keep_up()
            for task in [each for each in self._users if each.done()]:
                del self._users[task]
                task.result()
            if not self.doors.is_busy and all(each in self._prompts for each in self._users.values()):
                return await self._look(is_at_rest=True)
            pause_s *= 1.2
            assert self.system.loop.time() < deadline, "the work never ended"

    async def _look(self, is_at_rest=False):
        now, changed = self.system.now, self.system.catch_up()
        self._unseen |= dict.fromkeys(changed)
        was_detached = any(each.how == "detached" for each in self.transcript.losses)
        for name in list(self._unseen):
            began = now()
            shown = await self.doors.show(name)
            devices, running = None, frozenset()
            if is_at_rest and not self.doors.is_busy:
                inventory = self.sandbox.inventory() if was_detached else {"ports": (), "servers": ()}
                devices = {port["id"]: port["device_id"] for port in inventory["ports"]}
                running = frozenset(each["id"] for each in inventory["servers"] if each["status"] == "ACTIVE")
                del self._unseen[name]
            self.transcript.looks.append(Look(began, now(), name, shown, devices, running))
            if shown:
                self.shown[name] = shown
            else:
                self.shown.pop(name, None)

    def _objects(self, kinds=None):
        """The (kind, id) of each object that has been created and not deleted so far."""
        lost = {each.id for each in self.transcript.losses if each.how == "deleted"}
        arrivals = (each for each in self.transcript.arrivals if not is_the_clouds(each.record))
        found = ((each.kind, each.record) for each in arrivals if each.kind in (kinds or _MEDDLED))
        return [(kind, id_of(kind, record)) for kind, record in found if id_of(kind, record) not in lost]

    def _held(self, *names):
        return {each["physical_id"] for name in names if name in self.shown for each in self.shown[name]["resources"]}

    def _others(self, name):
        """A function that lists, by kind, the objects of other stacks, for this stack's templates to refer to."""
        held = self._held(*self.shown.keys() - {name})
        return lambda kind: [id for _, id in self._objects([kind]) if id in held]

    async def _meddle(self):
        held = self._held(*self.shown)
        if found := [(kind, id) for kind, id in self._objects() if id in held]:
            [(kind, id)] = self.chance.choices(found, [_MEDDLED[kind] for kind, _ in found])
            if words := await self.person.meddle(kind, id):
                self._note(f"by hand: {words}", f"by hand: {words} ({kind[:-1]} {id})")

    async def _draw(self, name=None):
        """A random request that makes some sense for the stacks as they were last seen."""
        chance = self.chance
        for _ in range(10):
            stack = self.shown.get(name) or (chance.choice(list(self.shown.values())) if self.shown else None)
            ways = self._ways(stack, is_rival=name is not None) if stack else {self._new: 1, self._adopt: 2}
            [way] = chance.choices(list(ways), ways.values())
            try:
                if request := await way(stack):
                    return request
            except Impossible:
                continue
        return None

    def _ways(self, stack, is_rival):
        state, types = stack["status"], [each["type"] for each in stack["resources"]]
        ways = {self._update: 24, self._existing: 16 if is_rival else 4, self._refresh: 4, self._move: 3}
        ways |= {self._import: 4, self._forget: 3, self._roll_back: 3, self._delete: 5, self._save: 4}
        ways |= {self._new: 12 * (len(self.shown) < _MOST_STACKS), self._apply_saved: 25 * bool(self.saved)}
        if self.has_server:
            has_snapshot = any(each.verb == "snapshot" and each.stack == stack["name"] for each in self._begun())
            ways |= {self._snapshot: 6, self._restore: 25 * has_snapshot, self._act: 5, self._mark: 3}
            ways |= {self._signal: 22 * any(type.endswith("ScalingPolicy") for type in types)}
            ways |= {self._adopt: 20 if self.exports else 2}
        if state.startswith("SUSPEND"):
            ways[self._act] = 80
        if state == "RESTORE_COMPLETE":
            ways[self._existing] = 40
        factors = self.theme.steps
        return {way: n * factors.get(way.__name__[1:].replace("_", " "), 1) for way, n in ways.items()}

    def _begun(self):
        return [each for each in self.transcript.requests if each.event_id]

    def _door(self, *doors):
        return self.chance.choice(doors) if self.has_server else LOCAL

    def _design_of(self, stack):
        return self.designs[stack["description"]]

    def _stating(self, name, label, design, doors=(HEAT, HEAT, NATIVE, NATIVE, CFN), **details):
        """A create or update request that sends a design's template, with random options."""
        chance, revision = self.chance, f"revision {len(self.designs)}"
        if (
            label in ("create", "update", "move", "import", "forget")
            and chance.random() < (0.22, 0.1)[label == "create"]
        ):
            design = self.generator.doomed(design)
        self.designs[revision] = design
        template, files = design.render(revision)
        request = Request(name, "up", label, self._door(*doors), template, files, self._some_notes(), **details)
        request.rollback = chance.choice([None, True, True, False])
        if request.door == CFN and files:
            request.door = HEAT
        if request.door != CFN and chance.random() < 0.1:
            request.tags = chance.choice([[PROTECT], [PROTECT], []])
        return self._waiving(request)

    def _waiving(self, request):
        chance = self.chance
        if request.door in (NATIVE, LOCAL):
            names = [each["address"] for each in self.shown.get(request.stack, {}).get("resources", ())]
            request.unprotect = [chance.choice(["/", *names])] if chance.random() < 0.2 else []
            request.ignore = ["in-use"] if chance.random() < 0.3 else []
        return request

    def _some_notes(self):
        return {self.chance.choice(NOTES): f"request {len(self.transcript.requests)}"}

    def _new_name(self):
        self.names.append(f"stack{len(self.names)}")
        return self.names[-1]

    def _create(self):
        name = self._new_name()
        return self._stating(name, "create", self.generator.fresh(self._others(name)))

    async def _new(self, stack):
        return self._create()

    async def _update(self, stack, **details):
        design = self.generator.edited(self._design_of(stack), self._others(stack["name"]))
        return self._stating(stack["name"], "update", design, **details)

    async def _move(self, stack):
        return self._stating(stack["name"], "move", self.generator.moved(self._design_of(stack), lambda kind: []))

    def _amending(self, stack, label, doors=(HEAT, NATIVE), **details):
        return self._waiving(Request(stack["name"], "up", label, self._door(*doors), existing=True, **details))

    async def _existing(self, stack):
        tags = self.chance.choice([None, None, None, [PROTECT], []])
        return self._amending(stack, "--existing", notes=self._some_notes(), tags=tags)

    async def _refresh(self, stack):
        return self._amending(stack, "refresh", converge=True)

    async def _roll_back(self, stack):
        return self._amending(stack, "manual rollback", [NATIVE], revision=self.chance.choice([0, 0, 1, 2]))

    async def _import(self, stack):
        """Import an object: usually one that no stack holds, and sometimes another stack's."""
        held = self._held(*self.shown) if self.chance.random() < 0.75 else set()
        found = [(kind, id) for kind, id in self._objects(_IMPORTS) if id not in held]
        kind, id = (
            self.chance.choice(found) if found and self.chance.random() < 0.6 else await self.person.make_something()
        )
        for record in (each for each in self.sandbox.inventory()[kind] if each["id"] == id):
            design, name = self.generator.with_part(self._design_of(stack), *_IMPORTS[kind](record))
            return self._stating(stack["name"], "import", design, [NATIVE], imports={name: id})
        return None

    async def _forget(self, stack):
        design = self.generator.sound(self._design_of(stack))
        parts = [each for each in design.parts.values() if not (design.is_in_group(each.home) or is_link(each.type))]
        if not parts:
            return None
        part = self.chance.choice(parts)
        address = design.address(part)
        design.remove(part)
        return self._stating(stack["name"], "forget", design, [NATIVE], forgets=[address])

    async def _save(self, stack):
        request = await self._update(stack, doors=[NATIVE])
        if plan := await self.doors.save_plan(request):
            now = self.system.now()
            self.saved.append(replace(request, label="saved plan", saved=plan, plan=plan, planned_at=now))
        return await self._apply_saved(stack) if plan and self.chance.random() < 0.5 else None

    async def _apply_saved(self, stack):
        """Apply a saved plan. It is sometimes kept, to be applied again later."""
        return replace(self.saved.pop() if self.chance.random() < 0.7 else self.saved[-1])

    async def _delete(self, stack):
        [label] = self.chance.choices(["delete", "forced delete", "abandon"], [5, 2, 3])
        doors = {"delete": [HEAT, CFN, NATIVE], "forced delete": [NATIVE], "abandon": [HEAT, HEAT, NATIVE]}[label]
        request = Request(stack["name"], "down", label, self._door(*doors))
        request.force, request.abandon = label == "forced delete", label == "abandon"
        if request.abandon and request.door == HEAT:
            self.exports.append(request)
        return self._waiving(request)

    async def _adopt(self, stack):
        """Adopt an abandoned stack's data, or the export of a stack that still holds its objects."""
        if self.exports and self.exports[-1].reply:
            data = (self.exports.pop() if self.chance.random() < 0.8 else self.exports[-1]).reply
        elif not (stack and self.has_server and (data := await self._read(stack, "/export"))):
            return None
        template = data["template"]
        files = self.designs[template["description"]].render("")[1]
        request = Request(self._new_name(), "up", "adopt", HEAT, template, files, adopt=data)
        request.rollback = self.chance.random() < 0.5
        return request

    async def _read(self, stack, path):
        return await self.doors.read(Request(stack["name"], "", ""), path)

    async def _snapshot(self, stack):
        return Request(stack["name"], "snapshot", "snapshot", HEAT)

    async def _restore(self, stack):
        if not (snapshots := (await self._read(stack, "/snapshots") or {}).get("snapshots")):
            return None
        verb = "restore" if self.chance.random() < 0.9 else "drop snapshot"
        return Request(stack["name"], verb, verb, HEAT, snapshot=self.chance.choice(snapshots))

    async def _act(self, stack):
        verb = "resume" if stack["status"].startswith("SUSPEND") else self.chance.choice(["suspend", "check"])
        return Request(stack["name"], verb, verb, HEAT)

    def _message(self, stack, verb, label, ending=""):
        names = [each["address"] for each in stack["resources"] if each["type"].endswith(ending)]
        names = [name for name in names if "/" not in name]
        return Request(stack["name"], verb, label, HEAT, resource=self.chance.choice(names)) if names else None

    async def _signal(self, stack):
        return self._message(stack, "signal", "signal", "ScalingPolicy")

    async def _mark(self, stack):
        return self._message(stack, "mark", "health mark")

    async def _end(self):
        """Stop injecting faults, delete every stack, and judge the transcript."""
        self.sandbox.faults.clear()
        self.sandbox.set_hosts(3)
        await self._settle()
        while self._prompts:
            self._prompts.pop().set()
            await self._settle()
        for process in self.system.processes:
            process.fuse = None
        for attempt in range(6):
            if attempt >= 2 and self.shown:
                await self._clear_the_way(attempt)
            for name in reversed(list(self.shown)):
                door = self._door(HEAT, CFN, NATIVE) if attempt == 0 else self._door(NATIVE)
                request = Request(name, "down", "last delete", door)
                if door in (NATIVE, LOCAL):
                    request.unprotect = ["/"] if attempt or self.chance.random() < 0.7 else []
                    request.ignore = ["in-use"] if attempt > 2 else []
                self._send(request)
                await self._settle()
        # Give the sweeper time to delete what requests with lost replies created.
        has_lost_replies = self.sandbox.faults.injected or self.sandbox.profile.has_gateway
        await asyncio.sleep(63 * bool(has_lost_replies) + 2 * self.sandbox.profile.slowness)
        self.system.catch_up()
        judge = Judge(self.transcript)
        self.faults, self.tally = judge.faults, self.tally + judge.tally
        if self.shown:
            self.faults += [f"cannot be deleted: {name}: {shown['reason']}" for name, shown in self.shown.items()]
        else:
            self.faults += judge.leftovers(self.sandbox.inventory())

    async def _clear_the_way(self, attempt):
        self._note("clearing by hand", "by hand: all that no stack keeps is deleted")
        judge, inventory = Judge(self.transcript), self.sandbox.inventory()
        judge.note_devices(inventory)
        # A retained object may block the deletion of another, as a subnet blocks its network's.
        await self.person.clear_away(lambda id: judge.is_the_users(id) or (attempt > 2 and judge.is_to_stay(id)))
        # calor will not delete an object with the policy Snapshot if it cannot take a copy of it, so the user must.
        if attempt > 2:
            uncopied = [each for each in inventory["servers"] if each["status"] in ("ERROR", "SHELVED_OFFLOADED")]
            uncopied += [] if self.sandbox.profile.has_backups else inventory["volumes"]
            for thing in (judge.ledger.things[each["id"]] for each in uncopied):
                is_stated = thing.holder and judge.ledger.was_ever_stated(SNAPSHOT, thing.holder, thing.address)
                if is_stated or SNAPSHOT in thing.guards:
                    self.person.delete(thing.kind, thing.id)
            # A retained router interface holds its port, which may be a resource that is to be deleted.
            for port in inventory["ports"]:
                if (thing := judge.ledger.things.get(port["id"])) and thing.holder and thing.holder.left_links:
                    self.person.free("ports", port)
                elif thing and thing.imported_at and not thing.holder:  # Given back, it must outlast its server.
                    self.person.detach_port(port)
            # An older Nova cannot spare a volume that would go with its server, so calor leaves that server.
            if self.sandbox.profile.compute_version < 85:
                for server in inventory["servers"]:
                    self.person.rescue_volumes(server, or_delete=attempt > 3)
        await self.person.wait(2)
        self.system.catch_up()


# The kinds of object that people change manually, with their weights.
_MEDDLED = {"servers": 5, "networks": 5, "security_groups": 5, "volumes": 2, "pools": 2, "ports": 1, "subnets": 0.5}
