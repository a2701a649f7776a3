"""Network interfaces, and the security groups that filter them."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from calor.cloud.collection import SUBNETS
from calor.resources.aws import fields
from calor.resources.aws.fields import refused, whole_number
from calor.resources.neutron import security_group
from calor.resources.neutron.inline_rules import stated_inline
from calor.resources.neutron.port import Port
from calor.resources.neutron.security_rule import RULE_PROPERTIES, has_ports
from calor.template.diagnostics import Invalid, exclusive
from calor.template.formats import has_format
from calor.template.values import BROKEN, Json, Secret, Unknown, Value, first_unknown, has_secret, reveal
from calor.types.alias import AliasType
from calor.types.contract import Failure, Instance, Wait
from calor.types.fields import surely_given, without_empty
from calor.types.schema import INTERRUPTS, SHOW, Attr, Effect, Prop, naming

_ADDRESS = "PrivateIpAddress"


def _is_malformed(format: str, value: Value) -> bool:
    return bool(value) and isinstance(value, str) and not has_format(format, value)


class NetworkInterface(AliasType):
    """A port on a subnet, for an instance to use."""

    name = "AWS::EC2::NetworkInterface"
    service = "network"
    native = Port()
    uncompared = ("network", "fixed_ips", "value_specs")
    sources = {
        # AWS names only a subnet, but a port needs a network. `create` asks Neutron for the subnet's network, and until
        # then the subnet's id stands in for it.
        "network": ["SubnetId"],
        "fixed_ips": [_ADDRESS, "SubnetId"],
        "security_groups": ["GroupSet"],
        "value_specs": ["Description"],
    }
    properties = {
        "Description": Prop("string", "What it is for."),
        "GroupSet": replace(fields.SECURITY_GROUPS, change=INTERRUPTS),
        _ADDRESS: Prop("string", "The address to ask for."),
        "SubnetId": replace(naming("neutron.subnet", "Its subnet."), required=True),
        "SourceDestCheck": refused("boolean"),
        "Tags": fields.REFUSED_TAGS,
    }
    attributes = {_ADDRESS: Attr("string", "Its address."), "show": SHOW}

    def translate(self, props: Json) -> Json:
        address = BROKEN if _is_malformed("ip_addr", props.get(_ADDRESS)) else props.get(_ADDRESS)
        return super().translate(props) | {
            "fixed_ips": [without_empty({"subnet": props["SubnetId"], "ip_address": address})],
            "value_specs": without_empty({"description": props.get("Description")}),
        }

    def problems(self, props: Json) -> Iterable[Invalid]:
        if _is_malformed("ip_addr", props.get(_ADDRESS)):
            yield Invalid("bad-value", f"{_ADDRESS} is not an IP address", _ADDRESS)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "GroupSet":
            return self.native.effect("security_groups", self.native_props(old), self.native_props(new))
        return super().effect(name, old, new)

    async def create(self, obj: Instance) -> Wait | None:
        if (subnet := await SUBNETS.get(obj.cloud, obj.props["SubnetId"])) is None:
            raise Failure(f"Subnet {obj.props['SubnetId']} no longer exists")
        return await self.native.create(self.view(obj, network=subnet["network_id"]))

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        found = (await super().read(obj, ["show"])).get("show")
        return {_ADDRESS: found["fixed_ips"][0]["ip_address"] if found and found["fixed_ips"] else None, "show": found}


_DIRECTIONS = {"SecurityGroupIngress": "ingress", "SecurityGroupEgress": "egress"}
_PORTS = {"FromPort": "port_range_min", "ToPort": "port_range_max"}
_GROUPS = ("SourceSecurityGroupId", "SourceSecurityGroupName")
_ANY = "-1"
_GROUP = Prop("string", "The group at the other end.", refers="neutron.security_group")
_RULE = Prop(
    "map",
    keys={
        "CidrIp": Prop("string", "The addresses at the other end."),
        "FromPort": Prop("string", "The lowest port, or the ICMP type; -1 for any."),
        "ToPort": Prop("string", "The highest port, or the ICMP code; -1 for any."),
        "IpProtocol": Prop("string", "Its protocol, by name or number; -1 for any."),
        **dict.fromkeys(_GROUPS, _GROUP),
        "SourceSecurityGroupOwnerId": refused("string"),
    },
)


def _port(text: Value) -> int | None:
    return None if (number := whole_number(text)) is None or number < 0 else number


def _port_range(rule: Json, protocol: str) -> Json:
    ports = {field: _port(rule.get(name)) for name, field in _PORTS.items()}
    # AWS writes "every port" as 0 to 65535, but Neutron refuses port 0. In ICMP, 0 is a type or a code.
    if has_ports(protocol) and ports["port_range_min"] == 0 and ports["port_range_max"]:
        ports["port_range_min"] = 1
    return ports


def _rule_problems(rule: Json) -> Iterable[Invalid]:
    for name in _PORTS:
        number = whole_number(rule.get(name))
        if isinstance(rule.get(name), str) and (number is None or number > 65535):
            yield Invalid("bad-value", f"{name} must be a whole number up to 65535, or -1", name)
        elif _port(number) is not None and "IpProtocol" not in rule:
            yield Invalid("missing-property", f"{name} needs an IpProtocol", name)
    if isinstance(protocol := rule.get("IpProtocol"), str) and protocol != _ANY:
        for constraint in RULE_PROPERTIES["protocol"].constraints:
            if constraint.complaint(protocol.lower(), protocol):
                yield Invalid("bad-value", f'"{protocol}" is not the name or number of a protocol', "IpProtocol")
    if _is_malformed("net_cidr", rule.get("CidrIp")):
        yield Invalid("bad-value", "CidrIp is not a block of addresses, such as 10.0.0.0/24", "CidrIp")
    if surely_given(rule, ["CidrIp"]) and (groups := surely_given(rule, _GROUPS)):
        yield exclusive(["CidrIp", groups[0]], groups[0])


def _native_rule(given: Value, direction: str) -> Value:
    if isinstance(given, Unknown):
        return given
    rule = without_empty(given)
    if unknown := first_unknown(rule) or (BROKEN if any(_rule_problems(rule)) else None):
        return {"direction": direction, "protocol": unknown}
    group, protocol = next((rule[name] for name in _GROUPS if name in rule), None), rule.get("IpProtocol", _ANY).lower()
    native = {
        "direction": direction,
        "ethertype": "IPv6" if ":" in rule.get("CidrIp", "") else "IPv4",
        "remote_mode": "remote_group_id" if group else "remote_ip_prefix",
        "remote_group_id": group,
        "remote_ip_prefix": rule.get("CidrIp"),
    }
    if protocol != _ANY:
        native |= {"protocol": protocol} | _port_range(rule, protocol)
    return without_empty(native)


class SecurityGroup(AliasType):
    """A set of rules that let traffic through to the instances and interfaces that have the group."""

    name = "AWS::EC2::SecurityGroup"
    service = "network"
    native = security_group.SecurityGroup()
    keeps_added = native.keeps_added
    sources = {"description": ["GroupDescription"], "rules": list(_DIRECTIONS)}
    properties = {
        "GroupDescription": Prop("string", "What the group is for.", required=True),
        "VpcId": Prop("string", "Its VPC. In Neutron, a group can be used on any network."),
        "SecurityGroupIngress": Prop("list", "What may come in.", items=_RULE, unordered=True, change=INTERRUPTS),
        "SecurityGroupEgress": Prop(
            "list", "What may go out; everything, if there is no rule.", items=_RULE, unordered=True, change=INTERRUPTS
        ),
    }
    attributes = {"show": SHOW}

    def translate(self, props: Json) -> Json:
        rules: list[Value] = []
        for name, direction in _DIRECTIONS.items():
            given = props.get(name, [])
            rules += [_native_rule(each, direction) for each in (given if isinstance(given, list) else [given])]
        return super().translate(props) | {"rules": rules}

    def security_rules(self, props: Json) -> Iterable[tuple[tuple[str | int, ...], Value]]:
        for name, direction in _DIRECTIONS.items():
            given = props.get(name, [])
            if not isinstance(given, list):
                yield (name,), given
                continue
            for index, rule in enumerate(given):
                if has_secret(rule):  # The translation mixes the fields, so the whole rule is secret.
                    yield (name, index), Secret(stated_inline(_native_rule(reveal(rule), direction)))
                else:
                    yield (name, index), stated_inline(_native_rule(rule, direction))

    def problems(self, props: Json) -> Iterable[Invalid]:
        for name in _DIRECTIONS:
            if isinstance(props.get(name), list):
                for index, rule in enumerate(props[name]):
                    if isinstance(rule, dict):
                        for error in _rule_problems(without_empty(rule)):
                            yield Invalid(error.code, error.message, name, index, *error.path)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name in _DIRECTIONS:
            return self.native.effect("rules", self.native_props(old), self.native_props(new))
        return super().effect(name, old, new)
