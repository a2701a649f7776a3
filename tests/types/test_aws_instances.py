"""AWS::EC2::Instance."""

from tests.types.aws_templates import att, cfn, instance, metadata, ref, server, tags


def test_a_changed_parameter_updates_metadata_and_tags_in_place(world):
    api = instance(Metadata={"debug": ref("Debug")}, Tags=tags(debug=ref("Debug")))
    template = cfn({"api": api}, ["Debug"], ip=att("api", "PrivateIp"), zone=att("api", "AvailabilityZone"))
    stack = world.up(template, {"Debug": "False"})
    before = stack.physical_id("api")

    stack.up(template, {"Debug": "True"})

    found = server(stack, "api")
    assert (found["id"], found["metadata"]) == (before, {"debug": "True"})
    assert metadata(stack, "api") == {"debug": "True"}
    assert stack.outputs() == {"ip": found["addresses"]["private"][0]["addr"], "zone": "nova"}
    stack.down()
    assert world.added_objects() == []
