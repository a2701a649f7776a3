"""Sharing Neutron's objects with other projects."""

from collections.abc import Iterable
from typing import TypedDict

from calor.cloud.collection import Document, neutron
from calor.resources.catalog import installed
from calor.resources.neutron import base
from calor.resources.neutron.base import subnets_of
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Failure, Instance, Key, Wait
from calor.types.dependents import NO_DEPENDENTS, ReferredBy, Standing
from calor.types.importer import ById
from calor.types.listing import only_reported
from calor.types.notes import data_as
from calor.types.rest import RestType
from calor.types.schema import INTERRUPTS, SHOW, Prop
from calor.types.users import Consequence

RBAC_POLICIES = neutron("rbac_policies", singular="rbac_policy")
# Neutron deletes an object's RBAC policies with it.
SHARES = ReferredBy(RBAC_POLICIES, "object_id", Consequence.DESTROYED, "RBAC policy", Standing.PART)

_EXTERNAL = "access_as_external"
_KINDS = ["network", "qos_policy", "security_group", "address_scope", "subnetpool"]


class _Notes(TypedDict, total=False):
    object_id: str  # looked up once, if the template gives a name


_notes = data_as(_Notes)


class RBACPolicy(RestType):
    """Lets another project use a network, QoS policy, security group, address scope or subnet pool.

    A name in `object_id` is looked up when the policy is made, and not in the plan.
    """

    name = "OS::Neutron::RBACPolicy"
    service = "network"
    api = RBAC_POLICIES
    importer = ById(listing=only_reported("a copy would be shared with the same projects"))
    quota = CountsForOwner("rbac_policy")
    dependents = NO_DEPENDENTS
    found_by = ("object_type", "object_id", "action", "target_tenant")
    filters = ("object_type", "object_id")
    properties = {
        "object_type": Prop("string", "The kind of object.", required=True, constraints=[AllowedValues(_KINDS)]),
        "object_id": Prop("string", "The object's name or id.", required=True),
        "action": Prop(
            "string",
            "What the project may do: use the object, or use a network as an external one.",
            required=True,
            constraints=[AllowedValues(["access_as_shared", _EXTERNAL])],
        ),
        "target_tenant": Prop("string", "The id of the project, or `*` for all.", required=True, change=INTERRUPTS),
        "tenant_id": base.TENANT_ID,
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        kind = props["object_type"]
        if props["action"] == _EXTERNAL and isinstance(kind, str) and kind != "network":
            message = f'Invalid action "{_EXTERNAL}" for object type {kind}'
            yield Invalid("bad-value", message, "action", hint="only a network can be external")

    def claims(self, props: Json) -> Iterable[Claim]:
        key = ("rbac", *(props[name] for name in self.found_by))
        return [Claim(key, "target_tenant", "the same grant", lendable=False)]

    def offers(self, props: Json) -> Iterable[Key]:
        # This policy makes the network external, which router gateways and floating IPs on it need. They already wait
        # for the network's `subnets_of` key, so offering that key makes them wait for the policy too.
        return [subnets_of(props["object_id"])] if props["action"] == _EXTERNAL else []

    def request(self, obj: Instance) -> Document:
        return super().request(obj) | {"object_id": _notes(obj)["object_id"]}

    async def create(self, obj: Instance) -> Wait | None:
        if "object_id" not in _notes(obj):
            kind, given = obj.props["object_type"], obj.props["object_id"]
            ids = (await installed().look_up(obj.cloud, f"neutron.{kind}", given)).ids
            if len(ids) != 1:
                raise Failure(f"The {kind} ({given}) " + ("is ambiguous: use an id" if ids else "could not be found"))
            _notes(obj)["object_id"] = ids[0]
        return await super().create(obj)
