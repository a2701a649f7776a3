"""An object that only its owner can see is not compared, and is never taken for gone."""

from types import SimpleNamespace

import pytest

from calor.changes.policy import HEAT
from calor.changes.request import Action, ChangeRequest
from calor.changes.running import carry_out
from calor.cloud.errors import CloudError, NotFound
from calor.engine.visibility import health_if_visible
from calor.plugin import Health
from calor.sandbox.accounts import PROJECT_IDS
from tests.internals import KEY_PAIRS, Control, Pipeline, installed, sandbox_cloud
from tests.world import hot, resource

KEY = hot({"key": resource("OS::Nova::KeyPair", name="theirs")})


def log_in(world, account):
    world.cloud = sandbox_cloud(world.sandbox, world.runtime, account)
    world.pipeline = Pipeline(world.installation, world.cloud, "test")


def check(stack):
    world = stack.world
    accepted = world.run(world.pipeline.submit(ChangeRequest(stack.name, Action("CHECK")), HEAT, None))
    return world.run(carry_out(world.installation, world.cloud, accepted, Control())).state


@pytest.mark.parametrize("is_noted", [True, False], ids=["with its owner noted", "from an earlier release"])
def test_another_users_key_pair_is_left_alone_by_reports_plans_checks_and_repairs(world, sandbox, is_noted):
    stack, store = world.up(KEY), world.installation.store
    if not is_noted:
        (record,) = store.load(stack.id).records.values()
        del record.notes.data["owner"]
        store.put(store.records, record)
    log_in(world, "reader")

    report = stack.drift()
    plan = stack.propose(None, existing=True, converge=True, drift="always").to_json()

    assert [report[key] for key in ("resources", "checked", "not_compared", "existence_only")] == [[], 0, ["key"], []]
    assert (plan["changes"], plan["drift"], plan["not_compared"], plan["has_changes"]) == ([], [], ["key"], False)
    assert check(stack) == "CHECK_COMPLETE"

    log_in(world, "demo")
    world.run(KEY_PAIRS.delete(world.cloud, "theirs"))
    assert [each["state"] for each in stack.drift()["resources"]] == ["gone"]
    assert check(stack) == "CHECK_FAILED"


def test_another_user_who_deletes_the_stack_is_told_that_the_key_pair_stays(world, sandbox):
    stack = world.up(KEY)
    log_in(world, "reader")

    stack.down()

    assert any("stays in Nova" in each.reason for each in world.installation.store.events_of(stack.id))


def test_what_an_administrator_made_for_others_is_not_compared_for_a_member(admin_world):
    world = admin_world
    if not world.sandbox:
        pytest.skip("needs the sandbox's accounts")
    stack = world.up(hot({"net": resource("OS::Neutron::Net", tenant_id=PROJECT_IDS["alt_demo"])}))
    admin, world.cloud = world.cloud, sandbox_cloud(world.sandbox, world.runtime)

    report = stack.drift()
    world.cloud = admin

    assert (report["resources"], report["not_compared"]) == ([], ["net"])


@pytest.mark.parametrize(("error", "health"), [(CloudError(403, "private"), None), (NotFound(404, ""), Health.GONE)])
def test_a_secret_that_barbican_refuses_to_show_is_not_taken_for_gone(world, sandbox, monkeypatch, error, health):
    async def refuse(*request, **options):  # The sandbox has no Barbican.
        raise error

    monkeypatch.setattr(world.cloud, "exchange", refuse)
    secret = SimpleNamespace(cloud=world.cloud, id="http://barbican.invalid/v1/secrets/one", props={})

    assert world.run(health_if_visible(installed()["OS::Barbican::Secret"], secret, None)) is health
