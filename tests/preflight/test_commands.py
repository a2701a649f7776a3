"""Looking ahead through the command, with its own state and through a server."""

import contextlib

import pytest

from calor.sandbox import Sandbox
from tests.preflight.plans import NET, group, server
from tests.world import hot, resource

VOLUME = resource("OS::Cinder::Volume", size=1)


@pytest.fixture(params=["local", pytest.param("server", marks=pytest.mark.slow)])
def where(request, calor, start, monkeypatch):
    """The flag that chooses it. Both keep their sandbox in the same file."""
    if request.param == "local":
        calor.write("empty.yaml", hot())
        calor("plan empty -t empty.yaml --sandbox")
        return "--sandbox"
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(start().clouds_file))
    monkeypatch.setenv("OS_CLOUD", "calor")
    return "--remote"


@pytest.fixture
def cloud(where, tmp_path):
    with contextlib.closing(Sandbox(tmp_path / "state" / "sandbox.db")) as sandbox:
        yield sandbox


@pytest.mark.slow
def test_up_stops_before_a_plan_that_cannot_fit_and_carries_out_one_that_just_does(calor, where, cloud):
    cloud.set_quota("demo", "volumes", 2)
    calor.write("three.yaml", hot({"disks": group(3, VOLUME)}))
    calor.write("two.yaml", hot({"disks": group(2, VOLUME)}))
    refused = calor("up shop -t three.yaml", where, expect=3)
    assert "error[over-quota]: The plan needs 3 more of Cinder's `volumes` quota, which has 2 of 2 free" in refused.err
    assert "--ignore over-quota" in refused.err
    assert cloud.inventory()["volumes"] == []

    assert (
        "Quota at the peak\n  block-storage  volumes  needs 2  2 of 2 free  fits\n"
        in calor("up shop -t two.yaml", where).out
    )
    [entry] = [
        each
        for each in calor("plan shop -t three.yaml --ignore over-quota -f json", where).json["quota"]
        if not each["fits"]
    ]
    assert entry.items() >= {"name": "volumes", "needed": 1, "free": 0, "limit": 2, "certain": True}.items()
    failed = calor("up shop -t three.yaml --ignore over-quota", where, expect=1)
    assert "does not fit" in failed.out
    assert "VolumeLimitExceeded" in failed.err


@pytest.mark.slow
def test_up_and_down_stop_before_touching_anything_that_another_stack_uses(calor, where, cloud):
    calor.write("base.yaml", hot(NET | {"disk": VOLUME}))
    calor.write("less.yaml", hot({"disk": VOLUME}))
    resources = calor("up base -t base.yaml -f json", where).json["stack"]["resources"]
    [network] = [each["physical_id"] for each in resources if each["address"] == "net"]
    calor.write("app.yaml", hot({"web": server(name="web\x1b[2J", networks=[{"network": network}])}))
    calor("up app -t app.yaml", where)

    for line in ("down base --yes", "up base -t less.yaml --yes"):
        refused = calor(line, where, expect=3).err
        assert "error[in-use]: `net` is to be deleted, but the cloud will not let it go while it is used by" in refused
        assert 'server "web\\x1b[2J"' in refused
        assert "which is `web` of stack app" in refused
    assert calor("show base -f json", where).json["status"] == "CREATE_COMPLETE"
    assert len(cloud.inventory()["volumes"]) == 1
    assert "warning[in-use]" in calor("down base --yes --force", where).err
    assert cloud.inventory()["volumes"] == []


def test_a_plan_without_changes_still_shows_what_a_group_remembers(calor, where):
    member = resource("OS::Heat::None")
    calor.write("less.yaml", hot({"web": group(2, member, removal_policies=[{"resource_list": ["0", "2"]}])}))
    calor.write("plain.yaml", hot({"web": group(2, member)}))
    calor("up shop -t less.yaml", where)
    calor("up shop -t plain.yaml", where)
    shown = calor("plan shop -t plain.yaml", where).out
    assert "Members that groups remember as removed\n  web  0, 2\n" in shown
    assert "removal_policies_mode: update" in shown
    assert "No changes." in shown
