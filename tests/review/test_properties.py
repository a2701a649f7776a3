"""Plans and `show` give each resource's properties and firewall rules."""

import pytest

from tests.review.support import HIDDEN, HTTPS, SSH, by_address, firewall, group, later, nova_server
from tests.world import hot, ref, resource

NET = resource("OS::Neutron::Net", name="lan")


def rules_in(text):
    return [" ".join(line.split()) for line in text.splitlines() if "rule: " in line]


def test_a_plan_shows_the_properties_of_what_it_creates(calor):
    web = nova_server(name="web", admin_pass="pl41n-pass", metadata={"key": {"get_param": "key"}, "net": ref("net")})
    calor.write("t.yaml", hot({"net": NET, "web": web}, parameters={"key": HIDDEN}))
    line = "plan NAME -t t.yaml --parameter key=s3cr3t-key"

    for text in (calor(line).out, calor(f"{line} -f markdown").out):
        for shown in ('name: "lan"', 'flavor: "m1.tiny"', "admin_pass: ******", "(known later: the id of `net`)"):
            assert shown in text
        assert "flavor_update_policy" not in text
    planned = calor(f"{line} -f json")
    entry = by_address(planned.json["resources"])["web"]
    assert (entry["before"], entry["after"]["flavor_update_policy"], entry["unknown"]) == (None, "RESIZE", ["metadata"])
    assert not [each for each in ("s3cr3t-key", "pl41n-pass") if each in text + planned.out]


def test_each_kind_of_rule_reads_as_one_line(calor):
    aws = [{"IpProtocol": "tcp", "FromPort": "80", "ToPort": "81", "CidrIp": "0.0.0.0/0"}]
    resources = {
        "net": NET,
        "group": firewall(
            SSH | {"protocol": 6},
            {"remote_mode": "remote_group_id"},
            {"protocol": "icmp", "port_range_min": 8, "description": "ping"},
            HTTPS | {"remote_ip_prefix": {"get_param": "office"}},
            {"protocol": "udp", "port_range_min": later(), "port_range_max": later(), "direction": "egress"},
        ),
        "one": resource("OS::Neutron::SecurityGroupRule", security_group="default", remote_group=ref("group"), **HTTPS),
        "aws": resource("AWS::EC2::SecurityGroup", GroupDescription="web", SecurityGroupIngress=aws),
    }
    calor.write("t.yaml", hot(resources, parameters={"office": HIDDEN | {"default": "10.9.8.0/24"}}))

    for text in (calor("plan NAME -t t.yaml").out, calor("plan NAME -t t.yaml -f markdown").out):
        assert sorted(rules_in(text)) == [
            "+ rule: egress IPv4 udp (known later: the mtu of `net`) to anywhere",
            "+ rule: ingress IPv4 any protocol from this group",
            "+ rule: ingress IPv4 icmp type 8 from anywhere # ping",
            "+ rule: ingress IPv4 tcp 22 from anywhere",
            "+ rule: ingress IPv4 tcp 443 from ******",
            "+ rule: ingress IPv4 tcp 443 from group (known later: the id of `group`)",
            "+ rule: ingress IPv4 tcp 80-81 from anywhere (0.0.0.0/0)",
        ]
    assert "10.9.8" not in calor("plan NAME -t t.yaml -f json").out


@pytest.mark.parametrize(
    ("type", "name", "rule"),
    [
        ("OS::Neutron::SecurityGroup", "rules", {"protocol": "tcp", "port_range_min": 4242, "port_range_max": 4242}),
        ("AWS::EC2::SecurityGroup", "SecurityGroupIngress", {"IpProtocol": "tcp", "FromPort": 4242, "ToPort": 4242}),
    ],
)
def test_a_list_of_rules_may_be_hidden_or_unknown_as_a_whole(shell, type, name, rule):
    more = {"GroupDescription": "x"} if type.startswith("AWS") else {}
    resources = {
        "net": NET,
        "hidden": resource(type, **{name: {"get_param": "rules"}}, **more),
        "unknown": resource(type, **{name: {"get_attr": ["net", "show", "tags"]}}, **more),
    }
    shell.write("t.yaml", hot(resources, parameters={"rules": {"type": "json", "hidden": True, "default": [rule]}}))

    hidden, unknown = rules_in(shell("plan s --sandbox -t t.yaml").out)

    assert "******" in hidden and "(known later: the show of `net`)" in unknown
    assert "4242" not in shell("plan s --sandbox -t t.yaml -f json").out


def test_an_update_shows_the_rules_that_come_and_go_and_json_has_every_resource(calor):
    office = HTTPS | {"remote_ip_prefix": "10.0.0.0/8"}
    one = resource("OS::Neutron::SecurityGroupRule", security_group=ref("group"), protocol="udp")
    calor.write("t.yaml", hot({"net": NET, "group": firewall(HTTPS, office), "one": one}))
    calor("up NAME -t t.yaml")
    calor.write("t.yaml", hot({"net": NET, "group": firewall(SSH, office)}))

    text = calor("plan NAME -t t.yaml").out
    resources = by_address(calor("plan NAME -t t.yaml -f json").json["resources"])

    assert rules_in(text) == [
        "- rule: ingress IPv4 tcp 443 from anywhere",
        "+ rule: ingress IPv4 tcp 22 from anywhere",
        "- rule: ingress IPv4 udp on all ports from anywhere",
    ]
    assert "port_range_min" not in text
    assert [resources["group"][side]["rules"][0]["port_range_min"] for side in ("before", "after")] == [443, 22]
    assert resources["net"]["action"] == "keep" and resources["net"]["before"] == resources["net"]["after"]
    assert (resources["one"]["before"]["protocol"], resources["one"]["after"]) == ("udp", None)


def test_a_large_group_and_a_long_script_stay_short_but_hide_no_rule(shell):
    script = "".join(f"echo {n}\n" for n in range(500))
    rules = {f"rule{n}": firewall(SSH if n == 7 else HTTPS) for n in range(9)}
    shell.write("t.yaml", hot({"web": group(40, nova_server(name="web-%index%", user_data=script)), **rules}))

    text = shell("plan s --sandbox -t t.yaml --ignore over-quota").out

    assert len(text.splitlines()) < 50
    for shown in ("web/{0..39}", 'name: "web-0"  in {0}', "36 other values", "| echo 0", "492 more lines"):
        assert shown in text
    assert "+ rule: ingress IPv4 tcp 22 from anywhere in {7}" in rules_in(text)


def test_a_stack_that_is_planned_later_shows_the_rules_that_it_may_add(shell):
    shell.write("t.yaml", hot({"net": NET, "many": group(later(), firewall(SSH))}))

    assert rules_in(shell("plan s --sandbox -t t.yaml").out) == ["may add rule: ingress IPv4 tcp 22 from anywhere"]


@pytest.mark.slow
def test_a_definition_does_not_give_away_what_is_secret_inside_it(calor):
    inner = hot({"v": resource("OS::Heat::Value", value={"get_param": "pw"})}, parameters={"pw": HIDDEN})
    calor.write("inner.yaml", inner)
    calor.write("unread.yaml", hot(parameters={"word": HIDDEN}))
    resources = {
        "servers": group(1, nova_server(admin_pass="l1teral-one")),
        "members": group(1, resource("inner.yaml", pw="l1teral-two")),
        "none": group(0, resource("unread.yaml", word="l1teral-five")),
        "deep": group(1, group(0, resource("unread.yaml", word="l1teral-seven"))),
        "users": group(1, resource("AWS::IAM::User", LoginProfile={"Password": "l1teral-six"})),
        "direct": resource("inner.yaml", pw="l1teral-three"),
        "inline": resource("OS::Heat::Stack", template={"get_file": "inner.yaml"}, parameters={"pw": "l1teral-four"}),
    }
    calor.write("t.yaml", hot(resources))

    lines = ("plan NAME -t t.yaml", "up NAME -t t.yaml -f json", "plan NAME --existing -f json", "show NAME -f json")
    assert [line for line in lines if "l1teral" in calor(line).out] == []
    calor.write("t.yaml", (calor.folder / "t.yaml").read_text().replace("l1teral", "l1teral-new"))
    assert "l1teral" not in calor("plan NAME -t t.yaml").out + calor("plan NAME -t t.yaml -f json").out


def test_a_value_that_becomes_hidden_is_masked_on_both_sides(shell):
    net = resource("OS::Neutron::Net", name={"get_param": "name"})
    shell.write("t.yaml", hot({"net": net}, parameters={"name": {"type": "string", "default": "w4s-plain"}}))
    shell("up s --sandbox -t t.yaml")
    shell.write("t.yaml", hot({"net": net}, parameters={"name": HIDDEN | {"default": "w4s-plain"}}))

    assert "w4s-plain" not in shell("plan s --sandbox -t t.yaml -f json").out


def test_show_has_the_properties_and_rules(calor):
    calor.write("t.yaml", hot({"group": firewall(SSH), "web": nova_server(admin_pass="pl41n-pass")}))
    calor("up NAME -t t.yaml")

    text, shown = calor("show NAME").out, by_address(calor("show NAME -f json").json["resources"])

    assert rules_in(text) == ["rule: ingress IPv4 tcp 22 from anywhere"]
    assert 'flavor: "m1.tiny"' in text and "admin_pass: ******" in text
    assert [shown["web"]["properties"][name] for name in ("flavor", "admin_pass")] == ["m1.tiny", "******"]


@pytest.mark.slow
def test_a_containers_key_for_temporary_urls_is_secret(calor):
    def container(key):
        return resource("OS::Swift::Container", **{"X-Container-Meta": {"Temp-URL-Key": key, "Team": "sh0wn"}})

    links = {"resources": ["OS::Swift::Container"], "resource_properties": container("l1teral-three")["properties"]}
    resources = {"files": container("l1teral-one"), "many": group(1, container("l1teral-two"))}
    calor.write("t.yaml", hot(resources | {"chain": resource("OS::Heat::ResourceChain", **links)}))

    for line in ("plan NAME -t t.yaml", "up NAME -t t.yaml -f json", "show NAME -f json", "template NAME -f json"):
        assert "l1teral" not in (text := calor(line).out) and "sh0wn" in text, line
    assert calor.is_settled()


def test_a_definition_says_when_only_a_masked_value_changes(shell):
    shell.write("t.yaml", hot({"web": group(1, nova_server(admin_pass="l1teral-one"))}))
    shell("up s --sandbox -t t.yaml")
    shell.write("t.yaml", hot({"web": group(1, nova_server(admin_pass="l1teral-two"))}))

    assert "resource_def: differs only in a masked value\n" in shell("plan s --sandbox -t t.yaml").out
