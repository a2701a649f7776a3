"""`--replace`, `--only` and `calor:delete_first` together with policies and `--allow`, on a shared state."""

import pytest

from tests.day_two.support import DELETE_FIRST, attachment
from tests.review.support import HTTPS, NO_SSH, POLICIES, SSH, firewall, needs_opa
from tests.safety.templates import DISK, server
from tests.world import hot, resource

pytestmark = [pytest.mark.slow, needs_opa]
KEEP_VOLUMES = f"--policy {POLICIES}/keep_volumes.rego"


def ids(ran):
    return {each["address"]: each["physical_id"] for each in ran.json["stack"]["resources"]}


def test_a_replacement_that_deletes_first_needs_the_policies_and_allow(team):
    template = hot({"web": server() | DELETE_FIRST, "data": DISK, "plug": attachment()})
    before = ids(team.up(template, flags="-f json"))

    assert "must not destroy" in team(f"up s --existing --replace data --yes {KEEP_VOLUMES}", expect=3).err
    team(f"plan s --existing --replace web --only web --only plug --out p.json {KEEP_VOLUMES}")
    team("up s --existing --replace web --allow interrupting", expect=4)
    after = ids(team(f"up s --plan p.json --allow destroys-data -f json {KEEP_VOLUMES}"))

    assert (after["data"], after["web"] != before["web"]) == (before["data"], True)
    assert [each["id"] for each in team.sandbox.inventory()["servers"]] == [after["web"]]
    team("up s --plan p.json --yes", expect=4)
    team("plan s --existing --exit-code")


def test_policies_and_allow_judge_what_only_reaches(team):
    def template(name, *rules, **more):
        return hot({"net": resource("OS::Neutron::Net", name=name), "wall": firewall(*rules), **more})

    team.up(template("one", HTTPS, data=DISK))
    team.shell.write("t.yaml", template("two", HTTPS, SSH))
    checked = f"--policy {NO_SSH} {KEEP_VOLUMES}"

    team(f"up s -t t.yaml --only net --allow harmless {checked}")

    assert (team.names("networks"), len(team.sandbox.inventory()["volumes"])) == (["two"], 1)
    assert "`wall`" in team(f"up s --existing --only wall --yes {checked}", expect=3).err
    assert "`data`" in team(f"up s --existing --only data --yes {checked}", expect=3).err
    team("up s --existing --only data --allow interrupting", expect=4)
    left = team("plan s --existing -f json").json["changes"]
    assert {each["address"]: each["action"] for each in left} == {"wall": "update", "data": "delete"}
