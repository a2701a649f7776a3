"""`--policy`, with local state and through a server."""

import sys

import pytest

from calor.rego import opa
from tests.review.support import HIDDEN, HTTPS, NO_SSH, POLICIES, SSH, drawn, firewall, group, later, needs_opa
from tests.world import attr, hot, ref, resource

pytestmark = needs_opa

NET = resource("OS::Neutron::Net")
OPEN = """\
heat_template_version: 2021-04-16
resources:
  group:
    type: OS::Neutron::SecurityGroup
    properties:
      rules:
        - {protocol: tcp, port_range_min: 443, port_range_max: 443}
        - {protocol: tcp, port_range_min: 22, port_range_max: 22}
"""
UP = f"up NAME -t t.yaml --policy {NO_SSH}"


def said(shell, policy, resources=None, expect=3, **sections):
    """The diagnostics of a plan under a policy."""
    shell.write("t.yaml", hot(resources or {"net": NET}, **sections))
    shell.write("p.rego", policy if isinstance(policy, bytes) else f"package main\n{policy}\n")
    return shell("plan s --sandbox -t t.yaml --policy p.rego -f json", expect=expect).json["diagnostics"]


def test_a_denial_stops_a_plan_and_names_the_line(calor):
    calor.write("t.yaml", OPEN)

    for line in (UP, f"{UP} --yes", UP.replace("up", "plan", 1) + " --out p.json"):
        refused = calor(line, expect=3).err
        assert "error[policy-denied]: `group`: SSH must not be open to the world" in refused
        assert "t.yaml:8:" in refused and "no_ssh_from_anywhere.rego" in refused
    assert "SSH must not" in calor(f"plan NAME -t t.yaml --policy {NO_SSH} -f markdown", expect=3).out
    assert not (calor.folder / "p.json").exists()
    calor("show NAME", expect=4)


@pytest.mark.slow
def test_every_command_that_changes_a_stack_is_stopped(calor):
    calor.write("no.rego", 'package main\ndeny contains sprintf("no %s today", [input.action]) if input.cloud != ""\n')
    calor.write("t.yaml", hot({"net": NET, "other": NET}))
    calor("up NAME -t t.yaml")
    other = calor.ids()["other"]
    calor.write("less.yaml", hot({"net": NET}))
    assert "no update today" in calor("forget NAME other -t less.yaml --policy no.rego", expect=3).err
    calor("forget NAME other -t less.yaml")
    calor("plan NAME -t t.yaml --out p.json")

    for line in (f"import NAME other={other} -t t.yaml", "rollback NAME", "up NAME --plan p.json", "down NAME"):
        assert "today" in calor(f"{line} --yes --policy no.rego", expect=3).err
    assert calor("history NAME -f json").json["total"] == 2
    calor(f"import NAME other={other} -t t.yaml")


@pytest.mark.slow
def test_the_examples_pass_a_good_stack_through_its_life(calor):
    calor.write("t.yaml", hot({"group": firewall(HTTPS), "data": resource("OS::Cinder::Volume", size=1)}))
    policies = f"--policy {POLICIES}"

    assert "needs a tag env=VALUE" in calor(f"up NAME -t t.yaml --tags owner=ana {policies}", expect=3).err
    assert "passes the rules in 3 policy files" in calor(f"up NAME -t t.yaml --tags owner=ana,env=x {policies}").out
    calor.write("t.yaml", hot({"group": firewall(HTTPS)}))
    assert "`data`: An update must not" in calor(f"up NAME --existing -t t.yaml --yes {policies}", expect=3).err
    calor(f"down NAME --yes {policies}")


@pytest.mark.slow
def test_a_denied_deletion_names_what_held_the_resource(calor):
    volume = resource("OS::Cinder::Volume", size=1)
    calor.write("t.yaml", hot({"data": volume, "disks": group(2, volume)}))
    calor("up NAME -t t.yaml")
    calor.write("t.yaml", hot({"disks": group(1, volume)}))

    found = calor(f"plan NAME -t t.yaml --policy {POLICIES}/keep_volumes.rego -f json", expect=3).json["diagnostics"]

    places = {each["message"].split("`")[1]: (each["file"].rpartition("/")[2], each["path"]) for each in found}
    assert places["disks/1"] == ("t.yaml", "resources.disks") and places["data"][0] == "t.yaml"


@pytest.mark.slow
def test_the_ssh_example_knows_each_way_to_open_the_port(shell):
    aws = [{"IpProtocol": "6", "FromPort": "1", "ToPort": "1024", "CidrIp": "0.0.0.0/0"}]
    denied = {
        "all": firewall({}),
        "number": firewall(SSH | {"protocol": 6}),
        "half": firewall(SSH | {"remote_ip_prefix": "128.0.0.0/1"}),
        "six": firewall(SSH | {"ethertype": "IPv6", "remote_ip_prefix": "::/0"}),
        "mask": firewall(SSH | {"remote_ip_prefix": "0.0.0.0/0.0.0.0"}),
        "host": firewall(SSH | {"ethertype": "IPv6", "remote_ip_prefix": "fc00::/0"}),
        "empty": firewall(SSH | {"remote_ip_prefix": ""}),
        "single": resource("OS::Neutron::SecurityGroupRule", security_group=ref("web"), protocol="tcp"),
        "aws": resource("AWS::EC2::SecurityGroup", GroupDescription="x", SecurityGroupIngress=aws),
        "mapped": resource("My::Firewall", rules=[SSH]),
    }
    allowed = [HTTPS, SSH | {"remote_ip_prefix": "10.0.0.0/8"}, SSH | {"direction": "egress"}]
    allowed.append(SSH | {"ethertype": "IPv6", "remote_ip_prefix": "FC00::/7"})
    shell.write("t.yaml", hot(denied | {"web": firewall(*allowed, SSH | {"remote_mode": "remote_group_id"})}))
    shell.write("env.yaml", {"resource_registry": {"My::Firewall": "OS::Neutron::SecurityGroup"}})

    found = shell(f"plan s --sandbox -t t.yaml -e env.yaml --policy {NO_SSH} -f json", expect=3).json["diagnostics"]

    assert {each["path"].split(".")[1] for each in found} == denied.keys()


@pytest.mark.slow
@pytest.mark.parametrize("saved", [False, True])
def test_a_value_that_is_known_later_is_checked_before_its_step(calor, saved):
    port = attr("port", "value")
    rule = {"protocol": "tcp", "port_range_min": port, "port_range_max": port}
    calor.write("t.yaml", hot({"port": drawn("2", 2), "group": firewall(rule), "net": NET | {"depends_on": "port"}}))
    calor(f"plan NAME -t t.yaml --policy {NO_SSH} --out p.json")

    failed = calor("up NAME --plan p.json" if saved else UP, expect=1).err

    assert "resources.group: `group`: SSH must not" in failed and "t.yaml:" in failed
    assert calor.ids()["group"] is None


@pytest.mark.slow
def test_a_nested_stack_that_is_planned_later_is_no_way_round(calor):
    calor.write("t.yaml", hot({"net": NET, "many": group(later(), firewall(SSH))}))
    assert "SSH must not" in calor(UP, expect=3).err

    # The first member, which stands for the rest in the plan, is closed.
    port = {"get_param": ["ports", {"get_param": "index"}]}
    parameters = {"index": {"type": "number"}, "ports": {"type": "json", "default": [443, 22]}}
    member = {"group": firewall({"protocol": "tcp", "port_range_min": port, "port_range_max": port})}
    calor.write("member.yaml", hot(member, parameters=parameters))
    count = {"yaql": {"expression": "int($.data) / 700", "data": later()}}
    calor.write("t.yaml", hot({"net": NET, "many": group(count, resource("member.yaml", index="%index%"))}))

    assert "`many/1/group`: SSH must not" in calor(UP, expect=1).err
    assert calor.ids().keys() == {"net", "many"}


def test_a_hidden_value_is_judged_and_stays_hidden(calor):
    policy = """package main
deny contains msg if {
    some each in input.resources
    some line in split(each.after.value, "\\n")
    contains(line, "password")
    msg := sprintf("%s has the line %s or %s", [each.address, line, base64.encode(line)])
}
deny contains sprintf("there are %d", [count(input.resources) + 40])
"""
    calor.write("p.rego", policy)
    resources = {"script": resource("OS::Heat::Value", value={"get_param": "text"})}
    resources["group"] = firewall(SSH | {"remote_ip_prefix": {"get_param": "from"}})
    parameters = {"text": HIDDEN | {"default": "a\npassword=hun7er!\nb"}, "from": HIDDEN | {"default": "0.0.0.0/0"}}
    calor.write("t.yaml", hot(resources, parameters=parameters))

    refused = calor(f"{UP} --policy p.rego", expect=3).err

    assert "script has the line ****** or ******" in refused and "there are 42" in refused
    assert "SSH must not be open to the world: ingress IPv4 tcp 22 from ******" in refused
    assert "hun7er" not in refused and "0.0.0.0" not in refused


def test_a_policys_error_does_not_quote_a_secret(shell):
    value = {"v": resource("OS::Heat::Value", value={"get_param": "pw"})}
    policy = 'deny contains "x" if to_number(input.resources[0].after.value) > 1'

    (found,) = said(shell, policy, value, parameters={"pw": HIDDEN | {"default": "hun7er"}})

    assert (found["message"], found["line"]) == ("The policy failed on a hidden value", 2)


def test_a_function_that_fails_on_an_unknown_value_waits_for_it(shell):
    resources = {"net": NET, "v": resource("OS::Heat::Value", value=later())}
    policy = 'deny contains "too large" if to_number(input.resources[_].after.value) > 1000'

    assert said(shell, policy, resources, expect=0) == []
    assert "too large" in shell("up s --sandbox -t t.yaml --policy p.rego", expect=1).err


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize(
    ("policy", "message", "line"),
    [
        ('deny contains "x" if { a == }', "does not compile", 2),
        ('deny contains "x" if nope(1)', "undefined function nope", 2),
        ('deny contains "x" if y > 1', "var y is unsafe", 2),
        ('deny contains msg { msg := "x" }', "`if` keyword is required", 2),
        ("allow := false\ndenny contains 1\ndeny_of(x) := x", "no rule that calor reads", None),
        ('deny contains "x" if to_number("abc") > 1', "The policy failed: to_number", 2),
        ("deny := 1 if input.stack\ndeny := 2 if input.stack", "The policy failed", 3),
        ('deny contains "x" if opa.runtime().env', "cannot reach the network or the environment", 2),
        (b"", "does not compile", None),
        (b"package main\n# \xe9\n", "save it as UTF-8", None),
    ],
)
def test_a_policy_that_gives_no_verdict_stops_the_plan(shell, policy, message, line):
    (found,) = said(shell, policy)

    assert found["code"] == "policy-error" and message in found["message"]
    assert found["file"] == "p.rego" and (line is None or found["line"] == line)


def test_the_functions_that_reach_the_network_are_withheld(shell):
    for function in ("http.send({})", 'net.lookup_ip_addr("")'):
        assert "does not compile" in said(shell, f'deny contains "x" if {{ false; {function} }}')[0]["message"]


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize(
    "policy",
    [
        'deny contains sprintf("%s is bad", [input.resources[_].address])',
        'deny[msg] { msg := "net is bad" }',
        'deny[msg] if msg := "net is bad"',
        'deny[{"msg": "net is bad"}] if true',
        'violation contains {"msg": "net is bad", "details": {}}',
        'deny_nets contains "net is bad" if net.cidr_contains("10.0.0.0/8", "10.1.0.0/16")',
        'default deny := false\ndeny := "net is bad" if every each in input.changes { each.action == "create" }',
        'deny_a contains "net is bad"\ndeny_b contains "b"\nexception contains ["b"]',
        '\ufeffpackage a["b-c"]\r\n# é\r\ndeny contains "net is bad"\r\n'.encode(),
    ],
)
def test_rules_are_read_as_opa_and_conftest_read_them(shell, policy):
    (found,) = said(shell, policy)

    assert (found["code"], found["message"], found["path"]) == ("policy-denied", "net is bad", "resources.net")


def test_a_warning_does_not_stop_the_plan(shell):
    (found,) = said(shell, 'warn contains "think twice"\ndefault deny := false', expect=0)

    assert (found["severity"], found["message"]) == ("warning", "think twice")


def test_a_folder_has_libraries_data_and_tests(calor):
    calor.write("t.yaml", hot({"net": NET}))
    calor.write("rules/main.rego", "package main\ndeny contains data.lib.word")
    calor.write("rules/lib.rego", "package lib\nword := data.site.words[0]")
    calor.write("rules/site/data.yaml", {"words": ["from the data"]})
    calor.write("rules/main_test.rego", "not even Rego")

    assert "from the data" in calor("plan NAME -t t.yaml --policy rules", expect=3).err


def test_a_path_without_rules_is_an_error(shell):
    shell.write("t.yaml", hot())
    shell.write("empty/notes.txt", "")

    for path, message in (("nothing.rego", "No such file"), ("empty", "has no .rego file"), ("''", "is empty")):
        assert message in shell(f"plan s --sandbox -t t.yaml --policy {path}", expect=3).err


def test_without_opa_nothing_passes(shell, monkeypatch):
    monkeypatch.setattr(opa.shutil, "which", lambda *_, **__: None)

    assert "Policies need `opa`" in said(shell, "default deny := false # without opa")[0]["message"]


@pytest.mark.slow
def test_a_policy_that_runs_too_long_is_stopped(shell, monkeypatch):
    monkeypatch.setattr(opa, "TIMEOUT_S", 2)
    policy = "r := numbers.range(1, 9999)\ndeny contains 1 if { some a in r; some b in r; some c in r; a + b + c == 0 }"

    assert "took more than 2 s" in said(shell, policy)[0]["message"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits its memory")
def test_a_policy_that_needs_too_much_memory_is_stopped(shell, monkeypatch):
    monkeypatch.setattr(opa, "_MEMORY_BYTES", 300 * 1024**2)

    assert "ended without an answer" in said(shell, "deny contains count(numbers.range(1, 30000000))")[0]["message"]
