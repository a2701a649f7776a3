"""OS::Barbican::Secret."""

import base64
from collections.abc import Collection as Names
from collections.abc import Iterable
from dataclasses import replace
from typing import TypedDict

from calor.cloud.collection import SECRETS, Document
from calor.cloud.errors import CloudError
from calor.cloud.names import NameLookup
from calor.resources.barbican import users
from calor.resources.barbican.base import EXPIRATION, NAME, STATUS, BarbicanType, payload_of, payload_text
from calor.template.constraints import AllowedValues, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, is_known
from calor.types.contract import SELF, BlockedBy, Instance, Wait
from calor.types.dependents import UsedBy
from calor.types.notes import data_as
from calor.types.schema import SHOW, Attr, Harm, Prop
from calor.types.search import Creation

_TEXT, _BINARY = "text/plain", "application/octet-stream"


class _Notes(TypedDict, total=False):
    unanswered: bool  # The create reply was lost, so the id, if any, came from a search.


_notes = data_as(_Notes)


def _stored_payload(props: Json) -> bytes | None:
    """The payload as Barbican stores it. Raises ValueError if it should be base64 and is not."""
    if not (text := props.get("payload")):
        return None
    return base64.b64decode(text) if props.get("payload_content_encoding") else str(text).strip().encode()


class Secret(BarbicanType):
    """A key, a certificate or another secret, kept in Barbican.

    Its id is its URL. Without a `name` it gets a physical name, whereas Heat leaves it with none. A payload that is not
    UTF-8 comes back from `decrypted_payload` in base64. It is not deleted while Barbican lists a consumer of it, such
    as an encrypted image.
    """

    name = "OS::Barbican::Secret"
    uncompared = ("expiration",)  # Barbican shows it in UTC.
    api = SECRETS
    lookup = NameLookup("barbican.secret", SECRETS, key="secret_ref")
    dependents = UsedBy(users.of_secrets) | UsedBy(users.of_certificates)
    found_by = ("name", "secret_type", "algorithm", "bit_length", "mode")
    loss = Harm.DATA_LOSS
    holds = "the secret's payload"
    properties = {
        "name": NAME,
        "payload": Prop("string", "The secret itself. Barbican drops white space around it.", secret=True),
        "payload_content_type": Prop(
            "string", "The payload's media type; text, unless given.", constraints=[AllowedValues([_TEXT, _BINARY])]
        ),
        "payload_content_encoding": Prop(
            "string", "How a binary payload is written here.", constraints=[AllowedValues(["base64"])]
        ),
        "secret_type": Prop(
            "string",
            "What kind of secret it is.",
            default="opaque",
            constraints=[AllowedValues(["symmetric", "public", "private", "certificate", "passphrase", "opaque"])],
        ),
        "expiration": EXPIRATION,
        "algorithm": Prop("string", "A note of the algorithm that it is for."),
        "bit_length": Prop("integer", "A note of its length in bits.", constraints=[Range(min=0)]),
        "mode": Prop("string", "A note of the cipher mode that it is for."),
    }
    attributes = {
        "status": STATUS,
        "decrypted_payload": Attr("string", "The secret itself, read from Barbican.", live=True, secret=True),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        if isinstance(props.get("payload"), str) and props["payload"].isspace():
            yield Invalid("bad-value", "The payload has only white space, which Barbican drops", "payload")
        content_type, encoding = props.get("payload_content_type"), props.get("payload_content_encoding")
        if not is_known([content_type, encoding]):
            return
        if content_type and not props.get("payload"):
            yield Invalid("missing-property", "payload_content_type needs a payload", "payload_content_type")
        elif content_type == _BINARY and not encoding:
            yield Invalid("missing-property", f"{_BINARY} needs a payload_content_encoding", "payload_content_type")
        elif encoding and content_type != _BINARY:
            yield Invalid("bad-value", f"Only a payload of {_BINARY} has an encoding", "payload_content_encoding")
        elif encoding and is_known(props["payload"]):
            try:
                _stored_payload(props)
            except ValueError:
                yield Invalid("bad-value", "The payload is not base64", "payload")

    def request(self, obj: Instance) -> Document:
        return ({"payload_content_type": _TEXT} if obj.props.get("payload") else {}) | super().request(obj)

    def creation(self, obj: Instance, token: str) -> Creation:
        creation = super().creation(obj, token)
        _notes(obj)["unanswered"] = True

        async def send() -> str:
            ref = await creation.send()
            del _notes(obj)["unanswered"]
            return ref

        return replace(creation, send=send)

    async def _forget_if_not_ours(self, obj: Instance) -> None:
        """Forget the secret that was found by name after a lost create reply, if its payload is not the one we sent.

        Names are not unique, so the search may have found someone else's secret.
        """
        if not (obj.id and _notes(obj).get("unanswered")):
            return
        try:
            is_ours = await payload_of(obj.cloud, obj.id) == _stored_payload(obj.props)
        except CloudError as error:
            if error.status != 403:
                raise
            is_ours = False
        del _notes(obj)["unanswered"]
        if not is_ours:
            obj.forget(SELF)
            obj.id = None

    async def create(self, obj: Instance) -> Wait | None:
        await super().create(obj)
        await self._forget_if_not_ours(obj)
        return None if obj.id else Wait("asking again", 0)

    async def delete(self, obj: Instance) -> Wait | None:
        await self._forget_if_not_ours(obj)
        # Before microversion 1.2, Barbican leaves this check to its clients. What the secret encrypts would be lost.
        if obj.id and (consumers := await users.consumers_of(obj.cloud, obj.id)):
            kind, id = consumers[0]["resource_type"], consumers[0]["resource_id"]
            advice = "delete that first, or remove it with `openstack secret consumer delete`"
            raise BlockedBy(id, f"The secret is in use by {kind} {id}: {advice}")
        return await super().delete(obj)

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        found = await super().read(obj, names)
        if "decrypted_payload" in names:
            found["decrypted_payload"] = await payload_text(obj.cloud, obj.id)
        return found
