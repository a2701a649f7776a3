"""A stack whose object is gone does not delete another stack's object of the same name."""

import pytest

from tests.world import hot, resource


def key(**properties):
    return resource("OS::Nova::KeyPair", **{"name": "key"} | properties)


def keys(calor):
    return [each["keypair"]["name"] for each in calor.world.call("compute", "GET", "/os-keypairs")["keypairs"]]


def delete_by_hand(calor):
    calor.world.call("compute", "DELETE", "/os-keypairs/key")


@pytest.mark.parametrize("hidden", [False, True])
def test_a_key_pair_that_another_stack_made_again_stays(calor, door, hidden):
    door.up(hot({"it": key()}))
    public = calor.world.call("compute", "GET", "/os-keypairs/key")["keypair"]["public_key"]
    delete_by_hand(calor)
    parameters = {"name": {"type": "string", "default": "key", "hidden": hidden}}
    assert door.up(
        hot({"it": key(name={"get_param": "name"}, public_key=public)}, parameters=parameters), "new"
    ).is_done

    assert door.down().is_done and "key" in keys(calor)
    assert door.down("new").is_done and "key" not in keys(calor)


def test_a_record_of_an_earlier_key_pair_does_not_keep_the_present_one(calor, door):
    door.up(hot({"it": key()}))
    delete_by_hand(calor)
    assert door.up(hot({"it": key()}), "new").is_done

    assert door.down("new").is_done and "key" not in keys(calor)
