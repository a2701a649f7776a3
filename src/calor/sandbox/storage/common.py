"""What accounts, containers and objects share."""

from typing import NamedTuple

from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall

VERSIONS_ENABLED, VERSIONS_LOCATION = "x-versions-enabled", "x-versions-location"


class Place(NamedTuple):
    """What a URL names. `name` is empty for a container, and so is `container` for an account."""

    project_id: str
    container: str
    name: str

    @property
    def container_id(self) -> str:
        return f"{self.project_id}/{self.container}"

    @property
    def object_id(self) -> str:
        return f"{self.container_id}/{self.name}"


def is_rgw(call: SandboxCall) -> bool:
    return call.world.profile.object_store == "rgw"


def not_found(kind: str) -> ApiError:
    return ApiError(404, "The resource could not be found.", kind)


def get_account(call: SandboxCall, place: Place) -> Json:
    """An account exists as soon as its project does."""
    return call.store.get("accounts", place.project_id) or {"id": place.project_id, "headers": {}}


def get_container(call: SandboxCall, place: Place) -> Json:
    if (container := call.store.get("containers", place.container_id)) is None:
        raise not_found("NoSuchBucket")
    return container


def with_metadata(call: SandboxCall, kept: dict[str, str], level: str, *others: str) -> dict[str, str]:
    """`kept`, changed by the request's metadata headers for a level such as "container", and by `others`."""
    prefix, merged = f"x-{level}-meta-", dict(kept)
    for header, value in sorted(call.headers.items(), key=lambda pair: not pair[0].startswith("x-remove-")):
        name = header.replace("x-remove-", "x-", 1) if header.startswith("x-remove-") else header
        if name.startswith(prefix) and (len(name) - len(prefix) > 128 or len(value.encode()) > 256):
            raise ApiError(400, "Metadata name or value too long", "InvalidArgument")
        if name.startswith(prefix) or name in others:
            merged[name] = value.strip() if name == header else ""
    return {name: value for name, value in merged.items() if value}
