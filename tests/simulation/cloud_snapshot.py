"""The sandbox's objects without ids or other arbitrary values, so that two clouds can be compared."""

import base64
import json
import re


def picture(world, root_id):
    state, inventory = world.installation.store.load(root_id), world.sandbox.inventory()
    added = set(world.added_objects())
    labels = {
        each["id"]: each["name"] for kind in ("networks", "subnets", "security_groups") for each in inventory[kind]
    }
    secrets = [record.notes.data["value"] for record in state.records.values() if record.name == "secret"]
    for record in state.records.values():
        # The names of a scaling group's members depend on its history.
        address = re.sub(r"^pool/\w+", "pool/member", "/".join(state.address(record)))
        if record.physical_id and "Attachment" not in record.type and "Association" not in record.type:
            labels[record.physical_id] = address

    def label(id):
        return labels.get(id, id and "unowned")

    def user_data(server):
        text = base64.b64decode(server.get("OS-EXT-SRV-ATTR:user_data") or "").decode()
        return "the secret" if text in secrets else text if len(text) < 30 else "generated"

    views = {
        "networks": lambda n: [n["name"] if "lan" in n["name"] else None, n["availability_zone_hints"]],
        "subnets": lambda s: [label(s["network_id"]), s["cidr"], s["dns_nameservers"]],
        "routers": lambda r: [bool(r["external_gateway_info"])],
        "floatingips": lambda f: [label(f["port_id"])],
        "security_groups": lambda g: [],
        "security_group_rules": lambda r: [label(r["security_group_id"]), r["direction"], r["port_range_min"]],
        "ports": lambda p: [
            label(p["network_id"]),
            label(p["device_id"]),
            sorted(map(label, p["security_groups"])),
            [label(ip["subnet_id"]) for ip in p["fixed_ips"]],
        ],
        "servers": lambda s: [
            s["status"],
            s["flavor"]["original_name"],
            s["image"] and s["image"]["id"],
            s["key_name"],
            s["metadata"],
            user_data(s),
        ],
        "volumes": lambda v: [v["size"], v["status"], [label(each["server_id"]) for each in v["attachments"]]],
    }
    lines = [
        json.dumps([kind, labels.get(each.get("id")), views[kind](each) if kind in views else each.get("name")])
        for kind, objects in inventory.items()
        for each in objects
        if (kind, each.get("id") or each.get("name")) in added
    ]
    addresses = sorted(re.sub(r"^pool/\w+", "pool/member", "/".join(state.address(r))) for r in state.records.values())
    outputs = {name: output["value"] for name, output in state.root.outputs.items()}
    return {"objects": sorted(lines), "resources": addresses, "outputs": outputs}
