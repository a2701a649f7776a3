"""The real engine and store on a virtual clock, under random updates, cancels, faults and crashes."""

import random

import pytest

from calor.engine.intents import LANDING_S
from calor.template.diagnostics import TemplateError
from tests.simulation.designs import edited, random_design, render
from tests.simulation.harness import Server
from tests.simulation.picture import picture
from tests.simulation.seeds import seeds
from tests.world import World

FAULTS = ("conflict", "throttle", "error", "error_after", "timeout", "lost_reply", "late", "expire_tokens")


def disturb(server, chance, design):
    """One request, and some time in which anything may happen to it."""
    sandbox = server.world.sandbox
    sandbox.faults.rates = {}
    try:
        server.up(**render(design), rollback=chance.random() < 0.3)
    except TemplateError as error:
        raise AssertionError(f"a sound template was refused: {error}") from None
    sandbox.faults.rates = dict.fromkeys(chance.sample(FAULTS, chance.choice([0, 2, 4])), 0.02)
    if chance.random() < 0.1:
        sandbox.faults.break_next(chance.choice(["servers", "volumes"]))
    for _ in range(chance.randrange(4)):
        server.fuse = chance.randrange(120)
        server.disk_is_full = chance.random() < 0.1
        server.pass_time(chance.choice([0.01, 0.3, 1, 3]))
        server.disk_is_full = False
    if chance.random() < 0.2:
        server.cancel(rollback=chance.random() < 0.5)
    if chance.random() < 0.6:
        server.settle()


def simulate(folder, seed):
    chance, world = random.Random(seed), World(folder / "disturbed", seed)
    server, design = Server(world), random_design(chance)
    for _ in range(3):
        disturb(server, chance, design := edited(design, chance))
    root_id = server.root().id

    if chance.random() < 0.7:
        world.sandbox.faults.clear()
        world.sandbox.faults.rates = {}
        server.up(**render(design), rollback=False)
        server.fuse = chance.randrange(200)
        server.settle()
        assert server.root().status == "COMPLETE", server.root().reason
        server.pass_time(LANDING_S + 60)
        fresh = World(folder / "fresh", seed)
        assert picture(world, root_id) == picture(fresh, fresh.up(**render(design)).id)
        fresh.close()

    world.sandbox.faults.clear()
    world.sandbox.faults.rates = {}
    server.down()
    server.fuse = chance.randrange(200)
    server.settle()
    assert server.root() is None, server.root().reason
    server.fuse = None
    server.pass_time(LANDING_S + 60)
    assert world.added_objects() == []
    events = [(event.address, event.state, event.time) for event in server.store.events_of(root_id)]
    server.close()
    world.close()
    return events


@pytest.mark.parametrize("seed", seeds(20))
def test_a_disturbed_stack_ends_where_an_undisturbed_one_would(tmp_path, seed):
    assert simulate(tmp_path, seed), f"replay with CALOR_TEST_SEEDS={seed}"


def test_a_seed_replays_exactly(tmp_path):
    assert simulate(tmp_path / "first", 1) == simulate(tmp_path / "second", 1)
