"""Swift temporary URLs, and the private container that a resource creates for them.

That container has its own signing key, derived from the resource's secret. So its URLs stop working when the resource
is deleted, and survive a change of the account's key. Ceph's RGW takes only the account's key, so there that is used.
"""

import asyncio
import hmac
from typing import NotRequired, TypedDict, cast
from urllib.parse import quote, unquote, urlsplit
from weakref import WeakValueDictionary

from calor.cloud import not_found
from calor.cloud.errors import CloudError, Misrouted
from calor.resources.swift import storage
from calor.template.values import Json
from calor.types import guests
from calor.types.contract import Failure, Instance, Wait
from calor.types.importer import Caveat
from calor.types.notes import data_as
from calor.types.search import Creation

LEFT_IN_SWIFT = Caveat(
    "swift",
    "Heat's containers for these stay in Swift. calor does not read, write or delete them; replace the resources.",
)
_EXPIRES = 2**31 - 1
_ACCOUNT_KEY = "x-account-meta-temp-url-key"
# Swift is dropping SHA-1, and older RGWs have nothing else.
_DIGESTS = ("sha256", "sha1")
_MADE = "own container"  # the container's key in `obj.made`
_turns: WeakValueDictionary[tuple[object, ...], asyncio.Lock] = WeakValueDictionary()


class _Container(TypedDict):
    name: str
    account_url: str
    digest: NotRequired[str]  # the one that the object store was seen to take
    account_key: NotRequired[str]  # if the object store ignores the container's key


class _Notes(TypedDict, total=False):
    own_container: _Container


_notes = data_as(_Notes)


def write_lock(*subject: str) -> asyncio.Lock:
    """A lock that serialises this process's writes to `subject`, since Swift has no compare-and-swap."""
    return _turns.setdefault((asyncio.get_running_loop(), *subject), asyncio.Lock())


def signed(account_url: str, key: str, method: str, container: str, name: str, digest: str) -> str:
    # Sign the path from `/v1` on: Swift does not see any prefix that a proxy in front of it adds.
    _, version, account = unquote(urlsplit(account_url).path).rpartition("/v1")
    text = f"{method}\n{_EXPIRES}\n{version}{account}/{container}/{name}"
    signature = hmac.digest(key.encode(), text.encode(), digest).hex()
    return f"{account_url}{storage.path(container, name)}?temp_url_sig={signature}&temp_url_expires={_EXPIRES}"


async def _working_digest(obj: Instance, key: str, container: str) -> str | None:
    """Try URLs as a guest would, without a token. A guest's failure would show only as a time-out."""
    for digest in _DIGESTS:
        url = signed(await storage.account_url(obj.cloud), key, "GET", container, "probe", digest)
        reply = await obj.cloud.probe(storage.SERVICE, url)
        if not_found.is_misrouted(storage.SERVICE, reply):
            raise Misrouted(reply.status, "Something other than the object store answered for a temporary URL")
        if reply.status >= 500 or reply.status == 429:
            raise CloudError(reply.status, "The object store failed to answer for a temporary URL")
        if reply.status < 300 or reply.status == 404:  # It says that the object is missing only to a valid URL.
            return digest
    return None


async def _account_signing(obj: Instance, container: str) -> tuple[str, str]:
    key = await _account_key(obj)
    if digest := await _working_digest(obj, key, container):
        return key, digest
    raise Failure(
        "The object store refuses temporary URLs, with SHA-256 and with SHA-1. Swift needs the tempurl middleware, "
        "and Ceph's RGW needs the account in its endpoint. Ask the cloud's operator, or use another transport"
    )


async def account_url(obj: Instance, method: str, container: str, name: str) -> str:
    """A temporary URL for an object in any container."""
    key, digest = await _account_signing(obj, container)
    return signed(await storage.account_url(obj.cloud), key, method, container, name, digest)


async def _account_key(obj: Instance) -> str:
    """The account's temporary URL key. Set it if it is missing, but never change it: other URLs depend on it."""
    async with write_lock(obj.guest_endpoint.project_id):
        if key := (await storage.head(obj.cloud) or {}).get(_ACCOUNT_KEY):
            return key
        key = obj.runtime.chance.randbytes(32).hex()
        await storage.set_metadata(obj.cloud, headers={_ACCOUNT_KEY: key})
        return key


async def open_own(obj: Instance, keeps_versions: bool = False) -> str:
    """Create the resource's private container if necessary, and return its name."""
    guests.ensure_credential(obj)

    def creation(token: str) -> Creation:
        headers = {
            "X-Container-Meta-Temp-URL-Key": guests.temp_url_key(obj.data),
            "X-Container-Meta-Calor-Resource": quote(obj.name)[:255],
            **({storage.VERSIONED: "true"} if keeps_versions else {}),
        }
        return storage.creation(obj.cloud, token, headers, is_unique=True)

    name = await obj.make(_MADE, creation)
    if keeps_versions and storage.VERSIONED not in (await storage.head(obj.cloud, name) or {}):
        await _keep_copies(obj, name)
    own: _Container = {"name": name, "account_url": await storage.account_url(obj.cloud)}
    known = _notes(obj).get("own_container")
    if known and known["name"] == name and "digest" in known and "account_key" not in known:
        own["digest"] = known["digest"]
    elif digest := await _working_digest(obj, guests.temp_url_key(obj.data), name):
        own["digest"] = digest
    else:
        own["account_key"], own["digest"] = await _account_signing(obj, name)
    _notes(obj)["own_container"] = own
    return name


async def _keep_copies(obj: Instance, container: str) -> None:
    """Turn on legacy versioning, which can lose concurrent writes."""
    try:
        await storage.set_metadata(obj.cloud, container, headers={"X-Versions-Location": container})
    except CloudError as error:
        if error.status != 412:
            raise
        raise Failure(
            "The object store keeps no versions of objects, so each signal would erase the last. Ask the cloud's "
            "operator for versioning (in Ceph, rgw_swift_versioning_enabled), or use another transport"
        ) from None


def own_container(data: Json) -> str | None:
    own = cast(_Notes, data).get("own_container")
    return own["name"] if own else None


def own_url(data: Json, method: str, name: str) -> str | None:
    """A temporary URL for an object in the resource's private container. None if that has not been created."""
    if not (own := cast(_Notes, data).get("own_container")):
        return None
    key = own.get("account_key") or guests.temp_url_key(data)
    return signed(own["account_url"], key, method, own["name"], name, own.get("digest", _DIGESTS[0]))


def note_unreachable(obj: Instance, container: str) -> None:
    """Say what a deletion leaves behind. Failing instead would keep the stack for good once Swift is withdrawn."""
    obj.note(f"The cloud has no {storage.SERVICE} service any more, so the container {container} was not cleaned up")


async def close_own(obj: Instance) -> Wait | None:
    if _MADE not in obj.made:
        return None
    if not await storage.is_offered(obj.cloud):
        note_unreachable(obj, obj.made[_MADE])
    elif wait := await storage.purge(obj.cloud, obj.made[_MADE]):
        return wait
    obj.forget(_MADE)
    _notes(obj).pop("own_container", None)
    return None
