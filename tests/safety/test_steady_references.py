"""Marking a resource that has no object as unhealthy changes nothing that refers to it."""

import pytest

from tests.safety.remote import Remote
from tests.world import ref, resource

HANDLE = resource("OS::Heat::WaitConditionHandle", signal_transport="NO_SIGNAL")


@pytest.mark.parametrize(
    "marked",
    [
        resource("OS::Heat::None"),
        resource("OS::Heat::Delay"),
        resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=60),
    ],
    ids=lambda each: each["type"],
)
def test_a_password_that_is_salted_with_its_id_stays(calor, marked):
    resources = {"handle": HANDLE, "marked": marked, "password": resource("OS::Heat::RandomString", salt=ref("marked"))}
    stack = Remote.create(calor, resources, outputs={"password": {"value": ref("password")}})
    before = stack.outputs()

    stack.call("PATCH", "/resources/marked", {"mark_unhealthy": True})
    calor.settle()
    stack.patch().ends("UPDATE_COMPLETE")

    assert stack.outputs() == before
    assert stack.states()["marked"].endswith("_COMPLETE")
    stack.act("check").ends("CHECK_COMPLETE")
