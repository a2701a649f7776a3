"""Stacks of any size, in the shapes that people have. Each function gives a template and its files."""

from tests.world import attr, hot, ref, resource

CONFIG = resource("OS::Heat::SoftwareConfig", group="script", config="echo hi")
INPUTS = {f"k{number}": "v" for number in range(20)}
REPORT = {"deploy_status_code": 0}


def param(name):
    return {"get_param": name}


def parameters(**types):
    return {name: {"type": type} for name, type in types.items()}


def group(size, member):
    return resource("OS::Heat::ResourceGroup", count=size, resource_def=member)


def deployment(server, **more):
    return resource("OS::Heat::SoftwareDeployment", **{"config": ref("config"), "server": server, **more})


def deployments(size):
    """Deployments `d0`, `d1` and so on, each on a server of its own that has metadata."""
    resources = {"config": CONFIG}
    for number in range(size):
        metadata = {"stack": param("OS::stack_name")}
        resources[f"s{number}"] = resource("OS::Heat::DeployedServer") | {"metadata": metadata}
        resources[f"d{number}"] = deployment(ref(f"s{number}"), input_values=INPUTS)
    return hot(resources), {}


def deployments_on_one_server(size):
    each = {f"d{number}": deployment(ref("server"), input_values=INPUTS) for number in range(size)}
    return hot({"config": CONFIG, "server": resource("OS::Heat::DeployedServer"), **each}), {}


def deployment_group(size):
    """The group `all`, with the members `d0`, `d1` and so on. No stack owns their servers."""
    servers = {f"d{number}": f"node-{number}" for number in range(size)}
    all = resource("OS::Heat::SoftwareDeploymentGroup", config=ref("config"), servers=servers, input_values=INPUTS)
    return hot({"config": CONFIG, "all": all}, outputs={"codes": {"value": attr("all", "deploy_status_codes")}}), {}


def wait_conditions(size):
    """Handles `d0`, `d1` and so on, each with a wait condition of its own."""
    resources = {}
    for number in range(size):
        resources[f"d{number}"] = resource("OS::Heat::WaitConditionHandle")
        resources[f"w{number}"] = resource("OS::Heat::WaitCondition", handle=ref(f"d{number}"), timeout=3600)
    return hot(resources), {}


def one_wait_condition(size):
    wait = resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=3600, count=size)
    return hot({"handle": resource("OS::Heat::WaitConditionHandle"), "wait": wait}), {}


_NETWORK = {
    "config": CONFIG,
    "net": resource("OS::Neutron::Net"),
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.8.0.0/16"),
}
_NODE = hot(
    {
        "port": resource("OS::Neutron::Port", network=param("net")),
        "volume": resource("OS::Cinder::Volume", size=1),
        "server": resource(
            "OS::Nova::Server",
            image="cirros",
            flavor="m1.tiny",
            networks=[{"port": ref("port")}],
            user_data_format="SOFTWARE_CONFIG",
        ),
        "attachment": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("volume")),
        "deployment": deployment(ref("server"), config=param("config"), signal_transport="NO_SIGNAL"),
    },
    parameters=parameters(net="string", config="string"),
    outputs={"address": {"value": attr("port", "fixed_ips", 0, "ip_address")}},
)
_A_NODE = resource("node.yaml", net=ref("net"), config=ref("config"))


def members(size):
    """A group of nested stacks, each with a port, a server, an attached volume and a deployment."""
    outputs = {"addresses": {"value": attr("group", "address")}}
    return hot({**_NETWORK, "group": group(size, _A_NODE)}, outputs=outputs), {"node.yaml": _NODE}


def all_addresses(size):
    """A group of ports, and a group whose members are each given all those ports' ids and addresses."""
    port = hot(
        {"port": resource("OS::Neutron::Port", network=param("net"))},
        parameters=parameters(net="string"),
        outputs={
            "OS::stack_id": {"value": ref("port")},
            "address": {"value": attr("port", "fixed_ips", 0, "ip_address")},
        },
    )
    inputs = {"ids": param("ids"), "addresses": param("addresses")}
    peer = hot(
        {
            "server": resource("OS::Heat::DeployedServer"),
            "hosts": deployment(
                ref("server"), config=param("config"), signal_transport="NO_SIGNAL", input_values=inputs
            ),
        },
        parameters=parameters(config="string", ids="comma_delimited_list", addresses="json"),
    )
    given = {"config": ref("config"), "ids": attr("ports", "refs"), "addresses": attr("ports", "attributes", "address")}
    groups = {
        "ports": group(size, resource("port.yaml", net=ref("net"))),
        "peers": group(size, resource("peer.yaml", **given)),
    }
    return hot(_NETWORK | groups), {"port.yaml": port, "peer.yaml": peer}


def scaling_group(size):
    """A scaling group of nested stacks, which a signal to `grow` makes one larger."""
    values = {name: resource("OS::Heat::Value", value=param("config")) for name in ("a", "b")}
    member = hot(values, parameters=parameters(config="string"), outputs={"a": {"value": attr("a", "value")}})
    bounds = {"min_size": 0, "max_size": 10_000, "desired_capacity": size}
    step = {"scaling_adjustment": 1, "adjustment_type": "change_in_capacity"}
    resources = {
        "config": CONFIG,
        "group": resource("OS::Heat::AutoScalingGroup", resource=resource("node.yaml", config=ref("config")), **bounds),
        "grow": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("group"), **step),
    }
    return hot(resources, outputs={"size": {"value": attr("group", "current_size")}}), {"node.yaml": member}
