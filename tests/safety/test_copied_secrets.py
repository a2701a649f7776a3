"""A reader gets no secret that the cloud repeats in the attributes of another resource."""

import json

import pytest

from tests.safety.templates import server, subnet
from tests.world import attr, hot, ref, resource

SECRETS = ("payroll", "pci", "x7-blue-heron", "ledger", "moonshot")
HIDDEN = {
    "tags": {"type": "comma_delimited_list", "hidden": True},
    "labels": {"type": "json", "hidden": True},
}
GIVEN = {"tags": "payroll,pci,x7-blue-heron", "labels": json.dumps({"net": "ledger", "subnet": "moonshot"})}
NETWORK = {
    "net": resource("OS::Neutron::Net", name={"get_param": ["labels", "net"]}, tags={"get_param": "tags"}),
    "subnet": subnet(name={"get_param": ["labels", "subnet"]}),
}


def machine(network):
    tags = attr("vm", "addresses", network, 0, "network", "tags")
    values = {"all": attr("vm", "addresses"), "by_name": attr("vm", "networks"), "tags": tags}
    values |= {"text": {"list_join": [" ", tags]}, "open": "/payrolls/index"}
    return {"vm": server(networks=[{"network": network}])}, {name: {"value": each} for name, each in values.items()}


def together(**more):
    resources, outputs = machine(ref("net"))
    resources["vm"]["depends_on"] = "subnet"
    return hot(NETWORK | resources | more, parameters=HIDDEN, outputs=outputs)


def shown(calor, account):
    async def read():
        path = await calor.path_of("s")
        paths = [path, f"{path}/outputs/text", f"/calor/v1/{calor.project_id}/stacks/s"]
        replies = [await calor.http("GET", each, account=account) for each in paths]
        return [*replies, await calor.http("GET", f"{path}/resources/vm", account=account, with_attr="addresses")]

    replies = calor.world.run(read())
    assert {status for status, _ in replies} == {200}
    return json.dumps(replies)


def assert_only_members_see(calor):
    member, reader = shown(calor, None), shown(calor, "reader")
    assert [each for each in SECRETS if each in member] == list(SECRETS)
    assert "10.61.0." in reader and "/payrolls/index" in reader
    assert [each for each in SECRETS if each in reader.replace("/payrolls/index", "")] == []


def test_a_servers_addresses_give_a_reader_no_item_of_a_hidden_list_or_map(calor, door):
    assert door.up(together(), parameters=GIVEN).is_done

    assert_only_members_see(calor)


def test_nor_do_they_if_the_network_is_another_stacks(calor, door):
    assert door.up(hot(NETWORK, parameters=HIDDEN), "base", parameters=GIVEN).is_done
    resources, outputs = machine(calor.ids("base")["net"])
    assert door.up(hot(resources, outputs=outputs)).is_done

    assert_only_members_see(calor)


@pytest.mark.parametrize("tags", ["", "later"])
def test_nor_once_the_hidden_list_has_changed(calor, heat, tags):
    heat.up(together(), parameters=GIVEN)
    assert heat.up(together(), parameters=GIVEN | {"tags": tags}).is_done

    reader = shown(calor, "reader").replace("/payrolls/index", "")
    assert "10.61.0." in reader and [each for each in SECRETS if each in reader] == []
