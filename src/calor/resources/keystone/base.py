"""What Keystone's types share."""

from dataclasses import replace
from typing import ClassVar

from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown
from calor.types.contract import Instance
from calor.types.dependents import NO_DEPENDENTS
from calor.types.renamable import RenamableType
from calor.types.rest import RestType
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Effect, Prop, naming
from calor.types.search import Creation
from calor.types.usage import NO_QUOTA

NAME = Prop("string", "Its name; a generated one if not given.", change=IN_PLACE)
DESCRIPTION = Prop("string", "A note on what it is for.", change=IN_PLACE)
ENABLED = Prop("boolean", "Whether it can be used.", default=True, change=INTERRUPTS)
DOMAIN = replace(
    naming("keystone.domain", "The domain that it is in. Keystone cannot move it to another."),
    default="default",
    change=IN_PLACE,
    sent_as="domain_id",
)


class KeystoneType(RestType):
    service = "identity"
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    attributes = {"show": SHOW}
    cleared: ClassVar[Json] = {"description": ""}

    def creation(self, obj: Instance, token: str) -> Creation:
        # Search by `filters` only: Keystone cannot filter on a description, and for some kinds it rejects that filter.
        creation, fields = super().creation(obj, token), self.request(obj)
        return creation.listed_by({k: fields[k] for k in self.filters if k in fields})

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        return IN_PLACE if name == "enabled" and new.get(name) is True else super().effect(name, old, new)

    def predict(self, props: Json) -> Json:
        # Do not tell the planner the name in advance. A template may use it in a reference such as `user{domain}`, and
        # the planner would try to look that up before the object exists.
        return {}


class InDomain(KeystoneType, RenamableType):
    """A project, user or group."""

    filters = ("name", "domain_id")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "domain" and (not isinstance(domain := new.get(name), Unknown) or domain.is_new):
            hint = "give the resource another name in the template, to make a new one and delete this one"
            raise Invalid(
                "refused-change", f"Keystone cannot move a {self.api.singular} to another domain", name, hint=hint
            )
        return super().effect(name, old, new)
