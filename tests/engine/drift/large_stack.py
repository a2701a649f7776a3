"""A large stack of mixed types, for counting and timing what drift costs."""

from tests.engine.drift.manual_changes import BOOT, SSH, WEB
from tests.world import hot, ref, resource


def _cell(n):
    net, group, port, server, disk = (ref(f"{name}{n}") for name in ("net", "group", "port", "server", "disk"))
    cell = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=net, cidr=f"10.{100 + n // 256}.{n % 256}.0/24"),
        "router": resource("OS::Neutron::Router"),
        "link": resource("OS::Neutron::RouterInterface", router=ref(f"router{n}"), subnet=ref(f"subnet{n}")),
        "group": resource("OS::Neutron::SecurityGroup", rules=[SSH]),
        "rule": resource("OS::Neutron::SecurityGroupRule", security_group=group, **WEB),
        "port": resource("OS::Neutron::Port", network=net, security_groups=[group]),
        "server": resource("OS::Nova::Server", **BOOT, networks=[{"port": port}]),
        "disk": resource("OS::Cinder::Volume", size=1),
        "mount": resource("OS::Cinder::VolumeAttachment", instance_uuid=server, volume_id=disk),
    }
    return {f"{name}{n}": each for name, each in cell.items()}


def fleet(count):
    """Ten types in equal parts."""
    return hot({name: each for n in range(max(1, count // 10)) for name, each in _cell(n).items()})
