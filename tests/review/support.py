import os
import shutil
import sysconfig

import pytest

from tests.cli.shell import EXAMPLES
from tests.engine.drift.manual_changes import BOOT
from tests.world import attr, resource

POLICIES = EXAMPLES / "policies"
NO_SSH = POLICIES / "no_ssh_from_anywhere.rego"
SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
HTTPS = {"protocol": "tcp", "port_range_min": 443, "port_range_max": 443}
HIDDEN = {"type": "string", "hidden": True}

needs_opa = pytest.mark.skipif(
    not shutil.which("opa", path=os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])),
    reason="needs opa; see scripts/setup",
)


def firewall(*rules):
    return resource("OS::Neutron::SecurityGroup", rules=list(rules))


def nova_server(**properties):
    return resource("OS::Nova::Server", **BOOT, **{"networks": [{"network": "private"}], **properties})


def group(count, member):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member)


def drawn(digit, length):
    """A resource whose value no plan can know, and that is sure to be the digit repeated."""
    return resource(
        "OS::Heat::RandomString", length=length, character_classes=[], character_sequences=[{"sequence": digit}]
    )


def later(name="net"):
    """Between 1400 and 1500, once the network exists."""
    return attr(name, "mtu")


def by_address(items):
    return {each["address"]: each for each in items}
