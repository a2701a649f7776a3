"""The base of each service's quota type: limits that are set on a project, and reset when the resource is deleted."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar, TypedDict
from urllib.parse import quote

from calor.cloud.collection import Collection, Document
from calor.cloud.errors import CloudError
from calor.template.constraints import Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types.contract import Claim, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST, RestType
from calor.types.schema import IN_PLACE, SHOW, Harm, Prop, Status, naming
from calor.types.usage import NO_QUOTA

PROJECT = replace(naming("keystone.project", "The project whose limits these are."), required=True, sent_as="")


class _Notes(TypedDict, total=False):
    other_limits: Json  # the limits to set again after a reset


_notes = data_as(_Notes)


def limit(what: str, sent_as: str | None = None, status: Status = "SUPPORTED") -> Prop:
    """`what` completes "The most ...", as in "ports that it may have"."""
    description = f"The most {what}; -1 for no limit."
    return Prop("integer", description, change=IN_PLACE, constraints=[Range(-1)], sent_as=sent_as, status=status)


class QuotaType(RestType):
    """The base of quota types. Properties are `{"project": PROJECT}` plus one `limit(...)` for each limit.

    A limit returns to the service's default when it is removed from the template or the resource is deleted.
    """

    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    api: ClassVar[Collection]
    # The path that returns the default limits in the same format as a quota, such as "/quotas/{project}/default".
    defaults_path: ClassVar[str]
    loss = Harm.INTERRUPTION  # Deleting it resets its limits.
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        if not props.keys() - {"project"}:
            limits = ", ".join(sorted(self.properties.keys() - {"project"}))
            yield Invalid("missing-property", f"At least one of the following properties must be specified: {limits}.")

    def claims(self, props: Json) -> Iterable[Claim]:
        # Delete the old resource first. Deleting it afterwards would reset the limits that its replacement had set.
        key = ("quota", self.service, props.get("project"))
        return [Claim(key, "project", "the project's limits", lendable=False)]

    async def fetch(self, obj: Instance) -> Document | None:
        # An external resource has no properties, and its id is the project's id.
        return await self.api.get(obj.cloud, obj.props.get("project") or obj.id) if obj.id else None

    async def set_limits(self, obj: Instance, limits: Document) -> None:
        await self.api.update(obj.cloud, obj.props["project"], limits)

    async def create(self, obj: Instance) -> Wait | None:
        if obj.id is None:
            obj.id = obj.name
            return COMMIT_FIRST
        try:
            await self.set_limits(obj, self.request(obj))
        except CloudError as error:
            if not error.outcome_is_unknown:
                # The request set no limits. Clear the id, or `delete` would reset the project's existing limits.
                obj.id = None
            raise
        return None

    async def update(self, obj: Instance) -> Wait | None:
        await self._set_or_reset(obj, self.fields(obj, obj.changed))
        return None

    async def _set_or_reset(self, obj: Instance, limits: Document) -> None:
        if dropped := [field for field, value in limits.items() if value is None]:
            defaults = await self._defaults(obj)
            limits = limits | {field: defaults.get(field) for field in dropped}
        if limits := {field: value for field, value in limits.items() if value is not None}:
            await self.set_limits(obj, limits)

    async def _defaults(self, obj: Instance) -> Document:
        path = self.defaults_path.format(project=quote(obj.props["project"], safe=""))
        reply = await obj.cloud.call(self.api.service, "GET", path, version=self.api.version)
        return dict(reply[self.api.singular])

    async def _other_limits(self, obj: Instance) -> Document:
        """The project's non-default limits that this resource does not set."""
        try:
            found, defaults = await self.fetch(obj) or {}, await self._defaults(obj)
        except CloudError as error:
            if error.status in (400, 404):  # The project is gone.
                return {}
            raise
        # Octavia shows some limits twice, as `loadbalancer` and `load_balancer`.
        stated = {field.replace("_", "") for field in self.request(obj)}
        return {
            field: value
            for field, value in found.items()
            if isinstance(value, int) and value != defaults.get(field, value) and field.replace("_", "") not in stated
        }

    async def delete(self, obj: Instance) -> Wait | None:
        if not obj.id:
            return None
        if "other_limits" not in _notes(obj) and (others := await self._other_limits(obj)):
            try:
                await self._set_or_reset(obj, dict.fromkeys(self.request(obj)))
                return None
            except CloudError as error:
                if error.status != 400:
                    raise
            # The service refuses to set a limit to a default that is below current usage. Instead, reset all of the
            # project's limits with DELETE below, and then restore those that this resource did not set.
            _notes(obj)["other_limits"] = others
            return COMMIT_FIRST
        await self.api.delete(obj.cloud, obj.props["project"])
        if "other_limits" in _notes(obj):
            await self.set_limits(obj, _notes(obj)["other_limits"])
            del _notes(obj)["other_limits"]
        return None
