"""OS::Nova::ServerGroup."""

from collections.abc import AsyncIterator, Iterable
from collections.abc import Collection as Names
from dataclasses import replace

from calor.cloud.collection import Collection, Document
from calor.resources.devices import server_use
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import Json, is_known
from calor.types.contract import SELF, Health, Instance, ResourceType, Wait
from calor.types.dependents import UsedBy
from calor.types.fields import without_empty
from calor.types.importer import ById
from calor.types.listing import Description, Listing, Project
from calor.types.schema import SHOW, Harm, Prop
from calor.types.search import Creation, Search
from calor.types.usage import Counts
from calor.types.users import Consequence, Lookout, Records, Use

_GROUPS = Collection("compute", "/os-server-groups", "server_group", "server_groups", "2.15")
_RULES = "2.64"
_GROUPS_WITH_RULES = replace(_GROUPS, version=_RULES)


async def _members(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for record, group in await look.referring(replace(_GROUPS, version=None), "id", records):
        for server in group["members"]:
            if server not in look.own.ids:
                yield server_use(record, Consequence.DETACHED, server)


async def server_groups(project: Project) -> list[Document]:
    """Nova cuts this list off at its limit for a page, and gives no link to the rest."""
    found: dict[str, Document] = {}
    while True:
        page = {each["id"]: each for each in await _GROUPS_WITH_RULES.list(project.cloud, {"offset": len(found)})}
        if page.keys() <= found.keys():
            return list(found.values())
        found |= page


async def _describe(type: ResourceType, project: Project) -> AsyncIterator[Description]:
    for group in await server_groups(project):
        props = {"name": group["name"], "policies": [group["policy"]], "rules": group["rules"]}
        yield Description(group["id"], group["name"], without_empty(props))


class ServerGroup(ResourceType):
    """Keeps servers together on one host, or apart. They join it through the scheduler hint `group`."""

    name = "OS::Nova::ServerGroup"
    service = "compute"
    api = _GROUPS
    quota = Counts("server_groups")
    dependents = UsedBy(_members)
    importer = ById(listing=Listing(_describe, 190))
    loss = Harm.NONE
    deletes_in_use = True
    properties = {
        "name": Prop("string", "Its display name."),
        "policies": Prop(
            "list",
            "How its servers are placed. Nova takes one policy, so only the first counts.",
            default=["anti-affinity"],
            items=Prop("string"),
            constraints=[AllowedValues(["anti-affinity", "affinity", "soft-anti-affinity", "soft-affinity"])],
        ),
        "rules": Prop(
            "map",
            "Details of the anti-affinity policy.",
            keys={"max_server_per_host": Prop("number", "How many of its servers may share a host.")},
        ),
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        policies, rules = props["policies"], props.get("rules")
        if policies == []:
            yield Invalid("bad-value", "A server group needs a policy", "policies")
        elif rules and is_known([policies, rules]) and policies[0] != "anti-affinity":
            yield Invalid("bad-value", "Only the anti-affinity policy takes rules", "rules")
        elif isinstance(policies, list) and len(policies) > 1:
            yield Invalid("warn-no-effect", "Nova takes one policy, so only the first counts", "policies", 1)

    async def create(self, obj: Instance) -> Wait | None:
        name, policy = obj.props.get("name") or obj.name, obj.props["policies"][0]
        api, fields = _GROUPS, {"name": name, "policies": [policy]}
        if rules := obj.props.get("rules"):
            whole = {rule: int(limit) for rule, limit in rules.items()}
            api, fields = _GROUPS_WITH_RULES, {"name": name, "policy": policy, "rules": whole}

        async def send() -> str:
            return str((await api.create(obj.cloud, fields))["id"])

        await obj.make(SELF, lambda _: Creation(send, Search(api, match=fields, is_unique=False)))
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id:
            await _GROUPS.delete(obj.cloud, obj.id)
        return None

    async def _fetch(self, obj: Instance) -> Document | None:
        api = _GROUPS_WITH_RULES if await obj.cloud.supports("compute", _RULES) else _GROUPS
        return await api.get(obj.cloud, obj.id) if obj.id else None

    async def observe(self, obj: Instance) -> Health:
        return Health.READY if await self._fetch(obj) else Health.GONE

    async def mismatches(self, obj: Instance) -> Json:
        found = await self._fetch(obj)
        policies = found and (found.get("policies") or [found["policy"]])
        return {"policies": policies} if policies and policies[0] != obj.props["policies"][0] else {}

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        return {"show": await self._fetch(obj)} if "show" in names else {}
