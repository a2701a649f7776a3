"""What Neutron's objects have in common: `value_specs`, tags, and updates that send only what differs."""

from collections.abc import Collection as Names
from collections.abc import Iterable, Mapping
from typing import TypedDict

from calor.cloud.collection import Document
from calor.cloud.features import Extension
from calor.resources.neutron.marks import set_tags, users_tags
from calor.template.constraints import Custom
from calor.template.diagnostics import Invalid, exclusive
from calor.template.values import Json, Value, is_known, same
from calor.types.contract import SELF, Instance, Key, Wait
from calor.types.differences import differ, with_foreign
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST, RestType, rest_scratch
from calor.types.schema import IN_PLACE, INTERRUPTS, Attr, Effect, Prop

# The ordering key offered by resources that connect a router. A floating IP cannot be bound before its route exists.
ROUTING: Key = ("routing",)

NAME = Prop("string", "The name to show; a generated one by default.", change=IN_PLACE)
TAGS = Prop("list", "Labels to search by.", items=Prop("string"), unordered=True, change=IN_PLACE, sent_as="")
VALUE_SPECS = Prop("map", "Further fields for Neutron's request.", default={}, change=IN_PLACE, sent_as="")
TENANT_ID = Prop("string", "The project that owns it; for administrators.")
DESCRIPTION = Prop("string", "What it is for.", change=IN_PLACE)
SHARED = Prop("boolean", "Whether every project may use it.", default=False, change=IN_PLACE)
ADMIN_STATE_UP = Prop("boolean", "Whether it carries traffic.", default=True, change=INTERRUPTS)
QOS_POLICY = Prop(
    "string",
    "The QoS policy that applies to it.",
    constraints=[Custom("neutron.qos_policy")],
    change=IN_PLACE,
    sent_as="qos_policy_id",
    needs=Extension("qos"),
)

NAME_ATTR = Attr("string", "Its name.")
STATUS_ATTR = Attr("string", "Its status, as Neutron reports it.", changes_with=["admin_state_up"])
TENANT_ID_ATTR = Attr("string", "The id of the project that owns it.")
ADMIN_STATE_ATTR = Attr("string", "Whether it is switched on.")
QOS_POLICY_ATTR = Attr("string", "The id of its QoS policy.", changes_with=["qos_policy", "value_specs"])

# The value that resets each field when it is removed from the template. Other fields keep their last value.
_CLEARED: Json = {
    "allowed_address_pairs": [],
    "binding:host_id": "",
    "binding:profile": {},
    "description": "",
    "dns_domain": "",
    "dns_name": "",
    "dns_publish_fixed_ip": False,
    "extra_dhcp_opts": [],
    "host_routes": [],
    "is_default": False,
    "mtu": 0,
    "port_security_enabled": True,
    "propagate_uplink_status": True,
    "qos_policy_id": None,
    "router:external": False,
    "routes": [],
    "service_types": [],
    "stateful": True,
}


class _Notes(TypedDict, total=False):
    specs: list[str]  # every field that `value_specs` has set, so that it can be reset once removed


_notes = data_as(_Notes)


def required_name(kind: str, description: str, sent_as: str = "") -> Prop:
    """A required property that takes the name or id of another object."""
    return Prop("string", description, required=True, constraints=[Custom(kind)], sent_as=sent_as)


def subnets_of(network: Value) -> Key:
    return ("subnets of", network)


def guarantees_of(qos_policy: Value) -> Key:
    """The ordering key that makes ports wait for a QoS policy's minimum bandwidth and packet rate rules.

    Neutron refuses to add those rules once a server uses a port that has the policy.
    """
    return ("guarantees of", qos_policy)


def only_adds(before: Value, after: Value) -> bool:
    """Whether a list change is certain to keep all existing items."""
    return not before or (isinstance(after, list) and all(each in after for each in before))


def is_set(props: Json, name: str) -> bool:
    """Whether a property is certain to be non-empty. A value that is not yet known may turn out to be null."""
    return is_known(props.get(name)) and bool(props.get(name))


def conflicts(props: Json, *pairs: tuple[str, str]) -> Iterable[Invalid]:
    for one, other in pairs:
        if is_set(props, one) and is_set(props, other):
            yield exclusive([one, other], other)


def needs_one_of(props: Json, one: str, other: str) -> Iterable[Invalid]:
    if one not in props and other not in props:
        yield Invalid("missing-property", f"At least one of the following properties must be specified: {one}, {other}")
    yield from conflicts(props, (one, other))


def spec_problems(props: Json, schema: Mapping[str, Prop]) -> Iterable[Invalid]:
    specs = props.get("value_specs")
    if isinstance(specs, dict):
        for key in specs:
            if key in schema or key in ("shared", "tenant_id"):
                hint = f"set the property `{key}`" if key in schema else ""
                yield Invalid("bad-value", f"{key} not allowed in value_specs", "value_specs", key, hint=hint)


class NeutronType(RestType):
    service = "network"
    broken_statuses = ("ERROR", "DEGRADED")
    cleared = _CLEARED
    shared_properties = ("tags",)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name in self.frozen:
            self.refuse_change(name, old, new)
        if name == "admin_state_up" and new.get(name) is True:
            return IN_PLACE
        return super().effect(name, old, new)

    def stays(self, old: Json, new: Json) -> bool:
        """Whether the update is certain not to replace the object."""
        return all(same(old.get(key), new.get(key)) for key, prop in self.properties.items() if prop.change.replaces)

    def refuse_change(self, name: str, old: Json, new: Json) -> None:
        """Raise Invalid if the property is certain to change and the object is certain not to be replaced."""
        if self.stays(old, new) and same(old.get(name) or None, new.get(name) or None) is False:
            hint = "rename the resource to have it made anew"
            raise Invalid("refused-change", f"Neutron cannot change {name} once it is set", name, hint=hint)

    def problems(self, props: Json) -> Iterable[Invalid]:
        return spec_problems(props, self.properties)

    def request(self, obj: Instance) -> Document:
        return {**super().request(obj), **obj.props.get("value_specs", {})}

    async def changes(self, obj: Instance, found: Document) -> Document:
        """The update request's fields for the changed properties."""
        wanted = self.fields(obj, [name for name in obj.changed if name not in self.frozen])
        if "value_specs" in obj.changed:
            before, specs = obj.old.get("value_specs", {}), obj.props["value_specs"]
            # Remember every key that is sent, so that it can be reset once the template drops it. `obj.old` is not
            # enough: it lacks the keys that an update set before failing.
            _notes(obj)["specs"] = sorted({*_notes(obj).get("specs", ()), *before, *specs})
            wanted = dict.fromkeys(_notes(obj)["specs"]) | wanted
            for key, value in specs.items():
                wanted[key] = value
                # Skip an unchanged key that Neutron does not return, since `send` would take it for a change.
                if key not in found and before.get(key) == value:
                    del wanted[key]
            wanted = {field: value for field, value in wanted.items() if not obj.ignores("value_specs", field)}
        stated = {field: value for field, value in wanted.items() if value is not None}
        return {field: self.cleared[field] for field in wanted if field in self.cleared and field in found} | stated

    async def complete(self, obj: Instance, found: Document, names: Names[str]) -> Wait | None:
        """Apply the named properties that need separate API calls, such as tags."""
        if "tags" in names:
            tags = with_foreign(obj, "tags", obj.props.get("tags", []), users_tags(found))
            await set_tags(obj.cloud, self.api, found, tags)
        return None

    async def send(self, obj: Instance, found: Document, wanted: Document) -> Document:
        # Send only the fields that differ: Neutron checks permissions for every field sent, even an unchanged one.
        differing = {field: value for field, value in wanted.items() if field not in found or found[field] != value}
        return await self.api.update(obj.cloud, found["id"], differing) if differing else found

    def description(self, obj: Instance) -> str | None:
        """The description to set after creation, in place of the token that finds the object if the reply is lost.

        None if the type has no description, in which case the token can stay.
        """
        wanted: str | None = self.request(obj).get("description", "" if "description" in self.properties else None)
        return wanted

    async def create(self, obj: Instance) -> Wait | None:
        is_stored = obj.id is not None
        await obj.make(SELF, lambda token: self.creation(obj, token))
        description = self.description(obj)
        if description is not None and not is_stored:
            return COMMIT_FIRST
        found = await self.existing(obj)
        if description is not None:
            found = await self.send(obj, found, {"description": description})
        return await self.complete(obj, found, obj.props) or self.readiness(found)

    async def update(self, obj: Instance) -> Wait | None:
        found = await self.existing(obj)
        if not rest_scratch(obj).get("sent"):
            found = await self.send(obj, found, await self.changes(obj, found))
            rest_scratch(obj)["sent"] = True
        return await self.complete(obj, found, obj.changed) or self.readiness(found)

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted = await super().compare(obj, found)
        if "tags" in self.properties and "tags" in found and differ(users_tags(found), obj.props.get("tags", [])):
            drifted["tags"] = users_tags(found)
        specs = obj.props.get("value_specs")
        if specs and not self.properties["value_specs"].change.replaces:
            # Skip empty values, such as an `mtu` of 0, which let Neutron choose.
            stated = (key for key, value in specs.items() if value is False or (value and isinstance(value, str | int)))
            if real := {key: found[key] for key in stated if key in found and differ(found[key], specs[key])}:
                drifted["value_specs"] = specs | real
        return drifted
