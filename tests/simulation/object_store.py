"""An object store on the virtual clock that is slow, fails, and is as weak as some real ones are."""

import asyncio
import bisect
from collections import defaultdict

from calor.store.shared.objects import Found, Transient

# `racy`: a conditional write is tested when it arrives and lands later, as in Swift.
# `careless`: the condition is ignored, as by Ceph's gateway.
# `stale`: conditional writes are atomic, but a read may give an earlier version, or none.
KINDS = ("racy", "careless", "stale")


class Disk:
    """What all clients share. In every kind, listings lag."""

    def __init__(self, kind, now, chance):
        self.kind, self.now, self.chance = kind, now, chance
        self.versions = defaultdict(list)  # by name: (stamp, landed at, body or None), in the order of the stamps
        self.trouble = 0.0  # how often a request is slow, fails or is stale
        self.seen = set()

    def happens(self, what, share=1):
        if found := self.chance.random() < self.trouble * share:
            self.seen.add(what)
        return found

    def version(self, name, lag_s=0):
        landed = [each for each in self.versions.get(name, ()) if each[1] <= self.now() - lag_s]
        return landed[-1] if landed and landed[-1][2] is not None else None

    def land(self, name, body, stamp, if_new):
        if self.kind == "stale":
            if if_new and self.version(name):
                return False
            stamp = self.now()
        bisect.insort(self.versions[name], (stamp, self.now(), body), key=lambda each: each[0])
        return True


class Client:
    """An `ObjectStore`. `pause` is awaited around each request, and is where its process can die or freeze."""

    def __init__(self, disk, pause):
        self._disk, self._pause = disk, pause

    async def _travel(self):
        disk = self._disk
        await asyncio.sleep(disk.chance.uniform(0, 8 if disk.happens("slow", 0.2) else 0.03))

    async def _request(self, work):
        await self._pause()
        await self._travel()
        if self._disk.happens("refused", 0.3):
            raise Transient("it is busy")
        result = await work()
        await self._travel()
        await self._pause()
        if self._disk.happens("lost reply", 0.3):
            raise Transient("no reply")
        return result

    async def _write(self, name, body, if_new=False):
        disk = self._disk

        async def work():
            stamp = disk.now()
            if if_new and disk.kind == "racy" and disk.version(name):
                return False
            if disk.happens("late write", 0.2):
                later = disk.chance.uniform(0, 60)
                asyncio.get_running_loop().call_later(later, disk.land, name, body, stamp, if_new)
                raise Transient("it timed out")
            await self._travel()
            return disk.land(name, body, stamp, if_new)

        return await self._request(work)

    async def prepare(self):
        pass

    async def get(self, name):
        disk = self._disk

        async def work():
            is_stale = disk.kind == "stale" and disk.happens("stale read", 2)
            found = disk.version(name, disk.chance.choice([0.1, 1, 20, 100]) if is_stale else 0)
            return found and Found(found[2], int(disk.now()) - int(found[0]))

        return await self._request(work)

    async def put(self, name, body):
        await self._write(name, body)

    async def create(self, name, body):
        return await self._write(name, body, if_new=True)

    async def delete(self, name):
        await self._write(name, None)

    async def names(self, prefix):
        disk = self._disk

        async def work():
            lag_s = disk.chance.uniform(0, 300) if disk.happens("stale listing", 10) else 0
            return sorted(name for name in list(disk.versions) if name.startswith(prefix) and disk.version(name, lag_s))

        return await self._request(work)

    async def close(self):
        pass
