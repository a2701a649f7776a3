"""What a plan says will stay, stays, and a deletion policy hides no harm."""

import pytest

from tests.world import attr, hot, ref, resource

KEY = resource("OS::Nova::KeyPair", name="retained-key")
SERVER = "OS::Nova::Server"
BREAKS = resource("OS::Heat::TestResource", fail=True)

# They leave objects behind on purpose.
pytestmark = pytest.mark.usefixtures("sandbox")


def retained(definition):
    return definition | {"deletion_policy": "Retain"}


@pytest.mark.parametrize("holder", [KEY, resource("child.yaml")])
def test_a_retained_object_is_not_deleted_to_free_its_name(world, holder):
    stack = world.up(hot({"old": retained(holder)}), files={"child.yaml": hot({"key": KEY})})

    (error,) = stack.errors(hot({"new": KEY}))
    assert "`new` needs the name retained-key" in error
    assert "is retained and keeps it" in error


def test_taking_a_port_from_a_retained_server_interrupts(world):
    def template(user_data):
        networks = [{"port": ref("port")}]
        server = resource(SERVER, image="cirros", flavor="m1.tiny", networks=networks, user_data=user_data)
        return hot(
            {
                "net": resource("OS::Neutron::Net"),
                "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.5.0.0/24"),
                "port": resource("OS::Neutron::Port", network=ref("net")),
                "web": retained(server),
            }
        )

    assert world.up(template("a")).plan(template("b"))["web"]["harm"] == "interrupting"


def test_retain_cannot_save_a_generated_password(world):
    def template(length):
        return hot({"password": retained(resource("OS::Heat::RandomString", length=length))})

    stack = world.up(template(8))
    assert stack.plan(template(9))["password"]["harm"] == "destroys data"
    assert stack.plan(hot())["password"]["harm"] == "destroys data"


def test_a_retained_server_that_is_planned_later_may_still_be_rebuilt(world):
    def template(image):
        ones = {"character_classes": [], "character_sequences": [{"sequence": "1"}]}
        one = resource("OS::Heat::RandomString", length=1, salt=image, **ones)
        member = resource("child.yaml", image=image)
        return hot(
            {"one": one, "group": resource("OS::Heat::ResourceGroup", count=attr("one", "value"), resource_def=member)}
        )

    server = resource(SERVER, image={"get_param": "image"}, flavor="m1.tiny", networks=[{"allocate_network": "none"}])
    files = {"child.yaml": hot({"web": retained(server)}, parameters={"image": {"type": "string"}})}
    stack = world.up(template("cirros"), files=files)

    plan = stack.plan(template("a"), files=files)
    assert plan["group"]["deferred"]
    assert (plan["group/0/web"]["harm"], plan["group/0/web"]["certain"]) == ("destroys data", False)


def test_an_object_is_not_deleted_in_the_update_that_names_it_as_external(world):
    volume = resource("OS::Cinder::Volume", size=1)
    stack = world.up(hot({"old": volume}))
    renamed = hot({"new": {"type": "OS::Cinder::Volume", "external_id": stack.physical_id("old")}})

    (error,) = stack.errors(renamed)
    assert "`new` is the object of `old`, which this update deletes" in error

    before = world.added_objects()
    stack.up(hot({"old": retained(volume)})).up(renamed)
    assert world.added_objects() == before


def test_a_second_attempt_after_a_rolled_back_create_is_rolled_back_too(world):
    template = hot({"volume": resource("OS::Cinder::Volume", size=1), "last": BREAKS | {"depends_on": "volume"}})
    stack = world.up(template, rollback=True, expect="ROLLBACK_COMPLETE")

    stack.up(template, rollback=True, expect="ROLLBACK_COMPLETE")
    assert world.added_objects() == []


@pytest.mark.parametrize("kind", ["port", "server"])
def test_an_update_is_refused_if_an_address_would_keep_a_subnet_from_going(world, kind):
    def template(cidr, names_subnet=False):
        where = {"subnet": ref("subnet")} if names_subnet else {}
        port = resource("OS::Neutron::Port", network=ref("net"), fixed_ips=[where] if where else None)
        server = resource(
            "OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": ref("net"), **where}]
        )
        subnet = resource("OS::Neutron::Subnet", network=ref("net"), cidr=cidr)
        return hot({"net": resource("OS::Neutron::Net"), "subnet": subnet, "user": port if kind == "port" else server})

    stack = world.up(template("10.5.0.0/24"))
    (error,) = stack.errors(template("10.6.0.0/24"))
    assert "`user` would keep its address in `subnet`" in error

    assert stack.up(template("10.6.0.0/24", names_subnet=True)).last_plan.diagnostics == []


def test_a_volume_that_stays_in_the_template_survives_its_server(world):
    disk = {"disk": resource("OS::Cinder::Volume", size=1)}
    mapping = [{"volume_id": ref("disk"), "boot_index": -1, "delete_on_termination": True}]
    machine = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"network": "private"}]}
    stack = world.up(hot(disk | {"web": resource("OS::Nova::Server", block_device_mapping_v2=mapping, **machine)}))

    stack.up(hot(disk))

    assert (
        world.call("block-storage", "GET", f"/volumes/{stack.physical_id('disk')}")["volume"]["status"] == "available"
    )
