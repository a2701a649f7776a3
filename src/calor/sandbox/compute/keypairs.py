"""Key pairs, which belong to a user and not to a project."""

import base64
import hashlib
import re

from calor.sandbox.compute.common import routes
from calor.sandbox.compute.quotas import check_quota
from calor.sandbox.store import Json
from calor.sandbox.web import Answer, ApiError, SandboxCall, check_fields, fields_at, listing, one_of, pick, text
from calor.sandbox.world import World

_IMPORT_ONLY_SINCE = 92


def add_keypair(world: World, user_id: str, name: str, kind: str, public_key: str, fingerprint: str) -> Json:
    keypair = {"id": f"{user_id}/{name}", "name": name, "user_id": user_id, "type": kind, "public_key": public_key}
    keypair |= {"fingerprint": fingerprint, "created_at": world.stamp(".000000")}
    return world.store.put("keypairs", {**keypair, "number": world.random.getrandbits(31)})


def find_keypair(call: SandboxCall, user_id: str, name: str) -> Json | None:
    return call.store.get("keypairs", f"{user_id}/{name}")


def ssh_fingerprint(public_key: str) -> str:
    return hashlib.md5(base64.b64decode(public_key.split()[1]), usedforsecurity=False).digest().hex(":")


def _fingerprint(kind: str, public_key: str) -> str:
    from cryptography import exceptions, x509
    from cryptography.hazmat.primitives import hashes, serialization

    try:
        if kind == "x509":
            return x509.load_pem_x509_certificate(public_key.encode()).fingerprint(hashes.SHA1()).hex(":")
        serialization.load_ssh_public_key(public_key.encode())
        return ssh_fingerprint(public_key)
    except (ValueError, exceptions.UnsupportedAlgorithm):
        raise ApiError(400, "Keypair data is invalid: failed to generate fingerprint") from None


def _generate(world: World, kind: str) -> tuple[str, str]:
    """Generate a public and a private key.

    They are Ed25519, because RSA keys are slow to make and cannot be derived from the sandbox's random seed.
    """
    from datetime import UTC, datetime, timedelta

    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

    key = Ed25519PrivateKey.from_private_bytes(world.random.randbytes(32))
    if kind == "x509":
        name, start = x509.Name.from_rfc4514_string("CN=sandbox"), datetime.fromtimestamp(world.time, UTC)
        builder = x509.CertificateBuilder(name, name, key.public_key(), 1, start, start + timedelta(days=3650))
        public_half = builder.sign(key, None).public_bytes(Encoding.PEM)
    else:
        public_half = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    return public_half.decode(), key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def _summary(call: SandboxCall, keypair: Json) -> Json:
    return pick(keypair, "name", "public_key", "fingerprint", *(["type"] if call.version >= 2 else []))


def view(call: SandboxCall, keypair: Json) -> Json:
    history = {"id": keypair["number"], "deleted": False, "deleted_at": None, "updated_at": None}
    return _summary(call, keypair) | pick(keypair, "user_id", "created_at") | history


def _owner(call: SandboxCall, asked: str | None) -> str:
    if call.version < 10 or not asked or asked == call.user_id:
        return call.user_id
    call.require_admin("os_compute_api:os-keypairs")
    return asked


def _get(call: SandboxCall, name: str) -> Json:
    user_id = _owner(call, call.param("user_id"))
    if (keypair := find_keypair(call, user_id, name)) is None:
        raise ApiError(404, f"Keypair {name} not found for user {user_id}")
    return keypair


@routes.on("POST", "/os-keypairs")
def create_keypair(call: SandboxCall) -> Answer:
    import_only = call.version >= _IMPORT_ONLY_SINCE
    allowed = fields_at(call.version, "name public_key", {"type": 2, "user_id": 10})
    body = check_fields(
        "keypair", call.envelope("keypair"), allowed, ["name", "public_key"] if import_only else ["name"]
    )
    name, kind = text(body["name"], "name", shortest=1), one_of(body.get("type", "ssh"), "type", "ssh", "x509")
    if not re.fullmatch("[A-Za-z0-9_ @.-]+" if import_only else "[A-Za-z0-9_ -]+", name):
        raise ApiError(400, "Keypair data is invalid: Keypair name contains unsafe characters")
    user_id, secret = _owner(call, body.get("user_id")), {}
    check_quota(call, call.project_id, keypairs=1)
    if "public_key" in body:
        public_key = text(body["public_key"], "public_key", longest=65535)
    else:
        public_key, secret["private_key"] = _generate(call.world, kind)
    fingerprint = _fingerprint(kind, public_key)
    if find_keypair(call, user_id, name):
        raise ApiError(409, f"Key pair '{name}' already exists.")
    keypair = add_keypair(call.world, user_id, name, kind, public_key, fingerprint)
    return Answer(
        201 if call.version >= 2 else 200, {"keypair": _summary(call, keypair) | {"user_id": user_id} | secret}
    )


@routes.on("GET", "/os-keypairs")
def list_keypairs(call: SandboxCall) -> Json:
    found = call.store.find("keypairs", "user_id", _owner(call, call.param("user_id")))
    found.sort(key=lambda keypair: keypair["name"])
    return listing(call, "keypairs", found, lambda keypair: {"keypair": _summary(call, keypair)}, key="name")


@routes.on("GET", "/os-keypairs/*")
def show_keypair(call: SandboxCall, name: str) -> Json:
    return {"keypair": view(call, _get(call, name))}


@routes.on("DELETE", "/os-keypairs/*")
def delete_keypair(call: SandboxCall, name: str) -> Answer:
    call.store.delete("keypairs", _get(call, name)["id"])
    return Answer(204 if call.version >= 2 else 202)
