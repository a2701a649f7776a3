"""Swift with one replica in a folder, which needs extended attributes. It has no memcached and no daemons.

pyeclib's wheel brings liberasurecode. Where it has no wheel, install Debian's liberasurecode-dev first.
"""

import getpass
import secrets

from scripts.cloud_services.place import Place

TYPE, PATH, PORT = "object-store", "/v1/AUTH_%(project_id)s", 40

_KINDS = ("account", "container", "object")
# No setting moves swift.conf out of /etc.
_RUNNER = """\
import os, runpy, sys
from swift.common import utils
utils.set_swift_dir(os.getcwd())
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
_FILTERS = {
    "catch_errors": "",
    "gatekeeper": "",
    "healthcheck": "",
    "listing_formats": "",
    "tempurl": "",
    "authtoken": None,
    "keystoneauth": "operator_roles = admin, member",
    "staticweb": "",
    "copy": "",
    "dlo": "",
    "versioned_writes": "allow_versioned_writes = true\nallow_object_versioning = true",
    "symlink": "",
}


def prepare(place: Place) -> dict[str, list[str]]:
    place.write("swift.conf", f"[swift-hash]\nswift_hash_path_suffix = {secrets.token_hex(8)}\n")
    runner = str(place.write("run.py", _RUNNER))
    (place.folder / "devices/disk").mkdir(parents=True)

    def server(kind: str, port: int, pipeline: str, rest: str) -> list[str]:
        # Without a syslog, Swift sends its log to UDP port 514. This is one of its own, and `-v` fills the file.
        settings = f"""\
[DEFAULT]
bind_ip = 127.0.0.1
bind_port = {port}
workers = 0
user = {getpass.getuser()}
swift_dir = {place.folder}
devices = {place.folder}/devices
mount_check = false
disable_fallocate = true
node_timeout = 60
conn_timeout = 30
log_udp_host = 127.0.0.1
log_udp_port = {place.port + 9}
[pipeline:main]
pipeline = {pipeline} {kind}-server
[app:{kind}-server]
use = egg:swift#{kind}
{rest}
"""
        return place.script(
            runner, place.venv / f"bin/swift-{kind}-server", place.write(f"{kind}.conf", settings), "-v"
        )

    commands = {}
    for port, kind in enumerate(_KINDS, place.port + 1):
        for step in ("create 1 1 0", f"add r1z1-127.0.0.1:{port}/disk 1", "rebalance"):
            place.run(place.script("swift-ring-builder", f"{kind}.builder", *step.split()))
        commands[kind] = server(kind, port, "", "")
    filters = [
        f"[filter:{name}]\nuse = egg:swift#{name}\n{more}" for name, more in _FILTERS.items() if more is not None
    ]
    token = "[filter:authtoken]\npaste.filter_factory = keystonemiddleware.auth_token:filter_factory"
    rest = ["account_autocreate = true", *filters, token, "delay_auth_decision = true", place.credentials]
    return commands | {"proxy": server("proxy", place.port, " ".join(_FILTERS), "\n".join(rest))}
