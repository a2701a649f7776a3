"""Random resources, drawn from the types' schemas."""

from dataclasses import dataclass, field

from calor.resources.catalog import installed
from calor.template.constraints import AllowedValues, Range
from tests.differential.expressions import KINDS, Source

VALUE, TEST, RANDOM, NONE = (f"OS::Heat::{name}" for name in ("Value", "TestResource", "RandomString", "None"))
GROUP, CHAIN, SCALING = (f"OS::Heat::{name}" for name in ("ResourceGroup", "ResourceChain", "AutoScalingGroup"))
POLICY, HANDLE, WAIT = (f"OS::Heat::{name}" for name in ("ScalingPolicy", "WaitConditionHandle", "WaitCondition"))
CONFIG, DEPLOYMENT, DEPLOYED = (f"OS::Heat::{n}" for n in ("SoftwareConfig", "SoftwareDeployment", "DeployedServer"))
NET, SUBNET, PORT, ROUTER = (f"OS::Neutron::{name}" for name in ("Net", "Subnet", "Port", "Router"))
FIREWALL, RULE, INTERFACE = (f"OS::Neutron::{n}" for n in ("SecurityGroup", "SecurityGroupRule", "RouterInterface"))
DELAY = "OS::Heat::Delay"
VOLUME, SERVER, SERVER_GROUP = "OS::Cinder::Volume", "OS::Nova::Server", "OS::Nova::ServerGroup"
# The comparison recognises a random text by its length. No word and no id has one of these.
RANDOM_LENGTHS = (17, 19, 23)
PARAMETER_KINDS = {
    "string": "string",
    "number": "number",
    "boolean": "boolean",
    "comma_delimited_list": "list",
    "json": "map",
}


@dataclass
class Part:
    """What stays the same about a resource while updates redraw its properties."""

    name: str
    type: str
    kind: str = "string"  # of a Value's value
    is_opaque: bool = False  # whether it may hold ids and random texts
    uses: dict = field(default_factory=dict)  # the names of the resources that it is built on, by their type
    member: "Part | None" = None
    child: object = None  # the Draft of its nested template


def _one_of(*choices):
    return lambda scope, part: scope.pick(*choices)


def _id_of(type):
    return lambda scope, part: {"get_resource": part.uses[type]}


def _name(scope, part):
    return scope.pick("stories-a", "stories-b", {"list_join": ["-", [{"get_param": "OS::stack_name"}, part.name]]})


def _member(scope, part):
    properties = draw_properties(scope, part.member)
    if part.type == GROUP and part.member.kind == "string" and "value" in properties and scope.maybe(0.6):
        properties["value"] = scope.pick("n%index%", {"list_join": ["-", ["%index%", properties["value"]]]})
    return {"type": part.member.type, "properties": properties}


def _rule(scope, _=None):
    port = scope.pick(22, "80", 443)
    rule = {"protocol": scope.pick("tcp", "udp"), "port_range_min": port, "port_range_max": port}
    return rule | scope.pick({}, {"direction": "egress"}, {"remote_ip_prefix": "10.0.0.0/8"})


_TAGS = _one_of([], ["red"], ["red", "blue"])
_LABELS = _one_of({}, {"a": "ash"}, {"a": "elm", "b": "7"})
_PORTS = _one_of([{"name": "a"}], [{"name": "a", "default": "ash"}, {"name": "b", "type": "Number"}], [])
_BY_SCHEMA = None

# By type: the properties to draw. Those marked "!" are always set. The schema gives the values, except where a value
# must make sense to the cloud or name another resource.
PROPERTIES = {
    VALUE: {"value": lambda scope, part: scope.draw(part.kind, opaque=part.is_opaque)},
    NONE: {"anything": lambda scope, part: scope.draw(scope.pick(*KINDS), opaque=True)},
    TEST: {
        "value!": lambda scope, part: scope.draw("string", opaque=part.is_opaque),
        "update_replace": _BY_SCHEMA,
        "update_replace_value": _BY_SCHEMA,
    },
    RANDOM: {"length!": _one_of(*RANDOM_LENGTHS, "17"), "salt": _BY_SCHEMA, "character_classes": _BY_SCHEMA},
    DELAY: {"min_wait": _one_of(0, 0.1), "actions": _BY_SCHEMA},
    CONFIG: {"config!": _BY_SCHEMA, "group": _one_of("script", "puppet"), "inputs": _PORTS, "options": _BY_SCHEMA},
    "OS::Heat::StructuredConfig": {"config!": _BY_SCHEMA, "group": _one_of("hiera"), "inputs": _PORTS},
    "OS::Heat::CloudConfig": {"cloud_config": _BY_SCHEMA},
    DEPLOYED: {"name": _name, "software_config_transport!": _one_of("POLL_SERVER_HEAT")},
    DEPLOYMENT: {
        "config!": _id_of(CONFIG),
        "server": _id_of(DEPLOYED),
        "signal_transport!": _one_of("NO_SIGNAL"),
        "input_values": _LABELS,
        "actions": _BY_SCHEMA,
        "name": _name,
    },
    GROUP: {
        "count!": _one_of(0, 1, 2, 2, "2", 3),
        "resource_def": _member,
        "removal_policies": _one_of([], [{"resource_list": ["0"]}], [{"resource_list": [1]}]),
        "removal_policies_mode": _BY_SCHEMA,
    },
    CHAIN: {
        "resources": lambda scope, part: [part.member.type] * scope.pick(1, 2, 2),
        "resource_properties!": lambda scope, part: draw_properties(scope, part.member),
        "concurrent": _BY_SCHEMA,
    },
    SCALING: {
        "min_size": _one_of(0, 1, 1),
        "max_size": _one_of(3, 4),
        "desired_capacity": _one_of(1, 2),
        "resource": _member,
        "rolling_updates": _one_of({"max_batch_size": 2}, {"min_in_service": 1, "max_batch_size": 1}),
    },
    POLICY: {
        "auto_scaling_group_id": _id_of(SCALING),
        "adjustment_type": _BY_SCHEMA,
        "scaling_adjustment": _one_of(1, 2, -1),
    },
    HANDLE: {"signal_transport": _one_of("TOKEN_SIGNAL", "HEAT_SIGNAL")},
    WAIT: {"handle": _id_of(HANDLE), "timeout": _one_of(600)},
    NET: {"name": _name, "admin_state_up": _BY_SCHEMA, "tags": _TAGS, "value_specs": _one_of({}, {"mtu": 1300})},
    SUBNET: {
        "network": _id_of(NET),
        "cidr!": _one_of("10.90.0.0/24", "10.90.0.0/24", "10.91.0.0/24"),
        "name": _name,
        "enable_dhcp": _BY_SCHEMA,
        "dns_nameservers": _one_of([], ["10.0.0.53"], ["10.0.0.54", "10.0.0.53"]),
        "tags": _TAGS,
    },
    PORT: {
        "network": _id_of(NET),
        "fixed_ips!": lambda scope, part: [{"subnet": {"get_resource": part.uses[SUBNET]}}],
        "name": _name,
        "admin_state_up": _BY_SCHEMA,
        "security_groups": _one_of([]),
        "tags": _TAGS,
    },
    ROUTER: {"name": _name, "admin_state_up": _BY_SCHEMA, "tags": _TAGS},
    INTERFACE: {"router": _id_of(ROUTER), "subnet!": _id_of(SUBNET)},
    FIREWALL: {
        "name": _name,
        "description": _one_of("ash", "elm"),
        "rules": lambda scope, part: [_rule(scope) for _ in range(scope.pick(0, 1, 1, 2))],
    },
    RULE: {
        "security_group": _id_of(FIREWALL),
        "protocol": _one_of("tcp", "udp"),
        "port_range_min!": _one_of(8000, 8001),
        "port_range_max!": _one_of(8001, "8002"),
        "direction": _BY_SCHEMA,
    },
    VOLUME: {"size!": _one_of(1, 1, 2), "name": _name, "description": _one_of("ash", "elm"), "metadata": _LABELS},
    SERVER_GROUP: {"name": _name, "policies": _one_of(["affinity"], ["soft-anti-affinity"])},
    SERVER: {
        "image!": _one_of("cirros"),
        "flavor": _one_of("m1.tiny"),
        "networks!": _one_of([{"network": "private"}]),
        "name": _name,
        "metadata": _LABELS,
        "tags": _TAGS,
        "user_data": _one_of("one", "two"),
    },
}
BUILT_ON = {
    SUBNET: [NET],
    PORT: [NET, SUBNET],
    INTERFACE: [NET, SUBNET, ROUTER],
    RULE: [FIREWALL],
    POLICY: [SCALING],
    WAIT: [HANDLE],
    DEPLOYMENT: [CONFIG, DEPLOYED],
}
# These hold credentials, addresses of the service itself, or whole documents with counters and times.
_INCOMPARABLE = {"show", "alarm_url", "signal_url", "token", "endpoint", "curl_cli", "signal", "os_collect_config"}
_INCOMPARABLE |= {"console_urls", "addresses", "subnets", "dns_assignment", "instance_name"}


def by_schema(scope, prop):
    for constraint in prop.constraints:
        if isinstance(constraint, AllowedValues):
            allowed = constraint.definition()["allowed_values"]
            return scope.some(allowed, 1, 2) if prop.kind == "list" else scope.pick(*allowed)
        if type(constraint) is Range:
            return (constraint.min or 0) + scope.pick(0, 1, 2)
    if prop.keys:
        return {key: by_schema(scope, each) for key, each in prop.keys.items() if each.required or scope.maybe(0.6)}
    if prop.items:
        return [by_schema(scope, prop.items) for _ in range(scope.pick(1, 2))]
    if prop.kind == "boolean" and scope.maybe(0.2):
        return scope.pick("true", "False")
    return scope.draw(prop.kind, 1)


def draw_properties(scope, part):
    if part.child:
        return {
            name: scope.draw(PARAMETER_KINDS[each["type"]], 1) if scope.maybe(0.9) else None
            for name, each in part.child.template["parameters"].items()
            if "default" not in each or scope.maybe(0.6)
        }
    schema, drawn = installed()[part.type].properties, {}
    for marked, given in PROPERTIES[part.type].items():
        name = marked.rstrip("!")
        if marked != name or name not in schema or schema[name].required or scope.maybe(0.4):
            drawn[name] = given(scope, part) if given else by_schema(scope, schema[name])
    return drawn


def attribute_paths(part):
    """Every attribute of a resource that is worth comparing, as `get_attr` names it."""
    if part.child:
        return [[name] for name in part.child.template["outputs"]] + [
            [f"resource.{each.name}"] for each in part.child.parts if each.name not in part.child.conditional
        ]
    if part.member:
        inner = [path for path in attribute_paths(part.member) if not path[0].startswith("resource.")]
        if part.type == SCALING:
            return [
                ["current_size"],
                ["refs"],
                *([way, *path] for path in inner for way in ("outputs_list", "outputs")),
            ]
        own = [["refs"], *([["refs_map"], ["removed_rsrc_list"]] if part.type == GROUP else [])]
        return [*own, *inner, *(["attributes", *path] for path in inner)]
    return [[name] for name in installed()[part.type].attributes if name not in _INCOMPARABLE] or (
        [["anything"]] if part.type == NONE else []
    )


def sources(part, version):
    """What other resources can read from this one."""

    def attribute(name, kind, is_opaque):
        return Source({"get_attr": [part.name, name]}, kind, is_opaque)

    reference = "get_resource" if version.since("2014-10-16") else "Ref"
    found = [Source({reference: part.name}, "string", True)] if part.type not in (HANDLE, POLICY) else []
    if part.child:
        return found + [attribute(name, kind, False) for name, kind in part.child.plain_outputs.items()]
    return found + {
        VALUE: [attribute("value", part.kind, part.is_opaque)] * 2,
        TEST: [attribute("output", "string", part.is_opaque)] * 2,
        RANDOM: [attribute("value", "string", True)],
        CONFIG: [attribute("config", "string", False)],
        GROUP: [attribute("refs", "list", True)],
        NET: [attribute("mtu", "number", False)],
        SUBNET: [attribute("cidr", "string", False)],
    }.get(part.type, [])
