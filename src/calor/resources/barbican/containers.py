"""Barbican's containers, which refer to secrets but do not own them."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from typing import ClassVar

from calor.cloud.collection import SECRET_CONTAINERS, Document
from calor.cloud.names import NameLookup
from calor.resources.barbican import users
from calor.resources.barbican.base import NAME, STATUS, BarbicanType
from calor.template.constraints import Custom
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value, is_known
from calor.types.contract import Instance
from calor.types.dependents import UsedBy
from calor.types.fields import surely_given
from calor.types.schema import SHOW, Attr, Prop, naming

_PRIVATE_KEY = {
    "private_key_ref": naming("barbican.secret", "The secret that holds the private key."),
    "private_key_passphrase_ref": naming("barbican.secret", "The secret that holds the private key's passphrase."),
}


def secrets_in(container: Document) -> dict[str, str]:
    return {each.get("name"): each["secret_ref"] for each in container.get("secret_refs") or ()}


class _Container(BarbicanType):
    api = SECRET_CONTAINERS
    lookup = NameLookup("barbican.container", SECRET_CONTAINERS, key="container_ref")
    dependents = UsedBy(users.of_containers) | UsedBy(users.of_certificates)
    kind: ClassVar[str]
    needed: ClassVar[tuple[str, ...]] = ()  # the secrets that Barbican requires, unless the container is empty
    found_by = ("name", "type", "secret_refs")
    busy_statuses = ("PENDING",)
    attributes = {
        "status": STATUS,
        "container_ref": Attr("string", "Its URL."),
        "secret_refs": Attr("map", "The URL of each of its secrets, by its name in the container."),
        "consumers": Attr("list", "The services that have said that they use it.", live=True),
        "show": SHOW,
    }

    def members(self, props: Json) -> list[tuple[Value, Value]]:
        """The name in the container, and the URL, of each secret."""
        return [(name.removesuffix("_ref"), ref) for name, ref in props.items() if name != "name"]

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from super().problems(props)
        for name in self.needed if surely_given(props, self.properties.keys() - {"name"}) else ():
            if name not in props:
                yield Invalid("missing-property", f"Barbican needs {name} beside the container's other secrets")
        for what, values in zip(("name", "secret"), zip(*self.members(props), strict=True), strict=False):
            known = [each for each in values if is_known(each)]
            if len(set(known)) < len(known):
                yield Invalid("bad-value", f"A container cannot have the same {what} twice")

    def request(self, obj: Instance) -> Document:
        members = [{"name": name, "secret_ref": ref} for name, ref in self.members(obj.props)]
        return {"name": super().request(obj)["name"], "type": self.kind, "secret_refs": members}

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        found = await super().read(obj, names)
        return found | {"secret_refs": secrets_in(found)} if "secret_refs" in found else found


class GenericContainer(_Container):
    """Any secrets, under names of your choice.

    Its id is its URL. Without a `name` it gets a physical name, whereas Heat leaves it with none.
    """

    name = "OS::Barbican::GenericContainer"
    kind = "generic"
    properties = {
        "name": NAME,
        "secrets": Prop(
            "list",
            "The secrets that it holds.",
            unordered=True,
            items=Prop(
                "map",
                keys={
                    "name": Prop("string", "The secret's name in this container.", required=True),
                    "ref": Prop("string", "The secret.", required=True, constraints=[Custom("barbican.secret")]),
                },
            ),
        ),
    }

    def members(self, props: Json) -> list[tuple[Value, Value]]:
        listed = props["secrets"] if isinstance(props.get("secrets"), list) else []
        return [(each["name"], each["ref"]) for each in listed if isinstance(each, dict)]


class CertificateContainer(_Container):
    """A certificate with its private key and its chain.

    Its id is its URL. Without a `name` it gets a physical name, whereas Heat leaves it with none.
    """

    name = "OS::Barbican::CertificateContainer"
    kind = "certificate"
    needed = ("certificate_ref",)
    properties = {
        "name": NAME,
        "certificate_ref": naming("barbican.secret", "The secret that holds the certificate."),
        "intermediates_ref": naming("barbican.secret", "The secret that holds the rest of its chain."),
        **_PRIVATE_KEY,
    }


class RSAContainer(_Container):
    """The two halves of an RSA key.

    Its id is its URL. Without a `name` it gets a physical name, whereas Heat leaves it with none.
    """

    name = "OS::Barbican::RSAContainer"
    kind = "rsa"
    needed = ("public_key_ref", "private_key_ref")
    properties = {
        "name": NAME,
        "public_key_ref": naming("barbican.secret", "The secret that holds the public key."),
        **_PRIVATE_KEY,
    }
