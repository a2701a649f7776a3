"""Properties that several AWS types share, and helpers that read them while some values are unknown."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from calor.template.constraints import Constraint
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value, first_unknown
from calor.types.schema import Kind, Prop, naming


def refused(kind: Kind, constraints: Sequence[Constraint] = (), default: Value = None) -> Prop:
    description = "Refused: OpenStack has nothing like it."
    return Prop(kind, description, constraints=constraints, default=default, implemented=False)


_PAIR = Prop(
    "map", keys={"Key": Prop("string", "The key.", required=True), "Value": Prop("string", "Its value.", required=True)}
)
TAGS = Prop("list", "Keys and values to keep in its metadata.", items=_PAIR)
REFUSED_TAGS = Prop("list", "Refused unless empty.", items=replace(_PAIR, implemented=False))
SCHEDULER_HINTS = Prop("list", "Hints on where to place it. A key may be given several times.", items=_PAIR)
SECURITY_GROUPS = Prop("list", "The security groups, by name or id.", refers="neutron.security_group", unordered=True)

_EBS = {
    "DeleteOnTermination": Prop("boolean", "Whether the volume is deleted with the instance.", default=True),
    "Iops": refused("number"),
    "SnapshotId": naming("cinder.snapshot", "The snapshot to make the volume from."),
    "VolumeSize": Prop("string", "In GiB; that of the snapshot by default."),
    "VolumeType": refused("string"),
}
BLOCK_DEVICE_MAPPINGS = Prop(
    "list",
    "Volumes to make from snapshots at boot.",
    items=Prop(
        "map",
        keys={
            "DeviceName": Prop("string", "The device; vda is the one to boot from.", required=True),
            "Ebs": Prop("map", "The volume.", keys=_EBS),
            "NoDevice": refused("map"),
            "VirtualName": refused("string"),
        },
    ),
)


def entries(value: Value) -> list[Json]:
    """The items of a list that are known to be maps."""
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def joined(*lists: Value) -> Value:
    unknown = next((each for each in lists if isinstance(each, Unknown)), None)
    return unknown or [item for each in lists for item in each or ()]


def as_map(pairs: Value) -> Value:
    return first_unknown(pairs) or {each["Key"]: each["Value"] for each in pairs or ()}


def whole_number(text: Value) -> int | None:
    try:
        return int(text)
    except (TypeError, ValueError):
        return None


def mapping_problems(props: Json) -> Iterable[Invalid]:
    name = "BlockDeviceMappings"
    if isinstance(props.get(name), list):
        for index, mapping in enumerate(props[name]):
            ebs = mapping.get("Ebs") if isinstance(mapping, dict) else mapping
            if isinstance(ebs, Unknown):
                continue
            size = (ebs or {}).get("VolumeSize")
            if not ebs or "SnapshotId" not in ebs:
                message = f"{'SnapshotId' if ebs else 'Ebs'} is missing, this is required when specifying {name}."
                yield Invalid("missing-property", message, name, index)
            elif size and isinstance(size, str) and (whole_number(size) or 0) < 1:
                yield Invalid("bad-value", "VolumeSize must be a whole number of GiB", name, index, "Ebs", "VolumeSize")
