"""Volume types, and their encryption."""

from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from calor.cloud.collection import Collection, Document
from calor.cloud.errors import CloudError, NotFound
from calor.resources.cinder import users
from calor.resources.cinder.names import VOLUME_TYPE
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value
from calor.types.contract import Claim, Failure, Instance, Key, Wait
from calor.types.dependents import NO_DEPENDENTS, UsedBy
from calor.types.linked import ByAction, ExtraSpecs, LinkedType, call_on
from calor.types.renamable import RenamableType
from calor.types.rest import COMMIT_FIRST, RestType
from calor.types.schema import IN_PLACE, SHOW, Harm, Prop, naming
from calor.types.search import Creation
from calor.types.usage import NO_QUOTA

_TYPES = Collection("block-storage", "/types", "volume_type", "volume_types")


def settings_of(volume_type: Value) -> Key:
    """The ordering key that makes volumes wait for their volume type's QoS and encryption settings."""
    return ("settings of volume type", volume_type)


async def _projects(obj: Instance) -> list[str]:
    reply = await call_on(obj, _TYPES, "GET", "os-volume-type-access")
    return [each["project_id"] for each in reply["volume_type_access"]]


_ACCESS = ByAction("projects", _TYPES, "addProjectAccess", "removeProjectAccess", "project", _projects)


class VolumeType(RenamableType, LinkedType):
    """A kind of volume, which chooses a back end and its settings.

    Cinder does not delete one that has volumes. Unlike in Heat, an update leaves the extra specs and projects that were
    added from outside the stack.
    """

    name = "OS::Cinder::VolumeType"
    service = "block-storage"
    api = _TYPES
    lookup = VOLUME_TYPE
    quota = NO_QUOTA
    dependents = UsedBy(users.of_volume_types)
    loss = Harm.NONE
    cleared: ClassVar[Json] = {"description": ""}
    links: ClassVar = (ExtraSpecs("metadata", _TYPES, "extra_specs"), _ACCESS)
    properties = {
        "name": Prop("string", "Its name, unique in the cloud.", required=True, change=IN_PLACE),
        "metadata": Prop("map", "Its extra specs.", change=IN_PLACE, sent_as=""),
        "is_public": Prop("boolean", "Whether every project may use it.", default=True, change=IN_PLACE),
        "description": Prop("string", "A note on what it is for.", change=IN_PLACE),
        "projects": Prop(
            "list",
            "The projects that may use it if it is private.",
            default=[],
            change=IN_PLACE,
            items=naming("keystone.project", "A project."),
            unordered=True,
            sent_as="",
        ),
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props["is_public"] is True and isinstance(props["projects"], list) and props["projects"]:
            message = 'Can not specify property "projects" if the volume type is public.'
            yield Invalid("conflicting-properties", message, "projects", hint="set is_public to false")

    def request(self, obj: Instance) -> Document:
        fields = super().request(obj)
        fields["os-volume-type-access:is_public"] = fields.pop("is_public")
        return fields

    def creation(self, obj: Instance, token: str) -> Creation:
        return super().creation(obj, token).listed_by({"is_public": "None"})

    async def update(self, obj: Instance) -> Wait | None:
        await _ACCESS.prune(obj)  # Remove projects first: Cinder cannot change them once the type is public.
        return await super().update(obj)


class EncryptedVolumeType(RestType):
    """Makes the volumes of a volume type encrypted. Its id is the volume type's.

    Cinder neither adds, changes nor removes encryption while the type has volumes.
    """

    name = "OS::Cinder::EncryptedVolumeType"
    service = "block-storage"
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    loss = Harm.NONE
    properties = {
        "provider": Prop("string", "The format of encryption, such as `luks`.", required=True, change=IN_PLACE),
        "control_location": Prop(
            "string",
            "Who encrypts: Nova at the front end, or Cinder at the back.",
            default="front-end",
            change=IN_PLACE,
            constraints=[AllowedValues(["front-end", "back-end"])],
        ),
        "cipher": Prop(
            "string",
            "The algorithm and its mode.",
            change=IN_PLACE,
            constraints=[AllowedValues(["aes-xts-plain64", "aes-cbc-essiv"])],
        ),
        "key_size": Prop("integer", "The length of a key, in bits.", change=IN_PLACE),
        "volume_type": replace(naming("cinder.vtype", "The volume type to encrypt."), required=True, sent_as=""),
    }
    attributes = {"show": SHOW}

    def claims(self, props: Json) -> Iterable[Claim]:
        key = ("encryption of", props.get("volume_type"))
        return [Claim(key, "volume_type", "the volume type's encryption", lendable=False)]

    def offers(self, props: Json) -> Iterable[Key]:
        return [settings_of(props.get("volume_type"))]

    async def _of(self, obj: Instance, volume_type: str) -> Document | None:
        try:
            return await obj.cloud.call("block-storage", "GET", f"{_TYPES.url(volume_type)}/encryption") or None
        except NotFound:
            return None

    async def fetch(self, obj: Instance) -> Document | None:
        return await self._of(obj, obj.id) if obj.id else None

    async def create(self, obj: Instance) -> Wait | None:
        # `obj.make` recovers from a lost reply by listing objects, and encryption cannot be listed. Instead, commit the
        # id once the volume type is seen to be unencrypted. Any encryption found after that is ours.
        found = await self._of(obj, obj.props["volume_type"])
        if obj.id is None:
            if found:
                raise Failure("The volume type is already encrypted")
            obj.id = obj.props["volume_type"]
            return COMMIT_FIRST
        if not found:
            try:
                await call_on(obj, _TYPES, "POST", "encryption", {"encryption": self.request(obj)})
            except CloudError as error:
                if not error.outcome_is_unknown:
                    obj.id = None
                raise
        return None

    async def update(self, obj: Instance) -> Wait | None:
        if fields := self.fields(obj, obj.changed):
            await call_on(obj, _TYPES, "PUT", "encryption/provider", {"encryption": fields})
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        if await self.fetch(obj):
            await call_on(obj, _TYPES, "DELETE", "encryption/provider")
        return None
