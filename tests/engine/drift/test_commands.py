import asyncio
import contextlib
import json
import re

import pytest

from calor.cloud.configured import configured_cloud
from calor.runtime import Runtime
from calor.sandbox import Sandbox
from tests.engine.drift.manual_changes import SSH, TELNET, installation
from tests.internals import sandbox_cloud
from tests.world import hot, resource

SECRET = "open-sesame"


@pytest.fixture
def by_hand(calor, request):
    """Sends a request to the cloud that the commands use."""

    async def send(*call):
        with contextlib.ExitStack() as opened:
            if request.node.callspec.params["calor"] == "local":
                sandbox = opened.enter_context(contextlib.closing(Sandbox(calor.folder / "state/sandbox.db")))
                cloud = sandbox_cloud(sandbox, Runtime())
            else:
                cloud = configured_cloud("calor", Runtime())
            async with contextlib.AsyncExitStack() as logged_in:
                logged_in.push_async_callback(cloud.close)
                return await cloud.call(*call)

    return lambda *call: asyncio.run(send(*call))


@pytest.mark.slow
def test_drift_is_reported_and_a_refresh_repairs_it(calor, by_hand):
    calor.write("t.yaml", installation("net", "group", "router"))
    calor("up NAME -t t.yaml")
    assert calor("drift NAME --exit-code").out == f"No drift in stack {calor.name}: 3 resources compared.\n"
    ids = calor.ids()
    rule = {"security_group_id": ids["group"], "direction": "ingress", **TELNET}
    by_hand("network", "PUT", f"/networks/{ids['net']}", {"network": {"name": "odd\x1b[2J"}})
    by_hand("network", "POST", "/security-group-rules", {"security_group_rule": rule})
    by_hand("network", "DELETE", f"/routers/{ids['router']}")
    before = [calor(f"{command} NAME -f json").json for command in ("show", "events", "history")]

    text, report = calor("drift NAME").out, calor("drift NAME -f json --exit-code", expect=6).json

    assert "+ ingress IPv4 tcp 23 from anywhere" in text and 'name: "lan" → "odd' in text and "\x1b" not in text
    assert "3 resources compared: 2 changed, 1 gone." in text
    assert [each["state"] for each in report["resources"]] == ["changed", "changed", "gone"]
    assert report["resources"][1] == {
        "address": "net",
        "type": "OS::Neutron::Net",
        "physical_id": ids["net"],
        "external": False,
        "state": "changed",
        "reason": None,
        "properties": [
            {"name": "name", "recorded": "lan", "actual": "odd\x1b[2J", "partial": False, "repairable": True}
        ],
    }
    assert [calor(f"{command} NAME -f json").json for command in ("show", "events", "history")] == before
    planned = calor("plan NAME -t t.yaml -f json --exit-code", expect=6).json
    assert (planned["changes"], planned["drift"]) == ([], report["resources"])

    assert re.search(
        f"To repair it: calor up {calor.name} (--sandbox|--remote --os-cloud calor) --existing --refresh", text
    )
    repaired = calor("up NAME --existing --refresh --yes").out

    assert "overwrites a change made by hand: rules added ingress IPv4 tcp 23 from anywhere" in repaired
    assert "- rule: ingress IPv4 tcp 23 from anywhere" in repaired and '{"added"' not in repaired
    assert calor("drift NAME --exit-code -f json").json["resources"] == []
    assert calor.is_settled() and calor.is_settled("--existing --refresh")
    assert by_hand("network", "GET", f"/networks/{ids['net']}")["network"]["name"] == "lan"


def test_a_saved_refresh_repairs_too(calor, by_hand):
    calor.write("t.yaml", installation("net"))
    calor("up NAME -t t.yaml")
    by_hand("network", "PUT", f"/networks/{calor.ids()['net']}", {"network": {"name": "odd"}})

    calor("plan NAME --existing --refresh --out p.json")
    calor("up NAME --plan p.json")

    calor("drift NAME --exit-code")


@pytest.mark.slow
def test_no_report_plan_or_event_shows_a_secret_or_what_a_hand_made_of_it(calor, by_hand):
    hidden = {"get_param": "word"}
    resources = {
        "net": resource("OS::Neutron::Net", name=hidden, tags=["plain", hidden]),
        "disk": resource("OS::Cinder::Volume", size=1, metadata={"key": hidden, "copy": "none", "tier": "a"}),
        "group": resource("OS::Neutron::SecurityGroup", rules=[SSH | {"remote_ip_prefix": {"get_param": "office"}}]),
    }
    parameters = {name: {"type": "string", "hidden": True} for name in ("word", "office")}
    calor.write("t.yaml", hot(resources, parameters=parameters))
    calor.write("plain.yaml", installation("net", "disk", "group"))
    calor(f"up NAME -t t.yaml --parameter word={SECRET} --parameter office=198.51.100.0/24")
    ids = calor.ids()
    group = by_hand("network", "GET", f"/security-groups/{ids['group']}")["security_group"]
    [rule] = (each["id"] for each in group["security_group_rules"] if each["direction"] == "ingress")
    metadata = {"key": "sesame-2", "copy": f"was {SECRET}", "tier": "b"}
    by_hand("network", "DELETE", f"/security-group-rules/{rule}")
    by_hand("network", "PUT", f"/networks/{ids['net']}", {"network": {"name": "sesame-2", "description": SECRET}})
    by_hand("network", "PUT", f"/networks/{ids['net']}/tags/more")
    by_hand("block-storage", "PUT", f"/volumes/{ids['disk']}/metadata", {"metadata": metadata})
    by_hand("block-storage", "PUT", f"/volumes/{ids['disk']}", {"volume": {"description": SECRET}})

    report = calor("drift NAME -f json").json
    assert [each["address"] for each in report["resources"]] == ["disk", "group", "net"]
    assert report["resources"][0]["properties"][1]["actual"] == {"key": "******", "copy": "******", "tier": "b"}
    plans = (f"plan NAME {what}" for what in ("--existing --refresh", "-t plain.yaml", "-t plain.yaml --refresh"))
    lines = ["drift NAME", *(plan + flag for plan in plans for flag in ("", " -f json"))]
    for line in [*lines, "up NAME --existing --refresh --yes", "events NAME", "history NAME -f json"]:
        result = calor(line)
        assert not any(text in result.out + result.err + json.dumps(report) for text in ("sesame", "198.51")), line
    calor("drift NAME --exit-code")
    assert by_hand("network", "GET", f"/networks/{ids['net']}")["network"]["name"] == SECRET
