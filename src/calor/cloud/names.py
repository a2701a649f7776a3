"""Finding the object that a name or an id means."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from calor.cloud import collection as apis
from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document, keystone, neutron, octavia
from calor.cloud.errors import CloudError, NotFound, Unavailable, UnknownUrl

_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")
# The first domain is `default`, and users from a directory have longer ids.
_KEYSTONE_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_IN_DOMAIN = re.compile(r"(.+)\{([^{}]+)\}", re.DOTALL)
_HAVE_DOMAINS = ("keystone.group", "keystone.project", "keystone.role", "keystone.user")
# Without it, an administrator's list leaves out the private ones.
_PRIVATE_TOO = {"is_public": "None"}


@dataclass(frozen=True)
class Kind:
    label: str
    api: Collection
    name_filter: Literal["exact", "regex", "none"] = "exact"
    # Stored in place of the id, where the API that uses the object takes only names.
    key: str = "id"
    query: Mapping[str, str] = field(default_factory=dict)


def _cinder(label: str, plural: str, path: str, name_filter: Literal["exact", "none"] = "exact") -> Kind:
    return Kind(label, Collection("block-storage", path, plural[:-1], plural), name_filter)


KINDS = {
    "glance.image": Kind("Image", apis.IMAGES),
    "nova.flavor": Kind("Flavor", apis.FLAVORS, "none", query=_PRIVATE_TOO),
    "nova.keypair": Kind("Key", apis.KEY_PAIRS, "none", key="name"),
    "nova.server": Kind("Server", replace(apis.SERVERS, listing=""), "regex"),
    "nova.network": Kind("Network", apis.NETWORKS),
    "nova.host": Kind(
        "Host", Collection("compute", "/os-services", "service", "services"), "none", "host", {"binary": "nova-compute"}
    ),
    "neutron.network": Kind("Network", apis.NETWORKS),
    "neutron.subnet": Kind("Subnet", apis.SUBNETS),
    "neutron.port": Kind("Port", apis.PORTS),
    "neutron.router": Kind("Router", apis.ROUTERS),
    "neutron.security_group": Kind("Security group", apis.SECURITY_GROUPS),
    "neutron.subnetpool": Kind("Subnet pool", neutron("subnetpools")),
    "neutron.segment": Kind("Segment", neutron("segments")),
    "neutron.address_scope": Kind("Address scope", neutron("address_scopes")),
    "neutron.qos_policy": Kind("QoS policy", neutron("policies", "/qos/policies", "policy")),
    "cinder.volume": _cinder("Volume", "volumes", "/volumes"),
    "cinder.snapshot": _cinder("Volume snapshot", "snapshots", "/snapshots"),
    "cinder.backup": _cinder("Volume backup", "backups", "/backups"),
    "cinder.vtype": replace(_cinder("Volume type", "volume_types", "/types", "none"), query=_PRIVATE_TOO),
    "cinder.qos_specs": Kind("QoS specs", Collection("block-storage", "/qos-specs", "qos_specs", "qos_specs"), "none"),
    **{
        f"keystone.{kind}": Kind(kind.title(), keystone(kind))
        for kind in ("domain", "group", "project", "role", "service", "user")
    },
    "keystone.region": Kind("Region", keystone("region"), "none"),
    "octavia.loadbalancer": Kind("Load balancer", octavia("loadbalancer")),
    "octavia.listener": Kind("Listener", octavia("listener")),
    "octavia.pool": Kind("Pool", octavia("pool")),
    "octavia.l7policy": Kind("L7 policy", octavia("l7policy", "l7policies")),
    "octavia.flavor": Kind("Flavor", octavia("flavor")),
    "octavia.flavorprofile": Kind("Flavor profile", octavia("flavorprofile")),
    "octavia.availabilityzone": Kind(
        "Availability zone", replace(octavia("availability_zone"), id_key="name"), key="name"
    ),
    "octavia.availabilityzoneprofile": Kind("Availability zone profile", octavia("availability_zone_profile")),
    "designate.zone": Kind("Zone", apis.ZONES),
    "barbican.secret": Kind("Secret", apis.SECRETS, key="secret_ref"),
    "barbican.container": Kind("Container", apis.SECRET_CONTAINERS, key="container_ref"),
}


@dataclass(frozen=True)
class Lookup:
    """The ids that a name may mean, and, when there are none, the names that exist."""

    ids: tuple[str, ...]
    others: tuple[str, ...] = ()


async def look_up(cloud: Cloud, kind_name: str, name: str) -> Lookup:
    if kind_name not in KINDS:
        raise Unavailable(f"calor cannot look up a {kind_name}")
    kind = KINDS[kind_name]
    session = await cloud.session()
    if kind_name == "keystone.user" and name in (session.user_name, session.user_id):
        return Lookup((session.user_id,))  # A member may not list users.
    if kind_name == "keystone.project" and name == session.project_id:
        return Lookup((name,))
    within: dict[str, str] = {}
    if kind_name in _HAVE_DOMAINS and (parts := _IN_DOMAIN.fullmatch(name)):
        name, domains = parts[1], (await look_up(cloud, "keystone.domain", parts[2])).ids
        if not domains:
            return Lookup(())
        within = {"domain_id": domains[0]}
    with suppress(UnknownUrl):  # No URL can hold that text, or the service lacks the extension.
        if (found := await _by_id(cloud, kind, name)) and within.items() <= found.items():
            return Lookup((str(found[kind.key]),))
    filters = {"exact": {"name": name}, "regex": {"name": f"^{re.escape(name)}$"}, "none": {}}[kind.name_filter]
    if kind.api is apis.IMAGES and ":" in name:
        filters = {"name": f"eq:{name}"}  # Glance reads what precedes a colon as an operator.
    try:
        listed = await kind.api.list(cloud, {**kind.query, **filters, **within})
    except (NotFound, UnknownUrl):  # The service lacks that extension.
        return Lookup(())
    except CloudError as error:
        if kind_name != "keystone.project" or error.status != 403:
            raise
        # A member may list only the projects that they have a role on.
        mine = await replace(kind.api, path="/auth/projects").list(cloud)
        listed = [item for item in mine if within.items() <= item.items() and name in (item["id"], item["name"])]
        if not listed:
            raise
    matches = [item for item in listed if str(item.get(kind.key)) == name]
    matches = matches or [item for item in listed if item.get("name") == name]
    # An administrator sees every project's `default` security group, and means their own.
    matches = [item for item in matches if item.get("project_id") == session.project_id] or matches
    if matches:
        return Lookup(tuple(str(item[kind.key]) for item in matches))
    if filters:
        try:
            page = await cloud.call(kind.api.service, "GET", kind.api.path, query={"limit": 200, **within})
            listed = page[kind.api.plural]
        except CloudError:
            listed = []
    # Hosts and regions have no names but their keys.
    return Lookup((), tuple(filter(None, (item.get("name", item.get(kind.key)) for item in listed))))


async def _by_id(cloud: Cloud, kind: Kind, text: str) -> Document | None:
    if _ID.fullmatch(kind.api.url(text).rpartition("/")[2]):
        return await kind.api.get(cloud, text)
    if kind.api.service != "identity" or not _KEYSTONE_ID.fullmatch(text):
        return None
    try:
        return await kind.api.get(cloud, text)
    except CloudError as error:
        if error.status != 403:  # What a member gets for a text that is no id.
            raise
        return None


async def availability_zones(cloud: Cloud) -> list[str]:
    reply = await cloud.call("compute", "GET", "/os-availability-zone")
    return [zone["zoneName"] for zone in reply["availabilityZoneInfo"]]
