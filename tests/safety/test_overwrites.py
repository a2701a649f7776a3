"""No change that was made by hand is overwritten under a plan that did not show it."""

import asyncio

import pytest

from tests.internals import NETWORKS, PORTS, SUBNETS, VOLUMES
from tests.safety.templates import server, subnet, through, with_a_plan, without_a_plan
from tests.world import hot, ref, resource

UNSEEN = "would overwrite a change made by hand that the plan did not show: "


def net(**properties):
    return resource("OS::Neutron::Net", **properties)


def port(**properties):
    return resource("OS::Neutron::Port", network="private", **properties)


def disk(**properties):
    return resource("OS::Cinder::Volume", size=1, **properties)


def by_hand(calor, api, **fields):
    calor.world.run(api.update(calor.world.cloud, calor.ids()["it"], fields))


def real(calor, api):
    return calor.world.get(api, calor.ids()["it"])


def notes(door):
    return [note for change in door.plan["changes"] for note in change["notes"] if "by hand" in note]


def slowly(it, turn):
    """Its step comes ten seconds into the operation."""
    wait = resource("OS::Heat::TestResource", value=turn, action_wait_secs={"update": 10})
    return hot({"net": net(), "wait": wait, "it": it | {"depends_on": ["wait"]}})


def during(calor, api, **fields):
    """A hand's change, five seconds after the next plan was read."""
    id, world, tasks = calor.ids()["it"], calor.world, []

    async def change():
        await asyncio.sleep(5)
        await api.update(world.cloud, id, fields)

    async def start():
        tasks.append(asyncio.create_task(change()))

    return start


FIRST_STATED = {
    "mtu": (net, NETWORKS, {"value_specs": {"mtu": 1300}}, {"mtu": 1400}, "value_specs.mtu set to 1400"),
    "description": (
        net,
        NETWORKS,
        {"value_specs": {"description": "ours"}},
        {"description": "mine"},
        'value_specs.description set to "mine"',
    ),
    "dns_domain": (
        net,
        NETWORKS,
        {"dns_domain": "a.example."},
        {"dns_domain": "b.example."},
        'dns_domain set to "b.example."',
    ),
    "gateway": (subnet, SUBNETS, {"gateway_ip": "10.61.0.254"}, {"gateway_ip": None}, 'gateway_ip set to ""'),
    "device": (port, PORTS, {"device_id": "ours"}, {"device_id": "mine"}, 'device_id set to "mine"'),
    "metadata": (
        disk,
        VOLUMES,
        {"metadata": {"owner": "ops"}},
        {"metadata": {"owner": "ann"}},
        'metadata.owner set to "ann"',
    ),
}
each_value = pytest.mark.parametrize(
    ("make", "api", "stated", "fields", "words"), FIRST_STATED.values(), ids=FIRST_STATED
)


@with_a_plan
@each_value
def test_stating_a_value_that_a_hand_has_set_is_not_harmless(calor, door, make, api, stated, fields, words):
    door.up(slowly(make(), "1"))
    by_hand(calor, api, **fields)
    assert door.up(slowly(make(name="renamed"), "1")).is_done and notes(door) == []

    assert door.up(slowly(make(name="renamed", **stated), "1")).is_done

    assert notes(door) == [f"overwrites a change made by hand: {words}"] and door.plan["harm"] != "harmless"


@with_a_plan
@each_value
def test_stating_a_value_that_the_cloud_chose_overwrites_nothing(calor, door, make, api, stated, fields, words):
    door.up(slowly(make(), "1"))

    assert door.up(slowly(make(**stated), "1")).is_done and notes(door) == []


@with_a_plan
def test_switching_on_a_flag_that_was_never_set_overwrites_nothing(calor, door):
    door.up(hot({"it": disk()}))

    assert door.up(hot({"it": disk(read_only=True)})).is_done and notes(door) == []


@with_a_plan
def test_a_value_that_was_stated_and_dropped_is_the_clouds_again(calor, door):
    for properties in ({"port_security_enabled": False}, {}, {"port_security_enabled": False}):
        assert door.up(hot({"it": net(**properties)})).is_done and notes(door) == []


@with_a_plan
def test_a_value_whose_origin_was_never_noted_may_be_a_hands(calor, door):
    id = calor.world.run(NETWORKS.create(calor.world.cloud, {"name": "lan", "mtu": 1400}))["id"]
    assert door.up(hot({"it": net(name="lan")}), imports={"it": id}).is_done

    assert door.up(hot({"it": net(name="lan", value_specs={"mtu": 1300})})).is_done

    assert notes(door) == ["may overwrite a change made by hand: value_specs.mtu set to 1400"]


@with_a_plan
def test_what_another_resource_has_set_is_not_a_hands_work(calor, door):
    def address(**more):
        return resource("OS::Neutron::FloatingIP", floating_network="public", **more)

    ports = {"a": port(), "b": port()}
    tie = resource("OS::Neutron::FloatingIPAssociation", floatingip_id=ref("it"), port_id=ref("a"))
    assert door.up(hot(ports | {"it": address(), "tie": tie})).is_done

    assert door.up(hot(ports | {"it": address(port_id=ref("b"))})).is_done and notes(door) == []


@with_a_plan
def test_the_fixed_address_that_came_with_a_floating_ips_port_is_not_a_hands_work(calor, door):
    def template(to, **more):
        it = resource("OS::Neutron::FloatingIP", floating_network="public", port_id=ref(to), **more)
        return hot({"a": port(), "b": port(), "it": it})

    assert door.up(template("a")).is_done and door.up(template("b")).is_done
    address = calor.world.get(PORTS, calor.ids()["a"])["fixed_ips"][0]["ip_address"]

    assert door.up(template("a", fixed_ip_address=address)).is_done and notes(door) == []


@with_a_plan
@each_value
@pytest.mark.parametrize("rollback", [False, True])
def test_a_step_does_not_overwrite_what_a_hand_set_after_the_approval(
    calor, door, make, api, stated, fields, words, rollback
):
    door.up(slowly(make(), "1"))
    door.meanwhile = during(calor, api, **fields)

    outcome = door.up(slowly(make(**stated), "2"), rollback=rollback)

    assert outcome.state == "ROLLBACK_COMPLETE" if rollback else UNSEEN + words in outcome.why
    assert fields.items() <= real(calor, api).items()
    door.meanwhile, id = None, calor.ids()["it"]
    assert door.up(slowly(make(**stated), "2")).is_done and words in notes(door)[0]
    assert calor.ids()["it"] == id and not fields.items() <= real(calor, api).items()


@with_a_plan
def test_an_approval_covers_the_value_that_it_showed_and_no_other(calor, door):
    door.up(slowly(net(name="old"), "1"))
    by_hand(calor, NETWORKS, name="shown")
    door.meanwhile = during(calor, NETWORKS, name="later")

    assert UNSEEN + 'name set to "later"' in door.up(slowly(net(name="new"), "2")).why
    assert real(calor, NETWORKS)["name"] == "later"


@with_a_plan
@pytest.mark.parametrize("fields", [{"admin_state_up": False}, {"name": "new"}])
def test_a_hand_that_is_not_in_the_way_stops_nothing(calor, door, fields):
    door.up(slowly(net(name="old"), "1"))
    door.meanwhile = during(calor, NETWORKS, **fields)

    assert door.up(slowly(net(name="new"), "2")).is_done
    assert (fields | {"name": "new"}).items() <= real(calor, NETWORKS).items()


@without_a_plan
def test_a_request_without_a_plan_overwrites_as_heat_does(calor, door):
    door.up(slowly(net(name="old"), "1"))
    calor.world.run(during(calor, NETWORKS, name="mine")())

    assert door.up(slowly(net(name="new"), "2")).is_done and real(calor, NETWORKS)["name"] == "new"


@through("native")
@pytest.mark.slow
def test_a_step_that_is_killed_anywhere_does_not_take_its_own_write_for_a_hands(calor, door):
    def template(turn):
        labels = {"name": f"n{turn}", "tags": [f"t{turn}"]}
        specs = {"mtu": 1300 + turn} if turn % 2 else {}
        groups = {"metadata": {f"k{turn}": "v"}, **labels}
        return hot({"it": net(value_specs=specs, **labels), "box": server(**groups), "disk": disk(name=f"n{turn}")})

    door.up(template(0))
    for turn in range(1, 40):
        by_hand(calor, NETWORKS, name="shown")
        assert door.run(door.send_up(template(turn))) is None
        calor.die_after(turn)

        outcome = calor.outcome()

        assert outcome.is_done and real(calor, NETWORKS)["name"] == f"n{turn}", (turn, outcome)
        calor.die_after(None)


@through("native")
def test_a_step_that_resumes_after_a_kill_still_looks(calor, door):
    door.up(slowly(net(name="old"), "1"))
    door.run(door.send_up(slowly(net(name="new"), "2")))
    calor.pass_time(3)
    calor.kill()
    by_hand(calor, NETWORKS, name="mine")
    calor.start()

    assert UNSEEN + 'name set to "mine"' in calor.outcome().why and real(calor, NETWORKS)["name"] == "mine"


@through("native")
@pytest.mark.parametrize("make", [net, subnet, disk, port, server])
def test_looking_again_reuses_the_read_that_the_update_makes(calor, door, heat, sandbox, make):
    def reads(through, turn):
        through.run(through.send_up(slowly(make(name=turn), turn)))
        calor.pass_time(5)
        before = sandbox.requests.reads
        assert calor.outcome().is_done
        return sandbox.requests.reads - before

    door.up(slowly(make(name="1"), "1"))

    assert reads(door, "2") == reads(heat, "3")
