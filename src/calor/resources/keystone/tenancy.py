"""Domains and projects."""

import asyncio
from collections.abc import Collection as Names
from collections.abc import Sequence
from dataclasses import replace

from calor.cloud.collection import SECURITY_GROUPS, Document, keystone
from calor.resources.keystone import lookups
from calor.resources.keystone.base import DESCRIPTION, DOMAIN, ENABLED, NAME, InDomain, KeystoneType
from calor.types.contract import Failure, Instance, Wait
from calor.types.dependents import Dependent, Standing, TakesAlong
from calor.types.notes import scratch_as
from calor.types.renamable import RenamableType
from calor.types.rest import COMMIT_FIRST, RestScratch
from calor.types.schema import IN_PLACE, SHOW, Attr, Harm, Prop, naming


class _Scratch(RestScratch, total=False):
    groups: list[str]  # the ids of the project's security groups, listed before it is deleted


_scratch = scratch_as(_Scratch)


async def _contents(obj: Instance) -> Sequence[Dependent]:
    kinds = ("project", "user", "group", "role")
    listed = await asyncio.gather(*(keystone(kind).list(obj.cloud, {"domain_id": obj.id}) for kind in kinds))
    # ADDITION makes the plan warn about these without asking for consent. That is enough, because `Domain.delete`
    # refuses a non-empty domain until the user has disabled it.
    return [
        Dependent(kind, each["id"], each["name"], Standing.ADDITION)
        for kind, found in zip(kinds, listed, strict=True)
        for each in found
    ]


class Domain(KeystoneType, RenamableType):
    """A Keystone domain, which holds projects, users and groups.

    Keystone deletes only a disabled domain, and all that is in it. Unlike Heat, calor disables one that is empty. One
    that is enabled and still holds something is not deleted.
    """

    name = "OS::Keystone::Domain"
    api = keystone("domain")
    lookup = lookups.DOMAIN
    dependents = TakesAlong(_contents)
    loss = Harm.DATA_LOSS
    holds = "the domain's users and projects"
    filters = ("name",)
    name_limit = 64
    properties = {"name": NAME, "description": DESCRIPTION, "enabled": ENABLED}

    def request(self, obj: Instance) -> Document:
        # Create the domain disabled, and enable it once its id is stored. A lost request can leave a duplicate that
        # calor must clean up, and Keystone deletes only disabled domains.
        return super().request(obj) | {"enabled": False}

    async def create(self, obj: Instance) -> Wait | None:
        wait = await super().create(obj)
        if obj.id and obj.props["enabled"] and not wait:
            await self.api.update(obj.cloud, obj.id, {"enabled": True})
        return wait

    async def delete(self, obj: Instance) -> Wait | None:
        if (found := await self.fetch(obj)) and found["enabled"]:
            for kind in ("project", "user", "group", "role"):
                if await keystone(kind).list(obj.cloud, {"domain_id": obj.id}):
                    raise Failure(f"The domain still has a {kind}. Disable the domain to delete it with all it holds")
            await self.api.update(obj.cloud, found["id"], {"enabled": False})
        return await super().delete(obj)


class Project(InDomain):
    """A Keystone project.

    Its `default` security group is deleted with it. Whatever else it owns in other services stays there. A change of
    `domain` is refused in the plan. Unlike in Heat, an empty `tags` removes the tags that it had set.
    """

    name = "OS::Keystone::Project"
    api = keystone("project")
    lookup = lookups.PROJECT
    loss = Harm.DATA_LOSS
    holds = "the project's hold on all that is in it"
    shared_properties = ("tags",)
    name_limit = 64
    properties = {
        "name": NAME,
        "domain": DOMAIN,
        "description": replace(DESCRIPTION, default=""),
        "enabled": ENABLED,
        "parent": replace(naming("keystone.project", "The project that it is beneath."), sent_as="parent_id"),
        "tags": Prop("list", "Labels to search by.", default=[], change=IN_PLACE, unordered=True),
    }
    attributes = {
        "name": Attr("string", "Its name."),
        "parent_id": Attr("string", "The id of the project above it, or else of its domain."),
        "domain_id": Attr("string", "The id of its domain."),
        "enabled": Attr("boolean", "Whether it can be used."),
        "is_domain": Attr("boolean", "Whether it acts as a domain."),
        "show": SHOW,
    }

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        fields = super().fields(obj, names)
        return fields | {"tags": list(dict.fromkeys(map(str, fields["tags"])))} if "tags" in fields else fields

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id and "network" in (await obj.cloud.session()).endpoints:
            # List the group only once: Neutron recreates a project's default group whenever it is listed.
            if "groups" not in _scratch(obj):
                groups = await SECURITY_GROUPS.list(obj.cloud, {"project_id": obj.id, "name": "default"})
                _scratch(obj)["groups"] = [each["id"] for each in groups if each["project_id"] == obj.id]
                return COMMIT_FIRST
            for id in _scratch(obj)["groups"]:
                await SECURITY_GROUPS.delete(obj.cloud, id)
        return await super().delete(obj)
