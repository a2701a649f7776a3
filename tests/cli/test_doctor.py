"""`calor doctor`."""

import json
from contextlib import closing

import pytest

from calor.resources.catalog import installed
from calor.service.doctor import examine
from tests.cli.served import ServedSandbox
from tests.cli.test_clouds import auth, configure
from tests.cloud.front import answer, edited, put_in_front
from tests.world import hot, resource


def states(report):
    return {each["type"]: each["state"] for each in report["services"]}


def test_it_describes_the_sandbox_in_text_and_in_json(calor):
    text, report = calor("doctor --sandbox").out, calor("doctor --sandbox --json").json

    assert report == calor("-f json doctor --sandbox").json
    assert (report["usable"], report["login"]["roles"], report["trusts"]["works"]) == (True, ["member", "reader"], True)
    assert {"compute": "ok", "dns": "missing"}.items() <= states(report).items()
    assert {"type": "OS::Designate::Zone", "reason": "the cloud has no dns service"} in report["unavailable_types"]
    assert "router" in report["extensions"]
    for words in ("Logged in as demo", "Nova", "OS::Designate::Zone", "Trusts: yes", "calor can use this cloud."):
        assert words in text


def test_the_oldest_release_is_usable(calor):
    report = calor("doctor --sandbox-profile train --json").json
    checked = [each for each in report["services"] if each["oldest_version"]]
    assert (
        [each["version"] for each in checked]
        == [each["oldest_version"] for each in checked]
        == ["2.79", "3.59", "2.13"]
    )


@pytest.mark.slow
def test_what_it_calls_unavailable_is_what_a_plan_refuses(calor):
    report = calor("doctor --sandbox-profile minimal --json").json
    named = {(each["type"], each["property"]) for each in report["unavailable_properties"]}

    assert report["temporary_urls"]["works"] is False
    assert ("OS::Neutron::Net", "dns_domain") in named
    assert "OS::Neutron::QoSPolicy" in {each["type"] for each in report["unavailable_types"]}
    calor.write("t.yaml", hot({"net": resource("OS::Neutron::Net", dns_domain="example.org.")}))
    assert "dns_domain" in calor("plan s -t t.yaml --sandbox-profile minimal", expect=3).err


@pytest.mark.slow
def test_an_old_cloud_and_a_wrong_password_exit_with_5_and_nothing_is_changed_or_stored(calor):
    with closing(ServedSandbox()) as server:
        configure(calor, old={"auth": auth(server.url)}, wrong={"auth": auth(server.url) | {"password": "hunter2"}})
        old = json.dumps({"version": {"id": "v2.1", "version": "2.60"}}).encode()
        server.rewrite = lambda path, body: old if path == "/compute/v2.1/" else body

        text = calor("doctor --os-cloud old", expect=5).out
        error = calor("doctor --os-cloud wrong --json", expect=5).json["error"]

        assert "problem: calor supports OpenStack Train and later: it needs version 2.79 of Nova's API" in text
        assert "OS::Nova::Server" in text
        assert error["message"].startswith("Could not log in")
        assert server.sandbox.requests.writes == 0
        assert not (calor.folder / "state").exists()


def test_a_server_is_no_cloud_to_examine(calor):
    assert "own login" in calor("doctor --remote", expect=2).err
    assert calor("doctor --json --nonsense", expect=2).json["error"]["code"] == "usage"


@pytest.mark.parametrize(
    ("prefix", "status", "service", "state", "is_usable"),
    [
        ("/volume", 503, "block-storage", "unreachable", False),
        ("/load-balancer", 403, "load-balancer", "forbidden", True),
        ("/alarming", 502, "alarming", "unreachable", True),
    ],
)
@pytest.mark.slow
def test_a_listed_service_that_does_not_work_is_named(world, prefix, status, service, state, is_usable):
    put_in_front(world).before = lambda method, path: answer(status, {}) if path.startswith(prefix) else None

    report = world.run(examine(world.cloud, installed()))

    assert (states(report)[service], report["usable"]) == (state, is_usable)
    assert any(f"HTTP {status}" in each["reason"] for each in report["unavailable_types"])


@pytest.mark.parametrize(
    ("change", "trusts", "is_usable"),
    [
        ({"application_credential": {"restricted": True}}, False, True),
        ({"user": {"id": "u", "name": "u", "OS-FEDERATION": {}}}, None, True),
        ({"roles": [{"id": "1", "name": "reader"}]}, True, False),
    ],
)
def test_the_kind_of_login_decides_what_works(world, change, trusts, is_usable):
    def after(method, path, reply):
        is_described = (method, path) == ("GET", "/identity/v3/auth/tokens")
        return edited(reply, lambda body: body["token"].update(change)) if is_described else reply

    put_in_front(world).after = after

    report = world.run(examine(world.cloud, installed()))

    assert (report["trusts"]["works"], report["usable"]) == (trusts, is_usable)
