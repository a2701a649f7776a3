"""Reading a request's files from a Swift container, with the caller's token."""

import asyncio
from collections.abc import Collection

from calor.api.errors import Fault
from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, NotFound
from calor.resources.swift import storage
from calor.resources.swift.containers import name_problems

_MOST_FILES = 10_000
_AT_ONCE = 8


def _too_much(what: str) -> Fault:
    return Fault(400, f'Request limit exceeded: in "files_container", {what}.', "RequestLimitExceeded")


def _unavailable(container: str, why: object) -> Fault:
    return Fault(404, f"Could not fetch files from container {container}, reason: {why}.", "NotFound")


async def read_files(cloud: Cloud, container: str, sent: Collection[str], most_each: int, most: int) -> dict[str, str]:
    """The container's objects, except those that were `sent` in the request."""
    for problem in name_problems(container):
        raise Fault(400, f'The field "files_container" is not valid: {problem.message}')
    if storage.SERVICE not in (await cloud.session()).endpoints:
        raise Fault(400, f'The field "files_container" needs the {storage.SERVICE} service, which this cloud lacks')
    try:
        return await _read(cloud, container, sent, most_each, most)
    except NotFound:
        raise _unavailable(container, "there is no such container") from None
    except CloudError as error:
        if error.status != 400:
            raise
        raise _unavailable(container, error) from None


async def _read(cloud: Cloud, container: str, sent: Collection[str], most_each: int, most: int) -> dict[str, str]:
    def check(sizes: dict[str, int]) -> None:
        if name := next((name for name, size in sizes.items() if size > most_each), None):
            raise _too_much(f"{name} has more than {most_each} bytes. The limit is `template_bytes`")
        if sum(sizes.values()) > most:
            raise _too_much(f"the files have more than {most} bytes in all. The limit is `max_request_bytes`")

    listed = await storage.listing(cloud, container, _MOST_FILES + 1)
    if len(listed) > _MOST_FILES:
        raise _too_much(f"there are more than {_MOST_FILES} objects")
    sizes = {each["name"]: each["bytes"] for each in listed if each["name"] not in sent}
    check(sizes)
    names, files = list(sizes), dict[str, str]()
    for start in range(0, len(names), _AT_ONCE):
        batch = names[start : start + _AT_ONCE]
        replies = await asyncio.gather(*(storage.get(cloud, container, name, most_each) for name in batch))
        # A listing may still have an object that was deleted.
        bodies = {name: reply.body for name, reply in zip(batch, replies, strict=True) if reply}
        sizes |= {name: len(body) for name, body in bodies.items()}
        check(sizes)
        files |= {name: _text(name, body) for name, body in bodies.items()}
    return files


def _text(name: str, body: bytes) -> str:
    try:
        if b"\0" not in body:
            return body.decode()
    except UnicodeDecodeError:
        pass
    raise Fault(400, f'In "files_container", {name} is not UTF-8 text')
