"""What stories lean toward under each profile of the sandbox, so that they meet what makes that cloud different."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Leaning:
    types: tuple = ()  # Stacks often begin with one of these.
    values: dict = field(default_factory=dict)  # These two come before `hints.VALUES` and `hints.ODDS`.
    odds: dict = field(default_factory=dict)

    def __or__(self, other):
        return Leaning(self.types + other.types, self.values | other.values, self.odds | other.odds)


_ROUTING = Leaning(
    ("OS::Neutron::RouterInterface", "OS::Neutron::Router", "AWS::EC2::SubnetRouteTableAssociation"),
    odds={"external_gateway_info": 0.9},
)
_OBJECTS = Leaning(
    ("OS::Swift::Container", "AWS::S3::Bucket", "OS::Heat::SwiftSignalHandle", "OS::Heat::SoftwareDeployment"),
    {
        "signal_transport": ["TEMP_URL_SIGNAL", "TEMP_URL_SIGNAL", "NO_SIGNAL"],
        "software_config_transport": ["POLL_TEMP_URL", "POLL_TEMP_URL", "POLL_SERVER_HEAT"],
        "Container.name": lambda draw: f"name{draw.chance.randrange(10**6)}",
    },
    {"signal_transport": 0.7, "software_config_transport": 0.5, "WaitConditionHandle.signal_transport": 0.7},
)
_LEANINGS = {
    "dvr": _ROUTING,
    "ovn": _ROUTING
    | Leaning(
        ("OS::Octavia::PoolMember", "OS::Octavia::HealthMonitor", "OS::Octavia::LoadBalancer"),
        {"provider": ["ovn", "ovn", "amphora"], "protocol": ["TCP"], "lb_algorithm": ["SOURCE_IP"]}
        | {"HealthMonitor.type": ["TCP"]},
        {"provider": 1},
    ),
    "rgw": _OBJECTS,
    "train": _OBJECTS,
    "gateway": _OBJECTS,
}


def leaning_for(profile):
    found = Leaning()
    for name in (profile or "").split(","):
        found |= _LEANINGS.get(name, Leaning())
    return found
