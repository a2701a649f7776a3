"""A guest may repeat any secret that it was given, however short."""

import base64

import pytest

from tests.safety.remote import Remote
from tests.safety.templates import server
from tests.world import ref, resource

PARAMETERS = {"pw": {"type": "string", "hidden": True, "default": "Zq7"}}
SCRIPT = {"list_join": [" ", ["login", {"get_param": "pw"}]]}


def test_a_failure_signal_is_masked(calor):
    resources = {
        "vm": server(user_data=SCRIPT),
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600),
    }
    stack = Remote.start(calor, resources, parameters=PARAMETERS).after(30)

    stack.call("POST", "/resources/handle/signal", {"status": "FAILURE", "reason": "password Zq7 refused"})

    assert "password ****** refused" in stack.ends("CREATE_FAILED").show()["stack_status_reason"]
    assert "Zq7" not in str(stack.call("GET", "/events"))


def test_what_a_script_printed_is_masked(calor):
    resources = {
        "vm": server(),
        "config": resource("OS::Heat::SoftwareConfig", group="script", config=SCRIPT),
        "run": resource(
            "OS::Heat::SoftwareDeployment", config=ref("config"), server=ref("vm"), signal_transport="HEAT_SIGNAL"
        ),
    }
    stack = Remote.start(calor, resources, parameters=PARAMETERS).after(60)

    stack.call("POST", "/resources/run/signal", {"deploy_status_code": 1, "deploy_stderr": "password Zq7 refused"})
    stack.ends("CREATE_FAILED")

    why = str(calor.world.run(calor.http("GET", f"/calor/v1/{calor.project_id}/stacks/s/why")))
    assert "password ****** refused" in why
    assert "Zq7" not in why


@pytest.mark.parametrize("secret", ["1", "600"])
def test_a_short_secret_that_no_guest_said_is_not_given_away_by_a_mask(calor, secret):
    resources = {
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600, count=2),
    }
    stack = Remote.start(calor, resources, parameters={"pw": PARAMETERS["pw"] | {"default": secret}}).after(10)

    stack.call("POST", "/resources/handle/signal", {})

    assert "1 of 2 received - Signal 1 received, after 600 s" in stack.ends("CREATE_FAILED").events("wait")[-1][1]
    assert "******" not in str(stack.events("handle"))


@pytest.mark.parametrize(
    ("secret", "signal", "shown"),
    [
        ("1", {"deploy_status_code": 1}, "failed (1)"),
        ("Zq7", {"deploy_status_code": "Zq7 refused"}, "****** refused"),
        ("Zq7", {"deploy_status_code": 1, "err": {"Zq7": "refused"}}, "******"),
        ("Zq7", {"deploy_status_code": 1, "err": base64.b64encode(b"administrator:Zq7").decode()}, "******"),
    ],
)
def test_any_part_of_a_scripts_report_is_masked_but_its_exit_code(calor, secret, signal, shown):
    config = resource("OS::Heat::SoftwareConfig", config=SCRIPT, outputs=[{"name": "err", "error_output": True}])
    run = resource(
        "OS::Heat::SoftwareDeployment", config=ref("config"), server=ref("vm"), signal_transport="HEAT_SIGNAL"
    )
    parameters = {"pw": PARAMETERS["pw"] | {"default": secret}}
    stack = Remote.start(calor, {"vm": server(), "config": config, "run": run}, parameters=parameters).after(60)

    stack.call("POST", "/resources/run/signal", signal)

    events = str(stack.ends("CREATE_FAILED").events("run"))
    assert shown in events and "Zq7" not in events
