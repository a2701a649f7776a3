"""One authorized request, as a handler sees it."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar
from urllib.parse import quote

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from calor.api.access import planning_installation, visible_json, visible_project
from calor.api.buffers import Holding
from calor.api.errors import Fault
from calor.api.streaming import response_of
from calor.api.throttle import Throttle
from calor.changes.errors import NoSuchStack
from calor.changes.pipeline import Pipeline
from calor.cloud.client import Cloud
from calor.engine.installation import Installation
from calor.model import Stack
from calor.service.listing import Listings
from calor.service.live_outputs import LiveOutputs
from calor.store.queries import Page, stack_by_id
from calor.store.store import Store
from calor.template.values import Value

if TYPE_CHECKING:
    from calor.api.fetching import Fetcher
    from calor.api.identity import Caller
    from calor.service.orchestrator import Orchestrator

T = TypeVar("T")
_LARGEST_COUNT = 2**31 - 1
_MOST_VALUES = 200


def reply(body: Value, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(body), status, headers, "application/json")


@lru_cache(64)
def _stack_path(project_id: str, name: str, id: str) -> str:
    return "/".join(quote(part, safe="") for part in (project_id, "stacks", name, id))


def to_flag(name: str, value: Value) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise Fault(400, f'Unrecognized value "{str(value)[:50]}" for "{name}", acceptable values are: true, false')
    return str(value).lower() == "true"


def to_count(name: str, value: Value, most: int = _LARGEST_COUNT) -> int:
    try:
        number = int(value)
    except ValueError:
        raise Fault(400, f"Only integer is acceptable by '{name}'.") from None
    if not 0 <= number <= most:
        raise Fault(400, f"The value of '{name}' is invalid: it must be from 0 to {most}.")
    return number


# What a request does once it is authorized. It may be sent to another process, so it must be something that pickles.
Work: TypeAlias = "Callable[[ApiCall], Awaitable[Response]]"


class Placement(Protocol):
    async def __call__(self, call: ApiCall, work: Work, holding: Holding, size: int, may_restart: bool) -> Response:
        """Do the work in this process or in another. `size` is that of the request's body.

        `may_restart` says that the work stores nothing before it stores an operation, so until then it can be dropped
        and begun again.
        """


async def in_this_process(call: ApiCall, work: Work, holding: Holding, size: int, may_restart: bool) -> Response:
    return await work(call)


@dataclass(frozen=True)
class Service:
    """The objects and settings that all requests share."""

    orchestrator: Orchestrator
    fetcher: Fetcher
    hidden_tags: Sequence[str]
    id: str
    started_at: float
    throttle: Throttle
    max_body_bytes: int
    place: Placement = in_this_process
    live_outputs: LiveOutputs = field(default_factory=LiveOutputs)
    listings: Listings = field(default_factory=Listings)


async def _never() -> bool:
    return False


@dataclass(frozen=True)
class ApiCall:
    service: Service
    caller: Caller
    base_url: str
    path: dict[str, str]
    query: QueryParams
    body: Value = None
    request: Request | None = None  # None for an action of the CloudFormation API, and in a worker
    client_has_left: Callable[[], Awaitable[bool]] = _never
    # Templates by URL. A request that begins again in a worker keeps them, since a URL may work only once.
    fetched: dict[str, str] = field(default_factory=dict)

    @property
    def orchestrator(self) -> Orchestrator:
        return self.service.orchestrator

    @property
    def installation(self) -> Installation:
        return self.orchestrator.installation

    @property
    def store(self) -> Store:
        return self.installation.store

    @property
    def pipeline(self) -> Pipeline:
        return replace(
            self.orchestrator.pipeline(self.caller.cloud),
            installation=planning_installation(self.caller, self.installation),
        )

    async def blocking(self, work: Callable[[], T]) -> T:
        async with self.installation.runtime.shares.turn("requests", self.caller.project_id):
            return await self.installation.runtime.blocking(work)

    def reply(self, body: Value, status: int = 200, *, repeats: bool = False) -> Response:
        """A JSON response, with secrets masked as the caller's role requires. This blocks on the database."""
        return response_of(visible_json(self.caller, self.installation, body, repeats), status)

    async def visible(self, body: Value) -> bytes:
        """A body as JSON, with the secrets that the caller may not see masked."""
        return await self.blocking(lambda: visible_json(self.caller, self.installation, body).joined())

    def stack(self, *, deleted: bool = False, whole: bool = True) -> Stack:
        """The stack that the path names, if the caller may see it. This blocks."""
        name = self.path["stack_name"]
        found = stack_by_id(self.store, visible_project(self.caller), self.path["stack_id"], whole=whole)
        if found is None or found.name != name or (found.deleted_at and not deleted):
            raise NoSuchStack(f"The Stack ({name}) could not be found.")
        return found

    async def with_live_outputs(self, stack: Stack) -> Stack:
        """The stack with its outputs up to date, as far as the caller's own login can read them."""

        async def login() -> Cloud:
            return self.caller.cloud

        return await self.service.live_outputs.refreshed(self.installation, stack, login)

    def url(self, stack: Stack, *steps: str) -> str:
        url = f"{self.base_url}/v1/{_stack_path(stack.project_id, stack.name, stack.id)}"
        return "/".join([url, *(quote(step, safe="") for step in steps)]) if steps else url

    def flag(self, name: str, default: bool = False) -> bool:
        return to_flag(name, self.query[name]) if self.query.get(name) else default

    def refuse_global_index(self) -> None:
        if self.flag("global_tenant"):
            message = "You are not authorized to use global_index. An admin's list has every project."
            raise Fault(403, message, "Forbidden")

    def count(self, name: str) -> int | None:
        return to_count(name, self.query[name]) if self.query.get(name) else None

    def values(self, *names: str, split: bool = False) -> list[str]:
        """Every value that the query has under these names. With `split`, each value is also split at commas."""
        given = [value for name in names for value in self.query.getlist(name)]
        found = [part for value in given for part in (value.split(",") if split else [value]) if part]
        if len(found) > _MOST_VALUES:
            raise Fault(400, f'"{names[0]}" has more than {_MOST_VALUES} values')
        return found

    def page(self, columns: Mapping[str, Sequence[str]], newest_first: bool) -> Page:
        """The page that the query asks for. `columns` maps sort keys to columns; as in Heat, other keys are ignored."""
        order = [column for key in self.values("sort_keys") for column in columns.get(key, ())]
        direction = self.query.get("sort_dir") or ("desc" if newest_first and not order else "asc")
        if direction not in ("asc", "desc"):
            raise Fault(400, "Unknown sort direction in \"sort_dir\", must be 'desc' or 'asc'")
        return Page(self.count("limit"), self.query.get("marker"), order, direction == "desc")
