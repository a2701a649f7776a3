"""Building a server's user data, in the formats that cloud-init and Ignition read."""

import hashlib
import json
from email.message import Message
from email.mime.multipart import MIMEMultipart
from urllib.parse import quote, urlsplit

from calor.resources.heat.configs import mime_part, mime_parts
from calor.template.values import Json, Value

FORMATS = ("HEAT_CFNTOOLS", "RAW", "SOFTWARE_CONFIG")
# Where a guest's agents look for their files. Current heat-cfntools and os-collect-config use the first folder, and
# older versions use the second.
_FOLDERS = ("/var/lib/heat-cfntools", "/var/lib/cloud/data")
_FILE_TYPE = "x-cfninitdata"

# This runs inside cloud-init, whose Python may be 2.
_PART_HANDLER = f'''\
#part-handler
"""Saves each text/{_FILE_TYPE} part where the guest's agents look for it."""
import os

FOLDERS = {_FOLDERS!r}


def list_types():
    return ["text/{_FILE_TYPE}"]


def handle_part(data, ctype, filename, payload):
    if ctype not in list_types():
        return
    content = payload if isinstance(payload, bytes) else payload.encode("utf-8")
    for folder in FOLDERS:
        if not os.path.isdir(folder):
            os.makedirs(folder, 0o700)
        path = os.path.join(folder, os.path.basename(filename))
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as saved:
            saved.write(content)
'''

_RUNNER = f"""\
#!/bin/sh
# Runs the template's user data, and keeps what it prints.
folder={_FOLDERS[0]}
log=/var/log/heat-provision.log
(umask 077; : >> "$log")
status=0
# The shell would take any text for a script, even a #cloud-config.
if [ "$(head -c 2 "$folder/cfn-userdata")" = '#!' ]; then
    chmod 700 "$folder/cfn-userdata"
    "$folder/cfn-userdata" >> "$log" 2>&1
    status=$?
    echo "The user data ended with status $status." >> "$log"
else
    echo "The user data does not start with #!, so it was not run." >> "$log"
fi
cat "$log"
[ "$status" -eq 0 ] && touch "$folder/provision-finished"
exit "$status"
"""

_BOOT_HOOK = """\
#!/bin/sh
# Templates call heat-cfntools in /opt/aws/bin, where its packages do not put it.
# Without --source, this would link only tools in /usr/bin, and pip installs them elsewhere.
if linker=$(command -v cfn-create-aws-symlinks); then "$linker" --source "${linker%/*}" || true; fi
"""


def compose(
    text: str, format: str, *, metadata: Json, admin_user: str | None = None, metadata_url: str | None = None
) -> str:
    """A server's user data. The same arguments always give the same text.

    `metadata` becomes `cfn-init-data`, so an agent's settings belong in it. `metadata_url` is where heat-cfntools
    finds the CloudFormation API.
    """
    if format == "RAW":
        return text
    if format == "SOFTWARE_CONFIG" and (ignition := _as_ignition(text)):
        return _ignition_with_metadata(ignition, metadata) if metadata else text
    settings = {"output": {"all": "| tee -a /var/log/cloud-init-output.log"}}
    cloud_config = json.dumps(settings | {"user": {"name": admin_user}} if admin_user else settings)
    parts: list[Message] = [
        mime_part(f"#cloud-config\n{cloud_config}\n", "cloud-config", "cloud-config"),
        mime_part(_BOOT_HOOK, "cloud-boothook", "boothook.sh"),
        mime_part(_PART_HANDLER, "part-handler", "part-handler.py"),
    ]
    files = {"cfn-init-data": json.dumps(metadata)} if metadata else {}
    if format == "HEAT_CFNTOOLS":
        parts += [mime_part(text, _FILE_TYPE, "cfn-userdata"), mime_part(_RUNNER, "x-shellscript", "run-userdata.sh")]
        if metadata_url:
            files |= {"cfn-metadata-server": metadata_url, "cfn-boto-cfg": _boto_settings(metadata_url)}
    elif text:
        # cloud-init tells the type of a plain part from its first line.
        parts += mime_parts(text) or [mime_part(text, "plain", None)]
    parts += [mime_part(content, _FILE_TYPE, name) for name, content in files.items()]
    boundary = hashlib.sha256("".join(part.as_string() for part in parts).encode()).hexdigest()[:32]
    return MIMEMultipart(boundary=f"=={boundary}==", _subparts=parts).as_string()


def _boto_settings(metadata_url: str) -> str:
    url = urlsplit(metadata_url)
    settings = {
        "cfn_region_name": "heat",
        "cfn_region_endpoint": url.hostname,
        "is_secure": int(url.scheme == "https"),
        "https_validate_certificates": 1,
    }
    return "[Boto]\n" + "".join(f"{name} = {value}\n" for name, value in settings.items())


def _as_ignition(text: str) -> Json | None:
    try:
        document: Value = json.loads(text)
        return document if document["ignition"]["version"] else None
    except (ValueError, TypeError, KeyError):
        return None


def _ignition_with_metadata(document: Json, metadata: Json) -> str:
    storage = document.get("storage", {})
    if not isinstance(storage, dict) or not isinstance(files := storage.get("files", []), list):
        raise ValueError("In an Ignition config, `storage` must be a map, and its `files` a list")
    entry: Json = {"mode": 0o640, "contents": {"source": f"data:,{quote(json.dumps(metadata))}"}}
    if str(document["ignition"]["version"]).startswith("2"):
        entry["filesystem"] = "root"
    added = [{"path": f"{folder}/cfn-init-data", **entry} for folder in _FOLDERS]
    return json.dumps(document | {"storage": storage | {"files": files + added}})
