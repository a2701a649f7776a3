"""openstacksdk: its cloud layer, and its orchestration proxy."""

import openstack
import pytest

SITE = {"template_file": "site.yaml", "environment_files": ["env.yaml"]}


@pytest.fixture
def cloud():
    with openstack.connect(cloud="calor") as cloud:
        yield cloud


def outputs(stack):
    return {output["output_key"]: output["output_value"] for output in stack["outputs"]}


def test_the_cloud_layer_creates_updates_and_deletes(cloud):
    created = cloud.create_stack("layer", **SITE, tags="a,b", wait=True, word="sdk-one")
    assert (created["status"], created["tags"]) == ("CREATE_COMPLETE", ["a", "b"])
    assert outputs(created) == {"word": "sdk-one", "note": "hello"}
    assert outputs(cloud.update_stack("layer", **SITE, wait=True, word="sdk-two"))["word"] == "sdk-two"
    assert cloud.get_network("sdk-two")
    assert cloud.delete_stack("layer", wait=True)
    assert (cloud.get_stack("layer"), cloud.get_network("sdk-two")) == (None, None)


def test_the_proxy_reads_and_acts(cloud):
    heat = cloud.orchestration
    sources = heat.read_env_and_templates(**SITE)
    inner = heat.read_env_and_templates(template_file="inner.yaml")["template"]
    assert list(heat.validate_template(inner).parameters) == ["name"]
    stack = heat.wait_for_status(heat.create_stack(name="proxy", **sources), "CREATE_COMPLETE", ["CREATE_FAILED"])
    assert "proxy" in [each.name for each in heat.stacks()]
    assert sorted(each.name for each in heat.resources(stack)) == ["inner", "note"]
    assert set(heat.get_stack_template(stack).resources) == {"inner", "note"}
    assert "Site::Inner" in heat.get_stack_environment(stack).resource_registry
    assert "hello" in heat.get_stack_files(stack).values()
    assert "CREATE_COMPLETE" in [each.resource_status for each in heat.stack_events(stack, "note")]
    assert heat.export_stack(stack)["name"] == "proxy"
    for act, status in ((heat.suspend_stack, "SUSPEND"), (heat.resume_stack, "RESUME"), (heat.check_stack, "CHECK")):
        act(stack)
        heat.wait_for_status(heat.get_stack(stack.id), f"{status}_COMPLETE", [f"{status}_FAILED"], wait=60)
    heat.delete_stack(stack)
    heat.wait_for_delete(stack, wait=60)
    assert heat.find_stack("proxy") is None


def test_a_refusal_reaches_the_program_with_its_reason(cloud):
    with pytest.raises(openstack.exceptions.BadRequestException, match="Site::Inner"):
        cloud.create_stack("unmapped", template_file="site.yaml")
