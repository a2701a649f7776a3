"""The long poll with which pages follow the server."""

import asyncio
import dataclasses
import json

import pytest

from calor.service import watching
from tests.following.native import Native, one_step, step
from tests.internals import Limits, StoreError
from tests.world import attr, hot, ref, resource

GROUP = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, resource={"type": "OS::Heat::None"})
GROW = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1, "auto_scaling_group_id": ref("group")}
BUSY = hot(
    {
        "it": step(),
        "group": GROUP,
        "grow": resource("OS::Heat::ScalingPolicy", **GROW),
        "handle": resource("OS::Heat::WaitConditionHandle"),
    },
    outputs={"size": {"value": attr("group", "current_size")}},
)


def stamp(calor, **query):
    return calor.call("GET", "/watch", **query)["stamp"]


def poll(calor, leaves=None, account=None, **query):
    """A poll that is waiting."""
    query |= {"seen": stamp(calor, account=account, **query)}
    task = calor.world.loop.create_task(calor.send("GET", "/watch", leaves=leaves, account=account, **query))
    calor.pass_time(0.5)
    return task


def remember(calor):
    record = next(each for each in calor.store.load(calor.root().id).records.values() if each.name == "handle")
    calor.world.run(calor.orchestrator.remember(calor.root(), record, {"note": "adds no event"}))


CHANGES = {
    "an update": lambda calor: calor.up(BUSY),
    "a deletion": lambda calor: calor.down(),
    "scaling": lambda calor: calor.signal("grow"),
    "a signal": lambda calor: calor.signal("handle", {"status": "SUCCESS", "data": "x"}),
    "a health mark": lambda calor: calor.steer("mark-unhealthy", address="it"),
    "a record's notes": remember,
    "a nested stack's check": lambda calor: calor.world.run(
        calor.http("POST", f"{calor.nested_path('group')}/actions", {"check": None})
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_poll_of_a_stack_ends_with_any_change_to_it(calor, change):
    calor.done(BUSY)
    before, waiting = stamp(calor, stack="s"), poll(calor, stack="s")
    assert not waiting.done()

    CHANGES[change](calor)
    calor.pass_time(1)

    assert waiting.result()[1]["stamp"] != before


def test_a_poll_ends_unchanged_after_its_wait_whatever_other_stacks_and_projects_do(calor):
    calor.done(one_step())
    before, waiting, elsewhere = (
        stamp(calor, stack="s"),
        poll(calor, stack="s"),
        poll(calor, account="alt_demo", stack="t"),
    )

    calor.done(one_step(), name="t")
    calor.pass_time(6)
    assert not waiting.done() and not elsewhere.done()
    calor.pass_time(4)

    assert waiting.result() == (200, {"stamp": before})
    assert stamp(calor, stack=calor.root().id) == before != stamp(calor, stack="s", account="alt_demo")


def test_a_missing_stack_is_watched_until_it_exists(calor):
    waiting = poll(calor, stack="s")

    calor.begin(one_step())

    assert waiting.result()[0] == 200


def test_the_lists_stamp_changes_with_the_list_and_not_with_each_step(calor):
    seen = {}

    def look():
        before, listed = stamp(calor), json.dumps(calor.call("GET", "/stacks"))
        if stamp(calor) == before:
            assert seen.setdefault(before, listed) == listed

    look()
    chain = {f"r{n}": step(seconds=1) | {"depends_on": [f"r{n - 1}"] * bool(n)} for n in range(5)}
    for template in (hot(chain), hot(chain | {"bad": step(seconds=1, fail=True)})):
        calor.up(template, rollback=True, tags=["a"])
        while calor.orchestrator.busy:
            look()
            calor.pass_time(0.5)
        look()

    assert 4 <= len(seen) == len(set(seen.values())) <= 6


def test_all_polls_share_each_read_and_none_is_made_without_a_poll(calor, monkeypatch):
    reads, read = [], watching.read_stamps
    monkeypatch.setattr(watching, "read_stamps", lambda store, topics: reads.append(topics) or read(store, topics))
    polls = [poll(calor, stack=f"s{n}", wait=5) for n in range(4)] + [poll(calor, wait=5)]
    reads.clear()

    calor.pass_time(1)
    assert 2 <= len(reads) <= 4 and len(reads[0]) == 5
    calor.pass_time(6)
    reads.clear()
    calor.pass_time(5)

    assert all(each.done() for each in polls) and not reads


def test_a_database_that_cannot_be_read_is_an_error(calor, monkeypatch):
    waiting = poll(calor)

    def broken(writes=False):
        raise StoreError("The state could not be read: disk I/O error")

    monkeypatch.setattr(calor.store, "transaction", broken)
    monkeypatch.setattr(calor.process.installation.store, "transaction", broken)
    calor.pass_time(1)

    assert waiting.result()[0] == 503


def test_a_database_that_hangs_is_an_error(calor, monkeypatch):
    waiting = poll(calor, wait=2)

    monkeypatch.setattr(type(calor.world.runtime), "blocking", lambda self, work: asyncio.sleep(1000))
    calor.pass_time(6)

    assert waiting.result()[0] == 503


@pytest.fixture
def limited(world, sandbox):
    def start(**limits):
        world.installation = dataclasses.replace(world.installation, limits=Limits(**limits))
        started.append(Native(world))
        return started[0]

    started = []
    yield start
    started[0].close()


def test_polls_are_limited_for_each_project_and_in_all_and_one_that_leaves_frees_its_place(limited):
    calor, leaves = limited(project_watchers=2, watchers=3), asyncio.Event()
    poll(calor, leaves), poll(calor)

    assert "`project_watchers`" in calor.call("GET", "/watch", expect=429, seen="x")["message"]
    assert not poll(calor, account="alt_demo").done()
    assert "`watchers`" in calor.call("GET", "/watch", expect=429, seen="x", account="alt_demo")["message"]
    leaves.set()
    calor.pass_time(0.1)
    assert not poll(calor).done()


def test_polls_do_not_use_up_the_projects_rate(limited):
    calor = limited(requests_per_s=0.001, request_burst=2)
    seen = stamp(calor)

    assert {stamp(calor, seen=seen, wait=1) for _ in range(5)} == {seen}
    calor.call("GET", "/stacks")
    calor.call("GET", "/stacks", expect=429)


@pytest.mark.parametrize("query", [{"wait": "31"}, {"wait": "-1"}, {"wait": "soon"}, {"stack": "s" * 256}])
def test_a_bad_query_is_refused_by_name(calor, query):
    assert f"'{next(iter(query))}'" in calor.call("GET", "/watch", expect=400, seen="x", **query)["message"]
