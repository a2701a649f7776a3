"""Updating the `value_specs` of a port, whether it is a resource or a server's `port_extra_properties`."""

import pytest

from tests.internals import PORTS
from tests.world import hot, ref, resource


def as_resource(extras):
    return resource("OS::Neutron::Port", network=ref("net"), **extras)


def in_server(extras):
    networks = [{"network": ref("net"), "port_extra_properties": extras}]
    return resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=networks)


@pytest.fixture(params=[as_resource, in_server])
def template(request):
    def template(specs, **extras):
        network = {
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.64.0.0/24", enable_dhcp=False),
        }
        return hot(network | {"it": request.param({"value_specs": specs, **extras})})

    return template


def port_of(world, stack):
    [port] = [each for each in world.list(PORTS, network_id=stack.physical_id("net")) if "it" in each["name"]]
    return port


def test_updates_keep_what_nova_wrote_in_the_binding_profile(admin_world, template):
    world, stated, novas = admin_world, {"colour": "red", "size": "big"}, {"pci_slot": "0000:03:10.1"}
    stack = world.up(template({"binding:profile": stated}))
    world.run(PORTS.update(world.cloud, port_of(world, stack)["id"], {"binding:profile": stated | novas}))

    stack.up(template({"binding:profile": stated}, allowed_address_pairs=[{"ip_address": "10.64.0.99"}]))
    assert port_of(world, stack)["binding:profile"] == stated | novas

    stack.up(template({"binding:profile": {"colour": "blue"}}))
    assert port_of(world, stack)["binding:profile"] == {"colour": "blue"} | novas


def test_a_dhcp_option_that_leaves_the_template_leaves_the_port(world, template):
    def options(*names):
        return template({"extra_dhcp_opts": [{"opt_name": name, "opt_value": "10.64.0.9"} for name in names]})

    stack = world.up(options("tftp-server", "ntp-server"))

    for names in (["ntp-server"], []):
        stack.up(options(*names))
        assert [each["opt_name"] for each in port_of(world, stack)["extra_dhcp_opts"]] == names
