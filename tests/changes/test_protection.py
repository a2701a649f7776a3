import pytest

from calor.changes.request import Waivers
from calor.template.diagnostics import TemplateError
from tests.preflight.plans import Look
from tests.server.serving import template
from tests.service.reports.conftest import served
from tests.simulation.harness import Server
from tests.world import attr, hot, ref, resource

__all__ = ["served"]
PROTECT = {"metadata": {"calor:protect": True}}
DISK = resource("OS::Cinder::Volume", size=1)
OTHER_DISK = resource("OS::Cinder::Volume", size=1, image="cirros")


def server_with(**more):
    given = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    return resource("OS::Nova::Server", **given | more)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "deed"),
    [
        (DISK, None, "would delete it"),
        (DISK, OTHER_DISK, "would replace it"),
        (server_with(), server_with(user_data="new", user_data_update_policy="REBUILD"), "would rebuild it"),
    ],
)
def test_a_plan_that_would_harm_a_protected_resource_is_refused_before_it_starts(calor, before, after, deed):
    calor.write("t.yaml", hot({"data": before | PROTECT}))
    calor("up NAME -t t.yaml")
    events = calor("events NAME").out
    # The mark is gone from the new template, and binds all the same.
    calor.write("t.yaml", hot({"extra": resource("OS::Heat::None"), **({"data": after} if after else {})}))

    refusal = calor("up NAME -t t.yaml --yes", expect=3).err

    assert f"error[protected]: `data` is protected, and this plan {deed}" in refusal
    assert "`data` is protected" in calor("down NAME --yes --force", expect=3).err
    assert calor("events NAME").out == events
    calor("up NAME -t t.yaml --yes --unprotect data")


@pytest.mark.slow
def test_protection_comes_and_goes_without_touching_the_object(calor):
    for marks, said in (({}, "1 to create"), (PROTECT, "data becomes protected"), ({}, "data loses its protection")):
        calor.write("t.yaml", hot({"data": DISK | marks}))
        assert said in calor("up NAME -t t.yaml --yes").out

    assert "UPDATE" not in " ".join(e["status"] for e in calor("events NAME -f json").json if e["address"])
    calor("down NAME --yes")


@pytest.mark.slow
def test_a_stacks_tag_outlasts_an_update_that_forgets_it(calor):
    calor.write("t.yaml", hot({"data": DISK}))
    calor("up NAME -t t.yaml --tags calor:protect,prod")

    calor("up NAME -t t.yaml")

    assert calor("show NAME -f json").json["tags"] == ["calor:protect"]
    for flags in ("", "--abandon"):
        assert "is protected from deletion" in calor(f"down NAME --yes {flags}", expect=3).err
    calor.write("other.yaml", hot({"data": OTHER_DISK}))
    assert "would replace `data`" in calor("up NAME -t other.yaml --tags prod --yes", expect=3).err
    assert "the stack loses its protection" in calor("up NAME --existing --tags prod --yes").out
    calor("down NAME --yes")


def test_a_mark_that_is_misspelt_or_has_a_wrong_value_is_pointed_out(shell):
    marks = {"calor:protected": True, "calor:protect": "perhaps", "calor:moved_from": ["a"]}
    shell.write("t.yaml", hot({"data": DISK | {"metadata": marks}}))

    found = shell("check -t t.yaml -f json", expect=3).json["diagnostics"]

    assert [(each["code"], each["path"].rpartition(".")[2]) for each in found] == [
        ("unused-key", "calor:protected"),
        ("bad-mark", "calor:protect"),
        ("bad-mark", "calor:moved_from"),
    ]


@pytest.mark.slow
def test_protection_binds_heats_own_update_and_delete(server):
    user = server.user("calor-alt")
    marked, tagged = user.create("marked", {"data": DISK | PROTECT}), user.create("tagged", {}, tags="calor:protect")
    assert [user.outcome(marked), user.outcome(tagged)] == ["CREATE_COMPLETE"] * 2

    replies = [
        user.call("PUT", marked, {"template": template({"data": OTHER_DISK})}),
        user.call("DELETE", marked),
        user.call("DELETE", tagged),
    ]

    assert [(each.status_code, "is protected" in each.text) for each in replies] == [(400, True)] * 3
    assert [user.outcome(marked), user.outcome(tagged)] == ["CREATE_COMPLETE"] * 2
    assert user.call("GET", f"{marked}/resources/data/metadata").json() == {"metadata": {}}


def test_a_nested_stacks_protection_covers_what_could_be_missed_in_it(world):
    def files(script, disk):
        return {"in.yaml": hot({"config": resource("OS::Heat::SoftwareConfig", config=script), "disk": disk})}

    outer = hot({"inner": {"type": "in.yaml"} | PROTECT})
    stack = world.up(outer, files=files("a", DISK))

    stack.up(outer, files=files("b", DISK))
    [error] = stack.errors(outer, files=files("b", OTHER_DISK))
    assert "`inner` is protected, and this plan would replace `inner/disk`" in error
    stack.up(outer, files=files("b", OTHER_DISK), waivers=Waivers(unprotect=["inner"]))


def test_a_replacement_that_is_only_possible_is_refused_too(world):
    def chained(word):
        reader = resource("OS::Heat::RandomString", salt={"str_split": ["a", attr("first", "value"), 0]})
        return hot({"first": resource("OS::Heat::RandomString", salt=word), "key": reader | PROTECT})

    [error] = world.up(chained("a")).errors(chained("b"))

    assert "may replace it" in error


def test_a_failed_operation_is_rolled_back_though_what_it_added_is_protected(world, sandbox):
    failing = resource("OS::Heat::TestResource", depends_on="data", fail=True)
    stack = world.stack()

    stack.up(
        hot({"data": DISK | PROTECT, "x": failing}), tags=["calor:protect"], rollback=True, expect="ROLLBACK_COMPLETE"
    )

    assert world.added_objects() == []


def test_a_protected_object_that_is_gone_is_made_again(world):
    network = hot({"net": resource("OS::Neutron::Net") | PROTECT})
    stack = world.up(network)
    world.call("network", "DELETE", f"/networks/{stack.physical_id('net')}")

    assert stack.actions(network, converge=True) == {"net": "replace"}


@pytest.mark.parametrize(("marks", "left"), [({}, 1), (PROTECT, 2)])
def test_a_protected_stacks_group_still_shrinks_on_a_signal_unless_its_members_are_marked(world, sandbox, marks, left):
    group = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, desired_capacity=2, resource=DISK | marks)
    policy = {"adjustment_type": "change_in_capacity", "scaling_adjustment": -1}
    less = resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("group"), **policy)
    server = Server(world)
    server.up(hot({"group": group, "less": less}), tags=["calor:protect"])
    server.settle()

    server.signal("less")
    server.settle()

    assert len(world.added_objects()) == left
    server.close()


@pytest.mark.parametrize("how", ["fails", "is cancelled"])
@pytest.mark.parametrize(("marks", "tags"), [(PROTECT, []), ({}, ["calor:protect"])])
def test_a_rollback_keeps_what_an_earlier_failed_update_made_and_protected(world, served, how, marks, tags):
    def ending_with(**properties):
        return hot({"data": DISK | marks, "x": resource("OS::Heat::TestResource", depends_on="data", **properties)})

    for version in (hot(), ending_with(fail=True)):
        served.up(version, tags=tags if version["resources"] else [])
        served.settle()
    before = world.added_objects()

    served.up(ending_with(fail=True, wait_secs=60), rollback=True)
    if how == "is cancelled":
        served.pass_time(5)
        served.cancel(True)
    served.settle()

    assert (served.root().state, served.root().tags) == ("ROLLBACK_COMPLETE", tags)
    assert "an earlier update made them: `data`" in served.root().reason and world.added_objects() == before != []


def test_restoring_a_snapshot_from_before_the_tag_neither_lifts_it_nor_deletes(world, served):
    served.up(hot())
    served.settle()
    taken = served.snapshot("bare")
    served.settle()
    served.up(hot({"data": DISK}), tags=["calor:protect"])
    served.settle()

    with pytest.raises(TemplateError, match="is protected"):
        served.restore(taken)
    served.settle()

    assert (served.root().state, served.root().tags) == ("UPDATE_COMPLETE", ["calor:protect"])
    assert len(world.added_objects()) == 1


def test_a_signal_to_grow_does_not_replace_a_protected_groups_unhealthy_member(world, served):
    group = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, resource=DISK) | PROTECT
    policy = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    more = resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("group"), **policy)
    served.up(hot({"group": group, "more": more}))
    served.settle()
    before, state = world.added_objects(), served.store.load(served.root().id)
    [member] = (each for each in state.records.values() if each.type == DISK["type"])
    world.run(served.orchestrator.mark_health(state.stacks[member.stack_id], member.name, True, ""))

    served.signal("more")
    served.settle()

    assert world.added_objects() == before


def test_leaving_a_protected_nested_stack_takes_an_update_of_its_own(world):
    def outside(disk):
        return hot({"inner": inner, "data": disk | {"metadata": {"calor:moved_from": "inner/data"}}})

    inner, emptied = {"type": "in.yaml"} | PROTECT, {"in.yaml": hot()}
    stack = world.up(hot({"inner": inner}), files={"in.yaml": hot({"data": DISK})})

    [error] = stack.errors(outside(OTHER_DISK), files=emptied)
    assert "`data` is protected, and this plan would replace it" in error
    assert Look(stack, outside(DISK), files=emptied).json["protection"]["lifted"] == ["data"]
    stack.up(outside(DISK), files=emptied).up(outside(OTHER_DISK), files=emptied)


@pytest.mark.slow
def test_a_mark_binds_though_its_update_failed_before_reaching_the_resource(calor):
    calor.write("t.yaml", hot({"data": DISK}))
    calor("up NAME -t t.yaml")
    failing = resource("OS::Heat::TestResource", fail=True)
    calor.write("t.yaml", hot({"x": failing, "data": DISK | PROTECT | {"depends_on": "x"}}))
    calor("up NAME -t t.yaml", expect=1)

    assert "`data` is protected" in calor("down NAME --yes", expect=3).err
