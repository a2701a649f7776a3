"""A failure leaves as much in service as it can, and says what it could not."""

import itertools

import pytest

from tests.internals import FLOATING_IPS, PORTS, SERVERS, VOLUMES
from tests.safety.remote import slow
from tests.safety.templates import BOOT_DISK, DISK, RETAIN, booting_from, server, through
from tests.service.reports.support import ask_server
from tests.world import hot, ref, resource

SPREAD = resource("OS::Nova::ServerGroup", policies=["anti-affinity"])


def crowded(text, name="db"):
    """The sandbox has one host, so Nova accepts a second server and cannot place it."""
    disks = [{"volume_id": ref("data"), "boot_index": -1}]
    vm = server(user_data=text, scheduler_hints={"group": ref("spread")}, block_device_mapping_v2=disks)
    vm["properties"]["networks"] = [{"port": ref("port"), "floating_ip": ref("ip")}]
    port, ip = (
        resource("OS::Neutron::Port", network="private"),
        resource("OS::Neutron::FloatingIP", floating_network="public"),
    )
    return hot({"spread": SPREAD, "port": port, "ip": ip, "data": DISK, name: vm})


def is_serving(calor, ids):
    get = calor.world.get
    holders = {
        get(PORTS, ids["port"])["device_id"],
        *(each["server_id"] for each in get(VOLUMES, ids["data"])["attachments"]),
    }
    is_reachable = get(FLOATING_IPS, ids["ip"])["port_id"] == ids["port"]
    return holders == {ids["db"]} and get(VOLUMES, ids["data"])["status"] == "in-use" and is_reachable


@pytest.mark.parametrize("rollback", [False, True])
@pytest.mark.parametrize("name", ["db", "renamed"])
def test_a_server_gets_back_what_it_lent_to_a_successor_that_cannot_start(calor, door, sandbox, rollback, name):
    door.up(crowded("one"))
    ids = calor.ids()

    outcome = door.up(crowded("two", name), rollback=rollback)

    assert outcome.state == ("ROLLBACK_COMPLETE" if rollback else "UPDATE_FAILED")
    assert is_serving(calor, ids) and (rollback or "serves again" in outcome.why)
    sandbox.set_hosts(2)
    assert door.up(crowded("two", name)).is_done and is_serving(calor, ids | {"db": calor.ids()[name]})
    assert door.down().is_done


def retained(template):
    return template | {"resources": template["resources"] | {"db": template["resources"]["db"] | RETAIN}}


@pytest.mark.parametrize("rollback", [False, True])
def test_retain_does_not_keep_a_successor_that_never_started_and_can_give_nothing_back(calor, door, rollback):
    door.up(retained(crowded("one")))
    ids = calor.ids()

    outcome = door.up(retained(crowded("two")), rollback=rollback)

    assert outcome.state == ("ROLLBACK_COMPLETE" if rollback else "UPDATE_FAILED")
    assert is_serving(calor, ids)
    assert door.up(retained(crowded("one"))).is_done and calor.ids() == ids and calor.lost(*ids.values()) == []


def test_a_retained_server_that_never_started_does_not_stop_the_next_try(calor, door, sandbox):
    door.up(hot({"spread": SPREAD, "other": (other := server(scheduler_hints={"group": ref("spread")}))}))
    template = hot(retained(crowded("one"))["resources"] | {"other": other})
    assert not door.up(template).is_done
    sandbox.set_hosts(2)

    assert door.up(template).is_done and is_serving(calor, calor.ids())


@pytest.mark.slow
def test_it_gets_them_back_wherever_the_update_is_killed_or_cancelled(calor, heat):
    heat.up(crowded("one"))
    ids = calor.ids()

    for dealings, cancels in itertools.product(range(5, 120, 12), (False, True)):
        calor.die_after(dealings)
        heat.run(heat.send_up(crowded("two")))
        if cancels:
            calor.pass_time(dealings / 20)
            calor.cancel(rollback=False)
        calor.settle()

        assert is_serving(calor, ids), (dealings, calor.root().reason)


@through("heat", "native")
def test_a_rollback_that_fails_between_two_servers_says_that_they_are_down(calor, door):
    def template(text, **more):
        port = resource("OS::Neutron::Port", network="private")
        return hot({"port": port, "db": server(networks=[{"port": ref("port")}], user_data=text), **more})

    door.up(template("one"))
    ids = calor.ids()
    door.run(door.send_up(template("two", x=slow(60, fail=True, depends_on="db")), rollback=True))
    calor.pass_time(30)
    calor.world.call("compute", "POST", f"{SERVERS.url(ids['db'])}/action", {"lock": None})

    outcome = calor.outcome()

    assert outcome.state == "ROLLBACK_FAILED" and not calor.world.get(PORTS, ids["port"])["device_id"]
    assert "`db` is down" in outcome.why


def test_a_finished_handover_is_not_reported_when_a_later_change_of_the_successor_fails(calor, door):
    def template(text, label, **more):
        vm = server(networks=[{"port": ref("port")}], user_data=text, metadata={"label": label})
        return hot({"port": resource("OS::Neutron::Port", network="private"), "db": vm, **more})

    door.up(template("one", "a"))
    door.up(template("two", "a", x=slow(fail=True, depends_on="db")))
    calor.world.call("compute", "POST", f"{SERVERS.url(calor.ids()['db'])}/action", {"lock": None})

    outcome = door.up(template("two", "b"))

    assert outcome.state == "UPDATE_FAILED" and "is down" not in outcome.why


def test_a_server_that_had_to_go_first_is_reported_as_down(calor, door, sandbox):
    def template(text):
        return hot({"disk": BOOT_DISK, "db": booting_from(ref("disk"), user_data=text)})

    door.up(template("one"))
    for _ in range(2):
        sandbox.faults.break_next("servers")
        why = door.up(template("two")).why
        assert "`db` is down" in why and "go back to an earlier revision" in why

    assert "`db` is down" in str(ask_server(calor, "why"))
    assert door.up(template("one")).is_done and not calor.lost(calor.ids()["disk"])


def attached(text="one"):
    plug = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("vm"), volume_id=ref("data"))
    return hot({"vm": server(user_data=text), "data": DISK, "plug": plug})


@pytest.mark.parametrize("has_floating_ip", [False, True])
def test_a_port_that_is_refused_an_address_is_reported_only_if_it_lost_its_floating_ip(calor, door, has_floating_ip):
    def template(address):
        port = resource("OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": address}])
        ip = resource("OS::Neutron::FloatingIP", floating_network="public", port_id=ref("port"))
        return hot({"port": port, **({"ip": ip} if has_floating_ip else {})})

    door.up(template("10.0.0.10"))

    outcome = door.up(template("10.9.9.9"))

    unbound = [each for each in calor.world.list(FLOATING_IPS) if not each["port_id"]]
    assert not outcome.is_done and ("`port` may be down" in outcome.why) == bool(unbound) == has_floating_ip


def test_a_server_keeps_a_port_that_would_not_survive_the_move_to_its_successor(calor, door):
    door.up(hot({"vm": server()}))
    [port] = calor.world.list(PORTS, device_id=calor.ids()["vm"])
    door.up(hot({"vm": server(networks=[{"port": port["id"]}])}))

    outcome = door.up(hot({"vm": server(networks=[{"port": port["id"]}], user_data="new")}))

    assert "Nova made that port" in outcome.why and "is down" not in outcome.why
    assert calor.world.get(PORTS, port["id"])["device_id"] == port["device_id"]
    by_address = [{"network": "private", "fixed_ip": port["fixed_ips"][0]["ip_address"]}]
    assert door.up(hot({"vm": server(networks=by_address)})).is_done
    assert door.up(hot({"vm": server(networks=by_address, user_data="new")})).is_done
    [successor] = calor.world.list(PORTS, device_id=calor.ids()["vm"])
    assert successor["fixed_ips"] == port["fixed_ips"] and successor["device_id"] != port["device_id"]


@pytest.mark.slow
def test_a_volume_that_is_left_between_two_servers_is_reported(calor, door):
    def template(holder):
        plug = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref(holder), volume_id=ref("data"))
        return hot({"vm": server(), "locked": server(), "data": DISK, "plug": plug})

    door.up(template("vm"))
    ids = calor.ids()
    calor.world.call("compute", "POST", f"{SERVERS.url(ids['locked'])}/action", {"lock": None})

    why = door.up(template("locked")).why

    assert calor.world.get(VOLUMES, ids["data"])["status"] == "available"
    assert "`plug` may be down" in why and "`plug` may be down" in str(ask_server(calor, "why"))
    assert door.up(template("vm")).is_done and calor.world.get(VOLUMES, ids["data"])["status"] == "in-use"


def test_a_suspended_stack_can_be_deleted(calor, door):
    door.up(attached())
    calor.act("SUSPEND")
    calor.settle()

    assert door.down().is_done
    assert [each for each in calor.world.added_objects() if each[0] in ("servers", "volumes", "ports")] == []


@pytest.mark.parametrize("state", ["ERROR", "suspend", "shelve"])
@pytest.mark.parametrize("change", ["delete", "replace"])
def test_a_server_that_is_not_running_can_go_though_it_has_a_volume(calor, door, sandbox, state, change):
    door.up(attached())
    ids = calor.ids()
    if state == "ERROR":
        sandbox.fail_server(ids["vm"])
    else:
        calor.world.call("compute", "POST", f"{SERVERS.url(ids['vm'])}/action", {state: None})
    calor.pass_time(10)

    assert (door.down() if change == "delete" else door.up(attached("two"))).is_done
    assert calor.lost(ids["vm"], ids["data"]) == [ids["vm"], *[ids["data"]] * (change == "delete")]


@through("heat", "native")
@pytest.mark.parametrize("moment", [0.5, 3, 30, 62, 100])
def test_a_roll_that_resumes_keeps_its_pause(calor, door, moment):
    def template(value):
        member = resource("OS::Heat::TestResource", value=value, action_wait_secs={"update": 2})
        policy = {"rolling_update": {"max_batch_size": 2, "pause_time": 60}}
        return hot({"g": resource("OS::Heat::ResourceGroup", count=6, resource_def=member) | {"update_policy": policy}})

    door.up(template("one"))
    door.run(door.send_up(template("two")))
    calor.pass_time(moment)
    calor.kill()
    calor.start()
    assert calor.outcome().is_done

    events = calor.store.events_of(calor.root().id)
    ends = sorted(each.time for each in events if each.address.startswith("g/") and each.state == "UPDATE_COMPLETE")
    assert [60 <= later - earlier < 70 for earlier, later in itertools.pairwise(ends)] == [False, True] * 2 + [False]


@pytest.mark.parametrize("member", [server(), resource("AWS::EC2::Instance", ImageId="cirros", InstanceType="m1.tiny")])
def test_unnamed_servers_in_a_stack_with_a_long_name_get_distinct_hostnames(world, sandbox, member):
    world.stack("s" * 70).up(hot({"g": resource("OS::Heat::ResourceGroup", count=2, resource_def=member)}))

    assert len({each["name"][:63] for each in sandbox.inventory()["servers"]}) == 2


@pytest.mark.parametrize("rollback", [True, False])
def test_a_server_gets_back_a_port_that_nova_was_still_detaching_when_the_update_failed(calor, door, rollback):
    port, vm = resource("OS::Neutron::Port", network="private"), server(networks=[{"port": ref("port")}])
    door.up(hot({"port": port, "vm": vm}))
    before, fails_soon = calor.ids(), resource("OS::Heat::TestResource", fail=True, wait_secs=0.05)

    door.up(hot({"port": port, "renamed": vm, "x": fails_soon}), rollback=rollback)
    calor.world.sleep(30)

    assert calor.world.get(PORTS, before["port"])["device_id"] == before["vm"]


@pytest.mark.parametrize("is_named_first", [False, True])
def test_a_port_that_nova_made_is_not_detached_to_change_its_tag(calor, door, is_named_first):
    door.up(hot({"vm": server()}))
    [port] = calor.world.list(PORTS, device_id=calor.ids()["vm"])
    if is_named_first:
        assert door.up(hot({"vm": server(networks=[{"port": port["id"]}])})).is_done

    outcome = door.up(hot({"vm": server(networks=[{"port": port["id"], "tag": "front"}])}))

    assert not calor.lost(port["id"]) and "Nova made that port" in outcome.why
    assert calor.world.get(PORTS, port["id"])["device_id"] == port["device_id"]


def test_a_port_that_a_server_made_for_itself_survives_a_change_of_its_tag(calor, door):
    door.up(hot({"vm": server(networks=[{"subnet": "private-subnet"}])}))
    [port] = calor.world.list(PORTS, device_id=calor.ids()["vm"])

    assert door.up(hot({"vm": server(networks=[{"port": port["id"], "tag": "front"}])})).is_done

    assert calor.world.get(PORTS, port["id"])["device_id"] == port["device_id"]
    assert door.down().is_done and calor.lost(port["id"])
