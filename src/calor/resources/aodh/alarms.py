"""The kinds of alarm."""

from collections.abc import Iterable
from dataclasses import replace

from calor.cloud.collection import Document
from calor.resources.aodh.base import COMMON, AlarmType
from calor.template.constraints import AllowedValues, Length
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value
from calor.types.contract import Instance
from calor.types.differences import differs_from_stated
from calor.types.schema import IN_PLACE, Kind, Prop


def _needed(kind: Kind, description: str) -> Prop:
    return Prop(kind, description, required=True, change=IN_PLACE)


_OPERATORS = AllowedValues(["le", "ge", "eq", "lt", "gt", "ne"])
_THRESHOLD = {
    "threshold": _needed("number", "The value to compare with."),
    "comparison_operator": Prop(
        "string", "How the measure must compare for the alarm to go off.", change=IN_PLACE, constraints=[_OPERATORS]
    ),
}
_GNOCCHI = {
    "aggregation_method": Prop("string", "How measures are combined, such as `mean`. Aodh needs it.", change=IN_PLACE),
    "granularity": Prop("integer", "The seconds that one period lasts.", change=IN_PLACE),
    "evaluation_periods": Prop("integer", "How many periods must agree.", change=IN_PLACE),
    **_THRESHOLD,
    **COMMON,
}
_METRIC = {
    "metric": _needed("string", "The metric's name."),
    "resource_type": _needed("string", "The type of resource in Gnocchi, such as `instance`."),
}
_TRAIT_TEST = {
    "field": Prop("string", "The field, such as `traits.instance_id`."),
    "op": Prop("string", "How it must compare.", constraints=[_OPERATORS]),
    "value": Prop("string", "The value to compare with."),
    "type": Prop(
        "string",
        "The value's type.",
        default="string",
        constraints=[AllowedValues(["integer", "float", "string", "boolean", "datetime"])],
    ),
}


class _GnocchiAlarm(AlarmType):
    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        if not props.get("aggregation_method"):
            yield Invalid("missing-property", "Aodh needs an aggregation_method", hint="`mean` is the usual one")


class GnocchiResourcesAlarm(_GnocchiAlarm):
    """An alarm on one metric of one resource in Gnocchi."""

    name = "OS::Aodh::GnocchiResourcesAlarm"
    kind = "gnocchi_resources_threshold"
    properties = {"resource_id": _needed("string", "The resource's id."), **_METRIC, **_GNOCCHI}


class GnocchiAggregationByMetricsAlarm(_GnocchiAlarm):
    """An alarm on several metrics in Gnocchi, taken together."""

    name = "OS::Aodh::GnocchiAggregationByMetricsAlarm"
    kind = "gnocchi_aggregation_by_metrics_threshold"
    properties = {"metrics": _needed("list", "The metrics' ids."), **_GNOCCHI}


class GnocchiAggregationByResourcesAlarm(_GnocchiAlarm):
    """An alarm on one metric of all the resources that a Gnocchi search finds, such as a group's servers."""

    name = "OS::Aodh::GnocchiAggregationByResourcesAlarm"
    kind = "gnocchi_aggregation_by_resources_threshold"
    rewritten = ("query",)  # Aodh adds a project filter to the query.
    properties = {"query": _needed("string", "The search, as JSON text."), **_METRIC, **_GNOCCHI}


class PrometheusAlarm(AlarmType):
    """An alarm on the result of a Prometheus query."""

    name = "OS::Aodh::PrometheusAlarm"
    kind = "prometheus"
    properties = {"query": _needed("string", "The query, in PromQL."), **_THRESHOLD, **COMMON}


class EventAlarm(AlarmType):
    """An alarm that goes off at an event of another service."""

    name = "OS::Aodh::EventAlarm"
    kind = "event"
    properties = {
        "event_type": Prop("string", "The type of event; `*` stands for any text.", default="*", change=IN_PLACE),
        "query": Prop(
            "list", "Tests that the event must all pass.", change=IN_PLACE, items=Prop("map", keys=_TRAIT_TEST)
        ),
        **COMMON,
    }

    def rule(self, obj: Instance) -> Document:
        return {"event_type": "*"} | super().rule(obj)  # Aodh treats an empty rule as missing.


def _without_searches(rule: Value) -> Value:
    """Remove `query` keys before comparing a rule, since Aodh adds a project filter to them."""
    if isinstance(rule, dict):
        return {key: _without_searches(item) for key, item in rule.items() if key != "query"}
    return list(map(_without_searches, rule)) if isinstance(rule, list) else rule


class CompositeAlarm(AlarmType):
    """An alarm on several threshold rules, joined by `and` or `or`."""

    name = "OS::Aodh::CompositeAlarm"
    kind = "composite"
    rewritten = ("composite_rule",)
    properties = {
        "composite_rule": replace(
            _needed("map", "The rules, and how they are joined."),
            keys={
                "operator": replace(
                    _needed("string", "Whether all must hold, or any."), constraints=[AllowedValues(["or", "and"])]
                ),
                "rules": replace(
                    _needed(
                        "list", "Rules as Aodh writes them, each with its `type`, or further `and` and `or` lists."
                    ),
                    constraints=[Length(min=2)],
                ),
            },
        ),
        **COMMON,
    }

    def rule(self, obj: Instance) -> Document:
        given = obj.props["composite_rule"]
        return {given["operator"]: given["rules"]}

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted, real = await super().compare(obj, found), found.get("composite_rule") or {}
        if differs_from_stated(real, _without_searches(self.rule(obj))):
            drifted["composite_rule"] = next(({"operator": key, "rules": real[key]} for key in real), None)
        return drifted


class LBMemberHealthAlarm(AlarmType):
    """An alarm that goes off when a member of a load balancer's pool is in error."""

    name = "OS::Aodh::LBMemberHealthAlarm"
    kind = "loadbalancer_member_health"
    properties = {
        "pool": replace(_needed("string", "The pool."), refers="octavia.pool", sent_as="pool_id"),
        "stack": Prop("string", "The root stack that the members belong to.", required=True, sent_as="stack_id"),
        "autoscaling_group_id": _needed("string", "The scaling group that the members belong to."),
        **COMMON,
    }
