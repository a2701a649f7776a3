"""A theme biases a story's odds. Most bugs need several things to coincide, which even odds seldom produce."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Theme:
    types: tuple = ()  # The story's stacks begin with one of these, and its edits favour them.
    steps: dict = field(default_factory=dict)  # multipliers for the weights of some kinds of step
    failed_builds: float = 0.05  # the odds, at each step, that the next build fails
    meddling: float = 0.15  # the odds that a step is a manual change
    races: float = 0.12
    interruptions: float = 0.2


_SERVER, _VOLUME = "OS::Nova::Server", "OS::Cinder::Volume"
THEMES = {
    "any type": Theme(),
    "replacing servers": Theme((_SERVER, "OS::Cinder::VolumeAttachment"), {"update": 4}, failed_builds=0.3),
    "scaling": Theme(("OS::Heat::AutoScalingGroup",), {"signal": 3, "update": 2}, interruptions=0.4),
    "rolling": Theme(
        ("OS::Heat::AutoScalingGroup", "OS::Heat::ResourceGroup"), {"update": 3}, 0.15, interruptions=0.45
    ),
    "snapshots": Theme((_SERVER, _VOLUME), {"snapshot": 6, "restore": 3, "import": 2}),
    "sharing": Theme(
        ("OS::Neutron::Net", "OS::Neutron::SecurityGroup", "OS::Neutron::SecurityGroupRule", "OS::Neutron::Subnet"),
        {"new": 3, "delete": 3, "forget": 2},
        meddling=0.25,
    ),
    "handing over": Theme((_SERVER, _VOLUME, "template file"), {"import": 4, "forget": 4, "delete": 2, "adopt": 3}),
    "refactoring": Theme(("template file", _VOLUME), {"move": 6, "roll back": 4, "forget": 2}),
    "contention": Theme((_VOLUME, _SERVER), {"existing": 3, "save": 2}, races=0.55, interruptions=0.3),
    "meddling": Theme((_SERVER, "OS::Cinder::VolumeAttachment"), {"refresh": 4, "act": 3, "mark": 2}, meddling=0.4),
}
