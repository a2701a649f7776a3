"""A project's quotas, by the calls that its members may make."""

from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import quote

from calor.cloud.client import Cloud
from calor.cloud.collection import KEY_PAIRS

COMPUTE, NETWORK, STORAGE = "compute", "network", "block-storage"
UNLIMITED = -1
# The path, its query, the key that wraps the reply, and the service's word for what is used.
_CALLS = {
    COMPUTE: ("/os-quota-sets/{}/detail", None, "quota_set", "in_use"),
    NETWORK: ("/quotas/{}/details", None, "quota", "used"),
    STORAGE: ("/os-quota-sets/{}", {"usage": "true"}, "quota_set", "in_use"),
}


class Limit(NamedTuple):
    limit: int = UNLIMITED
    used: int = 0
    reserved: int = 0  # by requests that are under way


async def read_limits(cloud: Cloud, service: str, project_id: str, wanted: Collection[str] = ()) -> dict[str, Limit]:
    """Only those that are set. The use of key pairs costs a request, so it is right only if it is `wanted`."""
    path, query, envelope, used = _CALLS[service]
    reply = await cloud.call(service, "GET", path.format(quote(project_id, safe="")), query=query)
    limits = {
        name: Limit(int(each["limit"]), max(int(each[used]), 0), max(int(each.get("reserved", 0)), 0))
        for name, each in reply[envelope].items()
        if name != "id" and int(each["limit"]) >= 0
    }
    if "key_pairs" in limits and "key_pairs" in wanted:  # They count for each user, and Nova reports none as used.
        limits["key_pairs"] = Limit(limits["key_pairs"].limit, len(await KEY_PAIRS.list(cloud)))
    return limits
