"""What Barbican's types share. Their ids are URLs, of which `Collection.url` takes only the last part."""

import base64
import re
from collections.abc import Iterable

from calor.cloud.client import Cloud
from calor.cloud.collection import SECRETS, Document
from calor.cloud.errors import CloudError
from calor.template.constraints import Custom
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Instance
from calor.types.dependents import NO_DEPENDENTS
from calor.types.fields import without_empty
from calor.types.importer import ById
from calor.types.listing import only_reported
from calor.types.rest import RestType, creation_by_match
from calor.types.schema import Attr, Prop
from calor.types.search import Creation
from calor.types.usage import NO_QUOTA

NAME = Prop("string", "Its name, which need not be unique.")
EXPIRATION = Prop("string", "When the secret stops being available, in ISO 8601.", constraints=[Custom("expiration")])
STATUS = Attr("string", "Its status in Barbican.")
LONG_PAGES = {"limit": 100}  # Barbican's default page size is ten.
_LONGEST_TEXT, _MOST_BITS = 255, 32767


async def payload_of(cloud: Cloud, ref: str) -> bytes | None:
    """Read a secret's payload. Returns None if the secret is gone or has no payload yet."""
    secret = await SECRETS.get(cloud, ref) or {}
    if not (content_type := (secret.get("content_types") or {}).get("default")):
        return None
    reply = await cloud.exchange(
        SECRETS.service, "GET", f"{SECRETS.url(ref)}/payload", headers={"Accept": content_type}
    )
    return reply.body


async def payload_text(cloud: Cloud, ref: str | None) -> str | None:
    payload = await payload_of(cloud, ref) if ref else None
    try:
        return None if payload is None else payload.decode()
    except UnicodeDecodeError:
        return base64.b64encode(payload or b"").decode()


class BarbicanType(RestType):
    """The base of Barbican's types.

    Their objects cannot be changed, so a token put in the name, to find one after a lost reply, would stay for good.
    """

    service = "key-manager"
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    importer = ById(listing=only_reported("secrets are never written"))

    def problems(self, props: Json) -> Iterable[Invalid]:
        for name in ("name", "algorithm", "mode"):
            if isinstance(props.get(name), str) and len(props[name].strip()) > _LONGEST_TEXT:
                yield Invalid("bad-value", f"Barbican takes at most {_LONGEST_TEXT} characters in {name}", name)
        if isinstance(bits := props.get("bit_length"), int) and not 1 <= bits <= _MOST_BITS:
            yield Invalid("bad-value", f"Barbican takes a bit_length from 1 to {_MOST_BITS}", "bit_length")

    async def is_hidden_from_login(self, obj: Instance) -> bool:
        """An ACL can keep an object from the rest of its project. Barbican then answers 403, and 404 if it is gone."""
        try:
            await self.fetch(obj)
        except CloudError as error:
            if error.status != 403:
                raise
            return True
        return False

    def request(self, obj: Instance) -> Document:
        fields = without_empty(super().request(obj))
        return fields | {"name": fields["name"].strip()}  # as Barbican stores it

    def creation(self, obj: Instance, token: str) -> Creation:
        fields = self.request(obj)
        # Barbican treats the name filter as a pattern and URL-decodes it twice, so filter only on simple names.
        filters = ["name"] if re.fullmatch(r"[\w .-]+", fields["name"]) else []
        creation = creation_by_match(obj, self.api, fields, self.found_by, filters)
        return creation.listed_by(creation.search.query | LONG_PAGES)
