"""Reads that get no reply."""

import asyncio

import pytest

from calor.cloud.errors import NoReply
from tests.cloud.front import put_in_front


@pytest.mark.parametrize(("each_s", "tries"), [(0, 6), (120, 2)], ids=["refused", "hanging"])
def test_a_read_that_hangs_is_tried_less_often_than_one_that_is_refused(world, each_s, tries):
    front, sent = put_in_front(world), []
    world.run(world.cloud.session())

    async def unanswered(*request):
        sent.append(request)
        await asyncio.sleep(each_s)
        raise NoReply("No reply")

    front.send = unanswered
    with pytest.raises(NoReply):
        world.run(world.cloud.call("network", "GET", "/networks"))

    assert len(sent) == tries
