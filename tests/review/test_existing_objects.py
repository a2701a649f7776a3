"""A create whose objects exist already says so and asks."""

import pytest

from tests.review.support import HIDDEN, group, nova_server
from tests.world import World, hot, resource

NET = resource("OS::Neutron::Net")


@pytest.fixture
def runner(world, sandbox, tmp_path):
    """The same cloud, with an empty state."""
    fresh = World(tmp_path / "fresh")
    own, fresh.cloud = fresh.cloud, world.cloud
    fresh.run, fresh.pipeline = world.run, type(world.pipeline)(fresh.installation, world.cloud, "test")
    yield fresh
    fresh.cloud = own
    fresh.close()


def existing(stack, resources, **options):
    found = stack.propose(hot(resources), **options).to_json()["existing_objects"]
    return sorted((each["address"] or "", each["kind"]) for each in found)


@pytest.mark.slow
def test_a_runner_with_an_empty_state_does_not_build_a_second_copy(calor, elsewhere):
    calor.write("t.yaml", hot({"net": NET}))
    elsewhere("up NAME -t t.yaml")

    planned = calor("plan NAME -t t.yaml --out p.json")
    assert "warning[already-exists]" in planned.err and f'network "{calor.name}-net-' in planned.err
    assert "t.yaml:3" in planned.err
    for line in ("-t t.yaml", "-t t.yaml --yes", "-t t.yaml --allow destroys-data", "--plan p.json"):
        assert "--ignore already-exists" in calor(f"up NAME {line} -f json", expect=4).json["error"]["message"]
    calor("show NAME", expect=4)

    calor("plan NAME -t t.yaml --out p.json --ignore already-exists")
    calor("up NAME --plan p.json")
    assert calor.is_settled()


@pytest.mark.slow
@pytest.mark.parametrize(("answer", "code"), [("n", 4), ("y", 0)])
def test_on_a_terminal_it_asks_even_with_yes(shell, answer, code):
    shell.write("t.yaml", hot({"net": NET}))
    shell("up s --sandbox -t t.yaml")
    shell("down s --sandbox --abandon --yes")

    process = shell.start("up s --sandbox -t t.yaml --yes", terminal=True).until("Make new ones? [y/N]")
    process.type(f"{answer}\n")

    assert process.finish() == code


def test_stated_and_generated_names_are_found_with_one_list_for_each_kind(world, sandbox, runner):
    files = {"member.yaml": hot({"server": nova_server()})}
    resources = {
        "named": resource("OS::Neutron::Net", name="lan"),
        "nets": group(3, NET),
        "data": resource("OS::Cinder::Volume", size=1),
        "aws": resource("AWS::EC2::SecurityGroup", GroupDescription="web"),
        "a_group_of_web_servers": group(1, {"type": "member.yaml"}),  # Its server's name is cut short.
    }
    world.stack("shop").up(hot(resources), files=files)
    sandbox.requests.clear()

    found = existing(runner.stack("shop"), resources, files=files)

    nets = [(f"nets/{n}", "network") for n in range(3)]
    others = [("aws", "security group"), ("data", "volume"), ("named", "network")]
    assert found == [("a_group_of_web_servers/0/server", "server"), *others, *nets]
    paths = [path.partition("?")[0].rpartition("/")[2] for _, path, _ in sandbox.requests]
    assert [paths.count(each) for each in ("servers", "volumes", "security-groups")] == [1, 1, 1]


def test_a_renamed_resource_is_found_but_not_a_stack_with_a_longer_name(world, runner):
    world.stack("shop").up(hot({"old": NET}))
    world.stack("blog-test").up(hot({"net": NET}))

    assert existing(runner.stack("shop"), {"new": NET}) == [("", "network")]
    assert existing(runner.stack("blog"), {"net": NET}) == []


def test_objects_of_this_states_stacks_and_of_other_projects_are_no_sign(world, sandbox):
    named = resource("OS::Neutron::Net", name="lan")
    world.up(hot({"net": named}))

    assert existing(world.stack(), {"net": named, "theirs": resource("OS::Neutron::Net", name="public")}) == []


def test_what_is_imported_is_no_sign_but_what_is_left_out_is(world, runner):
    resources = {"one": NET, "two": NET}
    lost = world.stack("shop").up(hot(resources))

    assert existing(runner.stack("shop"), resources, imports={"one": lost.physical_id("one")}) == [("two", "network")]


def test_a_hidden_name_stays_hidden(world, runner):
    template = hot({"key": resource("OS::Nova::KeyPair", name={"get_param": "name"})}, parameters={"name": HIDDEN})
    world.up(template, {"name": "s3cret-name"})

    plan = runner.stack().propose(template, {"name": "s3cret-name"}).to_json()

    assert len(plan["existing_objects"]) == 1 and "s3cret-name" not in str(plan)


@pytest.mark.slow
def test_heats_api_accepts_such_a_create(server):
    user = server.user("calor-alt")
    for _ in range(2):
        path = user.create("twice", {"net": resource("OS::Neutron::Net", name="twice")})
        assert user.outcome(path) == "CREATE_COMPLETE"
        assert user.call("DELETE", f"{path}/abandon").ok
        assert user.outcome(path) == "DELETE_COMPLETE"


def test_server_groups_and_containers_are_found(world, runner):
    types = {"apart": "OS::Nova::ServerGroup", "bucket": "AWS::S3::Bucket", "files": "OS::Swift::Container"}
    resources = {name: resource(type) for name, type in types.items()}
    assert not runner.stack("shop").propose(hot(resources)).plan.diagnostics
    world.stack("shop").up(hot(resources))

    found = existing(runner.stack("shop"), resources)

    assert found == [("apart", "server group"), ("bucket", "container"), ("files", "container")]
