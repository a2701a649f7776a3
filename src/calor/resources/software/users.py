"""Users and keys that live in calor, for guests that read metadata with heat-cfntools."""

from collections.abc import Callable, Collection, Iterable
from typing import cast

from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value, reveal
from calor.types import guests
from calor.types.contract import Failure, Instance, Peer, Reachability, ResourceType, Wait
from calor.types.importer import ById, Existing
from calor.types.notes import data_as
from calor.types.schema import SHOW, Attr, Harm, Prop


class _Notes(guests.GuestNotes, total=False):
    policies: list[str]  # on a user: the names of its access policies
    user: str | None  # on an access key: the record id of its user
    is_inactive: bool


_notes = data_as(_Notes)


async def _create_anew(existing: Existing[ResourceType]) -> None:
    await existing.type.create(existing.obj)


_WITH_NEW_ID = ById(_create_anew, keeps_id=False)


def _names(given: Value) -> list[str]:
    return [each for each in given if isinstance(each, str)] if isinstance(given, list) else []


def is_inactive(data: Json) -> bool:
    return bool(cast(_Notes, data).get("is_inactive"))


def user_of_key(data: Json) -> str | None:
    """The record id of an access key's user. None if `data` is not an access key's."""
    return cast(_Notes, data).get("user")


def policies_of(data: Json) -> list[str] | None:
    """The names of a user's access policies. None if `data` is not a user's."""
    return cast(_Notes, data).get("policies")


class AccessPolicy(ResourceType):
    """The resources of its stack whose metadata a user may read."""

    name = "OS::Heat::AccessPolicy"
    loss = Harm.NONE
    referenced_by_name = True
    properties = {"AllowedResources": Prop("list", "Their names.", required=True)}
    attributes = {"show": SHOW}

    def siblings(self, props: Json) -> Iterable[tuple[str, str, str | None]]:
        return (("AllowedResources", name, None) for name in _names(props.get("AllowedResources")))


class User(ResourceType):
    """The owner of an access key. It may read only the resources that its policies list."""

    name = "AWS::IAM::User"
    referenced_by = "name"
    properties = {
        "Path": Prop("string", "Unused, as in Heat."),
        "Groups": Prop("list", "Unused, as in Heat."),
        "LoginProfile": Prop(
            "map",
            "Lets the user log in at calor's own identity endpoint, by its id.",
            keys={"Password": Prop("string", "Its password.", secret=True)},
        ),
        "Policies": Prop("list", "The names of its access policies."),
    }
    attributes = {"show": SHOW}
    importer = _WITH_NEW_ID

    def problems(self, props: Json) -> Iterable[Invalid]:
        if props.get("Groups"):
            yield Invalid("warn-unused", "As in Heat, groups grant nothing", "Groups")
        if isinstance(policies := props.get("Policies"), list) and any(isinstance(each, dict) for each in policies):
            hint = "name an OS::Heat::AccessPolicy instead"
            yield Invalid("warn-unused", "As in Heat, a policy document grants nothing", "Policies", hint=hint)

    def siblings(self, props: Json) -> Iterable[tuple[str, str, str | None]]:
        return (("Policies", name, AccessPolicy.name) for name in _names(props.get("Policies")))

    async def create(self, obj: Instance) -> Wait | None:
        obj.id, _notes(obj)["policies"] = obj.guest_endpoint.record_id, _names(obj.props.get("Policies"))
        if password := obj.props.get("LoginProfile", {}).get("Password"):
            guests.ensure_credential(obj)
            _notes(obj)["password"] = password
        return None

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return {"name": obj.name}


class AccessKey(ResourceType):
    """A key that signs requests to the CloudFormation API as a user."""

    name = "AWS::IAM::AccessKey"
    properties = {
        "Serial": Prop("integer", "Change it to get a new key."),
        "UserName": Prop("string", "Its user.", required=True),
        "Status": Prop("string", "An inactive key opens nothing.", constraints=[AllowedValues(["Active", "Inactive"])]),
    }
    attributes = {
        "UserName": Attr("string", "Its user."),
        "SecretAccessKey": Attr("string", "The secret that signs.", secret=True),
        "show": SHOW,
    }
    importer = _WITH_NEW_ID

    def review(self, props: Json, find: Callable[[Value], Peer | Unknown | None]) -> Iterable[Invalid]:
        user = find(props["UserName"]) if "UserName" in props else Unknown("UserName")
        if user is None or (isinstance(user, Peer) and user.implementation != User.name):
            yield Invalid("unknown-user", "could not find user", "UserName", hint=f"refer to an {User.name}")
        elif isinstance(user, Peer) and not reveal(user.props.get("Policies")):
            hint = "give the user an OS::Heat::AccessPolicy"
            yield Invalid("warn-no-policy", f"`{user.name}` has no policy, so this key opens nothing", hint=hint)

    def reachability(self, props: Json) -> Reachability:
        return Reachability.DURING_OPERATIONS

    async def create(self, obj: Instance) -> Wait | None:
        user = obj.peer(obj.props["UserName"])
        if user is None or user.implementation != User.name:
            raise Failure(f"could not find user {obj.props['UserName']}")
        guests.ensure_credential(obj)
        obj.id, _notes(obj)["user"] = obj.guest_endpoint.record_id, user.record_id
        _notes(obj)["is_inactive"] = obj.props.get("Status") == "Inactive"
        return None

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        secret = guests.secret_key(obj.data) if "secret" in _notes(obj) else None
        return {"UserName": obj.props.get("UserName"), "SecretAccessKey": secret}
