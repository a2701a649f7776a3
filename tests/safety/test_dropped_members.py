"""What is stated for a group's members counts for those that the same update drops, even if none is left."""

import json

import pytest

from tests.safety.templates import DISK, PROTECT, RETAIN, SNAPSHOT, through
from tests.world import attr, hot, resource


def scaling(size, member):
    return resource("OS::Heat::AutoScalingGroup", min_size=size, max_size=size, resource=member)


def counted(size, member):
    return resource("OS::Heat::ResourceGroup", count=size, resource_def=member)


def nested(inner):
    return resource("OS::Heat::Stack", template=json.dumps(hot({"inner": inner})))


SHAPES = {
    "definition": scaling,
    "template": lambda size, member: counted(size, nested(member)),
    "deep template": lambda size, member: scaling(size, nested(nested(member))),
    "group of groups": lambda size, member: counted(size, scaling(2, member)),
    "both emptied": lambda size, member: scaling(size, nested(counted(size, nested(member)))),
    "inner emptied": lambda size, member: counted(size or 1, nested(scaling(size, member))),
}
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def volumes(sandbox):
    return {each["id"] for each in sandbox.inventory().get("volumes", ())}


@each_shape
def test_retain_counts_in_the_update_that_empties_a_group(calor, door, sandbox, shape):
    door.up(hot({"group": shape(2, DISK)}))
    ids = volumes(sandbox)

    assert door.up(hot({"group": shape(0, DISK | RETAIN)})).is_done

    assert len(ids) >= 2 and volumes(sandbox) == ids and ids.isdisjoint(calor.ids().values())


def test_snapshot_counts_in_the_update_that_empties_a_group(door, sandbox):
    door.up(hot({"group": counted(2, nested(DISK))}))
    ids = volumes(sandbox)

    assert door.up(hot({"group": counted(0, nested(DISK | SNAPSHOT))})).is_done

    assert {each["volume_id"] for each in sandbox.inventory()["backups"]} == ids and not volumes(sandbox)


@pytest.mark.parametrize("shape", [counted, scaling, SHAPES["both emptied"]])
def test_protection_counts_in_the_update_that_empties_a_group(calor, door, shape):
    door.up(hot({"group": shape(2, DISK)}))
    ids = calor.ids()

    outcome = door.up(hot({"group": shape(0, DISK | PROTECT)}))

    assert outcome.state == "REFUSED" and "is protected" in outcome.why and calor.ids() == ids


def test_retain_counts_when_the_members_are_known_only_while_updating(door, sandbox):
    def template(size, member):
        definition = resource("OS::Heat::TestResource", value=json.dumps(hot({"inner": member})))
        stack = resource("OS::Heat::Stack", template=attr("definition", "output"))
        return hot({"definition": definition, "group": counted(size, stack)})

    assert door.up(template(2, DISK)).is_done
    ids = volumes(sandbox)

    assert door.up(template(0, DISK | RETAIN)).is_done

    assert len(ids) == 2 and volumes(sandbox) == ids


@pytest.mark.parametrize(("size", "retained"), [(0, "1"), (1, "1"), (1, "0")])
def test_a_dropped_member_has_the_policy_that_its_own_index_gives(calor, door, size, retained):
    def template(size, retained):
        policy = {"if": [{"equals": [{"get_param": "index"}, retained]}, "Retain", "Delete"]}
        inner = hot({"data": DISK | {"deletion_policy": policy}}, parameters={"index": {"type": "string"}})
        member = resource("OS::Heat::Stack", template=json.dumps(inner), parameters={"index": "%index%"})
        return hot({"group": counted(size, member)})

    assert door.up(template(3, "none")).is_done
    ids = [calor.ids()[f"group/{index}/data"] for index in range(3)]

    assert door.up(template(size, retained)).is_done

    assert calor.lost(*ids) == [id for index, id in enumerate(ids) if index >= size and str(index) != retained]


def send(calor, method, path, group, member):
    body = {"template": hot({"group": group}), "files": {"member.yaml": member}, "stack_name": "s"}
    status, reply = calor.world.run(calor.http(method, path, body))
    assert status < 400, reply
    return calor.outcome()


def create_and_update(calor, before, after, member):
    assert send(calor, "POST", f"/v1/{calor.project_id}/stacks", before, json.dumps(hot({"data": DISK}))).is_done
    ids = [calor.ids()[f"group/{index}/data"] for index in range(2)]
    assert send(calor, "PUT", calor.world.run(calor.path_of("s")), after, member).is_done
    return ids


@pytest.mark.parametrize("size", [0, 1])
def test_retain_counts_for_the_members_that_a_chain_drops(calor, size):
    before, after = (resource("OS::Heat::ResourceChain", resources=["member.yaml"] * each) for each in (2, size))

    ids = create_and_update(calor, before, after, json.dumps(hot({"data": DISK | RETAIN})))

    assert not calor.lost(*ids) and ids[1] not in calor.ids().values()


def test_retain_counts_in_the_update_that_empties_an_aws_group(calor, sandbox):
    def send(method, path, size, data):
        config = resource("AWS::AutoScaling::LaunchConfiguration", ImageId="cirros", InstanceType="m1.tiny")
        uses = {"LaunchConfigurationName": {"get_resource": "config"}, "AvailabilityZones": ["nova"]}
        group = resource("AWS::AutoScaling::AutoScalingGroup", MinSize=size, MaxSize=size, **uses)
        types = {"ImageId": "string", "InstanceType": "string", "Tags": "json"}
        member = hot({"data": data}, parameters={name: {"type": type} for name, type in types.items()})
        body = {"template": hot({"config": config, "group": group}), "files": {"member.yaml": json.dumps(member)}}
        body |= {"environment": {"resource_registry": {"OS::Heat::ScaledResource": "member.yaml"}}, "stack_name": "s"}
        status, reply = calor.world.run(calor.http(method, path, body))
        assert status < 400 and calor.outcome().is_done, (reply, calor.outcome())

    send("POST", f"/v1/{calor.project_id}/stacks", 2, DISK)
    ids = volumes(sandbox)

    send("PUT", calor.world.run(calor.path_of("s")), 0, DISK | RETAIN)

    assert len(ids) == 2 and volumes(sandbox) == ids and ids.isdisjoint(calor.ids().values())


@pytest.mark.parametrize("kind", ["member.yaml", "missing.yaml", "No::Such::Type", ""])
def test_a_group_can_be_emptied_whatever_is_wrong_with_its_members(calor, kind):
    ids = create_and_update(calor, counted(2, {"type": "member.yaml"}), counted(0, {"type": kind}), "resources: [")

    assert calor.lost(*ids) == ids


@through("native")
def test_the_plan_that_empties_a_group_shows_its_retained_members_as_forgotten(door):
    door.up(hot({"group": scaling(2, DISK)}))

    door.up(hot({"group": scaling(0, DISK | RETAIN)}))

    assert [each["forgets"] for each in door.plan["changes"] if each["action"] == "delete"] == [True, True]
