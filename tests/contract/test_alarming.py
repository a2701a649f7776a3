import pytest

from tests.contract.client import NOWHERE

pytestmark = pytest.mark.real_service


@pytest.fixture
def aodh(demo):
    return demo.service("alarming", "/v2")


def definition(name, **fields):
    """It is switched off, so that a real Aodh never evaluates it."""
    return {"name": name, "type": "event", "event_rule": {"event_type": "none"}, "enabled": False, **fields}


def make(aodh, name, **fields):
    reply = aodh.post("/alarms", definition(name, **fields))
    if reply.status == 201:
        aodh.discard_later(f"/alarms/{reply['alarm_id']}")
    return reply


def test_an_alarm_has_defaults_and_is_found_by_name_in_its_own_project(aodh, stranger, unique):
    alarm = make(aodh, unique).body
    make(aodh, f"{unique}-other")
    query = f"/alarms?q.field=name&q.op=eq&q.type=string&q.value={unique}"

    defaults = {"state": "insufficient data", "severity": "low", "repeat_actions": False, "alarm_actions": []}
    assert {name: alarm[name] for name in defaults} == defaults
    assert [each["alarm_id"] for each in aodh.get(query).body] == [alarm["alarm_id"]]
    assert stranger.service("alarming", "/v2").get(query).body == []
    assert stranger.service("alarming", "/v2").get(f"/alarms/{alarm['alarm_id']}").status == 404


def test_an_update_states_the_whole_alarm_and_the_state_can_be_set_alone(aodh, unique):
    path = f"/alarms/{make(aodh, unique, severity='critical')['alarm_id']}"

    assert aodh.put(f"{path}/state", "alarm").body == aodh.get(f"{path}/state").body == "alarm"
    assert aodh.get(path)["state_reason"] == "Manually set via API"
    assert aodh.put(f"{path}/state", "worried").status == 400

    changed = aodh.put(path, definition(unique))
    assert (changed["severity"], changed["state"]) == ("low", "insufficient data")
    assert (aodh.delete(path).status, aodh.delete(path).status) == (204, 404)


def test_an_alarm_needs_its_rule_and_actions_that_aodh_knows(aodh, unique):
    def fault(reply):
        return reply.status, reply.body["error_message"]["faultstring"]

    assert fault(make(aodh, unique, event_rule=None)) == (400, "event_rule must be set for event type alarm")
    assert fault(make(aodh, unique, alarm_actions=["smoke://"])) == (400, "Unsupported action smoke://")
    assert fault(aodh.get(f"/alarms/{NOWHERE}")) == (404, f"Alarm {NOWHERE} not found")
