"""The types that CloudFormation templates use. Wait conditions and IAM are in `software`."""

from calor.resources.aws import addresses, groups, instance, interfaces, load_balancer, stack, volumes, vpc
from calor.types.contract import ResourceType

TYPES: list[type[ResourceType]] = [
    addresses.EIP,
    addresses.EIPAssociation,
    groups.AutoScalingGroup,
    groups.InstanceGroup,
    groups.LaunchConfiguration,
    groups.ScalingPolicy,
    instance.EC2Instance,
    interfaces.NetworkInterface,
    interfaces.SecurityGroup,
    load_balancer.LoadBalancer,
    stack.NestedStack,
    volumes.Volume,
    volumes.VolumeAttachment,
    vpc.InternetGateway,
    vpc.RouteTable,
    vpc.Subnet,
    vpc.SubnetRouteTableAssociation,
    vpc.VPC,
    vpc.VPCGatewayAttachment,
]
