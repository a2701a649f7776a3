"""The types that CloudFormation templates use."""

from calor.resources.aws.instance import EC2Instance
from calor.resources.contract import ResourceType

TYPES: list[type[ResourceType]] = [EC2Instance]
