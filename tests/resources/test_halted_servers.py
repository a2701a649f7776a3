"""Stacks whose servers are shelved, suspended or in error."""

import pytest

from tests.internals import FLOATING_IPS, PORTS, SERVERS, VOLUMES
from tests.resources.aws import templates as aws
from tests.world import REAL_CLOUD, hot, ref, resource

STATUSES = ["SUSPENDED", "ERROR", "SHELVED_OFFLOADED"]
ATTACHMENT = resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("web"), volume_id=ref("disk"))
PORT = resource("OS::Neutron::Port", network="private")


def volume(**properties):
    return resource("OS::Cinder::Volume", **{"size": 1, **properties})


def server(**properties):
    given = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"allocate_network": "none"}]}
    return resource("OS::Nova::Server", **given | properties)


def attached(**resources):
    given = {"disk": volume(), "web": server(), "attachment": ATTACHMENT} | resources
    return hot({name: each for name, each in given.items() if each})


def act(world, id, action, status, details=None):
    world.call("compute", "POST", f"/servers/{id}/action", {action: details})
    while (found := world.get(SERVERS, id))["status"] != status or found["OS-EXT-STS:task_state"]:
        world.sleep(0.3)


@pytest.fixture
def halt(world, request):
    """Puts a stack's server in a status, and gives its id."""
    world.is_meddled_with = True

    def halt(stack, status, name="web"):
        id = stack.physical_id(name)
        if status != "ERROR":
            act(world, id, "suspend" if status == "SUSPENDED" else "shelve", status)
        elif REAL_CLOUD:
            act(request.getfixturevalue("admin_world"), id, "os-resetState", status, {"state": "error"})
        else:
            world.sandbox.fail_server(id)
        return id

    return halt


def volumes_of(world, id):
    return [each["id"] for each in world.get(SERVERS, id)["os-extended-volumes:volumes_attached"]]


def status_of(world, stack, name="disk"):
    return world.get(VOLUMES, stack.physical_id(name))["status"]


def furnished(user_data="one"):
    mapping = {"volume_id": ref("mapped"), "boot_index": -1, "delete_on_termination": True}
    web = server(user_data=user_data, networks=[{"port": ref("port")}], block_device_mapping_v2=[mapping])
    address = resource("OS::Neutron::FloatingIP", floating_network="public", port_id=ref("port"))
    return attached(web=web, mapped=volume(), port=PORT, address=address)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("status", STATUSES)
def test_a_halted_server_is_replaced_and_deleted_and_its_volumes_and_port_pass_on(world, halt, status):
    stack = world.up(furnished())
    kept = {name: stack.physical_id(name) for name in ("disk", "mapped", "port", "address")}
    old = halt(stack, status)

    new = stack.up(furnished("two")).physical_id("web")

    assert kept == {name: stack.physical_id(name) for name in kept}
    assert set(volumes_of(world, new)) == {kept["disk"], kept["mapped"]}
    assert world.get(PORTS, kept["port"])["device_id"] == new
    assert world.get(FLOATING_IPS, kept["address"])["port_id"] == kept["port"]
    assert world.get(SERVERS, old) is None
    halt(stack, status)
    stack.down()
    assert (world.get(VOLUMES, kept["disk"]), world.added_objects()) == (None, [])


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("status", STATUSES)
def test_a_halted_instance_with_a_volume_an_interface_and_an_address_is_replaced_and_deleted(world, halt, status):
    def template(user_data):
        return aws.cfn(
            {
                "card": aws.aws("EC2::NetworkInterface", SubnetId=aws.private_subnet(world)),
                "web": aws.instance(NetworkInterfaces=[aws.ref("card")], UserData=user_data),
                "address": aws.aws("EC2::EIP", InstanceId=aws.ref("web")),
                "disk": aws.aws("EC2::Volume", Size=1, AvailabilityZone="nova"),
                "attachment": aws.aws(
                    "EC2::VolumeAttachment", InstanceId=aws.ref("web"), VolumeId=aws.ref("disk"), Device="/dev/vdc"
                ),
            }
        )

    stack = world.up(template("one"))
    disk, old = stack.physical_id("disk"), halt(stack, status)

    new = stack.up(template("two")).physical_id("web")

    assert (volumes_of(world, new), world.get(SERVERS, old)) == ([disk], None)
    halt(stack, status)
    stack.down()
    assert (world.get(VOLUMES, disk), world.added_objects()) == (None, [])


@pytest.mark.parametrize("offloads", [True, False])
def test_a_shelved_server_gives_up_a_volume_and_takes_it_again(world, halt, offloads, request):
    if not offloads:
        request.getfixturevalue("sandbox").set_offloading(False)
    stack = world.up(attached())
    id = halt(stack, "SHELVED_OFFLOADED" if offloads else "SHELVED")

    stack.up(attached(attachment=None))
    assert (volumes_of(world, id), status_of(world, stack)) == ([], "available")

    stack.up(attached())
    act(world, id, "unshelve", "ACTIVE")
    assert (volumes_of(world, id), status_of(world, stack)) == ([stack.physical_id("disk")], "in-use")


def test_a_volume_that_was_to_go_with_a_shelved_server_survives_being_detached(world, halt):
    stack = world.up(attached())
    disk, id = stack.physical_id("disk"), halt(stack, "SHELVED_OFFLOADED")
    body = {"volumeAttachment": {"volumeId": disk, "delete_on_termination": True}}
    world.call("compute", "PUT", f"/servers/{id}/os-volume_attachments/{disk}", body, "2.85")

    stack.up(attached(attachment=None))

    assert status_of(world, stack) == "available"


def test_a_shelved_servers_volume_is_relabelled_and_says_why_it_cannot_grow(world, halt):
    stack = world.up(attached())
    id = halt(stack, "SHELVED_OFFLOADED")

    stack.up(attached(disk=volume(description="Logs", metadata={"a": "b"})))
    assert world.get(VOLUMES, stack.physical_id("disk"))["description"] == "Logs"

    stack.up(attached(disk=volume(size=2)), expect="UPDATE_FAILED")
    assert f"is reserved for server {id}, which is SHELVED_OFFLOADED. Detach it, or unshelve" in stack.reason
    act(world, id, "unshelve", "ACTIVE")
    assert stack.up(attached(disk=volume(size=2))).physical_id("web") == id


def test_a_volume_that_a_shelved_server_holds_names_it_when_it_is_wanted_elsewhere(world, halt):
    owner = world.up(hot({"disk": volume()}))
    borrowed = ATTACHMENT | {"properties": {"instance_uuid": ref("web"), "volume_id": owner.physical_id("disk")}}
    id = halt(world.up(hot({"web": server(), "attachment": borrowed})), "SHELVED_OFFLOADED")

    second = world.up(hot({"web": server(), "attachment": borrowed}), ignore=["in-use"], expect="CREATE_FAILED")

    assert f"is reserved for server {id}" in second.reason
    second.down()
    assert volumes_of(world, id) == [owner.physical_id("disk")]


@pytest.mark.parametrize(
    ("change", "cannot"),
    [
        ({"attachment": None}, "give up volume"),
        ({"disk": volume(read_only=True)}, "give up volume"),
        (
            {
                "other": volume(),
                "second": ATTACHMENT | {"properties": ATTACHMENT["properties"] | {"volume_id": ref("other")}},
            },
            "take volume",
        ),
        ({"web": server(networks=[{"network": "private"}])}, "take port"),
    ],
)
@pytest.mark.quick_cases(2)
def test_a_suspended_server_that_stays_fails_the_step_and_says_how_to_go_on(world, halt, change, cannot):
    stack = world.up(attached())
    id = halt(stack, "SUSPENDED")

    stack.up(attached(**change), expect="UPDATE_FAILED")

    assert f"Server {id} cannot {cannot}" in stack.reason and "SUSPENDED. Resume it" in stack.reason
    assert volumes_of(world, id) == [stack.physical_id("disk")]
    act(world, id, "resume", "ACTIVE")
    assert stack.up(attached(**change)).physical_id("web") == id


def test_a_volume_that_must_be_detached_to_change_does_not_return_to_a_server_that_was_deleted_for_it(world, halt):
    stack = world.up(attached())
    halt(stack, "SUSPENDED")

    stack.up(attached(disk=volume(read_only=True), web=None, attachment=None))

    found = world.get(VOLUMES, stack.physical_id("disk"))
    assert (found["status"], found["metadata"]["readonly"]) == ("available", "True")


@pytest.mark.parametrize("status", STATUSES)
def test_a_port_that_was_attached_by_hand_does_not_keep_a_halted_stack_from_being_deleted(world, halt, status):
    stack = world.up(hot({"web": server(), "port": PORT | {"depends_on": "web"}}))
    port = stack.physical_id("port")
    body = {"interfaceAttachment": {"port_id": port}}
    world.call("compute", "POST", f"/servers/{stack.physical_id('web')}/os-interface", body)
    halt(stack, status)

    stack.down()

    assert (world.get(PORTS, port), world.added_objects()) == (None, [])


def test_a_volume_that_a_server_with_no_host_reserved_passes_to_the_next_try(world, sandbox):
    def template(size):
        mapping = {"volume_id": ref("disk"), "boot_index": -1}
        return hot({"disk": volume(size=size), "web": server(block_device_mapping_v2=[mapping])})

    sandbox.set_hosts(0)
    stack = world.up(template(1), expect="CREATE_FAILED")
    disk = stack.physical_id("disk")
    assert ("No valid host" in stack.reason, status_of(world, stack)) == (True, "reserved")
    sandbox.set_hosts(1)

    stack.up(template(2))

    assert (volumes_of(world, stack.physical_id("web")), world.get(VOLUMES, disk)["size"]) == ([disk], 2)
