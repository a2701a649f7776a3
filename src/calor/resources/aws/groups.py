"""Launch configurations, the groups that are made from them, and their policies."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import ClassVar, TypedDict, cast

from calor.cloud.collection import SERVERS
from calor.resources.aws import fields, load_balancer
from calor.resources.aws.fields import entries, joined, refused
from calor.resources.catalog import installed
from calor.resources.heat import policies
from calor.resources.heat.rolling import Policy
from calor.resources.heat.scaling import Bounds, ScalingGroup
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid, Place, one_of
from calor.template.values import Json, Unknown, Value, conceal, first_unknown, has_secret, is_known, reveal
from calor.types import guests
from calor.types.contract import Failure, Instance, Key, ResourceType, Wait
from calor.types.fields import surely_given, without_empty
from calor.types.nesting import Nested, NestingInputs
from calor.types.notes import data_as
from calor.types.schema import IN_PLACE, SHOW, Attr, Harm, Prop, naming

_CONFIGURATION, _MODEL, _BALANCERS = "LaunchConfigurationName", "InstanceId", "LoadBalancerNames"
_INHERITED = ("ImageId", "InstanceType", "KeyName", "SecurityGroups")
_DURATION = re.compile(r"PT(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?")
_LONGEST_PAUSE_S = 3600


class _Notes(TypedDict, total=False):
    inherited: Json  # the settings copied from the server that InstanceId names


_notes = data_as(_Notes)


async def _inherit(obj: Instance, props: Json) -> None:
    """Copy the settings of the server that InstanceId names.

    Do it only once, since that server may change or go away.
    """
    if _MODEL not in props or "inherited" in _notes(obj):
        return
    ids = (await installed().look_up(obj.cloud, "nova.server", props[_MODEL])).ids
    # Only the oldest microversions give the flavor's id.
    server = await replace(SERVERS, version=None).get(obj.cloud, ids[0]) if len(ids) == 1 else None
    if server is None:
        raise Failure(f"{_MODEL} must mean one server, and {props[_MODEL]} means {len(ids)}")
    if not server["image"] and "ImageId" not in props:
        raise Failure(f"Server {server['id']} boots from a volume, so it has no image to pass on")
    groups = sorted({each["name"] for each in server.get("security_groups", ())})
    values = (server["image"] or {}).get("id"), server["flavor"]["id"], server.get("key_name"), groups
    _notes(obj)["inherited"] = without_empty(dict(zip(_INHERITED, values, strict=True)))


def _inherited(props: Json, data: Json) -> Json:
    unread = dict.fromkeys(_INHERITED, Unknown(f"the settings of the {_MODEL}"))
    return dict(cast(_Notes, data).get("inherited", unread)) if _MODEL in props else {}


class LaunchConfiguration(ResourceType):
    """What a group's instances are made from. It never changes: any edit, even to its metadata, makes a new one."""

    name = "AWS::AutoScaling::LaunchConfiguration"
    loss = Harm.NONE
    metadata_replaces = True
    # This type has no `service`, so names are not resolved to ids here. Each new member resolves them itself.
    properties = {
        "ImageId": naming("glance.image", "The image to boot."),
        "InstanceType": naming("nova.flavor", "The flavor."),
        _MODEL: naming("nova.server", "A server whose image, flavor, key and security groups are the defaults."),
        "KeyName": naming("nova.keypair", "The key pair that may log in."),
        "UserData": Prop("string", "What to run at first boot."),
        "SecurityGroups": fields.SECURITY_GROUPS,
        "BlockDeviceMappings": fields.BLOCK_DEVICE_MAPPINGS,
        "NovaSchedulerHints": fields.SCHEDULER_HINTS,
        "KernelId": refused("string"),
        "RamDiskId": refused("string"),
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from fields.mapping_problems(props)
        if _MODEL not in props and not {"ImageId", "InstanceType"} <= props.keys():
            yield Invalid("missing-property", "If without InstanceId, ImageId and InstanceType are required.")

    async def create(self, obj: Instance) -> Wait | None:
        await _inherit(obj, obj.props)
        return await super().create(obj)


_ROLLING = Prop(
    "map",
    "Brings the members to a new launch configuration. Without it, they stay as they are.",
    keys={
        "MinInstancesInService": Prop("integer", "How many members are left alone at any time.", default=0),
        "MaxBatchSize": Prop("integer", "How many members go at once.", default=1),
        "PauseTime": Prop("string", "The time between batches, such as PT1M30S.", default="PT0S"),
    },
)
_COMMON = {
    "AvailabilityZones": Prop("list", "Unused, as in Heat: Nova chooses each member's zone.", required=True),
    _CONFIGURATION: Prop("string", "A reference to the launch configuration.", change=IN_PLACE),
    _BALANCERS: Prop("list", "Load balancers of the same template that send traffic to the members."),
    "Tags": replace(fields.TAGS, description="Keys and values for each member's metadata in Nova."),
}


def _pause_s(text: str) -> int:
    if not (match := _DURATION.fullmatch(text)):
        raise Invalid("bad-policy", "PauseTime: Only ISO 8601 duration format of the form PT#H#M#S is supported.")
    seconds = sum(int(count or 0) * unit for count, unit in zip(match.groups(), (3600, 60, 1), strict=True))
    if seconds > _LONGEST_PAUSE_S:
        raise Invalid("bad-policy", "Maximum PauseTime is 1 hour.")
    return seconds


class _Instances(ScalingGroup):
    service = "compute"
    keeps_definitions = True
    attributes = {"InstanceList": Attr("string", "The members' addresses, with commas between."), "show": SHOW}
    # Tags that hold the group's id, for alarms to select its members by.
    id_tags: ClassVar[Sequence[str]] = ()

    def policy(self, request: NestingInputs) -> Policy | None:
        given = reveal(request.update_policy).get(next(iter(self.update_policy)))
        if given is None or not is_known(given):
            return None if given is None else Policy()
        if given["MaxBatchSize"] < 1 or given["MinInstancesInService"] < 0:
            raise Invalid("bad-policy", "MaxBatchSize must be at least 1, and MinInstancesInService at least 0")
        return Policy(given["MaxBatchSize"], given["MinInstancesInService"], _pause_s(given["PauseTime"]))

    def definition(self, request: NestingInputs) -> tuple[Json | Unknown, Place]:
        self.policy(request)  # Validate the update policy now, not at the first rolling update.
        props = request.props
        written, metadata, at = _inherited(props, request.data), None, request.at / _MODEL
        if props.get(_CONFIGURATION) or _MODEL not in props:
            found, at = request.find(props.get(_CONFIGURATION)), request.at / _CONFIGURATION
            if isinstance(found, Unknown):
                return found, at
            if found is None or found.implementation != LaunchConfiguration.name:
                message = f"{_CONFIGURATION} ({reveal(props.get(_CONFIGURATION))}) reference can not be found."
                hint = "it requires a reference to a LaunchConfiguration, not just the name of the resource"
                raise Invalid("unknown-resource", message, _CONFIGURATION, hint=hint)
            written, metadata = _inherited(found.props, found.data) | found.props, found.metadata or None
            written.pop(_MODEL, None)
        if subnets := props.get("VPCZoneIdentifier"):
            written["SubnetId"] = subnets[0] if isinstance(subnets, list) else subnets
        written["Tags"] = self._tags(request)
        return {"type": "OS::Heat::ScaledResource", "properties": written, "metadata": metadata}, at

    def _tags(self, request: NestingInputs) -> Value:
        given = request.props.get("Tags")
        keys = [each["Key"] for each in entries(reveal(given))]
        is_metered = any(isinstance(key, str) and key.startswith("metering.") for key in keys)
        added = [*([] if is_metered else ["metering.groupname"]), *self.id_tags]
        return first_unknown(keys) or joined(given, [{"Key": key, "Value": request.stack_id} for key in added])

    def siblings(self, props: Json) -> Iterable[tuple[str, str, str | None]]:
        names = props[_BALANCERS] if isinstance(props.get(_BALANCERS), list) else ()
        return [(_BALANCERS, str(name), load_balancer.LoadBalancer.name) for name in names if is_known(name)]

    def awaits(self, props: Json) -> Iterable[Key]:
        return [load_balancer.BALANCING] if props.get(_BALANCERS) else []

    async def prepare(self, obj: Instance, props: Json) -> Wait | None:
        await _inherit(obj, props)
        return None

    async def publish(self, obj: Instance, props: Json, serving: Sequence[str]) -> Wait | None:
        for name in props.get(_BALANCERS, ()):
            if balancer := obj.resource(name):
                await load_balancer.enrol(obj, name, reveal(balancer.props), serving)
        return None

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        if path[0] not in self.attributes:
            raise Invalid("unknown-attribute", path[0], hint=one_of(path[0], self.attributes))
        if path[0] == "show":
            return None
        addresses = [nested.attribute(name, ["PublicIp"], at) for name in nested.names]
        if unknown := first_unknown(addresses):
            return Unknown(unknown.source)
        text = ",".join(str(each or "0.0.0.0") for each in reveal(addresses)) or None
        return conceal(text) if has_secret(addresses) else text


class InstanceGroup(_Instances):
    """A fixed number of instances from a launch configuration."""

    name = "OS::Heat::InstanceGroup"
    properties = {
        **_COMMON,
        _CONFIGURATION: replace(_COMMON[_CONFIGURATION], required=True),
        "Size": Prop("integer", "How many members it has.", required=True, change=IN_PLACE),
    }
    update_policy = {"RollingUpdate": _ROLLING}

    def bounds(self, props: Json) -> Bounds:
        return Bounds(props["Size"], props["Size"])


class AutoScalingGroup(_Instances):
    """A group of instances that scaling policies resize.

    Members with the oldest launch configuration are removed first.
    """

    name = "AWS::AutoScaling::AutoScalingGroup"
    id_tags = ("metering.AutoScalingGroupName",)
    properties = {
        **_COMMON,
        _MODEL: naming("nova.server", "A server to copy, in place of a launch configuration."),
        "MaxSize": Prop("integer", "The most members it may have.", required=True, change=IN_PLACE),
        "MinSize": Prop("integer", "The fewest members it may have.", required=True, change=IN_PLACE),
        "Cooldown": Prop("integer", "Seconds after a change in which signals are ignored.", change=IN_PLACE),
        "DesiredCapacity": Prop("integer", "The size at first, and whenever this value changes.", change=IN_PLACE),
        "VPCZoneIdentifier": Prop("list", "The members' subnet, as a list of one.", items=Prop("string")),
        "HealthCheckGracePeriod": refused("integer"),
        "HealthCheckType": refused("string", [AllowedValues(["EC2", "ELB"])]),
    }
    update_policy = {"AutoScalingRollingUpdate": _ROLLING}

    def bounds(self, props: Json) -> Bounds:
        return Bounds(props["MinSize"], props["MaxSize"], props.get("DesiredCapacity"), props.get("Cooldown"))

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        sources = (_MODEL, _CONFIGURATION)
        if len(surely_given(props, sources)) > 1 or not without_empty(props).keys() & set(sources):
            yield Invalid("conflicting-properties", f"Either '{_MODEL}' or '{_CONFIGURATION}' must be provided.")
        if isinstance(subnets := props.get("VPCZoneIdentifier"), list) and len(subnets) > 1:
            message = "Anything other than one VPCZoneIdentifier is not supported."
            yield Invalid("unsupported", message, "VPCZoneIdentifier")


_KINDS = {"ChangeInCapacity": "change", "ExactCapacity": "exact", "PercentChangeInCapacity": "percent"}
_NATIVE = policies.ScalingPolicy.properties


class ScalingPolicy(policies.PolicyBase):
    """Changes a scaling group's size when it is signalled. `Ref` returns the URL that signals it."""

    name = "AWS::AutoScaling::ScalingPolicy"
    referenced_by = "AlarmUrl"
    secret_reference = True
    properties = {
        "AutoScalingGroupName": _NATIVE["auto_scaling_group_id"],
        "ScalingAdjustment": replace(_NATIVE["scaling_adjustment"], kind="integer"),
        "AdjustmentType": replace(_NATIVE["adjustment_type"], constraints=[AllowedValues(list(_KINDS))]),
        "Cooldown": replace(_NATIVE["cooldown"], kind="integer"),
        "MinAdjustmentStep": _NATIVE["min_adjustment_step"],
    }
    attributes = {"AlarmUrl": policies.ScalingPolicy.attributes["alarm_url"], "show": SHOW}

    def adjustment(self, props: Json) -> policies.Adjustment:
        kind, optional = _KINDS.get(props["AdjustmentType"]), (props.get("Cooldown"), props.get("MinAdjustmentStep"))
        return policies.Adjustment(props["AutoScalingGroupName"], kind, props["ScalingAdjustment"], *optional)

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return {"AlarmUrl": guests.signed_url(obj, "signal")}
