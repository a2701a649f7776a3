"""Policies, which resize a scaling group when they are signalled."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable

from calor.classes import dataclass
from calor.resources.heat.scaling import ScalingNotes, scaling_notes
from calor.template.constraints import AllowedValues, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value
from calor.types.contract import Failure, Instance, Peer, Reachability, ResourceType, Wait
from calor.types.guests import ensure_credential, heat_signal_url, signed_url
from calor.types.schema import IN_PLACE, ITS_ADDRESS, SHOW, Attr, Prop


@dataclass(frozen=True)
class Adjustment:
    group: Value
    kind: Value  # "change", "exact" or "percent"
    amount: Value
    cooldown_s: Value = None
    least_step: Value = None

    def applied_to(self, size: int) -> int:
        if self.kind != "percent":
            return int(self.amount) + (size if self.kind == "change" else 0)
        change = abs(size * self.amount / 100)
        # Round a change of less than one member up to one. Round larger changes toward zero.
        step = max(math.ceil(change) if change < 1 else math.floor(change), self.least_step or 0)
        return size + int(math.copysign(step, self.amount))


class PolicyBase(ResourceType):
    takes_signals = True
    signals_wait = True

    def adjustment(self, props: Json) -> Adjustment:
        raise NotImplementedError

    def problems(self, props: Json) -> Iterable[Invalid]:
        adjustment = self.adjustment(props)
        if adjustment.least_step is not None and adjustment.kind in ("change", "exact"):
            yield Invalid("bad-value", "A minimum adjustment step can only be given for a change by percent")

    def review(self, props: Json, find: Callable[[Value], Peer | Unknown | None]) -> Iterable[Invalid]:
        group = find(self.adjustment(props).group)
        if group is None or (isinstance(group, Peer) and not group.implementation.endswith("::AutoScalingGroup")):
            yield Invalid("warn-no-group", "This policy names no scaling group, so its signals will have no effect")

    def reachability(self, props: Json) -> Reachability:
        return Reachability.ALWAYS

    async def create(self, obj: Instance) -> Wait | None:
        ensure_credential(obj)
        return await super().create(obj)

    def check_signal(self, props: Json, details: Value) -> None:
        if not (details is None or isinstance(details, dict)):
            raise Invalid("bad-signal", "A signal's body must be a JSON object, or empty")

    def signal(self, obj: Instance, details: Value) -> str | None:
        adjustment, now = self.adjustment(obj.props), obj.runtime.now()
        group = obj.peer(adjustment.group)
        if group is None or "size" not in scaling_notes(group):
            raise Failure(f'Alarm {obj.logical_name} could not find scaling group named "{adjustment.group}"')
        data = scaling_notes(group)
        # The cooldown starts when the last change finished, since new members take time to start.
        quiet_until = max(group.updated_at, data.get("scaled_at", 0)) + data.get("cooldown_s", data["own_cooldown_s"])
        size = max(data["least"], min(data["most"], adjustment.applied_to(data["size"])))
        if now < quiet_until:
            return f"Ignored: `{group.name}` is in its cooldown for {math.ceil(quiet_until - now)} s more"
        if size == data["size"]:
            return f"Ignored: `{group.name}` stays at {size} members"
        cooldown_s = data["own_cooldown_s"] if adjustment.cooldown_s is None else adjustment.cooldown_s
        obj.amend(group, dict(ScalingNotes(size=size, scaled_at=now, cooldown_s=max(cooldown_s, 0))))
        return f"Scaling `{group.name}` from {data['size']} to {size} members"


_KINDS = {"change_in_capacity": "change", "exact_capacity": "exact", "percent_change_in_capacity": "percent"}


class ScalingPolicy(PolicyBase):
    """Changes a scaling group's size when it is signalled."""

    name = "OS::Heat::ScalingPolicy"
    properties = {
        "auto_scaling_group_id": Prop("string", "The group.", required=True),
        "scaling_adjustment": Prop(
            "number", "The number of members, or the percentage.", required=True, change=IN_PLACE
        ),
        "adjustment_type": Prop(
            "string",
            "What the number means.",
            required=True,
            change=IN_PLACE,
            constraints=[AllowedValues(list(_KINDS))],
        ),
        "cooldown": Prop("number", "Seconds after this change in which signals are ignored.", change=IN_PLACE),
        "min_adjustment_step": Prop(
            "integer", "The fewest members that a percentage moves.", change=IN_PLACE, constraints=[Range(min=0)]
        ),
    }
    attributes = {
        "alarm_url": Attr("string", "A signed URL that signals it, and never expires.", secret=True),
        "signal_url": Attr("string", "The URL that signals it with a Keystone token.", changes_with=[ITS_ADDRESS]),
        "show": SHOW,
    }

    def adjustment(self, props: Json) -> Adjustment:
        kind = _KINDS.get(props["adjustment_type"])
        optional = props.get("cooldown"), props.get("min_adjustment_step")
        return Adjustment(props["auto_scaling_group_id"], kind, props["scaling_adjustment"], *optional)

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return {"alarm_url": signed_url(obj, "signal"), "signal_url": heat_signal_url(obj)}
