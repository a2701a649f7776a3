"""Scheduling networks on DHCP agents, and routers on L3 agents."""

from collections.abc import Collection as Names
from contextlib import suppress

from calor.classes import dataclass
from calor.cloud.client import Cloud
from calor.cloud.collection import NETWORKS, ROUTERS, Collection, neutron
from calor.cloud.errors import NotFound

_AGENTS = neutron("agents")


@dataclass(frozen=True)
class Scheduler:
    api: Collection
    kind: str

    async def place(self, cloud: Cloud, id: str, agents: Names[str]) -> None:
        reply = await cloud.call("network", "GET", f"{self.api.url(id)}/{self.kind}-agents")
        hosts = [agent["id"] for agent in reply["agents"]]
        # Remove before adding, because a router without HA can have only one agent.
        for agent in hosts:
            if agent not in agents:
                with suppress(NotFound):
                    await cloud.call("network", "DELETE", f"{self._hosted_by(agent)}/{id}")
        for agent in dict.fromkeys(agents):
            if agent not in hosts:
                await cloud.call("network", "POST", self._hosted_by(agent), {f"{self.api.singular}_id": id})

    def _hosted_by(self, agent: str) -> str:
        return f"{_AGENTS.url(str(agent))}/{self.kind}-{self.api.plural}"


DHCP_AGENTS = Scheduler(NETWORKS, "dhcp")
L3_AGENTS = Scheduler(ROUTERS, "l3")
