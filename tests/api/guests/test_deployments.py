import pytest

from calor.changes.policy import HEAT
from calor.changes.request import Action, ChangeRequest
from calor.service.checking import check_offline
from calor.template.bundle import Bundle, Program
from tests.api.guests.fake_guests import (
    Playing,
    config,
    deployment,
    inputs_of,
    metadata_of,
    record_at,
    reporting,
    server,
)
from tests.internals import SERVERS, GuestUrls, Limits, SourceDocument, installed, run_stack
from tests.world import attr, hot, ref, resource

QUIET = {"signal_transport": "NO_SIGNAL"}
NODE = hot({"server": server()}, outputs={"id": {"value": ref("server")}})


def deployed(source=None, target=None, outputs=None, **more):
    resources = {"server": target or server(), "config": source or config(), "deployment": deployment(**more)}
    return hot(resources, outputs={name: {"value": value} for name, value in (outputs or {}).items()})


def up(world, template, stack=None, **details):
    stack = stack or world.stack()
    return stack.up(template, control=reporting(stack, **details))


def offered(stack, address="server"):
    (only,) = metadata_of(stack, address)["deployments"]
    return only


def test_a_server_is_offered_its_config_and_the_outputs_become_attributes(home):
    source = config(inputs=[{"name": "a", "default": "x"}, {"name": "b"}], outputs=[{"name": "r"}, {"name": "unsent"}])
    outputs = {name: attr("deployment", name) for name in ("r", "unsent", "deploy_stdout", "typo")}

    stack = up(home, deployed(source, outputs=outputs, input_values={"b": 1, "c": 2}), r="done", deploy_stdout="hi")

    assert stack.outputs() == {"r": "done", "unsent": None, "deploy_stdout": "hi", "typo": None}
    assert "typo" in stack.stored().outputs["typo"]["error"]
    inputs = inputs_of(offered(stack))
    assert [inputs[name] for name in ("a", "b", "c", "deploy_action")] == ["x", 1, 2, "CREATE"]
    assert inputs["deploy_server_id"] == stack.physical_id("server")


def test_a_changed_input_runs_it_again_and_its_readers_follow(home):
    def template(value):
        made = deployed(config(outputs=[{"name": "r"}]), input_values={"a": value})
        made["resources"]["reader"] = resource("OS::Heat::Value", value=attr("deployment", "r"))
        return made | {"outputs": {"read": {"value": attr("reader", "value")}}}

    stack = up(home, template(1), r="one")
    first = offered(stack)
    assert stack.actions(template(1)) == {}

    up(home, template(2), stack, r="two")

    assert offered(stack)["id"] != first["id"]
    assert inputs_of(offered(stack))["deploy_action"] == "UPDATE"
    assert stack.outputs() == {"read": "two"}


def test_an_input_that_replaces_on_change_shows_as_a_replacement_in_the_plan(home):
    source = config(inputs=[{"name": "a", "replace_on_change": True}, {"name": "b"}])
    stack = up(home, deployed(source, input_values={"a": 1, "b": 1}))
    before = stack.physical_id("deployment")

    assert stack.actions(deployed(source, input_values={"a": 1, "b": 2})) == {"deployment": "update"}
    assert stack.actions(deployed(source, input_values={"a": 2, "b": 1})) == {"deployment": "replace"}
    up(home, deployed(source, input_values={"a": 2, "b": 1}), stack)

    assert stack.physical_id("deployment") != before
    assert inputs_of(offered(stack))["deploy_action"] == "CREATE"


@pytest.mark.parametrize(
    ("details", "reason"), [({"deploy_status_code": 3}, "non-zero status code: 3"), ({"oops": "bad"}, "oops : bad")]
)
def test_a_failing_script_fails_the_stack_and_is_run_again_by_the_next_update(home, details, reason):
    stack, template = home.stack(), deployed(config(outputs=[{"name": "oops", "error_output": True}]))

    stack.up(template, control=reporting(stack, **details), expect="CREATE_FAILED")

    assert reason in stack.reason
    assert stack.actions(template) == {"deployment": "replace"}
    up(home, template, stack)


def test_a_timeout_says_that_the_server_never_polled_and_deleting_then_does_not_wait(home):
    stack = home.up(deployed(actions=["CREATE", "DELETE"]), timeout_mins=2, expect="CREATE_FAILED")

    assert "the outputs of its CREATE from `server` (has never polled)" in stack.reason
    stack.down()


def test_a_delete_action_runs_before_the_server_goes(home):
    stack, seen = up(home, deployed(actions=["DELETE"])), []
    assert metadata_of(stack, "server")["deployments"] == []

    async def act(guest, address):
        seen.append(inputs_of((await guest.poll("server"))["deployments"][0])["deploy_action"])
        await guest.signal(address)

    stack.down(control=Playing(stack, act))
    assert seen == ["DELETE"]


@pytest.mark.parametrize("when", ["before", "meanwhile"])
def test_a_delete_action_does_not_wait_for_a_server_that_is_gone(home, when):
    stack = up(home, deployed(actions=["CREATE", "DELETE"]))
    id, began = stack.physical_id("server"), home.runtime.now()
    if when == "before":
        home.run(SERVERS.delete(home.cloud, id))

    stack.down(control=Playing(stack, lambda *_: SERVERS.delete(home.cloud, id)))

    assert home.runtime.now() - began < 120


@pytest.mark.slow
def test_a_component_runs_on_its_own_actions(home):
    configs = [{"actions": ["UPDATE"], "config": "u", "tool": "script"}]
    source = resource("OS::Heat::SoftwareComponent", configs=configs)
    stack = up(home, deployed(source))
    assert metadata_of(stack, "server")["deployments"] == []

    up(home, deployed(source, input_values={"a": 1}), stack)

    assert (offered(stack)["group"], offered(stack)["config"]) == ("component", {"configs": configs})
    assert "same action" in stack.errors(deployed(resource("OS::Heat::SoftwareComponent", configs=configs * 2)))[0]


def test_a_structured_deployment_fills_inputs_in_and_can_insist_on_them(home):
    source = resource("OS::Heat::StructuredConfig", config={"a": [{"get_input": "x"}], "b": {"get_input": "y"}})

    def template(**more):
        made = deployed(source, input_values={"x": 7}, **QUIET, **more)
        made["resources"]["deployment"]["type"] = "OS::Heat::StructuredDeployment"
        return made

    assert offered(home.up(template()))["config"] == {"a": [7], "b": None}
    assert "(y) was not provided" in home.up(template(input_values_validate="STRICT"), expect="CREATE_FAILED").reason


@pytest.mark.parametrize("count", [2, attr("size", "output")], ids=["known", "known-later"])
def test_a_deployment_group_implies_the_format_through_a_group_of_templates(home, count):
    resources = {
        "size": resource("OS::Heat::TestResource", value="2"),
        "nodes": resource("OS::Heat::ResourceGroup", count=count, resource_def={"type": "node.yaml"}),
        "config": config(outputs=[{"name": "r"}]),
        "all": resource(
            "OS::Heat::SoftwareDeploymentGroup", config=ref("config"), servers=attr("nodes", "attributes", "id")
        ),
        "bystander": server(),
    }
    outputs = {"codes": {"value": attr("all", "deploy_status_codes")}, "r": {"value": attr("all", "r", "1")}}
    stack = home.stack()

    stack.up(hot(resources, outputs=outputs), files={"node.yaml": NODE}, control=reporting(stack, r="yes"))

    assert stack.outputs() == {"codes": {"0": 0, "1": 0}, "r": "yes"}
    assert offered(stack, "nodes/1/server")["group"] == "script"
    assert metadata_of(stack, "bystander") == {}


def test_a_deployment_group_rolls_in_batches(home):
    def template(value):
        servers = {name: resource("OS::Heat::DeployedServer") for name in "abc"}
        group = resource(
            "OS::Heat::SoftwareDeploymentGroup",
            servers={name: ref(name) for name in servers},
            input_values={"v": value},
        )
        return hot(servers | {"all": group | {"update_policy": {"rolling_update": {"max_batch_size": 2}}}})

    stack = up(home, template(1))
    up(home, template(2), stack)

    events = [each for each in stack.events() if each[0].startswith("all/") and each[1].startswith("UPDATE")]
    assert events.index(("all/c", "UPDATE_IN_PROGRESS")) > events.index(("all/b", "UPDATE_COMPLETE"))
    assert events.index(("all/b", "UPDATE_IN_PROGRESS")) < events.index(("all/a", "UPDATE_COMPLETE"))


def test_the_format_is_implied_in_a_check_without_a_cloud():
    program = Program(Bundle(SourceDocument("main.yaml", deployed()), {}, ()), Limits())

    assert not check_offline(program, installed()).errors


def test_adding_or_removing_a_deployment_never_replaces_a_server(home):
    stack = home.up(deployed(**QUIET))
    assert "server" not in stack.actions(hot({"server": server()}))
    stack.up(hot({"server": server()}))
    assert "server" not in stack.actions(deployed(**QUIET))

    (error,) = home.up(hot({"server": server()})).errors(deployed())
    assert "user_data_format of `server` is HEAT_CFNTOOLS" in error


def test_a_server_that_cannot_take_it_is_refused_by_name_in_any_stack(home):
    raw = server(user_data_format="RAW")
    elsewhere = home.up(hot({"far": raw})).physical_id("far")

    assert "user_data_format of `server` is RAW" in home.stack().errors(deployed(target=raw))[0]
    assert "user_data_format of `far`" in home.stack().errors(hot({"config": config(), "d": deployment(elsewhere)}))[0]
    assert "user_data_format" in home.stack().errors(deployed(target=resource("OS::Heat::TestResource")))[0]


def test_an_id_that_calor_has_never_seen_is_accepted_with_a_warning(home):
    stack = home.up(hot({"config": config(), "deployment": deployment("elsewhere", **QUIET)}))

    assert [each.code for each in stack.last_plan.diagnostics] == ["unknown-server"]


def test_a_server_made_without_a_listener_is_known_to_be_deaf(world, reached):
    target = server(user_data_format="SOFTWARE_CONFIG")
    stack = world.up(hot({"server": target}))
    reached(guest_urls=GuestUrls("http://calor.test", outlasts_operations=False))

    assert "nothing listened" in stack.errors(deployed(target=target))[0]
    assert "after this command ends" in world.stack().errors(deployed(**QUIET))[0]


def test_a_wait_says_when_the_agent_was_given_another_address(home, reached):
    stack = up(home, deployed())
    reached(guest_urls=GuestUrls("http://moved.test"))
    guest = reporting(stack)

    stack.up(deployed(input_values={"a": 1}), control=guest)

    assert "polls http://calor.test:8004/cfn/v1/ while calor is at http://moved.test" in guest.waits["deployment"]


def test_an_aws_instance_is_refused_by_name(home):
    instance = resource("AWS::EC2::Instance", ImageId="cirros", InstanceType="m1.tiny")

    (error,) = home.stack().errors(deployed(target=instance))

    assert "`server` is an AWS::EC2::Instance, which has no user_data_format" in error


def test_suspend_and_resume_run_the_config_if_its_actions_say_so(home):
    stack = up(home, deployed(actions=["SUSPEND", "RESUME"]))

    for action in ("SUSPEND", "RESUME"):
        home.run(home.pipeline.submit(ChangeRequest(stack.name, Action(action)), HEAT))
        ended = home.run(run_stack(home.installation, home.cloud, stack.id, reporting(stack, deploy_stdout=action)))

        assert (ended.state, inputs_of(offered(stack))["deploy_action"]) == (f"{action}_COMPLETE", action)
        assert record_at(stack, "deployment").observed.attributes["deploy_stdout"] == action


def test_a_suspended_stack_is_deleted_though_its_server_cannot_run_a_delete_action(home):
    stack = up(home, deployed(actions=["CREATE", "DELETE"]))
    home.run(home.pipeline.submit(ChangeRequest(stack.name, Action("SUSPEND")), HEAT))
    assert home.run(run_stack(home.installation, home.cloud, stack.id, reporting(stack))).state == "SUSPEND_COMPLETE"

    stack.down()

    assert home.added_objects() == []
    assert "Its server is gone, so its config was not run" in [
        each.reason for each in home.installation.store.events_of(stack.id)
    ]


@pytest.mark.parametrize(
    ("action", "advice"), [("os-stop", "Start it"), ("shelve", "Unshelve it"), (None, "Repair it")]
)
def test_a_delete_action_on_a_halted_server_that_stays_fails_with_advice(home, sandbox, action, advice):
    stack = up(home, deployed(actions=["CREATE", "DELETE"]))
    id = stack.physical_id("server")
    home.call("compute", "POST", f"/servers/{id}/action", {action: None}) if action else sandbox.fail_server(id)

    stack.up(hot({"server": server()}), expect="UPDATE_FAILED")

    assert f"Server {id} cannot run the deployment's DELETE action" in stack.reason and advice in stack.reason
    stack.down()


def test_a_guest_that_outlives_an_error_on_its_host_still_runs_a_delete_action(home, sandbox):
    stack = up(home, deployed(actions=["CREATE", "DELETE"]))
    sandbox.fail_server(stack.physical_id("server"))

    stack.down(control=reporting(stack))

    assert sum(each.reason.endswith("succeeded") for each in home.installation.store.events_of(stack.id)) == 2


def test_a_new_transport_reaches_the_agent_in_place_and_keeps_all_else(home):
    def template(transport, colour):
        target = server(software_config_transport=transport) | {"metadata": {"os-collect-config": {"colour": colour}}}
        return deployed(target=target, outputs={"agent": attr("server", "os_collect_config")}, **QUIET)

    stack = home.up(template("POLL_SERVER_CFN", "red"))
    before = offered(stack)
    assert stack.actions(template("POLL_SERVER_HEAT", "blue")) == {"server": "update"}

    stack.up(template("POLL_SERVER_HEAT", "blue"))

    agent = metadata_of(stack, "server")["os-collect-config"]
    assert (agent["collectors"], agent["colour"]) == (["heat", "local"], "blue")
    assert agent["cfn"] is None
    assert offered(stack) == before
    assert stack.outputs() == {"agent": agent}
    assert "ZAQAR_MESSAGE" in stack.errors(template("ZAQAR_MESSAGE", "blue"))[0]


def test_where_no_guest_runs_a_deployment_completes_with_empty_outputs(reached):
    template = deployed(config(outputs=[{"name": "r"}]), outputs={"r": attr("deployment", "r")})

    assert reached(is_unattended=True).up(template).outputs() == {"r": ""}


def test_a_policy_and_a_user_may_name_only_what_the_template_has(home):
    policy = resource("OS::Heat::AccessPolicy", AllowedResources=["sever"])
    errors = home.stack().errors(
        hot({"server": server(), "p": policy, "u": resource("AWS::IAM::User", Policies=["server"])})
    )

    assert "sever is not a resource" in errors[0]
    assert "server is not an OS::Heat::AccessPolicy" in errors[1]
