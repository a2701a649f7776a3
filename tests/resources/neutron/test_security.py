"""Security groups and their rules."""

from tests.internals import PORTS, SECURITY_GROUPS
from tests.resources.neutron.templates import down, lan, neutron, port, renamed, roll_back, shown, up
from tests.world import hot, ref

OPEN_EGRESS = {("egress", "IPv4", None), ("egress", "IPv6", None)}


def tcp(number, **more):
    return {"protocol": "tcp", "port_range_min": number, "port_range_max": number, **more}


def inbound(*numbers):
    return {("ingress", "IPv4", number) for number in numbers}


def group(*rules, **properties):
    return {"group": neutron("SecurityGroup", rules=list(rules), **properties)}


def single(rule, name="rule"):
    return {name: neutron("SecurityGroupRule", security_group=ref("group"), **rule)}


def rules(stack):
    listed = shown(stack, SECURITY_GROUPS, "group")["security_group_rules"]
    return {(rule["direction"], rule["ethertype"], rule["port_range_min"]): rule for rule in listed}


def test_a_group_shows_only_the_description_that_its_template_gives(world):
    stack = up(world.stack(), {**group(description="web", stateful=False), "plain": neutron("SecurityGroup")})
    plain = shown(stack, SECURITY_GROUPS, "plain")
    assert [shown(stack, SECURITY_GROUPS, "group")[name] for name in ("description", "stateful")] == ["web", False]

    up(stack, group())

    for found in (plain, shown(stack, SECURITY_GROUPS, "group")):
        assert (found["description"], found["stateful"]) == ("", True)
    down(stack)


def test_changing_a_groups_rules_keeps_the_unchanged_ones_and_spares_those_of_others(world):
    stack = up(world.stack(), {**group(tcp(22), tcp(80)), **single(tcp(53))})
    before = rules(stack)
    assert before.keys() == OPEN_EGRESS | inbound(22, 53, 80)

    up(stack, {**group(tcp(443), tcp(22)), **single(tcp(53))})

    after = rules(stack)
    assert after.keys() == OPEN_EGRESS | inbound(22, 53, 443)
    assert all(after[key]["id"] == before[key]["id"] for key in OPEN_EGRESS | inbound(22, 53))
    down(stack)


def test_the_plan_tells_adding_a_rule_from_removing_or_respelling_one(world):
    stack = up(world.stack(), group(tcp(22), tcp(80)))

    def harms(*wanted):
        return [change["harm"] for change in stack.plan(hot(group(*wanted))).values()]

    assert harms(tcp(80, protocol=6), tcp(22)) == []
    assert harms(tcp(22), tcp(80), tcp(443)) == ["harmless"]
    assert harms(tcp(22)) == ["interrupting"]
    assert harms(tcp(22), tcp(80), tcp(53, direction="egress")) == ["interrupting"]


def test_an_egress_rule_closes_all_other_egress_until_it_is_removed(world):
    stack = up(world.stack(), group(tcp(53, direction="egress")))
    assert rules(stack).keys() == {("egress", "IPv4", 53)}

    up(stack, group())
    assert rules(stack).keys() == OPEN_EGRESS

    roll_back(stack, group(tcp(53, direction="egress"), tcp(22)))
    assert rules(stack).keys() == OPEN_EGRESS

    up(stack, group({"direction": "egress", "remote_ip_prefix": "0.0.0.0/0"}))
    assert rules(stack).keys() == {("egress", "IPv4", None)}


def test_a_rule_may_name_its_own_group_or_another(world):
    own, other = tcp(1, remote_mode="remote_group_id"), tcp(2, remote_mode="remote_group_id", remote_group_id=ref("db"))
    stack = up(world.stack(), {**group(own, other), "db": neutron("SecurityGroup")})

    up(stack, renamed({**group(own, other), "db": neutron("SecurityGroup")}, "db", "data"))

    remotes = [rules(stack)["ingress", "IPv4", number]["remote_group_id"] for number in (1, 2)]
    assert remotes == [stack.physical_id("group"), stack.physical_id("data")]
    down(stack)


def test_a_rules_description_follows_the_template(world):
    stack = up(world.stack(), {**group(tcp(22, description="old")), **single(tcp(53, description="old"))})

    up(stack, {**group(tcp(22, description="new")), **single(tcp(53, description="new"))})

    assert [rules(stack)[key]["description"] for key in inbound(22, 53)] == ["new", "new"]


def test_a_rule_survives_a_rename_and_moves_into_its_group_and_out_again(world):
    stack = up(world.stack(), {**group(), **single(tcp(22))})

    for step, resources in [
        (roll_back, {**group(), **single(tcp(22), "ssh")}),
        (up, {**group(), **single(tcp(22), "ssh")}),
        (roll_back, group(tcp(22))),
        (up, group(tcp(22))),
        (up, {**group(), **single(tcp(22))}),
    ]:
        assert rules(step(stack, resources)).keys() == OPEN_EGRESS | inbound(22)
        assert shown(stack, SECURITY_GROUPS, "group")["tags"] == []

    assert rules(up(stack, group())).keys() == OPEN_EGRESS


def test_a_renamed_group_takes_its_predecessors_place_on_a_port(world):
    resources = {**lan(), **group(tcp(22)), **single(tcp(53)), "port": port(security_groups=[ref("group")])}
    stack = up(world.stack(), resources)
    old = stack.physical_id("group")

    up(stack, renamed(resources, "group", "web"))

    assert shown(stack, PORTS, "port")["security_groups"] == [stack.physical_id("web")]
    assert world.get(SECURITY_GROUPS, old) is None
    down(stack)
