"""Reading a seed file, and reporting its mistakes at their lines."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from ipaddress import ip_address, ip_network

import yaml
from msgspec import structs

from calor.cloud.names import is_uuid
from calor.sandbox import Sandbox, Seeded, SeedError
from calor.service.local.files import Gatherer
from calor.template.diagnostics import Diagnostic, Invalid, Place, Problems, Source, TemplateError, one_of
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.values import Json, Value

Check = Callable[[Value, Place], Value]
_LONGEST_NAME = 255


def _text(value: Value, at: Place) -> str:
    if isinstance(value, int | float):
        # Take the text as it was typed: YAML reads the name 22.10 as the number 22.1, and the id 010 as 8.
        node = at.source.node_at(at.path)
        return str(node.value if isinstance(node, yaml.ScalarNode) else value)
    if not isinstance(value, str) or not 0 < len(value) <= _LONGEST_NAME:
        raise Invalid("wrong-type", f"This must be a text of 1 to {_LONGEST_NAME} characters")
    return value


def _uuid(value: Value, at: Place) -> str:
    if not is_uuid(text := _text(value, at).lower()):
        raise Invalid("bad-value", "This id must be a UUID", hint="leave it out, and the sandbox makes one")
    return text


def _flavor_id(value: Value, at: Place) -> str:
    if not re.fullmatch(r"[\w. -]+", text := _text(value, at)):
        raise Invalid("bad-value", "A flavor's id has only letters, digits, spaces, periods, dashes and underscores")
    return text


def _whole(least: int) -> Check:
    def check(value: Value, at: Place) -> int:
        if not re.fullmatch("[0-9]{1,10}", str(value)) or int(value) < least:
            raise Invalid("bad-value", f"This must be a whole number of at least {least}, without a unit")
        return int(value)

    return check


def _flag(value: Value, at: Place) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise Invalid("wrong-type", "This must be true or false")
    return str(value).lower() == "true"


def _address(value: Value, at: Place) -> str:
    try:
        return str(ip_address(_text(value, at)))
    except ValueError:
        raise Invalid("bad-value", "This is not an IP address") from None


def _cidr(value: Value, at: Place) -> str:
    try:
        if "/" in (text := _text(value, at)):
            return str(ip_network(text, strict=False))
    except ValueError:
        pass
    raise Invalid("bad-value", "This is not a range of addresses, such as 10.1.0.0/24")


def _pool(value: Value, at: Place) -> Json:
    if not isinstance(value, dict) or value.keys() != {"start", "end"}:
        raise Invalid("bad-value", "A pool is written {start: ADDRESS, end: ADDRESS}")
    return {key: _address(each, at / key) for key, each in value.items()}


_NAMED: dict[str, Check] = {"name": _text, "id": _uuid}
_SIZE = _whole(0)
# Each field's check. A map stands for a list of entries with those fields, and a list for a list of plain values.
_SUBNET: Json = {
    **_NAMED,
    "cidr": _cidr,
    "gateway_ip": _address,
    "allocation_pools": [_pool],
    "enable_dhcp": _flag,
    **dict.fromkeys(("ipv6_address_mode", "ipv6_ra_mode"), _text),
}
_SECTIONS: Json = {
    "images": {**_NAMED, "min_disk": _SIZE, "min_ram": _SIZE, "hidden": _flag},
    "flavors": {
        **_NAMED,
        "id": _flavor_id,
        **dict.fromkeys(("vcpus", "ram"), _whole(1)),
        **dict.fromkeys(("disk", "swap", "ephemeral"), _SIZE),
    },
    "networks": {
        **_NAMED,
        **dict.fromkeys(("external", "shared", "owned", "port_security_enabled"), _flag),
        "subnets": _SUBNET,
    },
    "routers": {**_NAMED, "gateway": _text, "subnets": [_text]},
    "security_groups": _NAMED,
    "key_pairs": {"name": _text},
    "volume_types": {**_NAMED, "multiattach": _flag},
    **{key: [_text] for key in ("availability_zones", "volume_zones", "network_zones")},
}


class SeedFile:
    """A seed whose form is right. The constructor and `read` raise `TemplateError` if it is not."""

    def __init__(self, name: str, text: str) -> None:
        self._source, self._problems = Source(name, text), Problems()
        self._ids: set[tuple[str | int, str]] = set()
        data = load(self._source, self._problems, Limits(), "seed file")
        self.sections = self._fields(data or {}, Place(self._source), _SECTIONS)
        # What is only a warning in a template, such as a key that is given twice, would silently lose objects here.
        if found := [structs.replace(each, severity="error") for each in self._problems]:
            raise TemplateError(found)

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> SeedFile:
        gatherer = Gatherer(Limits())
        if (document := gatherer.template(os.fspath(path))) is None:
            raise TemplateError(gatherer.problems)
        return cls(document.name, str(document.content))

    def plant(self, sandbox: Sandbox) -> Seeded:
        try:
            return sandbox.seed(self.sections)
        except SeedError as error:
            raise TemplateError(
                Diagnostic("bad-seed", each.message, Place(self._source, each.path), each.hint)
                for each in error.mistakes
            ) from None

    def _fields(self, given: Json, at: Place, checks: Json) -> Json:
        found: Json = {}
        for key, value in given.items():
            if key not in checks:
                self._problems.error("unknown-key", f'A seed has no "{key}" here', at.key(key), one_of(key, checks))
            elif value is not None:
                found[key] = self._checked(value, at / key, checks[key])
            elif key == "gateway_ip":  # As in Neutron, null means that the subnet has no gateway.
                found[key] = None
        if found.get("allocation_pools") == []:
            del found["allocation_pools"]
        return found

    def _checked(self, value: Value, at: Place, check: Value) -> Value:
        try:
            if callable(check):
                return check(value, at)
            if not isinstance(value, list):
                raise Invalid("wrong-type", "This must be a list", hint="begin each item with `- `")
        except Invalid as error:
            self._problems.invalid(error, at)
            return None
        if isinstance(check, list):
            return [self._checked(item, at / index, check[0]) for index, item in enumerate(value)]
        entries = [self._entry(item, at / index, check) for index, item in enumerate(value)]
        self._refuse_repeats(entries, at)
        return entries

    def _entry(self, item: Value, at: Place, checks: Json) -> Json:
        if not isinstance(item, dict):
            return {"name": self._checked(item, at, _text)}
        errors = self._problems.error_count
        entry = self._fields(item, at, checks)
        # Only some kinds of object can be nameless.
        enough = ["name", *(["id"] if at.path[0] in ("images", "networks", "routers", "security_groups") else [])]
        enough += ["cidr"] if "cidr" in checks else []
        if entry.keys().isdisjoint(enough) and self._problems.error_count == errors:
            self._problems.error("bad-seed", f"This entry needs {' or '.join(f'`{key}`' for key in enough)}", at)
        return entry

    def _refuse_repeats(self, entries: list[Json], at: Place) -> None:
        """Objects may share a name, as in a real cloud, but only their ids can then tell them apart."""
        has_id: dict[str, bool] = {}
        for index, entry in enumerate(entries):
            id, name = entry.get("id"), entry.get("name") or entry.get("cidr")
            if id and (at.path[-1], id) in self._ids:
                self._problems.error("bad-seed", "This id is given twice", at / index / "id")
            elif name in has_id and not (id and has_id[name]):
                self._problems.error("bad-seed", f'"{name}" is given twice', at / index)
            if id:
                self._ids.add((at.path[-1], id))
            if name:
                has_id[name] = bool(id)
