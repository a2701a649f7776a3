"""The properties of stubs and of external resources are never evaluated."""

import pytest

from tests.template.support import check, giving, holding, param
from tests.world import attr, hot, ref, resource

WRONG = {
    "a function that fails": {"str_split": [":", "no port", 1]},
    "an unknown parameter": param("missing"),
    "an unknown attribute": attr("other", "missing"),
    "a missing file": {"get_file": "missing.txt"},
}


def external(network_id, **properties):
    return resource("OS::Neutron::Net", **properties) | {"external_id": network_id}


@pytest.fixture
def network_id(world):
    return world.up(hot({"net": resource("OS::Neutron::Net", name="theirs")})).physical_id("net")


def test_mistakes_in_the_properties_stop_nothing(world, network_id):
    wrong = list(WRONG.values())
    resources = {"other": holding(1), "stub": resource("Site::Extra", a=wrong), "net": external(network_id, name=wrong)}
    layers = [{"resource_registry": {"Site::Extra": "OS::Heat::None"}}]

    stack = world.up(giving(resources, name=attr("net", "name")), environments=layers)

    assert stack.outputs() == {"name": "theirs"}
    assert stack.last_plan.diagnostics == []


@pytest.mark.parametrize("mistake", WRONG)
def test_a_check_warns_of_them(mistake):
    for unread in (resource("OS::Heat::None", a=WRONG[mistake]), external("id", name=WRONG[mistake])):
        [found] = check(hot({"other": resource("OS::Neutron::Net"), "it": unread}))
        assert (found["severity"], found["path"].split(".")[:3]) == ("warning", ["resources", "it", "properties"])


def test_a_stub_still_comes_after_what_it_names(world):
    slow = resource("OS::Heat::TestResource", wait_secs=3)
    events = world.up(hot({"stub": resource("OS::Heat::None", a=attr("slow", "missing")), "slow": slow})).events()

    assert events.index(("slow", "CREATE_COMPLETE")) < events.index(("stub", "CREATE_IN_PROGRESS"))


def test_a_stub_cannot_name_a_resource_that_does_not_exist(world):
    template = hot({"stub": resource("OS::Heat::None", a=ref("missing"))})

    [error] = world.stack().errors(template)

    assert '"missing"' in error
    assert [each["severity"] for each in check(template)] == ["error"]


def test_an_external_resource_depends_on_nothing(world, network_id):
    resources = {
        "net": external(network_id, name=attr("user", "value"), tags=[ref("gone")]),
        "user": holding(ref("net")),
    }

    assert world.up(giving(resources, id=attr("user", "value"))).outputs() == {"id": network_id}


def test_an_empty_external_id_leaves_an_ordinary_resource(world):
    resources = {"net": external("", name=attr("label", "value")), "label": holding("ours")}

    assert world.up(giving(resources, name=attr("net", "name"))).outputs() == {"name": "ours"}
    assert world.stack().errors(hot({"net": external("", name=param("missing"))}))
