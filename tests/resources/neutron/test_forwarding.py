"""Extra routes, and the forwarded ports of floating IPs."""

from tests.crashing import crash_then_down, down_through_crashes
from tests.internals import FLOATING_IPS, ROUTERS
from tests.resources.neutron.extensions import ON_A_REAL_CLOUD, ids, needs_extensions, picked, survive
from tests.resources.neutron.templates import floating_ip, lan, neutron, port, renamed, roll_back, routed, shown, up
from tests.world import hot, ref

pytestmark = ON_A_REAL_CLOUD


def route(block, host=9):
    return {"destination": f"10.80.{block}.0/24", "nexthop": f"10.71.0.{host}"}


def routes_of(stack, router):
    return sorted(shown(stack, ROUTERS, router)["routes"], key=lambda each: each["destination"])


def two_routers():
    return {
        **lan(),
        "port": port("10.71.0.200"),
        "one": neutron("Router"),
        "other": neutron("Router"),
        "uplink": neutron("RouterInterface", router=ref("one"), subnet=ref("subnet")),
        "sidelink": neutron("RouterInterface", router=ref("other"), port=ref("port")),
    }


def test_routes_are_added_changed_moved_and_removed_beside_others_though_replies_are_lost(world):
    installation, stack = up(world.stack(), two_routers()), world.stack()
    one, other = ids(installation, "one", "other")
    world.run(ROUTERS.update(world.cloud, one, {"routes": [route(0)]}))

    def routes(router, single, *several):
        return {
            "single": neutron("ExtraRoute", router_id=router, **single),
            "set": neutron("ExtraRouteSet", router=router, routes=list(several)),
        }

    try:
        for name, each in routes(one, route(1), route(2)).items():
            crash_then_down(stack, hot({name: each}), "PUT .*/add_extraroutes$")
            assert routes_of(installation, "one") == [route(0)]
        for name, each in routes(one, route(0), route(1), route(0)).items():
            assert "duplicates an existing route" in stack.up(hot({name: each}), expect="CREATE_FAILED").reason
            stack.down()
            assert routes_of(installation, "one") == [route(0)]

        survive(stack, routes(one, route(1), route(2), route(3)))
        assert routes_of(installation, "one") == [route(0), route(1), route(2), route(3)]
        assert ids(stack, "single", "set") == [f"{one}:10.80.1.0/24:10.71.0.9", one]

        # The two trade a route each, and another gets a new next hop.
        resources = routes(one, route(2), route(1), route(3, host=8))
        survive(stack, resources)
        assert routes_of(installation, "one") == [route(0), route(1), route(2), route(3, host=8)]
        roll_back(stack, renamed(renamed(resources, "set", "heir"), "single", "alone"))
        assert routes_of(installation, "one") == [route(0), route(1), route(2), route(3, host=8)]

        survive(stack, routes(other, route(2), route(1)))
        assert (routes_of(installation, "one"), routes_of(installation, "other")) == ([route(0)], [route(1), route(2)])
        down_through_crashes(stack)
        assert routes_of(installation, "other") == []
    finally:
        world.run(ROUTERS.update(world.cloud, one, {"routes": []}))


def forward(external, address, **properties):
    given = {"floating_ip": ref("public"), "internal_port": ref("port"), "protocol": "tcp", **properties}
    return neutron("FloatingIPPortForward", external_port=external, internal_ip_address=address, **given)


def forwards(stack, name):
    fields = ("protocol", "external_port", "internal_ip_address", "internal_port")
    return [picked(each, *fields) for each in shown(stack, FLOATING_IPS, name)["port_forwardings"]]


def test_routes_and_forwards_wait_for_the_router_and_a_forward_follows_its_ports_new_address(world):
    needs_extensions(world, "floating-ip-port-forwarding")
    routes = {f"route{block}": neutron("ExtraRoute", router_id=ref("router"), **route(block)) for block in range(3)}
    routes["set"] = neutron("ExtraRouteSet", router=ref("router"), routes=[route(3)])

    def installation(address):
        return routed(port=port(address), public=floating_ip(), forward=forward(22, address), **routes)

    stack = up(world.stack(), installation("10.71.0.5"))
    assert routes_of(stack, "router") == [route(block) for block in range(4)]

    survive(stack, installation("10.71.0.6"))

    assert forwards(stack, "public") == [["tcp", 22, "10.71.0.6", 22]]
    assert shown(stack, FLOATING_IPS, "public")["port_forwardings"][0]["id"] == stack.physical_id("forward")
    stack.down()


def test_a_forward_is_made_changed_replaced_and_deleted_though_replies_are_lost(world):
    needs_extensions(world, "floating-ip-port-forwarding")
    installation = up(
        world.stack(), routed(port=port("10.71.0.5", "10.71.0.6"), one=floating_ip(), other=floating_ip())
    )
    stack, address = world.stack(), shown(installation, FLOATING_IPS, "one")["floating_ip_address"]

    def forwarding(public, *target, **properties):
        return {
            "forward": forward(
                *target, floating_ip=public, internal_port=installation.physical_id("port"), **properties
            )
        }

    crash_then_down(stack, hot(forwarding(address, 80, "10.71.0.5", protocol="icmp6")), "POST .*/port_forwardings$")
    assert forwards(installation, "one") == []

    first = survive(stack, forwarding(address, 80, "10.71.0.5", internal_port_number=8080)).physical_id("forward")
    assert forwards(installation, "one") == [["tcp", 80, "10.71.0.5", 8080]]

    survive(stack, forwarding(address, 53, "10.71.0.6", protocol="udp"))
    assert (stack.physical_id("forward"), forwards(installation, "one")) == (first, [["udp", 53, "10.71.0.6", 53]])

    survive(stack, forwarding(installation.physical_id("other"), 53, "10.71.0.6", protocol="udp"))
    assert (forwards(installation, "one"), forwards(installation, "other")) == ([], [["udp", 53, "10.71.0.6", 53]])

    down_through_crashes(stack)
    assert forwards(installation, "other") == []
