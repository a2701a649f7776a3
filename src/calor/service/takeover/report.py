"""The report of a takeover: the resources, the caveats, and how to remove the stack from Heat afterwards."""

from __future__ import annotations

import copy
from collections.abc import Iterator

from calor.model import format_address
from calor.resources.heat.scaling import ScalingGroup
from calor.service.takeover.facts import Catalog, importer_of
from calor.service.takeover.source import HeatStack, Resource
from calor.template.redaction import redact
from calor.template.values import MASK, Json, Secret, secret_texts
from calor.template.versions import HOT
from calor.types.contract import Reachability
from calor.types.importer import GUESTS, Caveat

# These caveats come first in the report. The others follow in order of their codes.
_FIRST = ("guests", "deployments", "swift", "alarms")


def resource_rows(original: HeatStack, secrets: Json, catalog: Catalog) -> list[Json]:
    """List the resources. An id is masked if it contains a secret, as a key pair's name can."""
    facts = [each.facts.get(name) for each in original.root for name in importer_of(each, catalog).secret_facts]
    hidden = list(secret_texts(Secret([secrets, facts])))

    def shown(resource: Resource) -> str | None:
        id, is_credential = resource.id, not importer_of(resource, catalog).keeps_id
        return MASK if id and (is_credential or "Signature=" in id or redact(id, hidden) != id) else id

    return [
        {
            "address": format_address(each.address),
            "type": each.type,
            "physical_id": shown(each),
            "nested": bool(each.nested),
        }
        for each in sorted(original.root, key=lambda each: each.address)
    ]


def _caveats_of(resource: Resource, catalog: Catalog) -> Iterator[Caveat]:
    found, importer = catalog.get(resource.implementation), importer_of(resource, catalog)
    if found and importer.warns_of_guests and (found.takes_signals or found.reachability({}) > Reachability.NEVER):
        yield GUESTS
    yield from (each for each in importer.caveats if each.if_fact is None or resource.facts.get(each.if_fact))


def caveats(original: HeatStack, catalog: Catalog) -> Iterator[Json]:
    addresses: dict[tuple[str, str], set[str]] = {}
    for resource in original.root:
        for caveat in _caveats_of(resource, catalog):
            addresses.setdefault((caveat.code, caveat.message), set()).add(format_address(resource.address))
    ranks = {code: rank for rank, code in enumerate(_FIRST)}
    for code, message in sorted(addresses, key=lambda each: (ranks.get(each[0], len(ranks)), each)):
        yield {"code": code, "message": message, "addresses": sorted(addresses[code, message])}
    if original.snapshots:
        message = "The stack's snapshots stay in Heat, which deletes their images and backups along with the stack."
        yield {"code": "snapshots", "message": message, "addresses": []}
    if any(each.get("type") != "webhook" for each in original.environment.get("event_sinks") or ()):
        yield {"code": "event-sinks", "message": "Event sinks other than webhooks are dropped.", "addresses": []}


def disagreements(original: HeatStack, held: Json, catalog: Catalog) -> list[str]:
    """Return the addresses at which Heat's stack differs from calor's. `held` comes from `Backend.show`."""
    ours = {each["address"]: each["physical_id"] for each in held["resources"] if each["current"]}
    theirs = {
        format_address(each.address): each.id if importer_of(each, catalog).keeps_id else None for each in original.root
    }
    both = ours.keys() & theirs.keys()
    other_ids = {name for name in both if theirs[name] and ours[name] not in (theirs[name], MASK)}
    return sorted(ours.keys() ^ theirs.keys() | other_ids)


def _is_scaled(resource: Resource, catalog: Catalog) -> bool:
    return isinstance(catalog.get(resource.implementation), ScalingGroup)


def heat_removal_steps(original: HeatStack, catalog: Catalog) -> Json:
    name = original.root.name
    apart = [each.nested.name for each in original.root if each.nested and each.nested.is_apart]
    return {
        "abandon": [f"openstack stack abandon {each}" for each in (name, *apart)],
        "retain": [
            f"calor adopt {name} --write-retaining retaining.json",
            f"openstack stack update --wait --existing -t retaining.json {name}",
            f"openstack stack delete --wait {name}",
        ],
        # The "retain" commands update the stack in Heat, which resets each scaling group to its desired capacity. The
        # template that calor writes prevents that only in the root stack, so list the nested groups.
        "resized_by_retain": [
            format_address(each.address) for each in original.root if each.address[1:] and _is_scaled(each, catalog)
        ],
    }


def retaining_template(original: HeatStack, catalog: Catalog) -> Json:
    """Return Heat's template with every resource retained, so that deleting the stack in Heat keeps the objects."""
    template = copy.deepcopy(original.template)
    is_hot = HOT in template
    section, policy, properties = (
        ("resources", "deletion_policy", "properties") if is_hot else ("Resources", "DeletionPolicy", "Properties")
    )
    scaled = {each.address[0] for each in original.root.resources if _is_scaled(each, catalog)}
    for name, definition in (template.get(section) or {}).items():
        definition[policy] = "Retain"
        # Without a desired capacity, Heat's update leaves a group at its current size.
        if name in scaled:
            for key in ("desired_capacity", "DesiredCapacity"):
                definition.get(properties, {}).pop(key, None)
    return template
