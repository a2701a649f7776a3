"""Neutron's types, and the two of Nova's that work through Neutron."""

from calor.resources.neutron.association import FloatingIPAssociation, NovaFloatingIPAssociation
from calor.resources.neutron.extra_routes import ExtraRoute, ExtraRouteSet
from calor.resources.neutron.floating_ip import FloatingIP, NovaFloatingIP
from calor.resources.neutron.metering import MeteringLabel, MeteringRule
from calor.resources.neutron.net import Net, ProviderNet
from calor.resources.neutron.port import Port
from calor.resources.neutron.port_forward import FloatingIPPortForward
from calor.resources.neutron.qos import (
    QoSBandwidthLimitRule,
    QoSDscpMarkingRule,
    QoSMinimumBandwidthRule,
    QoSMinimumPacketRateRule,
    QoSPolicy,
)
from calor.resources.neutron.quota import Quota
from calor.resources.neutron.rbac import RBACPolicy
from calor.resources.neutron.router import Router, RouterGateway
from calor.resources.neutron.router_interface import RouterInterface
from calor.resources.neutron.security_group import SecurityGroup
from calor.resources.neutron.security_rule import SecurityGroupRule
from calor.resources.neutron.segment import Segment
from calor.resources.neutron.subnet import Subnet
from calor.resources.neutron.subnet_pool import AddressScope, SubnetPool
from calor.resources.neutron.trunk import Trunk
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [
    Net,
    ProviderNet,
    Subnet,
    Port,
    Router,
    RouterInterface,
    RouterGateway,
    FloatingIP,
    FloatingIPAssociation,
    SecurityGroup,
    SecurityGroupRule,
    AddressScope,
    SubnetPool,
    Segment,
    Trunk,
    QoSBandwidthLimitRule,
    QoSDscpMarkingRule,
    QoSMinimumBandwidthRule,
    QoSMinimumPacketRateRule,
    QoSPolicy,
    RBACPolicy,
    Quota,
    ExtraRoute,
    ExtraRouteSet,
    FloatingIPPortForward,
    MeteringLabel,
    MeteringRule,
    NovaFloatingIP,
    NovaFloatingIPAssociation,
]
