"""REST collections, in the style that OpenStack's services share."""

from __future__ import annotations

import re
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, quote, urlsplit

from calor.classes import dataclass
from calor.cloud.errors import CloudError, NotFound, UnknownUrl

if TYPE_CHECKING:
    from calor.cloud.client import Cloud

Document = dict[str, Any]
IDS_IN_A_URL = 100
# Assume that one more page from Nova or Cinder costs as much as this many single reads.
_READS_PER_PAGE = 20
_FULL_PAGE = 1000


def _lately_changed(ids: Sequence[str], **order: str) -> Document:
    """The query for the newest objects. Nova and Cinder cannot list by id, but a polled object is usually recent."""
    return {"limit": 2 * len(ids) + 10, **order}


# Collections where one list request can replace many single reads, because the list has each object in full. Each maps
# to a function that builds a list query likely to include the wanted ids.
_PAGE_WITH: dict[tuple[str, str], Callable[[Sequence[str]], Document]] = {
    ("compute", "/servers"): partial(_lately_changed, sort_key="updated_at", sort_dir="desc"),
    ("block-storage", "/volumes"): partial(_lately_changed, sort="updated_at:desc"),
    **{
        ("network", f"/{path}"): lambda ids: {"id": ids}
        for path in (
            "networks",
            "subnets",
            "ports",
            "routers",
            "floatingips",
            "security-groups",
            "security-group-rules",
        )
    },
}
# Collections whose lists have each object in full, but cannot be filtered by id. Fetching such a list is worthwhile
# only when many of its objects are wanted at once.
_LISTED_WHOLE = re.compile(
    r"compute /os-server-groups|alarming /alarms|dns /zones(/[^/]+/recordsets)?"
    r"|load-balancer /lbaas/(loadbalancers|listeners|healthmonitors|pools(/[^/]+/members)?|l7policies(/[^/]+/rules)?)"
)
_WORTH_A_LIST = 5


@dataclass(frozen=True)
class Collection:
    service: str
    path: str
    singular: str | None  # the key that wraps one object; None where nothing does
    plural: str  # the key that wraps a list; empty where nothing does
    version: str | None = None
    listing: str = ""  # what follows the path to list whole objects, such as "/detail"
    id_key: str = "id"
    update_method: str = "PUT"

    def url(self, id: str) -> str:
        # Barbican's ids are URLs. Only the last part is used, so that an id cannot send our token to another host.
        return f"{self.path}/{quote(id.rpartition('/')[2] if self.id_key.endswith('_ref') else id, safe='')}"

    def _wrap(self, fields: Document) -> Document:
        return {self.singular: fields} if self.singular else fields

    def _unwrap(self, reply: Any) -> Document:
        found: Document = reply.get(self.singular, reply) if reply else {}
        return found

    async def create(self, cloud: Cloud, fields: Document, **beside: Any) -> Document:
        body = self._wrap(fields) | beside
        return self._unwrap(await cloud.call(self.service, "POST", self.path, body, version=self.version))

    async def get(self, cloud: Cloud, id: str) -> Document | None:
        """Read an object, or return None if it does not exist.

        Concurrent reads may share one list request. An object that is missing from the list is then read by its id,
        since only that proves that it is gone.
        """
        return await cloud.document((self, id), partial(self._get, cloud, id))

    async def _get(self, cloud: Cloud, id: str) -> Document | None:
        is_paged = (self.service, self.path) in _PAGE_WITH and (self.listing or self.service == "network")
        if is_paged or (cloud.prefers_lists and _LISTED_WHOLE.fullmatch(f"{self.service} {self.path}")):
            most = IDS_IN_A_URL if self.service == "network" else None
            found = await cloud.batches.read(self, id, partial(self._get_many, cloud), most)
            if id in found:
                return found[id]
        return await self._get_one(cloud, id)

    async def _get_many(self, cloud: Cloud, ids: Sequence[str]) -> dict[str, Document | None]:
        if len(ids) == 1:
            return {ids[0]: await self._get_one(cloud, ids[0])}
        found: dict[str, Document | None] = {}
        page_with = _PAGE_WITH.get((self.service, self.path))
        if not page_with and len(ids) < _WORTH_A_LIST:
            return found
        try:
            query = page_with(ids) if page_with else {"limit": _FULL_PAGE}
            async with aclosing(self.pages(cloud, query, _FULL_PAGE)) as pages:
                count = 0
                async for page in pages:
                    found |= {item[self.id_key]: item for item in page}
                    count += 1
                    if sum(id not in found for id in ids) < count * _READS_PER_PAGE:
                        break
        except CloudError as error:
            # If the list is refused, return what was found, and the caller reads the rest one by one. It can be refused
            # because of a policy, a malformed id, or the deletion of the object that marks the next page.
            if error.outcome_is_unknown:
                raise
        return found

    async def having(self, cloud: Cloud, field: str, value: str, *, is_filter: bool = True) -> Sequence[Document]:
        """The objects whose `field` equals `value`. Concurrent calls share one list request.

        Pass `is_filter=False` if the service cannot filter by that field.
        """

        async def fetch(values: Sequence[str]) -> dict[str, Document | None]:
            groups: dict[str, Any] = {each: {"items": []} for each in values}
            for item in await self.list(cloud, {field: values} if is_filter else {}):
                if item[field] in groups:
                    groups[item[field]]["items"].append(item)
            return groups

        group = (await cloud.batches.read((self, field), value, fetch))[value]
        return group["items"] if group else ()

    async def _get_one(self, cloud: Cloud, id: str) -> Document | None:
        try:
            return self._unwrap(await cloud.call(self.service, "GET", self.url(id), version=self.version))
        except NotFound:
            return None
        except UnknownUrl:
            # When their policy hides an object, Neutron and Glance give the same 404 as for an unknown URL. Listing the
            # collection tells the cases apart: it fails only if the URL is really unknown.
            if self.service not in ("network", "image"):
                raise
            return next((each for each in await self.list(cloud, {"id": id}) if each[self.id_key] == id), None)

    async def update(self, cloud: Cloud, id: str, fields: Document) -> Document:
        return self._unwrap(
            await cloud.call(self.service, self.update_method, self.url(id), self._wrap(fields), version=self.version)
        )

    async def delete(self, cloud: Cloud, id: str) -> bool:
        """Delete an object. Returns False if it was already gone."""
        try:
            await cloud.call(self.service, "DELETE", self.url(id), version=self.version)
        except NotFound:
            return False
        return True

    async def pages(
        self, cloud: Cloud, query: Document, later_limit: int = 0
    ) -> AsyncGenerator[Sequence[Document], None]:
        while True:
            page = await cloud.call(self.service, "GET", self.path + self.listing, query=query, version=self.version)
            if not self.plural:
                yield page or ()
                return
            # Nova wraps each key pair of a list once more.
            yield [item[self.singular] if set(item) == {self.singular} else item for item in page[self.plural]]
            # Use only the next link's marker or offset: behind a proxy, its host is often wrong.
            following = parse_qs(urlsplit(self._next_link(page)).query)
            position: Document = {key: following[key][0] for key in ("marker", "offset") if key in following}
            if not page[self.plural] or position.items() <= query.items():
                return
            query = query | position | ({"limit": later_limit} if later_limit else {})

    async def list(self, cloud: Cloud, query: Mapping[str, Any] | None = None) -> list[Document]:
        return [item async for page in self.pages(cloud, dict(query or {})) for item in page]

    def _next_link(self, page: Document) -> str:
        # Cinder names the links of its volume types in the singular.
        links = page.get(f"{self.plural}_links") or page.get(f"{self.plural.removesuffix('s')}_links") or ()
        listed = (link["href"] for link in links if link["rel"] == "next")
        beside = page["links"] if isinstance(page.get("links"), dict) else page
        return str(beside.get("next") or next(listed, ""))


def neutron(plural: str, path: str = "", singular: str = "") -> Collection:
    return Collection("network", path or "/" + plural.replace("_", "-"), singular or plural[:-1], plural)


def keystone(singular: str) -> Collection:
    return Collection("identity", f"/{singular}s", singular, f"{singular}s", update_method="PATCH")


def octavia(singular: str, plural: str = "") -> Collection:
    plural = plural or f"{singular}s"
    return Collection("load-balancer", f"/lbaas/{plural.replace('_', '')}", singular, plural)


NETWORKS = neutron("networks")
SUBNETS = neutron("subnets")
PORTS = neutron("ports")
ROUTERS = neutron("routers")
FLOATING_IPS = neutron("floatingips")
SECURITY_GROUPS = neutron("security_groups")
SERVERS = Collection("compute", "/servers", "server", "servers", "2.47", "/detail")
SERVERS_WITH_FLAVOR_IDS = replace(SERVERS, version="2.46")  # Later versions show only the name of a flavor.
FLAVORS = Collection("compute", "/flavors", "flavor", "flavors", listing="/detail")
KEY_PAIRS = Collection("compute", "/os-keypairs", "keypair", "keypairs", "2.10", id_key="name")
VOLUMES = Collection("block-storage", "/volumes", "volume", "volumes", listing="/detail")
IMAGES = Collection("image", "/images", None, "images")
ZONES = Collection("dns", "/zones", None, "zones", update_method="PATCH")
SECRETS = Collection("key-manager", "/secrets", None, "secrets", id_key="secret_ref")
SECRET_CONTAINERS = Collection("key-manager", "/containers", None, "containers", id_key="container_ref")
