"""Octavia's types."""

from calor.resources.octavia.l7 import L7Policy, L7Rule
from calor.resources.octavia.load_balancer import Listener, LoadBalancer
from calor.resources.octavia.offerings import AvailabilityZone, AvailabilityZoneProfile, Flavor, FlavorProfile
from calor.resources.octavia.pool import HealthMonitor, Pool, PoolMember
from calor.resources.octavia.quota import Quota
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [
    *(LoadBalancer, Listener, Pool, PoolMember, HealthMonitor, L7Policy, L7Rule),
    *(Flavor, FlavorProfile, AvailabilityZone, AvailabilityZoneProfile, Quota),
]
