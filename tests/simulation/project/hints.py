"""Hints for the generator that schemas lack: which values the cloud accepts, and which types to pick often."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Use:
    """A reference to an object of some kind, where the schema has only a string."""

    kind: str


# Name prefixes of the types that are never generated, though the sandbox has their service, with the reason.
LEFT_OUT = {
    "OS::Keystone::": "the sandbox's users, projects and roles are fixed",
    "Calor::RemoteStack": "it needs a second calor",
    "OS::Glance::": "the sandbox cannot import images",
    "OS::Neutron::AddressScope": "the sandbox lacks it",
    "OS::Neutron::Trunk": "the sandbox lacks it",
    "OS::Neutron::RBACPolicy": "the sandbox lacks it",
    "OS::Neutron::Metering": "the sandbox lacks it",
    "OS::Neutron::FloatingIPPortForward": "the sandbox lacks it",
    "OS::Neutron::QoSBandwidth": "the sandbox lacks QoS rules",
    "OS::Neutron::QoSDscp": "the sandbox lacks QoS rules",
    "OS::Neutron::QoSMinimum": "the sandbox lacks QoS rules",
    "OS::Cinder::QoS": "the sandbox lacks it",
    "OS::Cinder::EncryptedVolumeType": "the sandbox lacks it",
    "OS::Nova::HostAggregate": "the sandbox lacks it",
    "OS::Octavia::Flavor": "the sandbox lacks it",
    "OS::Octavia::AvailabilityZone": "the sandbox lacks it",
    **{
        f"OS::{service}::Quota": "the sandbox's quotas are not set through its API"
        for service in ("Nova", "Neutron", "Cinder", "Octavia")
    },
}
FOR_ADMINS = (
    *("OS::Neutron::ProviderNet", "OS::Neutron::Segment", "OS::Neutron::QoSPolicy"),
    *("OS::Nova::Flavor", "OS::Cinder::VolumeType"),
)

# How often each type is picked. Any other type has the weight 1.
WEIGHTS = {
    "OS::Nova::Server": 55,
    "OS::Cinder::Volume": 35,
    "OS::Cinder::VolumeAttachment": 14,
    "OS::Neutron::Net": 10,
    "OS::Neutron::Subnet": 20,
    "OS::Neutron::Port": 12,
    "OS::Neutron::SecurityGroup": 14,
    "OS::Neutron::SecurityGroupRule": 10,
    "OS::Neutron::RouterInterface": 5,
    "OS::Neutron::FloatingIP": 4,
    "OS::Heat::AutoScalingGroup": 24,
    "OS::Heat::ResourceGroup": 10,
    "AWS::AutoScaling::AutoScalingGroup": 3,
    "OS::Octavia::PoolMember": 3,
    "template file": 14,
    **dict.fromkeys(FOR_ADMINS, 8),
}
MEMBERS = {"OS::Cinder::Volume": 6, "OS::Nova::Server": 3, "OS::Neutron::Port": 1, "OS::Cinder::VolumeAttachment": 1}

# The types that create each kind of object, where their `lookup` does not say so.
PROVIDERS = {
    "floating ip": ["OS::Neutron::FloatingIP"],
    "eip": ["AWS::EC2::EIP"],
    "vpc": ["AWS::EC2::VPC"],
    "vpc subnet": ["AWS::EC2::Subnet"],
    "route table": ["AWS::EC2::RouteTable"],
    "internet gateway": ["AWS::EC2::InternetGateway"],
    "launch configuration": ["AWS::AutoScaling::LaunchConfiguration"],
    "scaling group": ["OS::Heat::AutoScalingGroup"],
    "aws scaling group": ["AWS::AutoScaling::AutoScalingGroup"],
    "server group": ["OS::Nova::ServerGroup"],
    "config": ["OS::Heat::SoftwareConfig"],
    "handle": ["OS::Heat::WaitConditionHandle"],
    "aws handle": ["AWS::CloudFormation::WaitConditionHandle"],
    "user": ["AWS::IAM::User"],
}
# What the sandbox starts with, by kind.
STOCK = {
    "glance.image": ["cirros", "a"],
    "nova.flavor": ["m1.tiny", "m1.small"],
    "nova.keypair": ["mine"],
    "neutron.network": ["private"],
    "neutron.subnet": ["private-subnet"],
}
# For each kind, its key in the sandbox's inventory.
LISTED_AS = {
    "neutron.network": "networks",
    "neutron.subnet": "subnets",
    "neutron.router": "routers",
    "neutron.port": "ports",
    "neutron.security_group": "security_groups",
    "floating ip": "floatingips",
    "cinder.volume": "volumes",
    "nova.server": "servers",
    "octavia.loadbalancer": "loadbalancers",
    "octavia.listener": "listeners",
    "octavia.pool": "pools",
}
# The kinds of object that only one resource can use at a time.
EXCLUSIVE = ("neutron.port", "cinder.volume", "floating ip", "eip", "handle", "aws handle")
# Types to add with a type that is of little use alone, each with the property that refers back to it.
COMPANIONS = {
    "OS::Neutron::Net": [("OS::Neutron::Subnet", "network")],
    "OS::Heat::AutoScalingGroup": [("OS::Heat::ScalingPolicy", "auto_scaling_group_id")],
    "AWS::AutoScaling::AutoScalingGroup": [("AWS::AutoScaling::ScalingPolicy", "AutoScalingGroupName")],
}


def _block(draw):
    return f"10.{draw.chance.randrange(64, 250)}.{draw.chance.randrange(250)}.0/24"


def _own_name(draw):
    return f"name{draw.chance.randrange(10**6)}"


def _networks(draw):
    def one():
        key = draw.chance.choice(["network", "network", "subnet", "port", "port", "port"])
        return {key: draw.reference(f"neutron.{key}")}

    return [one() for _ in range(draw.chance.choice([1, 1, 1, 2]))]


def _disks(draw):
    chance = draw.chance
    disk = {"delete_on_termination": chance.random() < 0.6, "boot_index": -1}
    if chance.random() < 0.25:
        return [disk | {"image": "cirros", "volume_size": 1, "boot_index": chance.choice([0, -1])}]
    volume = draw.reference("cinder.volume")
    return [disk | {"volume_id": volume, "boot_index": 0 if draw.is_bootable(volume) else -1}]


def _rules(draw):
    def one():
        port = draw.chance.choice([22, 80, 443])
        rule = {"protocol": "tcp", "port_range_min": port, "port_range_max": port}
        group = draw.reference("neutron.security_group", may_add=False) if draw.chance.random() < 0.5 else None
        return rule | ({"remote_mode": "remote_group_id", "remote_group_id": group} if group else {})

    return [one() for _ in range(draw.chance.choice([1, 2]))]


def _port_number(draw):
    return draw.chance.randrange(1000, 60000)


def _servers(draw):
    return {"one": draw.reference("nova.server")}


_PUBLIC = ["public"]
_ROUTE = {"destination": "192.0.2.0/24", "nexthop": "10.0.0.9"}
# Values by "Type.property" (with the type's last word) or by property alone: a list of choices, a `Use`, or a function.
VALUES = {
    "cidr": _block,
    "CidrBlock": _block,
    "dns_nameservers": [["192.0.2.53"], ["192.0.2.54"]],
    "prefixes": lambda draw: [_block(draw)],
    "Router.external_gateway_info": [{"network": "public"}],
    "RouterGateway.network": _PUBLIC,
    "floating_network": _PUBLIC,
    "FloatingIP.pool": _PUBLIC,
    "floatingip_id": Use("floating ip"),
    "floating_ip": Use("floating ip"),
    "ExtraRoute.router_id": ["router1"],
    "ExtraRouteSet.router": ["router1"],
    "destination": _block,
    "nexthop": [_ROUTE["nexthop"]],
    "routes": lambda draw: [_ROUTE | {"destination": _block(draw)}],
    "SecurityGroup.rules": _rules,
    "SecurityGroupRule.protocol": ["udp"],
    "port_range_min": _port_number,
    "port_range_max": [60000],
    "network_type": ["vlan"],
    "physical_network": _PUBLIC,
    "segmentation_id": lambda draw: draw.chance.randrange(1, 4000),
    "size": [1, 1, 2],
    "Volume.Size": [1, 2],
    "instance_uuid": Use("nova.server"),
    "KeyPair.name": _own_name,
    "Flavor.name": _own_name,
    "VolumeType.name": _own_name,
    "ram": [512],
    "vcpus": [1, 2],
    "Server.networks": _networks,
    "block_device_mapping_v2": _disks,
    "Server.scheduler_hints": lambda draw: {"group": draw.reference("server group")},
    "user_data": ["one", "two", "three"],
    "UserData": ["one", "two"],
    "Server.user_data_format": ["RAW", "SOFTWARE_CONFIG"],
    "Server.metadata": [{"role": "web"}, {"role": "db"}],
    "policies": [["anti-affinity"], ["anti-affinity"], ["affinity"]],
    "min_size": [0, 1],
    "max_size": [3],
    "desired_capacity": [1, 2, 2, 3],
    "MinSize": [0, 1],
    "MaxSize": [2],
    "DesiredCapacity": [1, 2],
    "ResourceGroup.count": [0, 1, 2, 2, 3],
    "InstanceGroup.Size": [1, 2],
    "rolling_updates": [{"min_in_service": 3, "max_batch_size": 2}, {"min_in_service": 1, "pause_time": 2}],
    "auto_scaling_group_id": Use("scaling group"),
    "AutoScalingGroupName": Use("aws scaling group"),
    "scaling_adjustment": [-1, -1, 1],
    "ScalingAdjustment": [-1, -1, 1],
    "adjustment_type": ["change_in_capacity"],
    "AdjustmentType": ["ChangeInCapacity"],
    "LaunchConfigurationName": Use("launch configuration"),
    "AvailabilityZones": [["nova"]],
    "AvailabilityZone": ["nova"],
    "VPCZoneIdentifier": [["private-subnet"]],
    "VpcId": Use("vpc"),
    "RouteTableId": Use("route table"),
    "SubnetRouteTableAssociation.SubnetId": Use("vpc subnet"),
    "InternetGatewayId": Use("internet gateway"),
    "EIP": Use("eip"),
    "Device": ["/dev/vdc"],
    "Listeners": [[{"InstancePort": 80, "LoadBalancerPort": 80, "Protocol": "HTTP"}]],
    "UserName": Use("user"),
    "AllowedResources": [[]],
    "handle": Use("handle"),
    "Handle": Use("aws handle"),
    "WaitCondition.timeout": [60],
    "signal_transport": ["HEAT_SIGNAL", "CFN_SIGNAL", "NO_SIGNAL"],
    "server": Use("nova.server"),
    "servers": _servers,
    **{
        f"{kind}Deployment{ending}.config": Use("config")
        for kind in ("Software", "Structured")
        for ending in ("", "s", "Group")
    },
    "configs": [[{"config": "true", "tool": "script"}]],
    "salt": ["1", "2"],
    "protocol": ["HTTP"],
    "protocol_port": _port_number,
    "address": ["10.0.0.7", "10.0.0.8"],
    "HealthMonitor.type": ["TCP", "HTTP"],
    "L7Policy.action": ["REJECT"],
    "L7Rule.type": ["PATH"],
    "L7Rule.value": ["/a", "/b"],
    "lb_algorithm": ["ROUND_ROBIN", "LEAST_CONNECTIONS"],
    "composite_rule": [{"operator": "or", "rules": [{"type": "event"}, {"type": "event"}]}],
    "GnocchiAggregationByResourcesAlarm.query": ['{"=": {"id": "a"}}'],
}
# How often an optional property is stated, where that is not the usual one time in six.
ODDS = {
    **dict.fromkeys(("cidr", "CidrBlock", "size", "Size", "networks", "count", "desired_capacity"), 1),
    **dict.fromkeys(("LaunchConfigurationName", "VPCZoneIdentifier", "SubnetId", "ImageId", "InstanceType"), 1),
    **dict.fromkeys(("physical_network", "segmentation_id", "RouterGateway.network", "pool", "routes"), 1),
    **dict.fromkeys(("SecurityGroupRule.protocol", "port_range_min", "port_range_max"), 1),
    **dict.fromkeys(("InternetGatewayId", "EIP", "EIPAssociation.InstanceId", "config", "DesiredCapacity"), 1),
    "Server.image": 0.9,
    "user_data_update_policy": 0.35,
    "block_device_mapping_v2": 0.45,
    "RouterInterface.subnet": 0.9,
    **dict.fromkeys(("Pool.listener", "Pool.loadbalancer", "external_gateway_info", "SecurityGroup.rules"), 0.6),
    **dict.fromkeys(("rolling_updates", "Server.user_data", "policies", "remote_group"), 0.5),
    "Volume.image": 0.3,
    "source_volid": 0.04,
    # Never set these. The sandbox refuses them, or needs other properties with them, so stacks would fail without
    # testing anything new.
    **dict.fromkeys(
        (
            *("shared", "distributed", "ha", "router_external", "is_default", "is_public", "port_security_enabled"),
            *("no_fixed_ips", "binding:vnic_type", "propagate_uplink_status", "fixed_ips", "floating_subnet"),
            *("ip_version", "ipv6_ra_mode", "ipv6_address_mode", "subnetpool", "segment", "prefixlen", "ethertype"),
            *("min_prefixlen", "default_prefixlen", "max_prefixlen", "default_quota", "Net.admin_state_up"),
            *("software_config_transport", "block_device_mapping", "BlockDeviceMappings", "KeyPair.type", "fail"),
            *("SecurityGroupIngress", "SecurityGroupEgress", "SecurityGroup.VpcId", "tls_enabled", "position"),
            *("session_persistence", "default_pool", "redirect_pool", "http_method", "min_adjustment_step"),
            *("MinAdjustmentStep", "AutoScalingGroup.InstanceId", "LaunchConfiguration.InstanceId", "stateful"),
            *("update_replace", "removal_policies_mode", "concurrent", "context", "time_constraints", "Count"),
            *("WaitCondition.count", "WaitConditionHandle.signal_transport", "HealthCheck", "Status"),
            *("character_classes", "character_sequences", "parts", "inputs", "outputs", "Value.type"),
            *("ephemeral", "swap", "EventAlarm.query", "AvailabilityZone"),
        ),
        0,
    ),
}
