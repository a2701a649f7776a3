import asyncio

import pytest

from calor.api.buffers import Room
from calor.api.errors import Fault


def test_a_project_that_fills_its_share_waits_and_another_does_not():
    async def story():
        room = Room(100, wait_s=60)
        greedy = [asyncio.create_task(room.wait_for("greedy", 10)) for _ in range(20)]
        await room.wait_for("modest", 0)
        await asyncio.sleep(0)
        assert sum(each.done() for each in greedy) == 5

        await room.wait_for("modest", 20)
        room.give_back("modest", 20)
        room.give_back("greedy", 10)
        await greedy[5]
        assert not greedy[6].done()

    asyncio.run(story())


@pytest.mark.parametrize(("owner", "status"), [("greedy", 429), ("other", 503)])
def test_a_request_that_finds_no_room_in_time_is_told_to_retry(owner, status):
    async def story():
        room = Room(100, wait_s=0.001)
        await room.wait_for("greedy", 50)
        with pytest.raises(Fault, match="`buffer_bytes`") as raised:
            await room.wait_for(owner, 30)
        assert (raised.value.status, "Retry-After" in raised.value.headers) == (status, True)
        room.give_back("greedy", 50)
        assert room.fits("third", 50)

    asyncio.run(story())
