"""The custom constraints: formats that are checked here, and kinds of object that a cloud is asked about."""

import ipaddress
import json
import re
from collections.abc import Callable
from datetime import datetime

_LABEL = re.compile(r"(?!-)[a-z0-9-]{1,63}(?<!-)", re.IGNORECASE)


def _is_time_zone(text: str) -> bool:
    import zoneinfo

    return not text or text in zoneinfo.available_timezones()


def _is_cidr(text: str) -> bool:
    return "/" in text and bool(ipaddress.ip_network(text, strict=False))


def _is_mac(text: str) -> bool:
    spellings = r"\w\w?([:-]\w\w?){5}|\w{1,4}([:.-]\w{1,4}){2}|\w{12}".replace(r"\w", "[0-9a-fA-F]")
    return bool(re.fullmatch(spellings, text))


def _is_dns_name(text: str) -> bool:
    labels = text.removesuffix(".").split(".")
    numeric_top = len(labels) > 1 and labels[-1].isdecimal()
    return not text or (len(text) <= 255 and all(map(_LABEL.fullmatch, labels)) and not numeric_top)


def _is_cron(text: str) -> bool:
    from croniter import croniter

    return not text or croniter.is_valid(text)


# name: (description for messages, a test that may also raise ValueError)
FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "ip_addr": ("an IP address", ipaddress.ip_address),
    "net_cidr": ("a network in CIDR notation", _is_cidr),
    "ip_or_cidr": ("an IP address or a network", lambda text: ipaddress.ip_network(text, strict=False)),
    "mac_addr": ("a MAC address", _is_mac),
    "dns_name": ("a DNS name", _is_dns_name),
    "rel_dns_name": ("a DNS name without a final dot", lambda text: _is_dns_name(text) and not text.endswith(".")),
    "dns_domain": ("a DNS domain with a final dot", lambda text: _is_dns_name(text) and text[-1:] in ("", ".")),
    "iso_8601": ("an ISO 8601 time", datetime.fromisoformat),
    "expiration": ("an ISO 8601 time", lambda text: not text or datetime.fromisoformat(text)),
    "cron_expression": ("a cron expression", _is_cron),
    "timezone": ("a time zone", _is_time_zone),
    "json_string": ("JSON", lambda text: [json.loads(text)]),
    "test_constr": ("anything", lambda text: True),
}

_OBJECTS = {
    "barbican": "container secret",
    "blazar": "reservation",
    "cinder": "backup qos_specs snapshot volume vtype",
    "designate": "zone",
    "glance": "image",
    "ironic": "node portgroup",
    "keystone": "domain group project region role service user",
    "magnum": "cluster_template",
    "manila": "share_network share_snapshot share_type",
    "mistral": "workflow",
    "neutron": "address_scope flow_classifier lbaas.listener lbaas.loadbalancer lbaas.pool lbaas.provider network "
    "port port_pair port_pair_group qos_policy router security_group segment subnet subnetpool taas.tap_flow "
    "taas.tap_service",
    "nova": "flavor host keypair network server",
    "octavia": "availabilityzone availabilityzoneprofile flavor flavorprofile l7policy listener loadbalancer pool",
    "trove": "flavor",
    "zaqar": "queue",
}
OBJECT_KINDS = frozenset(f"{service}.{kind}" for service, kinds in _OBJECTS.items() for kind in kinds.split())


def has_format(name: str, text: str) -> bool:
    try:
        return bool(FORMATS[name][1](text))
    except (ValueError, RecursionError):
        return False
