"""The critical path and the gaps account for all of an operation's time. A failing test's name has its seed."""

import contextlib
import itertools
import logging
import random

import pytest

from calor.changes.errors import Refused
from calor.service.reports import REPORTS
from calor.service.reports.subject import Subject
from calor.service.reports.waits import waits_of
from tests.internals import Store
from tests.service.reports.support import ask, group, work
from tests.simulation.harness import Server, empty
from tests.simulation.seeds import seeds
from tests.simulation.story import Story
from tests.world import World, hot, resource

SMALL_S = 0.5
PAUSE_S = 7
DOWN_S = 40
HOOKS = ("pre-create", "post-create", "pre-update", "post-update", "pre-delete", "post-delete")


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store.in_folder(tmp_path_factory.mktemp("timelines"))
    yield store
    store.close()


@pytest.fixture(autouse=True)
def _expected_errors_are_not_logged(caplog):
    caplog.set_level(logging.CRITICAL, "calor.drivers")


def timelines(world, root):
    def timeline(**query):
        return world.run(REPORTS["timeline"](Subject(world.installation, root, None, query)))

    return [timeline(operation=each["id"]) for each in timeline()["operations"]]


def require_accounted_for(timeline):
    story = "\n".join(
        str(list(each.values())) for each in (timeline["operation"], *timeline["steps"], *timeline["gaps"])
    )
    total_s = timeline["operation"]["elapsed_s"]
    path = [
        step | {"end_s": total_s if step["end_s"] is None else step["end_s"]}
        for step in timeline["steps"]
        if step["critical"]
    ]

    def holds(outer, inner):
        is_within = outer["start_s"] <= inner["start_s"] and inner["end_s"] <= outer["end_s"]
        return outer["nested"] and is_within and inner["address"].startswith(outer["address"] + "/")

    innermost = [step for step in path if not any(holds(step, other) for other in path)]
    for earlier, later in itertools.pairwise(innermost):
        assert earlier["end_s"] <= later["start_s"], story
    spans = sorted((each["start_s"], each["end_s"]) for each in (*innermost, *timeline["gaps"]))
    assert [0, *(end for _, end in spans)] == [*(start for start, _ in spans), total_s], story
    assert all(gap["cause"] or gap["end_s"] - gap["start_s"] <= SMALL_S for gap in timeline["gaps"]), story


class TimedStory(Story):
    def end(self):
        root = self.server.root()
        super().end()
        self.timelines = timelines(self.world, root)


@pytest.mark.parametrize("seed", seeds(20, quick=3))
def test_the_time_of_a_stack_in_a_faulty_cloud_is_accounted_for(store, seed):
    story = TimedStory(store, seed)
    story.tell()

    assert len(story.timelines) > 1
    for timeline in story.timelines:
        require_accounted_for(timeline)


class Designer:
    """Makes versions of one random stack, whose steps take known times."""

    def __init__(self, seed):
        self.seed, self.chance = seed, random.Random(seed)

    def request(self, version):
        files = {}
        template = self.template("main", version, files, depth=0)
        hooked = random.Random(self.seed).sample(sorted(template["resources"]), self.seed % 2)
        hooks = {name: {"hooks": self.chance.choice(HOOKS)} for name in hooked}
        return {"template": template, "files": files, "environment": {"resource_registry": {"resources": hooks}}}

    def template(self, name, version, files, depth):
        resources = {}
        for number in range(5 - depth):
            fixed = random.Random(f"{self.seed} {name} {number}")  # what all versions agree on
            needs = [each for each in sorted(resources) if self.chance.random() < 0.35]
            made = self.resource(f"{name}{number}", version, files, depth, fixed)
            if not number or self.chance.random() < 0.85:
                resources[f"r{number}"] = made | {"depends_on": needs}
        return hot(resources)

    def resource(self, name, version, files, depth, fixed):
        kind = fixed.choice(["work"] * 4 + ["string", "group"] + ["nested"] * (depth < 2))
        value = str(self.chance.choice([0, version, version]))
        step = work(fixed.choice([0, 1, 2, 6, 11]), value=value, update_replace=fixed.random() < 0.4)
        if kind == "string":
            return resource("OS::Heat::RandomString", salt=value)
        if kind == "nested":
            files[f"{name}.yaml"] = self.template(name, version, files, depth + 1)
            return resource(f"{name}.yaml")
        if kind == "group":
            batches = {"max_batch_size": fixed.choice([1, 2]), "pause_time": fixed.choice([0, PAUSE_S])}
            policy = dict.fromkeys(
                fixed.sample(["batch_create", "rolling_update"], fixed.choice([0, 1, 2, 2])), batches
            )
            return group(self.chance.choice([2, 3]), step, update_policy=policy)
        step["properties"]["fail"] = self.chance.random() < 0.04
        return step


def follow(server, chance):
    """Let the work end, clearing each hook after a while. Return how often the server was down."""
    outages = 0
    while server.orchestrator.busy:
        server.pass_time(chance.choice([0.03, 1, 4, 9]))
        if chance.random() < 0.1 and server.orchestrator.busy:
            server.kill()
            server.world.sleep(DOWN_S)
            server.start()
            outages += 1
        elif root := server.root():
            for wait in waits_of(server.world.installation, root):
                if wait["hook"]:
                    with contextlib.suppress(Refused):  # Another step may fail at this very moment.
                        server.signal(wait["address"], {"unset_hook": wait["hook"]})
            if chance.random() < 0.1:
                require_accounted_for(timelines(server.world, root)[-1])
    return outages


@pytest.mark.parametrize("seed", seeds(40, quick=4))
def test_the_time_of_groups_hooks_rollbacks_and_restarts_is_accounted_for(store, seed):
    empty(store)
    world, designer = World(None, seed, store=store), Designer(seed)
    server, chance, outages = Server(world), designer.chance, 0
    try:
        for version in range(3):
            server.up(**designer.request(version), rollback=chance.random() < 0.5)
            outages += follow(server, chance)
        root = server.root()
        server.down()
        outages += follow(server, chance)
        found = timelines(world, root)
    finally:
        server.close()
        world.close()

    for timeline in found:
        require_accounted_for(timeline)
    # Nothing else takes any time here, so a gap with another cause would be a step that the path missed.
    long = [gap for each in found for gap in each["gaps"] if gap["end_s"] - gap["start_s"] > SMALL_S]
    down = [gap for gap in long if gap["cause"] != "a pause between batches"]
    assert {gap["cause"] for gap in down} <= {"calor was not running", "waiting for calor to begin"}
    assert bool(outages) >= bool(down)


def test_a_slow_update_is_the_path_beside_an_instant_replacement(world, sandbox):
    def template(value):
        return hot({"slow": work(6, value=value), "word": resource("OS::Heat::RandomString", salt=value)})

    timeline = ask(world.up(template("1")).up(template("2")), "timeline")

    assert [(step["address"], step["action"]) for step in timeline["steps"] if step["critical"]] == [
        ("slow", "UPDATE"),
        ("word", "DELETE"),
    ]
    assert timeline["gaps"] == []
