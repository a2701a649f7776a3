"""A poll gives what was committed before it began, whichever way calor reads it."""

import asyncio
import json

import pytest

from calor.service.batching import Batcher
from calor.service.software import ProjectSoftware
from calor.store import guests as stored
from tests.api.guests.fake_guests import Playing, config, deployment, metadata_of, record_at
from tests.world import hot, resource

HIDDEN = {"word": {"type": "string", "hidden": True, "default": 'sé"same'}}


def template(text="echo <é> && true", count=2):
    given = {"word": {"get_param": "word"}}
    deployments = {
        f"d{number}": deployment(name=f"n{count - number}", signal_transport="NO_SIGNAL", input_values=given)
        for number in range(count)
    }
    server = resource("OS::Heat::DeployedServer") | {"metadata": given}
    return hot({"server": server, "config": config(text, inputs=[{"name": "word"}]), **deployments}, parameters=HIDDEN)


@pytest.fixture(params=["at once", "in batches"])
def poll(request, home, monkeypatch):
    """Polls as the server of a stack. Every poll goes to the same node."""
    monkeypatch.setattr(stored, "reads_at_once", lambda store: request.param == "at once")
    nodes = []

    async def poll(stack):
        nodes.append(Playing(stack).guests)
        guest = await nodes[0].claiming(record_at(stack, "server").id)
        return json.loads((await nodes[0].metadata(guest, "server"))[1])

    return poll


def test_each_change_is_in_the_next_poll(home, poll):
    stack = home.up(template())
    software = ProjectSoftware(home.installation, stack.stored().project_id)
    server_id = stack.physical_id("server")

    def deploy_from_another_stack():
        added = deployment(server_id, name="other", signal_transport="NO_SIGNAL")
        home.stack("other").up(hot({"config": config(), "added": added}))

    def deploy_through_the_api():
        made = software.create_config({"name": "api", "config": "true"}).for_members()
        software.create_deployment({"config_id": made["id"], "server_id": server_id})

    def store_a_lone_surrogate():
        """A template cannot hold one, but a plug-in's attribute can."""
        store, record = home.installation.store, record_at(stack, "d0")
        record.notes.data["deployment"]["config"]["config"] = "\ud800"
        store.put(store.records, record)

    changes = [
        (lambda: None, ["n1", "n2"]),
        (lambda: stack.up(template("#" * 300_000)), ["n1", "n2"]),
        (lambda: stack.up(template("echo again", count=1)), ["n1"]),
        (store_a_lone_surrogate, ["n1"]),
        (deploy_from_another_stack, ["n1", "other"]),
        (deploy_through_the_api, ["api", "n1", "other"]),
    ]
    for change, names in changes:
        change()
        polled = home.run(poll(stack))
        assert polled == metadata_of(stack, "server")
        assert [each["name"] for each in polled["deployments"]] == names


def test_a_poll_has_a_deployment_whose_server_is_a_hidden_value(home, poll):
    stack = home.up(template(count=0))
    assert home.run(poll(stack))["deployments"] == []

    hidden = {"server": {"type": "string", "hidden": True, "default": stack.physical_id("server")}}
    added = deployment({"get_param": "server"}, name="added", signal_transport="NO_SIGNAL")
    home.stack("other").up(hot({"config": config(), "added": added}, parameters=hidden))

    assert [each["name"] for each in home.run(poll(stack))["deployments"]] == ["added"]


def test_guests_that_poll_together_each_get_their_own_metadata(home, poll):
    stacks = [home.stack(f"s{number}").up(template(f"echo {number}")) for number in range(3)]

    async def together():
        return await asyncio.gather(*map(poll, stacks))

    assert home.run(together()) == [metadata_of(stack, "server") for stack in stacks]


def test_a_request_never_joins_a_read_that_has_begun(home):
    class Slow:
        async def blocking(self, work):
            found = work()
            await asyncio.sleep(1)
            return found

    row, reads = ["old"], []

    def read(keys):
        reads.append(keys)
        return dict.fromkeys(keys, row[0])

    async def story():
        batcher = Batcher(Slow(), read)
        first = asyncio.create_task(batcher.get("a"))
        await asyncio.sleep(0.5)
        row[0] = "new"
        return await asyncio.gather(first, batcher.get("a"), batcher.get("b"))

    assert home.run(story()) == ["old", "new", "new"]
    assert reads == [{"a"}, {"a", "b"}]
