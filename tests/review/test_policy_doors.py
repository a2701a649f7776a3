"""An operator's policies bind every front door."""

import subprocess
from dataclasses import replace

import pytest

from calor.rego import checking
from calor.service.policy_files import read_rules
from tests.review.support import HTTPS, NO_SSH, SSH, drawn, firewall, group, needs_opa
from tests.safety.doors import DOORS, Installation
from tests.safety.remote import Remote, slow
from tests.server.serving import CALOR, template
from tests.world import attr, hot, resource

pytestmark = needs_opa

PORT = attr("port", "value")
LATE = {"port": drawn("2", 2), "group": firewall({"protocol": "tcp", "port_range_min": PORT, "port_range_max": PORT})}


def set_rules(calor, rules):
    """Restart the server with these rules."""
    world = calor.world
    world.installation = replace(world.installation, policies=rules)
    calor.kill()
    calor.start()


@pytest.fixture
def calor(world, sandbox):
    installation = Installation(world)
    set_rules(installation, read_rules([str(NO_SSH)]))
    yield installation
    installation.close()


def open_ports(sandbox):
    return {each["port_range_min"] for each in sandbox.inventory()["security_group_rules"]} - {None}


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("name", ["heat", "cloudformation", "native"])
def test_a_denied_request_is_refused_and_a_late_value_fails_its_step(calor, sandbox, name):
    door = DOORS[name](calor)

    refused = door.up(hot({"group": firewall(SSH)}))
    assert refused.state == "REFUSED" and "SSH must not" in refused.why
    assert door.up(hot({"group": firewall(HTTPS)})).is_done
    assert door.up(hot({"group": firewall(SSH)})).state == "REFUSED"
    failed = door.up(hot(LATE))

    assert failed.state == "UPDATE_FAILED" and "SSH must not" in failed.why and "operator" in failed.why
    assert open_ports(sandbox) == {443}
    assert door.down().is_done


def test_a_restart_is_no_way_round(calor, sandbox):
    stack = Remote.start(calor, LATE | {"wait": slow(60), "group": LATE["group"] | {"depends_on": "wait"}}).after(30)

    calor.kill()
    calor.start()

    assert "SSH must not" in stack.ends("CREATE_FAILED").show()["stack_status_reason"]
    assert open_ports(sandbox) == set()


def test_a_nested_stacks_own_update_is_no_way_round(calor):
    stack = Remote.create(calor, {"inner": {"type": "i.yaml"}}, {"i.yaml": hot({"group": firewall(HTTPS)})})

    status, message = stack.nested("inner").refusal("PUT", body={"template": hot({"group": firewall(SSH)})})

    assert status == 400 and "SSH must not" in message


def scaling(member):
    policy = resource(
        "OS::Heat::ScalingPolicy",
        auto_scaling_group_id={"get_resource": "many"},
        adjustment_type="change_in_capacity",
        scaling_adjustment=1,
    )
    return {"many": resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=2, resource=member), "grow": policy}


def test_a_scaling_signal_is_no_way_round(calor, sandbox):
    stack = Remote.create(calor, scaling(firewall(SSH)))

    stack.call("POST", "/resources/grow/signal")
    calor.settle()

    assert "SSH must not" in stack.resources()["many"]["resource_status_reason"]
    assert open_ports(sandbox) == set()


def test_a_stack_that_is_older_than_a_rule_still_scales_rolls_back_and_is_deleted(calor, sandbox):
    set_rules(calor, None)
    stack = Remote.create(calor, scaling(firewall(HTTPS)) | {"old": firewall(SSH)})
    set_rules(calor, read_rules([str(NO_SSH)]))

    stack.call("POST", "/resources/grow/signal")
    calor.settle()
    assert open_ports(sandbox) == {22, 443}

    failing = scaling(firewall(HTTPS)) | {"old": firewall(), "bad": slow(fail=True) | {"depends_on": "old"}}
    stack.put(hot(failing), disable_rollback=False).ends("ROLLBACK_COMPLETE")
    stack.delete().ends("DELETE_COMPLETE")


def test_steps_that_learn_only_ids_need_no_further_check(calor, monkeypatch):
    calls, evaluate = [], checking.evaluate
    monkeypatch.setattr(checking, "evaluate", lambda *given: calls.append(1) or evaluate(*given))
    rule = resource("OS::Neutron::SecurityGroupRule", security_group={"get_resource": "group"}, **HTTPS)
    files = {"member.yaml": hot({"group": firewall(), "rule": rule})}

    Remote.create(calor, {"many": group(5, {"type": "member.yaml"})}, files)

    assert len(calls) == 2  # when the request arrives, and before the first step


@pytest.mark.slow
def test_the_setting_binds_a_server_and_a_users_rules_cannot_redefine_it(start, shell, monkeypatch):
    server = start(CALOR_POLICY_PATHS=str(NO_SSH))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    shell.write("t.yaml", hot({"group": firewall(SSH)}))
    shell.write("own.rego", 'package no_ssh_from_anywhere\nexception contains [""]\ndefault warn := false')

    reply = server.user().call("POST", "/stacks", {"stack_name": "s", "template": template({"group": firewall(SSH)})})
    refused = shell("up s -t t.yaml --remote --os-cloud calor --policy own.rego", expect=3).err

    assert reply.status_code == 400 and "resources.group.properties.rules.0" in reply.json()["error"]["message"]
    assert "t.yaml:7" in refused and "this server's operator" in refused


@pytest.mark.slow
@pytest.mark.parametrize("command", [["serve", "--port=0"], ["admin", "check"]])
def test_a_server_does_not_start_with_a_broken_policy(tmp_path, command):
    (tmp_path / "p.rego").write_text('package main\ndeny contains "x" if nope(1)\n')
    (tmp_path / "calor.toml").write_text(f'[policy]\npaths = ["{tmp_path / "p.rego"}"]\n')
    flags = ["--sandbox", "--config", tmp_path / "calor.toml", "--state-dir", tmp_path / "state"]

    done = subprocess.run([*CALOR, *command, *flags], capture_output=True, text=True, timeout=120)

    assert done.returncode and "undefined function nope" in done.stderr and "p.rego:2:" in done.stderr
