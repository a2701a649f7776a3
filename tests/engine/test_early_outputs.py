"""Outputs have their values while the operation still runs."""

import pytest

from tests.simulation.harness import Server
from tests.template.support import giving, holding
from tests.world import attr, resource


@pytest.fixture
def server(world, sandbox):
    server = Server(world)
    yield server
    server.close()


def slow(value="late", **more):
    return resource("OS::Heat::TestResource", value=value, wait_secs=60, **more)


def outputs(server):
    assert server.root().status == "IN_PROGRESS"
    return {name: each["value"] for name, each in server.store.load(server.root().id).root.outputs.items()}


def final(server):
    server.settle()
    root = server.store.load(server.root().id).root
    return root.state, {name: each["value"] for name, each in root.outputs.items()}


def template(word, **more):
    resources = {"quick": holding(word), "slow": slow(word, **more)}
    return giving(resources, fixed=word, quick=attr("quick", "value"), slow=attr("slow", "output"))


def test_an_output_appears_once_what_it_reads_is_done(server):
    server.up(template("one"))
    server.pass_time(5)
    assert outputs(server) == {"fixed": "one", "quick": "one", "slow": None}
    server.settle()

    server.up(template("two"))
    server.pass_time(5)

    assert outputs(server) == {"fixed": "two", "quick": "two", "slow": "one"}
    assert final(server) == ("UPDATE_COMPLETE", {"fixed": "two", "quick": "two", "slow": "two"})


@pytest.mark.slow
def test_outputs_reach_the_root_through_unfinished_stacks_and_groups(server):
    group = resource("OS::Heat::ResourceGroup", count=2, resource_def={"type": "child.yaml"})
    query = {"yaql": {"expression": "$.data.len()", "data": attr("all", "quick")}}
    resources = {"all": group, "user": holding(attr("all", "slow"))}
    parent = giving(resources, quick=attr("all", "quick"), count=query, used=attr("user", "value"))

    server.up(parent, files={"child.yaml": template("one")})
    server.pass_time(5)

    assert outputs(server) == {"quick": ["one", "one"], "count": 2, "used": None}
    assert final(server)[1]["used"] == ["one", "one"]


@pytest.mark.slow
def test_a_rollback_takes_the_new_values_back(server):
    server.up(template("one"))
    server.settle()

    server.up(template("two"))
    server.pass_time(5)
    server.cancel(rollback=True)

    assert final(server) == ("ROLLBACK_COMPLETE", {"fixed": "one", "quick": "one", "slow": "one"})


@pytest.mark.slow
def test_a_restarted_server_goes_on_storing_them(server):
    server.up(template("one"))
    server.kill()
    server.start()
    server.pass_time(5)

    assert outputs(server) == {"fixed": "one", "quick": "one", "slow": None}


def test_they_do_not_wait_for_the_deletions(server):
    lingering = resource("OS::Heat::TestResource", action_wait_secs={"delete": 60})
    server.up(giving({"old": lingering}))
    server.settle()

    server.up(giving({"a": holding(1), "b": holding(attr("a", "value"))}, b=attr("b", "value")))
    server.pass_time(5)

    assert outputs(server) == {"b": 1}


def test_an_output_is_pending_until_it_first_has_a_value_even_after_a_failure(server):
    def pending():
        return [name for name, each in server.store.load(server.root().id).root.outputs.items() if each.get("pending")]

    server.up(template("one", fail=True))
    server.pass_time(5)
    assert pending() == ["slow"]
    server.settle()
    assert (server.root().status, pending()) == ("FAILED", ["slow"])

    server.up(template("one"))
    server.settle()
    assert pending() == []
