"""Deployments find their servers: however the id reaches them, and as soon as a scaling group has new ones."""

import pytest

from tests.safety.remote import Remote
from tests.safety.templates import server, subnet
from tests.world import attr, hot, ref, resource

CONFIG = resource("OS::Heat::SoftwareConfig", config="true")
DIGIT = resource("OS::Heat::RandomString", length=1, character_classes=[], character_sequences=[{"sequence": "1"}])


def deployment(target):
    return resource("OS::Heat::SoftwareDeployment", config=ref("config"), server=target, signal_transport="NO_SIGNAL")


def deployments(servers, transport="NO_SIGNAL", **more):
    kind = "OS::Heat::SoftwareDeploymentGroup"
    return resource(kind, config=ref("config"), servers=servers, signal_transport=transport, **more)


def yaql(expression, data):
    return {"yaql": {"expression": expression, "data": data}}


def joined(*parts):
    return {"list_join": [",", list(parts)]}


ROUTES = {
    "show": deployment(attr("web", "show", "id")),
    "yaql": deployment(yaql("$.data[1]", [ref("config"), ref("web")])),
    "text": deployment({"str_split": [",", joined(attr("digit", "value"), ref("web")), 1]}),
    "a value": deployment(attr("value", "value", 1)),
    "a map from yaql": deployments(yaql("dict(a => $.data[1].id)", [ref("config"), attr("web", "show")])),
    "a late group": resource(
        "OS::Heat::ResourceGroup", count=attr("digit", "value"), resource_def=deployment(ref("web"))
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
def test_a_deployment_implies_its_servers_format(calor, route):
    value = resource("OS::Heat::Value", value=yaql("$.data", [attr("digit", "value"), ref("web")]))
    others = {"config": CONFIG, "digit": DIGIT, "value": value, "web": server(), "plain": server()}

    Remote.create(calor, others | {"deployment": ROUTES[route]})

    records = calor.store.load(calor.root().id).records.values()
    formats = {each.name: each.spec.properties.get("user_data_format") for each in records}
    assert (formats["web"], formats["plain"]) == ("SOFTWARE_CONFIG", "HEAT_CFNTOOLS")


def scaling(**followers):
    policy = {"auto_scaling_group_id": ref("group"), "adjustment_type": "change_in_capacity"}
    return {
        "config": CONFIG,
        "group": resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=4, resource=server()),
        "up": resource("OS::Heat::ScalingPolicy", **policy, scaling_adjustment=1),
        "down": resource("OS::Heat::ScalingPolicy", **policy, scaling_adjustment=-1),
        **followers,
    }


MEMBERS = attr("group", "refs_map")


def signal(stack, name, details=None):
    stack.call("POST", f"/resources/{name}/signal", details or {})
    return stack


def answer(group, status=0):
    """Report for each deployment of the group that is waiting, and return their names."""
    waiting = [name for name, state in group.after(60).states().items() if state.endswith("IN_PROGRESS")]
    for name in waiting:
        signal(group, name, {"deploy_status_code": status})
    return waiting


def answered(calor, resources):
    stack = Remote.start(calor, resources).after(60)
    answer(stack.nested("setup"))
    return stack.ends("CREATE_COMPLETE")


@pytest.mark.slow
def test_a_deployment_group_follows_and_runs_nothing_twice(calor):
    outputs = {"codes": {"value": attr("setup", "deploy_status_codes")}}
    stack = Remote.create(calor, scaling(setup=deployments(MEMBERS)), outputs=outputs)
    group, setup = stack.nested("group"), stack.nested("setup")
    (first,) = setup.ids()

    signal(stack, "up").ends("CREATE_COMPLETE")

    assert setup.ids().keys() == group.ids().keys() == stack.outputs()["codes"].keys() and len(group.ids()) == 2
    assert len(setup.events(first)) == 2
    ids = setup.ids()
    stack.patch().ends("UPDATE_COMPLETE")
    assert setup.ids() == ids and set(setup.states().values()) == {"CREATE_COMPLETE"}
    signal(stack, "down").ends("UPDATE_COMPLETE")
    assert setup.ids().keys() == group.ids().keys() and len(group.ids()) == 1


@pytest.mark.slow
def test_a_deployment_runs_its_deletion_while_the_server_still_exists(calor):
    stack = answered(calor, scaling(setup=deployments(MEMBERS, "HEAT_SIGNAL", actions=["CREATE", "DELETE"])))
    group, setup = stack.nested("group"), stack.nested("setup")
    (oldest,) = group.ids()
    signal(stack, "up")
    assert len(answer(setup)) == 1

    signal(stack.ends("CREATE_COMPLETE"), "down").after(60)

    assert (setup.states()[oldest], group.states()[oldest]) == ("DELETE_IN_PROGRESS", "CREATE_COMPLETE")
    answer(setup)
    assert oldest not in {*setup.ends("UPDATE_COMPLETE").ids(), *group.ids()}


@pytest.mark.slow
def test_a_failed_deployment_stops_those_after_it_but_not_the_scaling(calor):
    later = deployments(MEMBERS) | {"depends_on": "setup"}
    stack = answered(calor, scaling(setup=deployments(MEMBERS, "HEAT_SIGNAL"), later=later, other=deployments(MEMBERS)))

    answer(signal(stack, "up").nested("setup"), status=1)

    states = stack.ends("CREATE_COMPLETE").states()
    assert (states["group"], states["setup"]) == ("UPDATE_COMPLETE", "UPDATE_FAILED")
    assert (len(stack.nested("later").ids()), len(stack.nested("other").ids())) == (1, 2)
    assert len(answer(signal(stack, "up").nested("setup"))) == 2
    assert len(stack.ends("CREATE_COMPLETE").nested("later").ids()) == 3


@pytest.mark.slow
def test_a_group_in_a_nested_stack_follows_too(calor):
    inner = hot(
        {"config": CONFIG, "setup": deployments({"get_param": "servers"})}, parameters={"servers": {"type": "json"}}
    )
    stack = Remote.create(calor, scaling(inner=resource("inner.yaml", servers=MEMBERS)), {"inner.yaml": inner})

    signal(stack, "up").ends("CREATE_COMPLETE")

    assert len(stack.nested("inner").nested("setup").ids()) == 2


@pytest.mark.slow
def test_following_applies_nothing_else_of_a_failed_update(calor):
    resources = scaling(setup=deployments(MEMBERS), web=server(user_data_format="SOFTWARE_CONFIG"))
    stack = Remote.create(calor, resources)
    changed = deployments({"map_merge": [MEMBERS, {"web": ref("web")}]}, name="new") | {"depends_on": "bad"}
    stack.put(hot(resources | {"setup": changed, "bad": resource("OS::Heat::TestResource", fail=True)}))

    signal(stack.ends("UPDATE_FAILED"), "up").ends("UPDATE_FAILED")

    assert stack.nested("setup").ids().keys() == stack.nested("group").ids().keys()
    assert "new" not in str(stack.nested("setup").call("GET", "/template"))


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [("a", "b"), ("members", "a"), ("a", "members")])
def test_following_ignores_the_servers_that_a_failed_update_lists(calor, before, after):
    guest = server(user_data_format="SOFTWARE_CONFIG")
    outside = Remote.create(calor, {"a": guest, "b": guest}, name="other").ids()
    servers = {"members": MEMBERS} | {name: {"one": id} for name, id in outside.items()}
    group = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=4, resource=guest)
    resources = scaling(group=group, setup=deployments(servers[before]))
    stack = Remote.create(calor, resources)
    ids, changed = stack.nested("setup").ids(), deployments(servers[after]) | {"depends_on": "bad"}
    stack.put(hot(resources | {"setup": changed, "bad": resource("OS::Heat::TestResource", fail=True)}))

    signal(stack.ends("UPDATE_FAILED"), "up").ends("UPDATE_FAILED")

    assert stack.nested("setup").ids() == ids
    signal(stack, "down").ends("UPDATE_FAILED")
    assert stack.nested("setup").ids() == ({} if before == "members" else ids)


@pytest.mark.slow
@pytest.mark.parametrize("fuse", range(0, 40, 5))
def test_it_follows_though_the_server_is_killed(calor, fuse):
    stack = Remote.create(calor, scaling(setup=deployments(MEMBERS)))

    for policy, size in (("up", 2), ("down", 1)):
        calor.die_after(fuse)
        signal(stack, policy).ends("CREATE_COMPLETE")

        setup = stack.nested("setup").states()
        assert setup == stack.nested("group").states() and list(setup.values()) == ["CREATE_COMPLETE"] * size
        assert stack.states()["setup"] == "UPDATE_COMPLETE"


@pytest.mark.slow
def test_a_new_member_can_name_a_network_of_its_stack(calor):
    member = server(networks=[{"network": "mine"}])
    group = resource("OS::Heat::AutoScalingGroup", depends_on="subnet", min_size=1, max_size=4, resource=member)
    stack = Remote.create(calor, scaling(group=group, net=resource("OS::Neutron::Net", name="mine"), subnet=subnet()))

    signal(stack, "up").ends("CREATE_COMPLETE")

    assert list(stack.nested("group").states().values()) == ["CREATE_COMPLETE"] * 2


@pytest.mark.slow
def test_a_server_that_never_answers_does_not_stop_the_scaling(calor):
    stack = answered(calor, scaling(setup=deployments(MEMBERS, "HEAT_SIGNAL", actions=["CREATE", "DELETE"])))
    group, setup = stack.nested("group"), stack.nested("setup")
    assert signal(stack, "up").after(3700).states()["setup"] == "UPDATE_FAILED"
    assert stack.states()["group"] == "UPDATE_COMPLETE"

    answer(signal(stack, "down").nested("setup"))
    states = stack.after(3700).states()

    assert (states["group"], states["setup"], len(group.ids())) == ("UPDATE_COMPLETE", "UPDATE_FAILED", 1)
    answer(signal(stack, "up").nested("setup"))
    assert setup.ends("UPDATE_COMPLETE").ids().keys() == group.ids().keys()


@pytest.mark.slow
def test_a_deployment_that_never_answers_holds_up_no_other(calor):
    stack = Remote.start(calor, scaling(**{name: deployments(MEMBERS, "HEAT_SIGNAL") for name in "abc"})).after(60)
    groups = {name: stack.nested(name) for name in "abc"}
    for group in groups.values():
        answer(group)
    signal(stack.ends("CREATE_COMPLETE"), "up")

    assert len(answer(groups["c"])) == 1

    assert [stack.after(60).states()[name] for name in "abc"] == ["UPDATE_IN_PROGRESS"] * 2 + ["UPDATE_COMPLETE"]
    assert [stack.after(3600).states()[name] for name in "abc"] == ["UPDATE_FAILED"] * 2 + ["UPDATE_COMPLETE"]
