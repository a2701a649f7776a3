import pytest

from tests.internals import Control, StopReason
from tests.world import attr, hot, ref, resource

TEST = "OS::Heat::TestResource"


def value(of, **more):
    return resource("OS::Heat::Value", value=of, **more)


def param(name):
    return {"get_param": name}


CHILD = hot(
    {"label": value(param("text")), "token": resource("OS::Heat::RandomString")},
    parameters={"text": {"type": "string"}},
    outputs={"text": {"value": attr("label", "value")}, "id": {"value": param("OS::stack_id")}},
)


def group(count, definition, **more):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=definition, **more)


def test_a_change_flows_through_values_and_a_second_up_does_nothing(world):
    template = hot(
        {"a": value(param("x")), "b": value(attr("a", "value")), "c": value("fixed")},
        parameters={"x": {"type": "string"}},
        outputs={"b": {"value": attr("b", "value")}},
    )
    stack = world.up(template, {"x": "one"})

    assert stack.actions(template, {"x": "two"}) == {"a": "update", "b": "update"}
    assert stack.up(template, {"x": "two"}).outputs() == {"b": "two"}
    assert stack.plan(template, {"x": "two"}) == {}
    assert stack.down().resources() == {}


def test_a_replacement_is_made_before_the_old_object_goes(world):
    def template(length):
        return hot({"key": resource("OS::Heat::RandomString", length=length), "user": value(ref("key"))})

    stack = world.up(template(8))
    plan = stack.plan(template(9))
    assert (plan["key"]["action"], plan["key"]["harm"]) == ("replace", "destroys data")
    assert plan["key"]["properties"][0] | {"old": 8, "new": 9, "replaces": True} == plan["key"]["properties"][0]

    assert stack.up(template(9)).events()[4:] == [
        ("key", "CREATE_IN_PROGRESS"),
        ("key", "CREATE_COMPLETE"),
        ("user", "UPDATE_IN_PROGRESS"),
        ("user", "UPDATE_COMPLETE"),
        ("key", "DELETE_IN_PROGRESS"),
        ("key", "DELETE_COMPLETE"),
    ]


def test_a_change_that_hangs_on_an_unknown_is_possible_and_may_turn_out_to_be_none(world):
    def template(salt):
        first_letter = {"str_split": ["a", attr("key", "value"), 0]}
        key = resource(
            "OS::Heat::RandomString", salt=salt, character_classes=[], character_sequences=[{"sequence": "a"}]
        )
        return hot({"key": key, "user": resource(TEST, update_replace_value=first_letter)})

    stack = world.up(template("1"))
    before = stack.physical_id("user")

    change = stack.plan(template("2"))["user"]
    assert (change["action"], change["certain"]) == ("replace", False)
    assert stack.up(template("2")).physical_id("user") == before


def test_a_nested_stack_keeps_its_id_and_only_what_changed_is_touched(world):
    def template(text):
        return hot({"child": resource("child.yaml", text=text)}, outputs={"all": {"value": attr("child")}})

    files = {"child.yaml": CHILD}
    stack = world.up(template("one"), files=files)
    child = stack.physical_id("child")

    assert stack.actions(template("two"), files=files) == {"child": "update", "child/label": "update"}
    assert stack.up(template("two"), files=files).outputs() == {"all": {"text": "two", "id": child}}
    assert stack.plan(template("two"), files=files) == {}


def test_a_group_whose_size_is_not_known_yet_is_deferred_and_counts_as_a_possible_delete(world):
    def template(digit):
        digits = [{"sequence": digit}]
        size = resource("OS::Heat::RandomString", length=1, character_classes=[], character_sequences=digits)
        members = group(attr("size", "value"), resource("OS::Heat::RandomString"))
        return hot({"size": size, "members": members})

    stack = world.up(template("3"))
    first = stack.physical_id("members/0")

    plan = stack.plan(template("2"))
    assert plan["members"]["deferred"] == "the value of `size`"
    assert (plan["members/0"]["action"], plan["members/0"]["certain"]) == ("delete", False)

    stack.up(template("2"))
    assert sorted(stack.resources()) == ["members", "members/0", "members/1", "size"]
    assert stack.physical_id("members/0") == first


def test_a_group_skips_removed_members_whether_named_by_index_or_by_id(world):
    def template(count, *removed, mode="append"):
        policies = {"removal_policies": [{"resource_list": list(removed)}], "removal_policies_mode": mode}
        outputs = {name: {"value": attr("g", name)} for name in ("value", "removed_rsrc_list")}
        return hot({"g": group(count, value("n%index%"), **policies)}, outputs=outputs)

    stack = world.up(template(3, "0"))
    assert stack.outputs()["value"] == ["n1", "n2", "n3"]

    by_id = template(2, stack.physical_id("g/2"))
    assert stack.up(by_id).outputs() == {"value": ["n1", "n3"], "removed_rsrc_list": ["0", "2"]}

    by_id = template(2, stack.physical_id("g/1"), mode="update")
    assert stack.up(by_id).outputs()["value"] == ["n0", "n2"]
    assert stack.plan(by_id) == {}


def test_a_group_gives_its_members_attributes_by_every_path(world):
    paths = {
        "list": attr("g", "text"),
        "map": attr("g", "attributes", "text"),
        "one": attr("g", "resource.1.text"),
        "inner": attr("g", "resource.0.resource.label.value"),
    }
    members = group(2, resource("child.yaml", text="t%index%"))
    template = hot({"g": members}, outputs={name: {"value": path} for name, path in paths.items()})

    outputs = world.up(template, files={"child.yaml": CHILD}).outputs()

    assert outputs == {"list": ["t0", "t1"], "map": {"0": "t0", "1": "t1"}, "one": "t1", "inner": "t0"}


def test_a_chain_makes_its_members_one_after_another(world):
    chain = resource("OS::Heat::ResourceChain", resources=[TEST, TEST], resource_properties={"wait_secs": 1})

    events = world.up(hot({"c": chain})).events()

    assert events.index(("c/0", "CREATE_COMPLETE")) < events.index(("c/1", "CREATE_IN_PROGRESS"))


def test_a_rollback_returns_to_the_old_object_and_to_the_old_tags(world):
    stack = world.up(hot({"key": resource("OS::Heat::RandomString")}), tags=["blue"])
    before = stack.physical_id("key")
    broken = hot({"key": resource("OS::Heat::RandomString", salt="x"), "bad": resource(TEST, "key", fail=True)})

    stack.up(broken, rollback=True, tags=["green"], expect="ROLLBACK_COMPLETE")

    assert [(each["address"], each["physical_id"]) for each in stack.show()["resources"]] == [("key", before)]
    assert stack.show()["tags"] == ["blue"]


def test_a_failure_names_its_resource_through_the_nesting_and_leaves_nothing_busy(world):
    files = {"bad.yaml": hot({"inner": resource(TEST, fail=True, wait_secs=1)})}
    slow = resource(TEST, action_wait_secs={"create": 5})

    stack = world.up(hot({"outer": resource("bad.yaml"), "slow": slow}), files=files, expect="CREATE_FAILED")

    assert stack.reason == "Resource CREATE failed: resources.outer.resources.inner: Test Resource failed inner"
    assert {each["status"] for each in stack.resources().values()} == {"CREATE_FAILED"}
    before = stack.physical_id("slow")
    stack.up(hot({"outer": resource("bad.yaml"), "slow": slow}), files={"bad.yaml": hot({"inner": resource(TEST)})})
    assert stack.physical_id("slow") == before


def test_an_update_that_was_stopped_carries_on(world):
    class StopsWhenWaiting(Control):
        def waiting(self, address, why):
            self.stop(StopReason.CANCEL)

    template = hot({"slow": resource(TEST, wait_secs=1), "after": resource(TEST, "slow")})
    stack = world.up(template, control=StopsWhenWaiting(), rollback=True, expect="CREATE_FAILED")
    before = stack.physical_id("slow")

    assert stack.actions(template) == {"slow": "create", "after": "create"}
    assert stack.up(template).physical_id("slow") == before


def test_an_operation_ends_at_its_timeout(world, sandbox):
    stack = world.up(
        hot({"r": resource(TEST, action_wait_secs={"create": -1})}), timeout_mins=2, expect="CREATE_FAILED"
    )

    assert stack.reason == "Create timed out: `r` waited for ever"
    stack.down()


def test_a_hidden_value_is_masked_in_plans_errors_and_the_database_but_not_in_outputs(world):
    def template(type):
        joined = {"list_join": [":", ["app", param("password")]]}
        return hot(
            {"child": resource("child.yaml", text=joined), "v": value(attr("child", "text"), type=type)},
            parameters={"password": {"type": "string", "hidden": True}},
            outputs={"login": {"value": attr("v", "value")}},
        )

    files = {"child.yaml": CHILD}
    stack = world.up(template("string"), {"password": "plum-tree"}, files=files)

    plan = stack.propose(template("string"), {"password": "pear-tree"}, files=files).to_json()
    errors = stack.errors(template("number"), {"password": "pear-tree"}, files=files)
    assert len(plan["changes"]) == 3 and errors
    assert "-tree" not in f"{plan} {errors} {stack.show()}"
    assert not any(b"plum-tree" in path.read_bytes() for path in world.folder.iterdir())
    assert stack.outputs() == {"login": "app:plum-tree"}


@pytest.mark.slow
def test_existing_keeps_what_was_given_before_and_forgets_what_is_cleared(world):
    parameters = {name: {"type": "string", "default": "default"} for name in "abc"}
    template = hot(parameters=parameters, outputs={"all": {"value": [param(name) for name in "abc"]}})
    stack = world.up(template, {"a": "given", "c": "given"}, environments=[{"parameters": {"b": "env"}}])

    assert stack.up(None, {"a": "new"}, existing=True, cleared=["c"]).outputs() == {"all": ["new", "env", "default"]}


def test_a_plan_shows_an_override_that_was_forgotten(world):
    template = hot({"v": value(param("size"))}, parameters={"size": {"type": "number", "default": 1}})
    stack = world.up(template, {"size": 5})

    (change,) = stack.propose(template).to_json()["parameters"]

    assert change == {
        "stack": "",
        "name": "size",
        "old": 5,
        "new": 1,
        "origin": "the default in main.yaml",
        "old_origin": "--parameter",
    }


@pytest.mark.parametrize(
    ("parameter", "environment", "expected"),
    [
        ({"immutable": True}, {}, "immutable and may not be updated: x"),
        ({}, {"resource_registry": {"resources": {"v": {"restricted_actions": "update"}}}}, "update is restricted"),
    ],
)
def test_a_change_that_the_author_forbade_is_refused(world, parameter, environment, expected):
    template = hot({"v": value(param("x"))}, parameters={"x": {"type": "string", **parameter}})
    stack = world.up(template, {"x": "1"}, environments=[environment])

    (error,) = stack.errors(template, {"x": "2"}, environments=[environment])

    assert expected in error


def test_without_a_server_an_event_sink_is_said_to_have_no_effect(world):
    sinks = {"event_sinks": [{"type": "webhook", "target": "http://hooks.invalid/"}]}

    (warning,) = world.stack().propose(hot(), environments=[sinks]).plan.diagnostics

    assert (warning.severity, warning.message) == ("warning", "Only a calor server sends events to sinks")
