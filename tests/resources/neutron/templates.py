"""Parts from which the stories about Neutron's types are put together."""

import json

from tests.world import hot, ref, resource


def neutron(kind, /, **properties):
    return resource(f"OS::Neutron::{kind}", **properties)


def lan(**subnet):
    """A network `net` and its `subnet`."""
    return {
        "net": neutron("Net"),
        "subnet": neutron("Subnet", network=ref("net"), **{"cidr": "10.71.0.0/24", **subnet}),
    }


def port(*addresses, **properties):
    fixed_ips = {"fixed_ips": [{"ip_address": each} for each in addresses]} if addresses else {}
    return neutron("Port", network=ref("net"), **fixed_ips, **properties)


def routed(**others):
    """A `lan` with a `router` to the outside, joined by an `uplink`."""
    return {
        **lan(),
        "router": neutron("Router", external_gateway_info={"network": "public"}),
        "uplink": neutron("RouterInterface", router=ref("router"), subnet=ref("subnet")),
        **others,
    }


def floating_ip(port=None, **properties):
    return neutron("FloatingIP", floating_network="public", **({"port_id": ref(port)} if port else {}), **properties)


def renamed(resources, old, new):
    text = json.dumps({new if name == old else name: each for name, each in resources.items()})
    return json.loads(text.replace(json.dumps(ref(old)), json.dumps(ref(new))))


def up(stack, resources, **sections):
    """Bring a stack up, and check that doing so again would change nothing."""
    template = hot(resources, **sections)
    assert stack.up(template).actions(template) == {}
    return stack


def roll_back(stack, resources):
    """Apply all of an update, then have it fail and be rolled back."""
    failing = resource("OS::Heat::TestResource", depends_on=list(resources), fail=True)
    return stack.up(hot({**resources, "failing": failing}), rollback=True, expect="ROLLBACK_COMPLETE")


def shown(stack, collection, name):
    return stack.world.get(collection, stack.physical_id(name))


def down(stack):
    assert stack.down().world.added_objects() == []
