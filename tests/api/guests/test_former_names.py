"""A change between two names of one type replaces nothing."""

import pytest

from tests.world import hot, ref, resource

NAMES = {
    "Software": ("OS::Heat::SoftwareDeployments", "OS::Heat::SoftwareDeploymentGroup"),
    "Structured": ("OS::Heat::StructuredDeployments", "OS::Heat::StructuredDeploymentGroup"),
}
OLD, NEW = NAMES["Software"]


@pytest.fixture(autouse=True)
def unattended(reached):
    reached(is_unattended=True)


def deploying(type, name="rollout", **more):
    server = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}])
    kind, text = ("Structured", {"run": "once"}) if "Structured" in type else ("Software", "once")
    config = resource(f"OS::Heat::{kind}Config", config=text)
    group = resource(type, config=ref("config"), servers={"a": ref("server")})
    return {"server": server, "config": config, name: group | more}


@pytest.mark.parametrize(("old", "new"), NAMES.values(), ids=NAMES)
def test_a_deployment_group_keeps_its_members_under_either_name(world, old, new):
    stack = world.up(hot(deploying(old)))
    member = stack.physical_id("rollout/a")

    for type in (new, old):
        assert stack.actions(hot(deploying(type))) == {}
        assert stack.up(hot(deploying(type))).physical_id("rollout/a") == member


def test_it_keeps_them_through_a_rollback_and_a_move(world):
    stack = world.up(hot(deploying(OLD)))
    member = stack.physical_id("rollout/a")
    failing = {"failing": resource("OS::Heat::TestResource", depends_on="rollout", fail=True)}

    stack.up(hot(deploying(NEW) | failing), rollback=True, expect="ROLLBACK_COMPLETE")
    stack.up(hot(deploying(NEW, "moved", metadata={"calor:moved_from": "rollout"})))

    assert stack.physical_id("moved/a") == member


def test_a_group_of_the_other_family_is_another_type(world):
    stack = world.up(hot(deploying(OLD)))

    assert stack.actions(hot(deploying(NAMES["Structured"][1])))["rollout"].startswith("replace")
