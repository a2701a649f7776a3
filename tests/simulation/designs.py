"""Random stacks, and random edits of them. A design is a table of choices, from which a template is rendered."""

from tests.world import attr, hot, ref, resource

CHOICES = {
    "word": ["ash", "elm", "oak"],
    "salt": ["1", "2"],
    "net name": ["lan", "renamed-lan"],
    "net": ["net", "net", "other-net"],
    "dns": [[], ["192.0.2.53"]],
    "second subnet": [None, "10.71.0.0/24", "10.72.0.0/24"],
    "open ports": [[22], [22, 80], [443]],
    "port": ["port", "front"],
    "port address": [None, "10.70.0.200", "10.70.0.201"],
    "port guarded": [True, False],
    "floating": [None, "direct", "association"],
    "server": [None, "web", "web", "app"],
    "flavor": ["m1.tiny", "m1.small"],
    "flavor policy": ["RESIZE", "REPLACE"],
    "image": ["cirros", "a", "volume"],
    "user data": ["fixed", "word", "secret"],
    "extra interface": [None, "private", "subnet"],
    "key": [None, "mine", "own"],
    "data disk": [None, "attachment", "mapping"],
    "disk size": [1, 1, 2],
    "child": [None, "child", "part"],
    "child has port": [True, False],
    "group size": [0, 1, 3],
    "group size is late": [False, True],
    "group member": ["value", "child", "server"],
    "group rolls": [False, True],
    "scaling size": [None, 1, 3],
    "old spellings": [False, True],
}


# Each part of a stack, with the choices that shape it.
PARTS = {
    "network": [
        name for name in CHOICES if name.startswith(("net", "dns", "second", "open", "port", "floating", "old"))
    ],
    "server": [
        "server",
        "flavor",
        "flavor policy",
        "image",
        "user data",
        "extra interface",
        "key",
        "data disk",
        "disk size",
    ],
    "nesting": [name for name in CHOICES if name.startswith(("child", "group", "scaling"))],
    "signals": [],
}


def random_design(chance, parts=("network", "server", "nesting")):
    return {name: chance.choice(options) for name, options in CHOICES.items()} | {"parts": list(parts)}


def edited(design, chance):
    relevant = ["word", "salt", *(name for part in design["parts"] for name in PARTS[part])]
    names = chance.sample(relevant, min(chance.choice([1, 1, 2, 3, 6]), len(relevant)))
    changed = design | {name: chance.choice(CHOICES[name]) for name in names}
    return changed | {"disk size": max(design["disk size"], changed["disk size"])}


def _param(name):
    return {"get_param": name}


def _given(**properties):
    return {name: value for name, value in properties.items() if value is not None}


CHILD = hot(
    {
        "label": resource("OS::Heat::Value", value={"list_join": ["-", [_param("word"), "child"]]}),
        "mark": resource("OS::Heat::TestResource", update_replace_value=attr("label", "value"), wait_secs=0.5),
        "port": resource("OS::Neutron::Port", network=_param("net"), name=attr("label", "value"))
        | {"condition": "wired"},
    },
    parameters={"word": {"type": "string"}, "net": {"type": "string"}, "wired": {"type": "boolean", "default": False}},
    conditions={"wired": _param("wired")},
    outputs={"value": {"value": attr("label", "value")}},
)


def render(design):
    """Render a design as the keyword arguments of `up`."""
    resources = {
        "word": resource("OS::Heat::Value", value=_param("word")),
        "secret": resource("OS::Heat::RandomString", salt=design["salt"], length=20),
    }
    for part in design["parts"]:
        resources |= {"network": _network, "server": _server, "nesting": _nesting, "signals": _signals}[part](design)
    readable = ["word", design["child"], design["group member"] != "server" and "group"]
    outputs = {name: {"value": attr(name, "value")} for name in readable if name in resources}
    template = hot(resources, parameters={"word": {"type": "string"}}, outputs=outputs)
    return {"template": template, "parameters": {"word": design["word"]}, "files": {"child.yaml": CHILD}}


def _signals(design):
    return {
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "ready": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=3000),
        "listener": resource("OS::Heat::None") | {"metadata": {"heard": attr("ready", "data"), "word": _param("word")}},
    }


def _net(design):
    return ref(design["net"]) if "network" in design["parts"] else "private"


def _network(design):
    old = "_id" if design["old spellings"] else ""
    on_net, port = {f"network{old}": ref(design["net"])}, design["port"]
    rules = [{"protocol": "tcp", "port_range_min": number, "port_range_max": number} for number in design["open ports"]]
    found = {
        design["net"]: resource("OS::Neutron::Net", name=design["net name"]),
        "subnet": resource(
            "OS::Neutron::Subnet",
            **on_net,
            cidr="10.70.0.0/24",
            dns_nameservers=design["dns"],
            allocation_pools=[{"start": "10.70.0.2", "end": "10.70.0.199"}],  # below the addresses that ports ask for
        ),
        "guard": resource("OS::Neutron::SecurityGroup", rules=rules),
        port: resource(
            "OS::Neutron::Port",
            **on_net,
            fixed_ips=[_given(**{f"subnet{old}": ref("subnet")}, ip_address=design["port address"])],
            security_groups=[ref("guard")] if design["port guarded"] else [],
        ),
    }
    if design["second subnet"]:
        found["net2"] = resource("OS::Neutron::Net")
        found["subnet2"] = resource("OS::Neutron::Subnet", network=ref("net2"), cidr=design["second subnet"])
    if design["floating"]:
        found["router"] = resource("OS::Neutron::Router", external_gateway_info={"network": "public"})
        ends = {f"router{old}": ref("router"), f"subnet{old}": ref("subnet")}
        found["uplink"] = resource("OS::Neutron::RouterInterface", **ends)
        bound = ref(port) if design["floating"] == "direct" else None
        found["address"] = resource("OS::Neutron::FloatingIP", **_given(floating_network="public", port_id=bound))
    if design["floating"] == "association":
        found["binding"] = resource(
            "OS::Neutron::FloatingIPAssociation", floatingip_id=ref("address"), port_id=ref(port)
        )
    return found


def _server(design):
    found, name = {"disk": resource("OS::Cinder::Volume", size=design["disk size"])}, design["server"]
    if design["key"] == "own":
        found["key"] = resource("OS::Nova::KeyPair", name="own", save_private_key=design["salt"] == "1")
    if not name:
        return found
    mappings = [{"volume_id": ref("disk"), "boot_index": -1}] if design["data disk"] == "mapping" else []
    if design["image"] == "volume":
        found["root"] = resource("OS::Cinder::Volume", size=1, image="cirros")
        mappings.insert(0, {"volume_id": ref("root"), "boot_index": 0})
    wired = "network" in design["parts"]
    extra = {None: [], "private": [{"network": "private"}], "subnet": [{"subnet": ref("subnet")}]}
    texts = {"fixed": "hello", "word": attr("word", "value"), "secret": ref("secret")}
    found[name] = resource(
        "OS::Nova::Server",
        **_given(
            image=None if design["image"] == "volume" else design["image"],
            key_name=ref("key") if design["key"] == "own" else design["key"],
            block_device_mapping_v2=mappings or None,
        ),
        flavor=design["flavor"],
        flavor_update_policy=design["flavor policy"],
        networks=[{"port": ref(design["port"])}, *extra[design["extra interface"]]] if wired else extra["private"],
        metadata={"word": attr("word", "value")},
        user_data_format="RAW",
        user_data=texts[design["user data"]],
    )
    if design["data disk"] == "attachment":
        found["plug"] = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref(name), volume_id=ref("disk"))
    return found


def _nesting(design):
    child = resource("child.yaml", word=attr("word", "value"), net=_net(design), wired=design["child has port"])
    members = {
        "value": resource("OS::Heat::Value", value={"list_join": ["-", [attr("word", "value"), "%index%"]]}),
        "child": child,
        "server": resource(
            "OS::Nova::Server", image="cirros", flavor=design["flavor"], networks=[{"network": _net(design)}]
        ),
    }
    member, count, found = members[design["group member"]], design["group size"], {}
    if design["group size is late"]:
        digits = [{"sequence": str(count)}]
        found["size"] = resource("OS::Heat::RandomString", length=1, character_classes=[], character_sequences=digits)
        count = attr("size", "value")
    found["group"] = resource("OS::Heat::ResourceGroup", count=count, resource_def=member)
    if design["group rolls"]:
        found["group"]["update_policy"] = {
            "rolling_update": {"min_in_service": 3, "max_batch_size": 2, "pause_time": 1}
        }
    if size := design["scaling size"]:
        rolling = {"min_in_service": 2, "max_batch_size": 2}
        bounds = {"min_size": size, "max_size": size}
        found["pool"] = resource("OS::Heat::AutoScalingGroup", resource=child, rolling_updates=rolling, **bounds)
    return found | ({design["child"]: child} if design["child"] else {})
