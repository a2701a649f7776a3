"""A rollback, a restore and a scaling signal stay within their consent."""

import json

import pytest

from calor.cloud.transport import DirectTransport, Received
from tests.internals import PORTS, SERVERS, VOLUMES
from tests.safety.doors import NativeDoor
from tests.safety.remote import Remote, slow
from tests.safety.templates import BOOT_DISK, DISK, NET, VALUE, booting_from, failing, server, subnet, through
from tests.world import hot, ref, resource

served = through("heat", "cloudformation", "native")


def test_a_rollback_keeps_what_an_earlier_update_made(calor, door):
    door.up(hot({"v": VALUE}))
    door.up(hot({"v": VALUE, "data": DISK, "x": failing("data")}))
    id = calor.ids()["data"]

    outcome = door.up(hot({"v": VALUE, "data": DISK, "more": DISK, "x": failing("data", "more")}), rollback=True)

    assert outcome.state == "ROLLBACK_COMPLETE" and "`data`" in outcome.why
    assert calor.ids().keys() == {"v", "data"} and not calor.lost(id)
    assert door.up(hot({"data": DISK})).is_done and calor.ids() == {"data": id}


@pytest.mark.parametrize("address", [None, "10.0.0.77"])
@pytest.mark.parametrize("replaced", ["port", "vm", "link"])
def test_a_server_that_a_rollback_keeps_has_its_port_and_its_volume(calor, heat, replaced, address):
    def template(is_second):
        def named(name):
            return name + "2" * (is_second and name == replaced)

        port = resource("OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": address}] * bool(address))
        resources = {
            named("port"): port,
            named("vm"): server(networks=[{"port": ref(named("port"))}]),
            "data": DISK,
            named("link"): resource(
                "OS::Cinder::VolumeAttachment", instance_uuid=ref(named("vm")), volume_id=ref("data")
            ),
        }
        return hot({"v": VALUE, **resources, "x": failing(*resources)})

    heat.up(hot({"v": VALUE}))
    heat.up(template(False))
    ids = calor.ids()

    outcome = heat.up(template(True), rollback=True)

    assert outcome.state == "ROLLBACK_COMPLETE", outcome.why
    assert not calor.lost(ids["vm"])
    # The attachment is kept as the update left it, so a new server that it leads to is kept too.
    serving = calor.ids()["vm2" if replaced == "vm" else "vm"]
    (port,) = calor.world.list(PORTS, device_id=serving)
    assert [each["ip_address"] for each in port["fixed_ips"] if address] == [address] * bool(address)
    assert [each["server_id"] for each in calor.world.get(VOLUMES, ids["data"])["attachments"]] == [serving]
    assert heat.up(hot({"v": VALUE})).is_done and calor.ids().keys() == {"v"}


def test_a_rollback_keeps_the_parts_of_what_a_kept_object_was_given(calor, heat):
    first = {"vm": server(), "port": resource("OS::Neutron::Port", network="private")}
    second = {
        "net": NET,
        "subnet": subnet(),
        "vm": server(networks=[{"network": ref("net")}]),
        "group": resource("OS::Neutron::SecurityGroup"),
        "rule": resource("OS::Neutron::SecurityGroupRule", security_group=ref("group"), protocol="tcp"),
        "port": resource("OS::Neutron::Port", network="private", security_groups=[ref("group")]),
    }
    heat.up(hot({"v": VALUE}))
    heat.up(hot(first | {"x": failing(*first)}))

    link = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("other"), volume_id=ref("disk"))
    more = {"other": server(networks=[{"network": ref("net")}]), "disk": DISK, "link": link}

    outcome = heat.up(hot(second | more | {"x": failing(*second, *more)}), rollback=True)

    assert outcome.state == "ROLLBACK_COMPLETE" and calor.ids().keys() == {"v", *second}


def test_a_rollback_names_the_old_copies_that_it_leaves_to_the_next_update(calor, heat):
    def template(name, **more):
        balancer = resource("OS::Octavia::LoadBalancer", vip_subnet="private-subnet")
        listener = resource("OS::Octavia::Listener", loadbalancer=ref("lb"), protocol="TCP", protocol_port=22)
        pool = resource("OS::Octavia::Pool", listener=ref(name), protocol="TCP", lb_algorithm="ROUND_ROBIN")
        return hot({"lb": balancer, name: listener, "pool": pool, **more})

    heat.up(template("ssh"))
    old = calor.ids()["pool"]

    outcome = heat.up(template("renamed", x=failing("pool")), rollback=True)

    assert outcome.why.splitlines()[1:] == [
        "These are new objects, since the old ones had been deleted first: `ssh`",
        "Kept, as old copies until the next update: `pool`",
    ]
    assert not calor.lost(old)
    assert heat.up(template("ssh")).is_done and calor.lost(old)


def test_a_rollback_does_not_rebuild_what_an_earlier_update_changed(calor, door, sandbox):
    def template(text, **more):
        return hot({"vm": server(user_data=text, user_data_update_policy="REBUILD"), **more})

    door.up(template("one"))
    door.up(template("two", x=failing("vm")))
    before = sandbox.losses()

    outcome = door.up(template("two", x=failing("vm")), rollback=True)

    assert outcome.state == "ROLLBACK_FAILED" and "more than undoing" in outcome.why
    assert sandbox.losses() == before


def test_a_rollback_does_not_replace_a_server_that_an_earlier_update_failed_on(calor, door, sandbox):
    door.up(hot({"vm": server()}))
    id = calor.ids()["vm"]
    sandbox.fail_server(id)
    door.up(hot({"vm": server(networks=[{"subnet": "private-subnet"}])}))

    outcome = door.up(hot({"x": failing(), "vm": server() | {"depends_on": "x"}}), rollback=True)

    assert outcome.state.startswith("ROLLBACK") and not calor.lost(id)


@served
@pytest.mark.parametrize("it", [DISK, resource("OS::Heat::ResourceGroup", count=1, resource_def=DISK)])
def test_a_rollback_leaves_what_is_marked_unhealthy_to_the_next_update(calor, door, it):
    door.up(hot({"it": it}))
    before = calor.ids()
    calor.heat("PATCH", "s", "/resources/it", {"mark_unhealthy": True})
    calor.settle()

    outcome = door.up(hot({"x": failing(), "it": it | {"depends_on": "x"}}), rollback=True)

    assert outcome.state == "ROLLBACK_COMPLETE"
    assert calor.ids() == before and not calor.lost(*before.values())
    assert door.up(hot({"it": it})).is_done and calor.ids()["it"] != before["it"]


def test_a_rollback_takes_back_the_members_that_a_failed_update_was_to_drop(calor, door):
    def group(size):
        return resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=3, desired_capacity=size, resource=DISK)

    door.up(hot({"group": group(3)}))
    before = calor.ids()

    outcome = door.up(hot({"group": group(1), "x": failing("group")}), rollback=True)

    assert outcome.state == "ROLLBACK_COMPLETE" and "Kept" not in outcome.why and calor.ids() == before


def rolling(count, **member):
    group = resource(
        "OS::Heat::ResourceGroup", count=count, resource_def=resource("OS::Cinder::Volume", size=1, **member)
    )
    return hot({"group": group | {"update_policy": {"rolling_update": {"min_in_service": count}}}})


def test_a_surplus_member_that_stands_in_during_a_roll_is_planned_as_a_deletion(calor, door):
    door.up(rolling(3))
    surplus = calor.ids()["group/2"]

    assert door.up(rolling(2, name="new")).is_done

    assert calor.ids().keys() == {"group", "group/0", "group/1"} and calor.lost(surplus)
    if plan := getattr(door, "plan", None):
        [deletion] = [each for each in plan["changes"] if each["action"] == "delete"]
        assert (deletion["physical_id"], deletion["harm"]) == (surplus, "destroys data")


def test_heats_preview_lists_the_old_copy_that_an_update_deletes(calor, heat):
    heat.up(hot({"data": DISK}))
    old = calor.ids()["data"]
    heat.up(hot({"data": BOOT_DISK, "x": failing("data")}))

    _, preview = calor.heat("PUT", "s", "/preview", {"template": hot({"data": BOOT_DISK})})

    assert old in [each["physical_resource_id"] for each in preview["resource_changes"]["deleted"]]


def restored(calor, name="s"):
    snapshot = calor.heat("POST", name, "/snapshots", {})[1]["id"]
    calor.settle()
    return lambda: (calor.heat("POST", name, f"/snapshots/{snapshot}/restore"), calor.outcome())[1]


@pytest.mark.parametrize("disk", [DISK, BOOT_DISK])
def test_the_update_after_a_restore_keeps_the_restored_data(calor, door, sandbox, disk):
    resources = {"vm": server(), "data": disk}
    door.up(hot(resources))
    assert restored(calor)().is_done
    before = sandbox.losses()

    for more in ({"v": VALUE}, {}):
        assert door.up(hot(resources | more)).is_done

    assert sandbox.losses() == before


@pytest.mark.parametrize("place", ["top", "group", "member"])
def test_a_restore_is_refused_while_it_would_delete_what_a_rollback_had_kept_before_the_snapshot(calor, place):
    def request(has_extra, fails=False):
        extra = {"extra": resource("OS::Heat::ResourceGroup", count=2, resource_def=DISK) if place == "group" else DISK}
        inner = hot({"v": VALUE, **(extra if has_extra and place == "member" else {})})
        resources = {"g": resource("OS::Heat::ResourceGroup", resource_def=resource("inner.yaml"))}
        resources |= extra if has_extra and place != "member" else {}
        resources |= {"breaks": slow(fail=True, depends_on=list(resources))} if fails else {}
        return resources, {"inner.yaml": inner}

    def update(*arguments, **body):
        resources, files = request(*arguments)
        return stack.put(hot(resources), files, **body)

    stack = Remote.create(calor, *request(False))
    update(True, True).ends("UPDATE_FAILED")
    update(True, True, disable_rollback=False).ends("ROLLBACK_COMPLETE")
    kept, restore = calor.ids(), f"/snapshots/{stack.call('POST', '/snapshots', {})['id']}/restore"
    stack.ends("SNAPSHOT_COMPLETE")

    status, why = stack.refusal("POST", restore)

    assert status == 400 and "extra" in why and "not in the snapshot's template" in why and calor.ids() == kept
    update(False).ends("UPDATE_COMPLETE").call("POST", restore)
    stack.ends("RESTORE_COMPLETE")


@pytest.mark.parametrize("min_in_service", [0, 1, 2])
def test_a_restore_gives_a_scaling_groups_members_their_data_and_swaps_none(calor, heat, min_in_service):
    policy = {"min_in_service": min_in_service, "max_batch_size": 2}
    group = resource("OS::Heat::AutoScalingGroup", min_size=2, max_size=4, resource=server(), rolling_updates=policy)
    heat.up(hot({"group": group}))
    members = {address: id for address, id in calor.ids().items() if address != "group"}

    def images():
        return {calor.world.get(SERVERS, id)["image"]["id"] for id in members.values()}

    before = images()

    assert restored(calor)().is_done

    assert {address: id for address, id in calor.ids().items() if address != "group"} == members
    assert len(images() - before) == 2


def test_a_deletion_that_fails_on_one_of_a_snapshots_copies_deletes_nothing_once_it_has_ended(calor, heat, monkeypatch):
    heat.up(hot({"a": DISK, "b": DISK}))
    restored(calor)
    send, statuses = DirectTransport.send, iter([403, 429])

    async def refusing(transport, method, url, headers, body):
        status = next(statuses, None) if method == "DELETE" and "/backups/" in url else None
        if status:
            return Received(status, {"retry-after": "5"}, b"{}")
        return await send(transport, method, url, headers, body)

    monkeypatch.setattr(DirectTransport, "send", refusing)

    assert heat.down().state == "DELETE_FAILED"
    ended = calor.world.call("block-storage", "GET", "/backups")["backups"]
    calor.world.sleep(60)

    assert calor.world.call("block-storage", "GET", "/backups")["backups"] == ended


def test_a_snapshot_saves_what_is_marked_unhealthy(calor, heat):
    heat.up(hot({"data": DISK, "port": resource("OS::Neutron::Port", network="private")}))
    port, data = calor.ids()["port"], calor.ids()["data"]
    for name in ("data", "port"):
        calor.heat("PATCH", "s", f"/resources/{name}", {"mark_unhealthy": True})
    calor.settle()

    restore = restored(calor)

    assert {each["status"] for each in calor.resources()} == {"CHECK_FAILED"}
    assert restore().is_done and calor.ids()["port"] == port
    [backup] = calor.world.call("block-storage", "GET", "/backups/detail")["backups"]
    assert backup["volume_id"] == data


def test_suspend_and_resume_reach_a_server_that_is_marked_unhealthy(calor, heat):
    heat.up(hot({"vm": server()}))
    calor.heat("PATCH", "s", "/resources/vm", {"mark_unhealthy": True})

    for action, status in (("suspend", "SUSPENDED"), ("resume", "ACTIVE")):
        calor.settle()
        calor.heat("POST", "s", "/actions", {action: None})

        assert calor.outcome().is_done and calor.world.get(SERVERS, calor.ids()["vm"])["status"] == status


def test_a_server_is_restored_with_the_volume_that_it_boots_from(calor, heat, sandbox):
    resources = {"disk": BOOT_DISK, "vm": booting_from(ref("disk"))}
    heat.up(hot(resources))
    assert restored(calor)().is_done
    before, ids = sandbox.losses(), calor.ids()

    assert heat.up(hot(resources | {"v": VALUE})).is_done

    assert sandbox.losses() == before
    assert [each["server_id"] for each in calor.world.get(VOLUMES, ids["disk"])["attachments"]] == [ids["vm"]]


def test_a_restored_server_follows_its_template_once_that_names_another_image(calor, door, sandbox):
    door.up(hot({"vm": server(), "other": server()}))
    first = calor.world.get(SERVERS, calor.ids()["vm"])["image"]["id"]
    restored(calor)()
    images = {name: calor.world.get(SERVERS, id)["image"]["id"] for name, id in calor.ids().items()}

    door.up(hot({"vm": server(image=images["other"]), "other": server(image=first)}))

    assert {calor.world.get(SERVERS, id)["image"]["id"] for id in calor.ids().values()} == {images["other"]}


def test_restoring_a_snapshot_again_brings_its_data_back_again(calor, heat):
    heat.up(hot({"data": DISK}))
    restore = restored(calor)
    restore()
    first = calor.ids()["data"]

    assert restore().is_done
    assert calor.ids()["data"] != first


@pytest.mark.parametrize("address", ["data", "added"])
def test_a_restore_never_destroys_an_imported_object(calor, address):
    door = NativeDoor(calor)
    door.up(hot({"data": DISK}))
    restore = restored(calor)
    id = door.run(VOLUMES.create(calor.world.cloud, {"size": 1}))["id"]
    door.up(hot({"made": DISK}))
    assert door.up(hot({"made": DISK, address: DISK}), imports={address: id}).is_done

    assert restore().is_done
    assert calor.ids().keys() == {"data"} and not calor.lost(id)


def scaling(member, **rolling):
    sizes = {"min_size": 2, "max_size": 9, "desired_capacity": 3}
    group = resource("OS::Heat::AutoScalingGroup", **sizes, resource=member, rolling_updates=rolling)
    policy = {"auto_scaling_group_id": ref("g"), "adjustment_type": "change_in_capacity"}
    moves = {
        name: resource("OS::Heat::ScalingPolicy", **policy, scaling_adjustment=by)
        for name, by in (("up", 1), ("down", -1))
    }
    return hot({"g": group, **moves})


def members(calor):
    return [each["physical_id"] for each in calor.resources() if each["address"].startswith("g/")]


@pytest.mark.parametrize("stop", ["fails", "is cancelled"])
@pytest.mark.parametrize("then", ["a signal", "the old definition"])
@served
def test_a_roll_that_stopped_deletes_nothing_more(calor, door, sandbox, stop, then):
    door.up(scaling(DISK, min_in_service=3))
    old = members(calor)
    if stop == "fails":
        sandbox.faults.break_next("volumes")
    door.run(door.send_up(scaling(BOOT_DISK, min_in_service=3)))
    if stop == "is cancelled":
        calor.pass_time(0.1)
        calor.cancel(rollback=False)
    assert calor.outcome().state == "UPDATE_FAILED"

    if then == "a signal":
        calor.signal("up")
        calor.settle()
    else:
        assert door.up(scaling(DISK, min_in_service=3)).is_done

    # The cancel lets the roll's first new member finish, and a signal deletes neither it nor the one that it replaces.
    added = 0 if then != "a signal" else 2 if stop == "is cancelled" else 1
    assert not calor.lost(*old) and len(members(calor)) == 3 + added


def test_a_signal_deletes_only_the_members_beyond_its_own_size(calor, heat):
    heat.up(scaling(DISK))
    old, smaller = members(calor), scaling(DISK)
    smaller["resources"]["g"]["properties"]["desired_capacity"] = 2
    smaller["resources"]["x"] = failing("g")
    heat.up(smaller)

    calor.signal("up")
    calor.settle()
    assert not calor.lost(*old)

    calor.signal("down")
    calor.settle()
    assert len(calor.lost(*old)) == 1


@pytest.mark.slow
def test_a_signal_that_was_cut_short_by_a_crash_still_deletes_its_member(calor, heat):
    for dealings in range(1, 8):
        heat.up(scaling(DISK))
        calor.die_after(dealings)
        calor.signal("down")
        calor.settle()
        calor.die_after(None)

        assert len(members(calor)) == 2
        heat.down()


def test_a_signal_does_not_finish_the_update_of_a_nested_member(calor, heat):
    def send(disk, **more):
        member = json.dumps(hot({"disk": disk, **more}))
        calor.heat("PUT", "s", "", {"template": scaling({"type": "m.yaml"}), "files": {"m.yaml": member}})
        return calor.outcome()

    heat.up(hot())
    send(DISK)
    old = [id for address, id in calor.ids().items() if address.endswith("/disk")]
    assert not send(BOOT_DISK | {"depends_on": "x"}, x=resource("OS::Heat::TestResource", fail=True)).is_done

    calor.signal("up")
    calor.settle()

    assert len(old) == 3 and not calor.lost(*old)
