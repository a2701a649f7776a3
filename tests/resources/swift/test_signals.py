"""Handles whose signals go to Swift. Nothing listens for guests here."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from calor.resources.swift import signals
from calor.template.diagnostics import Invalid
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import storage
from tests.resources.swift.guests import Signaller, at, meanwhile, swift  # noqa: F401
from tests.world import attr, hot, ref, resource, under

# ruff: noqa: F811
real = pytest.mark.real_service
KINDS = {
    "SwiftSignal": resource("OS::Heat::SwiftSignalHandle"),
    "WaitCondition": resource("OS::Heat::WaitConditionHandle", signal_transport="TEMP_URL_SIGNAL"),
}


def waiting(kind="SwiftSignal", count=1, timeout=60, handle=None):
    wait = resource(f"OS::Heat::{kind}", handle=ref("handle"), count=count, timeout=timeout)
    return hot({"handle": handle or KINDS[kind], "wait": wait}, outputs={"data": {"value": attr("wait", "data")}})


@real
@under("default", "rgw")
@pytest.mark.parametrize(("kind", "is_old"), [("SwiftSignal", False), ("WaitCondition", False), ("SwiftSignal", True)])
@pytest.mark.slow
def test_each_signal_counts_once_through_crashes_and_its_url_ends_with_the_handle(
    world, swift, monkeypatch, kind, is_old
):
    if is_old:
        monkeypatch.setattr(storage, "VERSIONED", "x-unknown-to-this-swift")
    stack = world.stack()
    guest = Signaller(stack, {"id": "a", "data": "old"}, {"id": "a", "data": "new", "extra": 1}, b"", {"data": [3]})

    with meanwhile(guest):
        up_through_crashes(stack, waiting(kind, count=3))
    assert json.loads(stack.outputs()["data"]) == {"a": "new", "2": None, "3": [3]}
    [url], [container] = guest.urls, swift.containers(stack)
    is_rgw = "/swift/v1/" in url
    assert at("GET", url).status_code == (403 if is_rgw else 401)
    assert ("x-versions-location" in swift.head(container)) == (is_old or is_rgw)

    at("PUT", url, json={"id": "late"})
    assert stack.actions(waiting(kind, count=4)) == {"wait": "replace" if kind == "SwiftSignal" else "update"}
    stack.up(waiting(kind, count=4))
    assert json.loads(stack.outputs()["data"]).keys() == {"a", "2", "3", "late"}
    assert "temp_url_sig" not in str(
        [world.installation.store.events_of(stack.id), stack.last_plan.to_json(), stack.show()]
    )

    down_through_crashes(stack)
    assert (swift.head(container), at("PUT", url).status_code) == (None, 404 if is_rgw else 401)

    crash_then_down(stack := world.stack(), waiting(kind), "PUT ")
    assert swift.containers(stack) == []


@real
@under("default", "rgw")
def test_signals_that_arrive_together_are_all_kept(world, swift):
    stack = world.up(hot({"handle": KINDS["SwiftSignal"]}, outputs={"url": {"value": ref("handle")}}))
    url = stack.outputs()["url"]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda id: at("PUT", url, json={"id": id}).ok, "abcdefgh"))

    assert sorted(json.loads(stack.up(waiting(count=8, timeout=10)).outputs()["data"])) == list("abcdefgh")


@real
def test_a_handle_gives_its_url_and_a_new_one_when_it_is_replaced(world, swift):
    outputs = {name: {"value": attr("handle", name)} for name in ("token", "endpoint", "curl_cli")}
    stack = world.up(hot({"handle": KINDS["SwiftSignal"]}, outputs=outputs | {"ref": {"value": ref("handle")}}))
    url = stack.outputs()["ref"]
    assert stack.outputs() == {"ref": url, "endpoint": url, "token": "", "curl_cli": f"curl -i -X PUT '{url}'"}

    swift.purge(*swift.containers(stack))
    stack.up(None, existing=True, converge=True)

    assert [at("PUT", each).status_code for each in (url, stack.outputs()["ref"])] == [401, 201]


@real
@pytest.mark.parametrize(
    ("signal", "reason"),
    [
        ({"status": "FAILURE", "reason": "no disk"}, "SwiftSignalFailure: no disk"),
        ({"status": "MAYBE"}, "status must be SUCCESS or FAILURE"),
        (b"{broken", "not valid JSON"),
        (b" " * 70_000, "at most 65536 bytes"),
    ],
    ids=["failure", "status", "broken", "large"],
)
def test_a_failure_or_a_malformed_signal_fails_one_attempt(world, swift, signal, reason):
    stack = world.stack()
    with meanwhile(guest := Signaller(stack, signal)):
        assert reason in stack.up(waiting(), expect="CREATE_FAILED").reason

    at("PUT", *guest.urls)
    stack.up(waiting())


@real
def test_a_swift_signal_times_out_and_takes_only_its_own_kind_of_handle(world, swift):
    assert "SwiftSignalTimeout: 0 of 1 received" in world.up(waiting(timeout=1), expect="CREATE_FAILED").reason
    assert "not a valid SwiftSignalHandle" in world.stack().errors(waiting(handle=KINDS["WaitCondition"]))[0]


@pytest.mark.parametrize("body", [b"[]", b"\xff", b'{"a": NaN}', b'{"a": "\\u0000"}', b'{"\\ud800": 1}', b"[" * 5000])
def test_a_signal_that_could_not_be_stored_is_refused(body):
    with pytest.raises(Invalid):
        signals.parse(body, 65536)
