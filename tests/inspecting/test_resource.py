"""One resource, from the store."""

import pytest

from calor.changes.errors import NoSuchResource
from calor.service.reports import resource as report
from calor.service.reports.subject import Subject
from tests.internals import MASK
from tests.service.reports.support import group, work
from tests.world import attr, hot, ref, resource

TEXT = """\
heat_template_version: 2021-04-16
parameters: {key: {type: string, hidden: true, default: sesame-key}}
resources:
  firewall:
    type: OS::Neutron::SecurityGroup
    metadata: {team: shop, key: {get_param: key}}
    properties:
      description: {get_param: key}
      rules: [{protocol: tcp, port_range_min: 22, port_range_max: 22}]
"""


def described(world, root, address):
    return world.run(report.report(Subject(world.installation, root, None, {"address": address})))


def test_a_resource_in_a_group_has_its_definition_its_place_and_its_events(world, sandbox):
    stack = world.up(hot({"web": group(2, {"type": "inner.yaml"})}), files={"inner.yaml": TEXT})
    requests = len(sandbox.requests)

    found = described(world, stack.stored(), "web/1/firewall")

    assert (found["status"], found["physical_id"]) == ("CREATE_COMPLETE", stack.physical_id("web/1/firewall"))
    assert (found["properties"]["description"], found["metadata"]) == (MASK, {"team": "shop", "key": MASK})
    assert [each["text"] for each in found["security_rules"]] == ["ingress IPv4 tcp 22 from anywhere"]
    assert (found["place"], found["is_replaceable"]) == ({"file": "inner.yaml", "line": 4}, True)
    assert [each["status"] for each in found["events"]] == ["CREATE_COMPLETE", "CREATE_IN_PROGRESS"]
    holder = described(world, stack.stored(), "web/1")
    assert (holder["nested"], len(holder["events"]), len(sandbox.requests)) == (True, 2, requests)


def test_a_resource_that_is_not_made_yet_has_what_its_template_says(served):
    held = work(value=attr("first", "output"), update_replace_value={"get_param": "key"})
    template = hot({"first": work(), "held": held}, parameters={"key": {"type": "string", "hidden": True}})
    environment = {"resource_registry": {"resources": {"held": {"hooks": "pre-create"}}}}
    served.up(template, {"key": "sesame"}, environment=environment)
    served.pass_time(5)

    found = described(served.world, served.root(), "held")

    assert (found["status"], found["created"], found["is_replaceable"]) == ("INIT_COMPLETE", None, False)
    assert (found["waiting"]["hook"], found["properties"]["update_replace_value"]) == ("pre-create", MASK)
    assert found["properties"]["value"].startswith("(known later")
    assert "fail" in found["defaulted"]


def test_an_old_copy_is_listed_until_it_is_deleted(served):
    def template(value):
        return hot({"a": work(value=value, update_replace=True), "slow": work(60, value=value)})

    served.up(template("1"))
    served.settle()
    old = described(served.world, served.root(), "a")["physical_id"]
    served.up(template("2"))
    served.pass_time(5)

    assert described(served.world, served.root(), "a")["old_copies"] == [
        {"physical_id": old, "status": "CREATE_COMPLETE"}
    ]
    served.settle()
    assert described(served.world, served.root(), "a")["old_copies"] == []


def test_is_replaceable_says_whether_a_replacement_would_be_accepted(world, sandbox):
    [private] = world.call("network", "GET", "/networks", name="private")["networks"]
    resources = {
        "theirs": {"type": "OS::Neutron::Net", "external_id": private["id"]},
        "port": resource("OS::Neutron::Port", network=ref("theirs")),
        "fixed": work(),
        "web": group(1, work()),
    }
    environment = {"resource_registry": {"resources": {"fixed": {"restricted_actions": "replace"}}}}
    stack = world.up(hot(resources), environments=[environment])

    said = {each: described(world, stack.stored(), each)["is_replaceable"] for each in stack.resources()}

    assert said == {each: not stack.errors(None, existing=True, replaces=[each]) for each in said}
    assert [each for each, is_accepted in said.items() if not is_accepted] == ["fixed", "theirs"]


@pytest.mark.parametrize("address", ["nothing", "a/inner", "web/7", "/"])
def test_an_address_that_is_no_resource_is_refused(world, address):
    stack = world.up(hot({"a": work(), "web": group(1, work())}))

    with pytest.raises(NoSuchResource, match="has no resource"):
        described(world, stack.stored(), address)
