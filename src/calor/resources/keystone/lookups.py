"""Finding Keystone's objects by name. Non-admin users can list few of them. `name{domain}` searches one domain."""

import re
from collections.abc import Mapping
from dataclasses import replace

from calor.cloud.client import Cloud
from calor.cloud.collection import Document, keystone
from calor.cloud.errors import CloudError
from calor.cloud.names import Lookup, NameLookup, is_uuid

# Ids are not always UUIDs: the first domain's is `default`, and users from a directory have longer ones.
_ID = re.compile(r"[\w-]{1,64}", re.ASCII)
_IN_DOMAIN = re.compile(r"(.+)\{([^{}]+)\}", re.DOTALL)


class _Lookup(NameLookup):
    async def by_id(self, cloud: Cloud, text: str) -> Document | None:
        try:
            return await self.api.get(cloud, text) if _ID.fullmatch(text) else None
        except CloudError as error:
            # A non-admin gets 403 for text that is not an id. For a UUID, 403 really means that access is denied.
            if error.status != 403 or is_uuid(text):
                raise
            return None


class _InDomain(_Lookup):
    async def find(self, cloud: Cloud, name: str) -> Lookup:
        if not (parts := _IN_DOMAIN.fullmatch(name)):
            return await super().find(cloud, name)
        domains = (await DOMAIN.find(cloud, parts[2])).ids
        return await self.find_within(cloud, parts[1], {"domain_id": domains[0]}) if domains else Lookup(())


class _Users(_InDomain):
    async def find(self, cloud: Cloud, name: str) -> Lookup:
        session = await cloud.session()
        if name in (session.user_name, session.user_id):
            return Lookup((session.user_id,))  # A non-admin may not list users.
        return await super().find(cloud, name)


class _Projects(_InDomain):
    async def find(self, cloud: Cloud, name: str) -> Lookup:
        return Lookup((name,)) if name == (await cloud.session()).project_id else await super().find(cloud, name)

    async def candidates(self, cloud: Cloud, name: str, within: Mapping[str, str]) -> list[Document]:
        try:
            return await super().candidates(cloud, name, within)
        except CloudError as error:
            if error.status != 403:
                raise
            # A non-admin may list only the projects that they have a role on.
            mine = await replace(self.api, path="/auth/projects").list(cloud)
            listed = [item for item in mine if within.items() <= item.items() and name in (item["id"], item["name"])]
            if not listed:
                raise
            return listed


DOMAIN = _Lookup("keystone.domain", keystone("domain"))
GROUP = _InDomain("keystone.group", keystone("group"))
PROJECT = _Projects("keystone.project", keystone("project"))
REGION = _Lookup("keystone.region", keystone("region"), name_filter="none")
ROLE = _InDomain("keystone.role", keystone("role"))
SERVICE = _Lookup("keystone.service", keystone("service"))
USER = _Users("keystone.user", keystone("user"))
