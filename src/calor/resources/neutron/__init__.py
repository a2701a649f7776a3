"""Neutron's types, and the two of Nova's that work through Neutron."""

from calor.resources.contract import ResourceType
from calor.resources.neutron.association import FloatingIPAssociation, NovaFloatingIPAssociation
from calor.resources.neutron.floating_ip import FloatingIP, NovaFloatingIP
from calor.resources.neutron.net import Net, ProviderNet
from calor.resources.neutron.port import Port
from calor.resources.neutron.router import Router, RouterGateway
from calor.resources.neutron.router_interface import RouterInterface
from calor.resources.neutron.security_group import SecurityGroup
from calor.resources.neutron.security_rule import SecurityGroupRule
from calor.resources.neutron.subnet import Subnet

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
    NovaFloatingIP,
    NovaFloatingIPAssociation,
]
