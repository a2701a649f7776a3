"""Signals that were acknowledged are counted once, whatever the server is doing."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from tests.api.guests.fake_guests import waiting
from tests.api.guests.served import Served, metadata, status
from tests.api.served import until
from tests.world import attr, hot, resource

pytestmark = pytest.mark.slow

SIGNALS = 200


def template(count):
    reader = {"type": "OS::Heat::TestResource", "metadata": {"heard": attr("wait", "data")}}
    resources = waiting(count) | {"reader": reader} if count else {"handle": resource("OS::Heat::WaitConditionHandle")}
    return hot(resources, outputs={name: {"value": attr("handle", name)} for name in ("token", "endpoint")})


def send(handle, number):
    """It has no id, so one that was taken twice would be there twice."""
    try:
        reply = requests.post(handle["endpoint"], json={"data": number}, headers={"X-Auth-Token": handle["token"]})
    except requests.RequestException:
        return None
    assert reply.status_code == 200, reply.text
    return number


def heard(api, path):
    return sorted(json.loads(metadata(api, path, "reader")["heard"]).values())


def test_signals_sent_at_once_while_one_update_overtakes_another(api):
    path = api.create(template(0))
    handle = api.outputs(path)
    api.call("PUT", path, {"template": template(SIGNALS + 1)})

    with ThreadPoolExecutor(SIGNALS) as pool:
        sent = [pool.submit(send, handle, number) for number in range(SIGNALS)]
        api.call("PUT", path, {"template": template(SIGNALS)})
    api.wait(path, "UPDATE_COMPLETE")

    assert heard(api, path) == [each.result() for each in sent] == list(range(SIGNALS))
    events = api.get(f"{path}/resources/handle/events")["events"]
    assert sum(each["resource_status"] == "SIGNAL_COMPLETE" for each in events) == SIGNALS


def test_signals_sent_at_once_while_the_server_is_killed_during_an_update(tmp_path):
    with Served(tmp_path) as served:
        path = served.api.create(template(0))
        handle = served.api.outputs(path)
        served.api.call("PUT", path, {"template": template(SIGNALS + 1)})
        with ThreadPoolExecutor(SIGNALS // 4) as pool:
            sent = [pool.submit(send, handle, number) for number in range(SIGNALS)]
            sent[SIGNALS // 3].result()
            served.kill()
        served.start()
        api, acknowledged = served.api, {each.result() for each in sent} - {None}

        def received():
            return [each["data"] for each in metadata(api, path, "handle").values()]

        # Signals are taken in order, so all that were stored are in once this one is.
        send(handle, -1)
        until(lambda: -1 in received())
        assert acknowledged <= set(received())
        assert status(api, path, "wait") != "CREATE_COMPLETE" or len(received()) == SIGNALS + 1
        for number in set(range(SIGNALS)) - set(received()):
            send(handle, number)
        api.wait(path, "UPDATE_COMPLETE")

        assert heard(api, path) == list(range(-1, SIGNALS))
