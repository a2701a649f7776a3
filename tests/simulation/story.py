"""A story is one seeded run: random updates, cancels, signals, faults, crashes and freezes, on a virtual clock."""

import contextlib
import dataclasses
import json
import random

from calor.changes.errors import NoSuchResource
from calor.changes.pipeline import Pipeline
from calor.changes.policy import NATIVE
from calor.engine.intents import LANDING_S
from calor.template.values import reveal
from tests.simulation.cloud_snapshot import picture
from tests.simulation.designs import edited, random_design, render
from tests.simulation.harness import Server, empty
from tests.world import World

FAULTS = ("conflict", "throttle", "error", "error_after", "timeout", "lost_reply", "late", "expire_tokens")
# Weights for a stack's parts. Most stacks are small, so that more seeds fit in the same time and a crash more often
# hits a critical moment.
SHAPES = {
    ("signals",): 6,
    ("server",): 5,
    ("network",): 4,
    ("nesting",): 2,
    ("server", "signals"): 1,
    ("network", "server"): 1.5,
    ("network", "server", "nesting", "signals"): 0.5,
}


class Story:
    def __init__(self, store, seed):
        empty(store)
        self.chance, self.seed = random.Random(seed), seed
        self.world = World(None, seed, store=store)
        self.server, self.faults = Server(self.world), self.world.sandbox.faults
        self.design = random_design(self.chance, *self.chance.choices(list(SHAPES), SHAPES.values()))
        self.signals = {}  # the ids of the acknowledged signals, by the id of the handle's record

    def tell(self):
        """Run the story and return its events, which are always the same for one seed."""
        try:
            for _ in range(self.chance.choice([1, 2, 2, 3])):
                self.disturb()
            root_id = self.server.root().id
            if self.chance.random() < 0.6:
                self.finish(root_id)
            self.end()
            assert self.server.stale_writes == 0, "an owner wrote after it was taken over"
            return [(event.address, event.state, event.time) for event in self.server.store.events_of(root_id)]
        finally:
            self.server.close()
            self.world.close()

    def record(self, name):
        store = self.server.store
        return next(
            (r for r in store.where(store.records, stack_id=self.server.root().id, name=name) if r.is_current), None
        )

    def signal(self):
        if "signals" in self.design["parts"]:
            with contextlib.suppress(NoSuchResource):
                id = f"guest{sum(map(len, self.signals.values()))}"
                self.server.signal("handle", {"id": id})
                if handle := self.record("handle"):  # A rollback may just have deleted it.
                    self.signals.setdefault(handle.id, set()).add(id)

    def settle(self):
        for _ in range(40 if "signals" in self.design["parts"] else 0):
            self.server.pass_time(1)
            if not self.server.orchestrator.busy:
                break
            self.signal()
        self.server.settle()

    def calm(self):
        self.faults.clear()
        self.faults.rates = {}

    def disturb(self):
        """Send one update, and inject random faults, crashes, signals and cancels while it runs."""
        server, chance = self.server, self.chance
        self.faults.rates, self.design = {}, edited(self.design, chance)
        server.up(**render(self.design), rollback=chance.random() < 0.3)
        self.faults.rates = dict.fromkeys(chance.sample(FAULTS, chance.choice([0, 2, 4])), 0.03)
        if chance.random() < 0.1:
            self.faults.break_next(chance.choice(["servers", "volumes"]))
        if chance.random() < 0.15:
            server.pass_time(chance.choice([0, 0.3, 0.6]))
            server.freeze(chance.choice([1, LANDING_S + 10]))
        for _ in range(chance.randrange(3)):
            server.die_after(chance.randrange(25 * len(self.design["parts"])))
            server.disk_is_full = chance.random() < 0.1
            server.pass_time(chance.choice([0.01, 0.3, 1, 3]))
            server.disk_is_full = False
            self.signal()
        if chance.random() < 0.2:
            server.cancel(rollback=chance.random() < 0.5)
        if chance.random() < 0.6:
            self.settle()

    def finish(self, root_id):
        server = self.server
        self.calm()
        server.up(**render(self.design), rollback=False)
        server.die_after(self.chance.randrange(40 * len(self.design["parts"])))
        self.settle()
        if "went to status error" in server.root().reason.lower():
            # An injected build failure was under way when the update took over. The next update replaces that object.
            server.up(**render(self.design), rollback=False)
            self.settle()
        assert server.root().status == "COMPLETE", server.root().reason
        server.die_after(None)
        server.pass_time(LANDING_S + 40)
        if handle := self.record("handle"):
            heard = json.loads(reveal(self.record("listener").spec.metadata)["heard"])
            assert set(heard) == self.signals[handle.id]
        assert picture(self.world, root_id) == self.undisturbed()
        if self.chance.random() < 0.1:
            self.overtake_an_approved_plan()

    def undisturbed(self):
        fresh = World(None, self.seed + 1_000_000, store=self.world.installation.store)
        fresh.pipeline = Pipeline(dataclasses.replace(fresh.installation, is_unattended=True), fresh.cloud)
        try:
            stack = fresh.stack("fresh").up(**render(self.design))
            return picture(fresh, stack.id)
        finally:
            fresh.close()

    def overtake_an_approved_plan(self):
        server, run = self.server, self.world.run
        request, before = server.request(**render(self.design)), self.record("secret").physical_id
        approved = server.preview(request)
        run(server.orchestrator.mark_health(server.root(), "secret", True, ""))
        server.submit(request, NATIVE, approved)
        server.settle()
        assert self.record("secret").physical_id == before, "more was done than the plan showed"

    def end(self):
        server = self.server
        self.calm()
        server.down()
        server.die_after(self.chance.randrange(40 * len(self.design["parts"])))
        server.settle()
        assert server.root() is None, server.root().reason
        server.die_after(None)
        server.pass_time(LANDING_S + 40)
        assert self.world.added_objects() == []
