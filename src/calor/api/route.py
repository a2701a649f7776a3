"""One entry of the route table."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from calor.api.access import Role
from calor.api.bodies import Body
from calor.api.call import ApiCall
from calor.template.values import Value

PREFIX = "/v1/{tenant_id}"
NATIVE_PREFIX = "/calor" + PREFIX


@dataclass(frozen=True)
class Route:
    method: str
    path: str  # after the prefix
    # A handler that is not async runs in a thread. It returns a whole response, or a body to send with `status`.
    handler: Callable[[ApiCall], Value]
    role: Role
    summary: str
    body: Body | None = None
    _: KW_ONLY
    status: int = 200
    reply: Any = None  # the type of the reply's body, for the OpenAPI document
    query: Mapping[str, str] = field(default_factory=dict)  # name: JSON type
    prefix: str = PREFIX
    plans: bool = False  # True if it stores nothing but through the pipeline's `submit`
    waits: bool = False  # True for a long poll

    @property
    def may_restart(self) -> bool:
        """Whether a request can be dropped half-way, and begun again in a worker."""
        return self.plans or (self.method == "GET" and not self.waits)
