"""AWS::CloudFormation::Stack, and the identity of a stack at every depth."""

import json
from pathlib import Path

import pytest

from tests.resources.aws.templates import att, aws, cfn, metadata, ref

EXAMPLE = Path(__file__).parents[3] / "examples" / "identity"
URL, MIDDLE = "https://templates.invalid/layer", "https://templates.invalid/middle"


def holding(url, parameters=(), **properties):
    stack = aws("CloudFormation::Stack", TemplateURL=url, **properties)
    return cfn({"inner": stack}, parameters, Identity=att("inner", "Outputs.Identity"), ref=ref("inner"))


@pytest.mark.slow
def test_only_the_instance_whose_user_data_changed_is_replaced_two_stacks_down(world):
    passed = {"Colour": ref("Colour"), "Parent": ref("AWS::StackId")}
    world.published[URL] = (EXAMPLE / "layer.yaml").read_text()
    world.published[MIDDLE] = json.dumps(holding(URL, passed, Parameters=passed | {"Parent": ref("Parent")}))
    template = holding(MIDDLE, ["Colour"], Parameters=passed)
    stack = world.up(template, {"Colour": "red"})
    outputs, steady, painted = stack.outputs(), *map(stack.physical_id, ("inner/inner/Steady", "inner/inner/Painted"))

    planned = stack.actions(template, {"Colour": "blue"})
    stack.up(template, {"Colour": "blue"})

    assert (planned["inner/inner/Steady"], planned["inner/inner/Painted"]) == ("update", "replace")
    assert stack.physical_id("inner/inner/Steady") == steady != painted != stack.physical_id("inner/inner/Painted")
    assert metadata(stack, "inner/inner/Steady") == {"colour": "blue"}
    assert stack.outputs() == outputs
    for output, address in (("ref", "inner"), ("Identity", "inner/inner")):
        assert outputs[output].startswith("arn:openstack:heat::")
        assert outputs[output].endswith(f"/{stack.physical_id(address)}")


def test_the_example_of_identity_replaces_one_instance(world, sandbox):
    template, files = (EXAMPLE / "main.yaml").read_text(), {"layer.yaml": (EXAMPLE / "layer.yaml").read_text()}
    stack = world.up(template, files=files)

    planned = stack.actions(template, {"colour": "blue"}, files=files)

    assert planned == {"layer": "update", "layer/Steady": "update", "layer/Painted": "replace"}


@pytest.mark.slow
def test_an_update_fetches_the_template_again(world):
    world.published[URL] = json.dumps(cfn({}, Identity="first"))
    stack = world.up(holding(URL))
    world.published[URL] = json.dumps(cfn({}, Identity="second"))

    assert stack.up(holding(URL)).outputs()["Identity"] == "second"


def test_a_nested_stack_has_a_timeout_of_its_own(world, sandbox):
    world.published[URL] = json.dumps(cfn({"slow": aws("OS::Heat::TestResource", wait_secs=600)}, Identity=""))

    stack = world.up(holding(URL, TimeoutInMinutes=1), expect="CREATE_FAILED")

    assert "timed out" in stack.reason.lower()


def test_a_missing_template_parameter_or_output_is_named(world):
    def errors(**properties):
        return "\n".join(world.stack().errors(holding(URL, **properties)))

    assert f"Could not fetch remote template: Nothing is at {URL}" in errors()
    world.published[URL] = json.dumps(cfn({}, Other="x"))
    [warning] = (
        each for each in world.stack().propose(holding(URL)).plan.diagnostics if each.code == "unknown-attribute"
    )
    assert "The Referenced Attribute (inner Outputs.Identity) is incorrect" in warning.message
    assert "The Parameter (Size) was not defined in template" in errors(Parameters={"Size": 1})
