"""The sandbox's services. Each is imported when it is first asked for, since most commands use few of them."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

if TYPE_CHECKING:
    from calor.sandbox.store import Json
    from calor.sandbox.web import Answer, ApiError, SandboxCall

# Each service's module, by the start of its URLs.
SERVICES = {
    "identity": "identity",
    "compute": "compute",
    "network": "network",
    "volume": "volume",
    "image": "image",
    "load-balancer": "balancing",
    "alarming": "alarming",
    "object-store": "storage",
}


class Service(Protocol):
    def serve(self, call: SandboxCall, segments: list[str]) -> Answer: ...
    def error_body(self, error: ApiError) -> Json: ...
    def inventory(self, call: SandboxCall) -> dict[str, list[Json]]: ...


@cache
def service(name: str) -> Service:
    return cast(Service, import_module(f"calor.sandbox.{SERVICES[name]}"))


def every_service() -> list[Service]:
    return list(map(service, SERVICES))
