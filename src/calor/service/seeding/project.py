"""Writing a seed file for a real project. It only reads, and takes only the fields that are named here."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import yaml

from calor.cloud.client import Cloud
from calor.cloud.collection import (
    FLAVORS,
    IMAGES,
    KEY_PAIRS,
    NETWORKS,
    PORTS,
    ROUTERS,
    SECURITY_GROUPS,
    SUBNETS,
    Collection,
    Document,
)
from calor.cloud.errors import CloudError
from calor.cloud.names import PRIVATE_TOO
from calor.template.values import Json, Value

_HEADING = "# Objects for calor's sandbox. Load them with `calor seed FILE`.\n"
_VOLUME_TYPES = Collection("block-storage", "/types", "volume_type", "volume_types")
_COMPUTE_ZONES = Collection("compute", "/os-availability-zone", None, "availabilityZoneInfo")
_VOLUME_ZONES = Collection("block-storage", "/os-availability-zone", None, "availabilityZoneInfo")
_NETWORK_ZONES = Collection("network", "/availability_zones", None, "availability_zones")
_INTERFACE_OWNERS = [
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
]
# Glance lists 25 images at a time unless it is asked for more.
_IMAGE_PAGE = {"limit": 1000}


class Copy(NamedTuple):
    text: str
    unread: list[str]  # what the cloud would not list for this login


async def copy_project(cloud: Cloud) -> Copy:
    session = await cloud.session()
    reader = _Reader(cloud, session.project_id, frozenset(session.endpoints))
    parts = await asyncio.gather(reader.images(), reader.flavors(), reader.networking(), reader.others())
    sections = {name: found for part in parts for name, found in part.items() if found or name.endswith("_zones")}
    text = yaml.dump(sections, Dumper=_Dumper, default_flow_style=None, sort_keys=False, allow_unicode=True, width=9999)
    return Copy(_HEADING + text, sorted(reader.unread))


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Outside double quotes, YAML would fold some Unicode line breaks, and calor would refuse curly quotes.
        is_plain = data.isascii() and data.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def _entry(item: Document, **fields: Value) -> Json:
    """An object's name and id, and those of `fields` that are set."""
    return {key: value for key, value in {"name": item.get("name"), "id": item["id"], **fields}.items() if value}


def _in_order(entries: Iterable[Json]) -> list[Json]:
    """Sorted, so that copying an unchanged project again gives the same file."""
    return sorted({each["id"]: each for each in entries}.values(), key=lambda each: (each.get("name", ""), each["id"]))


def _references(items: Iterable[Json]) -> dict[str, str]:
    """For each id: the object's name if no other has it, and otherwise the id."""
    names = {each["id"]: each.get("name") for each in items}
    counts = Counter(names.values())
    return {id: name if name and counts[name] == 1 and name not in names else id for id, name in names.items()}


def _subnet(subnet: Document) -> Json:
    entry = _entry(subnet, **{key: subnet.get(key) for key in ("cidr", "ipv6_address_mode", "ipv6_ra_mode")})
    if "cidr" in subnet:
        entry |= {"gateway_ip": subnet.get("gateway_ip")} | ({} if subnet["enable_dhcp"] else {"enable_dhcp": False})
    if pools := subnet.get("allocation_pools"):
        ends = sorted((each["start"], each["end"]) for each in pools)
        entry["allocation_pools"] = [{"start": start, "end": end} for start, end in ends]
    return entry


class _Reader:
    def __init__(self, cloud: Cloud, project_id: str, services: frozenset[str]) -> None:
        self._cloud, self._project_id, self._services = cloud, project_id, services
        self.unread: list[str] = []

    async def _list(self, api: Collection, query: Mapping[str, Value] | None = None) -> list[Document]:
        try:
            return await api.list(self._cloud, query) if api.service in self._services else []
        except CloudError as error:
            error.message = f"Cannot list the project's {api.plural.replace('_', ' ')}: {error.message}"
            raise

    async def _try(self, what: str, api: Collection, query: Mapping[str, Value] | None = None) -> list[Document]:
        """List something that a policy or an application credential's rules may withhold."""
        try:
            return await self._list(api, query)
        except CloudError as error:
            if error.outcome_is_unknown or error.status not in (401, 403, 404):
                raise
            # A 404 means that the cloud lacks the extension, and so has no such objects.
            self.unread += [what] if error.status != 404 else []
            return []

    def _owns(self, item: Document) -> bool:
        return bool((item.get("project_id") or item.get("tenant_id") or item.get("owner")) == self._project_id)

    async def images(self) -> Json:
        # Clouds retire an image by hiding it, or by making it a community image. Its id still works.
        listed, hidden, community = await asyncio.gather(
            self._list(IMAGES, _IMAGE_PAGE),
            self._try("hidden images", IMAGES, {**_IMAGE_PAGE, "os_hidden": "true"}),
            self._try("community images", IMAGES, {**_IMAGE_PAGE, "visibility": "community"}),
        )
        named = {each["id"] for each in listed}
        entries = (
            _entry(each, min_disk=each.get("min_disk"), min_ram=each.get("min_ram"), hidden=each["id"] not in named)
            for each in (*listed, *hidden, *community)
            # An administrator's list has other projects' private images too.
            if each["status"] == "active" and (each["visibility"] != "private" or self._owns(each))
        )
        return {"images": _in_order(entries)}

    async def flavors(self) -> Json:
        entries = (
            _entry(
                each,
                **{key: each.get(key) for key in ("vcpus", "ram", "disk", "swap")},
                ephemeral=each.get("OS-FLV-EXT-DATA:ephemeral"),
            )
            for each in await self._list(FLAVORS, PRIVATE_TOO)
        )
        return {"flavors": _in_order(entries)}

    async def networking(self) -> Json:
        listed, all_subnets = await asyncio.gather(self._list(NETWORKS), self._list(SUBNETS))
        subnets, networks = {each["id"]: each for each in all_subnets}, []
        for each in listed:
            flags = {"external": each.get("router:external"), "shared": each.get("shared")}
            if self._owns(each) or any(flags.values()):
                entry = _entry(each, **flags, owned=self._owns(each) and any(flags.values()))
                entry |= {} if each.get("port_security_enabled", True) else {"port_security_enabled": False}
                # Older clouds show a member only the ids of an external network's subnets.
                entry["subnets"] = _in_order(_subnet(subnets.get(id, {"id": id})) for id in each["subnets"])
                networks.append(entry)
        return {"networks": _in_order(networks), "routers": await self._routers(networks)}

    async def _routers(self, networks: list[Json]) -> list[Json]:
        routers, ports = await asyncio.gather(
            self._try("routers", ROUTERS, {"project_id": self._project_id}),
            self._try("routers' interfaces", PORTS, {"device_owner": _INTERFACE_OWNERS}),
        )
        external = {each["id"] for each in networks if each.get("external")}
        gateways = {id: text for id, text in _references(networks).items() if id in external}
        subnets = _references(subnet for each in networks for subnet in each["subnets"])
        attached: dict[str, set[str]] = defaultdict(set)
        for port in ports:
            ids = (each["subnet_id"] for each in port["fixed_ips"])
            attached[port["device_id"]] |= {subnets[id] for id in ids if id in subnets}
        entries = []
        for each in routers:
            gateway = gateways.get((each.get("external_gateway_info") or {}).get("network_id", ""))
            entries.append(_entry(each, gateway=gateway, subnets=sorted(attached[each["id"]])))
        return _in_order(entries)

    async def others(self) -> Json:
        groups, keys, types, compute, volume, network = await asyncio.gather(
            self._try("security groups", SECURITY_GROUPS),
            self._try("key pairs", KEY_PAIRS),
            self._try("volume types", _VOLUME_TYPES, PRIVATE_TOO),
            self._try("availability zones", _COMPUTE_ZONES),
            self._try("volume zones", _VOLUME_ZONES),
            self._try("network zones", _NETWORK_ZONES),
        )
        # Another project's `default` may be shared with this one, but the name means the project's own.
        usable = (each for each in groups if self._owns(each) or (each.get("shared") and each["name"] != "default"))
        return {
            "security_groups": _in_order(map(_entry, usable)),
            "key_pairs": sorted({each["name"] for each in keys}),
            "volume_types": _in_order(
                _entry(each, multiattach=(each.get("extra_specs") or {}).get("multiattach") == "<is> True")
                for each in types
            ),
            "availability_zones": sorted({each["zoneName"] for each in compute if each["zoneState"]["available"]}),
            "volume_zones": sorted({each["zoneName"] for each in volume if each["zoneState"]["available"]}),
            "network_zones": sorted({each["name"] for each in network if each["state"] == "available"}),
        }
