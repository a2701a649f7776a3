"""`--allow`, and resources that are marked as holding nothing worth keeping."""

import pytest

from tests.review.support import BOOT, HTTPS, firewall, group, nova_server
from tests.world import hot, ref, resource

DATA = resource("OS::Cinder::Volume", size=1)


def marked(definition, mark=True):
    return definition if mark is None else definition | {"metadata": {"calor:disposable": mark}}


def web(boot="one", mark=True):
    return marked(nova_server(user_data=boot), mark)


def harms(stack, resources, **options):
    plan = stack.propose(hot(resources), **options).to_json()
    assert not [each for each in plan["diagnostics"] if each["severity"] == "error"]
    return plan["harm"], {each["address"]: each["harm"] for each in plan["changes"] if each["harm"] != "harmless"}


@pytest.mark.slow
def test_allow_approves_up_to_its_level_and_no_further(calor):
    calor.write("t.yaml", hot({"web": web(), "data": DATA}))
    calor("up NAME -t t.yaml --allow harmless")
    calor.write("t.yaml", hot({"web": web("two"), "data": DATA}))

    assert "interrupt service in `web`" in calor("up NAME -t t.yaml --allow overriding", expect=4).err
    done = calor("up NAME -t t.yaml --allow interrupting").out
    assert "nothing worth keeping" in done and "destroys data" not in done and "loses" not in done
    calor("rollback NAME --allow harmless", expect=4)
    calor("rollback NAME --allow interrupting")

    ids = calor.ids()
    calor.write("t.yaml", hot({"web": web("three")}))
    calor("plan NAME -t t.yaml --out p.json")
    for line in ("up NAME -t t.yaml", "up NAME -t t.yaml --yes", "up NAME --plan p.json", "down NAME"):
        refused = calor(f"{line} --allow interrupting -f json", expect=4).json["error"]
        assert refused["code"] == "not-approved" and "destroy data in `data`," in refused["message"]
    assert calor.ids() == ids
    calor("down NAME --allow destroys-data")


def test_a_level_that_does_not_exist_is_refused(shell):
    assert "interrupting" in shell("down s --sandbox --allow everything", expect=2).err


def test_a_harmless_change_needs_no_level(shell):
    shell.write("t.yaml", hot({"group": firewall()}))
    shell("up s --sandbox -t t.yaml")
    shell.write("t.yaml", hot({"group": firewall(HTTPS)}))

    shell("up s --sandbox -t t.yaml --allow harmless")


def test_a_mark_counts_only_if_it_is_both_stored_and_kept(world):
    stack = world.up(hot({"web": web(mark=None)}))
    assert harms(stack, {"web": web("two")})[0] == "destroys data"
    assert "earlier update" in stack.plan(hot({"web": web("two")}))["web"]["notes"][0]

    marking = stack.propose(hot({"web": web()})).to_json()
    assert marking["settings"] == [{"name": "calor:disposable of web", "old": False, "new": True}]
    stack.up(hot({"web": web()}))

    assert harms(stack, {"web": web("two")})[0] == harms(stack, {})[0] == "interrupting"
    assert harms(stack, {"web": web("two", None)})[0] == harms(stack, {"web": web("two", False)})[0] == "destroys data"


def test_a_marked_server_can_be_rebuilt_and_is_still_protected(world):
    stack = world.up(hot({"web": web()}))
    rebuilt = marked(nova_server(user_data="two", user_data_update_policy="REBUILD"))

    assert harms(stack, {"web": rebuilt})[0] == "interrupting"
    assert "protected" in stack.errors(hot({"web": rebuilt}), tags=["calor:protect"])[0]
    stack.up(hot({"web": rebuilt}))


def test_a_mark_that_a_failed_update_withdrew_stays_withdrawn(world):
    stack = world.up(hot({"web": web()}))
    failing = {"first": resource("OS::Heat::TestResource", fail=True), "web": web(mark=None) | {"depends_on": "first"}}

    stack.up(hot(failing), expect="UPDATE_FAILED")

    assert stack.propose_deletion().to_json()["harm"] == "destroys data"


def test_a_nested_stacks_mark_covers_what_is_inside_unless_that_says_otherwise(world):
    files = {"member.yaml": hot({"web": web(mark=None), "data": marked(DATA, False)})}
    members = group(2, {"type": "member.yaml"})
    stack = world.up(hot({"all": marked(members)}), files=files)
    fewer = group(1, {"type": "member.yaml"})

    assert harms(stack, {"all": marked(fewer)}, files=files)[1] == {
        "all/1/web": "interrupting",
        "all/1/data": "destroys data",
    }
    assert harms(stack, {"all": fewer}, files=files)[1]["all/1/web"] == "destroys data"


def test_replacing_a_group_is_as_harmful_as_the_worst_inside(world):
    stack = world.up(hot({"all": group(2, web())}))

    assert harms(stack, {"all": resource("OS::Heat::None")})[0] == "interrupting"


def test_moving_into_a_marked_stack_does_not_bring_the_mark_at_once(world):
    stack = world.up(hot({"db": web(mark=None), "inner": marked({"type": "i.yaml"})}), files={"i.yaml": hot()})
    moved = web("two", None) | {"metadata": {"calor:moved_from": "/db"}}

    _, found = harms(stack, {"inner": marked({"type": "i.yaml"})}, files={"i.yaml": hot({"db": moved})})

    assert found == {"inner/db": "destroys data"}


def test_a_mark_does_not_cover_an_existing_volume_that_the_cloud_would_delete_too(world):
    volume = world.call("block-storage", "POST", "/volumes", {"volume": {"size": 1}})["volume"]["id"]
    world.sleep(60)
    devices = [{"volume_id": volume, "boot_index": -1, "delete_on_termination": True}]
    own = [{"image": BOOT["image"], "volume_size": 1, "boot_index": -1, "delete_on_termination": True}]
    given, made = (marked(nova_server(block_device_mapping_v2=each)) for each in (devices, own))
    stack = world.up(hot({"given": given, "made": made, "port": resource("OS::Heat::Value", value=ref("made"))}))

    assert harms(stack, {})[1] == {"given": "destroys data", "made": "interrupting"}
    assert volume in stack.plan(hot())["given"]["notes"][0]


def test_the_mark_must_be_a_flag(world):
    assert "true or false" in world.stack().errors(hot({"web": web(mark="cattle")}))[0]
