"""A stack with a little of everything, and its move from any Heat API to calor."""

import json
import time

from calor.cloud.transport import HttpTransport
from tests.api.served import until
from tests.world import attr, hot, ref, resource

HIDDEN = "--parameter token=sesame-1 --parameter inner_token=sesame-2"


def param(name):
    return {"get_param": name}


def policy(size):
    """It sets the size of the group `fleet`."""
    exactly = {"adjustment_type": "exact_capacity", "scaling_adjustment": size}
    return resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("fleet"), **exactly)


def scale(heat, path, size):
    fleet = heat.nested(path, "fleet")
    heat.call("POST", f"{path}/resources/policy/signal")

    def has_grown():
        time.sleep(0.3)
        states = [each["resource_status"] for each in heat.resources(fleet).values()]
        return states == ["CREATE_COMPLETE"] * size and heat.show(fleet)["stack_status"].endswith("COMPLETE")

    until(has_grown)


def web():
    networks = [{"network": param("net")}, {"subnet": param("subnet")}]
    return hot(
        {
            "server": resource(
                "OS::Nova::Server",
                image="cirros",
                flavor="m1.tiny",
                key_name=param("key"),
                networks=networks,
                metadata={"stack": param("OS::stack_name"), "colour": param("colour")},
            ),
            "disk": resource("OS::Cinder::Volume", size=1),
            "mount": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("disk")),
        },
        parameters={name: {"type": "string"} for name in ("net", "subnet", "key", "colour")}
        | {"inner_token": {"type": "string", "hidden": True}},
        outputs={
            "addresses": {"value": attr("server", "networks", param("net"))},
            "name": {"value": attr("server", "name")},
            "stack": {"value": [param("OS::stack_id"), param("OS::stack_name"), param("inner_token")]},
        },
    )


def shop(web_type, removed=(), **key):
    member = resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[{"subnet": ref("subnet")}])
    rule = {"protocol": "tcp", "port_range_min": param("port"), "port_range_max": param("port")}
    resources = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.77.0.0/24"),
        "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "link": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
        "wall": resource("OS::Neutron::SecurityGroup", rules=[rule]),
        "ping": resource("OS::Neutron::SecurityGroupRule", security_group=ref("wall"), protocol="icmp"),
        "door": member,
        "address": resource("OS::Neutron::FloatingIP", floating_network="public"),
        "binding": resource(
            "OS::Neutron::FloatingIPAssociation", "link", floatingip_id=ref("address"), port_id=ref("door")
        ),
        "key": resource("OS::Nova::KeyPair", name=param("OS::stack_name"), save_private_key=True, **key),
        "password": resource("OS::Heat::RandomString"),
        "web": resource(web_type, net=ref("net"), subnet=ref("subnet"), key=ref("key"), colour=param("colour")),
        "pool": resource(
            "OS::Heat::ResourceGroup",
            count=param("count"),
            resource_def=member,
            removal_policies=[{"resource_list": list(removed)}],
        ),
        "fleet": resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=5, resource=member),
        "size": resource("OS::Heat::Value", value=attr("fleet", "current_size")),
        "chain": resource("OS::Heat::ResourceChain", resources=["OS::Heat::RandomString"] * 2),
        "greeting": resource("OS::Heat::CloudConfig", cloud_config={"hostname": "shop"}),
        "boot": resource("OS::Heat::MultipartMime", parts=[{"config": ref("greeting")}]),
    }
    outputs = {
        "ids": [param("OS::stack_id"), ref("web"), ref("pool"), ref("link"), ref("boot")],
        "web": [attr("web", name) for name in ("addresses", "name", "stack")],
        "secrets": [ref("password"), attr("key", "private_key"), attr("chain", "refs"), param("token")],
        "pool": attr("pool", "refs_map"),
        "fleet": attr("fleet", "refs"),
        "boot": attr("boot", "config"),
    }
    parameters = {
        "token": {"type": "string", "hidden": True},
        "colour": {"type": "string", "default": "red"},
        "port": {"type": "number", "default": 22},
        "count": {"type": "number", "default": 2},
    }
    return hot(resources, parameters=parameters, outputs={name: {"value": value} for name, value in outputs.items()})


def open_shop(heat, calor, **key):
    """A stack with a past: one group has lost a member, and the other has been scaled. Gives its path."""
    calor.write("web.yaml", web())
    calor.write("shop.yaml", shop("web.yaml", **key))
    url = (calor.folder / "web.yaml").as_uri()
    first = shop(url, **key)
    first["resources"]["policy"] = policy(3)
    path = heat.create(
        first,
        files={url: json.dumps(web())},
        parameters={"token": "sesame-1", "colour": "green"},
        environment={"parameter_defaults": {"inner_token": "sesame-2"}},
        tags="shop",
    )
    scale(heat, path, 3)
    # A policy needs a calor server, and this stack is to go into local state too.
    return heat.update(path, "PATCH", template=shop(url, removed=["0"], **key))


def abandon(heat, path):
    heat.call("DELETE", f"{path}/abandon")
    heat.wait(path, "DELETE_COMPLETE")


def name_of(path):
    return path.split("/")[2]


def inventory(api):
    """The ids of the project's objects."""
    sdk, own = api.sdk, {"project_id": api.project}

    def ids(service, path, key, **query):
        return {each["id"] for each in getattr(sdk, service).get(path, params=query).json()[key]}

    paths = ("networks", "subnets", "ports", "routers", "floatingips", "security-groups", "security-group-rules")
    found = {path: ids("network", f"/{path}", path.replace("-", "_"), **own) for path in paths}
    return found | {
        "servers": ids("compute", "/servers", "servers"),
        "volumes": ids("block_storage", "/volumes", "volumes"),
        "keypairs": {each["keypair"]["name"] for each in sdk.compute.get("/os-keypairs").json()["keypairs"]},
    }


def record_requests(monkeypatch):
    """All that a command in this process sends once it has logged in, as (method, URL)."""
    sent, send = [], HttpTransport.send

    async def recorded(self, method, url, headers, body):
        sent.append((method, url))
        return await send(self, method, url, headers, body)

    monkeypatch.setattr(HttpTransport, "send", recorded)
    return sent


def values(calor, name, flags=""):
    return {key: each["value"] for key, each in calor(f"outputs {name} -f json {flags}").json.items()}


def live_on(calor, api, name, outputs, flags=""):
    """Once Heat has let go: nothing to do, then an update, then a deletion."""
    before = inventory(api)
    assert values(calor, name, flags) == outputs
    assert calor(f"plan {name} --existing -f json {flags}").json["changes"] == []
    # From the user's own files, which spell the nested template's name differently.
    own = calor(f"plan {name} -t shop.yaml --existing -f json {flags}").json
    assert [each["address"] for each in own["changes"] if not each["nested"]] == []

    calor(f"up {name} --existing --parameter colour=blue --parameter port=443 --parameter count=3 --yes {flags}")

    after, now = inventory(api), values(calor, name, flags)
    assert now | {"pool": None} == outputs | {"pool": None}
    assert sorted(now["pool"]) == ["1", "2", "3"]
    assert after["ports"] == before["ports"] | {now["pool"]["3"]}
    (server,) = after["servers"]
    assert api.sdk.compute.get(f"/servers/{server}").json()["server"]["metadata"]["colour"] == "blue"
    rules = after["security-group-rules"], before["security-group-rules"]
    (added,), (_,) = rules[0] - rules[1], rules[1] - rules[0]
    assert api.sdk.network.get_security_group_rule(added).port_range_min == 443

    calor(f"down {name} --yes {flags}")
