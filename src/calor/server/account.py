"""The server's own login to a real cloud."""

from pathlib import Path

from calor.changes.errors import Refused
from calor.cloud.login import KeystoneRequest, password_auth
from calor.cloud.transport import HttpTransport
from calor.server.config import Keystone
from calor.service.decoding import to_text


def service_account(keystone: Keystone) -> KeystoneRequest:
    """The server's login. Its transport also carries the requests that the server makes for users."""
    try:
        password = keystone.password or to_text(Path(keystone.password_file).read_bytes()).rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", "it is not text")
        raise Refused(f"Cannot read keystone.password_file, {keystone.password_file}: {cause}") from None
    if keystone.ca_file and not Path(keystone.ca_file).exists():
        raise Refused(f"keystone.ca_file, {keystone.ca_file}, does not exist")
    auth = password_auth(keystone.username, password, keystone.project_name, keystone.user_domain_name)
    auth["scope"]["project"]["domain"] = {"name": keystone.project_domain_name}
    url = keystone.auth_url if keystone.auth_url.endswith("/v3") else f"{keystone.auth_url}/v3"
    transport = HttpTransport(keystone.ca_file or True)
    return KeystoneRequest(transport, url, auth, keystone.region, keystone.interface, needs_region=True)
