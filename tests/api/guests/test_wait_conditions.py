import json

import pytest

from tests.api.guests.fake_guests import Playing, metadata_of, server, signalling, waiting
from tests.internals import Control, GuestUrls, StopReason, run_stack
from tests.world import attr, hot, ref, resource

DATA = {"data": {"value": attr("wait", "data")}}
READER = {"type": "OS::Heat::TestResource", "metadata": {"heard": attr("wait", "data")}}


def test_a_condition_counts_each_id_once_and_passes_the_data_on(home):
    stack = home.stack()
    guest = signalling(stack, {"id": "a", "data": 1}, {"id": "a", "data": 2}, None)

    stack.up(hot(waiting(count=2) | {"reader": READER}, outputs=DATA), control=guest)

    assert json.loads(stack.outputs()["data"]) == {"a": 2, "2": None}
    assert metadata_of(stack, "reader") == {"heard": stack.outputs()["data"]}


def test_a_signal_without_an_id_never_overwrites_one_that_chose_that_number(home):
    stack = home.stack()
    stack.up(hot(waiting(count=2), outputs=DATA), control=signalling(stack, {"id": 2, "data": "mine"}, {}))

    assert json.loads(stack.outputs()["data"]) == {"2": "mine", "3": None}


def test_a_failure_fails_the_stack_with_its_reason_and_the_next_attempt_waits_anew(home):
    stack, template = home.stack(), hot(waiting())

    stack.up(template, control=signalling(stack, {"status": "FAILURE", "reason": "no disk"}), expect="CREATE_FAILED")
    assert "no disk" in stack.reason

    guest = signalling(stack, {})
    stack.up(template, control=guest)
    assert "wait" in guest.waits


def test_signals_survive_an_update_that_raises_the_count(home):
    stack = home.stack()
    stack.up(hot(waiting(), outputs=DATA), control=signalling(stack, {"id": "a"}))

    stack.up(hot(waiting(count=2), outputs=DATA), control=signalling(stack, {"id": "b"}))
    stack.up(hot(waiting(count=2, timeout=5), outputs=DATA))

    assert json.loads(stack.outputs()["data"]).keys() == {"a", "b"}


@pytest.mark.parametrize("polls", [False, True])
def test_a_wait_and_its_timeout_say_what_is_missing_and_whether_the_guest_polled(home, polls):
    web = server(user_data_format="SOFTWARE_CONFIG", user_data=attr("handle", "curl_cli"))
    stack = home.stack()

    async def act(guest, address):
        await guest.signal("handle", {"reason": "half"})
        if polls:
            await guest.poll("web")

    guest, resources = Playing(stack, act), waiting(count=2, timeout=60) | {"web": web}
    resources["wait"]["depends_on"] = "web"
    stack.up(hot(resources), control=guest, expect="CREATE_FAILED")

    assert guest.waits["wait"].startswith("1 of 2 signals to `handle` from `web`")
    assert guest.waits["wait"].endswith(" UTC")
    assert "1 of 2 received - half" in stack.reason
    assert ("`web` (first polled at" if polls else "`web` (has never polled)") in stack.reason


def test_a_late_signal_reaches_metadata_even_if_its_owner_stops_just_after_taking_it(home):
    stack = home.stack()
    stack.up(hot(waiting() | {"reader": READER}, outputs=DATA), control=signalling(stack, {"id": "a"}))
    home.run(Playing(stack).signal("handle", {"id": "late"}))

    class Dying(Control):
        def taken(self, message_ids):
            raise ConnectionError

    with pytest.raises(ConnectionError):
        home.run(run_stack(home.installation, home.cloud, stack.id, Dying()))
    assert "late" in metadata_of(stack, "handle")
    home.run(run_stack(home.installation, home.cloud, stack.id, Control()))

    assert "late" in metadata_of(stack, "reader")["heard"]
    assert "late" in stack.outputs()["data"]
    assert not home.installation.store.has_work(stack.id)


def test_an_interrupted_wait_takes_the_signal_that_came_meanwhile(home):
    stack = home.stack()

    async def cancel(guest, address):
        guest.stop(StopReason.CANCEL)

    stack.up(hot(waiting()), control=Playing(stack, cancel), expect="CREATE_FAILED")
    home.run(Playing(stack).signal("handle"))

    guest = Playing(stack)
    stack.up(hot(waiting()), control=guest)
    assert not guest.waits


def test_an_update_handle_makes_its_condition_wait_on_every_update(home):
    resources = waiting() | {"handle": resource("OS::Heat::UpdateWaitConditionHandle")}
    body, stack = {"Status": "SUCCESS", "Reason": "", "UniqueId": "1", "Data": ""}, home.stack()
    stack.up(hot(resources), control=signalling(stack, body))

    guest = signalling(stack, body)
    stack.up(hot(resources), control=guest)

    assert "wait" in guest.waits


def test_a_signed_url_is_masked_in_plans_and_kept_out_of_ids(home):
    def template(prefix):
        value = resource("OS::Heat::Value", value={"list_join": ["", [prefix, ref("handle")]]})
        return hot({"handle": resource("AWS::CloudFormation::WaitConditionHandle"), "value": value})

    stack = home.up(template("a"))

    assert "Signature" not in json.dumps([stack.plan(template("b")), stack.show()])


def test_what_is_not_a_handle_is_refused_before_anything_is_made(home):
    (error,) = home.stack().errors(hot(waiting() | {"handle": resource("OS::Heat::TestResource")}))

    assert "`handle` is not a valid wait condition handle" in error


def test_a_transport_that_calor_lacks_is_refused_by_name(home):
    assert "ZAQAR_SIGNAL" in home.stack().errors(hot(waiting(signal_transport="ZAQAR_SIGNAL")))[0]


def test_a_template_that_needs_a_listener_is_told_so(world, reached):
    assert "--listen" in world.stack().propose(hot(waiting())).plan.errors[0].to_json()["hint"]
    world.up(hot(waiting(count=2, signal_transport="NO_SIGNAL")))

    reached(guest_urls=GuestUrls("http://calor.test", outlasts_operations=False))
    assert not world.stack().errors(hot(waiting()))


def test_where_no_guest_runs_calor_answers_and_says_so(reached):
    stack = reached(is_unattended=True).up(hot(waiting(count=2), outputs=DATA))

    assert json.loads(stack.outputs()["data"]) == {"1": None, "2": None}
    assert any("in its place" in event.reason for event in stack.world.installation.store.events_of(stack.id))
