from dataclasses import replace

from calor.model import Message
from tests.internals import Control, GuestUrls, Pipeline, StoreError
from tests.world import hot, resource


def test_an_operation_still_hears_messages_after_a_read_of_its_inbox_failed(world, sandbox, monkeypatch):
    world.pipeline = Pipeline(replace(world.installation, guest_urls=GuestUrls("http://calor.invalid")), world.cloud)
    store, control, stack = world.installation.store, Control(), world.stack()
    hooks = {"resource_registry": {"resources": {"it": {"hooks": "pre-create"}}}}
    proposal = stack.propose(hot({"it": resource("OS::Heat::None")}), environments=[hooks])
    applying = world.loop.create_task(world.apply(proposal, control))
    world.sleep(1)

    def away(*_, **__):
        monkeypatch.undo()
        raise StoreError("The state could not be read")

    id = proposal.stack.id
    cleared = Message(id="m", root_id=id, kind="hook", created_at=0, stack_id=id, name="it", details="pre-create")
    store.put(store.messages, cleared)
    monkeypatch.setattr(store, "where", away)
    control.mail.set()
    assert world.run(applying).state == "CREATE_COMPLETE"
