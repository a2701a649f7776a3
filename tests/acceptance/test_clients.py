"""Habits of the programs that drive the Heat API: Magnum, Kubernetes' autoscaler, Tacker, Terraform, Rally."""

import pytest

from tests.acceptance.orchestration import Refused, until

GROUP = """
heat_template_version: 2021-04-16
parameters:
  count: {type: number}
resources:
  nodes:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      resource_def: {type: node.yaml}
outputs:
  nodes: {value: {get_attr: [nodes, refs_map]}}
"""

NODE = """
heat_template_version: 2021-04-16
resources:
  name: {type: OS::Heat::RandomString}
outputs:
  OS::stack_id: {value: {get_attr: [name, value]}}
"""


@pytest.fixture
def stack(cloud):
    return cloud.create(GROUP, {"count": 2}, files={"node.yaml": NODE}, tags="")


def test_the_stack_behind_a_group_has_a_refs_map_output(stack):
    members = stack.outputs()["nodes"]

    assert sorted(members) == ["0", "1"]
    assert stack.nested("nodes").outputs()["refs_map"] == members


def test_a_stack_is_scaled_by_name_with_parameters_alone_and_extra_fields(cloud, stack):
    body = {"stack_name": stack.name, "existing": True, "parameters": {"count": 3}}

    cloud.call("PATCH", f"/stacks/{stack.name}", body)

    assert sorted(stack.wait("UPDATE_COMPLETE").outputs()["nodes"]) == ["0", "1", "2"]
    assert stack.show()["updated_time"]


def test_a_stack_is_found_by_id_alone_and_its_parameters_are_strings(cloud, stack):
    shown = cloud.call("GET", f"/stacks/{stack.id}")["stack"]

    project = cloud.sdk.current_project_id
    assert shown["parameters"] == {
        "count": "2",
        "OS::stack_id": stack.id,
        "OS::stack_name": stack.name,
        "OS::project_id": project,
    }


def test_nested_resources_name_their_parent(stack):
    listed = stack.cloud.call("GET", f"{stack.path}/resources", nested_depth=2)["resources"]

    pairs = sorted((r.get("parent_resource") or "", r["resource_name"]) for r in listed)
    assert pairs == [("", "nodes"), ("0", "name"), ("1", "name"), ("nodes", "0"), ("nodes", "1")]


def test_a_name_is_taken_until_its_stack_is_deleted_and_then_not_found(cloud, stack):
    def status(*request):
        try:
            cloud.call(*request)
        except Refused as refused:
            return refused.status

    assert status("POST", "/stacks", {"stack_name": stack.name, "template": NODE}) == 409

    cloud.call("DELETE", f"/stacks/{stack.name}")

    until(lambda: status("GET", f"/stacks/{stack.name}") == 404)
    assert stack.show()["stack_status"] == "DELETE_COMPLETE"
