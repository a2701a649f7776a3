"""The fields of Neutron's objects. A check returns the value in its stored form, or raises ValueError."""

import ipaddress
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from calor.sandbox.store import Json
from calor.sandbox.web import is_uuid

Check = Callable[[Any], Any]
UNSET: Any = object()
REQUIRED: Any = object()


class Field(NamedTuple):
    check: Check
    default: Any = UNSET
    fixed: bool = False  # An update cannot change it.
    admin: bool = False  # Only an administrator may set it.


def string(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError(f"'{value}' is not a valid string")
    if len(value) > 255:
        raise ValueError(f"'{value}' exceeds maximum length of 255")
    return value


def boolean(value: Any) -> bool:
    if str(value).lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"'{value}' cannot be converted to boolean")
    return str(value).lower() in ("true", "1")


def integer(value: Any) -> int:
    return int(str(value))


def uuid(value: Any) -> str:
    if not is_uuid(value):
        raise ValueError(f"'{value}' is not a valid UUID")
    return str(value)


def address(value: Any) -> str:
    return str(ipaddress.ip_address(string(value)))


def prefix(value: Any) -> str:
    if "/" not in string(value):
        raise ValueError(f"'{value}' isn't a recognized IP subnet cidr")
    return str(ipaddress.ip_network(value, strict=False))


def address_or_prefix(value: Any) -> str:
    return str(ipaddress.ip_interface(value)) if "/" in string(value) else address(value)


def mac(value: Any) -> str:
    if not re.fullmatch("([0-9a-fA-F]{2}[:-]){5}[0-9a-fA-F]{2}", string(value)):
        raise ValueError(f"'{value}' is not a valid MAC address")
    return str(value).lower().replace("-", ":")


def dns_name(value: Any) -> str:
    if string(value) and not re.fullmatch(r"((?!-)[a-z0-9-]{1,63}(?<!-)(\.|$))+", value.lower()):
        raise ValueError(f"'{value}' not a valid PQDN or FQDN")
    return str(value).lower()


def dns_domain(value: Any) -> str:
    if dns_name(value) and not value.endswith("."):
        raise ValueError(f"'{value}' is not a FQDN")
    return dns_name(value)


def mapping(value: Any) -> Json:
    if not isinstance(value, dict):
        raise ValueError(f"'{value}' is not a dictionary")
    return value


def optional(check: Check) -> Check:
    return lambda value: None if value is None else check(value)


def choice(*choices: object) -> Check:
    def check(value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"{value} is not in {list(choices)}")
        return value

    return check


def list_of(item: Check) -> Check:
    def check(value: Any) -> list[Any]:
        if not isinstance(value, list | None):
            raise ValueError(f"'{value}' is not a list")
        items = [item(each) for each in value or []]
        if any(each in items[:index] for index, each in enumerate(items)):
            raise ValueError(f"Duplicate items in the list: '{value}'")
        return items

    return check


def shaped(*required: str, **checks: Check) -> Check:
    def check(value: Any) -> Json:
        if not set(required) <= mapping(value).keys() <= checks.keys():
            raise ValueError(f"Expected keys: {sorted(checks)}, provided keys: {sorted(value)}")
        return {name: checks[name](item) for name, item in value.items()}

    return check


NAME = Field(string, "")
ADMIN_STATE = Field(boolean, True)
QOS_POLICY = Field(optional(uuid), None)
ZONE_HINTS = Field(list_of(string), [], fixed=True)
ROUTES = Field(list_of(shaped("destination", "nexthop", destination=prefix, nexthop=address)), [])
