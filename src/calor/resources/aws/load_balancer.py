"""AWS::ElasticLoadBalancing::LoadBalancer: an instance that runs HAProxy.

The nested template declares a configuration with no members. Members change at run time, so they go in the metadata
that calor stores for the instance. The instance's `data["pools"]` holds their addresses, keyed by the resource that
registered them: a group, or the balancer itself.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.resources import files

from calor.cloud.collection import PORTS
from calor.resources.aws import fields
from calor.resources.aws.fields import entries, refused
from calor.resources.neutron.bindings import ipv4_addresses
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid, Place, one_of
from calor.template.environment import Given
from calor.template.values import Json, Unknown, Value, conceal, first_unknown, has_secret, is_known, reveal
from calor.types.contract import Instance, Key, Reachability, Wait
from calor.types.guests import GuestNotes
from calor.types.nesting import Expansion, Nested, NestingInputs, NestingType
from calor.types.notes import data_as
from calor.types.schema import IN_PLACE, SHOW, Attr, Prop

BALANCING: Key = ("load balancers",)
_INSTANCE = "LB_instance"
# As in Heat, the parent stack's parameters with these names are passed to the instance.
_BORROWED = ("KeyName", "LbFlavor", "LbImageId", "LBTimeout")
_TARGET = re.compile(r"(HTTPS?|TCP|SSL):(\d{1,5})(/[\w./~%?=&+-]*)?", re.IGNORECASE | re.ASCII)
_IDS_PER_QUERY = 50
_ATTRIBUTES = (
    "CanonicalHostedZoneName",
    "CanonicalHostedZoneNameID",
    "SourceSecurityGroup.GroupName",
    "SourceSecurityGroup.OwnerAlias",
)


class _Notes(GuestNotes, total=False):
    pools: dict[str, list[str]]  # on the balancer's instance: maps a record to the member addresses it registered


_notes = data_as(_Notes)


def _lines(props: Json, addresses: Sequence[str]) -> Iterator[str]:
    yield from ("global", "  daemon", "defaults", "  timeout connect 5s", "  timeout client 1m", "  timeout server 1m")
    # A member can refuse connections before its health check fails. Those connections then go to another member.
    yield "  option redispatch 1"
    settings, check = [], ""
    if health := props.get("HealthCheck"):
        settings = [f"  timeout check {health['Timeout']}s"]
        check = f" check inter {health['Interval']}s fall {health['UnhealthyThreshold']}"
        check += f" rise {health['HealthyThreshold']}"
        if target := _TARGET.fullmatch(health["Target"]):
            protocol = target[1].upper()
            settings += [f"  option httpchk GET {target[3] or '/'}"] if protocol.startswith("HTTP") else []
            check += f" port {target[2]}" + (" check-ssl verify none" if protocol in ("HTTPS", "SSL") else "")
    for listener in props["Listeners"]:
        port, mode = listener["LoadBalancerPort"], listener["Protocol"].lower()
        yield from (f"listen port-{port}", f"  bind *:{port}", f"  mode {mode}", "  balance roundrobin", *settings)
        if mode == "http":
            yield "  option forwardfor"
        yield from (f"  server {each} {each}:{listener['InstancePort']}{check}" for each in addresses)


def _configuration(props: Json, addresses: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in _lines(props, addresses))


async def _addresses(obj: Instance, server_ids: Sequence[str]) -> list[str]:
    first: dict[str, str] = {}
    for start in range(0, len(server_ids), _IDS_PER_QUERY):
        ports = await PORTS.list(obj.cloud, {"device_id": list(server_ids[start : start + _IDS_PER_QUERY])})
        for port in sorted(ports, key=lambda port: (port.get("created_at", ""), port["id"])):
            for address in ipv4_addresses(port):
                first.setdefault(port["device_id"], address)
    if missing := [id for id in server_ids if id not in first]:
        obj.note(f"Left out of the load balancer, for lack of a server with an IPv4 address: {', '.join(missing)}")
    return [first[id] for id in server_ids if id in first]


async def enrol(obj: Instance, name: str, props: Json, server_ids: Sequence[str]) -> None:
    """Set the servers that `obj` contributes to the load balancer with this resource name and these properties."""
    addresses, owner = await _addresses(obj, server_ids), obj.guest_endpoint.record_id
    instance = obj.resource(name, _INSTANCE)
    if instance is None or "Listeners" not in props:
        return
    pools = {key: pool for key, pool in (_notes(instance).get("pools", {}) | {owner: addresses}).items() if pool}
    content = _configuration(props, list(dict.fromkeys(address for pool in pools.values() for address in pool)))
    metadata = {"AWS::CloudFormation::Init": {"config": {"files": {"/etc/haproxy/haproxy.cfg": {"content": content}}}}}
    obj.tell(instance, dict(_Notes(pools=pools, metadata=metadata)))


def _number(description: str) -> Prop:
    return Prop("integer", description, required=True)


class LoadBalancer(NestingType):
    """An HAProxy instance that spreads traffic over some instances, and over the groups that name it."""

    name = "AWS::ElasticLoadBalancing::LoadBalancer"
    service = "compute"
    referenced_by_name = True
    properties = {
        "AvailabilityZones": Prop("list", "Unused, as in Heat: Nova chooses its zone.", required=True),
        "HealthCheck": Prop(
            "map",
            "How it tells which members are up.",
            keys={
                "HealthyThreshold": _number("The passes in a row that put a member back."),
                "Interval": _number("Seconds between checks."),
                "Target": Prop("string", "What to check, such as HTTP:80/health or TCP:22.", required=True),
                "Timeout": _number("Seconds that a check may take."),
                "UnhealthyThreshold": _number("The failures in a row that take a member out."),
            },
        ),
        "Instances": Prop("list", "The ids of servers to send traffic to.", change=IN_PLACE),
        "Listeners": Prop(
            "list",
            "The ports that it forwards.",
            required=True,
            items=Prop(
                "map",
                keys={
                    "InstancePort": _number("The members' port."),
                    "LoadBalancerPort": _number("Its own port."),
                    "Protocol": Prop(
                        "string", "What passes.", required=True, constraints=[AllowedValues(["TCP", "HTTP"])]
                    ),
                    "SSLCertificateId": refused("string"),
                    "PolicyNames": refused("list"),
                },
            ),
        ),
        "SecurityGroups": replace(fields.SECURITY_GROUPS, change=IN_PLACE),
        "AppCookieStickinessPolicy": refused("string"),
        "LBCookieStickinessPolicy": refused("string"),
        "Subnets": refused("list"),
    }
    attributes = {
        "DNSName": Attr("string", "Its address."),
        **dict.fromkeys(_ATTRIBUTES, Attr("string", "Always empty, as in Heat.")),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        if (health := props.get("HealthCheck")) and is_known(health):
            if health["Interval"] < health["Timeout"]:
                yield Invalid("bad-value", "Interval must be larger than Timeout", "HealthCheck", "Interval")
            if not _TARGET.fullmatch(health["Target"]):
                message = "This is not PROTOCOL:PORT/PATH, so the check only connects to each listener's InstancePort"
                yield Invalid("warn-bad-target", message, "HealthCheck", "Target")
        ports = [each["LoadBalancerPort"] for each in entries(props["Listeners"]) if is_known(each)]
        if props["Listeners"] == [] or len(set(ports)) < len(ports):
            yield Invalid("bad-value", "It needs listeners, each with a LoadBalancerPort of its own", "Listeners")
        if isinstance(ids := props.get("Instances"), list) and not all(isinstance(id, str | Unknown) for id in ids):
            yield Invalid("wrong-type", "Each of these must be a server's id", "Instances")

    def reachability(self, props: Json) -> Reachability:
        return Reachability.ALWAYS

    def offers(self, props: Json) -> Iterable[Key]:
        return [BALANCING]

    def expand(self, request: NestingInputs) -> Expansion:
        props, values = request.props, {name: request.outer_parameters.get(name) for name in _BORROWED}
        values["LbSecurityGroups"] = props.get("SecurityGroups", [])
        settings = [props["Listeners"], props.get("HealthCheck")]
        text = first_unknown(settings) or _configuration(reveal(props), [])
        values["LbConfiguration"] = conceal(text) if has_secret(settings) else text
        template = request.parse(files(__package__).joinpath("load_balancer.yaml").read_text(), False)
        return Expansion(template, {name: Given(value, request.at) for name, value in values.items()})

    async def publish(self, obj: Instance, props: Json, serving: Sequence[str]) -> Wait | None:
        # `serving` is empty while this balancer is being deleted. Do nothing then: its resource name may already refer
        # to its replacement, whose members would be overwritten.
        if serving:
            await enrol(obj, obj.logical_name, props, props.get("Instances", []))
        return None

    async def read_addresses(self, obj: Instance) -> Sequence[tuple[str, str]]:
        instance = obj.resource(obj.logical_name, _INSTANCE)
        return [("DNSName", address)] if instance and (address := instance.attributes.get("PublicIp")) else []

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        if path[0] not in self.attributes:
            raise Invalid("unknown-attribute", path[0], hint=one_of(path[0], self.attributes))
        if path[0] == "DNSName":
            return nested.attribute(_INSTANCE, ["PublicIp"], at)
        return None if path[0] == "show" else ""
