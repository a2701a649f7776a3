"""Validation, types, versions, and software configs."""

import json

import pytest

from tests.api.served import until
from tests.world import hot, ref, resource


@pytest.mark.parametrize(
    "resources",
    [
        {"a": resource("OS::Heat::RandomString", length="long")},
        {"a": resource("OS::Nova::Server", image="no-such-image")},
        {"a": resource("broken-inside.yaml")},
    ],
)
def test_validation_lets_by_values_and_the_insides_of_nested_stacks(api, resources):
    files = {"broken-inside.yaml": json.dumps(hot({"b": resource("No::Such::Type")}))}

    assert api.call("POST", "/validate", {"template": hot(resources), "files": files})["Parameters"] == {}


@pytest.mark.parametrize(
    ("resources", "words"),
    [
        ({"a": resource("OS::Heat::RandomString", lenght=1)}, "Unknown Property lenght"),
        ({"a": resource("No::Such::Type")}, "The Resource Type (No::Such::Type) could not be found."),
        ({"a": resource("OS::Heat::Value", value=ref("b"))}, 'The specified reference "b"'),
        ({"a": resource("OS::Heat::None", depends_on="a")}, "Circular Dependency Found"),
        ({"a": resource("unparsable.yaml")}, "Error parsing template"),
    ],
)
def test_validation_refuses_what_is_wrong_whatever_the_values(api, resources, words):
    body = {"template": hot(resources), "files": {"unparsable.yaml": "a: b: c"}}

    assert words in api.refusal("POST", "/validate", body)[1]


def test_validation_describes_parameters_at_every_depth(api, sample):
    size = {"type": "number", "default": 2, "constraints": [{"range": {"min": 1}, "description": "At least one."}]}
    template = sample["template"] | {"parameters": sample["template"]["parameters"] | {"size": size}}

    reply = api.call("POST", "/validate", {**sample, "template": template, "parameters": {"size": 3}}, show_nested=True)

    assert reply["Parameters"]["size"] == {
        "Type": "Number",
        "Label": "size",
        "Description": "",
        "NoEcho": "false",
        "Default": 2,
        "Value": 3,
        "MinValue": 1,
        "ConstraintDescription": "At least one.",
    }
    assert list(reply["NestedParameters"]["child"]["Parameters"]) == ["word"]


@pytest.mark.slow
def test_every_type_has_a_schema_and_generated_templates_that_validate(api):
    for name in api.get("/resource_types")["resource_types"]:
        schema = api.get(f"/resource_types/{name}")
        for kind in ("hot", "cfn"):
            template = api.get(f"/resource_types/{name}/template", template_type=kind)
            assert api.call("POST", "/validate", {"template": template})["Parameters"].keys() == set(
                schema["properties"]
            )


def test_types_are_filtered_by_name(api):
    def named(pattern):
        return api.get("/resource_types", name=pattern)["resource_types"]

    assert named("OS::Nova::Server$") == ["OS::Nova::Server"]
    assert named(".*Heat.*String|^OS::Nova::Key") == ["OS::Heat::RandomString", "OS::Nova::KeyPair"]
    assert api.refusal("GET", "/resource_types", name="(a+)+")[0] == 400


def test_every_version_describes_its_functions(api):
    for version in api.get("/template_versions")["template_versions"]:
        for name in (version["version"], *version["aliases"]):
            functions = api.get(f"/template_versions/{name}/functions", with_condition_func=True)["template_functions"]
            assert functions
            assert all(each["description"] for each in functions)


def test_a_deployment_brings_its_config_to_a_servers_metadata_and_holds_on_to_it(api):
    def create(kind, **fields):
        return api.call("POST", f"/software_{kind}s", fields)[f"software_{kind}"]["id"]

    configs = [create("config", name=name, config="true") for name in ("b", "a")]
    deployments = [create("deployment", config_id=id, server_id="host", status="IN_PROGRESS") for id in configs]

    assert [each["name"] for each in api.get("/software_deployments/metadata/host")["metadata"]] == ["a", "b"]
    api.call("PUT", f"/software_deployments/{deployments[0]}", {"output_values": {"code": 0}})
    changed = api.get("/software_deployments", server_id="host")["software_deployments"][0]
    assert (changed["status"], changed["output_values"]) == ("IN_PROGRESS", {"code": 0})
    assert "is referenced" in api.refusal("DELETE", f"/software_configs/{configs[0]}")[1]
    api.call("DELETE", f"/software_deployments/{deployments[0]}")
    api.call("DELETE", f"/software_configs/{configs[0]}")
    assert api.refusal("GET", f"/software_configs/{configs[0]}")[0] == 404


def test_a_templates_config_is_read_like_any_other_but_belongs_to_its_stack(api, sample):
    id = api.resources(api.create(**sample))["config"]["physical_resource_id"]

    assert api.get(f"/software_configs/{id}")["software_config"]["config"] == "true"
    assert [each["id"] for each in api.get("/software_configs", limit=1)["software_configs"]] == [id]
    assert id not in [each["id"] for each in api.get("/software_configs", marker=id)["software_configs"]]
    assert "belongs to a stack" in api.refusal("DELETE", f"/software_configs/{id}")[1]


def test_a_templates_deployment_is_listed_with_its_config_and_outlasts_a_cancel(api):
    deployment = resource("OS::Heat::SoftwareDeployment", config=ref("config"), server="quiet")
    path = api.start(hot({"config": resource("OS::Heat::SoftwareConfig", config="true"), "deployment": deployment}))
    (listed,) = until(lambda: api.get("/software_deployments", server_id="quiet")["software_deployments"])
    assert listed["status"] == "IN_PROGRESS"
    assert api.get(f"/software_configs/{listed['config_id']}")["software_config"]["config"] == "true"

    api.call("POST", f"{path}/actions", {"cancel_without_rollback": None})

    api.wait(path, "CREATE_FAILED")
    assert api.get(f"/software_deployments/{listed['id']}")["software_deployment"]["status"] == "IN_PROGRESS"
    api.call("POST", f"{path}/resources/deployment/signal", {"deploy_status_code": 1})
    until(lambda: api.get(f"/software_deployments/{listed['id']}")["software_deployment"]["status"] == "FAILED")
