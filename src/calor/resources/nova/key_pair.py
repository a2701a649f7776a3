"""OS::Nova::KeyPair."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import TypedDict
from urllib.parse import urlencode

from calor.cloud.collection import KEY_PAIRS, Document
from calor.cloud.errors import NotFound
from calor.cloud.names import NameLookup
from calor.resources.nova.usage import KeyPairQuota
from calor.template.constraints import AllowedValues, Custom, Length
from calor.template.values import Json, is_known
from calor.types.contract import SELF, Claim, Failure, Health, Instance, ResourceType, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.fields import without_empty
from calor.types.importer import ById, Existing
from calor.types.notes import data_as
from calor.types.schema import SHOW, Attr, Prop
from calor.types.search import Creation, Search

_DOTS_IN_NAMES = "2.92"


class _Notes(TypedDict, total=False):
    public_key: str | None
    private_key: str  # empty unless calor made the pair and was asked to save it
    owner: str  # the id of the user who made or imported it, unless the template names a `user`


_notes = data_as(_Notes)


def _generate(kind: str, now: float) -> tuple[str, str]:
    """Generate (public key, private key).

    RSA, because old images and Windows password encryption accept nothing else.
    """
    # Imported here because it is slow to load, and few stacks need it.
    from cryptography import x509
    from cryptography.hazmat.primitives.asymmetric import rsa
    from cryptography.hazmat.primitives.hashes import SHA256
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    if kind == "x509":
        name, start = x509.Name.from_rfc4514_string("CN=calor"), datetime.fromtimestamp(now, UTC)
        serial, end = x509.random_serial_number(), start + timedelta(days=3650)
        certificate = x509.CertificateBuilder(name, name, key.public_key(), serial, start, end).sign(key, SHA256())
        public = certificate.public_bytes(Encoding.PEM)
    else:
        public = key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)
    return public.decode(), key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def _owner(obj: Instance) -> Json:
    return without_empty({"user_id": obj.props.get("user")})


def _url(obj: Instance, name: str) -> str:
    return KEY_PAIRS.url(name) + (f"?{urlencode(owner)}" if (owner := _owner(obj)) else "")


async def _note_owner(obj: Instance) -> None:
    if not _owner(obj):
        _notes(obj)["owner"] = (await obj.cloud.session()).user_id


async def _is_another_users(obj: Instance) -> bool:
    return "owner" in _notes(obj) and _notes(obj)["owner"] != (await obj.cloud.session()).user_id


async def _note_keys(existing: "Existing[KeyPair]") -> None:
    obj = existing.obj
    if not (public_key := (await existing.type.read(obj, ["public_key"]))["public_key"]):
        raise Failure("Nova has no key pair of this name for this user; adopt the stack as the user who made it")
    if (in_heat := existing.facts.get("public_key")) and in_heat.strip() != public_key.strip():
        raise Failure("This user's key pair of that name is not the one that Heat made")
    _notes(obj)["public_key"] = public_key
    await _note_owner(obj)
    _notes(obj).setdefault("private_key", existing.facts.get("private_key") or "")


class KeyPair(ResourceType):
    """A public key that Nova can put on servers. Without one given, calor makes a new pair."""

    name = "OS::Nova::KeyPair"
    service = "compute"
    lookup = NameLookup("nova.keypair", KEY_PAIRS, "Key", name_filter="none", key="name")
    quota = KeyPairQuota()
    dependents = NO_DEPENDENTS
    referenced_by = "name"
    properties = {
        "name": Prop("string", "Its name, unique for its user.", required=True, constraints=[Length(1, 255)]),
        "save_private_key": Prop("boolean", "Whether to keep the private half of a new pair.", default=False),
        "public_key": Prop("string", "An existing public key to use."),
        "type": Prop("string", "The kind of key; ssh if not given.", constraints=[AllowedValues(["ssh", "x509"])]),
        "user": Prop("string", "Who owns it, for administrators.", constraints=[Custom("keystone.user")]),
    }
    attributes = {
        "public_key": Attr("string", "The public half."),
        "private_key": Attr("string", "The private half if it was kept, or else empty.", secret=True),
        "show": SHOW,
    }
    importer = ById(_note_keys, lambda resource: resource.attributes("public_key", "private_key"))

    def claims(self, props: Json) -> Iterable[Claim]:
        name = props.get("name")
        return [Claim(("key pair", name, props.get("user")), "name", f"the name {name}", lendable=False)]

    def predict(self, props: Json) -> Json:
        public_key = props.get("public_key")
        known = {"name": props.get("name")}
        return known | ({"public_key": public_key, "private_key": ""} if public_key and is_known(public_key) else {})

    async def create(self, obj: Instance) -> Wait | None:
        props, api = obj.props, KEY_PAIRS
        if "public_key" not in _notes(obj) and not props.get("public_key"):
            now = obj.runtime.now()
            public, private = await obj.runtime.blocking(lambda: _generate(props.get("type", "ssh"), now))
            _notes(obj).update({"public_key": public, "private_key": private if props["save_private_key"] else ""})
        mark = {"name": props["name"], "public_key": _notes(obj).setdefault("public_key", props.get("public_key"))}
        if re.search("[.@]", props["name"]) and await obj.cloud.supports("compute", _DOTS_IN_NAMES):
            api = replace(api, version=_DOTS_IN_NAMES)

        if not obj.id:
            await _note_owner(obj)

        async def send() -> str:
            return str(
                (await api.create(obj.cloud, mark | _owner(obj) | without_empty({"type": props.get("type")})))["name"]
            )

        # A user-supplied key may already be in Nova under this name, so finding it does not prove that we created it.
        is_unique = not props.get("public_key")
        undo = ("DELETE", _url(obj, props["name"]), "name") if "user" in props else None
        await obj.make(SELF, lambda _: Creation(send, Search(KEY_PAIRS, _owner(obj), mark, is_unique, undo)))
        return None

    async def _call(self, obj: Instance, method: str) -> Document | None:
        if not obj.id:
            return None
        try:
            reply = await obj.cloud.call("compute", method, _url(obj, obj.id), version=KEY_PAIRS.version)
        except NotFound:
            return None
        return reply["keypair"] if reply else None

    async def _fetch(self, obj: Instance) -> Document | None:
        """Fetch the key pair. Names can be reused, so one with this name but another public key counts as gone."""
        found, ours = await self._call(obj, "GET"), _notes(obj).get("public_key")
        return found if found and (ours is None or found["public_key"].strip() == ours.strip()) else None

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id and await _is_another_users(obj):  # One that this user has under the same name is not the stack's.
            obj.note("The key pair stays in Nova, since only the user who made it can delete it")
        elif await self._fetch(obj):
            await self._call(obj, "DELETE")
        return None

    async def is_hidden_from_login(self, obj: Instance) -> bool:
        session = await obj.cloud.session()
        if user := obj.props.get("user"):
            return user != session.user_id and not session.may_be_admin
        if "owner" in _notes(obj):
            return await _is_another_users(obj)
        # An external key pair has no notes, and an earlier release noted no owner.
        return obj.stack_owner not in ("", session.user_name)

    async def observe(self, obj: Instance) -> Health:
        return Health.READY if await self._fetch(obj) else Health.GONE

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        found = await self._fetch(obj) if "show" in names or "public_key" not in _notes(obj) else None
        public_key = _notes(obj).get("public_key") or (found or {}).get("public_key")
        return {
            "name": obj.id,
            "public_key": public_key,
            "private_key": _notes(obj).get("private_key", ""),
            "show": found,
        }
