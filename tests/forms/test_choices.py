"""The cloud's objects of one kind, for a field to offer."""

import asyncio

import pytest

from calor.cloud import choices as listing
from tests.internals import NETWORKS, installed


def choices(page, kind, **options):
    found = page.call("GET", "/choices", kind=kind, **options)
    return {each["value"]: each["detail"] for each in found["choices"]}, found["is_complete"]


def networks(world, *names):
    return [world.run(NETWORKS.create(world.cloud, {"name": name}))["id"] for name in names]


def test_a_name_is_offered_only_where_it_means_one_object(page, world):
    _, _, twin, other, nameless, _ = networks(world, "web10", "Web2", "twin", "twin", "", "web1")
    [posing] = networks(world, twin)

    found, is_complete = choices(page, "neutron.network")

    assert [each for each in found if each.lower().startswith("web")] == ["web1", "Web2", "web10"]
    assert [found[each] for each in (twin, other, nameless, posing, "public")] == ["twin", "twin", "", twin, "external"]
    assert is_complete


def test_a_flavor_is_described_by_its_size(page):
    assert choices(page, "nova.flavor")[0]["m1.tiny"] == "1 vCPU, 512 MiB of memory, 1 GiB of disk"


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize("kind", sorted(installed().object_kinds))
def test_every_choice_of_every_kind_is_found_by_a_plan(page, world, kind):
    found, _ = choices(page, kind)

    assert found or not kind.endswith((".image", "nova.flavor", ".network", ".subnet", ".keypair", ".security_group"))
    for value in found:
        assert len(world.run(installed().look_up(world.cloud, kind, value)).ids) == 1


def test_pages_are_followed_and_a_list_that_is_cut_says_so(page, world, monkeypatch):
    ids = networks(world, *(f"n{number}" for number in range(7)))
    monkeypatch.setattr(listing, "_PAGE", 2)
    whole, is_complete = choices(page, "neutron.network")
    assert is_complete and {f"n{number}" for number in range(7)} <= whole.keys()

    monkeypatch.setattr(listing, "_MOST_SHOWN", 3)
    assert choices(page, "neutron.network") == (dict(list(whole.items())[:3]), False)

    monkeypatch.setattr(listing, "_MOST_READ", 5)
    assert not choices(page, "neutron.network")[0].keys() & whole.keys()
    assert choices(page, "neutron.network")[0].keys() & set(ids)


def test_a_service_that_hangs_gives_an_incomplete_list(page, monkeypatch):
    async def hang(*_, **__):
        await asyncio.sleep(3600)
        yield []

    monkeypatch.setattr(type(NETWORKS), "pages", hang)

    assert choices(page, "neutron.network") == ({}, False)


def test_an_unknown_kind_is_refused_with_a_hint(page):
    status, reply = page.send("GET", "/choices", kind="glance.images")

    assert (status, "`glance.image`" in reply["error"]["message"]) == (400, True)
