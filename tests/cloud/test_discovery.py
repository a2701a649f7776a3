"""Finding out what a cloud offers, and refusing what it does not."""

from contextlib import suppress
from dataclasses import replace

import pytest

from calor.cloud.client import Cloud
from calor.cloud.collection import NETWORKS
from calor.cloud.endpoints import endpoint_of
from calor.cloud.errors import Misrouted
from calor.cloud.features import Extension, Microversion
from calor.cloud.login import Session
from calor.cloud.transport import Received
from calor.plugin import IN_PLACE, Prop, RestType
from calor.types.catalog import Catalog
from tests.cloud.front import answer, edited, put_in_front
from tests.world import attr, hot, ref, resource

NET = resource("OS::Neutron::Net")
LAN = {"net": NET, "sub": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24")}
KEY = resource("OS::Nova::KeyPair", name="k")
VOLUME = resource("OS::Cinder::Volume", size=1)
BALANCER = resource("OS::Octavia::LoadBalancer", vip_subnet=ref("sub"))
DOCUMENTS = {"compute": "/compute/v2.1/", "block-storage": "/volume/v3/", "load-balancer": "/load-balancer/"}


def claim_version(front, service, version):
    described = {"id": f"v{version}"} if service == "load-balancer" else {"id": "v2.0", "version": version}
    document = {"version": described} if service == "compute" else {"versions": [{"id": "v2.0"}, described]}
    front.before = lambda method, path: answer(200, document) if path == DOCUMENTS[service] else None


def discoveries(front):
    return sorted(path for _, path in front.seen if path in (*DOCUMENTS.values(), "/network/v2.0/extensions"))


@pytest.mark.parametrize(
    ("service", "user", "stein", "train", "words"),
    [
        ("compute", KEY, "2.72", "2.79", "version 2.79 of Nova's API, and this cloud has 2.72"),
        ("compute", KEY, "", "2.100", "version 2.79 of Nova's API, and this cloud has 2.0"),
        ("block-storage", VOLUME, "3.6", "3.59", "version 3.59 of Cinder's API, and this cloud has 3.6"),
        ("load-balancer", BALANCER, "2.9", "2.13", "version 2.13 of Octavia's API, and this cloud has 2.9"),
    ],
)
def test_a_service_from_before_train_is_refused_once_and_in_words(world, front, service, user, stein, train, words):
    template = hot({**LAN, "one": user, "more": resource("OS::Heat::ResourceGroup", count=0, resource_def=user)})
    claim_version(front, service, stein)

    (error,) = world.stack().errors(template)

    assert f"calor supports OpenStack Train and later: it needs {words}" in error
    assert world.sandbox.requests.writes == 0
    world.sleep(601)
    claim_version(put_in_front(world), service, train)
    assert world.stack().errors(template) == []


def test_an_old_service_is_refused_inside_a_group_whose_size_is_not_known_yet(world, front):
    claim_version(front, "block-storage", "3.55")
    group = resource("OS::Heat::ResourceGroup", count=attr("net", "mtu"), resource_def=VOLUME)
    assert "Train" in "".join(world.stack().errors(hot({"net": NET, "group": group})))


@pytest.mark.slow
def test_a_stack_on_an_old_cloud_can_still_be_deleted(world):
    stack = world.up(hot({"key": KEY, "net": NET}))
    world.sleep(601)
    claim_version(put_in_front(world), "compute", "2.65")

    stack.up(hot({"net": NET}))
    stack.down()

    assert world.added_objects() == []


def test_only_the_services_that_a_plan_changes_are_asked_and_only_once(world, front):
    stack = world.up(hot({"text": resource("OS::Heat::RandomString"), "net": NET}))
    assert "/compute/v2.1/" not in discoveries(front)
    front.seen.clear()

    template = hot({"key": KEY, "group": resource("OS::Nova::ServerGroup"), "a": VOLUME, "b": VOLUME})
    stack.up(template)
    world.cloud = Cloud(world.cloud.login, front, world.runtime)  # as for another user of a server
    assert world.run(world.cloud.supports("compute", "2.79"))
    assert discoveries(front) == ["/compute/v2.1/", "/volume/v3/"]

    world.sleep(601)
    front = put_in_front(world)
    stack.up(template)
    assert discoveries(front) == []


@pytest.mark.parametrize(
    "reply",
    [
        answer(403, {"forbidden": {"message": "No"}}),
        Received(404, {"content-type": "text/html"}, b"<h1>Not Found</h1>"),
        answer(200, {"version": ["odd"]}),
        answer(200, []),
    ],
)
@pytest.mark.slow
def test_a_service_that_hides_its_version_is_taken_for_the_oldest_supported(world, front, reply):
    front.before = lambda method, path: reply if path == DOCUMENTS["compute"] else None

    world.up(hot({"key": KEY}))
    front.seen.clear()

    assert [world.run(world.cloud.supports("compute", each)) for each in ("2.79", "2.80")] == [True, False]
    assert discoveries(front) == []


@pytest.mark.slow
def test_a_catalogue_with_novas_legacy_endpoint_works(world, front):
    def with_legacy_nova(body):
        (nova,) = (each for each in body["token"]["catalog"] if each["type"] == "compute")
        for endpoint in nova["endpoints"]:
            endpoint["url"] = endpoint["url"].replace("/v2.1", f"/v2/{body['token']['project']['id']}")

    front.after = lambda method, path, reply: edited(reply, with_legacy_nova) if "/auth/" in path else reply
    server = resource(
        "OS::Nova::Server", image="cirros", flavor="m1.tiny", tags=["a"], networks=[{"subnet": ref("sub")}]
    )

    stack = world.up(hot({**LAN, "web": server}, outputs={"tags": {"value": attr("web", "tags")}}))

    assert stack.outputs() == {"tags": ["a"]}


@pytest.mark.parametrize(
    ("service", "listed", "used"),
    [
        ("compute", "https://c:8774/v2/", "https://c:8774/v2.1"),
        ("compute", "https://c/v2/compute/v2.1", "https://c/v2/compute/v2.1"),
        ("compute", "https://c/v2/compute", "https://c/v2/compute"),
        ("compute", "https://v2", "https://v2/v2.1"),
        ("block-storage", "https://c/volume/v2/project", "https://c/volume/v3/project"),
        ("identity", "https://c:5000/v2.0", "https://c:5000/v3"),
        ("image", "https://c/v1", "https://c/v2"),
        ("load-balancer", "https://c/v2.0", "https://c/v2.0"),
        ("object-store", "https://c/v1/AUTH_project", "https://c/v1/AUTH_project"),
    ],
)
def test_a_superseded_api_in_the_catalogue_gives_way_to_the_current_one(service, listed, used):
    assert endpoint_of(Session("token", 0, "project", "id", "user", "One", {service: listed}), service) == used


class FancyNet(RestType):
    name, service, api = "Test::FancyNet", "network", NETWORKS
    properties = {
        "name": Prop("string", change=IN_PLACE),
        "mtu": Prop("integer", change=IN_PLACE, needs=Extension("net-mtu-writable")),
        "shared": Prop("boolean", default=False, needs=Extension("absent")),
        "parts": Prop(
            "list", sent_as="", items=Prop("map", keys={"tint": Prop("string", needs=Microversion("compute", "2.999"))})
        ),
    }


class AbsentNet(FancyNet):
    name, needs_feature = "Test::AbsentNet", Extension("absent")


@pytest.fixture
def fancy(world, front):
    catalog = Catalog([*map(type, world.installation.catalog.values()), FancyNet, AbsentNet])
    world.installation = replace(world.installation, catalog=catalog)
    world.pipeline = replace(world.pipeline, installation=world.installation)
    return lambda **properties: hot({"net": resource(FancyNet.name, **properties)})


def test_a_property_that_needs_what_the_cloud_lacks_is_refused_by_name(world, fancy):
    errors = world.stack().propose(fancy(shared=True, mtu=1400, parts=[{}, {"tint": "red"}])).plan.errors

    assert [(each.code, each.at.dotted) for each in errors] == [
        ("missing-feature", "resources.net.properties.shared"),
        ("missing-feature", "resources.net.properties.parts.1.tint"),
    ]
    assert "shared of `net` needs Neutron's absent extension, which this cloud does not have" in errors[0].message
    assert "parts.tint of `net` needs version 2.999 of Nova's API, and this cloud has 2." in errors[1].message


def test_a_type_that_needs_what_the_cloud_lacks_is_refused_by_name(world, fancy):
    (error,) = world.stack().errors(hot({"net": resource(AbsentNet.name, shared=True)}))
    assert "Test::AbsentNet needs Neutron's absent extension" in error


def test_a_default_or_an_empty_value_needs_nothing_and_asks_nothing(world, front, fancy):
    world.up(fancy(shared=False, parts=[{"tint": ""}]))
    assert discoveries(front) == []


def test_a_value_that_is_known_only_later_is_refused_before_it_is_sent(world, fancy):
    template = fancy(parts=[{"tint": attr("first", "status")}])
    template["resources"]["first"] = NET

    stack = world.up(template, expect="CREATE_FAILED")

    assert "needs version 2.999" in stack.reason
    assert [id for kind, id in world.added_objects() if kind == "networks"] == [stack.physical_id("first")]


@pytest.mark.slow
def test_an_update_is_refused_only_for_what_it_changes(world, fancy):
    stack = world.up(fancy(name="a", mtu=1400))
    world.sleep(601)
    others = answer(200, {"extensions": [{"alias": "router"}]})
    put_in_front(world).before = lambda method, path: others if path.endswith("/extensions") else None

    stack.up(fancy(name="b", mtu=1400))

    assert "net-mtu-writable" in stack.errors(fancy(name="b", mtu=1300))[0]


@pytest.mark.parametrize(
    ("user", "alias"),
    [
        (resource("OS::Neutron::Trunk", port="p"), "trunk"),
        (resource("OS::Neutron::QoSPolicy"), "qos"),
        (resource("OS::Neutron::Net", port_security_enabled=False), "port-security"),
        (resource("OS::Neutron::Port", network=ref("net"), dns_name="a"), "dns-integration"),
        (resource("OS::Neutron::Router", distributed=False), "dvr"),
        (resource("OS::Neutron::SecurityGroup", stateful=False), "stateful-security-group"),
        (resource("OS::Neutron::SecurityGroup", stateful=True), None),
        (
            resource(
                "OS::Nova::Server",
                image="cirros",
                flavor="m1.tiny",
                networks=[{"network": ref("net"), "port_extra_properties": {"port_security_enabled": False}}],
            ),
            "port-security",
        ),
    ],
)
@pytest.mark.quick_cases(3)
def test_built_in_types_name_the_extension_that_they_lack(world, front, user, alias):
    bare = answer(200, {"extensions": [{"alias": "router"}]})
    front.before = lambda method, path: bare if path.endswith("/extensions") else None

    errors = world.stack().propose(hot({"net": NET, "it": user})).plan.errors

    lacks = [each.message for each in errors if each.code == "missing-feature"]
    assert [f"Neutron's {alias} extension" in each for each in lacks] == ([True] if alias else [])


def test_octavias_zones_are_refused_on_train(world, front):
    claim_version(front, "load-balancer", "2.13")
    profile = resource("OS::Octavia::AvailabilityZoneProfile", provider_name="amphora", availability_zone_data="{}")

    assert "needs version 2.14 of Octavia's API" in "".join(world.stack().errors(hot({"profile": profile})))


NO_ROUTE = Received(404, {"content-type": "text/html"}, b"<h1>Not Found</h1>")


@pytest.mark.parametrize("reply", [NO_ROUTE, answer(401, {"error": {"message": "No access rule allows it"}})])
def test_a_hidden_version_costs_neither_a_wait_nor_a_login(world, front, reply):
    front.before = lambda method, path: reply if path == DOCUMENTS["compute"] else None
    began = world.runtime.now()

    assert not world.run(world.cloud.supports("compute", "2.85"))

    assert (world.runtime.now() - began, [method for method, _ in front.seen].count("POST")) == (0, 1)


@pytest.mark.parametrize("seconds", [0.1, 60])
def test_a_gateway_that_loses_its_route_for_a_while_does_not_make_the_cloud_look_old(world, front, seconds):
    ends = world.runtime.now() + seconds
    front.before = lambda method, path: NO_ROUTE if "/compute/" in path and world.runtime.now() < ends else None

    with suppress(Misrouted):
        assert world.run(world.cloud.supports("compute", "2.85"))
    world.sleep(seconds)

    assert world.run(world.cloud.supports("compute", "2.85"))
