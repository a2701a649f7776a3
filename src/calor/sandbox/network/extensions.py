"""Neutron's extensions, and the fields and URLs that a cloud lacks without each."""

from functools import cache

from calor.sandbox.web import SandboxCall

_ALIASES = (
    "agent allowed-address-pairs availability_zone binding default-subnetpools dhcp_agent_scheduler dns-domain-ports "
    "dns-integration dvr empty-string-filtering ext-gw-mode external-net extra_dhcp_opt extraroute extraroute-atomic "
    "filter-validation fip-port-details ip_allocation l2_adjacency l3-ha l3_agent_scheduler net-mtu net-mtu-writable "
    "network_availability_zone pagination port-security project-id provider qinq qos qos-fip qos-port-network-policy "
    "quota_details quotas revision-if-match router router_availability_zone security-group "
    "security-groups-normalized-cidr security-groups-remote-address-group security-groups-shared-filtering segment "
    "sorting standard-attr-description standard-attr-revisions standard-attr-tag standard-attr-timestamp "
    "stateful-security-group subnet-external-network subnet-service-types subnet_allocation vlan-transparent"
)
_FIELDS = {
    "allowed-address-pairs": "ports.allowed_address_pairs",
    "dns-domain-ports": "ports.dns_domain",
    "dns-integration": (
        "networks.dns_domain ports.dns_name ports.dns_assignment floatingips.dns_name floatingips.dns_domain"
    ),
    "dvr": "routers.distributed",
    "extraroute": "routers.routes",
    "fip-port-details": "floatingips.port_details",
    "ip_allocation": "ports.ip_allocation",
    "l2_adjacency": "networks.l2_adjacency",
    "l3-ha": "routers.ha",
    "port-security": "networks.port_security_enabled ports.port_security_enabled",
    "qinq": "networks.qinq",
    "qos": "networks.qos_policy_id ports.qos_policy_id",
    "qos-fip": "floatingips.qos_policy_id",
    "qos-port-network-policy": "ports.qos_network_policy_id",
    "security-groups-normalized-cidr": "security_group_rules.normalized_cidr",
    "security-groups-remote-address-group": "security_group_rules.remote_address_group_id",
    "security-groups-shared-filtering": "security_groups.shared",
    "segment": "subnets.segment_id",
    "stateful-security-group": "security_groups.stateful",
    "subnet-external-network": "subnets.router:external",
    "vlan-transparent": "networks.vlan_transparent",
}
# The extension that adds each first or last segment of a URL.
_URLS = {
    "qos": "qos",
    "segments": "segment",
    "add_extraroutes": "extraroute-atomic",
    "remove_extraroutes": "extraroute-atomic",
    "details": "quota_details",
}


def offered(call: SandboxCall) -> list[str]:
    return [alias for alias in _ALIASES.split() if alias not in call.world.profile.missing_extensions]


def missing_fields(call: SandboxCall, kind: str) -> frozenset[str]:
    return _fields_of(call.world.profile.missing_extensions, kind)


@cache
def _fields_of(aliases: frozenset[str], kind: str) -> frozenset[str]:
    names = (each.partition(".") for alias in aliases for each in _FIELDS.get(alias, "").split())
    return frozenset(name for owner, _, name in names if owner == kind)


def lacks_url(call: SandboxCall, segments: list[str]) -> bool:
    return any(_URLS.get(each) in call.world.profile.missing_extensions for each in segments[:1] + segments[2:3])
