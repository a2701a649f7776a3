"""What a takeover carries, what it cannot, and how Heat lets go afterwards."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping

from calor.model import format_address
from calor.resources.heat.scaling import ScalingGroup
from calor.resources.software.deployments import SoftwareDeployment
from calor.service.takeover.source import Original, Resource
from calor.template.redaction import redact
from calor.template.values import MASK, Json, Secret, secret_texts
from calor.template.versions import HOT
from calor.types.contract import Reachability, ResourceType

Catalog = Mapping[str, ResourceType]

# These get a new id, since theirs is part of a credential.
_RENEWED = ("AWS::IAM::User", "AWS::IAM::AccessKey")
_GUESTS = (
    "Whoever uses these holds Heat's addresses and credentials, and calor will not hear from them. "
    "calor issues its own: replace each guest, or give it the new ones."
)
_DEPLOYMENTS = (
    "These keep their outputs and are not run again. One that runs at a later update or deletion "
    "waits until its server's agent polls calor."
)
_SWIFT = "Heat's containers for these stay in Swift. calor does not read, write or delete them; replace the resources."
_ALARMS = "These call Heat until the next `calor up --existing`, whose plan shows their new addresses."
_ROUTE_TABLES = "calor does not know which VPC these belong to, so a gateway that is attached later leaves them out."


def resource_rows(original: Original, secrets: Json) -> list[Json]:
    """An id may be made from a secret, as a key pair's name can be."""
    hidden = list(secret_texts(Secret([secrets, [each.facts.get("value") for each in original.root]])))

    def shown(resource: Resource) -> str | None:
        id = resource.id
        is_secret = id and (resource.implementation in _RENEWED or "Signature=" in id or redact(id, hidden) != id)
        return MASK if is_secret else id

    return [
        {
            "address": format_address(each.address),
            "type": each.type,
            "physical_id": shown(each),
            "nested": bool(each.nested),
        }
        for each in sorted(original.root, key=lambda each: each.address)
    ]


def caveats(original: Original, catalog: Catalog) -> Iterator[Json]:
    def is_for_guests(resource: Resource) -> bool:
        found = catalog.get(resource.implementation)
        if found is None or isinstance(found, SoftwareDeployment):
            return False
        return bool(resource.facts.get("polls")) or found.takes_signals or found.reachability({}) > Reachability.NEVER

    tests: list[tuple[str, str, Callable[[Resource], object]]] = [
        ("guests", _GUESTS, is_for_guests),
        ("deployments", _DEPLOYMENTS, lambda each: isinstance(catalog.get(each.implementation), SoftwareDeployment)),
        ("swift", _SWIFT, lambda each: each.facts.get("temp_url") or each.facts.get("endpoint")),
        ("alarms", _ALARMS, lambda each: each.facts.get("stale")),
        ("route-tables", _ROUTE_TABLES, lambda each: each.implementation == "AWS::EC2::RouteTable"),
    ]
    for code, message, applies in tests:
        if addresses := sorted(format_address(each.address) for each in original.root if applies(each)):
            yield {"code": code, "message": message, "addresses": addresses}
    if original.snapshots:
        message = "The stack's snapshots stay in Heat, which deletes their images and backups along with the stack."
        yield {"code": "snapshots", "message": message, "addresses": []}
    if any(each.get("type") != "webhook" for each in original.environment.get("event_sinks") or ()):
        yield {"code": "event-sinks", "message": "Event sinks other than webhooks are dropped.", "addresses": []}


def disagreements(original: Original, held: Json) -> list[str]:
    """The resources that are not the same in Heat as in `held`, which is what `Backend.show` gives."""
    ours = {each["address"]: each["physical_id"] for each in held["resources"] if each["current"]}
    theirs = {
        format_address(each.address): None if each.implementation in _RENEWED else each.id for each in original.root
    }
    both = ours.keys() & theirs.keys()
    other_ids = {name for name in both if theirs[name] and ours[name] not in (theirs[name], MASK)}
    return sorted(ours.keys() ^ theirs.keys() | other_ids)


def _is_scaled(resource: Resource, catalog: Catalog) -> bool:
    return isinstance(catalog.get(resource.implementation), ScalingGroup)


def letting_go(original: Original, catalog: Catalog) -> Json:
    name = original.root.name
    apart = [each.nested.name for each in original.root if each.nested and each.nested.is_apart]
    return {
        "abandon": [f"openstack stack abandon {each}" for each in (name, *apart)],
        "retain": [
            f"calor adopt {name} --write-retaining retaining.json",
            f"openstack stack update --wait --existing -t retaining.json {name}",
            f"openstack stack delete --wait {name}",
        ],
        # Heat's update puts these back to their desired capacity, and the root's template has no say in that.
        "resized_by_retain": [
            format_address(each.address) for each in original.root if each.address[1:] and _is_scaled(each, catalog)
        ],
    }


def retaining_template(original: Original, catalog: Catalog) -> Json:
    """Heat's template, changed so that an update to it touches no object, and a deletion then leaves them all."""
    template = copy.deepcopy(original.template)
    is_hot = HOT in template
    section, policy, properties = (
        ("resources", "deletion_policy", "properties") if is_hot else ("Resources", "DeletionPolicy", "Properties")
    )
    scaled = {each.address[0] for each in original.root.resources if _is_scaled(each, catalog)}
    for name, definition in (template.get(section) or {}).items():
        definition[policy] = "Retain"
        # Without one, Heat leaves a group at its present size.
        for key in ("desired_capacity", "DesiredCapacity") if name in scaled else ():
            definition.get(properties, {}).pop(key, None)
    return template
