"""The command line against a server."""

import contextlib
import json
import re
import signal

import pytest

from calor import __version__
from calor.api.routes import NATIVE_ROUTES, READER
from calor.changes.request import CreateOrUpdate
from calor.service import remote
from calor.service.remote import RemoteBackend
from tests.internals import Conflict, SourceDocument
from tests.server.serving import template, until

pytestmark = pytest.mark.slow

PARAMETERS = {"word": {"type": "string", "default": "one"}, "key": {"type": "string", "hidden": True, "default": "k3y"}}
VALUE = {"type": "OS::Heat::Value", "properties": {"value": {"get_param": "word"}}}
GATED = {"resource_registry": {"resources": {"value": {"hooks": "pre-create"}}}}


@pytest.fixture
def calor(calor, server, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    monkeypatch.setenv("OS_CLOUD", "calor-alt")
    outputs = {"key": {"value": {"get_param": "key"}}}
    calor.write("inner.yaml", template({"net": {"type": "OS::Neutron::Net"}}))
    resources = {"value": VALUE, "inner": {"type": "inner.yaml", "depends_on": "value"}}
    calor.write("t.yaml", template(resources, parameters=PARAMETERS, outputs=outputs))
    return calor


def anonymous(text):
    text = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|-[a-z2-7]{12}\b|\d{4}-\d\d-\d\dT[\d:]+Z|\d+(\.\d+)? s\b", "*", text)
    return re.sub(r" +", " ", text.replace("calor-alt", "sandbox"))


@pytest.mark.parametrize("format", ["text", "json"])
def test_a_stacks_life_looks_the_same_as_without_a_server(calor, format):
    name = f"same-{format}"
    for line in (
        "check -t t.yaml",
        f"plan {name} -t t.yaml",
        f"up {name} -t t.yaml --tags a,b",
        f"up {name} --existing --parameter word=two --yes",
        f"show {name}",
        f"outputs {name}",
        f"events {name}",
        f"down {name} --yes",
    ):
        local, remote = (anonymous(calor(f"{line} -f {format} {place}").out) for place in ("--sandbox", "--remote"))
        assert remote == local


def test_the_server_can_be_named_and_lists_only_the_projects_stacks(calor, server):
    calor("up listed -t t.yaml --server", server.url)
    assert "listed" in [each["name"] for each in calor("list -f json --server", server.url).json]
    assert "listed" not in calor("list --remote --os-cloud calor").out
    assert "did you mean" in calor("show listd --remote", expect=4).err
    assert "needs the member role" in calor("up other -t t.yaml --remote --os-cloud calor-reader", expect=4).err


def test_mistakes_are_shown_at_their_line_and_a_failure_is_reported(calor):
    calor.write("bad.yaml", template({"value": {"type": "OS::Heat::Valu"}}))
    assert calor("up bad -t bad.yaml --remote", expect=3).err == calor("up bad -t bad.yaml --sandbox", expect=3).err
    calor.write("fails.yaml", template({"it": {"type": "OS::Heat::TestResource", "properties": {"fail": True}}}))
    failed = calor("up fails -t fails.yaml --enable-rollback --remote -f json", expect=1).json
    assert failed["stack"]["status"] == "ROLLBACK_COMPLETE"


def test_what_is_not_a_calor_server_is_said_not_to_be(calor, web):
    assert f"The service at {web.url} is not a calor server" in calor("list --server", web.url, expect=5).err


def test_up_is_refused_if_the_stack_changed_after_its_plan_was_shown(calor):
    calor("up bound -t t.yaml --remote")
    request = CreateOrUpdate(SourceDocument("t", template({})))
    with contextlib.closing(RemoteBackend(None, None)) as backend, backend.change("bound", request) as change:
        calor("up bound --existing --parameter word=two --yes --remote")
        with pytest.raises(Conflict, match="changed by someone else"):
            change.apply(None)
    assert len(calor("show bound --remote -f json").json["resources"]) == 3


def test_a_change_may_do_no_more_than_the_plan_that_was_approved(server):
    user = server.user()
    url = f"{server.url}/calor/v1/{user.project_id}"
    wish = {"name": "approved", "request": {"template": {"name": "t", "content": template({})}}}
    approval = user.http.post(f"{url}/plans", json=wish).json()["approval"]
    wish["request"]["template"]["content"] = template({"extra": {"type": "OS::Heat::None"}})
    reply = user.http.post(f"{url}/changes", json={**wish, "approval": approval})
    assert reply.status_code == 409
    assert "create extra" in reply.text


def test_ctrl_c_stops_the_servers_work_and_waits_are_reported(calor, server):
    calor.write("gate.yaml", GATED)
    command, user = calor.start("up stopped -t t.yaml -e gate.yaml --remote", terminal=True), server.user("calor-alt")
    command.until("hook to be cleared").child.send_signal(signal.SIGINT)
    assert command.finish() == 130
    assert until(lambda: user.outcome("/stacks/stopped")) == "CREATE_FAILED"


@pytest.mark.parametrize("route", NATIVE_ROUTES, ids=lambda route: route.summary)
def test_each_route_needs_a_token_and_its_role_and_hides_other_projects(server, route):
    owner, reader, other = (server.user(name) for name in ("calor", "calor-reader", "calor-alt"))
    name = f"owned{NATIVE_ROUTES.index(route)}"
    is_of_resource = route.path.endswith(("/resource", "/observation"))
    id = owner.create(name, {"a": {"type": "OS::Heat::None"}} if is_of_resource else {}).rpartition("/")[2]
    if is_of_resource:
        owner.outcome(f"/stacks/{name}/{id}")
    bound = {"changes": {}, "removals": [], "refactorings": [], "policies": {}, "unfinished": []}
    approval = {"after": None, "bound": bound, "seen": [], "users": []}
    body = {"name": name, "request": None, "approval": approval, "template": {"name": "t", "content": template({})}}
    body |= {"action": "check", "after": id}

    def ask(user, project_id, **options):
        path = (route.prefix + route.path).format(tenant_id=project_id, stack_name=name, stack_id=id)
        path += "?address=a" * is_of_resource
        return user.http.request(route.method, server.url + path, json=route.body and body, **options)

    assert ask(owner, owner.project_id, headers={"X-Auth-Token": None}).status_code == 401
    assert ask(reader, owner.project_id).status_code == (200 if route.role is READER else 403)
    assert ask(other, owner.project_id).status_code == 403
    if route.path in ("/forms", "/choices"):  # tests/forms has their requests.
        return
    elsewhere = ask(other, other.project_id)
    assert elsewhere.status_code == (200 if route.path in ("/stacks", "/check", "/watch") else 404)
    assert id not in json.dumps(elsewhere.json())


def test_a_gateways_404_is_not_taken_for_a_missing_stack(calor, server, web):
    project_id = server.user("calor-alt").project_id
    body = b'{"type": "NotFound", "message": "No route"}'
    web.pages[f"/calor/v1/{project_id}/stacks/shop"] = (404, {"Content-Type": "application/json"}, body)

    assert "a gateway has lost it" in calor("show shop --server", web.url, expect=5).err
    assert web.seen


@pytest.mark.parametrize(
    ("own", "advice"), [("0.1.0", "Upgrade the command line."), ("99.0.0", "Upgrade the server")], ids=["old", "new"]
)
def test_a_command_line_of_another_release_is_told_which_side_to_upgrade(calor, server, monkeypatch, own, advice):
    monkeypatch.setitem(remote._HEADERS, "X-Calor-Version", own)

    said = calor("up mismatched -t t.yaml --remote", expect=4).err

    assert f"This command line is calor {own}, and the server is calor {__version__}. {advice}" in said
    monkeypatch.setitem(remote._HEADERS, "X-Calor-Version", f"{__version__.rpartition('.')[0]}.99")
    assert "mismatched" not in calor("list --remote").out


def test_a_command_line_from_before_the_version_check_is_refused(calor, server, monkeypatch):
    monkeypatch.delitem(remote._HEADERS, "X-Calor-Version")

    said = calor("up mismatched -t t.yaml --remote", expect=4).err

    assert f"is calor 0.3.0 or earlier, and the server is calor {__version__}. Upgrade the command line." in said


def test_a_server_from_before_the_version_check_is_refused(calor, server, web):
    project_id = server.user("calor-alt").project_id
    web.pages[f"/calor/v1/{project_id}/stacks"] = (200, {"Content-Type": "application/json"}, b'{"stacks": []}')

    assert "the server is calor 0.3.0 or earlier. Upgrade the server" in calor("list --server", web.url, expect=4).err
