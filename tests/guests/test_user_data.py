"""One guest for each format of user data. A boot is slow, so each test tells a whole story."""

import json

from tests.guests.guest import template


def test_every_part_of_raw_user_data_runs_and_signals_a_wait_condition(api, boot):
    stack = api.start(template("raw"))
    guest = boot(stack, "server")

    guest.completes(api, stack, "CREATE")

    heard = json.loads(api.outputs(stack)["heard"])
    assert heard == {"cloud-config": "café ☕", "script": "bare on raw", "handwritten": "naïve ✓"}
    assert guest.complaints() == []


def test_cfn_init_sets_up_an_instance_and_cfn_hup_applies_a_change_of_metadata_once(api, boot):
    stack = api.start(template("cfntools"), parameters={"Motto": "première"})
    guest = boot(stack, "Server")

    guest.completes(api, stack, "CREATE")
    guest.until(lambda: "cfn-hup has polled" in guest.console)
    assert json.loads(api.outputs(stack)["Heard"]) == {"mottos": "première;"}
    assert "ec2-user becomes «root»" in guest.console
    assert f"ec2-user's key: {api.sdk.compute.get_keypair('mine').public_key.strip()}" in guest.console
    assert guest.complaints() == []

    api.call("PATCH", stack, {"parameters": {"Motto": "<second & last>"}})
    guest.completes(api, stack, "UPDATE")

    assert json.loads(api.outputs(stack)["Heard"]) == {"mottos": "première;<second & last>;"}


def test_an_agent_runs_a_deployment_on_each_action_and_follows_a_change_of_transport(api, boot):
    stack = api.start(template("deployment"), parameters={"who": "Zoë", "transport": "POLL_SERVER_HEAT"})
    guest = boot(stack, "web.1")

    guest.completes(api, stack, "CREATE")
    assert api.outputs(stack) == {"said": "Grüß dich, Zoë ✓", "printed": "Ran CREATE by heat local\n"}
    assert guest.complaints() == []

    api.call("PATCH", stack, {"parameters": {"who": "again", "transport": "POLL_SERVER_CFN"}})
    guest.completes(api, stack, "UPDATE")
    assert api.outputs(stack) == {"said": "Grüß dich, again ✓", "printed": "Ran CREATE UPDATE by cfn local\n"}

    # The agent has restarted with its new settings before it can see this.
    api.call("DELETE", stack)
    guest.completes(api, stack, "DELETE")
    assert "Ran CREATE UPDATE DELETE by cfn local" in guest.console
