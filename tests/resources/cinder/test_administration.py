"""Volume types, their encryption and their quality of service."""

from calor.cloud.collection import Collection
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.internals import installed
from tests.resources.admin import named_after, on_a_real_cloud, projects  # noqa: F401
from tests.world import hot, ref, resource

TYPES = Collection("block-storage", "/types", "volume_type", "volume_types")
QOS = Collection("block-storage", "/qos-specs", "qos_specs", "qos_specs")


def of(kind, **properties):
    return resource(f"OS::Cinder::{kind}", **properties)


def types(stack):
    return named_after(stack, TYPES, is_public="None")


def encryption(world, id):
    found = world.call("block-storage", "GET", f"/types/{id}/encryption")
    return found and (found["provider"], found["cipher"], found["key_size"], found["control_location"])


@on_a_real_cloud
def test_a_volume_type_is_made_edited_replaced_and_deleted_through_crashes(admin_world, projects):  # noqa: F811
    world, stack, (one, two) = admin_world, admin_world.stack(), projects

    def kind(label, key="kind", **properties):
        return hot({key: of("VolumeType", name=f"{stack.name}-{label}", **properties)})

    def access(id):
        listed = world.call("block-storage", "GET", f"/types/{id}/os-volume-type-access")["volume_type_access"]
        return [each["project_id"] for each in listed]

    def shown():
        return {
            name: (each["id"], each["is_public"], each["description"], each["extra_specs"])
            for name, each in types(stack).items()
        }

    up_through_crashes(
        stack, kind("one", is_public=False, projects=[one["name"]], description="first", metadata={"a": 1, "b:c": "x"})
    )
    id = stack.physical_id("kind")
    assert (shown(), access(id)) == ({"one": (id, False, "first", {"a": "1", "b:c": "x"})}, [one["id"]])
    assert world.run(installed().look_up(world.cloud, "cinder.vtype", f"{stack.name}-one")).ids == (id,)

    up_through_crashes(stack, kind("two", metadata={"a": "2"}))
    assert shown() == {"two": (id, True, "", {"a": "2"})}

    stack.up(kind("two", is_public=False, projects=[two["id"]]))
    assert (shown(), access(id)) == ({"two": (id, False, "", {})}, [two["id"]])

    up_through_crashes(stack, kind("two", "renamed", is_public=False))
    assert shown() == {"two": (stack.physical_id("renamed"), False, "", {})}
    assert stack.physical_id("renamed") != id

    down_through_crashes(stack)
    crash_then_down(world.stack(), kind("lost", is_public=False), "POST .*/types$")
    assert shown() == {}


@on_a_real_cloud
def test_encryption_and_qos_are_set_edited_moved_and_removed_through_crashes(admin_world):
    world, stack, base = admin_world, admin_world.stack(), admin_world.stack()
    base.up(hot({key: of("VolumeType", name=f"{base.name}-{key}", is_public=False) for key in "ab"}))
    a, b = base.physical_id("a"), base.physical_id("b")

    def settings(label, specs, limited, encrypted, **cipher):
        return hot(
            {
                "qos": of("QoSSpecs", name=f"{stack.name}-{label}", specs=specs),
                "limited": of("QoSAssociation", qos_specs=ref("qos"), volume_types=limited),
                "encrypted": of("EncryptedVolumeType", volume_type=encrypted, provider="luks", **cipher),
            }
        )

    def shown():
        specs = {name: (each["consumer"], each["specs"]) for name, each in named_after(stack, QOS).items()}
        return specs, [(world.get(TYPES, id)["qos_specs_id"], encryption(world, id)) for id in (a, b)]

    first = {"consumer": "front-end", "read_iops_sec": 10, "write_iops_sec": "20"}
    up_through_crashes(stack, settings("one", first, [f"{base.name}-a"], a, cipher="aes-xts-plain64", key_size=512))
    qos = stack.physical_id("qos")
    assert stack.physical_id("encrypted") == a
    assert shown() == (
        {"one": ("front-end", {"read_iops_sec": "10", "write_iops_sec": "20"})},
        [(qos, ("luks", "aes-xts-plain64", 512, "front-end")), (None, {})],
    )

    up_through_crashes(stack, settings("one", {"read_iops_sec": 30}, [b], a, key_size=256, control_location="back-end"))
    assert shown() == (
        {"one": ("back-end", {"read_iops_sec": "30"})},
        [(None, ("luks", None, 256, "back-end")), (qos, {})],
    )

    up_through_crashes(stack, settings("two", {}, [b], b))
    moved = {"two": ("back-end", {})}, [(None, {}), (stack.physical_id("qos"), ("luks", None, None, "front-end"))]
    assert shown() == moved

    rival = world.up(hot({"it": of("EncryptedVolumeType", volume_type=b, provider="plain")}), expect="CREATE_FAILED")
    assert "already encrypted" in rival.reason
    rival.down()
    assert shown() == moved

    down_through_crashes(stack)
    for request in ("POST .*/qos-specs$", "POST .*/encryption$"):
        crash_then_down(world.stack(), settings("lost", first, [a], a), request)
    assert shown() == ({}, [(None, {}), (None, {})])


@on_a_real_cloud
def test_encryption_follows_a_volume_type_of_its_own_stack_whose_id_it_shares(admin_world):
    stack = admin_world.stack()

    for key, size in (("kind", 512), ("kind", 256), ("renamed", 256)):
        encrypted = of("EncryptedVolumeType", volume_type=ref(key), provider="luks", key_size=size)
        stack.up(hot({key: of("VolumeType", name=stack.name, is_public=False), "encrypted": encrypted}))
        [kind] = types(stack).values()
        assert stack.physical_id("encrypted") == kind["id"]
        assert encryption(admin_world, kind["id"]) == ("luks", None, size, "front-end")

    stack.down()
    assert types(stack) == {}


def test_a_public_volume_type_takes_no_projects(admin_world):
    [error] = admin_world.stack().errors(hot({"kind": of("VolumeType", name="fast", projects=["demo"])}))

    assert "if the volume type is public" in error
