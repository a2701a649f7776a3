import pytest

from calor.cloud.collection import PORTS, SERVERS, VOLUMES
from tests.crashing import up_through_crashes
from tests.day_two.support import DELETE_FIRST, attachment, boots, group, ids, ignoring, nested, renewed, servers
from tests.safety.templates import BOOT_DISK, DISK, NET, RETAIN, booting_from, failing, server, subnet
from tests.world import attr, hot, ref, resource

APART = {"apart": resource("OS::Nova::ServerGroup", policies=["anti-affinity"])}
DOWN = "`web` is down: the old one was deleted first"


def web(boot, **more):
    return server(user_data=boot, scheduler_hints={"group": ref("apart")}, **more)


def app(boot, mark=DELETE_FIRST, **more):
    return hot(APART | {"web": web(boot) | mark, "data": DISK, "plug": attachment()} | more)


def attached_to(world, id):
    return [each["server_id"] for each in world.get(VOLUMES, id)["attachments"]]


@pytest.mark.quick_cases(1)
def test_a_server_of_a_full_group_is_replaced(door, calor):
    door.up(app("one", {}))
    before = calor.ids()
    assert "No valid host" in door.up(app("two", {})).why

    assert door.up(app("two")).is_done

    assert servers(calor.world) == attached_to(calor.world, before["data"]) == [calor.ids()["web"]] != [before["web"]]


@pytest.mark.real_service
def test_the_only_host_gets_the_replacement(world):
    """Like the sandbox, the lab has one host."""
    stack = world.up(app("one"))
    before = ids(stack)

    stack.up(app("two"))

    assert renewed(stack, before) == ["web"]
    assert world.get(SERVERS, before["web"]) is None
    assert attached_to(world, before["data"]) == [stack.physical_id("web")]


@pytest.mark.slow
def test_the_plan_says_so(commands):
    commands.write("t.yaml", app("one"))
    commands("up NAME -t t.yaml")

    shown = commands("plan NAME --existing --replace web").out
    changes = commands("up NAME --existing --replace web --yes -f json").json["plan"]["changes"]

    assert "the old one is deleted first: it is down until the new one is ready" in shown
    assert "is without `web` until the new one is ready" in shown
    assert {each["address"]: each["deletes_first"] for each in changes} == {"web": True, "plug": False}


@pytest.mark.parametrize("where", ["group", "member", "server"])
def test_members_are_replaced_one_at_a_time(world, sandbox, where):
    def request(boot):
        marks = {place: DELETE_FIRST if place == where else {} for place in ("group", "member", "server")}
        inner = server(user_data={"get_param": "boot"}, scheduler_hints={"group": {"get_param": "apart"}})
        member = {"type": "m.yaml", "properties": {"boot": boot, "apart": ref("apart")}} | marks["member"]
        members = group(member, 3, update_policy={"rolling_update": {}}) | marks["group"]
        files = {
            "m.yaml": nested({"web": inner | marks["server"], "data": DISK, "plug": attachment()}, ["boot", "apart"])
        }
        return {"template": hot(APART | {"all": members}), "files": files}

    sandbox.set_hosts(3)
    stack = world.up(**request("one"))
    before = ids(stack)

    assert renewed(stack.up(**request("two")), before) == ["all/0/web", "all/1/web", "all/2/web"]
    assert "all/1/data" in renewed(stack.up(**request("two"), replaces=["all/1"], expect=None), before)
    assert stack.status == ("UPDATE_FAILED" if where == "server" else "UPDATE_COMPLETE")


def test_a_pool_member_leaves_before_its_server(world):
    def template(boot):
        balancer = {
            "lb": resource("OS::Octavia::LoadBalancer", vip_subnet=ref("sub")),
            "pool": resource("OS::Octavia::Pool", loadbalancer=ref("lb"), protocol="TCP", lb_algorithm="ROUND_ROBIN"),
            "member": resource(
                "OS::Octavia::PoolMember", pool=ref("pool"), address=attr("web", "first_address"), protocol_port=80
            ),
        }
        return hot(APART | balancer | {"net": NET, "sub": subnet(), "web": web(boot) | DELETE_FIRST})

    world.needs("load-balancer")
    stack = world.up(template("one"))
    seen = len(stack.events())

    assert stack.plan(template("two"))["member"]["notes"] == ["is deleted before the old `web`"]
    stack.up(template("two"))

    assert [(name, state[:6]) for name, state in stack.events()[seen:] if state.endswith("COMPLETE")] == [
        ("member", "DELETE"),
        ("web", "DELETE"),
        ("web", "CREATE"),
        ("member", "CREATE"),
    ]


def test_the_new_server_gets_the_port_and_the_boot_volume(world):
    def template(boot):
        machine = booting_from(ref("disk"), user_data=boot, networks=[{"port": ref("port")}]) | DELETE_FIRST
        return hot({"disk": BOOT_DISK, "port": resource("OS::Neutron::Port", network="private"), "web": machine})

    stack = world.up(template("one"))
    before = ids(stack)

    assert renewed(stack.up(template("two")), before) == ["web"]
    assert (
        attached_to(world, before["disk"])
        == [world.get(PORTS, before["port"])["device_id"]]
        == [stack.physical_id("web")]
    )


@pytest.mark.parametrize("name", ["port", "data"])
def test_a_port_or_a_volume_is_detached_first_and_its_server_stays(world, name):
    port = resource("OS::Neutron::Port", network="private") | DELETE_FIRST
    machine = server(networks=[{"port": ref("port")}])
    template = hot({"port": port, "web": machine, "data": DISK | DELETE_FIRST, "plug": attachment()})
    stack = world.up(template)
    before, seen = ids(stack), len(stack.events())

    stack.up(template, replaces=[name])

    events = stack.events()[seen:]
    assert events.index((name, "DELETE_COMPLETE")) < events.index((name, "CREATE_COMPLETE"))
    assert (stack.physical_id("web"), stack.drift()["resources"]) == (before["web"], [])


def test_what_the_cloud_would_not_let_go_is_refused(world):
    port = resource("OS::Neutron::Port", network="private", security_groups=[ref("wall")])
    template = hot({"wall": resource("OS::Neutron::SecurityGroup") | DELETE_FIRST, "port": port})

    [error] = world.up(template).errors(template, replaces=["wall"])

    assert "The old `wall` cannot be deleted first, since `port` uses it" in error


def test_a_retained_object_is_not_deleted(world):
    template = hot({"data": DISK | DELETE_FIRST | RETAIN})
    stack = world.up(template)
    old = stack.physical_id("data")

    assert "has no effect, since the old one is retained" in stack.plan(template, replaces=["data"])["data"]["notes"][0]
    stack.up(template, replaces=["data"])

    assert world.get(VOLUMES, old)


def test_it_needs_no_quota_for_a_second_object(world):
    stack = world.up(hot({"data": DISK}))

    def needed(mark):
        return [
            each["name"] for each in stack.propose(hot({"data": DISK | mark}), replaces=["data"]).plan.findings["quota"]
        ]

    assert "volumes" in needed({})
    assert needed(DELETE_FIRST) == []


@pytest.mark.quick_cases(1)
def test_a_failure_says_what_is_down(door, calor, sandbox):
    reader = {"wall": resource("OS::Neutron::SecurityGroup")}
    reader["rule"] = resource(
        "OS::Neutron::SecurityGroupRule",
        security_group=ref("wall"),
        remote_ip_prefix={"list_join": ["/", [attr("web", "first_address"), "32"]]},
    )
    assert door.up(app("one", **reader)).is_done
    sandbox.set_hosts(0)

    failed = door.up(app("two", **reader))
    assert (failed.state, DOWN in failed.why, "`rule` is down" in failed.why) == ("UPDATE_FAILED", True, True)
    rolled = door.up(app("three", **reader), rollback=True)
    assert (rolled.state, DOWN in rolled.why) == ("ROLLBACK_FAILED", True)

    sandbox.set_hosts(1)
    assert door.up(app("two", **reader)).is_done


@pytest.mark.quick_cases(1)
def test_a_rollback_makes_the_old_definition_anew_and_says_so(door, calor):
    door.up(app("one", {}))

    outcome = door.up(app("two", bad=failing("plug")), rollback=True)

    assert outcome.state == "ROLLBACK_COMPLETE", outcome.why
    assert "These are new objects, since the old ones had been deleted first: `web`" in outcome.why
    assert servers(calor.world) == attached_to(calor.world, calor.ids()["data"]) == [calor.ids()["web"]]


def test_it_survives_a_crash_after_each_request(world, sandbox):
    stack = world.up(app("one"))

    up_through_crashes(stack, app("one"), replaces=["web"])

    assert (boots(world), attached_to(world, stack.physical_id("data"))) == (2, servers(world))


@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("crash_point", range(0, 80, 5))
def test_a_server_that_is_killed_carries_on(calor, heat, crash_point):
    heat.up(app("one"))
    calor.die_after(crash_point)

    assert heat.up(app("two")).is_done
    assert (boots(calor.world), attached_to(calor.world, calor.ids()["data"])) == (2, servers(calor.world))


@pytest.mark.parametrize(("name", "user"), [("port", "web"), ("data", "plug")])
def test_a_user_that_would_not_follow_is_not_detached(world, name, user):
    port = resource("OS::Neutron::Port", network="private") | DELETE_FIRST
    machine, plug = (
        server(networks=[{"port": ref("port")}]) | ignoring("networks"),
        attachment() | ignoring("volume_id"),
    )
    template = hot({"port": port, "web": machine, "data": DISK | DELETE_FIRST, "plug": plug})

    errors = world.up(template).errors(template, replaces=[name])

    assert any(f"The old `{name}` cannot be deleted first, since `{user}` uses it" in each for each in errors)
