"""Swift temporary URLs, and the private container that a resource creates for them.

That container has its own signing key, derived from the resource's secret. So its URLs stop working when the resource
is deleted, and survive a change of the account's key.
"""

import asyncio
import hmac
from typing import TypedDict, cast
from urllib.parse import quote, unquote, urlsplit
from weakref import WeakValueDictionary

from calor.resources.swift import storage
from calor.template.values import Json
from calor.types import guests
from calor.types.contract import Instance, Wait
from calor.types.importer import Caveat
from calor.types.notes import data_as
from calor.types.search import Creation

LEFT_IN_SWIFT = Caveat(
    "swift",
    "Heat's containers for these stay in Swift. calor does not read, write or delete them; replace the resources.",
)
_EXPIRES = 2**31 - 1
_ACCOUNT_KEY = "x-account-meta-temp-url-key"
_MADE = "own container"  # the container's key in `obj.made`
_turns: WeakValueDictionary[tuple[object, ...], asyncio.Lock] = WeakValueDictionary()


class _Container(TypedDict):
    name: str
    account_url: str


class _Notes(TypedDict, total=False):
    own_container: _Container


_notes = data_as(_Notes)


def write_lock(*subject: str) -> asyncio.Lock:
    """A lock that serialises this process's writes to `subject`, since Swift has no compare-and-swap."""
    return _turns.setdefault((asyncio.get_running_loop(), *subject), asyncio.Lock())


def signed(account_url: str, key: str, method: str, container: str, name: str) -> str:
    # Sign the path from `/v1` on: Swift does not see any prefix that a proxy in front of it adds.
    _, version, account = unquote(urlsplit(account_url).path).rpartition("/v1")
    text = f"{method}\n{_EXPIRES}\n{version}{account}/{container}/{name}"
    signature = hmac.digest(key.encode(), text.encode(), "sha256").hex()
    return f"{account_url}{storage.path(container, name)}?temp_url_sig={signature}&temp_url_expires={_EXPIRES}"


async def account_key(obj: Instance) -> str:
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
        # Fall back to legacy versioning, which can lose concurrent writes.
        await storage.set_metadata(obj.cloud, name, headers={"X-Versions-Location": name})
    _notes(obj)["own_container"] = {"name": name, "account_url": await storage.account_url(obj.cloud)}
    return name


def own_container(data: Json) -> str | None:
    own = cast(_Notes, data).get("own_container")
    return own["name"] if own else None


def own_url(data: Json, method: str, name: str) -> str | None:
    """A temporary URL for an object in the resource's private container. None if that has not been created."""
    own = cast(_Notes, data).get("own_container")
    return signed(own["account_url"], guests.temp_url_key(data), method, own["name"], name) if own else None


async def close_own(obj: Instance) -> Wait | None:
    if _MADE not in obj.made:
        return None
    if wait := await storage.purge(obj.cloud, obj.made[_MADE]):
        return wait
    obj.forget(_MADE)
    _notes(obj).pop("own_container", None)
    return None
