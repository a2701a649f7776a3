"""A client for Swift's API, which uses headers and raw bodies instead of JSON documents."""

import asyncio
from collections.abc import Mapping
from urllib.parse import quote

from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document
from calor.cloud.errors import CloudError, NotFound
from calor.cloud.transport import Received
from calor.types.contract import Wait
from calor.types.search import Creation, Search

SERVICE = "object-store"
VERSIONED = "x-versions-enabled"  # A Swift without object versioning ignores it.
_CONTAINERS = Collection(SERVICE, "", None, "", id_key="name")
# Without this header any replica may answer, possibly with stale data.
_NEWEST = {"X-Newest": "true"}
_DELETED_AT_ONCE = 200

Headers = Mapping[str, str]


def path(*names: str) -> str:
    """The URL path of the account (no names), a container, or an object in a container."""
    joined = "/".join(names)
    # Escape slashes if a segment is `.` or `..`, or the HTTP client would resolve it to another path.
    safe = ":" if {".", ".."} & set(joined.split("/")) else ":/"
    return f"/{quote(joined, safe=safe)}" if names else ""


async def is_offered(cloud: Cloud) -> bool:
    return SERVICE in (await cloud.session()).endpoints


async def account_url(cloud: Cloud) -> str:
    return (await cloud.session()).endpoints.get(SERVICE, "").rstrip("/")


def _of(version: str | None) -> dict[str, str]:
    return {"version-id": version} if version else {}


async def head(cloud: Cloud, *names: str, version: str | None = None) -> Headers | None:
    try:
        return (await cloud.exchange(SERVICE, "HEAD", path(*names), query=_of(version), headers=_NEWEST)).headers
    except NotFound:
        return None


async def get(cloud: Cloud, container: str, name: str, most: int, version: str | None = None) -> Received | None:
    """Read an object, but at most `most` + 1 bytes, so that the caller can tell if it is too large.

    Checking the size in a listing would not do: a symlink or a large object's manifest is listed with size 0.
    """
    try:
        headers = {**_NEWEST, "Range": f"bytes=0-{most}"}
        return await cloud.exchange(SERVICE, "GET", path(container, name), query=_of(version), headers=headers)
    except NotFound:
        return None
    except CloudError as error:
        if error.status != 416:
            raise
    # Swift answers a range request for an empty object with 416. If the object is no longer empty, return None, and the
    # next poll will read it.
    found = await head(cloud, container, name, version=version)
    return Received(200, found, b"") if found and found.get("content-length") == "0" else None


async def put(cloud: Cloud, *names: str, headers: Headers, body: bytes = b"") -> None:
    await cloud.exchange(SERVICE, "PUT", path(*names), body, headers=headers)


async def set_metadata(cloud: Cloud, *names: str, headers: Headers) -> None:
    """Add to the metadata of the account or a container."""
    await cloud.exchange(SERVICE, "POST", path(*names), headers=headers)


async def delete(cloud: Cloud, *names: str, version: str | None = None) -> bool:
    """Delete an object or a container. Returns False if the container is not empty."""
    try:
        await cloud.exchange(SERVICE, "DELETE", path(*names), query=_of(version))
    except NotFound:
        return True
    except CloudError as error:
        if error.status != 409:
            raise
        return False
    return True


async def listing(cloud: Cloud, container: str, most: int, prefix: str = "", versions: bool = False) -> list[Document]:
    """List a container's first `most` objects by name, or their versions. Raises NotFound if the container is gone."""
    found: list[Document] = []
    while len(found) < most:
        query = {"format": "json", "prefix": prefix, "limit": min(most - len(found), 1000)}
        if versions:
            query["versions"] = ""
        if found:
            query |= {"marker": found[-1]["name"]} | ({"version_marker": found[-1]["version_id"]} if versions else {})
        if not (page := await cloud.call(SERVICE, "GET", path(container), query=query)):
            break
        found += page
    return found


def creation(cloud: Cloud, name: str, headers: Headers, is_unique: bool = False) -> Creation:
    """A request that creates a container. The same PUT modifies an existing one, so the caller must check first."""

    async def send() -> str:
        await put(cloud, name, headers=headers)
        return name

    query = {"format": "json", "prefix": name, "limit": 1}
    return Creation(send, Search(_CONTAINERS, query, {"name": name}, is_unique))


async def purge(cloud: Cloud, container: str) -> Wait | None:
    """Delete a container with all that it holds."""
    try:
        versions = VERSIONED in (await head(cloud, container) or {})
        listed = await listing(cloud, container, _DELETED_AT_ONCE, versions=versions)
    except NotFound:
        return None
    deletions = (delete(cloud, container, each["name"], version=each.get("version_id")) for each in listed)
    for outcome in await asyncio.gather(*deletions, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
    if len(listed) == _DELETED_AT_ONCE:
        return Wait("deleting its objects", 0.01)
    return None if await delete(cloud, container) else Wait("deleting its objects")
