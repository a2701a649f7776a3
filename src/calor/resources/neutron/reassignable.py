"""Floating IPs and router gateways, which Neutron lets a request take from their current user without an error."""

from collections.abc import Awaitable, Callable, Sequence

from calor.cloud.client import Cloud
from calor.cloud.collection import FLOATING_IPS, ROUTERS, Document
from calor.model import Record
from calor.template.values import Value, leaves, reveal
from calor.types.contract import Claim
from calor.types.reassignable import Reassignable


class _Bound(Reassignable):
    """Something that Neutron binds to another object, such as a floating IP to a port.

    The resource that holds it is the one whose record mentions the id of that other object.
    """

    async def binding(self, cloud: Cloud, id: str) -> tuple[list[Value], list[Value]]:
        """Return (the id and any other name of the floating IP or router, the ids of what it is now bound to)."""
        raise NotImplementedError

    async def holder(
        self,
        cloud: Cloud,
        claim: Claim,
        suspects: Sequence[tuple[Record, Claim]],
        is_ready: Callable[[Record], Awaitable[bool]],
    ) -> Record | None:
        names, targets = await self.binding(cloud, claim.key[1])
        for record, held in suspects:
            stored = [record.spec.properties, record.progress.pending, record.notes.data]
            known = [*leaves(reveal(stored)), record.physical_id]
            if held.key[1] in names and any(each and each in known for each in targets):
                return record
        return None


def _is_address(name: Value) -> bool:
    """An AWS template may name a floating IP by its address or by its id."""
    return "." in str(name)


class _FloatingIP(_Bound):
    async def _read(self, cloud: Cloud, name: str) -> tuple[Document, str | None, str | None]:
        """The floating IP, its port, and that port's device."""
        query = {"floating_ip_address" if _is_address(name) else "id": name}
        found = next(iter(await FLOATING_IPS.list(cloud, query)), {})
        return found, found.get("port_id"), (found.get("port_details") or {}).get("device_id")

    async def present_use(self, cloud: Cloud, id: str, stated: set[str]) -> str | None:
        found, port, device = await self._read(cloud, id)
        if not port or port in stated or (device and device in stated):
            return None
        return f"takes floating IP {found['floating_ip_address']} from port {port}"

    def may_be_same(self, one: Claim, other: Claim) -> bool:
        return one.key == other.key or _is_address(one.key[1]) != _is_address(other.key[1])

    async def binding(self, cloud: Cloud, id: str) -> tuple[list[Value], list[Value]]:
        found, port, device = await self._read(cloud, id)
        return [found.get("id"), found.get("floating_ip_address")], [port, device]


class _Gateway(_Bound):
    async def present_use(self, cloud: Cloud, id: str, stated: set[str]) -> str | None:
        _, [network] = await self.binding(cloud, id)
        return f"takes the gateway of router {id} from network {network}" if network and network not in stated else None

    async def binding(self, cloud: Cloud, id: str) -> tuple[list[Value], list[Value]]:
        router = await ROUTERS.get(cloud, id) or {}
        return [id], [(router.get("external_gateway_info") or {}).get("network_id")]


FLOATING_IP = _FloatingIP("floating ip", "floating IP")
GATEWAY = _Gateway("gateway of", "the gateway of router")
