"""The config drive that Nova's compute service would make for a server."""

import base64
import email
import json
import re
import subprocess
from urllib.parse import urlsplit


def _check_addresses(user_data):
    """Left to its defaults, an agent calls the metadata address. Refuse user data that would let it."""
    for part in email.message_from_bytes(user_data).walk():
        text = (part.get_payload(decode=True) or b"").decode()
        assert {urlsplit(url).hostname for url in re.findall(r"https?://[\w.:-]+", text)} <= {"127.0.0.1"}
        assert text.count("cfn-signal") == text.count("cfn-signal --id")
        if part.get_filename() == "cfn-init-data" and "os-collect-config" in text:
            assert json.loads(text)["os-collect-config"]["collectors"] in (["cfn", "local"], ["heat", "local"])


def write_config_drive(path, server, keys, mac, address, network):
    user_data = base64.b64decode(server["OS-EXT-SRV-ATTR:user_data"])
    _check_addresses(user_data)
    about = {
        "uuid": server["id"],
        "name": server["name"],
        "hostname": server["OS-EXT-SRV-ATTR:hostname"],
        "meta": server["metadata"],
        "public_keys": keys,
    }
    fixed = {"id": "network0", "type": "ipv4", "link": "tap0", "ip_address": address, "netmask": str(network.netmask)}
    networks = {"links": [{"id": "tap0", "type": "ovs", "ethernet_mac_address": mac}], "networks": [fixed]}
    tree = path.with_suffix("")
    # cloud-init reads network_data.json only from this version on.
    folder = tree / "openstack/2015-10-15"
    folder.mkdir(parents=True)
    (folder / "user_data").write_bytes(user_data)
    (folder / "meta_data.json").write_text(json.dumps(about))
    (folder / "network_data.json").write_text(json.dumps(networks))
    subprocess.run(["genisoimage", "-quiet", "-r", "-V", "config-2", "-o", path, tree], check=True)
