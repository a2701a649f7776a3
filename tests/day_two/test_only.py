import pytest

from calor.changes.errors import Conflict
from calor.changes.policy import NATIVE
from calor.cloud.collection import NETWORKS, VOLUMES
from tests.crashing import up_through_crashes
from tests.day_two.support import (
    DELETE_FIRST,
    attachment,
    boots,
    group,
    ids,
    nested,
    reading,
    renewed,
    servers,
    value,
    values,
)
from tests.safety.templates import (
    BOOT_DISK,
    DISK,
    NET,
    PROTECT,
    RETAIN,
    booting_from,
    failing,
    server,
    subnet,
    with_a_plan,
)
from tests.world import attr, hot, ref, resource

APP = {"web": server(), "data": DISK, "plug": attachment()}
NEW_WEB = {"web": server(user_data="two")}


def left(stack):
    return {each["address"]: each["action"] for each in stack.last_plan.to_json()["left_out"]}


def outputs(commands):
    return {name: each["value"] for name, each in commands("outputs NAME -f json").json.items()}


def words(version, **more):
    resources = {"base": value(version), "user": reading("base"), "other": value(version)}
    outputs = {name: {"value": attr(name, "output")} for name in (*resources, *more) if name != "old"}
    return hot(resources | more, outputs=outputs)


def test_a_command_changes_one_resource_and_what_it_needs(commands):
    commands.write("t.yaml", words("one", old=value("x")))
    commands("up NAME -t t.yaml")
    commands.write("t.yaml", words("two", new=value("x")))

    assert "did you mean `user`?" in commands("plan NAME -t t.yaml --only usr", expect=3).err
    shown = commands("up NAME -t t.yaml --only user --yes").out

    assert "--only leaves 3 changes for a later update." in shown
    assert "Left for a later update: `new`, `old`, `other`" in shown
    assert outputs(commands) == {"base": "two", "user": "two", "other": "one", "new": None}
    for flags in ("-t t.yaml", "--existing"):
        later = commands(f"plan NAME {flags} -f json").json["changes"]
        assert {each["address"]: each["action"] for each in later} == {
            "other": "update",
            "new": "create",
            "old": "delete",
        }
    assert "No changes" not in commands("plan NAME --existing --only user --exit-code", expect=6).out
    assert not commands("template NAME -f json").json["complete"]
    newest = commands("history NAME -f json").json["revisions"][-1]
    assert (newest["only"], newest["partial"]) == (["user"], True)
    commands("up NAME --existing --yes")
    assert commands.is_settled()
    assert commands("template NAME -f json").json["complete"]


@pytest.mark.slow
def test_a_saved_plan_keeps_to_its_part(commands):
    commands.write("t.yaml", words("one"))
    commands("up NAME -t t.yaml")
    commands.write("t.yaml", words("two"))
    commands("plan NAME -t t.yaml --only base --out p.json")

    commands("up NAME --plan p.json")

    assert outputs(commands) == {"base": "two", "user": "one", "other": "one"}


def test_a_new_stack_can_be_made_in_parts(world):
    template = hot(
        {"net": NET, "sub": subnet(), "port": resource("OS::Neutron::Port", network=ref("net")), "data": DISK}
    )

    stack = world.up(template, only=["port"])

    assert sorted(ids(stack)) == ["net", "port", "sub"]
    assert stack.actions(template) == {"data": "create"}


def test_with_refresh_it_repairs_only_what_it_names(world):
    template = hot({name: resource("OS::Neutron::Net", name=name) for name in "ab"})
    stack = world.up(template)
    for id in ids(stack).values():
        world.run(NETWORKS.update(world.cloud, id, {"name": "by hand"}))

    stack.up(template, converge=True, only=["a"])

    assert [each["address"] for each in stack.drift()["resources"]] == ["b"]
    assert left(stack) == {}


def test_what_stands_in_the_way_of_the_rest_does_not_stop_it(world):
    stack = world.up(hot({"word": value("one"), "big": resource("OS::Cinder::Volume", size=2), "safe": DISK | PROTECT}))
    template = hot({"word": value("two"), "big": DISK})

    stack.up(template, only=["word"])

    assert left(stack) == {"big": "update", "safe": "delete"}
    assert [(each.code, each.severity) for each in stack.last_plan.diagnostics] == [("refused-change", "warning")]
    assert (
        "Unknown Property"
        in stack.errors(hot({"word": value("3"), "big": resource("OS::Cinder::Volume", size=2, x=1)}), only=["word"])[0]
    )


def test_a_resource_that_the_template_lacks_is_deleted_after_its_users(world):
    stack = world.up(hot(APP | {"spare": DISK}))

    stack.up(hot({"web": server()}), only=["data"])

    assert (sorted(ids(stack)), left(stack)) == (["spare", "web"], {"spare": "delete"})


def test_it_takes_an_address_from_the_resource_that_gives_it_up(world):
    def ports(one, other):
        given = {"a": one, "b": other}.items()
        port = {
            name: resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[{"ip_address": f"10.61.0.{n}"}])
            for name, n in given
        }
        return hot({"net": NET, "sub": subnet()} | port)

    stack = world.up(ports(5, 6))

    assert stack.actions(ports(6, 7), only=["a"]) == {"a": "update", "b": "update"}
    assert stack.actions(ports(8, 7), only=["a"]) == {"a": "update"}


def test_an_old_object_stays_while_what_is_left_out_uses_it(world):
    stack = world.up(hot(APP))
    old = stack.physical_id("web")

    assert "since `plug` is left out" in stack.plan(hot(APP | NEW_WEB), only=["web"])["web"]["notes"][0]
    stack.up(hot(APP | NEW_WEB), only=["web"])

    assert servers(world) == sorted([old, stack.physical_id("web")])
    assert world.get(VOLUMES, stack.physical_id("data"))["attachments"][0]["server_id"] == old
    assert stack.actions(hot(APP | NEW_WEB)) == left(stack) == {"web": "delete", "plug": "update"}
    stack.up(hot(APP | NEW_WEB), only=["plug"])
    assert (servers(world), stack.actions(hot(APP | NEW_WEB))) == ([stack.physical_id("web")], {})


def test_a_stack_with_an_old_object_can_be_deleted(world):
    stack = world.up(hot(APP))

    stack.up(hot(APP), only=["web"], replaces=["web"]).down()

    assert world.added_objects() == []


@pytest.mark.parametrize("first", [{"sub": subnet()}, {"web": server() | DELETE_FIRST}])
def test_an_old_object_that_must_go_first_needs_its_users_named_too(world, first):
    port = resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[{"subnet": ref("sub")}])
    template, [name] = hot(APP | {"net": NET, "sub": subnet(), "port": port} | first), first
    stack = world.up(template)

    [error] = (each.to_json() for each in stack.propose(template, only=[name], replaces=[name]).plan.errors)

    user = "plug" if name == "web" else "port"
    assert "deleted first, but that must stay" in error["message"]
    assert (error["hint"], error["plain_hint"]) == (f"add --only {user}", f"include `{user}` in the update")


def test_running_it_again_after_each_crash_keeps_to_the_same_part(world, sandbox):
    stack = world.up(hot(APP | {"word": value("one")}))

    up_through_crashes(stack, hot(APP | NEW_WEB | {"word": value("two")}), only=["plug"])

    assert (boots(world), len(servers(world)), values(stack)) == (2, 1, {"word": "one"})


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("crash_point", range(0, 36, 3))
def test_a_server_that_is_killed_keeps_to_the_same_part(calor, crash_point):
    user = {"user": value(attr("web", "accessIPv4"))}
    calor.up(hot({"web": server(), "old": DISK} | user))
    calor.settle()

    calor.die_after(crash_point)
    calor.submit(calor.request(hot(NEW_WEB | user), only=["web"]), NATIVE)

    assert calor.outcome().is_done
    assert (boots(calor.world), len(servers(calor.world)), "old" in calor.ids()) == (2, 2, True)


def members(version, count=3, **more):
    member = {"type": "m.yaml", "properties": {"word": version}}
    inner = {name: value({"get_param": "word"}) for name in "ab"} | {"c": reading("a")}
    return {"template": hot({"all": group(member, count, **more)}), "files": {"m.yaml": nested(inner, ["word"])}}


@pytest.mark.parametrize("policy", [{}, {"rolling_update": {"min_in_service": 3, "pause_time": 5}}])
def test_it_reaches_one_resource_of_one_member(world, policy):
    stack = world.up(**members("one", update_policy=policy))
    before = ids(stack)

    stack.up(**members("two", 2, update_policy=policy), only=["all/1/c"])

    assert [address for address, word in values(stack).items() if word == "two"] == ["all/1/a", "all/1/c"]
    assert ids(stack) == before
    assert {"all/0/a", "all/1/b", "all/2"} < stack.actions(**members("two", 2, update_policy=policy)).keys()
    stack.up(**members("two", 2, update_policy=policy), only=["all/2"])
    assert "all/2" not in ids(stack)
    assert values(stack)["all/0/a"] == "one"
    assert set(values(stack.up(**members("two", 2, update_policy=policy))).values()) == {"two"}


def test_it_makes_one_resource_of_a_new_nested_stack(world):
    stack = world.up(hot())

    stack.up(**members("one"), only=["all/1/b"])

    assert sorted(ids(stack)) == ["all", "all/1", "all/1/b"]
    assert len(values(stack.up(**members("one")))) == 9


def scaling(version, word="one"):
    member = {"type": "m.yaml"}
    pool = resource("OS::Heat::AutoScalingGroup", resource=member, min_size=1, max_size=5)
    grow = resource(
        "OS::Heat::ScalingPolicy",
        auto_scaling_group_id=ref("pool"),
        adjustment_type="change_in_capacity",
        scaling_adjustment=1,
    )
    watcher = value("x") | {"metadata": {"size": attr("pool", "current_size"), "version": version}}
    template = hot({"pool": pool, "grow": grow, "watcher": watcher, "word": value(word)})
    return {"template": template, "files": {"m.yaml": nested({"inner": value(version)})}}


def test_signals_apply_nothing_that_was_left_out(calor):
    calor.up(**scaling("one"))
    calor.settle()
    calor.submit(calor.request(**scaling("two", "two"), only=["word"]), NATIVE)
    calor.settle()

    calor.signal("grow")
    calor.settle()

    assert [each["properties"]["value"] for each in calor.resources() if each["address"].endswith("inner")] == [
        "one"
    ] * 2
    assert calor.heat("GET", "s", "/resources/watcher/metadata")[1]["metadata"]["version"] == "one"
    calor.up(**scaling("two", "two"))
    calor.settle()
    calor.signal("grow")
    calor.settle()
    assert [each["properties"]["value"] for each in calor.resources() if each["address"].endswith("inner")] == [
        "two"
    ] * 3
    assert calor.heat("GET", "s", "/resources/watcher/metadata")[1]["metadata"] == {"size": 3, "version": "two"}


def test_requests_that_show_no_plan_do_not_apply_the_rest(calor):
    calor.up(**scaling("one"))
    calor.settle()
    calor.submit(calor.request(**scaling("two", "two"), only=["word"]), NATIVE)
    calor.settle()

    status, reply = calor.heat("PATCH", "s", body={"tags": ["x"]})
    assert (status, "a partial update left for later" in reply["error"]["message"]) == (409, True)
    with pytest.raises(Conflict, match="a restore from the snapshot would apply them"):
        calor.snapshot()
    inner = calor.store.get(calor.store.stacks, calor.ids()["pool"])
    path = f"/v1/{calor.project_id}/stacks/{inner.name}/{inner.id}"
    status, reply = calor.world.run(calor.http("PATCH", path, {}))
    assert (status, "A partial update" in reply["error"]["message"]) == (409, True)

    calor.up(**scaling("two", "two"))
    calor.settle()
    assert calor.heat("PATCH", "s", body={"tags": ["x"]})[0] == 202


def _words(calor):
    return {each["address"]: each["properties"].get("value") for each in calor.resources()}


@with_a_plan
@pytest.mark.quick_cases(1)
def test_its_own_failure_is_rolled_back(door, calor):
    door.up(words("one"))

    outcome = door.up(words("two", bad=failing("base")), only=["bad"], rollback=True)

    assert (outcome.state, set(_words(calor).values())) == ("ROLLBACK_COMPLETE", {"one"})
    assert calor.heat("PATCH", "s", body={})[0] == 202


@pytest.mark.quick_cases(1)
def test_a_later_rollback_returns_to_the_stack_as_it_was_left(door, calor):
    calor.up(words("one", old=value("x")))
    calor.settle()
    calor.submit(calor.request(words("two", new=value("x")), only=["base"]), NATIVE)
    calor.settle()
    before = _words(calor)

    for _ in range(2):
        outcome = door.up(words("three", new=value("x"), bad=failing("user", "other", "new")), rollback=True)

        assert outcome.state == "ROLLBACK_COMPLETE", outcome.why
        assert _words(calor) == before == {"base": "two", "user": "one", "other": "one", "old": "x"}


def test_a_later_rollback_leaves_nested_stacks_and_old_objects_as_they_were_left(world):
    def request(version, count, **more):
        given = members(version, count)
        app = {"type": "app.yaml", "properties": {"seed": attr("seed", "value")} if version != "one" else {}}
        files = {
            "app.yaml": nested({"x": value({"get_param": "seed"} if version != "one" else "x")}, app["properties"])
        }
        seed = {} if version == "one" else {"seed": resource("OS::Heat::RandomString")} | NEW_WEB
        return {
            "template": hot(given["template"]["resources"] | APP | {"app": app} | seed | more),
            "files": given["files"] | files,
        }

    stack = world.up(**request("one", 2)).up(**request("two", 3), only=["web", "all/0/b"])
    before, there, to_do = (ids(stack), values(stack)), servers(world), stack.actions(**request("two", 3))

    stack.up(**request("two", 3, bad=failing("all", "plug", "app")), rollback=True, expect="ROLLBACK_COMPLETE")

    assert ids(stack) == before[0]
    assert values(stack) == before[1]
    assert servers(world) == there
    assert stack.actions(None, existing=True) == to_do
    assert renewed(stack.up(None, existing=True), before[0]) == ["all/2", "all/2/a", "all/2/b", "all/2/c", "seed"]


def test_rollback_passes_over_a_revision_that_was_applied_in_part(world):
    stack = world.up(words("one")).up(words("two"), only=["base"]).up(words("three"))

    assert [each.code for each in stack.propose(None, revision=2).plan.diagnostics] == ["partial-revision"]
    assert set(values(stack.up(None, revision=0)).values()) == {"one"}


def test_a_later_rollback_keeps_the_size_of_a_group_that_swapped_its_members(world):
    def template(version, **more):
        rolling = {"min_in_service": 2, "max_batch_size": 1}
        pool = resource(
            "OS::Heat::AutoScalingGroup", resource=value(version), min_size=2, max_size=4, rolling_updates=rolling
        )
        return hot({"pool": pool, "word": value(version)} | more)

    stack = world.up(template("one")).up(template("two"), only=["word"])

    stack.up(template("two", bad=failing("pool")), rollback=True, expect="ROLLBACK_COMPLETE")

    assert [word for address, word in values(stack).items() if address != "word"] == ["one", "one"]


def test_a_rollback_puts_back_the_one_resource_of_a_nested_stack(world):
    stack = world.up(**members("one"))
    request = members("two")
    request["template"]["resources"]["bad"] = failing()

    stack.up(**request, only=["all/0/a", "bad"], rollback=True, expect="ROLLBACK_COMPLETE")

    assert (set(values(stack).values()), stack.actions(None, existing=True)) == ({"one"}, {})


def test_an_old_object_that_is_still_in_use_keeps_its_address(world):
    port = resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[{"ip_address": "10.61.0.9"}])
    template = hot({"net": NET, "sub": subnet(), "port": port, "web": server(networks=[{"port": ref("port")}])})
    stack = world.up(template)

    [error] = stack.errors(template, only=["port"], replaces=["port"])

    assert "needs address 10.61.0.9 from its old object, but that must stay as it is" in error
    assert "include `web` in the update" in error
    assert stack.actions(template, only=["web"], replaces=["port"]) == {"port": "replace", "web": "update"}


def test_what_is_left_out_gains_its_safeguards_and_loses_none(world):
    disposable = {"metadata": {"calor:disposable": True}}
    before = {"kept": DISK, "safe": DISK, "all": group(DISK, 1), "cache": DISK | disposable, "was": DISK | RETAIN}
    after = {"kept": DISK | RETAIN, "safe": DISK | PROTECT, "all": group(DISK, 1) | RETAIN, "cache": DISK, "was": DISK}
    stack = world.up(hot(before | {"word": value("one")}))

    plan = stack.up(hot(after | {"word": value("two")}), only=["word"]).last_plan.to_json()

    assert plan["protection"] == {"added": ["safe"], "lifted": []}
    assert {each["name"]: each["new"] for each in plan["settings"]} == {
        "deletion_policy of kept": "Retain",
        "deletion_policy of all": "Retain",
        "calor:disposable of cache": False,
    }
    assert [each.code for each in stack.propose_deletion().plan.errors] == ["protected"]
    there = ids(stack)
    deletions = stack.down(unprotect=["safe"]).last_plan.to_json()["changes"]
    assert {each["address"] for each in deletions if each["harm"] == "destroys data"} == {"safe", "cache"}
    assert {each["id"] for each in world.list(VOLUMES)} == {there[name] for name in ("kept", "all/0", "was")}


def test_its_plan_gives_outputs_no_value_from_what_is_left_out(world):
    def template(word):
        plain = resource("OS::Heat::Value", value=word)
        resources = {"a": plain, "b": plain, "all": group(plain, 1)}
        return hot(resources, outputs={name: {"value": attr(name, "value")} for name in resources})

    stack = world.up(template("one")).up(template("two"), only=["a"])

    planned = {each["name"]: each["new"] for each in stack.last_plan.to_json()["output_values"] if each["known"]}
    assert planned == {"a": "two", "b": "one"}
    assert stack.outputs() == planned | {"all": ["one"]}


def test_signals_reach_a_resource_again_once_its_change_is_taken_back(calor):
    calor.up(**scaling("one"))
    calor.settle()
    for version, word in (("two", "two"), ("one", "three")):
        calor.submit(calor.request(**scaling(version, word), only=["word"]), NATIVE)
        calor.settle()

    calor.signal("grow")
    calor.settle()

    assert calor.heat("GET", "s", "/resources/watcher/metadata")[1]["metadata"] == {"size": 2, "version": "one"}


def test_a_rollback_says_why_it_cannot_return_to_a_part(world):
    def template(name, **more):
        app = {name: booting_from(ref("boot")), "boot": BOOT_DISK, "data": DISK, "plug": attachment(name)}
        return hot(app | {"word": value(name)} | more)

    stack = world.up(template("old")).up(template("new"), only=["word"])

    stack.up(template("new", bad=failing("plug")), rollback=True, expect="ROLLBACK_FAILED")

    assert "What it used has been deleted, and `new` was left out" in stack.reason
    assert stack.up(template("new")).actions(template("new")) == {}
