import pytest

from calor.changes.policy import LOCAL
from tests.engine.drift.manual_changes import BOOT, SSH, TELNET, Hand, found, installation
from tests.internals import Conflict
from tests.preflight.plans import Look
from tests.world import hot, ref, resource

TLS = {"protocol": "tcp", "port_range_min": 443, "port_range_max": 443}
OVERWRITES, LOSES = "overwrites a change made by hand: ", "loses a change made by hand: "


def by_hand(look, address):
    return [note for note in look.notes(address) if "by hand" in note]


@pytest.mark.real_service
def test_a_plan_names_the_rules_that_it_would_undo_and_no_others(world):
    stack = world.up(installation("group"))
    hand = Hand(stack)
    hand.add_rule("group", **TELNET)
    hand.remove_rule("group", **SSH)

    assert by_hand(Look(stack, installation("group", group={"description": "new"})), "group") == []
    more = installation("group", group={"rules": [SSH, TLS]})
    update = Look(stack, more)
    assert by_hand(update, "group") == [OVERWRITES + "rules removed ingress IPv4 tcp 22 from anywhere"]
    update.apply()
    assert hand.open_ports("group") == {22, 23, 443}

    refresh = Look(stack, more, converge=True)
    assert by_hand(refresh, "group") == [OVERWRITES + "rules added ingress IPv4 tcp 23 from anywhere"]
    refresh.apply()
    assert hand.open_ports("group") == {22, 443}


def test_a_replacement_names_all_that_is_lost_with_the_old_object(world):
    stack = world.up(installation("net", "subnet"))
    Hand(stack).set("subnet", enable_dhcp=False)

    look = Look(stack, installation("net", "subnet", subnet={"cidr": "10.82.0.0/24"}))

    assert by_hand(look, "subnet") == [LOSES + "enable_dhcp set to false"]


def test_an_update_names_the_entries_of_the_map_that_it_rewrites_and_leaves_other_properties(world):
    stack = world.up(installation("disk"))
    hand = Hand(stack)
    hand.set("disk", name="scratch")
    hand.call("disk", "PUT", "metadata", {"metadata": {"backup": "never", "owner": "ann"}})

    look = Look(stack, installation("disk", disk={"metadata": {"backup": "weekly"}}))

    assert by_hand(look, "disk") == [OVERWRITES + 'metadata.backup set to "never"']
    look.apply()
    assert found(stack) == {"disk": {"name": ("data", "scratch")}}


@pytest.mark.parametrize("converge", [False, True])
def test_a_template_that_catches_up_with_a_hand_overwrites_nothing(world, converge):
    stack = world.up(installation("net", "group"))
    hand = Hand(stack)
    hand.set("net", name="wan")
    hand.add_rule("group", **TELNET)

    look = Look(
        stack, installation("net", "group", net={"name": "wan"}, group={"rules": [SSH, TELNET]}), converge=converge
    )

    assert [note for each in look.json["changes"] for note in each["notes"]] == []
    look.apply()
    assert found(stack) == {} and hand.open_ports("group") == {22, 23}


def test_a_rule_that_a_hand_made_and_the_template_took_over_goes_when_the_template_drops_it(world):
    stack = world.up(installation("group"))
    hand = Hand(stack)
    hand.remove_rule("group", **SSH)
    for rule in (SSH, TELNET, TLS):
        hand.add_rule("group", **rule)
    stack.up(installation("group", group={"rules": [SSH, TELNET]}))

    stack.up(installation("group", group={"rules": []}))

    assert hand.open_ports("group") == {443}


def test_a_plan_says_so_when_it_could_not_look(world, sandbox):
    stack = world.up(installation("net"))
    for _ in range(6):  # as often as a read is tried
        sandbox.faults.once("GET", "/networks", "error")

    look = Look(stack, installation("net", net={"name": "wan"}))

    assert look.notes("net")[0].startswith("could not be checked for changes made by hand")
    assert look.json["harm"] == "overriding"


PORT = resource("OS::Neutron::Port", network="private")
BINDERS = {
    "association": lambda ip: resource("OS::Neutron::FloatingIPAssociation", floatingip_id=ip, port_id=ref("port")),
    "server": lambda ip: resource("OS::Nova::Server", **BOOT, networks=[{"port": ref("port"), "floating_ip": ip}]),
    "aws": lambda ip: resource("AWS::EC2::EIPAssociation", AllocationId=ip, NetworkInterfaceId=ref("port")),
}


@pytest.mark.parametrize("binder", BINDERS.values(), ids=BINDERS)
def test_taking_a_floating_ip_from_where_it_leads_is_not_harmless(world, sandbox, binder):
    hand = Hand(world.up(hot({"port": PORT, "ip": resource("OS::Neutron::FloatingIP", floating_network="public")})))
    stack, template = world.stack(), hot({"port": PORT, "it": binder(hand.ids["ip"])})
    earlier = stack.propose(template)
    assert earlier.to_json()["harm"] == "harmless"

    hand.set("ip", port_id=hand.ids["port"])

    change = stack.plan(template)["it"]
    assert change["harm"] == "overriding" and f"from port {hand.ids['port']}" in change["notes"][0]
    with pytest.raises(Conflict, match="takes floating IP"):
        world.run(world.pipeline.submit(earlier.request, LOCAL, earlier.approval))
    assert stack.up(template).actions(template) == {}


@pytest.mark.parametrize("gets_there", [False, True])
def test_after_a_failed_update_a_plan_tells_a_hands_work_from_its_own(world, sandbox, gets_there):
    def lan(*servers):
        return installation("net", "subnet", subnet={"dns_nameservers": list(servers), "tags": list(servers)})

    stack = world.up(lan("10.0.0.1"))
    for _ in range(200):
        sandbox.faults.once("PUT", "/tags$" if gets_there else "/subnets/", "error")
    stack.up(lan("10.0.0.2"), expect="UPDATE_FAILED")
    sandbox.faults.clear()
    assert Hand(stack).get("subnet")["dns_nameservers"] == ["10.0.0.2" if gets_there else "10.0.0.1"]
    assert stack.plan(lan("10.0.0.3"))["subnet"]["harm"] == "harmless"

    Hand(stack).set("subnet", dns_nameservers=["10.0.0.9"])

    change = stack.plan(lan("10.0.0.3"))["subnet"]
    assert change["harm"] == "overriding" and OVERWRITES + 'dns_nameservers added "10.0.0.9"' in change["notes"]


def test_stating_a_list_that_a_hand_has_filled_is_not_harmless(world, sandbox):
    def balancer(**more):
        listener = resource("OS::Octavia::Listener", loadbalancer=ref("lb"), protocol="TCP", protocol_port=22, **more)
        return hot({"lb": resource("OS::Octavia::LoadBalancer", vip_subnet="private-subnet"), "it": listener})

    stack, opened = world.up(balancer()), balancer(allowed_cidrs=["0.0.0.0/0"])
    assert stack.plan(opened)["it"]["harm"] == "harmless"

    Hand(stack).set("it", allowed_cidrs=["10.0.0.0/8"])

    assert stack.plan(opened)["it"]["notes"] == [OVERWRITES + 'allowed_cidrs added "10.0.0.0/8"']
    assert stack.plan(balancer(allowed_cidrs=["10.0.0.0/8"]))["it"]["harm"] == "harmless"
