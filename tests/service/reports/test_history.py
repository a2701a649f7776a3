import json
from contextlib import closing

import pytest

from tests.formats.freezing import HERE, thaw, world_in
from tests.service.reports.support import ask, group, route, work
from tests.world import attr, hot, resource

WORD = {"get_param": "word"}


def revisions(stack, **query):
    return ask(stack, "history", **query)["revisions"]


def up(stack, *arguments, **options):
    stack.world.sleep(1)  # Revisions are numbered by their times.
    return stack.up(*arguments, **options)


def deeds(revision):
    return {each["address"]: each["action"] + " (old)" * ("old_copy" in each) for each in revision["resources"]}


def changes(revision):
    return {each["name"]: (each["old"], each["new"]) for each in revision["parameters"]}


def write_shop(calor, **more):
    resources = {"changed": work(value=WORD), "renewed": work(value=WORD, update_replace=True), "kept": work(), **more}
    parameters = {"word": {"type": "string", "default": "ash"}, "size": {"type": "number", "default": 1}}
    calor.write("t.yaml", hot(resources | {"inner": resource("inner.yaml")}, parameters=parameters))


@pytest.mark.slow
@pytest.mark.parametrize("place", ["--sandbox", "--remote"])
def test_each_revision_tells_who_asked_for_it_and_what_it_changed(calor, request, place):
    if place == "--remote":
        request.getfixturevalue("remote")
    write_shop(calor, dropped=work())
    calor.write("inner.yaml", hot({"a": work()}))
    calor(f"up told -t t.yaml --tags a,b {place}")
    write_shop(calor)
    calor.write("inner.yaml", hot({"a": work(), "b": work()}))
    calor(f"up told -t t.yaml --parameter word=elm --parameter size=1 --tags b,c --timeout 5 --yes {place}")

    first, second = calor(f"history told -f json {place}").json["revisions"]

    assert [(each["number"], each["user"], each["status"], each["current"]) for each in (first, second)] == [
        (1, "demo", "CREATE_COMPLETE", False),
        (2, "demo", "UPDATE_COMPLETE", True),
    ]
    assert (changes(first), changes(second)) == ({"word": (None, "ash"), "size": (None, 1)}, {"word": ("ash", "elm")})
    assert deeds(second) == {"changed": "update", "renewed": "replace", "inner/b": "create", "dropped": "delete"}
    shown = [" ".join(line.split()) for line in calor(f"history told {place}").out.split("\n\n")[1].splitlines()]
    assert shown[0] == f"2 {second['time']} demo UPDATE_COMPLETE (current)"
    assert set(shown[1:]) == {
        *('parameter word: "ash" → "elm"', "files t.yaml, inner.yaml", "tags +c -a", "setting timeout_mins: 5"),
        *("updated changed", "replaced renewed", "created inner/b", "deleted dropped"),
    }


def test_the_same_files_in_another_folder_are_no_change(calor):
    for folder in ("here", "there"):
        calor.write(f"{folder}/t.yaml", hot({"inner": resource("inner.yaml")}))
        calor.write(f"{folder}/inner.yaml", hot({"a": work()}))
        calor(f"up s -t {folder}/t.yaml --sandbox --yes")

    assert calor("history s -f json").json["revisions"][1]["files"] == []


def test_a_revision_that_was_rolled_back_says_so_and_is_not_current(world):
    stack = world.up(hot({"a": work()}))
    up(
        stack,
        hot({"a": work(), "b": work(), "bad": work(0, "b", fail=True)}),
        rollback=True,
        expect="ROLLBACK_COMPLETE",
    )

    first, second = revisions(stack)

    assert (first["status"], first["rollback"], first["current"]) == ("CREATE_COMPLETE", None, True)
    assert (second["status"], second["rollback"], second["current"]) == ("UPDATE_FAILED", "ROLLBACK_COMPLETE", False)
    assert deeds(second) == {"b": "create"}
    assert "Test Resource failed" in second["reason"]


def test_a_replacement_that_a_failure_cut_in_two_is_no_creation_and_no_loss(world):
    def template(value, **more):
        return hot({"a": work(value=value, update_replace=True), **more})

    stack = world.up(template("1"))
    up(stack, template("2", bad=work(0, "a", fail=True)), expect="UPDATE_FAILED")
    up(stack, template("2"))

    assert [deeds(each) for each in revisions(stack)[1:]] == [{"a": "replace"}, {"a": "delete (old)", "bad": "delete"}]


def test_a_stand_in_of_a_rolling_update_replaces_nothing(world):
    def template(value):
        return hot({"web": group(1, work(value=value), update_policy={"rolling_update": {"min_in_service": 1}})})

    stack = up(world.up(template("1")), template("2"))

    done = [(each["address"], each["action"]) for each in revisions(stack)[1]["resources"]]
    assert sorted(done) == [("web/0", "update"), ("web/1", "create"), ("web/1", "delete")]


@pytest.mark.parametrize("marks", [(True, True), (False, True), (True, False)])
def test_a_value_that_either_revision_hides_is_masked_in_both(world, marks):
    stack = world.stack()
    for hidden, word in zip(marks, ("sesame-one", "sesame-two"), strict=True):
        parameters = {"word": {"type": "string", "hidden": hidden}}
        up(stack, hot({"a": work(value=WORD)}, parameters=parameters), {"word": word})

    assert changes(revisions(stack)[1]) == {"word": ("******", "******")}
    assert "sesame" not in json.dumps([revisions(stack), revisions(stack, before="2")])


@pytest.mark.parametrize(
    ("resources", "given"),
    [
        ({"inner": resource("inner.yaml", key=WORD)}, "word"),
        ({"inner": resource("inner.yaml", key={"list_join": ["-", ["a", WORD]]})}, "word"),
        ({"web": group(1, resource("middle.yaml", passed=WORD))}, "word"),
        (
            {"v": resource("OS::Heat::Value", value=WORD), "inner": resource("inner.yaml", key=attr("v", "value"))},
            "word",
        ),
        ({"inner": resource("inner.yaml")}, "default"),
        ({"inner": {"type": "inner.yaml", "properties": {"get_param": "all"}}}, "map"),
    ],
)
@pytest.mark.quick_cases(2)
def test_a_value_that_only_a_nested_template_hides_is_masked(world, resources, given):
    files = {
        "inner.yaml": hot(parameters={"key": {"type": "string", "hidden": True}}),
        "middle.yaml": hot(
            {"inner": resource("inner.yaml", key={"get_param": "passed"})}, parameters={"passed": {"type": "string"}}
        ),
    }
    declared = {"word": {"type": "string", "default": ""}, "all": {"type": "json", "default": {}}}
    template, stack = hot(resources, parameters=declared | {"plain": {"type": "string"}}), world.stack()
    for number in "123":
        secret = f"sesame-{number}"
        values = {"word": {"word": secret}, "map": {"all": {"key": secret}}}.get(given, {})
        environments = [{"parameter_defaults": {"key": secret}}] if given == "default" else []
        up(stack, template, values | {"plain": number}, files=files, environments=environments)

    found = revisions(stack)

    assert "sesame" not in json.dumps(found)
    assert (len(found[1]["parameters"]), changes(found[1])["plain"]) == (2, ("1", "2"))


@pytest.mark.slow
def test_a_long_history_comes_in_pages(world):
    stack, template = world.stack(), hot({"a": work(value=WORD)}, parameters={"word": {"type": "string"}})
    for number in range(1, 24):
        up(stack, template, {"word": str(number)})

    assert [each["number"] for each in revisions(stack)] == list(range(4, 24))
    assert ask(stack, "history")["total"] == 23
    assert [changes(each) for each in revisions(stack, before="4", limit="2")] == [
        {"word": ("1", "2")},
        {"word": ("2", "3")},
    ]
    assert revisions(stack, before="1") == []


@pytest.mark.parametrize("place", ["--sandbox", "--remote"])
@pytest.mark.slow
def test_the_command_reaches_back_to_any_revision(calor, request, place):
    calor = request.getfixturevalue("remote") if place == "--remote" else calor
    calor.write("t.yaml", hot())
    for tag in "abc":
        calor(f"up paging -t t.yaml --tags {tag} {place}")

    assert "Not shown: 2 earlier revisions; add --before 3." in calor(f"history paging --limit 1 {place}").out
    page = calor(f"history paging --before 3 -f json {place}").json
    assert [each["number"] for each in page["revisions"]] == [1, 2]
    assert "from 1 to 100" in calor(f"history paging --limit 0 {place}", expect=4).err


@pytest.mark.slow
def test_the_route_refuses_a_page_that_makes_no_sense(server):
    user = server.user()
    user.outcome(user.create("paged", {"a": work()}))

    assert route(user, "paged", "history", limit=1, before=9).json()["total"] == 1
    for query in ({"limit": 0}, {"limit": 101}, {"limit": "²"}, {"before": "x"}, {"before": "9" * 5000}):
        reply = route(user, "paged", "history", **query)
        assert (reply.status_code, "must be a whole number" in reply.text) == (400, True)


@pytest.mark.parametrize("release", sorted(path.parent.name for path in HERE.glob("*/state.sql")))
@pytest.mark.quick_cases(2)
def test_every_report_reads_the_state_of_an_earlier_release(sandbox, tmp_path, release):
    thaw(HERE / release, tmp_path / "thawed")
    with closing(world_in(tmp_path / "thawed", seed=1)) as world, closing(world.sandbox):
        settled, unfinished = world.stack("settled"), world.stack("unfinished")

        (revision,) = revisions(settled)

        assert changes(revision) == {"word": (None, "******"), "count": (None, 2)}
        assert deeds(revision) == dict.fromkeys((node["address"] for node in ask(settled, "graph")["nodes"]), "create")
        assert ask(settled, "timeline")["critical_path"]
        assert [each["status"] for each in revisions(unfinished)] == ["CREATE_IN_PROGRESS"]
        assert [each["waiting"] for each in ask(unfinished, "why")["causes"]] == [True]
