"""Load balancers and their parts, on the sandbox or a real Octavia."""

import copy
import re
import uuid

import pytest

from calor.cloud.collection import octavia
from calor.resources.octavia.base import L7_POLICIES, LISTENERS, LOAD_BALANCERS, POOLS, inside
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import FLOATING_IPS, PORTS, SUBNETS
from tests.world import REAL_CLOUD, attr, hot, ref, resource

MONITORS = octavia("healthmonitor")
PARTS = ("lb", "listener", "pool", "member", "monitor", "policy", "rule")
real_only = pytest.mark.skipif(not REAL_CLOUD, reason="the sandbox has no flavors, zones or quotas of Octavia's")


@pytest.fixture
def world(world):
    world.needs("load-balancer")
    return world


def balanced(*names, **changes):
    """A network and the named parts, or all. `changes` has properties by resource; None removes one."""
    parts = {
        "lb": resource("OS::Octavia::LoadBalancer", vip_subnet=ref("subnet")),
        "listener": resource("OS::Octavia::Listener", loadbalancer=ref("lb"), protocol="HTTP", protocol_port=80),
        "pool": resource("OS::Octavia::Pool", listener=ref("listener"), protocol="HTTP", lb_algorithm="ROUND_ROBIN"),
        "member": member("10.61.0.20"),
        "monitor": resource(
            "OS::Octavia::HealthMonitor", pool=ref("pool"), type="HTTP", delay=5, timeout=3, max_retries=2
        ),
        "policy": resource("OS::Octavia::L7Policy", listener=ref("listener"), action="REJECT"),
        "rule": resource(
            "OS::Octavia::L7Rule", l7policy=ref("policy"), type="PATH", compare_type="EQUAL_TO", value="/a"
        ),
    }
    resources = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.61.0.0/24"),
        **{name: parts[name] for name in names or PARTS},
    }
    for name, given in changes.items():
        merged = resources[name]["properties"] | given
        resources[name]["properties"] = {key: value for key, value in merged.items() if value is not None}
    return hot(resources)


def member(address, **more):
    return resource("OS::Octavia::PoolMember", **{"pool": ref("pool"), "address": address, "protocol_port": 80, **more})


def members(world, pool_id):
    return world.list(inside(POOLS, pool_id, octavia("member")))


def the_only(world, stack):
    """Each part as Octavia shows it, found from the subnet down, so that a duplicate or a stray fails."""
    [lb] = [each for each in world.list(LOAD_BALANCERS) if each["vip_subnet_id"] == stack.physical_id("subnet")]
    [listener], [pool] = [world.get(LISTENERS, each["id"]) for each in lb["listeners"]], lb["pools"]
    [policy] = [world.get(L7_POLICIES, each["id"]) for each in listener["l7policies"]]
    [rule] = world.list(inside(L7_POLICIES, policy["id"], octavia("rule")))
    [found], [monitor] = members(world, pool["id"]), world.list(MONITORS, pool_id=pool["id"])
    shown = dict(zip(PARTS, (lb, listener, world.get(POOLS, pool["id"]), found, monitor, policy, rule), strict=True))
    assert {name: each["id"] for name, each in shown.items()} == {name: stack.physical_id(name) for name in PARTS}
    assert {each["provisioning_status"] for each in shown.values()} == {"ACTIVE"}
    assert listener["default_pool_id"] == pool["id"]
    return shown


def assert_shows(shown, expected):
    assert {name: {key: shown[name][key] for key in fields} for name, fields in expected.items()} == expected


CHANGED = {
    "lb": {"name": "front", "description": "Shop", "admin_state_up": False},
    "listener": {"connection_limit": 50, "allowed_cidrs": ["192.0.2.0/24"], "description": "Web"},
    "pool": {"lb_algorithm": "SOURCE_IP", "session_persistence": {"type": "APP_COOKIE", "cookie_name": "id"}},
    "member": {"weight": 7, "tags": ["blue"]},
    "monitor": {"delay": 9, "url_path": "/health", "http_method": "HEAD", "expected_codes": "200-204"},
    "policy": {
        "action": "REDIRECT_TO_URL",
        "redirect_url": "https://shop.example/",
        "position": 1,
        "description": "Old",
    },
    "rule": {"type": "HEADER", "key": "X-Beta", "value": "yes", "invert": True},
}


@pytest.mark.real_service
@pytest.mark.slow
def test_every_part_is_made_changed_and_deleted_once_though_every_reply_is_lost(world):
    template = balanced()
    template["outputs"] = {
        "port": {"value": attr("lb", "vip_port_id")},
        "pools": {"value": attr("lb", "pools")},
        "default": {"value": attr("listener", "default_pool_id")},
        "members": {"value": attr("pool", "members")},
        "monitor": {"value": attr("pool", "healthmonitor_id")},
        "rules": {"value": attr("policy", "rules")},
    }
    stack = up_through_crashes(world.stack(), template)
    made = the_only(world, stack)
    id = {name: each["id"] for name, each in made.items()}
    assert {made[name]["description"] for name in ("lb", "listener", "pool", "policy")} == {""}
    assert stack.outputs() == {
        "port": made["lb"]["vip_port_id"],
        "pools": [{"id": id["pool"]}],
        "default": id["pool"],
        "members": [{"id": id["member"]}],
        "monitor": id["monitor"],
        "rules": [{"id": id["rule"]}],
    }
    assert stack.plan(template) == {}

    assert stack.actions(balanced(**CHANGED)) == dict.fromkeys(PARTS, "update")
    shown = the_only(world, up_through_crashes(stack, balanced(**CHANGED)))
    kept = shown["pool"]["session_persistence"]
    shown["pool"]["session_persistence"] = {key: kept[key] for key in ("type", "cookie_name")}
    assert_shows(shown, CHANGED)

    assert_shows(
        the_only(world, stack.up(balanced())),
        {
            "lb": {"id": id["lb"], "name": made["lb"]["name"], "description": "", "admin_state_up": True},
            "listener": {"connection_limit": -1, "allowed_cidrs": None},
            "pool": {"session_persistence": None},
            "member": {"weight": 1, "tags": []},
            "monitor": {"url_path": "/", "http_method": "GET", "expected_codes": "200"},
            "policy": {"action": "REJECT", "redirect_url": None, "position": 1, "description": ""},
            "rule": {"type": "PATH", "key": None, "invert": False},
        },
    )

    down_through_crashes(stack)
    assert world.get(LOAD_BALANCERS, id["lb"]) is None
    assert world.get(PORTS, made["lb"]["vip_port_id"]) is None
    assert world.get(SUBNETS, made["lb"]["vip_subnet_id"]) is None
    assert world.added_objects() == []


@pytest.mark.real_service
@pytest.mark.slow
def test_a_replacement_takes_what_octavia_gives_to_only_one(world):
    changes = {"lb": {"vip_address": "10.61.0.9"}}
    stack = world.up(balanced(**changes))

    def replaced(**more):
        before = the_only(world, stack)
        for name, given in more.items():
            changes[name] = changes.get(name, {}) | given
        after = the_only(world, stack.up(balanced(**changes)))
        assert_shows(after, changes)
        return {name for name in PARTS if before[name]["id"] != after[name]["id"]}

    assert replaced(member={"monitor_port": 81}, monitor={"type": "TCP"}) == {"member", "monitor"}
    assert replaced(pool={"protocol": "PROXY"}) == {"pool", "member", "monitor"}
    assert replaced(lb={"provider": "amphora"}) == set(PARTS)


@pytest.mark.real_service
def test_a_listener_gives_up_its_port_and_a_pool_gets_its_listener_back_in_a_rollback(world):
    parts = ("lb", "listener", "pool", "member")
    stack = world.up(balanced(*parts, listener={"protocol": "TCP"}))
    old = stack.physical_id("listener")
    stack.up(balanced(*parts))
    pool, listener = stack.physical_id("pool"), stack.physical_id("listener")
    assert world.get(LISTENERS, old) is None

    failing = balanced(*parts, pool={"protocol": "PROXY"})
    failing["resources"]["trap"] = resource("OS::Heat::TestResource", depends_on="pool", fail=True)
    stack.up(failing, rollback=True, expect="ROLLBACK_COMPLETE")

    assert world.get(LISTENERS, listener)["default_pool_id"] == pool
    assert world.get(LOAD_BALANCERS, stack.physical_id("lb"))["pools"] == [{"id": pool}]
    assert [each["id"] for each in members(world, pool)] == [stack.physical_id("member")]


@pytest.mark.real_service
def test_a_load_balancer_whose_reply_was_lost_is_found_to_be_deleted(world):
    name, template = f"lost-{uuid.uuid4().hex[:8]}", balanced("lb")
    template["resources"]["lb"]["properties"]["name"] = name

    crash_then_down(world.stack(), template, "POST .*/loadbalancers$")

    assert world.list(LOAD_BALANCERS, name=name) == []


@pytest.mark.real_service
def test_parts_whose_replies_were_lost_are_found_to_be_deleted_from_a_load_balancer_that_stays(world):
    owner = world.up(balanced("lb", "listener", "pool", "policy"))
    given = {name: owner.physical_id(name) for name in ("lb", "listener", "pool", "policy")}
    parts = balanced(
        listener={"loadbalancer": given["lb"], "protocol_port": 81},
        pool={"listener": None, "loadbalancer": given["lb"]},
        member={"pool": given["pool"]},
        monitor={"pool": given["pool"]},
        policy={"listener": given["listener"]},
        rule={"l7policy": given["policy"]},
    )["resources"]

    def children():
        holders = zip((LOAD_BALANCERS, LISTENERS, POOLS, L7_POLICIES), given.values(), strict=True)
        fields = ("listeners", "pools", "l7policies", "members", "healthmonitor_id", "rules")
        return [[shown.get(field) for field in fields] for shown in (world.get(api, id) for api, id in holders)]

    before = children()
    for name in PARTS[1:]:
        crash_then_down(world.stack(), hot({name: parts[name]}), "POST .*/lbaas/")
        assert children() == before, name


MEMBER = hot(
    {
        "port": resource(
            "OS::Neutron::Port", fixed_ips=[{"subnet": {"get_param": "subnet"}}], network={"get_param": "net"}
        )
    }
    | {
        "member": member(
            attr("port", "fixed_ips", 0, "ip_address"),
            pool={"get_param": "pool"},
            subnet={"get_param": "subnet"},
            monitor_port={"get_param": "checked_on"},
        )
    },
    parameters={name: {"type": "string"} for name in ("pool", "net", "subnet", "checked_on")},
)


@pytest.mark.real_service
def test_a_roll_keeps_the_minimum_in_the_pool(world, monkeypatch):
    def template(checked_on):
        given = {name: ref(name) for name in ("pool", "net", "subnet")}
        built = balanced("lb", "pool", pool={"listener": None, "loadbalancer": ref("lb")})
        built["resources"]["group"] = resource(
            "OS::Heat::AutoScalingGroup",
            min_size=3,
            max_size=3,
            rolling_updates={"min_in_service": 2, "max_batch_size": 2},
            resource=resource("member.yaml", **given, checked_on=checked_on),
        )
        return built

    stack = world.up(template("81"), files={"member.yaml": MEMBER})
    api, send, serving = inside(POOLS, stack.physical_id("pool"), octavia("member")), world.cloud.transport.send, []

    class Watching:
        close = world.cloud.transport.close

        async def send(self, method, url, headers, body):
            reply = await send(method, url, headers, body)
            if method == "DELETE" and "/members/" in url and reply.status == 204:
                serving.append([each["provisioning_status"] for each in await api.list(world.cloud)].count("ACTIVE"))
            return reply

    with monkeypatch.context() as patch:
        patch.setattr(world.cloud, "transport", Watching())
        # This replaces each member at its old address, so it has to leave the pool first.
        stack.up(template("82"), files={"member.yaml": MEMBER})

    assert len(serving) == 3
    assert min(serving) == 2
    assert [each["monitor_port"] for each in world.list(api)] == [82] * 3


@pytest.mark.real_service
@real_only
def test_an_administrator_offers_flavors_and_zones_and_sets_quotas(admin_world):
    world, name = admin_world, f"t{uuid.uuid4().hex[:8]}"
    world.needs("load-balancer")
    projects = [
        world.call("identity", "POST", "/projects", {"project": {"name": name + n}})["project"]["id"] for n in "ab"
    ]
    try:
        _offerings_story(world, name, projects)
    finally:
        for project in projects:
            world.call("identity", "DELETE", f"/projects/{project}")


def _offerings_story(world, name, projects):
    apis = {
        "profile": octavia("flavorprofile"),
        "flavor": octavia("flavor"),
        "zone_profile": octavia("availability_zone_profile"),
        "zone": octavia("availability_zone"),
    }
    named = {"name": name, "provider_name": "amphora"}
    parts = {
        "profile": resource("OS::Octavia::FlavorProfile", **named, flavor_data="{}"),
        "flavor": resource("OS::Octavia::Flavor", name=name, flavor_profile=ref("profile")),
        "zone_profile": resource("OS::Octavia::AvailabilityZoneProfile", **named, availability_zone_data="{}"),
        "zone": resource("OS::Octavia::AvailabilityZone", name=name, availability_zone_profile=ref("zone_profile")),
        "quota": resource("OS::Octavia::Quota", project=projects[0], loadbalancer=3, healthmonitor=4),
    }

    def listed():
        return {key: [each for each in world.list(api) if each["name"].startswith(name)] for key, api in apis.items()}

    def shown():
        assert {len(found) for found in listed().values()} == {1}
        return {key: found[0] for key, found in listed().items()}

    def limits(project):
        quota = world.get(octavia("quota"), project)
        return [quota[key] for key in ("loadbalancer", "healthmonitor", "member")]

    for key, path in zip(apis, ("flavorprofiles", "flavors", "zoneprofiles", "zones"), strict=True):
        needed = {each: parts[each] for each in (key, {"flavor": "profile", "zone": "zone_profile"}.get(key, key))}
        crash_then_down(world.stack(), hot(needed), f"POST .*{path}$")
    crash_then_down(world.stack(), hot({"quota": parts["quota"]}), "PUT .*/quotas/")
    assert not any(listed().values())
    assert limits(projects[0]) == [-1, -1, -1]

    stack = up_through_crashes(world.stack(), hot(parts))
    first = shown()
    assert (stack.physical_id("zone"), first["zone"]["description"], first["flavor"]["description"]) == (name, "", "")
    assert limits(projects[0]) == [3, 4, -1]

    user = world.up(balanced("lb", lb={"flavor": name, "availability_zone": name}))
    lb = world.get(LOAD_BALANCERS, user.physical_id("lb"))
    assert (lb["flavor_id"], lb["availability_zone"]) == (first["flavor"]["id"], name)
    user.down()

    changes = {
        "profile": {"name": f"{name}-2"},
        "zone_profile": {"name": f"{name}-2"},
        "flavor": {"description": "Small", "enabled": False},
        "zone": {"description": "East", "enabled": False},
    }
    for key, given in changes.items():
        parts[key]["properties"] |= given
    parts["quota"] = resource("OS::Octavia::Quota", project=projects[0], loadbalancer=5, member=6)
    assert stack.actions(hot(parts)) == dict.fromkeys(parts, "update")
    stack.up(hot(parts))
    assert_shows(shown(), changes)
    assert limits(projects[0]) == [5, -1, 6]

    in_use = copy.deepcopy(parts)
    in_use["profile"]["properties"]["flavor_data"] = '{"loadbalancer_topology": "SINGLE"}'
    assert "Rename the resource" in stack.up(hot(in_use), expect="UPDATE_FAILED").reason

    # New profiles replace the flavor and the zone, which keep their names.
    parts["profile2"], parts["zone_profile2"] = in_use["profile"], parts.pop("zone_profile")
    del parts["profile"]
    parts["flavor"]["properties"]["flavor_profile"] = ref("profile2")
    parts["zone"]["properties"]["availability_zone_profile"] = ref("zone_profile2")
    parts["quota"]["properties"]["project"] = projects[1]
    up_through_crashes(stack, hot(parts))
    assert_shows(
        shown(),
        {
            "flavor": {"name": name, "flavor_profile_id": stack.physical_id("profile2")},
            "zone": {"name": name, "availability_zone_profile_id": stack.physical_id("zone_profile2")},
        },
    )
    assert [limits(each) for each in projects] == [[-1, -1, -1], [5, -1, 6]]

    parts["zone"]["properties"]["name"] = f"{name}-west"
    assert stack.actions(hot(parts)) == {"zone": "replace"}
    assert stack.up(hot(parts)).physical_id("zone") == shown()["zone"]["name"] == f"{name}-west"

    down_through_crashes(stack)
    assert not any(listed().values())
    assert limits(projects[1]) == [-1, -1, -1]


@pytest.mark.slow
def test_many_members_take_turns_and_none_gives_up(world, sandbox):
    template = balanced("lb", "listener", "pool")
    template["resources"] |= {f"m{index}": member(f"10.61.0.{index + 20}") for index in range(60)}

    stack = world.up(template)

    assert len(members(world, stack.physical_id("pool"))) == 60
    refused = [path for _, path, status in sandbox.requests if status == 409]
    assert 59 <= len(refused) < 4 * 60
    stack.down()
    assert world.added_objects() == []


def test_a_member_that_someone_else_added_is_not_taken_over(world, sandbox):
    owner = world.up(balanced("lb", "listener", "pool", "member"))
    pool = owner.physical_id("pool")

    rival = world.up(hot({"member": member("10.61.0.20", pool=pool)}), expect="CREATE_FAILED")

    assert "already using ip 10.61.0.20" in rival.reason
    rival.down()
    assert [each["id"] for each in members(world, pool)] == [owner.physical_id("member")]


def test_a_load_balancer_in_error_fails_its_parts_at_once_and_can_still_be_deleted(world, sandbox):
    stack = world.up(balanced())
    sandbox.faults.break_next("loadbalancers")
    stack.up(balanced(lb={"name": "doomed"}), expect="UPDATE_FAILED")

    other = world.up(hot({"member": member("10.61.0.21", pool=stack.physical_id("pool"))}), expect="CREATE_FAILED")

    assert re.search("load balancer .* is in status ERROR", other.reason)
    stack.down()
    assert world.added_objects() == []


@pytest.mark.slow
def test_a_broken_load_balancer_is_replaced_and_its_floating_ip_follows(world, sandbox):
    template = balanced(lb={"vip_subnet": "private-subnet"})
    address = resource("OS::Neutron::FloatingIP", floating_network="public", port_id=attr("lb", "vip_port_id"))
    template["resources"]["address"] = address
    stack = world.up(template)
    sandbox.faults.break_next("loadbalancers")
    template["resources"]["lb"]["properties"]["name"] = "front"
    stack.up(template, expect="UPDATE_FAILED")

    stack.up(template)

    [lb] = world.list(LOAD_BALANCERS)
    assert (lb["id"], lb["provisioning_status"]) == (stack.physical_id("lb"), "ACTIVE")
    assert world.get(FLOATING_IPS, stack.physical_id("address"))["port_id"] == lb["vip_port_id"]
    assert len(world.list(POOLS)) == 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"listener": {"protocol": "TERMINATED_HTTPS"}}, "needs default_tls_container_ref"),
        ({"pool": {"listener": None}}, "listener, loadbalancer"),
        ({"pool": {"session_persistence": {"type": "APP_COOKIE"}}}, "needs a cookie_name"),
        ({"pool": {"session_persistence": {"type": "SOURCE_IP", "cookie_name": "id"}}}, "takes no cookie_name"),
        ({"policy": {"action": "REDIRECT_TO_POOL"}}, "needs redirect_pool"),
        ({"policy": {"redirect_url": "https://shop.example/"}}, "only for the action REDIRECT_TO_URL"),
        ({"rule": {"type": "COOKIE"}}, "needs its name in key"),
        ({"lb": {"flavor": "no-such-flavor"}}, "no-such-flavor"),
    ],
)
def test_what_octavia_would_refuse_is_refused_in_the_plan(world, changes, words):
    [error] = world.stack().errors(balanced(**changes))
    assert words in error


def test_a_member_cannot_be_external_because_its_pool_is_not_known(world):
    [error] = world.stack().errors(
        hot({"member": {"type": "OS::Octavia::PoolMember", "external_id": str(uuid.uuid4())}})
    )
    assert "only through its pool" in error


def test_a_new_part_locks_its_load_balancer_only_once(world, sandbox):
    stack = world.up(balanced("lb", "listener", "pool", lb={"description": "front"}))

    assert [path for method, path, _ in sandbox.requests if method == "PUT" and "/lbaas/" in path] == []
    assert [each["description"] for each in sandbox.inventory()["loadbalancers"]] == ["front"]
    assert stack.drift()["resources"] == []
