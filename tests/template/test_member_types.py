"""A type that is empty, blank or no text, wherever a type can be named."""

import pytest

from tests.api.served import Api
from tests.cli.conftest import calor
from tests.server.conftest import server
from tests.template.support import check
from tests.world import hot, resource

__all__ = ["calor", "server"]

HOLDERS = {
    "resource_def.type": lambda kind: resource("OS::Heat::ResourceGroup", resource_def={"type": kind}),
    "resources.1": lambda kind: resource("OS::Heat::ResourceChain", resources=["OS::Heat::None", kind]),
    "resource.type": lambda kind: resource(
        "OS::Heat::AutoScalingGroup", min_size=0, max_size=1, resource={"type": kind}
    ),
}
NO_NAMES = ["", " \t", None, 5, False, [], {"a": 1}]


@pytest.mark.parametrize("place", HOLDERS)
@pytest.mark.parametrize("kind", NO_NAMES, ids=repr)
def test_check_refuses_it_for_members_at_its_place(place, kind):
    [found] = check(hot({"it": HOLDERS[place](kind)}))

    assert (found["severity"], found["path"]) == ("error", f"resources.it.properties.{place}")


@pytest.mark.parametrize("kind", [each for each in NO_NAMES if each is not None], ids=repr)
@pytest.mark.parametrize("path", [["My::Type"], ["My::*"], ["resources", "it", "My::Type"]], ids=str)
def test_check_refuses_it_as_a_target_of_the_registry(path, kind):
    registry = kind
    for step in reversed(path):
        registry = {step: registry}

    found = check(hot({"it": resource("My::Type")}), environments=[{"resource_registry": registry}])

    assert found[0]["path"].startswith(".".join(["resource_registry", *path]))
    assert ("is empty" if isinstance(kind, str) else "must be a") in found[0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize("place", HOLDERS)
def test_every_door_refuses_an_empty_one_from_a_parameter(calor, server, place):
    template = hot(
        {"it": HOLDERS[place]({"get_param": "kind"})}, parameters={"kind": {"type": "string", "default": ""}}
    )
    calor.write("t.yaml", template)

    status, message = Api("calor", server.clouds_file).refusal(
        "POST", "/stacks", {"stack_name": "s", "template": template}
    )

    assert status == 400
    for told in (message, *(calor(f"{line} -t t.yaml", expect=3).err for line in ("check", "up s --sandbox"))):
        assert "The members' type is empty" in told


@pytest.mark.parametrize("place", HOLDERS)
def test_one_that_turns_out_empty_while_applying_fails_its_group_by_name(world, place):
    late = {"str_split": ["x", {"list_join": ["", ["x", {"get_resource": "first"}]]}, 0]}
    resources = {"first": resource("OS::Heat::None"), "it": HOLDERS[place](late)}

    assert "The members' type is empty" in world.up(hot(resources), expect="CREATE_FAILED").reason


def test_a_group_without_members_needs_no_type(world):
    world.up(hot({"it": resource("OS::Heat::ResourceGroup", count=0, resource_def={"type": ""})}))
