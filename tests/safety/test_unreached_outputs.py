"""After a failed update, outputs show nothing of what a nested stack was never given."""

import pytest

from tests.safety.remote import Remote, slow
from tests.safety.templates import DISK, server
from tests.world import attr, hot, ref, resource

OUTPUTS = {"o": {"value": attr("part", "o")}}
FORMER = {"o": ["old", "old", "available"]}


def request(value="old", word="old", fails=False, count=None):
    outputs = {"o": {"value": [{"get_param": "p"}, word, attr("disk", "status")]}}
    inner = hot({"disk": DISK}, parameters={"p": {"type": "string"}}, outputs=outputs)
    part = resource("part.yaml", p=value)
    if count:
        part = resource("OS::Heat::ResourceGroup", count=count, resource_def=part)
    resources = {
        "first": slow(fail=fails, value=str(fails)),
        "part": part | {"depends_on": "first"},
        "handle": resource("OS::Heat::WaitConditionHandle"),
    }
    return resources, {"part.yaml": inner}


def update(stack, **changes):
    resources, files = request(**changes)
    return stack.put(hot(resources, outputs=OUTPUTS), files)


@pytest.mark.parametrize("is_marked", [False, True])
@pytest.mark.parametrize("changed", ["value", "word"])
def test_they_keep_their_values_until_an_update_reaches_it(calor, changed, is_marked):
    stack = Remote.create(calor, *request(), outputs=OUTPUTS)
    stack.call("PATCH", "/resources/part", {"mark_unhealthy": is_marked})
    calor.settle()

    update(stack, fails=True, **{changed: "new"}).ends("UPDATE_FAILED")

    assert stack.outputs() == stack.nested("part").outputs() == FORMER
    stack.call("POST", "/resources/handle/signal", {})
    assert stack.ends("UPDATE_FAILED").outputs() == FORMER
    assert "new" in update(stack, **{changed: "new"}).ends("UPDATE_COMPLETE").outputs()["o"]


def test_so_do_those_of_a_member_that_was_to_be_removed(calor):
    stack = Remote.create(calor, *request(count=2), outputs=OUTPUTS)

    update(stack, fails=True, word="new", count=1).ends("UPDATE_FAILED")

    assert stack.outputs() == {"o": [FORMER["o"]] * 2}


def test_they_stay_live_if_no_file_has_changed(calor):
    stack = Remote.create(calor, *request(), outputs=OUTPUTS)
    update(stack, fails=True, value="new").ends("UPDATE_FAILED")

    link = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("vm"), volume_id=calor.ids()["part/disk"])
    Remote.create(calor, {"vm": server(), "link": link}, name="other")

    assert stack.outputs() == {"o": ["old", "old", "in-use"]}
