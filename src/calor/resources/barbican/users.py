"""Finding the objects outside the stack that use a secret or a container."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from calor.cloud.client import Cloud
from calor.cloud.collection import SECRET_CONTAINERS, SECRETS, Collection, Document
from calor.cloud.errors import CloudError, NotFound, UnknownUrl
from calor.cloud.reading import read_many
from calor.model import Record
from calor.resources.barbican.base import LONG_PAGES
from calor.resources.octavia.base import LISTENERS, POOLS
from calor.types.users import Consequence, Lookout, Records, Use

# Octavia reads these from Barbican again whenever it changes a load balancer or fails it over.
_CERTIFICATE_FIELDS = {
    LISTENERS: (
        "default_tls_container_ref",
        "sni_container_refs",
        "client_ca_tls_container_ref",
        "client_crl_container_ref",
    ),
    POOLS: ("tls_container_ref", "ca_tls_container_ref", "crl_container_ref"),
}


async def consumers_of(cloud: Cloud, secret: str) -> list[Document]:
    """The objects, such as encrypted images, whose services have told Barbican that they need a secret."""
    api = Collection(SECRETS.service, f"{SECRETS.url(secret)}/consumers", None, "consumers")
    try:
        return await api.list(cloud, LONG_PAGES)
    except CloudError as error:
        # The secret is gone, or Barbican is too old to keep a secret's consumers, and may then answer 405.
        if isinstance(error, NotFound | UnknownUrl) or error.status == 405:
            return []
        raise


def _uuid(ref: str) -> str:
    return ref.rstrip("/").rpartition("/")[2]


def _named_by(refs: list[str], records: Records) -> Iterator[Record]:
    """The records that the references name. Only the UUIDs count, since one Barbican can have several addresses."""
    uuids = {_uuid(each) for each in refs if each}
    return (record for ref, record in records.items() if _uuid(ref) in uuids)


async def of_secrets(look: Lookout, records: Records) -> AsyncIterator[Use]:
    listed = await asyncio.gather(*(consumers_of(look.cloud, ref) for ref in records))
    for record, consumers in zip(records.values(), listed, strict=True):
        for each in consumers:
            if each["resource_id"] not in look.own.ids:
                yield Use(record, Consequence.BLOCKS, each["resource_type"], each["resource_id"])
    for container in await SECRET_CONTAINERS.list(look.cloud, LONG_PAGES):
        if (ref := container["container_ref"]) not in look.own.ids:
            for record in _named_by([each["secret_ref"] for each in container.get("secret_refs") or ()], records):
                yield Use(record, Consequence.DETACHED, "container", ref, container.get("name"))


async def of_containers(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for ref, container in (await read_many(look.cloud, SECRET_CONTAINERS, records)).items():
        for each in container.get("consumers") or ():
            if _uuid(each["URL"]) not in look.own.ids:
                yield Use(records[ref], Consequence.DETACHED, "consumer", each["URL"], each["name"])


async def of_certificates(look: Lookout, records: Records) -> AsyncIterator[Use]:
    if LISTENERS.service not in (await look.cloud.session()).endpoints:
        return
    for api, fields in _CERTIFICATE_FIELDS.items():
        for user in await look.listed(api):
            values = (user.get(field) for field in fields)
            refs = [ref for value in values for ref in (value if isinstance(value, list) else [value]) if ref]
            if user["id"] not in look.own.ids:
                for record in _named_by(refs, records):
                    yield Use(record, Consequence.DETACHED, str(api.singular), user["id"], user.get("name"))
