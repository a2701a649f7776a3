"""Requests, answers, routing, paging and the checks on bodies that several services share."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlencode

from calor.sandbox.store import Json, Store
from calor.sandbox.world import World

MAX_PAGE = 1000


class ApiError(Exception):
    """A refusal. It undoes whatever the request had changed. `kind` is Neutron's name for it."""

    def __init__(self, status: int, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.status, self.message, self.kind = status, message, kind


class Answer(NamedTuple):
    status: int
    body: Json | list[Json] | str | bytes | None = None  # Bytes are sent as they are, and the rest as JSON.
    headers: Mapping[str, str] = {}


ACCEPTED = Answer(202)
NO_CONTENT = Answer(204)


@dataclass
class SandboxCall:
    """One request, and who makes it."""

    world: World
    token: Json
    method: str = "GET"
    path: str = ""
    query: dict[str, list[str]] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Json = field(default_factory=dict)
    version: int = 0  # The microversion's minor number.
    bare_text: str | None = None  # A body that is only a JSON string.
    raw: bytes = b""  # The body of a request to the object store.

    @classmethod
    def by_service(cls, world: World, project_id: str, user_id: str = "", version: int = 0) -> "SandboxCall":
        """A call with an administrator's rights, such as one service makes to another for a project."""
        return cls(world, {"project_id": project_id, "user_id": user_id, "roles": ["admin"]}, version=version)

    @property
    def store(self) -> Store:
        return self.world.store

    @property
    def project_id(self) -> str:
        return str(self.token["project_id"] or "")

    @property
    def user_id(self) -> str:
        return str(self.token["user_id"])

    @property
    def is_admin(self) -> bool:
        return "admin" in self.token["roles"]

    @property
    def may_write(self) -> bool:
        return self.is_admin or "member" in self.token["roles"]

    def owns(self, record: Json) -> bool:
        return self.is_admin or record["project_id"] == self.project_id

    def owned(self, kind: str, id_: str, missing: str, status: int = 404) -> Json:
        """Another project's object is treated as if it did not exist."""
        record = self.store.get(kind, id_)
        if record is None or not self.owns(record):
            raise ApiError(status, missing)
        return record

    def listed(self, kind: str) -> list[Json]:
        """The project's objects, or everyone's for an administrator who asks; newest first."""
        if not (self.is_admin and self.flag("all_tenants")):
            return self.store.find(kind, "project_id", self.project_id)[::-1]
        project_id = self.param("project_id") or self.param("tenant_id")
        return (self.store.find(kind, "project_id", project_id) if project_id else self.store.all(kind))[::-1]

    def latest(self, kind: str, **order: str) -> list[Json] | None:
        """If the request only asks for a page in this order, the last changed first: enough records for that page."""
        rest = {name: self.param(name) for name in self.query if name not in ("limit", "marker")}
        limit = self.param("limit") or ""
        if rest != order or not re.fullmatch("[1-9][0-9]{0,5}", limit):
            return None
        return self.store.latest(kind, self.project_id, self.param("marker") or None, int(limit) + 2)

    def param(self, name: str) -> str | None:
        return self.query[name][-1] if name in self.query else None

    def flag(self, name: str) -> bool:
        return name in self.query and (self.param(name) == "" or truth(self.param(name)))

    def envelope(self, name: str) -> Json:
        inner = self.body.get(name)
        if not isinstance(inner, dict):
            raise ApiError(400, f"The request body needs an object named '{name}'.")
        return inner

    def require_admin(self, rule: str) -> None:
        if not self.is_admin:
            raise forbidden(rule)


def forbidden(rule: str) -> ApiError:
    return ApiError(403, f"Policy doesn't allow {rule} to be performed.")


Handler = TypeVar("Handler", bound=Callable[..., Answer | Json])


class Routes:
    """Paths by segment. A `*` takes any one segment, and passes it to the handler."""

    def __init__(self) -> None:
        self._tree: dict[str | None, Any] = {}

    def on(self, method: str, *patterns: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            for pattern in patterns:
                node = self._tree
                for segment in filter(None, pattern.split("/")):
                    node = node.setdefault(segment, {})
                node.setdefault(None, {})[method] = handler
            return handler

        return register

    def dispatch(self, call: SandboxCall, segments: list[str]) -> Answer:
        node, arguments = self._tree, []
        for segment in segments:
            if segment == "*" or segment not in node:
                arguments.append(segment)
                segment = "*"
            node = node.get(segment, {})
        if None not in node:
            raise ApiError(404, "The resource could not be found.")
        handler = node[None].get("GET" if call.method == "HEAD" else call.method)
        if handler is None:
            raise ApiError(405, f"The method {call.method} is not allowed for this resource.")
        result = handler(call, *arguments)
        return result if isinstance(result, Answer) else Answer(200, result)


def page(
    call: SandboxCall, records: list[Json], *, bad_marker: int = 400, key: str = "id"
) -> tuple[list[Json], str | None]:
    """One page of `records`, and the query string for the next page.

    A full page always gets a next page, even if no records remain.
    """
    limit = min(whole(call.param("limit") or 0, "limit") or MAX_PAGE, MAX_PAGE)
    if marker := call.param("marker"):
        keys = [record[key] for record in records]
        if marker not in keys:
            raise ApiError(bad_marker, f"marker [{marker}] not found")
        records = records[keys.index(marker) + 1 :]
    if len(records) < limit:
        return records, None
    return records[:limit], urlencode({**call.query, "marker": [records[limit - 1][key]]}, doseq=True)


def listing(
    call: SandboxCall,
    name: str,
    records: list[Json],
    view: Callable[[Json], Json],
    *,
    bad_marker: int = 400,
    key: str = "id",
) -> Json:
    shown, following = page(call, records, bad_marker=bad_marker, key=key)
    body: Json = {name: [view(record) for record in shown]}
    if following:
        body[f"{name}_links"] = [{"rel": "next", "href": f"{call.world.base_url}{call.path}?{following}"}]
    return body


def matching(call: SandboxCall, records: list[Json], *names: str) -> list[Json]:
    """The records that equal the query in each of these fields that it gives."""
    wanted = {name: call.param(name) for name in names if name in call.query}
    return [record for record in records if all(str(record.get(name)) == value for name, value in wanted.items())]


def public(record: Json) -> Json:
    """A record without the bookkeeping, whose names start with an underscore."""
    return {name: value for name, value in record.items() if name[0] != "_"}


def current(records: list[Json]) -> list[Json]:
    """The records without those whose names a seed has given to other objects. Those are found only by id."""
    return [record for record in records if "_superseded" not in record]


def pick(record: Json, *names: str) -> Json:
    return {name: record[name] for name in names if name in record}


def is_uuid(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch("[0-9a-fA-F]{32}", value.replace("-", "")) is not None


def invalid(name: str, value: object, reason: str) -> ApiError:
    return ApiError(400, f"Invalid input for field/attribute {name}. Value: {value}. {reason}")


def check_fields(name: str, body: Any, allowed: Collection[str], required: Collection[str] = ()) -> Json:
    if not isinstance(body, dict):
        raise invalid(name, body, "It is not of type 'object'")
    for key in required:
        if key not in body:
            raise invalid(name, body, f"'{key}' is a required property")
    for key in body:
        if key not in allowed:
            raise invalid(name, body, f"Additional properties are not allowed ('{key}' was unexpected)")
    return body


def fields_at(version: int, always: str, since: Mapping[str, int], until: Mapping[str, int] | None = None) -> set[str]:
    """The field names that a microversion accepts."""
    added = {name for name, first in since.items() if version >= first}
    return {*always.split(), *added} - {name for name, gone in (until or {}).items() if version >= gone}


def text(value: object, name: str, shortest: int = 0, longest: int = 255) -> str:
    if not isinstance(value, str):
        raise invalid(name, value, f"{value!r} is not of type 'string'")
    if not shortest <= len(value) <= longest:
        raise invalid(name, value[:300], f"It is too {'short' if len(value) < shortest else 'long'}")
    return value


def whole(value: object, name: str, least: int = 0) -> int:
    if not re.fullmatch("-?[0-9]+", str(value)) or int(str(value)) < least:
        raise invalid(name, value, f"It must be an integer of at least {least}")
    return int(str(value))


def array(value: object, name: str) -> list[Any]:
    if not isinstance(value, list):
        raise invalid(name, value, f"{value!r} is not of type 'array'")
    return value


def one_of(value: Any, name: str, *choices: object) -> Any:
    if value not in choices:
        raise invalid(name, value, f"{value!r} is not one of {list(choices)}")
    return value


def truth(value: object, name: str = "flag") -> bool:
    yes, no = ("true", "1", "on", "yes"), ("false", "0", "off", "no")
    return one_of(str(value).lower(), name, *yes, *no) in yes


def string_map(value: object, name: str = "metadata") -> dict[str, str]:
    if not isinstance(value, dict):
        raise invalid(name, value, f"{value!r} is not of type 'object'")
    return {text(key, name, shortest=1): text(item, key) for key, item in value.items()}


def fault_body(error: ApiError) -> Json:
    """An error as Nova and Cinder shape it."""
    names = {
        400: "badRequest",
        403: "forbidden",
        404: "itemNotFound",
        405: "badMethod",
        409: "conflictingRequest",
        413: "overLimit",
        429: "overLimit",
        503: "serviceUnavailable",
    }
    return {names.get(error.status, "computeFault"): {"code": error.status, "message": error.message}}


def microversion(call: SandboxCall, service: str, major: int, least: int, most: int) -> int:
    asked = call.headers.get("x-openstack-nova-api-version") if service == "compute" else None
    for entry in call.headers.get("openstack-api-version", "").split(","):
        name, _, value = entry.strip().partition(" ")
        if name.lower() == service:
            asked = value.strip()
    if asked is None or asked == "latest":
        return most if asked else least
    if not (found := re.fullmatch(r"([0-9]+)\.([0-9]+)", asked)):
        raise ApiError(400, f"API Version String {asked} is of invalid format.")
    if int(found[1]) != major or not least <= int(found[2]) <= most:
        bounds = f"Minimum is {major}.{least} and maximum is {major}.{most}."
        raise ApiError(406, f"Version {asked} is not supported by the API. {bounds}")
    return int(found[2])
