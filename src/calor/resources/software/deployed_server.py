"""OS::Heat::DeployedServer."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from calor.resources import agents_in_heat
from calor.resources.nova.server import schema
from calor.resources.software.targets import DEPLOYED_SERVER
from calor.resources.swift import mirrors, storage
from calor.template.diagnostics import Invalid
from calor.template.values import Json
from calor.types import guests
from calor.types.contract import Instance, Reachability, ResourceType, Wait
from calor.types.fields import surely_given
from calor.types.importer import ById
from calor.types.schema import IN_PLACE, SHOW, Attr, Prop


class DeployedServer(ResourceType):
    """A machine that calor did not make. Give its agent `os_collect_config`, and it takes deployments."""

    name = DEPLOYED_SERVER
    metadata_mirrors = mirrors
    properties = {
        "name": Prop("string", "Its name; a generated one by default.", change=IN_PLACE),
        "metadata": Prop("map", "Unused; give the resource a metadata section.", change=IN_PLACE, status="DEPRECATED"),
        **{name: schema.PROPERTIES[name] for name in (mirrors.TRANSPORT, mirrors.PLACE)},
    }
    attributes = {
        "name": Attr("string", "Its name."),
        "os_collect_config": schema.ATTRIBUTES["os_collect_config"],
        "show": replace(SHOW, secret=True),
    }
    importer = ById(
        agents_in_heat.equip_agent, agents_in_heat.read_agent, caveats=agents_in_heat.CAVEATS, is_made_by_import=False
    )

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from mirrors.problems(props)
        if surely_given(props, ["metadata"]):
            hint = "move it to the resource's own metadata section"
            yield Invalid("warn-unused", "As in Heat, this property has no effect", "metadata", hint=hint)

    def also_needs(self, props: Json) -> Iterable[str]:
        return [storage.SERVICE] if mirrors.is_wanted(props) else []

    def reachability(self, props: Json) -> Reachability:
        return Reachability.NEVER if mirrors.is_wanted(props) else Reachability.DURING_OPERATIONS

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = obj.id or obj.runtime.new_id()
        return await self.update(obj)

    async def update(self, obj: Instance) -> Wait | None:
        await mirrors.configure_agent(obj)
        await mirrors.publish(obj)
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        return await mirrors.close(obj)

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        values = {"name": obj.props.get("name") or obj.name, "os_collect_config": guests.agent_metadata(obj)}
        return values | {"show": {"id": obj.id, **values}}
