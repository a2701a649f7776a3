"""Ports."""

from collections.abc import Collection as Names
from collections.abc import Iterable, Sequence

from calor.cloud.collection import FLOATING_IPS, NETWORKS, PORTS, SECURITY_GROUPS, SERVERS, SUBNETS, Document
from calor.cloud.errors import CloudError, NotFound
from calor.cloud.names import NameLookup
from calor.resources import halted_servers
from calor.resources.neutron import listing, port_drift, users
from calor.resources.neutron.addresses import address_claims, address_requests, is_automatic, match_existing, plain_mac
from calor.resources.neutron.base import NeutronType, conflicts, guarantees_of, only_adds, subnets_of
from calor.resources.neutron.bindings import floating_addresses, has_pending_rebinds, rebind, unbind_temporarily
from calor.resources.neutron.port_drift import port_notes
from calor.resources.neutron.port_schema import ATTRIBUTES, EXTRA_PROPERTIES, PROPERTIES
from calor.resources.neutron.usage import CountsForOwner
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value, is_known
from calor.types.contract import Claim, Failure, Instance, Key, Peer, Wait
from calor.types.dependents import UsedBy
from calor.types.differences import needs_update
from calor.types.importer import ById, Existing
from calor.types.listing import Listing
from calor.types.notes import scratch_as
from calor.types.rest import RestScratch
from calor.types.schema import IN_PLACE, Effect

__all__ = ["EXTRA_PROPERTIES", "Port", "extra_fields", "merged_fields"]

# How long to wait while Nova refuses or ignores a detach, before unbinding the port directly in Neutron.
_REFUSAL_PATIENCE_S = 45
_DETACH_PATIENCE_S = 300
_ADDRESSING = {"fixed_ips", "no_fixed_ips"}
_SET_BY_DEVICE = ("device_id", "device_owner", "dns_name")


class _Scratch(RestScratch, total=False):
    detaching: bool  # Nova has been asked to detach the port.


_scratch = scratch_as(_Scratch)


def nameless_on(device_id: str) -> tuple[str, str]:
    """For `Dependent.if_noted`: the port was imported without a name while it was on this device."""
    return "nameless_on", device_id


def extra_fields(props: Json) -> Json:
    """Neutron's request fields for those of EXTRA_PROPERTIES that are given."""
    fields = {prop.sent_as or name: props.get(name) for name, prop in EXTRA_PROPERTIES.items() if prop.sent_as != ""}
    if props.get("no_fixed_ips"):
        fields["fixed_ips"] = []
    fields |= props.get("value_specs") or {}
    return {field: value for field, value in fields.items() if value is not None}


def merged_fields(wanted: Document, found: Document, old: Json) -> Document:
    """The fields of an update that must take the port's present values into account. `old` has the old properties."""
    fields: Document = {}
    if "extra_dhcp_opts" in wanted:  # Neutron merges these, and drops one only when its value is null.
        stated = {(each.get("opt_name"), int(each.get("ip_version", 4))) for each in wanted["extra_dhcp_opts"]}
        held = found.get("extra_dhcp_opts", ())
        dropped = [each for each in held if (each["opt_name"], each.get("ip_version", 4)) not in stated]
        fields["extra_dhcp_opts"] = [*wanted["extra_dhcp_opts"], *(each | {"opt_value": None} for each in dropped)]
    # Nova adds its own entries to `binding:profile`, so keep those that the template did not set.
    if isinstance(wanted.get("binding:profile"), dict):
        ours = old.get("value_specs", {}).get("binding:profile") or {}
        theirs = {key: value for key, value in (found.get("binding:profile") or {}).items() if key not in ours}
        merged = theirs | wanted["binding:profile"]
        fields["binding:profile"] = {key: value for key, value in merged.items() if value is not None}
    return fields


def _readdresses(obj: Instance) -> bool:
    return needs_update(obj, "fixed_ips") or "no_fixed_ips" in obj.changed


async def _take_over(existing: "Existing[Port]") -> None:
    """Record the server of an unnamed port. Nova's own ports have no name, and it deletes them with their server."""
    obj = existing.obj
    found = await PORTS.get(obj.cloud, obj.id or "")
    # Such a port would go with its router or floating IP, and no safeguard of this resource could prevent that.
    is_imported = existing.stated is not None and "device_owner" not in existing.stated
    if found and is_imported and (owner := found["device_owner"]) in users.NEUTRONS_OWN:
        raise Failure(f"Neutron itself adds and removes that port, whose device_owner is {owner}")
    if found and found["device_id"] and not found["name"]:
        port_notes(obj)["nameless_on"] = found["device_id"]


class Port(NeutronType):
    """A connection to a network, with its addresses and filters, that a server or a router can use."""

    name = "OS::Neutron::Port"
    deletes_in_use = True
    api = PORTS
    lookup = NameLookup("neutron.port", api)
    quota = CountsForOwner("port")
    dependents = UsedBy(users.of_ports)
    busy_statuses = ("BUILD",)
    uncompared = ("allowed_address_pairs",)  # `port_drift` compares these instead.
    properties = PROPERTIES
    attributes = ATTRIBUTES
    importer = ById(_take_over, listing=Listing(listing.ports, 80))

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        yield from conflicts(props, ("fixed_ips", "no_fixed_ips"))

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        before, after = old.get(name), new.get(name)
        if name == "mac_address" and isinstance(before, str) and isinstance(after, str):
            return None if plain_mac(before) == plain_mac(after) else super().effect(name, old, new)
        if name == "fixed_ips" and not before and after in (None, []):
            return None
        if name in ("security_groups", "fixed_ips") and before and only_adds(before, after):
            return IN_PLACE
        return super().effect(name, old, new)

    def always_replaces(self, props: Json) -> bool:
        return bool(props.get("replacement_policy") == "REPLACE_ALWAYS")

    placed_by = "fixed_ips"

    def places(self, placement: Value) -> Iterable[str]:
        return [entry["subnet_id"] for entry in placement]

    def claims(self, props: Json) -> Iterable[Claim]:
        yield from address_claims(props.get("fixed_ips"), props["network"], "fixed_ips")
        if isinstance(props.get("mac_address"), str):
            mac = plain_mac(props["mac_address"])
            # Only an administrator may change a port's MAC, so the old port must be deleted to free it.
            yield Claim(("mac", mac, props["network"]), "mac_address", f"MAC address {mac}", lendable=False)

    def may_have_let_go(self, peer: Peer) -> bool:
        # An interrupted update cannot leave the port itself half changed, but it can leave floating IPs unbound.
        return has_pending_rebinds(peer)

    def awaits(self, props: Json) -> Iterable[Key]:
        return [subnets_of(props["network"]), guarantees_of(props.get("qos_policy"))]

    def predict(self, props: Json) -> Json:
        certain = {"network_id": props["network"], **super().predict(props)}
        stated = ("admin_state_up", "port_security_enabled")
        return certain | {name: props[name] for name in stated if name in props and is_known(props[name])}

    def request(self, obj: Instance) -> Document:
        requests = address_requests(obj.props.get("fixed_ips", ()))
        return super().request(obj) | ({"fixed_ips": requests} if requests else {}) | extra_fields(obj.props)

    async def changes(self, obj: Instance, found: Document) -> Document:
        wanted = await super().changes(obj, found)
        if found["device_owner"].startswith(("compute:", "network:")):
            for name in ("device_id", "device_owner"):
                # If Nova or a router set this field, rather than the template, do not clear it.
                if wanted.get(name) == "" and found[name] != obj.old.get(name):
                    del wanted[name]
        return wanted | merged_fields(wanted, found, obj.old) | await self._security(obj, found)

    async def _security(self, obj: Instance, found: Document) -> Document:
        """The fields that reset unset security properties to what a new port would get."""
        fields: Document = {}
        was_secured = is_secured = found.get("port_security_enabled", True)
        if "port_security_enabled" in obj.changed and "port_security_enabled" in found:
            network = await NETWORKS.get(obj.cloud, found["network_id"]) or {}
            is_secured = obj.props.get("port_security_enabled", network.get("port_security_enabled", True))
            fields["port_security_enabled"] = is_secured
        if "security_groups" not in obj.props and ("security_groups" in obj.changed or is_secured != was_secured):
            query = {"name": "default", "project_id": found["project_id"]}
            groups = await SECURITY_GROUPS.list(obj.cloud, query) if is_secured else []
            fields["security_groups"] = [group["id"] for group in groups]
        return fields

    async def _wanted_addresses(self, obj: Instance, found: Document) -> list[Json]:
        if obj.props["no_fixed_ips"]:
            return []
        if not _ADDRESSING & set(obj.changed) and (former := await port_drift.former_addresses(obj)):
            return former
        # If several addresses match, prefer the one that calor set over one that was added manually.
        own_first = sorted(found["fixed_ips"], key=lambda entry: entry not in port_notes(obj).get("addresses", ()))
        if requests := address_requests(obj.props.get("fixed_ips", ())):
            return match_existing(requests, own_first)
        # Like a new port, take one address of each IP version, but prefer subnets that the port is already on.
        subnets = await SUBNETS.list(obj.cloud, {"network_id": found["network_id"]})
        held = {entry["subnet_id"] for entry in found["fixed_ips"]}
        chosen = [subnet for subnet in subnets if is_automatic(subnet)]
        for version in (4, 6):
            candidates = [each for each in subnets if each["ip_version"] == version and not is_automatic(each)]
            chosen += sorted(candidates, key=lambda subnet: subnet["id"] not in held)[:1]
        return match_existing([{"subnet_id": subnet["id"]} for subnet in chosen], own_first)

    async def _readdress(self, obj: Instance, found: Document, requests: list[Json]) -> Wait | None:
        if len(requests) == len(found["fixed_ips"]) and all(entry in requests for entry in found["fixed_ips"]):
            return None
        if found["device_owner"] in users.INTERFACE_OWNERS:
            advice = "remove the port and its RouterInterface in one update, and add them again in the next"
            raise Failure(f"Port {found['id']} is on a router, so Neutron will not take an address from it: {advice}")
        kept = {request.get("ip_address") for request in requests}
        bound = await FLOATING_IPS.list(obj.cloud, {"port_id": found["id"]})
        if waiting := await unbind_temporarily(obj, [each for each in bound if each["fixed_ip_address"] not in kept]):
            return waiting
        await self.send(obj, found, {"fixed_ips": requests})
        return None

    async def complete(self, obj: Instance, found: Document, names: Names[str]) -> Wait | None:
        is_new = not obj.changed and not _scratch(obj).get("sent")
        if is_new or _readdresses(obj):
            port_notes(obj)["addresses"] = found["fixed_ips"]
        if is_new or "port_security_enabled" in names:
            port_notes(obj).pop("unsecured", None)
            if found.get("port_security_enabled") is False:
                port_notes(obj)["unsecured"] = True
        return await super().complete(obj, found, names)

    def rewrites(self, changed: Names[str], props: Json) -> Names[str]:
        return [*changed, "fixed_ips"] if "no_fixed_ips" in changed else changed

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted = await super().compare(obj, found)
        if found["device_owner"].startswith(("compute:", "network:")):  # Nova or a router has set these.
            drifted = {name: real for name, real in drifted.items() if name not in _SET_BY_DEVICE}
        drifted |= port_drift.pairs(obj.props, found) | await port_drift.security(obj, found)
        return drifted | await port_drift.addresses(obj, found)

    async def mismatches(self, obj: Instance) -> Json:
        found = await super().mismatches(obj)
        if "mac_address" in found and found["mac_address"] == plain_mac(obj.props["mac_address"]):
            del found["mac_address"]
        return found

    async def update(self, obj: Instance) -> Wait | None:
        if _readdresses(obj):
            found = await self.existing(obj)
            if waiting := await self._readdress(obj, found, await self._wanted_addresses(obj, found)):
                return waiting
        return await super().update(obj) or await rebind(obj)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        found = await self.fetch(obj)
        if found is None:
            return None
        others = [entry for entry in found["fixed_ips"] if entry["ip_address"] != claim.key[1]]
        return await self._readdress(obj, found, others)

    async def delete(self, obj: Instance) -> Wait | None:
        found = await self.fetch(obj)
        if found is None:
            return None
        if found["device_owner"].startswith("compute:"):
            if found["device_id"] and await self._is_detaching(obj, found):
                return Wait(f"detaching from server {found['device_id']}")
            await self.send(obj, found, {"device_id": "", "device_owner": ""})
        return await super().delete(obj)

    async def _is_detaching(self, obj: Instance, found: Document) -> bool:
        """Ask Nova to detach the port, since only an administrator may delete an attached one.

        Returns whether to keep waiting for the detach.
        """
        if _scratch(obj).get("detaching"):
            return obj.elapsed_s < _DETACH_PATIENCE_S
        try:
            await obj.cloud.call("compute", "DELETE", f"{SERVERS.url(found['device_id'])}/os-interface/{found['id']}")
        except NotFound:
            return False
        except CloudError as error:
            if error.status != 409:
                raise
            server = await SERVERS.get(obj.cloud, found["device_id"])
            if server and halted_servers.is_in(server, (halted_servers.OFFLOADED,)):
                return False  # No guest is running, so it is safe to unbind the port directly in Neutron.
            if server and halted_servers.is_in(server, halted_servers.FOR_PORTS):
                raise halted_servers.blocked(server, f"give up port {found['id']}") from None
            return obj.elapsed_s < _REFUSAL_PATIENCE_S
        _scratch(obj)["detaching"] = True
        return True

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        found = await self.fetch(obj)
        if found is None:
            return {}
        values = {**found, "show": found}
        if "network" in names:
            values["network"] = await NETWORKS.get(obj.cloud, found["network_id"])
        if "subnets" in names:
            values["subnets"] = [await SUBNETS.get(obj.cloud, entry["subnet_id"]) for entry in found["fixed_ips"]]
        return {name: values.get(name) for name in names}

    async def read_addresses(self, obj: Instance) -> Sequence[tuple[str, str]]:
        fixed = [("Fixed IP", each["ip_address"]) for each in (await self.existing(obj))["fixed_ips"]]
        return [*await floating_addresses(obj.cloud, obj.id), *fixed]
