"""Marking a resource that has no object as unhealthy changes nothing that refers to it."""

import pytest

from calor.resources.software.conditions import WaitCondition
from tests.safety.remote import Remote
from tests.safety.templates import server
from tests.world import hot, ref, resource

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


def test_an_update_of_a_placeholder_clears_its_mark_too(calor):
    stack = Remote.create(calor, {"marked": resource("OS::Heat::None")})
    stack.call("PATCH", "/resources/marked", {"mark_unhealthy": True})
    calor.settle()

    stack.put(hot({"marked": resource("OS::Heat::None") | {"metadata": {"a": 1}}})).ends("UPDATE_COMPLETE")

    stack.act("check").ends("CHECK_COMPLETE")


def test_a_wait_condition_from_an_earlier_release_keeps_its_id_through_a_possible_replacement(calor, heat, monkeypatch):
    def template(length):
        timeout = {"yaql": {"expression": "60", "data": ref("text")}}
        wait = resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=timeout)
        text = resource("OS::Heat::RandomString", length=length)
        return hot({"handle": HANDLE, "text": text, "wait": wait, "vm": server(user_data=ref("wait"))})

    with monkeypatch.context() as earlier:
        earlier.setattr(WaitCondition, "referenced_by_name", False)
        heat.up(template(8))
    id = calor.ids()["vm"]

    assert heat.up(template(9)).is_done and calor.ids()["vm"] == id
