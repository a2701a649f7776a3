"""CloudFormation templates, written as maps."""

from calor.cloud.collection import NETWORKS, SERVERS
from calor.engine.metadata import read_metadata


def cfn(resources, parameters=(), **outputs):
    return {
        "HeatTemplateFormatVersion": "2012-12-12",
        "Parameters": {name: {"Type": "String"} for name in parameters},
        "Resources": resources,
        "Outputs": {name: {"Value": value} for name, value in outputs.items()},
    }


def aws(type, /, Metadata=None, UpdatePolicy=None, DependsOn=None, **properties):
    sections = {"Metadata": Metadata, "UpdatePolicy": UpdatePolicy, "DependsOn": DependsOn}
    given = {name: value for name, value in sections.items() if value}
    return {"Type": type if type.startswith("OS::") else f"AWS::{type}", "Properties": properties, **given}


def instance(**properties):
    return aws("EC2::Instance", **{"ImageId": "cirros", "InstanceType": "m1.tiny", **properties})


def ref(name):
    return {"Ref": name}


def att(name, attribute):
    return {"Fn::GetAtt": [name, attribute]}


def tags(**values):
    return [{"Key": key, "Value": value} for key, value in values.items()]


def private_subnet(world):
    return world.list(NETWORKS, name="private")[0]["subnets"][0]


def server(stack, address):
    return stack.world.get(SERVERS, stack.physical_id(address))


def metadata(stack, address):
    """As a guest would get it."""
    store = stack.world.installation.store
    state = store.load(stack.id)
    current = (each for each in state.records.values() if each.is_current)
    record = next(each for each in current if "/".join(state.address(each)) == address)
    return read_metadata(store, state.root.project_id, record)


def members(stack, group):
    return [address for address in stack.resources() if address.rpartition("/")[0] == group]


def launch_configuration(**properties):
    return aws("AutoScaling::LaunchConfiguration", **{"ImageId": "cirros", "InstanceType": "m1.tiny", **properties})


def scaling_group(size, **properties):
    given = {"AvailabilityZones": ["nova"], "LaunchConfigurationName": ref("config"), "MinSize": 0, "MaxSize": 5}
    merged = given | {"DesiredCapacity": size} | properties
    return aws("AutoScaling::AutoScalingGroup", **{name: each for name, each in merged.items() if each is not None})
