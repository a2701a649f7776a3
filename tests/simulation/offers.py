"""What the sandbox's services offer, read before a simulation starts.

Each request of a simulation draws delays, faults and crash points from its seed. With these in `Runtime.offers`, calor
sends none to discover versions, so a seed's story does not depend on when it would ask.
"""

import math
from contextlib import closing
from dataclasses import replace
from functools import cache

from calor.cloud.features import OLDEST
from calor.runtime import Runtime
from calor.sandbox import Sandbox
from calor.service.sandboxed import sandbox_cloud
from tests.virtual_time import VirtualLoop


@cache
def offers_under(profile):
    runtime = Runtime(threads=False)

    async def read(cloud):
        for service in {"network", *OLDEST} & set((await cloud.session()).endpoints):
            await cloud.offer(service)

    with closing(Sandbox(seed=0, profile=replace(profile, has_gateway=False))) as twin, closing(VirtualLoop()) as loop:
        loop.run_until_complete(read(sandbox_cloud(twin, runtime)))
    return {url: (math.inf, offer) for url, (_, offer) in runtime.offers.items()}
