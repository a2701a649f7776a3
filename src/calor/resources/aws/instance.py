"""AWS::EC2::Instance."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from calor.resources.aws import fields
from calor.resources.aws.fields import as_map, entries, joined, refused, whole_number
from calor.resources.nova.server import ports
from calor.resources.nova.server.lifecycle import Server
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid, exclusive
from calor.template.values import Json, Unknown, Value, first_unknown, is_known
from calor.types.alias import AliasType
from calor.types.contract import Failure, Instance, Wait
from calor.types.fields import surely_given
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Effect, Harm, Prop, naming

_INTERFACES, _SUBNET = "NetworkInterfaces", "SubnetId"
_GROUPS = ("SecurityGroups", "SecurityGroupIds")
_ADDRESSES = ("PrivateDnsName", "PublicDnsName", "PrivateIp", "PublicIp")
_ADDRESS = Attr(
    "string", "Its first fixed address.", changes_with=[_INTERFACES, _SUBNET], follows=["fixed_ips", "no_fixed_ips"]
)
_VOLUME = {
    "Device": Prop("string", "The device to ask for, such as /dev/vdb.", required=True),
    "VolumeId": replace(naming("cinder.volume", "The volume."), required=True),
}


def _networks(props: Json) -> Value:
    given = props.get(_INTERFACES)
    if not given:
        return [{"subnet": props[_SUBNET]}] if _SUBNET in props else None
    if isinstance(given, Unknown):
        return given
    listed = [each if isinstance(each, dict) else {"NetworkInterfaceId": each} for each in given]
    places = [whole_number(each.get("DeviceIndex", index)) or 0 for index, each in enumerate(listed)]
    in_order = sorted(range(len(listed)), key=places.__getitem__)
    return [{"port": listed[index].get("NetworkInterfaceId")} for index in in_order]


def _disks(props: Json) -> list[Json]:
    given = [{"device_name": each["Device"], "volume_id": each["VolumeId"]} for each in entries(props.get("Volumes"))]
    return given + [
        {
            "device_name": each["DeviceName"],
            "snapshot_id": ebs.get("SnapshotId"),
            "volume_size": whole_number(ebs.get("VolumeSize")),
            "delete_on_termination": ebs["DeleteOnTermination"],
        }
        for each in entries(props.get("BlockDeviceMappings"))
        if isinstance(ebs := each.get("Ebs"), dict)
    ]


def _hints(pairs: Value) -> Value:
    if unknown := first_unknown(pairs):
        return unknown
    values: dict[str, list[str]] = {}
    for pair in pairs or ():
        values.setdefault(pair["Key"], []).append(pair["Value"])
    return {key: each if len(each) > 1 else each[0] for key, each in values.items()}


def _is_interface(entry: Value) -> bool:
    if not isinstance(entry, dict):
        return isinstance(entry, str | Unknown) and entry != ""
    index = entry.get("DeviceIndex", 0)
    has_place = not is_known(index) or whole_number(index) is not None
    return has_place and not isinstance(id := entry.get("NetworkInterfaceId"), dict) and _is_interface(id)


class EC2Instance(AliasType):
    """A virtual machine whose user data and metadata are wrapped for heat-cfntools."""

    name = "AWS::EC2::Instance"
    service = "compute"
    loss = Harm.DATA_LOSS
    holds = "what is on the instance's own disks"
    native = Server()
    generated_name_limit = Server.generated_name_limit
    keeps_added = native.keeps_added
    shared_properties = ("Tags",)
    sources = {
        "image": ["ImageId"],
        "flavor": ["InstanceType"],
        "key_name": ["KeyName"],
        "availability_zone": ["AvailabilityZone"],
        "user_data": ["UserData"],
        "security_groups": _GROUPS,
        "networks": [_INTERFACES, _SUBNET],
        "metadata": ["Tags"],
        "scheduler_hints": ["NovaSchedulerHints"],
        "block_device_mapping": ["Volumes", "BlockDeviceMappings"],
    }
    properties = {
        "ImageId": replace(naming("glance.image", "The image to boot."), required=True),
        "InstanceType": replace(Server.properties["flavor"], description="Its flavor."),
        "KeyName": naming("nova.keypair", "The key pair that may log in."),
        "AvailabilityZone": Prop("string", "The zone to run it in."),
        "SecurityGroups": fields.SECURITY_GROUPS,
        "SecurityGroupIds": fields.SECURITY_GROUPS,
        _INTERFACES: Prop("list", "Ports' ids, or maps of NetworkInterfaceId and DeviceIndex.", change=INTERRUPTS),
        _SUBNET: Prop(
            "string", "Its subnet; by default, the project's only network.", refers="neutron.subnet", change=INTERRUPTS
        ),
        "Tags": replace(fields.TAGS, change=IN_PLACE),
        "NovaSchedulerHints": fields.SCHEDULER_HINTS,
        "UserData": Prop("string", "What to run at first boot."),
        "Volumes": Prop("list", "Existing volumes to attach.", default=[], items=Prop("map", keys=_VOLUME)),
        "BlockDeviceMappings": fields.BLOCK_DEVICE_MAPPINGS,
        "DisableApiTermination": refused("string"),
        "KernelId": refused("string"),
        "Monitoring": refused("boolean"),
        "PlacementGroupName": refused("string"),
        "PrivateIpAddress": refused("string"),
        "RamDiskId": refused("string"),
        "SourceDestCheck": refused("boolean"),
        "Tenancy": refused("string", [AllowedValues(["dedicated", "default"])]),
    }
    attributes = {
        "AvailabilityZone": Attr("string", "The zone that it runs in."),
        **dict.fromkeys(_ADDRESSES, _ADDRESS),
        "show": SHOW,
    }

    def translate(self, props: Json) -> Json:
        return super().translate(props) | {
            "security_groups": joined(*(props.get(name) for name in _GROUPS)),
            "networks": _networks(props),
            "metadata": as_map(props.get("Tags")),
            "scheduler_hints": _hints(props.get("NovaSchedulerHints")),
            "block_device_mapping": _disks(props),
            "admin_user": "ec2-user",
        }

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from fields.mapping_problems(props)
        if not surely_given(props, [_INTERFACES]):
            return
        if isinstance(props[_INTERFACES], list):
            for index, entry in enumerate(props[_INTERFACES]):
                if not _is_interface(entry):
                    message = "An interface is a port's id, or a map of NetworkInterfaceId and a whole DeviceIndex"
                    yield Invalid("bad-value", message, _INTERFACES, index)
        for name in surely_given(props, _GROUPS):
            yield exclusive(["/".join(_GROUPS), _INTERFACES], name, hint="set GroupSet on the interface")
        if surely_given(props, [_SUBNET]):
            yield Invalid("warn-unused-key", f"This has no effect, because {_INTERFACES} is given", _SUBNET)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name in (_INTERFACES, _SUBNET):
            return self.native.effect("networks", self.native_props(old), self.native_props(new))
        return super().effect(name, old, new)

    def predict(self, props: Json) -> Json:
        zone = props.get("AvailabilityZone")
        return {"AvailabilityZone": zone} if zone and isinstance(zone, str) and ":" not in zone else {}

    async def create(self, obj: Instance) -> Wait | None:
        if not obj.id:
            await self._refuse_ambiguous_network(obj)
        return await super().create(obj)

    async def update(self, obj: Instance) -> Wait | None:
        if _networks(obj.old):
            await self._refuse_ambiguous_network(obj)
        return await super().update(obj)

    async def _refuse_ambiguous_network(self, obj: Instance) -> None:
        if _networks(obj.props):
            return
        try:
            await ports.default_network(self.view(obj))
        except Failure:
            advice = f"give the instance a {_SUBNET} or {_INTERFACES}, or its group a VPCZoneIdentifier"
            raise Failure(f"The project has several networks: {advice}") from None

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        wants_address = any(name in names for name in _ADDRESSES)
        values = await self.native.read(self.view(obj), ["show", *(["first_address"] if wants_address else [])])
        zone = (values.get("show") or {}).get("OS-EXT-AZ:availability_zone")
        addresses = dict.fromkeys(_ADDRESSES, values.get("first_address") or "0.0.0.0")
        return {"AvailabilityZone": zone, "show": values.get("show"), **addresses}
