"""Barbican's types."""

from calor.resources.barbican.containers import CertificateContainer, GenericContainer, RSAContainer
from calor.resources.barbican.order import Order
from calor.resources.barbican.secret import Secret
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [Secret, Order, GenericContainer, CertificateContainer, RSAContainer]
