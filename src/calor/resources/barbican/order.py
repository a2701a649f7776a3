"""OS::Barbican::Order."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from dataclasses import replace

from calor.cloud.collection import SECRET_CONTAINERS, Collection
from calor.resources.barbican.base import EXPIRATION, LONG_PAGES, STATUS, BarbicanType, payload_text
from calor.resources.barbican.containers import secrets_in
from calor.template.constraints import AllowedValues, Constraint, Custom
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Failure, Instance, Wait
from calor.types.fields import TOKEN_KEY
from calor.types.rest import creation_by_match
from calor.types.schema import SHOW, Attr, Prop
from calor.types.search import Creation, Search

ORDERS = Collection("key-manager", "/orders", None, "orders", id_key="order_ref")
_PAYLOADS = ("public_key", "private_key", "certificate", "intermediates")


def _for_certificates(*constraints: Constraint) -> Prop:
    return Prop("string", "Refused: it is for certificate orders.", constraints=constraints, implemented=False)


class Order(BarbicanType):
    """A key, or a pair of keys, that Barbican generates.

    As in Heat, deleting an order leaves its keys in Barbican; an event gives their URL. `pass_phrase` encrypts the
    private key, whereas Heat sends it under a name that Barbican ignores. Barbican no longer issues certificates, so
    such orders are refused. The order's `meta` keeps a `calor_token`, and keys without a `name` get a physical name.
    """

    name = "OS::Barbican::Order"
    api = ORDERS
    busy_statuses = ("PENDING",)
    properties = {
        "type": Prop(
            "string",
            "What to generate: one key, or a pair.",
            required=True,
            constraints=[AllowedValues(["key", "asymmetric", "certificate"])],
            sent_as="",
        ),
        "name": Prop("string", "The name of what is generated."),
        "algorithm": Prop("string", "The algorithm, such as `aes` or `rsa`. It must be given."),
        "bit_length": Prop("integer", "The key's length in bits. It must be given."),
        "mode": Prop("string", "The cipher mode, such as `cbc`."),
        "payload_content_type": Prop("string", "The media type of the keys."),
        "expiration": EXPIRATION,
        "pass_phrase": Prop("string", "Encrypts the private key of a pair.", secret=True, sent_as="passphrase"),
        "request_type": _for_certificates(AllowedValues(["stored-key", "simple-cmc", "custom"])),
        "source_container_ref": _for_certificates(Custom("barbican.container")),
        **dict.fromkeys(("subject_dn", "ca_id", "profile", "request_data"), _for_certificates()),
    }
    attributes = {
        "status": STATUS,
        "order_ref": Attr("string", "Its URL."),
        "secret_ref": Attr("string", "The URL of a single key."),
        "container_ref": Attr("string", "The URL of the container of a pair."),
        "public_key": Attr("string", "The public key of a pair.", live=True),
        "private_key": Attr("string", "The private key of a pair.", live=True, secret=True),
        "certificate": Attr("string", "Null, but for an old certificate order.", live=True),
        "intermediates": Attr("string", "Null, but for an old certificate order.", live=True),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props["type"] == "certificate":
            hint = "store a certificate in an OS::Barbican::Secret"
            yield Invalid("unsupported", "Barbican no longer takes certificate orders", "type", hint=hint)
            return
        yield from super().problems(props)
        for name in ("algorithm", "bit_length"):
            if props.get(name) in (None, ""):
                yield Invalid("missing-property", f"An order needs the property {name}")
        if isinstance(props.get("bit_length"), int) and props["bit_length"] % 8:
            yield Invalid("bad-value", "An order's bit_length must be a multiple of 8", "bit_length")
        if props["type"] == "key" and props.get("pass_phrase"):
            yield Invalid("bad-value", "Only an asymmetric order takes a pass_phrase", "pass_phrase")

    def creation(self, obj: Instance, token: str) -> Creation:
        fields = {"type": obj.props["type"], "meta": self.request(obj) | {TOKEN_KEY: token}}
        search = Search(ORDERS, LONG_PAGES, {"meta": {TOKEN_KEY: token}})
        return replace(creation_by_match(obj, ORDERS, fields, by=()), search=search)

    async def settled(self, obj: Instance) -> Wait | None:
        try:
            return await super().settled(obj)
        except Failure as failure:
            reason = (await self.fetch(obj) or {}).get("error_reason")
            raise Failure(f"{failure}: {reason}" if reason else str(failure)) from None

    async def delete(self, obj: Instance) -> Wait | None:
        order = await self.fetch(obj) or {}
        await super().delete(obj)
        # Tell the user that the keys remain. They may be needed to decrypt data that outlives the stack.
        if kept := order.get("secret_ref") or order.get("container_ref"):
            obj.note(f"What it generated stays in Barbican, at {kept}")
        return None

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        found = await super().read(obj, {*names, "container_ref"})
        if (wanted := [name for name in _PAYLOADS if name in names]) and found.get("container_ref"):
            refs = secrets_in(await SECRET_CONTAINERS.get(obj.cloud, found["container_ref"]) or {})
            found |= {name: await payload_text(obj.cloud, refs.get(name)) for name in wanted}
        return {name: found.get(name) for name in names}
