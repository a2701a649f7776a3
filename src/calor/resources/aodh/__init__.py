"""Aodh's types. OS::Aodh::Alarm is not among them: Aodh has taken no such alarm since 2018."""

from calor.resources.aodh import alarms
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [
    alarms.CompositeAlarm,
    alarms.EventAlarm,
    alarms.GnocchiAggregationByMetricsAlarm,
    alarms.GnocchiAggregationByResourcesAlarm,
    alarms.GnocchiResourcesAlarm,
    alarms.LBMemberHealthAlarm,
    alarms.PrometheusAlarm,
]
