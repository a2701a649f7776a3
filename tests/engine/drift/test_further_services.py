import json
import uuid

import pytest

from calor.resources.aodh.base import ALARMS
from tests.engine.drift.manual_changes import Hand, found, repair
from tests.internals import SECRETS, storage
from tests.resources.test_designate import installation as dns_site
from tests.resources.test_octavia import balanced, member, members
from tests.world import hot, resource

pytestmark = pytest.mark.real_service


def test_a_load_balancers_parts_are_put_back(world):
    world.needs("load-balancer")
    template = balanced("lb", "listener", "pool")
    template["resources"] |= {f"m{index}": member(f"10.61.0.2{index}") for index in range(5)}  # enough for a list
    stack = world.up(template)
    hand = Hand(stack)
    assert found(stack) == {}

    sticky = {"type": "HTTP_COOKIE"}
    for path, method, body in (
        ("", "PUT", {"pool": {"lb_algorithm": "SOURCE_IP", "session_persistence": sticky}}),
        (f"/members/{hand.ids['m0']}", "PUT", {"member": {"weight": 9}}),
        (f"/members/{hand.ids['m1']}", "DELETE", None),
    ):
        world.call("load-balancer", method, f"/lbaas/pools/{hand.ids['pool']}{path}", body)
        hand.until(lambda: hand.get("lb")["provisioning_status"] == "ACTIVE")

    pool = {"lb_algorithm": ("ROUND_ROBIN", "SOURCE_IP"), "session_persistence": (None, sticky)}
    assert found(stack) == {"pool": pool, "m0": {"weight": (1, 9)}, "m1": "gone"}
    assert repair(stack) == {"m1"}
    assert [each["weight"] for each in members(world, hand.ids["pool"])] == [1] * 5


def test_a_zone_and_its_records_are_put_back(world):
    world.needs("dns")
    template = dns_site(f"t{uuid.uuid4().hex[:8]}.test.", {"ttl": 60})
    www = template["resources"]["www"]
    template["resources"] |= {name: www | {"properties": www["properties"] | {"name": name}} for name in "abcd"}
    stack = world.up(template)
    hand = Hand(stack)

    hand.set("zone", ttl=90)
    hand.until(lambda: hand.get("zone")["status"] == "ACTIVE")  # Designate may fail a change that meets another.
    hand.call("zone", "PUT", f"recordsets/{hand.ids['www']}", {"records": ["192.0.2.66"]})

    assert found(stack) == {"zone": {"ttl": (60, 90)}, "www": {"records": (["192.0.2.1"], ["192.0.2.66"])}}
    assert repair(stack) == set()
    assert hand.call("zone", "GET", f"recordsets/{hand.ids['www']}")["records"] == ["192.0.2.1"]


def test_alarms_rules_are_put_back(world):
    world.needs("alarming")
    rule = {"type": "gnocchi_aggregation_by_metrics_threshold", "threshold": 1, "aggregation_method": "max"}
    rules = [rule | {"metrics": [each]} for each in "ab"]
    event = resource("OS::Aodh::EventAlarm", query=[{"field": "traits.n", "type": "integer", "value": 1}])
    both = resource("OS::Aodh::CompositeAlarm", composite_rule={"operator": "or", "rules": rules})
    stack = world.up(hot({"both": both} | {f"event{index}": event for index in range(4)}))
    hand = Hand(stack)
    assert found(stack) == {}

    def put(address, **fields):
        kept = {field: value for field, value in hand.get(address).items() if not field.endswith(("_id", "timestamp"))}
        world.run(ALARMS.update(world.cloud, hand.ids[address], kept | fields))

    put("both", composite_rule={"and": rules})
    put("event0", enabled=False, event_rule={"event_type": "*", "query": []})

    assert {address: set(names) for address, names in found(stack).items()} == {
        "both": {"composite_rule"},
        "event0": {"enabled", "query"},
    }
    assert repair(stack) == set()
    assert list(hand.get("both")["composite_rule"]) == ["or"] and hand.get("event0")["enabled"]


def test_a_container_that_was_made_public_is_closed_again_and_keeps_its_objects(world):
    world.needs("object-store")
    metadata = {"Colour": "grün", "cost_centre": 7, "Temp-URL-Key": "hush-hush"}
    headers = {"X-Container-Meta": metadata, "X-Container-Write": "a:b , c:d"}
    resources = {
        "box": resource("OS::Swift::Container", PurgeOnDelete=True, **headers),
        "linked": resource("OS::Swift::Container", **{"X-Container-Read": ".referrer: *.example.org, .rlistings"}),
        "bucket": resource("AWS::S3::Bucket"),
    }
    stack = world.up(hot(resources))
    box, bucket = stack.physical_id("box"), stack.physical_id("bucket")
    world.run(storage.put(world.cloud, box, "page", headers={}))
    world.run(storage.set_metadata(world.cloud, box, headers={"X-Container-Meta-Theirs": "kept"}))
    assert found(stack) == {}

    for name in (box, bucket):
        world.run(storage.set_metadata(world.cloud, name, headers={"X-Container-Read": ".r:*"}))
    world.run(storage.set_metadata(world.cloud, box, headers={"X-Container-Meta-Temp-URL-Key": "hush-again"}))

    drifted = found(stack)
    assert set(drifted) == {"box", "bucket"} and "hush" not in json.dumps(drifted)
    assert all("X-Container-Read: .r:*" in each["headers"][1] for each in drifted.values())
    assert repair(stack) == set()
    shown = world.run(storage.head(world.cloud, box))
    assert "x-container-read" not in shown and shown["x-container-meta-temp-url-key"] == "hush-hush"
    assert (shown["x-container-object-count"], shown["x-container-meta-theirs"]) == ("1", "kept")


def test_a_secret_that_was_deleted_is_made_again(world):
    world.needs("key-manager")
    stack = world.up(
        hot({"secret": resource("OS::Barbican::Secret", payload="hush", payload_content_type="text/plain")})
    )
    world.run(SECRETS.delete(world.cloud, stack.physical_id("secret")))

    assert found(stack) == {"secret": "gone"} and repair(stack) == {"secret"}
