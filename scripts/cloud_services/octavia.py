"""Octavia: its API and its amphora worker, with the no-op drivers. Only a load balancer's VIP port is real."""

import datetime
import secrets

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from scripts.cloud_services.place import HERE, Place

TYPE, PATH, PORT = "load-balancer", "", 0

_SETTINGS = """
[DEFAULT]
host = localhost
transport_url = fake:/
default_log_levels = octavia=WARN,taskflow=WARN,stevedore=WARN
[database]
connection = sqlite:///{folder}/octavia.db
sqlite_synchronous = false
[keystone_authtoken]
www_authenticate_uri = {auth_url}
interface = public
{credentials}
[service_auth]
{credentials}
[neutron]
valid_interfaces = public
{credentials}
[oslo_messaging]
topic = octavia_prov
[controller_worker]
amphora_driver = amphora_noop_driver
compute_driver = compute_noop_driver
network_driver = network_noop_driver
image_driver = image_noop_driver
volume_driver = volume_noop_driver
amp_active_wait_sec = 0
client_ca = {folder}/ca.pem
event_notifications = false
[task_flow]
engine = serial
[certificates]
cert_manager = noop_cert_manager
ca_certificate = {folder}/ca.pem
ca_private_key = {folder}/ca.key
server_certs_key_passphrase = {passphrase}
[haproxy_amphora]
client_cert = {folder}/ca.pem
server_ca = {folder}/ca.pem
"""


def _write_authority(place: Place) -> None:
    """The worker signs a certificate for each amphora, even for one that is never booted."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.datetime.now(datetime.UTC)
    name = x509.Name.from_rfc4514_string("CN=octavia")
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + datetime.timedelta(days=365))
    signed = draft.add_extension(x509.BasicConstraints(True, None), True).sign(key, hashes.SHA256())
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    place.write("ca.pem", signed.public_bytes(pem).decode())
    place.write("ca.key", key.private_bytes(pem, form, serialization.NoEncryption()).decode())


def _delete_stale_ports(place: Place) -> None:
    """The load balancers of an earlier start are forgotten, and their ports would keep subnets from being deleted."""
    if not any(place.admin.identity.services(type=TYPE)):
        for port in place.admin.network.ports(device_owner="Octavia"):
            place.admin.network.delete_port(port)


def prepare(place: Place) -> dict[str, list[str]]:
    _delete_stale_ports(place)
    _write_authority(place)
    values = {"folder": place.folder, "credentials": place.credentials, "auth_url": place.account["auth_url"]}
    settings = place.write("octavia.conf", _SETTINGS.format(**values, passphrase=secrets.token_hex(16)))
    return {"octavia": place.script(str(HERE / "octavia_process.py"), place.port, "--config-file", settings)}
