"""Temporary URLs on object stores that take only some keys or digests, or none."""

import pytest

from calor.sandbox import Profile
from tests.resources.swift.guests import at, swift  # noqa: F401
from tests.world import hot, ref, resource, under

# ruff: noqa: F811
HANDLE = hot({"handle": resource("OS::Heat::SwiftSignalHandle")}, outputs={"url": {"value": ref("handle")}})
POLLING = resource("OS::Heat::DeployedServer", software_config_transport="POLL_TEMP_URL")
ACCOUNT_KEY = "x-account-meta-temp-url-key"


@under("default", Profile(temp_url_digests=("sha1",)))
def test_the_account_gets_no_key_where_a_containers_key_works(world, swift):
    before = swift.head().get(ACCOUNT_KEY)  # A real account may have one already.

    assert at("PUT", world.up(HANDLE).outputs()["url"]).status_code == 201
    assert swift.head().get(ACCOUNT_KEY) == before


@under("rgw", Profile(object_store="rgw", object_versioning="by copy"))
def test_on_rgw_the_accounts_key_is_used_and_never_changed_or_shown(world, swift):
    world.run(world.cloud.exchange("object-store", "POST", "", headers={ACCOUNT_KEY: "their own key"}))

    stack = world.up(HANDLE)

    assert at("PUT", stack.outputs()["url"]).status_code == 201
    assert swift.head()[ACCOUNT_KEY] == "their own key"
    assert "their own key" not in str([stack.show(), world.installation.store.events_of(stack.id)])


@under("rgw")
@pytest.mark.parametrize("fault", ["error", "throttle", "timeout"])
def test_a_failure_of_the_object_store_is_not_taken_for_a_refused_url(world, swift, fault):
    for _ in range(2):
        world.sandbox.faults.once("HEAD", "/probe$", fault)

    assert at("PUT", world.up(HANDLE).outputs()["url"]).status_code == 201


@under(Profile(temp_url_digests=()))
@pytest.mark.parametrize("place", [{}, {"container": "shared"}])
def test_a_store_without_temporary_urls_fails_at_once_and_says_why(world, swift, place):
    server = resource(POLLING["type"], **POLLING["properties"], deployment_swift_data=place)

    stack = world.up(hot({"server": server}), expect="CREATE_FAILED")

    assert "refuses temporary URLs" in stack.reason
    stack.down()
    assert world.added_objects() == []


@under(Profile(object_store="rgw", object_versioning="none"))
def test_a_store_without_versions_takes_no_handle_but_still_serves_metadata(world, swift):
    stack = world.up(HANDLE, expect="CREATE_FAILED")
    assert "rgw_swift_versioning_enabled" in stack.reason

    stack.up(hot({"server": POLLING})).down()
    assert world.added_objects() == []
