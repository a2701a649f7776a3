"""`--sandbox-profile`."""

import pytest

from tests.world import hot, resource


def test_the_sandbox_keeps_its_profile_for_later_commands(calor):
    calor.write("box.yaml", hot({"box": resource("OS::Swift::Container")}))

    calor("list --sandbox-profile minimal")
    refused = calor("up box --sandbox --yes -t box.yaml", expect=3)

    assert "needs the object-store service" in refused.out + refused.err
    calor("up box --sandbox-profile rgw,ovn --yes -t box.yaml")


def test_a_wrong_profile_is_a_mistake_of_the_command_line(calor):
    assert "no profile 'queens'" in calor("list --sandbox-profile queens", expect=2).err
    assert "different clouds" in calor("list --sandbox-profile train --os-cloud mine", expect=2).err


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["default", "rgw,train,gateway"])
def test_doctor_finds_the_object_stores_temporary_urls(calor, profile):
    report = calor(f"doctor --sandbox-profile {profile} --json").json

    assert (report["usable"], report["temporary_urls"]["works"]) == (True, True)
