import json

import pytest

from calor.changes import saved_plans
from calor.changes.errors import Conflict
from calor.changes.policy import NATIVE
from calor.changes.request import Waivers
from calor.cloud.collection import VOLUMES
from tests.crashing import up_through_crashes
from tests.day_two.support import attachment, boots, group, ids, nested, renewed, servers, value
from tests.safety.templates import DISK, NET, PROTECT, RETAIN, failing, server, subnet, with_a_plan
from tests.world import hot, ref, resource

APP = {"web": server(), "data": DISK, "plug": attachment()}


@pytest.mark.slow
def test_a_command_replaces_one_resource_and_shows_what_follows(commands):
    commands.write("t.yaml", hot(APP))
    commands("up NAME -t t.yaml")
    before = commands.ids()

    shown = commands("plan NAME --existing --replace web").out
    assert "its replacement was asked for" in shown
    assert "1 to update, 1 to replace, 1 unchanged. Harm: 1 destroys data, 1 interrupting." in shown
    assert "did you mean `web`?" in commands("up NAME --existing --replace wbe --yes", expect=3).err
    commands("up NAME --existing --replace web", expect=4)
    commands("up NAME --existing --replace /web --yes")

    assert [name for name, id in commands.ids().items() if id != before[name]] == ["web"]
    assert commands.is_settled()


@pytest.mark.slow
def test_a_saved_plan_replaces_once(commands):
    commands.write("t.yaml", hot({"net": NET}))
    commands("up NAME -t t.yaml")
    before = commands.ids()
    commands("plan NAME --existing --replace net --out p.json")
    assert json.loads((commands.folder / "p.json").read_text())["format"] == 3

    commands("up NAME --plan p.json")

    assert commands.ids() != before
    assert "applied" in commands("up NAME --plan p.json", expect=4).err


@pytest.mark.parametrize(
    ("address", "new"),
    [
        ("all/1/word", ["all/1/word"]),
        ("all/1", ["all/1", "all/1/other", "all/1/word"]),
        ("all", ["all", *(f"all/{n}{name}" for n in "01" for name in ("", "/other", "/word"))]),
    ],
)
def test_it_reaches_into_nested_stacks_and_groups(world, address, new):
    rolling = {"update_policy": {"rolling_update": {"min_in_service": 2}}}
    template, files = (
        hot({"all": group({"type": "m.yaml"}, **rolling)}),
        {"m.yaml": nested({"word": value("a"), "other": value("b")})},
    )
    stack = world.up(template, files=files)
    before = ids(stack)

    stack.up(template, files=files, replaces=[address])

    assert renewed(stack, before) == new
    assert stack.actions(template, files=files) == {}


def test_it_reaches_into_a_stack_that_is_planned_late(world):
    count = {"get_attr": ["draw", "value"]}
    draw = resource("OS::Heat::RandomString", length=1, character_classes=[], character_sequences=[{"sequence": "2"}])
    template = hot({"draw": draw, "all": group(value("a"), count)})
    stack = world.up(template)
    before = ids(stack)

    assert "as was asked" in stack.plan(template, replaces=["draw", "all/0"])["all/0"]["notes"][0]
    stack.up(template, replaces=["draw", "all/0"])

    assert renewed(stack, before) == ["all/0", "draw"]


def test_running_the_command_again_after_each_crash_makes_one_new_object(world, sandbox):
    stack = world.up(hot(APP))
    before = ids(stack)

    up_through_crashes(stack, hot(APP), replaces=["web"])

    assert (boots(world), servers(world), renewed(stack, before)) == (2, [stack.physical_id("web")], ["web"])


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize("crash_point", range(0, 72, 4))
def test_a_server_that_is_killed_makes_one_new_object(calor, crash_point):
    calor.up(hot(APP))
    calor.settle()
    before = calor.ids()

    calor.die_after(crash_point)
    calor.submit(calor.request(hot(APP), replaces=["web"]), NATIVE)

    assert calor.outcome().is_done
    assert (boots(calor.world), servers(calor.world)) == (2, [calor.ids()["web"]])
    assert calor.ids()["web"] != before["web"]


def test_after_a_failure_further_on_it_is_not_replaced_again(world):
    stack = world.up(hot({"net": NET}))
    stack.up(hot({"net": NET, "bad": failing("net")}), replaces=["net"], expect="UPDATE_FAILED")
    once = stack.physical_id("net")

    stack.up(hot({"net": NET}), replaces=["net"])

    assert [each.code for each in stack.last_plan.diagnostics] == ["already-replaced"]
    assert [each["physical_id"] for each in stack.show()["resources"]] == [once]
    assert stack.up(hot({"net": NET}), replaces=["net"]).physical_id("net") != once


def test_a_saved_plan_that_failed_resumes_with_the_same_replacement(world, sandbox):
    stack = world.up(hot({"net": NET}))
    template = hot({"net": NET, "web": server() | {"depends_on": "net"}})
    saved = saved_plans.save(stack.propose(template, replaces=["net"]), world.installation.store.sealer)
    sandbox.set_hosts(0)
    once = stack.up(None, saved=saved, expect="UPDATE_FAILED").physical_id("net")
    sandbox.set_hosts(1)

    assert stack.up(None, saved=saved).physical_id("net") == once
    with pytest.raises(Conflict):
        stack.up(None, saved=saved)


@with_a_plan
@pytest.mark.quick_cases(1)
def test_a_rollback_returns_to_the_old_object(door, calor):
    door.up(hot(APP))
    before = calor.ids()

    outcome = door.up(hot(APP | {"bad": failing("plug")}), replaces=["web"], rollback=True)

    assert (outcome.state, calor.ids(), servers(calor.world)) == ("ROLLBACK_COMPLETE", before, [before["web"]])
    assert [each["server_id"] for each in calor.world.get(VOLUMES, before["data"])["attachments"]] == [before["web"]]


def test_protection_and_retention_hold_as_for_any_replacement(world):
    template = hot({"safe": DISK | PROTECT, "kept": DISK | RETAIN})
    stack = world.up(template)
    before = ids(stack)

    assert "is protected, and this plan would replace it" in stack.errors(template, replaces=["safe"])[0]
    assert stack.plan(template, replaces=["kept"])["kept"]["harm"] == "harmless"
    stack.up(template, replaces=["safe", "kept"], waivers=Waivers(unprotect=["safe"]))

    assert renewed(stack, before) == ["kept", "safe"]
    assert world.get(VOLUMES, before["safe"]) is None
    assert world.get(VOLUMES, before["kept"])


def test_the_new_object_takes_over_the_address_and_the_name(world):
    port = resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[{"ip_address": "10.61.0.9"}])
    key = resource("OS::Nova::KeyPair", name="ours")
    template = hot(
        {
            "net": NET,
            "sub": subnet(),
            "port": port,
            "key": key,
            "web": server(key_name=ref("key"), networks=[{"port": ref("port")}]),
        }
    )
    stack = world.up(template)
    before = ids(stack)

    plan = stack.plan(template, replaces=["port", "key"])
    assert (plan["port"]["notes"], plan["web"]["action"]) == (["takes address 10.61.0.9 from the old one"], "update")
    stack.up(template, replaces=["port", "key"])

    assert renewed(stack, before) == ["port"]
    assert stack.drift()["resources"] == []


def test_a_replacement_may_have_what_the_old_object_cannot_change_to(world):
    stack = world.up(hot({"data": resource("OS::Cinder::Volume", size=2)}))

    stack.up(hot({"data": DISK}), replaces=["data"])

    assert world.get(VOLUMES, stack.physical_id("data"))["size"] == 1


def test_what_has_no_object_of_its_own_is_refused(world):
    other = world.up(hot({"net": NET})).physical_id("net")
    outer = {"type": "OS::Neutron::Net", "external_id": other}
    stack = world.up(hot({"outer": outer, "old": NET}))

    errors = stack.errors(hot({"outer": outer, "new": NET}), replaces=["outer", "old", "new", ""])

    for words in ("`` is no resource", "this update deletes it", "it has an external_id"):
        assert sum(words in each for each in errors) == 1
    assert len(errors) == 3
