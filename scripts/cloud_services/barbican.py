"""Barbican, with its software key store. It fills orders inside the request, so it needs no worker."""

import base64
import secrets

from scripts.cloud_services.place import HERE, Place

TYPE, PATH, PORT = "key-manager", "", 20


def prepare(place: Place) -> dict[str, list[str]]:
    # Its plug-ins each read the settings anew, from the usual places only.
    place.write(
        ".barbican/barbican.conf",
        f"""
[DEFAULT]
host_href = {place.url}
db_auto_create = true
transport_url = fake://
[database]
connection = sqlite:///{place.folder}/barbican.sqlite
sqlite_synchronous = false
[simple_crypto_plugin]
kek = {base64.urlsafe_b64encode(secrets.token_bytes(32)).decode()}
[oslo_policy]
enforce_new_defaults = true
[keystone_authtoken]
interface = public
{place.credentials}
""",
    )
    paste = place.venv / "etc/barbican/barbican-api-paste.ini"
    return {"api": place.script(str(HERE / "barbican_process.py"), place.port, paste)}
