import asyncio
import socket

import pytest

from calor.cloud.errors import CloudError
from calor.server.workers.channel import Channel


class Handlers:
    async def echo(self, value):
        return value

    async def await_cancelled_task(self):
        (task := asyncio.create_task(asyncio.sleep(1))).cancel()
        await task

    async def raise_what_cannot_be_unpickled(self):
        raise ValueError(CloudError(500, "Its constructor takes more than its `args`"))


@pytest.mark.parametrize("method", ["await_cancelled_task", "raise_what_cannot_be_unpickled"])
def test_a_call_that_ends_oddly_fails_and_the_channel_goes_on(method):
    async def story():
        ends = [await Channel.over(each) for each in socket.socketpair()]
        serving = [asyncio.create_task(each.serve(Handlers())) for each in ends]
        try:
            with pytest.raises(RuntimeError):
                await asyncio.wait_for(ends[0].call(method), 3)
            assert await ends[0].call("echo", 1) == 1
        finally:
            for task in serving:
                task.cancel()
            await asyncio.wait(serving)

    asyncio.run(story())
