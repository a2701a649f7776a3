"""Volumes and their attachments."""

from collections.abc import Iterable
from dataclasses import replace

from calor.resources.aws.fields import TAGS, as_map
from calor.resources.cinder import attachment, volume
from calor.template.constraints import AllowedPattern, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, same
from calor.types.alias import AliasType
from calor.types.schema import REPLACE, SHOW, Effect, Harm, Prop, naming


class Volume(AliasType):
    """A block storage volume. None of its properties can change."""

    name = "AWS::EC2::Volume"
    service = "block-storage"
    loss = Harm.DATA_LOSS
    holds = "what is on the volume"
    takes_snapshot_policy = True
    native = volume.Volume()
    sources = {
        "availability_zone": ["AvailabilityZone"],
        "size": ["Size"],
        "backup_id": ["SnapshotId"],
        "metadata": ["Tags"],
    }
    properties = {
        "AvailabilityZone": Prop("string", "The zone to make it in.", required=True),
        "Size": Prop("integer", "In GiB.", constraints=[Range(1)]),
        "SnapshotId": naming("cinder.backup", "A Cinder backup to fill it from."),
        "Tags": TAGS,
    }
    attributes = {"show": SHOW}

    def translate(self, props: Json) -> Json:
        return super().translate(props) | {"metadata": as_map(props.get("Tags"))}

    def problems(self, props: Json) -> Iterable[Invalid]:
        if not props.keys() & {"Size", "SnapshotId"}:
            yield Invalid("missing-property", "Property Size not assigned", hint="only a SnapshotId can stand in")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if same(old.get(name) or None, new.get(name) or None) is False:
            hint = "rename the resource to get a new, empty volume"
            raise Invalid("refused-change", f"Update to properties {name} is not supported", name, hint=hint)
        return REPLACE


class VolumeAttachment(AliasType):
    """Attaches a volume to an instance."""

    name = "AWS::EC2::VolumeAttachment"
    service = "block-storage"
    native = attachment.VolumeAttachment()
    sources = {"instance_uuid": ["InstanceId"], "volume_id": ["VolumeId"], "mountpoint": ["Device"]}
    properties = {
        "InstanceId": replace(naming("nova.server", "The instance."), required=True),
        "VolumeId": replace(naming("cinder.volume", "The volume."), required=True),
        "Device": Prop(
            "string",
            "The device to ask for; Nova may differ.",
            required=True,
            constraints=[AllowedPattern("/dev/vd[b-z]")],
        ),
    }
    attributes = {"show": SHOW}
