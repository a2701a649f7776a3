"""The limits that count across a stack or a project. `under_a_cap.py` tries every default on a real server."""

import asyncio
import re
from dataclasses import fields, replace
from pathlib import Path

import pytest

from calor.runtime import Runtime, Shares
from calor.template.jobs import JobResult, perform
from tests.internals import Limits, Pipeline
from tests.limits.inputs import NOTHING, RUNAWAY, SIZED, chained, group, looping, patterned, value, yaql
from tests.server.serving import Server
from tests.world import attr, hot, resource

RANDOM = resource("OS::Heat::RandomString", length=500)


def limit(world, **limits):
    world.installation = replace(world.installation, limits=Limits(**limits))
    world.pipeline = Pipeline(world.installation, world.cloud)


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs/limits.md").read_text()

    assert {each.name for each in fields(Limits) if each.compare} <= set(re.findall(r"^\| `(\w+)`", manual, re.M))


@pytest.mark.parametrize(
    ("name", "most", "template"),
    [
        ("value_items", 1000, chained([1], lambda last: [last, last])["template"]),
        ("value_depth", 20, chained(1, lambda last: [last])["template"]),
        ("built_bytes", 5000, hot({"it": value([{"list_join": ["", ["x" * 500]]}] * 20)})),
        ("stack_bytes", 5000, hot({"it": group(20, value("x" * 500))})),
        ("stack_bytes", 5000, hot(outputs={f"o{n}": {"value": "x" * 500} for n in range(20)})),
        ("resources", 100, hot({"it": group(20, group(20, NOTHING))})),
        ("resources", 100, hot({"it": group(20, group("%index%", NOTHING))})),
    ],
)
def test_growth_is_refused_by_the_name_of_its_limit(world, name, most, template):
    limit(world, **{name: most})

    assert f"the limit is `{name}`" in world.stack().errors(template)[0]


def test_groups_that_just_fit_are_planned(world):
    limit(world, resources=1 + 5 + 25)

    assert len(world.stack().plan(hot({"it": group(5, group(5, NOTHING))}))) == 31


def test_growth_that_only_shows_while_applying_fails_the_stack_and_leaves_it_deletable(world):
    limit(world, stack_bytes=8000)
    copies = {f"r{n}": value(attr("random", "value")) for n in range(20)}

    stack = world.up(hot({"random": RANDOM, **copies}), expect="CREATE_FAILED")

    assert "`stack_bytes`" in stack.reason
    stack.down()


def test_a_hidden_argument_does_not_hide_which_limit_was_passed(world):
    limit(world, text_bytes=100)
    joined = {"list_join": ["", [{"get_param": "word"}] * 30]}
    template = hot({"it": value(joined)}, parameters={"word": {"type": "string", "hidden": True}})

    assert "`text_bytes`" in world.stack().errors(template, {"word": "sesame"})[0]


@pytest.mark.slow
def test_expressions_share_one_budget_and_each_runs_once(world):
    jobs = []

    def runner(job):
        jobs.append(job)
        return JobResult(perform(job).value, seconds=0.9)

    limit(world, runner=runner, all_expressions_s=2)

    assert world.stack().errors(hot({"it": value([yaql("1")] * 50)})) == []
    assert "`all_expressions_s`" in world.stack().errors(hot({"it": value([yaql(f"{n}") for n in range(50)])}))[0]
    assert len(jobs) == 1 + 3


def timed(world, seconds):
    """Expressions are numbers, and each takes the time that `seconds` gives for it. The list has those that ran."""
    ran = []

    def runner(job):
        ran.append(job)
        return JobResult(int(job.source), seconds=seconds(int(job.source)))

    limit(world, runner=runner)
    return ran


MANY = [yaql(f"{n}") for n in range(2000)]


@pytest.mark.slow
def test_no_expression_is_started_once_the_deadline_has_passed(world):
    ran = timed(world, lambda n: 0.75)

    assert "`all_expressions_s`" in world.stack().errors(hot({"it": value(MANY)}))[0]
    assert len(ran) == 14  # The 13th ends at 9.75 s, and the deadline is 10 s.


@pytest.mark.parametrize("seconds", [lambda n: 0.0049, lambda n: 0.5 * (n < 18), lambda n: 0.9 * (n % 200 == 0)])
def test_expressions_within_their_budget_all_run_once_however_the_time_is_spread(world, seconds):
    ran = timed(world, seconds)

    plan = world.stack().propose(hot({"it": value(MANY)})).plan

    assert not plan.errors
    assert plan.changes["it",].desired.props["value"] == list(range(2000))
    assert len(ran) == 2000


def test_expressions_behind_a_false_condition_are_not_counted(world):
    timed(world, lambda n: 0.9)
    conditions = {"first": {"equals": [yaql("-1"), 0]}, "second": {"equals": [yaql("-2"), 0]}}
    resources = {"it": value({"if": ["second", MANY, 0]}), "off": value(MANY) | {"condition": "second"}}

    assert world.stack().errors(hot(resources, conditions=conditions)) == []


@pytest.mark.parametrize("member", [group("%index%", NOTHING), resource("sized.yaml", size="%index%")])
def test_groups_whose_members_differ_are_counted_exactly_before_they_are_planned(world, member):
    template, files = hot({"it": group(20, member)}), {"sized.yaml": SIZED}
    size = len(world.stack().plan(template, files=files))

    limit(world, resources=size)
    assert world.stack().errors(template, files=files) == []
    limit(world, resources=size - 1)
    plan = world.stack().propose(template, files=files).plan
    assert "`resources`" in str(plan.errors[0])
    assert not plan.changes


def test_work_past_a_projects_share_waits_and_other_projects_do_not():
    async def story():
        shares, entered = Runtime(shares=Shares({"cloud": 2})).shares, []

        async def work(project):
            async with shares.turn("cloud", project):
                entered.append(project)
                await asyncio.Event().wait()

        tasks = [asyncio.create_task(work(project)) for project in "aaaab"]
        await asyncio.sleep(0)
        return list(entered), len(tasks)

    assert asyncio.run(story()) == (["a", "a", "b"], 5)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("limited"), CALOR_LIMITS_EXPRESSION_S="0.2")
    yield server
    server.stop()


@pytest.mark.slow
def test_a_server_runs_expressions_on_values_that_only_exist_while_applying(server):
    user, length = server.user(), yaql("$.data.len()", attr("random", "value"))
    child = patterned("[a-zA-Z0-9]+") | {"outputs": {"it": {"value": yaql("$.data.len() + 1", {"get_param": "word"})}}}
    resources = {"random": RANDOM, "it": value(length), "child": resource("child.yaml", word=attr("random", "value"))}
    outputs = {"both": {"value": [attr("it", "value"), attr("child", "it")]}}

    path = user.create("late", {}, template=hot(resources, outputs=outputs), files={"child.yaml": child})

    assert user.outcome(path) == "CREATE_COMPLETE"
    assert user.call("GET", f"{path}/outputs/both").json()["output"]["output_value"] == [500, 501]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "late", "cause"),
    [
        ("yaql", value(yaql(looping(9000)["yaql"]["expression"], attr("first", "output"))), "`expression_s`"),
        ("pattern", resource("slow.yaml", word=attr("first", "output")), "`expression_s`"),
        ("mismatch", resource("strict.yaml", word=attr("first", "output")), "does not match pattern"),
    ],
)
def test_an_expression_that_goes_wrong_while_applying_fails_its_resource(server, name, late, cause):
    user, files = server.user(), {"slow.yaml": patterned(RUNAWAY[0]), "strict.yaml": patterned("b+")}
    first = resource("OS::Heat::TestResource", value={"list_join": [RUNAWAY[1], ["", attr("random", "value")]]})

    path = user.create(name, {"random": RANDOM, "first": first, "late": late}, files=files)

    assert user.outcome(path) == "CREATE_FAILED"
    assert cause in user.call("GET", path).json()["stack"]["stack_status_reason"]


@pytest.mark.slow
def test_a_members_signal_is_bounded_as_a_guests_is(server):
    user = server.user()
    path = user.create("signalled", {"it": resource("OS::Heat::WaitConditionHandle")})
    assert user.outcome(path) == "CREATE_COMPLETE"

    reply = user.call("POST", f"{path}/resources/it/signal", {"data": "x" * Limits().signal_bytes})

    assert reply.status_code == 400
    assert "`signal_bytes`" in reply.json()["error"]["message"]


@pytest.mark.slow
def test_a_project_past_its_rate_is_told_when_to_retry_and_others_are_served(tmp_path):
    server = Server(tmp_path, CALOR_LIMITS_REQUESTS_PER_S="0.001", CALOR_LIMITS_REQUEST_BURST="3")
    try:
        user = server.user()
        replies = [user.call("GET", "/stacks") for _ in range(4)]
        others = server.user("calor-alt").call("GET", "/stacks")
    finally:
        server.stop()

    assert [each.status_code for each in (*replies, others)] == [200, 200, 200, 429, 200]
    assert 0 < int(replies[-1].headers["Retry-After"]) <= 1000
    assert "`requests_per_s`" in replies[-1].json()["error"]["message"]
