"""Zones and record sets."""

import uuid
from urllib.parse import urlsplit

import pytest

from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import ZONES
from tests.resources.offline import complaints
from tests.world import attr, hot, ref, resource

ZONE, RECORD_SET = "OS::Designate::Zone", "OS::Designate::RecordSet"
EMAIL = "dns@example.org"


@pytest.fixture
def domain(world):
    world.needs("dns")
    return f"t{uuid.uuid4().hex[:8]}.test."


def installation(domain, zone=None, **records):
    www = {"zone": ref("zone"), "name": "www", "type": "A", "records": ["192.0.2.1"]} | records
    resources = {
        "zone": resource(ZONE, **{"name": domain, "email": EMAIL} | (zone or {})),
        "www": resource(RECORD_SET, **www),
    }
    return hot(resources, outputs={"serial": {"value": attr("zone", "serial")}})


def zones(world, domain):
    return world.list(ZONES, name=f"*{domain}")


def record_sets(world, zone):
    listed = world.call("dns", "GET", f"/zones/{zone['id']}/recordsets")["recordsets"]
    return [each for each in listed if each["type"] not in ("SOA", "NS")]


def facts(found, *fields):
    return [found[field] for field in fields]


@pytest.mark.real_service
def test_a_zone_and_its_records_change_in_place(world, domain):
    given = {"ttl": 60, "description": "ours"}
    stack = world.up(installation(domain, given, **given))

    [zone] = zones(world, domain)
    [www] = record_sets(world, zone)
    assert facts(zone, "ttl", "description", "serial") == [60, "ours", stack.outputs()["serial"]]
    assert facts(www, "name", "ttl", "description", "status") == [f"www.{domain}", 60, "ours", "ACTIVE"]
    assert stack.actions(installation(domain, given, **given), converge=True) == {}

    stack.up(installation(domain, {"email": "new@example.org"}, records=["192.0.2.2", "192.0.2.3"]))

    [changed] = zones(world, domain)
    assert facts(changed, "id", "email", "ttl", "description") == [zone["id"], "new@example.org", 3600, None]
    [changed] = record_sets(world, zone)
    assert facts(changed, "id", "ttl", "description", "status") == [www["id"], None, None, "ACTIVE"]
    assert sorted(changed["records"]) == ["192.0.2.2", "192.0.2.3"]
    stack.down()
    assert zones(world, domain) == []


@pytest.mark.real_service
def test_a_successor_takes_over_the_name_of_a_record_set_or_a_zone(world, domain):
    stack, alias = world.up(installation(domain)), {"type": "CNAME", "records": ["example.org."]}
    [old] = zones(world, domain)

    stack.up(installation(domain, **alias))
    assert [each["type"] for each in record_sets(world, old)] == ["CNAME"]

    moved = installation(domain, {"attributes": {"tier": "gold"}}, **alias)
    assert stack.plan(moved)["zone"]["harm"] == "destroys data"
    stack.up(moved)
    [new] = zones(world, domain)
    assert (new["id"] != old["id"], new["attributes"]) == (True, {"tier": "gold"})
    assert [each["id"] for each in record_sets(world, new)] == [stack.physical_id("www")]


@pytest.mark.real_service
def test_zones_and_records_are_made_and_deleted_once_through_crashes(world, domain):
    template = installation(domain, name=f"*.{domain}")
    template["resources"] |= {
        "inner": resource(ZONE, name=f"inner.{domain}", email=EMAIL),
        "unnamed": resource(RECORD_SET, zone=domain, type="TXT", records=['"hello"']),
    }

    stack = up_through_crashes(world.stack(), template)

    found = zones(world, domain)
    found += [each for zone in found for each in record_sets(world, zone)]
    assert sorted(each["id"] for each in found) == sorted(each["physical_id"] for each in stack.resources().values())
    down_through_crashes(stack)
    assert zones(world, domain) == []
    crash_then_down(stack, installation(f"Mixed.{domain}"), "POST .*/zones$")
    assert zones(world, domain) == []


@pytest.mark.real_service
def test_what_another_stack_made_is_neither_taken_over_nor_left_with_an_orphan(world, domain):
    owner = world.up(installation(domain))
    [zone] = zones(world, domain)

    def records(name):
        return hot({"it": resource(RECORD_SET, zone=domain, name=name, type="A", records=["192.0.2.9"])})

    for template, said in ((installation(domain), "Duplicate Zone"), (records("www"), "Duplicate RecordSet")):
        rival = world.up(template, expect="CREATE_FAILED")
        assert said in rival.reason
        rival.down()
    crash_then_down(world.stack(), records("Mail"), "POST .*/recordsets$")

    assert [each["id"] for each in record_sets(world, zone)] == [owner.physical_id("www")]


@pytest.mark.real_service
def test_a_secondary_zone_takes_its_primaries_in_either_spelling(world, domain):
    port = urlsplit(world.run(world.cloud.session()).endpoints["dns"]).port
    first, second = ([f"127.0.0.1:{port + step}"] for step in (2, 3))  # Designate's own, and unused

    def secondary(**given):
        return hot({"zone": resource(ZONE, name=domain, type="SECONDARY", email=EMAIL, **given)})

    stack = world.up(secondary(masters=first))
    assert stack.actions(secondary(primaries=first), converge=True) == {}

    stack.up(secondary(primaries=second))
    assert [facts(each, "id", "masters") for each in zones(world, domain)] == [[stack.physical_id("zone"), second]]


@pytest.mark.real_service
def test_a_bad_record_fails_the_stack_in_designates_words(world, domain):
    stack = world.up(installation(domain, records=["nowhere"]), expect="CREATE_FAILED")

    assert "nowhere" in stack.reason
    assert "{" not in stack.reason


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (resource(ZONE, name="a.test."), "email is required"),
        (resource(ZONE, name="a.test.", type="SECONDARY"), "primaries is required"),
        (resource(ZONE, name="a.test.", email=EMAIL, masters=["192.0.2.1"]), "no use for primaries"),
        (resource(RECORD_SET, zone="a.test.", type="SOA", records=["a"]), "takes no other"),
    ],
)
def test_what_designate_would_refuse_or_ignore_is_said_beforehand(definition, expected):
    [complaint] = complaints(definition)

    assert expected in complaint
