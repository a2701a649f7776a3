"""`calor adopt`, with a calor server on the sandbox in Heat's place."""

import json
import signal
import uuid

import pytest
import yaml

from calor.changes.errors import Refused
from calor.changes.request import CreateOrUpdate
from calor.sandbox import ACCOUNTS
from calor.service.remote import RemoteBackend
from tests.api.served import Api, serving, until
from tests.internals import Conflict, SourceDocument
from tests.service.takeover.sample_stack import (
    HIDDEN,
    abandon,
    inventory,
    live_on,
    name_of,
    open_shop,
    param,
    policy,
    record_requests,
    scale,
    values,
)
from tests.world import attr, hot, ref, resource

NET = resource("OS::Neutron::Net")


@pytest.fixture(scope="module")
def clouds(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("source")) as path:
        yield path


@pytest.fixture
def heat(clouds, calor, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(clouds))
    monkeypatch.setenv("OS_CLOUD", "calor")
    return Api("calor", clouds)


@pytest.fixture
def start_target(clouds, serve):
    auth_url = yaml.safe_load(clouds.read_text())["clouds"]["calor"]["auth"]["auth_url"]
    return lambda: serve(auth_url, "service", ACCOUNTS["service"].password)


def id_of(heat, path, name):
    return heat.resources(path)[name]["physical_resource_id"]


@pytest.mark.slow
def test_a_stack_is_adopted_by_reads_alone_and_lives_on(heat, calor, monkeypatch):
    at_first = inventory(heat)
    path = open_shop(heat, calor)
    name, outputs, sent = name_of(path), heat.outputs(path), record_requests(monkeypatch)

    done = calor(f"adopt {name} {HIDDEN}")

    assert "Every output equals Heat's." in done.out
    assert "sesame" not in done.out + done.err
    assert {method for method, _ in sent} == {"GET"}
    assert calor(f"show {name} -f json").json["tags"] == ["shop"]
    abandon(heat, path)
    live_on(calor, heat, name, outputs)
    assert inventory(heat) == at_first


@pytest.mark.slow
def test_a_server_adopts_a_stack_whose_group_then_scales_down_for_real(heat, calor, start_target):
    at_first, flags = inventory(heat), f"--server {(target := start_target()).url}"
    resources = {
        "fleet": resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=3, desired_capacity=2, resource=NET),
        "policy": policy(3),
        "shrink": policy(1),
    }
    path = heat.create(hot(resources, outputs={"fleet": {"value": attr("fleet", "refs")}}))
    scale(heat, path, 3)
    until(lambda: len(heat.outputs(path)["fleet"]) == 3)
    name, (_, _, newer) = name_of(path), heat.outputs(path)["fleet"]

    assert "needs-server" in calor(f"adopt {name}", expect=3).err
    assert "guests: policy, shrink" in calor(f"adopt {name} {flags}", expect=4).out
    assert calor(f"adopt {name} --yes -f json {flags}").json["differing_outputs"] == []
    assert "adopted already" in calor(f"adopt {name} {flags}").out
    abandon(heat, path)
    heat.http.post(f"{target.url}/v1/{heat.project}{path}/resources/shrink/signal").raise_for_status()

    until(lambda: inventory(heat)["networks"] == at_first["networks"] | {newer})
    until(lambda: calor(f"show {name} -f json {flags}").json["status"].endswith("COMPLETE"))
    calor(f"down {name} --yes {flags}")
    assert inventory(heat) == at_first


@pytest.mark.slow
def test_a_dry_run_reports_what_is_missing_and_adopts_nothing(heat, calor):
    parameters = {"token": {"type": "string", "hidden": True, "default": "x"}, "word": {"type": "string"}}
    resources = {
        "key": resource("OS::Nova::KeyPair", name=param("token")),
        "net": resource(NET["type"], name=param("word")),
    }
    path = heat.create(hot(resources, parameters=parameters), parameters={"token": "sesame-1", "word": "a"})
    name = name_of(path)

    missing = calor(f"adopt {name} --dry-run", expect=3)
    stray = calor(f"adopt {name} --dry-run --parameter token=sesame-1 --parameter word=b -f json", expect=3).json
    calor.write("env.yaml", {"parameters": {"token": "sesame-1", "word": "ignored"}})
    ready = calor(f"adopt {name} --dry-run -e env.yaml -f json")

    assert "token: must be given again" in missing.out
    assert "error[hidden-parameter]" in missing.err
    assert [each["code"] for each in stray["diagnostics"]] == ["not-hidden"]
    ids = {each["address"]: each["physical_id"] for each in ready.json["report"]["resources"]}
    assert ids == {"key": "******", "net": id_of(heat, path, "net")}
    assert "sesame" not in ready.out
    assert calor("list -f json").json == []


@pytest.mark.slow
def test_a_wrong_hidden_value_shows_in_the_outputs_and_the_adoption_can_be_undone(heat, calor):
    sections = {
        "parameters": {"token": {"type": "string", "hidden": True}},
        "outputs": {"o": {"value": param("token")}},
    }
    group = resource("OS::Heat::ResourceGroup", resource_def=NET)
    path = heat.create(hot({"group": group}, **sections), parameters={"token": "right"})
    name, objects = name_of(path), inventory(heat)

    assert calor(f"adopt {name} --parameter token=wrong -f json").json["differing_outputs"] == ["o"]
    assert calor(f"down {name} --abandon -f json").json["plan"]["harm"] == "harmless"
    again = calor(f"adopt {name} --parameter token=right -f json").json

    assert (again["stack"]["id"], again["differing_outputs"]) == (path.split("/")[3], [])
    assert inventory(heat) == objects


@pytest.mark.slow
def test_a_half_adopted_stack_is_neither_updated_nor_emptied_and_is_finished_later(heat, calor):
    path = heat.create(hot({"first": NET, "second": NET | {"depends_on": "first"}}))
    name = name_of(path)
    heat.sdk.network.delete_network(id_of(heat, path, "second"))
    objects = inventory(heat)

    assert "is gone from the cloud" in calor(f"adopt {name}", expect=1).err
    assert "Adopt it again" in calor(f"up {name} --existing", expect=4).err
    calor(f"down {name}")
    calor(f"adopt {name}", expect=1)
    assert inventory(heat) == objects

    # Heat keeps the first network, but under no resource, so the first attempt's record of it must go.
    heat.update(path, template=hot({"first": NET | {"deletion_policy": "Retain"}}))
    heat.update(path, template=hot({"second": NET}))
    objects = inventory(heat)
    stack = calor(f"adopt {name} -f json").json["stack"]

    assert [(each["address"], each["physical_id"]) for each in stack["resources"]] == [
        ("second", id_of(heat, path, "second"))
    ]
    assert inventory(heat) == objects


def long_chain():
    """Each step waits for a read from the cloud, so that there is time to kill it. One is replaced by any update."""
    nets = {f"n{n}": NET | {"depends_on": f"n{n - 1}" if n else "group"} for n in range(60)}
    port = resource("OS::Neutron::Port", network="private", replacement_policy="REPLACE_ALWAYS")
    return hot({"group": resource("OS::Heat::ResourceGroup", count=2, index_var="%n%", resource_def=port), **nets})


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["command", "server"])
def test_an_adoption_that_is_killed_is_finished_without_losing_or_making_anything(heat, calor, start_target, victim):
    at_first = inventory(heat)
    path = heat.create(long_chain())
    name, objects, target = name_of(path), inventory(heat), start_target() if victim == "server" else None
    flags = f"--server {target.url}" if target else ""
    command = calor.start(f"adopt {name} {flags}")

    def has_begun():
        found = calor(f"list -f json {flags}").json
        return found and any(each["address"] == "n0" for each in calor(f"events {name} -f json {flags}").json)

    until(has_begun)
    (target.process if target else command.child).send_signal(signal.SIGKILL)
    command.child.kill()
    command.finish()
    if target:
        target.process.wait()
        start_target()
        until(lambda: calor(f"show {name} -f json {flags}").json["status"] != "ADOPT_IN_PROGRESS")

    assert calor(f"adopt {name} -f json {flags}").json["stack"]["status"] == "ADOPT_COMPLETE"
    assert inventory(heat) == objects
    abandon(heat, path)
    calor(f"down {name} --yes {flags}")
    assert inventory(heat) == at_first


@pytest.mark.slow
def test_a_repeat_says_where_heat_has_moved_on(heat, calor):
    path = heat.create(hot({"net": NET}))
    calor(f"adopt {name_of(path)}")
    heat.update(path, template=hot({"net": NET, "more": NET}))

    report = calor(f"adopt {path.split('/')[3]} -f json").json["report"]

    assert (report["action"], report["disagreements"]) == ("none", ["more"])


@pytest.mark.slow
def test_a_server_outlives_its_key_pair_and_leaves_a_strangers_port_alone(heat, calor):
    heat.sdk.compute.create_keypair(name="passing", public_key=heat.sdk.compute.get_keypair("mine").public_key)
    server = resource(
        "OS::Nova::Server",
        image="cirros",
        flavor="m1.tiny",
        key_name="passing",
        networks=[{"subnet": "private-subnet"}],
    )
    ports = inventory(heat)["ports"]
    path = heat.create(hot({"server": server}))
    name, port = name_of(path), heat.sdk.network.create_port(network_id=heat.sdk.network.find_network("private").id)
    heat.sdk.compute.create_server_interface(id_of(heat, path, "server"), port_id=port.id)
    heat.sdk.compute.delete_keypair("passing")

    assert "warning[bygone-name]" in calor(f"adopt {name}").err

    abandon(heat, path)
    assert calor(f"plan {name} --existing -f json").json["changes"] == []
    calor(f"down {name} --yes")
    assert inventory(heat)["ports"] == ports | {port.id}


def test_a_member_that_was_removed_by_its_id_stays_removed(heat, calor):
    def group(*removed):
        policies = {"removal_policies": [{"resource_list": list(removed)}], "removal_policies_mode": "update"}
        resources = {"group": resource("OS::Heat::ResourceGroup", count=2, resource_def=NET, **policies)}
        return hot(resources, outputs={"members": {"value": attr("group", "refs_map")}})

    path = heat.create(group())
    heat.update(path, template=group(heat.outputs(path)["members"]["0"]))

    calor(f"adopt {name_of(path)}")

    assert sorted(values(calor, name_of(path))["members"]) == ["1", "2"]
    assert calor(f"plan {name_of(path)} --existing -f json").json["changes"] == []


@pytest.mark.slow
def test_what_cannot_be_adopted_is_refused_with_the_reason(heat, calor):
    failed = heat.wait(heat.start(hot({"r": resource("OS::Heat::TestResource", fail=True)})), "CREATE_FAILED")
    path = heat.create(hot({"group": resource("OS::Heat::ResourceGroup", resource_def=NET)}))
    calor.write("t.yaml", hot())
    calor(f"up {name_of(path)} -t t.yaml")

    assert "is CREATE_FAILED in Heat" in calor(f"adopt {name_of(failed)}", expect=4).err
    assert "Adopt its root stack" in calor(f"adopt {name_of(heat.nested(path, 'group'))}", expect=4).err
    assert f"calor has a stack {name_of(path)} already" in calor(f"adopt {name_of(path)}", expect=4).err
    assert calor("adopt nothing -f json", expect=4).json["error"]["code"] == "no-such-stack"
    assert "does not answer as Heat does" in calor(f"adopt s --from {heat.root}/elsewhere", expect=5).err
    assert "--from URL" in calor("adopt s --remote", expect=2).err
    assert "no Heat" in calor("adopt s --sandbox", expect=2).err


def test_the_retaining_template_keeps_every_resource_and_each_groups_size(heat, calor):
    fleet = resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=3, desired_capacity=1, resource=NET)
    path = heat.create(hot({"fleet": fleet, "outer": resource("OS::Heat::ResourceGroup", resource_def=fleet)}))

    calor(f"adopt {name_of(path)} --write-retaining out.json")

    written = json.loads((calor.folder / "out.json").read_text())["resources"]
    assert [each["deletion_policy"] for each in written.values()] == ["Retain", "Retain"]
    assert "desired_capacity" not in written["fleet"]["properties"]
    assert "resets outer/0 to any desired capacity" in calor(f"adopt {name_of(path)} --dry-run").out


def test_a_server_gives_no_stack_an_id_that_another_has(heat):
    group = resource("OS::Heat::ResourceGroup", count=0, resource_def=NET)
    path = heat.create(hot({"group": group}))
    root_id, nested_id, fresh = path.split("/")[3], id_of(heat, path, "group"), str(uuid.uuid4())
    backend = RemoteBackend("calor-alt", None)

    def plan(root, nested):
        entry = {"resource_id": nested, "stack_name": "inner", "resources": {}}
        data = {"stack_id": root, "resources": {"group": entry}}
        return backend.plan("copy", CreateOrUpdate(SourceDocument("", hot({"group": group})), adopt=data))

    try:
        assert plan(fresh, str(uuid.uuid4()))["action"] == "adopt"
        for ids in ((root_id, fresh), (nested_id, fresh), (fresh, root_id), (fresh, nested_id)):
            with pytest.raises(Conflict, match="in use by another stack"):
                plan(*ids)
        for ids in ((fresh, fresh), ("not-an-id", fresh), (fresh, None)):
            with pytest.raises(Refused):
                plan(*ids)
    finally:
        backend.close()


def test_the_report_has_the_caveats_that_each_type_declares(heat, calor):
    resources = {
        "vpc": resource("AWS::EC2::VPC", CidrBlock="10.9.0.0/16"),
        "table": resource("AWS::EC2::RouteTable", VpcId=ref("vpc")),
        "machine": resource("OS::Heat::DeployedServer"),
        "run": resource("OS::Heat::SoftwareDeployment", server=ref("machine"), signal_transport="NO_SIGNAL"),
        "user": resource("AWS::IAM::User"),
    }
    name = name_of(heat.create(hot(resources)))

    report = calor(f"adopt {name} --dry-run -f json", expect=3).json["report"]

    caveats = [(each["code"], each["addresses"]) for each in report["caveats"]]
    assert caveats == [("guests", ["machine"]), ("deployments", ["run"]), ("route-tables", ["table"])]
    assert [each["address"] for each in report["resources"] if each["physical_id"] == "******"] == ["user"]
