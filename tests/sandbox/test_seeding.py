"""Random seeds, one after another, with few names and ids so that they collide."""

import json
import random
from collections import Counter
from contextlib import closing

import pytest

from calor.sandbox import ACCOUNTS
from calor.service.seeding import seed_from_file
from calor.template.diagnostics import TemplateError
from tests.contract.client import Imitation, User

NAMES = {
    "images": ["cirros", "a", "b"],
    "flavors": ["m1.tiny", "m1.small", "c"],
    "volume_types": ["__DEFAULT__", "ssd"],
    "security_groups": ["default", "web"],
    "networks": ["public", "private", "lan"],
    "subnets": ["public-subnet", "private-subnet", "s"],
    "routers": ["router1", "r"],
}
LISTS = {
    "images": ("glance", "/images"),
    "flavors": ("nova", "/flavors"),
    "volume_types": ("cinder", "/types"),
    **{kind: ("neutron", "/" + kind.replace("_", "-")) for kind in ("security_groups", "networks", "routers")},
}


def entries(chance, kind, known):
    others = {ACCOUNTS[name].project_id for name in ("admin", "alt_demo", "service")} if "groups" in kind else ()
    ids = [each["id"] for each in known[kind] if each.get("project_id") not in others]
    ids += [f"aaaaaaaa-0000-4000-8000-{number:012}" for number in range(3)]
    found = [{"name": name} for name in chance.sample(NAMES[kind], chance.randint(0, 2))]
    for entry in found:
        possible = {"id": chance.choice(ids)}
        if kind == "networks":
            possible |= {"external": entry["name"] == "public", "shared": True}
            possible["subnets"] = entries(chance, "subnets", known)
        elif kind == "subnets":
            possible |= {"cidr": f"10.{chance.randrange(9)}.0.0/24", "enable_dhcp": False, "gateway_ip": None}
        elif kind == "routers":
            possible |= {"gateway": "public", "subnets": ["private-subnet"]}
        entry |= {key: value for key, value in possible.items() if chance.random() < 0.5}
    return found


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize("number", range(30))
def test_a_seed_is_loaded_whole_or_not_at_all_and_leaves_each_of_its_names_with_one_meaning(tmp_path, number):
    chance, path, loaded = random.Random(number), tmp_path / "seed.json", 0
    cloud = Imitation(seed=number, profile=["default", "ovn", "dvr"][number % 3])
    with closing(cloud.sandbox) as sandbox:
        demo = User(cloud, "demo")
        for _ in range(15):
            before = sandbox.inventory()
            seed = {kind: entries(chance, kind, before) for kind in LISTS}
            path.write_text(json.dumps(seed))
            try:
                seed_from_file(sandbox, path)
            except TemplateError:
                assert sandbox.inventory() == before
                continue
            loaded, after = loaded + 1, sandbox.inventory()
            assert seed_from_file(sandbox, path) == (0, 0)
            assert sandbox.inventory() == after
            for kind, (service, url) in LISTS.items():
                listed = getattr(demo, service).get(url)[kind]
                names, ids = Counter(each["name"] for each in listed), {each["id"] for each in listed}
                assert [each for each in seed[kind] if names[each["name"]] != 1] == []
                assert {each["id"] for each in seed[kind] if "id" in each} <= ids
    assert loaded
