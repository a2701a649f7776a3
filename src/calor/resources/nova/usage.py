"""Reading a project's quotas in Nova."""

from collections.abc import Collection as Names

from calor.cloud.client import Cloud
from calor.cloud.collection import KEY_PAIRS
from calor.types.demand import Demand, Meter, step
from calor.types.usage import Item, Limit, Limits, Quota

COMPUTE = "compute"


class _Limits(Limits):
    async def read(self, cloud: Cloud, project_id: str, wanted: Names[str] = ()) -> dict[str, Limit]:
        limits = await super().read(cloud, project_id)
        if "key_pairs" in limits and "key_pairs" in wanted:  # Nova counts key pairs per user, and reports 0 as used.
            limits["key_pairs"] = Limit(limits["key_pairs"].limit, len(await KEY_PAIRS.list(cloud)))
        return limits


# Deleting a server can also delete its ports and volumes.
LIMITS = _Limits(COMPUTE, "Nova", "/os-quota-sets/{}/detail", "quota_set", also_frees=("network", "block-storage"))


class KeyPairQuota(Quota):
    limits = LIMITS

    def made(self, item: Item) -> Demand:
        is_ours = item.props.get("user") in (None, "", item.measures.user_id)
        return step(Meter(COMPUTE, "key_pairs"), 1) if is_ours else item.cannot_tell()
