"""What the command line asks about, with its own state and through a server."""

import pytest

from tests.world import hot, ref, resource

NET = {"net": resource("OS::Neutron::Net")}
ROUTE = {"destination": "10.7.0.0/24", "nexthop": "10.8.0.9"}


def lan(**properties):
    return hot(NET | {"subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.8.0.0/24", **properties)})


def with_a_free_subnet(calor):
    """Gives the flags that import it and its network."""
    calor.write("t.yaml", lan(dns_nameservers=["10.0.0.53"], host_routes=[ROUTE], enable_dhcp=False, tags=["mine"]))
    calor("up NAME -t t.yaml")
    ids = calor.ids()
    calor("down NAME --abandon")
    return " ".join(f"{address}={id}" for address, id in ids.items())


@pytest.mark.slow
def test_an_import_keeps_what_the_template_does_not_state(calor):
    imports = with_a_free_subnet(calor)
    shown = {"subnet": {"value": {"get_attr": ["subnet", "show"]}}}
    calor.write("t.yaml", lan() | {"outputs": shown})
    calor(f"import NAME {imports} -t t.yaml")
    assert calor.is_settled("-t t.yaml --refresh")

    calor.write("t.yaml", lan(name="renamed") | {"outputs": shown})
    calor("up NAME -t t.yaml")

    found = calor("outputs NAME -f json").json["subnet"]["value"]
    kept = [found[name] for name in ("dns_nameservers", "host_routes", "enable_dhcp", "tags")]
    assert kept == [["10.0.0.53"], [ROUTE], False, ["mine"]]

    calor.write("t.yaml", lan(name="renamed", dns_nameservers=[]) | {"outputs": shown})
    calor("up NAME -t t.yaml --yes")
    assert calor("outputs NAME -f json").json["subnet"]["value"]["dns_nameservers"] == []


def test_an_import_asks_before_it_overwrites_what_the_template_does_state(calor):
    imports = with_a_free_subnet(calor)
    calor.write("t.yaml", lan(dns_nameservers=["10.0.0.1"]))

    refused = calor(f"import NAME {imports} -t t.yaml", expect=4)

    assert "overwrite changes made by hand" in refused.err and "harmless" not in refused.out


def test_lifting_protection_asks(calor):
    calor.write("t.yaml", hot({"net": NET["net"] | {"metadata": {"calor:protect": True}}}))
    calor("up NAME -t t.yaml")
    calor.write("t.yaml", hot(NET))

    assert calor("plan NAME -t t.yaml -f json").json["harm"] == "overriding"
    assert "lift protection" in calor("up NAME -t t.yaml", expect=4).err


@pytest.mark.slow
def test_the_history_says_what_was_forgotten(calor):
    calor.write("in.yaml", hot(NET))
    calor.write("t.yaml", hot({"in": {"type": "in.yaml"}, "data": resource("OS::Cinder::Volume", size=1)}))
    calor("up NAME -t t.yaml")
    calor.write("t.yaml", hot())
    calor("forget NAME in data -t t.yaml")

    done = calor("history NAME -f json").json["revisions"][-1]["resources"]

    assert {each["address"]: each["action"] for each in done} == dict.fromkeys(("in", "in/net", "data"), "forget")
    assert "forgotten" in calor("history NAME").out


@pytest.mark.slow
def test_forget_never_speaks_of_deleting(calor):
    calor.write("t.yaml", hot(NET | {"data": resource("OS::Cinder::Volume", size=1)}))
    calor("up NAME -t t.yaml")
    calor.write("t.yaml", hot(NET))

    planned = calor("plan NAME --forget data -t t.yaml -f markdown").out
    printed = calor("forget NAME data -t t.yaml").out

    assert "1 to forget" in printed and "delet" not in (planned + printed).lower().replace(calor.name, "")
