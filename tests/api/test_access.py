"""Every route of the table, tried by those who should not get through it."""

import pytest
import requests

from calor.api.access import Role
from calor.api.heat.bodies import ACTIONS
from tests.internals import ALL_ROUTES, ROUTES
from tests.world import hot, resource

every_route = pytest.mark.parametrize("route", ALL_ROUTES, ids=lambda each: f"{each.method} {each.prefix}{each.path}")
every_heat_route = pytest.mark.parametrize("route", ROUTES, ids=lambda each: f"{each.method} {each.path}")
# What a reader may do besides GET and look-ups, and the GETs that need more.
READERS_MAY = ("/stacks/preview",)
READERS_MAY_NOT = ("/export", "/resource_types/{type_name}/template", "/services")
OWNED = ("stack_name", "arn", "config_id", "deployment_id")


@pytest.fixture(scope="module")
def names(api, furnish):
    return furnish(api)


def path_of(route, names):
    return route.path.replace(":path}", "}").format(**names)


def url_of(api, route, names):
    return api.root + route.prefix.format(**names) + path_of(route, names)


def body_of(route, names):
    """A body that the route would accept from the owner."""
    if route.path.endswith("/actions"):
        return {"check": None}
    fields = {"stack_name": f"probe{ALL_ROUTES.index(route)}", "template": hot(), "mark_unhealthy": True}
    return route.body and {**fields, "config_id": names["config_id"], "server_id": "server"}


@pytest.mark.quick_cases(3)
@every_route
@pytest.mark.parametrize("headers", [{}, {"X-Auth-Token": "made-up"}], ids=["no token", "bad token"])
def test_no_one_gets_a_401_with_a_challenge_and_a_request_id(api, names, route, headers):
    reply = requests.request(route.method, url_of(api, route, names), json=body_of(route, names), headers=headers)

    assert reply.status_code == reply.json()["code"] == 401
    assert reply.headers["WWW-Authenticate"].startswith("Keystone uri=")
    assert reply.headers["X-OpenStack-Request-Id"].startswith("req-")


@every_heat_route
def test_a_reader_may_only_read(api, others, names, route):
    is_read = route.method == "GET" or route.status == 302 or route.path.endswith(READERS_MAY)
    is_allowed = is_read and not route.path.endswith(READERS_MAY_NOT)

    reply = others.reader.send(route.method, path_of(route, names), body_of(route, names))

    assert (route.role is Role.READER) == is_allowed
    assert reply.status_code == (route.status if is_allowed else 403), reply.text


@pytest.mark.parametrize("action", ACTIONS)
def test_a_reader_may_ask_for_no_action(others, names, action):
    path = "/stacks/{stack_name}/{stack_id}/actions".format(**names)

    assert others.reader.refusal("POST", path, {action: None})[0] == 403


@every_route
def test_a_member_of_another_project_is_refused_under_this_projects_url(api, others, names, route):
    reply = others.alt.http.request(route.method, url_of(api, route, names), json=body_of(route, names))

    assert reply.status_code == 403


@pytest.mark.quick_cases(10)
@every_heat_route
def test_a_member_of_another_project_cannot_tell_that_anything_exists(others, names, route):
    def attempt(names):
        reply = others.alt.send(route.method, path_of(route, names), body_of(route, names))
        return reply.status_code, reply.text

    ids = [names[key] for key in ("stack_id", "config_id", "deployment_id")]
    status, text = attempt(names)

    if any("{" + key in route.path for key in OWNED) or (route.method, route.path) == ("POST", "/software_deployments"):
        assert status == 404
        absent = dict(names)
        for index, id in enumerate(ids):
            absent = {key: value.replace(id, f"absent{index}") for key, value in absent.items()}
            text = text.replace(id, f"absent{index}")
        assert attempt(absent) == (status, text)
    else:
        assert not any(id in text for id in ids)
        assert status == (403 if route.role is Role.ADMIN else route.status), text


def test_another_projects_config_cannot_be_put_into_ones_own_deployment(others, names):
    own = others.alt.call("POST", "/software_configs", {"name": "own"})["software_config"]["id"]
    made = others.alt.call("POST", "/software_deployments", {"config_id": own, "server_id": "s"})["software_deployment"]

    assert others.alt.refusal("PUT", f"/software_deployments/{made['id']}", {"config_id": names["config_id"]})[0] == 404


def test_an_admin_lists_reads_and_deletes_any_projects_stack(api, others):
    path = api.create(hot())
    id = path.rpartition("/")[2]

    (listed,) = others.admin.get("/stacks", id=id)["stacks"]
    assert listed["project"] == api.project
    assert others.admin.send("GET", f"/stacks/{id}").headers["Location"] == api.url + path
    others.admin.delete(path)
    assert others.admin.get("/services")["services"][0]["status"] == "up"


def test_an_admins_update_makes_objects_in_the_stacks_project(api, others):
    path = api.create(hot())

    others.admin.update(path, template=hot({"port": resource("OS::Neutron::Port", network="private")}))

    assert api.get(f"{path}/resources/port")["resource"]["attributes"]["project_id"] == api.project


def test_a_generated_attribute_is_shown_to_a_member_and_masked_for_a_reader(api, others):
    template = {"heat_template_version": "2021-04-16", "resources": {"key": {"type": "OS::Heat::RandomString"}}}
    path = f"{api.create(template)}/resources/key"

    assert len(api.get(path)["resource"]["attributes"]["value"]) == 32
    assert others.reader.get(path)["resource"]["attributes"]["value"] == "******"
