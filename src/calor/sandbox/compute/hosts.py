"""The scheduler. Hosts have room for any number of servers, so only a server group can rule one out."""

from collections import Counter

from calor.sandbox.store import Json
from calor.sandbox.world import HOST, World

NO_VALID_HOST = "No valid host was found. There are not enough hosts available."


def host_of(server: Json) -> str | None:
    """The server's compute host. None before it is scheduled, and while it is shelved and offloaded."""
    host: str | None = server.get("host", None if server["launched"] is None else HOST)
    return host


def choose_host(world: World, server: Json) -> str | None:
    hosts = [f"{HOST}-{number}" if number > 1 else HOST for number in range(1, world.setting("hosts", 1) + 1)]
    if group := world.store.get("server_groups", server["group_id"]):
        members = Counter(filter(None, map(host_of, world.store.find("servers", "group_id", group["id"]))))
        hosts.sort(key=members.__getitem__, reverse="anti" not in group["policy"])
        if group["policy"] == "anti-affinity":
            hosts = [host for host in hosts if members[host] < group["rules"].get("max_server_per_host", 1)]
        elif group["policy"] == "affinity" and members:
            hosts = [host for host in hosts if members[host]]
    return hosts[0] if hosts else None
