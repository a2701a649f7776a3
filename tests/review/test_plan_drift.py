"""A plan reads the cloud, and reports the drift that it leaves."""

import pytest

from tests.engine.drift.large_stack import fleet
from tests.engine.drift.manual_changes import Hand
from tests.review.support import HTTPS, SSH, by_address, firewall, group, nova_server
from tests.world import hot, resource


def net(**properties):
    return resource("OS::Neutron::Net", **properties)


def drift(stack, resources, **options):
    return by_address(stack.propose(hot(resources), drift="always", **options).to_json()["drift"])


@pytest.mark.slow
def test_a_stack_whose_server_is_gone_never_has_no_changes(calor, elsewhere):
    calor.write("t.yaml", hot({"web": group(1, nova_server())}))
    calor("up NAME -t t.yaml")
    assert calor.is_settled()
    gone = calor.ids()["web/0"]
    calor("plan NAME -t t.yaml --out p.json")
    calor.write("other.yaml", hot({"web": nova_server()}))
    elsewhere(f"import other web={gone} -t other.yaml --yes")
    elsewhere("down other --yes")

    for line in (
        "plan NAME -t t.yaml",
        "plan NAME -t t.yaml -f markdown",
        "up NAME --plan p.json",
        "up NAME --existing",
    ):
        text = calor(line).out
        assert "No changes" not in text and "gone  web/0" in text and "--refresh" in text, line
    plan = calor("plan NAME -t t.yaml --exit-code -f json", expect=6).json
    assert (plan["changes"], plan["drift"][0]["state"], calor.ids()["web/0"]) == ([], "gone", gone)
    unread = calor("plan NAME -t t.yaml --skip-drift --exit-code").out
    assert "No changes" not in unread and "The cloud was not read" in unread

    assert "Drift" not in calor("up NAME -t t.yaml --refresh --yes").out
    assert calor.ids()["web/0"] != gone and calor.is_settled()


@pytest.mark.slow
def test_many_objects_are_read_with_a_few_lists_and_up_reads_them_only_when_it_changes_nothing(world, sandbox):
    template = fleet(100)
    stack = world.up(template)

    def reads(template, **options):
        sandbox.requests.clear()
        stack.propose(template, **options)
        assert sandbox.requests.writes == 0
        return len(list(sandbox.requests))

    assert 0 < reads(template, drift="always") - reads(template) <= 12
    assert reads(template, drift="if-unchanged") == reads(template, drift="always")
    template["resources"]["more"] = net()
    assert reads(template, drift="if-unchanged") == reads(template)


def test_only_the_drift_that_would_remain_is_listed(world, sandbox):
    resources = {"stays": net(name="a"), "renamed": net(name="b"), "removed": net(name="c"), "group": firewall()}
    stack = world.up(hot(resources))
    hand = Hand(stack)
    for address in ("stays", "renamed", "removed"):
        hand.set(address, name="mine")
    for rule in (SSH, HTTPS):
        body = {"security_group_rule": rule | {"direction": "ingress", "security_group_id": hand.ids["group"]}}
        world.call("network", "POST", "/security-group-rules", body)
    del resources["removed"]
    resources |= {"renamed": net(name="mine"), "group": firewall(HTTPS)}

    found = drift(stack, resources)

    assert found.keys() == {"stays", "group"}
    assert [rule["text"] for rule in found["group"]["security_rules"]["added"]] == ["ingress IPv4 tcp 22 from anywhere"]
    assert drift(stack, resources, converge=True) == {}


def test_skipping_drift_and_repairing_it_exclude_each_other(shell):
    assert "--skip-drift" in shell("plan s --sandbox --existing --refresh --skip-drift", expect=2).err


@pytest.mark.slow
def test_an_external_object_that_is_gone_is_drift_that_no_refresh_repairs(calor, elsewhere):
    calor.write("other.yaml", hot({"net": net()}))
    [made] = elsewhere("up other -t other.yaml -f json").json["stack"]["resources"]
    calor.write("t.yaml", hot({"theirs": {"type": "OS::Neutron::Net", "external_id": made["physical_id"]}}))
    calor("up NAME -t t.yaml")
    assert calor.is_settled()
    elsewhere("down other --yes")

    for line in ("plan NAME --existing", "plan NAME --existing --refresh", "drift NAME"):
        text = calor(f"{line} --exit-code", expect=6).out
        assert "gone  theirs" in text and "No changes" not in text and "To repair" not in text, line

    calor.write("t.yaml", hot({"own": net()}))
    assert calor("plan NAME -t t.yaml -f json").json["drift"] == []
