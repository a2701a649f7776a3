"""Only a service's own 404 says that an object is gone. A gateway in front of it answers 404 for other reasons."""

import dataclasses
import json
import re

import pytest

from calor.cloud import collection as apis
from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError, Misrouted, UnknownUrl
from calor.cloud.transport import Received
from tests.contract.client import NOWHERE
from tests.internals import storage
from tests.world import hot, ref, resource

HTML, JSON = {"content-type": "text/html"}, {"content-type": "application/json"}


def as_json(body, **headers):
    return Received(
        404, JSON | {name.replace("_", "-"): value for name, value in headers.items()}, json.dumps(body).encode()
    )


STRANGERS = {
    "html": Received(404, HTML, b"<html><body><h1>404 Not Found</h1><hr>nginx</body></html>"),
    "text": Received(404, {"content-type": "text/plain"}, b"default backend - 404"),
    "empty": Received(404, {}, b""),
    "message": as_json({"message": "no Route matched with those values", "request_id": "4f1c"}, x_request_id="4f1c"),
    "wrapped": as_json({"error": {"code": 404, "message": "Not Found", "status": "NOT_FOUND"}}),
    "problem": as_json({"type": "NotFound", "title": "Not Found", "code": 404, "description": "No route"}),
    "web site": Received(200, HTML, b"<!DOCTYPE html><title>Log in</title>"),
}
SITE = hot(
    {
        "net": resource("OS::Neutron::Net"),
        "disk": resource("OS::Cinder::Volume", size=1),
        "web": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"allocate_network": "none"}]),
        "attachment": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("web"), volume_id=ref("disk")),
    }
)
COLLECTIONS = [
    apis.SERVERS,
    apis.VOLUMES,
    apis.NETWORKS,
    apis.IMAGES,
    Collection("identity", "/OS-TRUST/trusts", "trust", "trusts"),
    apis.octavia("loadbalancer"),
    Collection("load-balancer", f"/lbaas/pools/{NOWHERE}/members", "member", "members"),
    Collection("alarming", "/alarms", None, "", id_key="alarm_id"),
    apis.ZONES,
    apis.SECRETS,
    apis.SECRET_CONTAINERS,
]


class Gateway:
    """Stands between a world and its cloud. `answer(method, url)` gives a reply of its own, or None."""

    def __init__(self, world):
        self.behind, self.answer = world.cloud.transport, lambda method, url: None
        world.cloud.transport = self

    def lose(self, pattern, reply):
        self.answer = lambda method, url: reply if re.search(pattern, url) else None

    def mend(self):
        self.answer = lambda method, url: None

    async def send(self, method, url, headers, body):
        return self.answer(method, url) or await self.behind.send(method, url, headers, body)

    async def close(self):
        await self.behind.close()


@pytest.fixture
def gateway(world, sandbox):
    for service in ("dns", "key-manager", "object-store", "orchestration", "widgets"):
        sandbox.advertise(service, service, f"http://sandbox.invalid/{service}")
    return Gateway(world)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("stranger", STRANGERS)
@pytest.mark.parametrize(
    ("path", "service"), [("network", "network"), ("compute", "compute"), ("volume", "block-storage")]
)
def test_down_forgets_nothing_while_a_gateway_answers_for_a_service(world, gateway, path, service, stranger):
    stack = world.up(SITE)
    gateway.lose(f"/{path}/", STRANGERS[stranger])

    stack.down(expect="DELETE_FAILED")

    assert f"Something other than the {service} service answered" in stack.reason
    gateway.mend()
    stack.down()
    assert world.added_objects() == []


def test_a_refresh_makes_nothing_anew_while_a_gateway_answers(world, gateway):
    stack = world.up(SITE)
    before = world.added_objects()
    gateway.lose("/(network|volume)/", STRANGERS["html"])

    states = {each["address"]: each["state"] for each in stack.drift()["resources"]}

    assert (states["net"], states["disk"], set(states.values())) == ("unknown", "unknown", {"unknown"})
    assert "Something other than" in " ".join(stack.errors(SITE, converge=True))
    assert world.added_objects() == before


def test_the_search_after_a_lost_reply_waits_for_a_gateway_to_find_its_route_again(world, sandbox, gateway):
    sandbox.faults.once("POST", "/networks$", "lost_reply")
    mended_at = world.runtime.now() + 60
    gateway.answer = lambda method, url: (
        STRANGERS["text"] if sandbox.faults.injected and world.runtime.now() < mended_at else None
    )

    stack = world.up(hot({"net": resource("OS::Neutron::Net")}))

    assert world.runtime.now() >= mended_at
    assert [id for kind, id in world.added_objects() if kind == "networks"] == [stack.physical_id("net")]


def test_a_name_is_not_reported_missing_because_of_a_gateway(world, gateway):
    gateway.lose("/image/", STRANGERS["message"])

    [error] = world.stack().errors(SITE)

    assert "Something other than the image service answered" in error


@pytest.mark.parametrize("stranger", STRANGERS)
def test_no_service_takes_a_gateways_reply_for_its_own(world, gateway, stranger):
    gateway.lose("", STRANGERS[stranger])
    for api in [*COLLECTIONS, Collection("orchestration", "/stacks", "stack", "stacks")]:
        for verb in (api.get, api.delete):
            with pytest.raises(Misrouted):
                world.run(verb(world.cloud, NOWHERE))
    for verb in (storage.head, storage.delete, storage.purge):
        with pytest.raises(Misrouted):
            world.run(verb(world.cloud, "container"))


def test_another_service_behind_the_gateway_cannot_say_that_an_object_is_gone(world, gateway):
    novas = {
        "message": "The resource could not be found.<br /><br />\n\n\n",
        "code": "404 Not Found",
        "title": "Not Found",
    }
    gateway.lose("", as_json(novas, x_openstack_request_id="req-1"))
    for api in COLLECTIONS:
        with pytest.raises((Misrouted, UnknownUrl)):
            world.get(api, NOWHERE)


@pytest.mark.parametrize("api", COLLECTIONS, ids=lambda api: api.service + api.path.replace(NOWHERE, ""))
def test_each_service_is_believed_about_its_objects_but_not_about_a_url_that_it_lacks(admin_world, api):
    admin_world.needs(api.service)

    assert admin_world.get(api, NOWHERE) is None
    assert not admin_world.run(api.delete(admin_world.cloud, NOWHERE))
    with pytest.raises(UnknownUrl, match=f"The {api.service} service has no such URL under /nothing"):
        admin_world.get(dataclasses.replace(api, path="/nothing"), NOWHERE)


@pytest.mark.real_service
def test_swift_is_believed_though_it_answers_in_html_or_with_no_body(world):
    world.needs(storage.SERVICE)

    assert world.run(storage.head(world.cloud, NOWHERE)) is None
    assert world.run(storage.get(world.cloud, NOWHERE, "object", 1)) is None
    assert world.run(storage.delete(world.cloud, NOWHERE))


def test_cephs_gateway_is_believed_only_when_it_speaks_as_swift(world, gateway):
    gateway.lose("/object-store/", as_json({"Code": "NoSuchBucket"}, x_trans_id="tx0001-zone"))
    assert world.run(storage.head(world.cloud, "container")) is None

    gateway.lose("/object-store/", as_json({"Code": "NoSuchBucket"}, x_amz_request_id="tx0001-zone"))
    with pytest.raises(Misrouted):
        world.run(storage.head(world.cloud, "container"))


def test_an_object_that_neutrons_policy_hides_is_absent_but_one_of_a_lost_extension_is_not(world, gateway):
    bare = as_json({"NeutronError": {"type": "HTTPNotFound", "message": "The resource could not be found."}})
    gateway.lose(f"/networks/{NOWHERE}", bare)
    assert world.get(apis.NETWORKS, NOWHERE) is None

    stack = world.up(hot({"router": resource("OS::Neutron::Router")}))
    gateway.lose("/routers", bare)
    stack.down(expect="DELETE_FAILED")
    assert "may lack an extension" in stack.reason


@pytest.mark.parametrize("stranger", ["html", "text", "empty", "message"])
def test_a_plugins_service_may_word_its_404_as_it_likes_so_long_as_it_answers(world, gateway, stranger):
    widgets, missing = Collection("widgets", "/widgets", "widget", "widgets"), STRANGERS[stranger]
    listed = Received(200, JSON, b'{"widgets": [{"id": "alive"}]}')
    gateway.answer = lambda method, url: (
        ("/widgets/" in url or None) and (listed if url.endswith("s/widgets") else missing)
    )
    assert world.get(widgets, "gone") is None
    assert not world.run(widgets.delete(world.cloud, "gone"))
    with pytest.raises(CloudError, match="Something other than the widgets service"):
        world.get(widgets, "alive")

    gateway.lose("/widgets", missing)
    with pytest.raises(CloudError, match="Something other than the widgets service"):
        world.get(widgets, "gone")
