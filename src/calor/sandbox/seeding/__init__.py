"""Adding a team's own images, flavors, networks and so on to a sandbox that may already hold stacks."""

from calor.sandbox import image, network, volume
from calor.sandbox.accounts import ACCOUNTS, PROJECT_IDS
from calor.sandbox.compute import flavors, keypairs
from calor.sandbox.seed_outcomes import Mistake, Seeded, SeedError
from calor.sandbox.seeding import networks, routers
from calor.sandbox.seeding.seeder import Entry, Refusal, Seeder, derived_id, entries_of
from calor.sandbox.seeds import FLAVORS, PUBLIC_KEY
from calor.sandbox.store import Json
from calor.sandbox.world import World

__all__ = ["Mistake", "SeedError", "Seeded", "apply"]

_IMAGE = {"min_disk": 0, "min_ram": 0, "hidden": False}
_FLAVOR = {"vcpus": 1, "ram": 1024, "disk": 0, "swap": 0, "ephemeral": 0}
_BUILT_IN_FLAVORS = {str(number): each[0] for number, each in enumerate(FLAVORS, 1)}


def apply(world: World, seed: Json) -> Seeded:
    """The caller's transaction must undo the work if this raises `SeedError`."""
    seeder, user_id = Seeder(world), ACCOUNTS["demo"].user_id
    seeder.place("images", entries_of(seed, "images"), _put_image)
    seeder.place("flavors", entries_of(seed, "flavors"), _put_flavor)
    seeder.place("volume_types", entries_of(seed, "volume_types"), _put_volume_type)
    _keep_volumes_types(seeder)
    keys = [(path, {**each, "id": f"{user_id}/{each['name']}"}) for path, each in entries_of(seed, "key_pairs")]
    seeder.place("keypairs", keys, _put_key_pair)
    seeder.place("security_groups", entries_of(seed, "security_groups"), _put_security_group)
    networks.place(seeder, entries_of(seed, "networks"))
    routers.place(seeder, entries_of(seed, "routers"))
    general: list[str] = seed.get("availability_zones", [])
    for service in ("compute", "volume", "network"):
        known = world.zones(service)
        names: list[str] = seed.get(f"{service}_zones", general)
        if new := [name for name in dict.fromkeys(names) if name not in known]:
            world.store.put("zones", {"id": service, "names": known + new})
            seeder.added += len(new)
    return Seeded(seeder.added, seeder.changed)


def _put_image(seeder: Seeder, entry: Entry) -> None:
    wanted = {"name": entry.name, **entry.stated(_IMAGE)}
    wanted["os_hidden"] = wanted.pop("hidden")
    if entry.old:
        seeder.store.put("images", entry.old | wanted)
    else:
        image.add_image(seeder.world, entry.name, PROJECT_IDS["admin"], wanted | {"visibility": "public"}, entry.id)


def _put_flavor(seeder: Seeder, entry: Entry) -> None:
    old = entry.old
    # Many clouds number their flavors from 1. A built-in flavor gives up its id then, and keeps its name.
    is_displaced = old and old["name"] == _BUILT_IN_FLAVORS.get(entry.id) and old["name"] not in entry.names
    if old and is_displaced and "_superseded" not in old:
        seeder.store.put("flavors", old | {"id": derived_id("flavors", old["name"]), "_seeded": True})
    flavors.add_flavor(seeder.world, entry.id, entry.name, **entry.stated(_FLAVOR))


def _put_volume_type(seeder: Seeder, entry: Entry) -> None:
    old = entry.old
    if old and old["name"] != entry.name:
        # A volume refers to its type by name.
        users = (each for each in seeder.store.all("volumes") if each["volume_type"] == old["name"])
        if old["name"] == "__DEFAULT__" or any(users):
            raise Refusal(f'The volume type with this id is "{old["name"]}", and volumes need it to keep that name')
    specs = {"multiattach": "<is> True"} if entry.fields.get("multiattach") else {}
    volume.add_type(seeder.world, entry.name, old["description"] if old else None, specs, entry.id)


def _keep_volumes_types(seeder: Seeder) -> None:
    """A volume shows its type's name. Make it show the id once that name means another type."""
    for record in seeder.store.all("volumes"):
        if id_ := seeder.superseded.get(("volume_types", record["volume_type"])):
            seeder.store.put("volumes", record | {"volume_type": id_})


def _put_key_pair(seeder: Seeder, entry: Entry) -> None:
    if not entry.old:
        fingerprint = keypairs.ssh_fingerprint(PUBLIC_KEY)
        keypairs.add_keypair(seeder.world, ACCOUNTS["demo"].user_id, entry.name, "ssh", PUBLIC_KEY, fingerprint)


def _put_security_group(seeder: Seeder, entry: Entry) -> None:
    if not entry.old:
        network.SECURITY_GROUPS.create(seeder.call, {"name": entry.name}, id_=entry.id)
    elif entry.old["name"] != entry.name:
        network.SECURITY_GROUPS.update(seeder.call, entry.old, {"name": entry.name})
