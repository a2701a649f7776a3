"""Reading a stack through Heat's API.

Only GET requests are sent. Heat's export call is avoided, since it needs the `enable_stack_abandon` setting.
"""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote, unquote

from msgspec import Struct

from calor.changes.errors import Refused
from calor.cloud.client import Cloud
from calor.cloud.errors import Misrouted, NotFound, Unavailable, UnknownUrl
from calor.cloud.login import Login, Session
from calor.model import Address, format_address
from calor.template.diagnostics import NOWHERE, Invalid, Problems
from calor.template.limits import Limits
from calor.template.registry import Registry, Target
from calor.template.values import Json

INLINE_STACK = "OS::Heat::Stack"
_SERVICE = "orchestration"


class AtUrl(Struct, frozen=True):
    """Wraps a login so that the orchestration service is at `url`, whatever the catalogue says."""

    login: Login
    url: str

    async def open(self) -> Session:
        session = await self.login.open()
        root = re.sub(r"/v1(/[^/]+)?$", "", self.url.rstrip("/"))
        return replace(session, endpoints={_SERVICE: f"{root}/v1/{session.project_id}"})


@dataclass
class Resource:
    address: Address
    type: str  # the type as the template spells it
    implementation: str  # the type after the environment's registry has mapped it
    id: str | None
    status: str
    created: str
    path: str  # the resource's URL path in Heat's API
    nested: StackNode | None = None
    facts: Json = field(default_factory=dict)


@dataclass
class StackNode:
    """A root or nested stack in Heat."""

    name: str
    id: str
    resources: list[Resource] = field(default_factory=list)
    is_apart: bool = False  # True if Heat stores this nested stack as a separate root stack.

    @property
    def path(self) -> str:
        return f"/stacks/{quote(self.name, safe='')}/{quote(self.id, safe='')}"

    def __iter__(self) -> Iterator[Resource]:
        for resource in self.resources:
            yield resource
            yield from resource.nested or ()


@dataclass
class HeatStack:
    """A root stack as Heat has it."""

    url: str
    root: StackNode
    details: Json
    template: Json
    environment: Json
    files: dict[str, str]
    snapshots: int = 0


class Heat:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    async def get(self, path: str, key: str | None = None, **query: Any) -> Any:
        reply = await self._cloud.call(_SERVICE, "GET", path, query=query)
        if not isinstance(reply, dict) or (key and key not in reply):
            raise Unavailable(f"The service at {await self.url()} does not answer as Heat does.")
        return reply[key] if key else reply

    async def url(self) -> str:
        if url := (await self._cloud.session()).endpoints.get(_SERVICE):
            return url
        raise Unavailable("The catalogue has no orchestration service; give Heat's address with --from URL.")

    async def find(self, **equal: str) -> Json | None:
        """Find a stack by listing. A direct lookup redirects, often to the wrong host when Heat is behind a proxy."""
        url, project_id = await self.url(), (await self._cloud.session()).project_id
        try:
            listed = await self.get("/stacks", "stacks", show_hidden=True, show_nested=True, **equal)
        except (NotFound, UnknownUrl, Misrouted):
            raise Unavailable(f"The service at {url} does not answer as Heat does.") from None
        # An admin's list has every project's stacks, and a deleted stack stays listed briefly.
        own = (each for each in listed if each.get("project", project_id) == project_id)
        return next((each for each in own if each["stack_status"] != "DELETE_COMPLETE"), None)

    async def read(self, name: str) -> HeatStack | None:
        """Read the stack with this name or id, and its nested stacks. `gather_facts` adds the resources' facts."""
        if (found := await self.find(name=name) or await self.find(id=name)) is None:
            return None
        if found.get("parent"):
            raise Refused(f"{found['stack_name']} is nested in the stack {found['parent']}. Adopt its root stack.")
        root = StackNode(found["stack_name"], found["id"])
        details = await self.get(root.path, "stack", resolve_outputs=False)
        parts = (self.get(f"{root.path}/{part}") for part in ("template", "environment", "files"))
        template, environment, files = await asyncio.gather(*parts)
        await self._fill(root, (), Registry().merged(environment.get("resource_registry") or {}, NOWHERE, Problems()))
        texts = {key: each if isinstance(each, str) else json.dumps(each) for key, each in files.items()}
        snapshots = await self.get(f"{root.path}/snapshots", "snapshots")
        return HeatStack(await self.url(), root, details, template, environment, texts, len(snapshots))

    async def _fill(self, holder: StackNode, address: Address, registry: Registry) -> None:
        if len(address) > Limits().nesting_depth:
            raise Refused(
                f"`{format_address(address)}` is nested deeper than calor's limit of {Limits().nesting_depth}."
            )

        async def read(listed: Json) -> Resource:
            name, declared, id = listed["resource_name"], listed["resource_type"], listed["physical_resource_id"]
            try:
                target = registry.resolve(Target(declared), name, lambda _: True)
            except Invalid:  # Planning reports this error later.
                target = Target(declared)
            status, created = listed["resource_status"], listed.get("creation_time") or ""
            path = f"{holder.path}/resources/{quote(name, safe='')}"
            resource = Resource((*address, name), declared, target.name, id or None, status, created, path)
            if href := next((link["href"] for link in listed["links"] if link["rel"] == "nested"), None):
                *_, stack_name, stack_id = href.split("/")
                resource.nested = StackNode(unquote(stack_name), stack_id)
            elif target.name == INLINE_STACK and id and (apart := await self.find(id=id)):
                resource.nested = StackNode(apart["stack_name"], id, is_apart=True)
            if resource.nested:
                inside = registry.inside(name, declared, target if target.is_file else None)
                await self._fill(resource.nested, resource.address, inside)
            return resource

        found = await asyncio.gather(*map(read, await self.get(f"{holder.path}/resources", "resources")))
        # Sort as Heat orders the members of a scaling group.
        holder.resources = sorted(found, key=lambda each: (each.created, each.address))

    async def outputs(self, root: StackNode) -> Json:
        listed = (await self.get(root.path, "stack")).get("outputs") or ()
        return {each["output_key"]: each["output_value"] for each in listed}
