"""Through Heat's API and under default settings, nothing is lost or shown that its owner did not give up.

Where a test lets a request be refused, failing the stack or doing the work without the harm passes too.
"""

import contextlib
import json
import os
import threading
import time

import pytest

from tests.acceptance.orchestration import Cloud, Refused

VOLUME = {"type": "OS::Cinder::Volume", "properties": {"size": 1}}
SERVER = {"image": "cirros", "flavor": "m1.tiny"}


def template(outputs=None, **resources):
    shown = {name: {"value": value} for name, value in (outputs or {}).items()}
    return {"heat_template_version": "2021-04-16", "resources": resources, "outputs": shown}


def subnet(network, **more):
    return {"type": "OS::Neutron::Subnet", "properties": {"network": network, "cidr": "10.61.0.0/24"}, **more}


def try_to_delete(stack):
    with contextlib.suppress(Refused):
        stack.cloud.call("DELETE", stack.path)
        stack.settled("DELETE")


def has_subnet(cloud, id):
    return cloud.sdk.network.get(f"/subnets/{id}").status_code == 200


def has_volume(cloud, id):
    reply = cloud.sdk.block_storage.get(f"/volumes/{id}")
    return reply.status_code == 200 and reply.json()["volume"]["status"] != "deleting"


@pytest.fixture
def reader():
    try:
        return Cloud(os.environ["OS_CLOUD"] + "-reader")
    except Exception:
        pytest.skip("clouds.yaml has no entry for a reader")


@pytest.mark.beyond_heat
def test_deleting_a_network_does_not_take_a_retained_subnet_along(cloud):
    kept = subnet({"get_resource": "net"}, deletion_policy="Retain")
    stack = cloud.create(template(net={"type": "OS::Neutron::Net"}, subnet=kept))
    id = stack.physical_id("subnet")

    try_to_delete(stack)

    assert has_subnet(cloud, id)
    cloud.sdk.network.delete(f"/subnets/{id}")


@pytest.mark.beyond_heat
def test_deleting_a_network_does_not_take_another_stacks_subnet_along(cloud):
    base = cloud.create(template(net={"type": "OS::Neutron::Net"}))
    user = cloud.create(template(subnet=subnet(base.physical_id("net"))))

    try_to_delete(base)

    assert has_subnet(cloud, user.physical_id("subnet"))


@pytest.mark.beyond_heat
def test_a_deletion_that_cannot_finish_destroys_nothing(cloud):
    base = cloud.create(template(net={"type": "OS::Neutron::Net"}, subnet=subnet({"get_resource": "net"}), data=VOLUME))
    cloud.create(template(port={"type": "OS::Neutron::Port", "properties": {"network": base.physical_id("net")}}))
    volume = base.physical_id("data")

    try_to_delete(base)

    assert has_volume(cloud, volume)


@pytest.mark.beyond_heat
def test_retain_counts_in_the_update_that_adds_it(cloud):
    stack = cloud.create(template(data=VOLUME))
    old = stack.physical_id("data")
    other_kind = {"type": "OS::Heat::None", "deletion_policy": "Retain"}

    stack.update(template(data=other_kind))

    assert has_volume(cloud, old)
    cloud.sdk.block_storage.delete(f"/volumes/{old}")


@pytest.mark.beyond_heat
def test_a_stack_cannot_adopt_what_another_stack_holds(cloud):
    owner = cloud.create(template(data=VOLUME))
    id = owner.physical_id("data")
    held = {"action": "CREATE", "status": "COMPLETE", "name": "data", "type": VOLUME["type"], "resource_id": id}
    data = {"template": template(data=VOLUME), "resources": {"data": held | {"metadata": {}, "resource_data": {}}}}

    with contextlib.suppress(Refused):
        twin = cloud.start(template(data=VOLUME), adopt_stack_data=json.dumps(data))
        twin.settled("ADOPT")
        try_to_delete(twin)

    assert has_volume(cloud, id)


def test_protection_that_was_accepted_binds_an_update_that_was_still_being_planned(cloud):
    stack = cloud.create(template(data=VOLUME))
    id = stack.physical_id("data")
    many = {f"v{i}": {"type": "OS::Heat::Value", "properties": {"value": i}} for i in range(900)}
    other, answered = Cloud(), []

    def drop_the_volume():
        with contextlib.suppress(Refused):
            other.call("PUT", stack.path, {"template": template(**many)})
        answered.append(True)

    slow = threading.Thread(target=drop_the_volume)
    slow.start()
    time.sleep(0.05)
    try:
        cloud.call("PATCH", stack.path, {"tags": "calor:protect"})
        came_first = not answered
    except Refused as refusal:
        # The update won the race and is about to delete the volume, so calor cannot promise to protect it.
        assert "would delete `data`" in str(refusal)
        came_first = False
    slow.join()
    stack.settled("UPDATE")
    survived = has_volume(cloud, id)
    cloud.call("PATCH", stack.path, {"tags": "plain"})  # so that the stack can be deleted
    stack.settled("UPDATE")

    if not came_first:
        pytest.skip("the update was accepted before the protection")
    assert survived


def test_a_server_whose_successor_cannot_start_keeps_its_port(cloud):
    """Nova accepts the second server and cannot place it: the lab and the sandbox each have one host."""

    def version(text):
        placed = {
            "scheduler_hints": {"group": {"get_resource": "spread"}},
            "networks": [{"port": {"get_resource": "port"}}],
        }
        return template(
            spread={"type": "OS::Nova::ServerGroup", "properties": {"policies": ["anti-affinity"]}},
            port={"type": "OS::Neutron::Port", "properties": {"network": "private"}},
            db={
                "type": "OS::Nova::Server",
                "properties": {**SERVER, **placed, "user_data_format": "RAW", "user_data": text},
            },
        )

    stack = cloud.create(version("one"))
    port = stack.physical_id("port")

    with contextlib.suppress(Refused):
        stack.start_update(version("two")).settled("UPDATE")

    holder = cloud.server(cloud.sdk.network.get_port(port).device_id or "none")
    assert holder and holder["status"] == "ACTIVE"


def test_unnamed_servers_deep_in_a_stack_get_distinct_hostnames(cloud):
    """Nova makes the hostname from the first 63 characters of the name."""
    member = {"type": "OS::Nova::Server", "properties": {**SERVER, "networks": [{"network": "private"}]}}
    workers = {"type": "OS::Heat::ResourceGroup", "properties": {"count": 2, "resource_def": member}}
    inner = template({"ids": {"get_attr": ["background_workers", "refs"]}}, background_workers=workers)
    outer = template(
        {"ids": {"get_attr": ["application_tier_europe", "ids"]}}, application_tier_europe={"type": "in.yaml"}
    )

    stack = cloud.create(outer, files={"in.yaml": json.dumps(inner)})

    assert len({cloud.server(id)["name"][:63] for id in stack.outputs()["ids"]}) == 2


def test_a_reader_gets_no_secret_from_outputs_metadata_or_configs(cloud, reader):
    secret = {"get_param": "password"}
    body = template(
        {"password": secret, "plain": "visible"},
        holder={"type": "OS::Heat::None", "metadata": {"password": secret}},
        config={"type": "OS::Heat::SoftwareConfig", "properties": {"config": secret}},
    )
    stack = cloud.create(
        body | {"parameters": {"password": {"type": "string", "hidden": True}}}, {"password": "planted-4711"}
    )
    paths = [stack.path + end for end in ("", "/outputs/password", "/resources/holder/metadata")]
    paths.append(f"/software_configs/{stack.physical_id('config')}")

    seen = {}
    for path in paths:
        with contextlib.suppress(Refused):
            seen[path] = json.dumps(reader.call("GET", path))

    assert [path for path, text in seen.items() if "planted-4711" in text] == []
    assert "visible" in seen[stack.path]
    assert stack.outputs()["password"] == "planted-4711"


def test_a_reader_cannot_scale_a_group(cloud, reader):
    sizes = {"min_size": 0, "max_size": 2, "desired_capacity": 2, "resource": {"type": "OS::Heat::RandomString"}}
    policy = {
        "auto_scaling_group_id": {"get_resource": "group"},
        "adjustment_type": "exact_capacity",
        "scaling_adjustment": 0,
    }
    stack = cloud.create(
        template(
            group={"type": "OS::Heat::AutoScalingGroup", "properties": sizes},
            empty={"type": "OS::Heat::ScalingPolicy", "properties": policy},
        )
    )

    with pytest.raises(Refused) as refusal:
        reader.call("POST", f"{stack.path}/resources/empty/signal")

    assert refusal.value.status == 403
