from ipaddress import ip_address, ip_network

import pytest

from tests.contract.client import NOWHERE

DENIED = (403, "PolicyNotAuthorized")
MALFORMED = (400, "HTTPBadRequest")


def test_a_new_network_is_active_and_private(demo, stranger):
    named = {"dns_domain": "example.test."} if demo.has("dns-integration") else {}
    network = demo.neutron.make("network", shared=False, **named)
    assert (network["status"], network["mtu"]) == ("ACTIVE", 1450)
    assert network.get("port_security_enabled") is (True if demo.has("port-security") else None)
    assert "provider:network_type" not in network
    assert stranger.neutron.get(f"/networks/{network['id']}").error == (404, "NetworkNotFound")
    assert stranger.neutron.delete(f"/networks/{network['id']}").status == 404
    assert stranger.neutron.get(f"/networks?id={network['id']}")["networks"] == []
    assert demo.neutron.change("network", network, shared=False).error == DENIED
    assert demo.neutron.change("network", network, status="DOWN").error == MALFORMED


def test_an_mtu_of_0_means_the_default_until_the_network_has_a_subnet(demo):
    network, too_small = demo.neutron.make("network", mtu=1000), (409, "NetworkMTUSubnetConflict")
    six = {"network_id": network["id"], "cidr": "fd77::/64", "ip_version": 6}
    assert demo.neutron.attempt("subnet", **six).error == too_small
    assert demo.neutron.change("network", network, mtu=0)["network"]["mtu"] == 1450
    demo.neutron.make("subnet", **six)
    assert [demo.neutron.change("network", network, mtu=each).error for each in (0, 1000)] == [too_small] * 2


@pytest.mark.parametrize(
    ("kind", "fields", "error"),
    [
        ("network", {"shared": True}, DENIED),
        ("network", {"router:external": True}, DENIED),
        ("network", {"provider:network_type": "vxlan"}, DENIED),
        ("network", {"colour": "red"}, MALFORMED),
        ("network", {"name": None}, MALFORMED),
        ("network", {"description": "x" * 256}, MALFORMED),
        ("network", {"dns_domain": "no-final-dot"}, MALFORMED),
        ("network", {"tenant_id": "0" * 32}, MALFORMED),
        ("network", {"mtu": 9000}, (400, "InvalidInput")),
        ("network", {"qos_policy_id": NOWHERE}, (404, "QosPolicyNotFound")),
        ("network", {"availability_zone_hints": ["nova"]}, (404, "AvailabilityZoneNotFound")),
        ("router", {"distributed": False}, DENIED),
        ("router", {"ha": False}, DENIED),
        ("port", {}, MALFORMED),
        ("port", {"network_id": "private"}, MALFORMED),
        ("port", {"network_id": NOWHERE}, (404, "NetworkNotFound")),
        ("security_group", {"name": "default"}, (409, "SecurityGroupDefaultAlreadyExists")),
    ],
)
def test_a_member_is_refused_what_is_malformed_or_for_administrators(demo, kind, fields, error):
    extensions = {"qos_policy_id": "qos", "distributed": "dvr"}
    is_known = all(demo.has(extensions.get(name)) for name in fields)
    assert demo.neutron.attempt(kind, **fields).error == (error if is_known else MALFORMED)


def test_an_administrator_makes_a_shared_provider_network_that_members_use_but_do_not_control(admin, stranger):
    provider = {
        "provider:network_type": "vlan",
        "provider:physical_network": "public",
        "provider:segmentation_id": 3907,
    }
    network = admin.neutron.make("network", **provider)
    assert admin.neutron.attempt("network", **provider).error == (409, "VlanIdInUse")
    if admin.has("segment"):
        [segment] = admin.neutron.get(f"/segments?network_id={network['id']}")["segments"]
        assert segment["segmentation_id"] == 3907
    admin.neutron.make("subnet", network_id=network["id"], cidr="10.77.0.0/24", ip_version=4)
    admin.neutron.change("network", network, shared=True)
    assert stranger.neutron.attempt("port", network_id=network["id"]).status == 201
    chosen = [{"ip_address": "10.77.0.9"}]
    assert stranger.neutron.attempt("port", network_id=network["id"], fixed_ips=chosen).error == DENIED
    assert stranger.neutron.delete(f"/networks/{network['id']}").error == DENIED


def test_lists_are_filtered_trimmed_and_paged(demo, unique):
    ids = sorted(demo.neutron.make("network", name=name, description=unique)["id"] for name in "abc")
    assert len(demo.neutron.get(f"/networks?description={unique}&name=a")["networks"]) == 1
    trimmed = demo.neutron.get(f"/networks?id={ids[0]}&id={ids[1]}&fields=id")["networks"]
    assert sorted(trimmed, key=str) == [{"id": ids[0]}, {"id": ids[1]}]
    first = demo.neutron.get(f"/networks?description={unique}&limit=2")
    [following] = [link["href"] for link in first["networks_links"] if link["rel"] == "next"]
    assert [each["id"] for each in first["networks"] + demo.neutron.get(following)["networks"]] == ids
    assert demo.neutron.get("/networks?colour=red").status == 400


def test_tags_are_replaced_whole_and_can_be_searched(demo, unique):
    network = demo.neutron.make("network")
    path = f"/networks/{network['id']}/tags"
    demo.neutron.put(path, {"tags": ["old"]})
    assert demo.neutron.put(path, {"tags": [unique]})["tags"] == [unique]
    assert [each["id"] for each in demo.neutron.get(f"/networks?tags={unique}")["networks"]] == [network["id"]]
    assert demo.neutron.delete(path).status == 204
    assert demo.neutron.show("network", network)["tags"] == []


def test_a_subnet_gets_a_gateway_and_pools_around_it(demo):
    subnet = demo.subnet("10.77.0.5/24")
    assert (subnet["cidr"], subnet["gateway_ip"]) == ("10.77.0.0/24", "10.77.0.1")
    assert subnet["allocation_pools"] == [{"start": "10.77.0.2", "end": "10.77.0.254"}]
    assert len(demo.subnet(gateway_ip="10.77.0.100")["allocation_pools"]) == 2
    assert demo.subnet(gateway_ip=None)["allocation_pools"] == [{"start": "10.77.0.1", "end": "10.77.0.254"}]
    assert demo.neutron.change("subnet", subnet, cidr="10.78.0.0/24").error == MALFORMED
    moved = demo.neutron.change("subnet", subnet, gateway_ip="10.77.0.9")
    assert moved.error == (409, "GatewayConflictWithAllocationPools")


def test_a_subnet_with_inconsistent_addresses_is_refused(demo):
    network_id = demo.subnet()["network_id"]

    def refusal(*pools, cidr="10.78.0.0/24", **fields):
        if pools:
            fields["allocation_pools"] = [{"start": start, "end": end} for start, end in pools]
        return demo.neutron.attempt("subnet", network_id=network_id, ip_version=4, cidr=cidr, **fields).error

    assert refusal(cidr="10.77.0.128/25") == (400, "InvalidInput")
    assert refusal(cidr="fd00::/64") == (400, "InvalidInput")
    assert refusal(("10.79.0.2", "10.79.0.9")) == (400, "OutOfBoundsAllocationPool")
    assert refusal(("10.78.0.9", "10.78.0.2")) == (400, "InvalidAllocationPool")
    assert refusal(("10.78.0.2", "10.78.0.9"), ("10.78.0.9", "10.78.0.20")) == (409, "OverlappingAllocationPools")
    assert refusal(ipv6_address_mode="slaac") == (400, "InvalidInput")


def test_subnets_are_cut_from_a_pool(demo):
    pool = demo.neutron.make("subnetpool", name="contract", prefixes=["10.80.0.0/16"], default_prefixlen=24)
    request = {"network_id": demo.neutron.make("network")["id"], "ip_version": 4, "subnetpool_id": pool["id"]}
    assert demo.neutron.make("subnet", **request)["cidr"] == "10.80.0.0/24"
    assert demo.neutron.make("subnet", **request, prefixlen=26)["cidr"] == "10.80.1.0/26"
    assert demo.neutron.delete(f"/subnetpools/{pool['id']}").status == 400


def test_an_ipv6_port_derives_its_address_from_its_mac(demo):
    subnet = demo.subnet("fd00:77::/64", ipv6_address_mode="slaac", ipv6_ra_mode="slaac")
    assert subnet["gateway_ip"] == demo.subnet("fd00:77::/64")["gateway_ip"] == "fd00:77::"
    assert demo.join(demo.neutron.make("router"), subnet_id=subnet["id"]).status == 200
    port = demo.neutron.make("port", network_id=subnet["network_id"], mac_address="fa:16:3e:01:02:03")
    assert port["fixed_ips"] == [{"subnet_id": subnet["id"], "ip_address": "fd00:77::f816:3eff:fe01:203"}]


def test_addresses_are_unique_and_run_out(demo):
    subnet = demo.subnet(allocation_pools=[{"start": "10.77.0.5", "end": "10.77.0.5"}], enable_dhcp=False)

    def port(**fields):
        return demo.neutron.attempt("port", network_id=subnet["network_id"], **fields)

    assert port()["port"]["fixed_ips"][0]["ip_address"] == "10.77.0.5"
    assert port().error == (409, "IpAddressGenerationFailure")
    assert port(fixed_ips=[{"ip_address": "10.77.0.5"}]).error == (409, "IpAddressAlreadyAllocated")
    assert port(fixed_ips=[{"ip_address": "10.78.0.5"}]).error == (400, "InvalidIpForNetwork")
    assert port(fixed_ips=[{"ip_address": "10.77.0.99"}]).status == 201
    assert port(fixed_ips=[])["port"]["fixed_ips"] == []


def test_a_port_keeps_its_address_when_only_its_subnet_is_restated(demo):
    subnet = demo.subnet()
    port = demo.neutron.make("port", network_id=subnet["network_id"])
    changed = demo.neutron.change("port", port, fixed_ips=[{"subnet_id": subnet["id"]}])
    assert changed["port"]["fixed_ips"] == port["fixed_ips"]
    assert demo.neutron.change("port", port, mac_address="fa:16:3e:01:02:03").error == DENIED


def test_a_port_holds_its_network_subnet_and_security_group(demo):
    subnet, group = demo.subnet(), demo.neutron.make("security_group", name="contract")
    port = demo.neutron.make("port", network_id=subnet["network_id"], security_groups=[group["id"]])
    assert demo.neutron.delete(f"/networks/{subnet['network_id']}").error == (409, "NetworkInUse")
    assert demo.neutron.delete(f"/subnets/{subnet['id']}").error == (409, "SubnetInUse")
    assert demo.neutron.delete(f"/security-groups/{group['id']}").error == (409, "SecurityGroupInUse")
    demo.neutron.delete(f"/ports/{port['id']}")
    assert demo.neutron.delete(f"/networks/{subnet['network_id']}").status == 204
    assert demo.neutron.get(f"/subnets/{subnet['id']}").error == (404, "SubnetNotFound")


def test_security_groups_and_address_pairs_need_port_security(demo):
    demo.needs("port-security")
    network_id = demo.subnet()["network_id"]
    port = demo.neutron.make("port", network_id=network_id, allowed_address_pairs=[{"ip_address": "10.1.0.0/24"}])
    assert port["allowed_address_pairs"] == [{"ip_address": "10.1.0.0/24", "mac_address": port["mac_address"]}]
    assert demo.neutron.show("security_group", {"id": port["security_groups"][0]})["name"] == "default"
    open_port = {"port_security_enabled": False, "allowed_address_pairs": []}
    assert demo.neutron.change("port", port, **open_port).error == (409, "PortSecurityPortHasSecurityGroup")
    assert demo.neutron.change("port", port, **open_port, security_groups=[]).status == 200
    refused = demo.neutron.attempt("port", network_id=network_id, **open_port, security_groups=port["security_groups"])
    assert refused.error == (400, "PortSecurityAndIPRequiredForSecurityGroups")
    assert demo.neutron.attempt("port", network_id=network_id, propagate_uplink_status=True).error == MALFORMED


def test_a_new_security_group_lets_everything_out_and_refuses_duplicate_rules(demo):
    group = demo.neutron.make("security_group", name="contract")
    defaults = sorted((rule["direction"], rule["ethertype"]) for rule in group["security_group_rules"])
    assert defaults == [("egress", "IPv4"), ("egress", "IPv6")]

    def rule(direction="ingress", **fields):
        return demo.neutron.attempt("security_group_rule", security_group_id=group["id"], direction=direction, **fields)

    duplicate, ssh = (409, "SecurityGroupRuleExists"), {"port_range_min": 22, "port_range_max": "22"}
    first = rule(protocol="TCP", **ssh)["security_group_rule"]
    assert (first["protocol"], first["port_range_max"]) == ("tcp", 22)
    again = rule(protocol=6, **ssh, remote_ip_prefix="0.0.0.0/0", description="other words")
    assert again.error == duplicate
    assert first["id"] in again.message
    assert rule("egress").error == duplicate
    assert rule(protocol="udp", port_range_min=1, port_range_max=65535)["security_group_rule"]["port_range_min"] is None
    assert rule(protocol="icmp", ethertype="IPv6")["security_group_rule"]["protocol"] == "ipv6-icmp"
    assert rule(remote_ip_prefix="10.1.2.3")["security_group_rule"]["remote_ip_prefix"] == "10.1.2.3/32"
    normalized = rule(remote_ip_prefix="10.1.2.3/8")["security_group_rule"].get("normalized_cidr")
    assert normalized == ("10.0.0.0/8" if demo.has("security-groups-normalized-cidr") else None)
    assert rule(**ssh).error == (400, "SecurityGroupProtocolRequiredWithPorts")
    assert rule(protocol="tcp", port_range_min=22).error == (400, "SecurityGroupInvalidPortRange")
    assert rule(protocol="tcp", port_range_min=0, port_range_max=65535).status == 400
    assert rule(protocol="icmp", port_range_min=-1, port_range_max=-1).status == 400
    assert rule(remote_ip_prefix="::/0").error == (400, "SecurityGroupRuleParameterConflict")
    assert rule(remote_ip_prefix="10.0.0.0/8", remote_group_id=group["id"]).status == 400


def test_deleting_a_security_group_deletes_the_rules_that_name_it(demo):
    group, remote = (demo.neutron.make("security_group", name="contract") for _ in range(2))
    names = {"security_group_id": group["id"], "remote_group_id": remote["id"]}
    rule = demo.neutron.make("security_group_rule", direction="ingress", **names)
    assert demo.neutron.delete(f"/security-groups/{remote['id']}").status == 204
    assert demo.neutron.get(f"/security-group-rules/{rule['id']}").error == (404, "SecurityGroupRuleNotFound")


def test_a_router_interface_takes_the_gateway_address_and_holds_the_router(demo):
    subnet, twin, router = demo.subnet(), demo.subnet(), demo.neutron.make("router")
    port_id = demo.join(router, subnet_id=subnet["id"])["port_id"]
    [port] = demo.neutron.get(f"/ports?device_id={router['id']}&fixed_ips=subnet_id={subnet['id']}")["ports"]
    owner = "network:router_interface" + "_distributed" * demo.cloud.profile.distributes_routers
    assert (port["device_owner"], port["fixed_ips"][0]["ip_address"]) == (owner, "10.77.0.1")
    assert demo.join(router, subnet_id=subnet["id"]).error == (400, "BadRequest")
    assert demo.join(router, subnet_id=twin["id"]).error == (400, "BadRequest")
    assert demo.neutron.delete(f"/routers/{router['id']}").error == (409, "RouterInUse")
    assert demo.neutron.delete(f"/ports/{port_id}").error == (409, "ServicePortInUse")
    leave = f"/routers/{router['id']}/remove_router_interface"
    assert demo.neutron.put(leave, {"subnet_id": twin["id"]}).error == (404, "RouterInterfaceNotFoundForSubnet")
    route = {"destination": "10.9.0.0/24", "nexthop": "10.77.0.9"}
    assert demo.neutron.change("router", router, routes=[route | {"nexthop": "10.5.0.9"}]).error == (
        400,
        "InvalidRoutes",
    )
    assert demo.neutron.change("router", router, routes=[route])["router"]["routes"] == [route]
    assert demo.neutron.put(leave, {"port_id": port_id}).error == (409, "RouterInterfaceInUseByRoute")
    demo.neutron.change("router", router, routes=[])


def test_removing_a_router_interface_deletes_the_port_that_was_given_to_it(demo):
    port, router = demo.neutron.make("port", network_id=demo.subnet()["network_id"]), demo.neutron.make("router")
    demo.join(router, port_id=port["id"])
    assert demo.neutron.put(f"/routers/{router['id']}/remove_router_interface", {"port_id": port["id"]}).status == 200
    assert demo.neutron.get(f"/ports/{port['id']}").error == (404, "PortNotFound")


def test_a_member_uses_the_external_network_but_chooses_nothing_on_it(demo):
    public = demo.public_id()
    assert (
        demo.neutron.attempt("router", external_gateway_info={"network_id": public, "enable_snat": True}).error
        == DENIED
    )
    chosen = demo.neutron.attempt("floatingip", floating_network_id=public, floating_ip_address="203.0.113.9")
    assert chosen.error == DENIED
    assert demo.neutron.attempt("port", network_id=public).error == DENIED
    [subnet] = demo.neutron.get(f"/subnets?network_id={public}")["subnets"]
    floating = demo.neutron.make("floatingip", floating_network_id=public, subnet_id=subnet["id"])
    assert ip_address(floating["floating_ip_address"]) in ip_network(subnet["cidr"])


def test_a_floating_ip_needs_a_path_through_a_router_and_then_holds_it(demo):
    subnet, public = demo.subnet(), demo.public_id()
    router = demo.neutron.make("router", external_gateway_info={"network_id": public})
    assert demo.neutron.get(f"/ports?device_id={router['id']}")["ports"] == []
    port = demo.neutron.make("port", network_id=subnet["network_id"])
    request = {"floating_network_id": public, "port_id": port["id"]}
    assert demo.neutron.attempt("floatingip", **request).error == (404, "ExternalGatewayForFloatingIPNotFound")
    demo.join(router, subnet_id=subnet["id"])
    floating = demo.neutron.make("floatingip", **request)
    assert (floating["router_id"], floating["fixed_ip_address"]) == (router["id"], port["fixed_ips"][0]["ip_address"])
    assert demo.neutron.show("floatingip", floating)["status"] == "DOWN"
    assert demo.neutron.attempt("floatingip", **request).error == (409, "FloatingIPPortAlreadyAssociated")
    left = demo.neutron.put(f"/routers/{router['id']}/remove_router_interface", {"subnet_id": subnet["id"]})
    assert left.error == (409, "RouterInterfaceInUseByFloatingIP")
    cleared = demo.neutron.change("router", router, external_gateway_info={})
    assert cleared.error == (409, "RouterExternalGatewayInUseByFloatingIp")
    demo.neutron.delete(f"/ports/{port['id']}")
    assert demo.neutron.show("floatingip", floating)["port_id"] is None


def test_a_member_reads_extensions_and_quotas_but_not_agents(demo):
    aliases = {each["alias"] for each in demo.neutron.get("/extensions")["extensions"]}
    assert all((each in aliases) == demo.has(each) for each in ("router", "port-security", "qos"))
    assert demo.neutron.get(f"/quotas/{demo.project_id}/details")["quota"]["network"]["limit"] == -1
    assert demo.neutron.get(f"/networks/{demo.public_id()}/dhcp-agents").error == DENIED
    refusal = DENIED if demo.has("qos") else (404, "HTTPNotFound")
    assert demo.neutron.post("/qos/policies", {"policy": {"name": "contract"}}).error == refusal
