"""Parts of templates, and marks that choose doors."""

import pytest

from tests.world import ref, resource

NET = resource("OS::Neutron::Net")
DISK = resource("OS::Cinder::Volume", size=1)
BOOT_DISK = resource("OS::Cinder::Volume", size=1, image="cirros")
VALUE = resource("OS::Heat::Value", value="x")
RETAIN, SNAPSHOT = {"deletion_policy": "Retain"}, {"deletion_policy": "Snapshot"}
PROTECT = {"metadata": {"calor:protect": True}}


def through(*doors):
    return pytest.mark.parametrize("door", doors, indirect=True)


with_a_plan, without_a_plan = through("native", "local"), through("heat", "cloudformation")


def subnet(network=None, **properties):
    return resource("OS::Neutron::Subnet", network=network or ref("net"), **{"cidr": "10.61.0.0/24"} | properties)


def server(**properties):
    defaults = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    return resource("OS::Nova::Server", **{key: value for key, value in (defaults | properties).items() if value})


def booting_from(volume, **properties):
    mapping = [{"volume_id": volume, "delete_on_termination": True}]
    return server(image=None, block_device_mapping_v2=mapping, **properties)


def failing(*after):
    return resource("OS::Heat::TestResource", depends_on=list(after), fail=True)
