import json
import uuid
from urllib.parse import quote

import pytest
import requests

from tests.api.served import until
from tests.world import attr, hot, resource

SLOW = resource("OS::Heat::TestResource", action_wait_secs={"create": 600})


@pytest.fixture(scope="module")
def stack(api, sample):
    return api.create(**sample)


def test_the_root_lists_the_versions(api):
    reply = requests.get(api.root)

    assert reply.status_code == 300
    assert reply.json()["versions"][0]["links"] == [{"rel": "self", "href": f"{api.root}/v1/"}]


def test_a_new_stack_is_at_its_location_and_its_name_is_taken(api):
    body = {"stack_name": "located", "template": json.dumps(hot()), "unheard_of": 1}

    reply = api.send("POST", "/stacks", body)

    assert reply.status_code == 201
    assert reply.headers["Location"] == f"{api.url}/stacks/located/{reply.json()['stack']['id']}"
    again = api.send("POST", "/stacks", body).json()
    assert (again["code"], again["error"]["type"]) == (409, "StackExists")


def test_a_stack_is_found_by_name_id_or_arn_with_its_sub_path_and_query(api, stack):
    _, _, name, id = stack.split("/")
    arn = quote(f"arn:openstack:heat::{api.project}:stacks/{name}/{id}", safe="")

    for given in (name, id, arn):
        assert api.send("DELETE", f"/stacks/{given}").headers["Location"] == api.url + stack
        reply = api.send("GET", f"/stacks/{given}/events", limit=1)
        assert (reply.status_code, reply.headers["Location"]) == (302, f"{api.url}{stack}/events?limit=1")
    assert api.refusal("GET", f"/stacks/other/{id}") == (404, "The Stack (other) could not be found.")


def test_stacks_are_filtered_sorted_counted_and_paged(api):
    mark = uuid.uuid4().hex
    for name, tags in (("b", "x,y"), ("a", "x"), ("c", 'X,q"y'), ("d", "hidden"), ("e", "")):
        path = api.create(hot(), stack_name=name + mark, tags=f"{tags},{mark}")
    api.delete(path)

    def listed(tags="", **query):
        return "".join(each["stack_name"][0] for each in api.get("/stacks", tags=f"{mark},{tags}", **query)["stacks"])

    assert listed() == "cab"
    assert listed(sort_keys="stack_name") == "abc"
    assert listed(sort_keys=["updated_time", "stack_name"], sort_dir="desc", show_hidden=True) == "dcba"
    assert listed(show_deleted=True, status="DELETE_COMPLETE") == "e"
    assert (listed("x,y"), listed(tags_any="y,X"), listed(not_tags="x,y"), listed(not_tags_any="y,X")) == (
        *("b", "cb", "ca", "a"),
    )
    assert listed(name=["a" + mark, "c" + mark], status="COMPLETE") == "ca"
    page = api.get("/stacks", tags=mark, limit=2, with_count=True, sort_keys="updated_time")
    rest = api.http.get(page["links"][0]["href"]).json()
    assert [each["stack_name"][0] for each in page["stacks"] + rest["stacks"]] == ["b", "a", "c"]
    assert page["count"] == 3
    assert "links" not in rest


def test_nested_stacks_are_listed_on_request_and_can_be_read_but_not_abandoned(api, stack):
    id, child = stack.rpartition("/")[2], api.nested(stack, "child")

    assert api.get("/stacks", owner_id=id)["stacks"] == []
    assert len(api.get("/stacks", owner_id=id, show_nested=True)["stacks"]) == 2
    assert api.outputs(child) == {"word": "ash"}
    assert list(api.get(f"{child}/template")["resources"]) == ["inner"]
    assert api.get(f"{child}/environment")["parameters"] == {"word": "ash"}
    for method, suffix, body in (
        ("DELETE", "/abandon", None),
        ("POST", "/snapshots", {}),
        ("POST", "/snapshots/x/restore", None),
    ):
        status, message = api.refusal(method, child + suffix, body)
        assert status == 400
        assert "a nested stack is not supported" in message


def test_a_groups_stack_maps_its_members_to_their_references(api, stack):
    group = api.nested(stack, "group")

    members = api.resources(group)
    values = {name: api.get(f"{group}/resources/{name}")["resource"]["attributes"]["value"] for name in members}
    assert api.outputs(group)["refs_map"].keys() == values.keys() == {"0", "1"}
    assert all(api.outputs(group)["refs_map"].values())
    assert "******" not in values.values()


def test_updated_time_changes_with_every_update_however_quick(api):
    path = api.create(hot())

    times = [api.show(api.update(path, "PATCH"))["updated_time"] for _ in range(3)]

    assert times == sorted(set(times))


def test_patch_keeps_what_is_not_given_and_clears_what_is_named(api, sample):
    path = api.create(**sample, parameters={"word": "elm"}, tags="blue", timeout_mins="7", disable_rollback="false")

    shown = api.show(api.update(path, "PATCH"))
    assert (shown["tags"], shown["timeout_mins"], shown["disable_rollback"]) == (["blue"], 7, False)
    assert api.outputs(path) == {"word": "elm"}
    assert api.outputs(api.update(path, "PATCH", clear_parameters=["word"])) == {"word": "ash"}


def test_environment_files_apply_in_order_and_parameters_win(api):
    template = hot(parameters={name: {"type": "string"} for name in "abc"})
    files = {"one": "parameters: {a: one, b: one, c: one}", "two": "parameters: {b: two, c: two}"}

    path = api.create(template, files=files, environment_files=["one", "two"], parameters={"c": "given"})

    assert [api.show(path)["parameters"][name] for name in "abc"] == ["one", "two", "given"]
    assert api.get(f"{path}/files") == files


def test_resources_are_listed_by_depth_and_filter(api, stack):
    assert list(api.resources(stack, nested_depth=1, type="Value")) == ["inner"]
    assert list(api.resources(stack, name=["first", "nothing"], status="CREATE_COMPLETE")) == ["first"]
    assert api.resources(stack, status="FAILED") == {}
    first = api.resources(stack, with_detail=True)["first"]
    assert (first["required_by"], first["attributes"]["output"]) == (["child"], "ash")
    assert api.get(f"{stack}/resources/child")["resource"]["attributes"] == {"word": "ash"}
    assert api.get(f"{stack}/resources/first/metadata") == {"metadata": {"colour": "red"}}
    assert api.refusal("GET", f"{stack}/resources", colour="red") == (400, "Invalid filter parameters ['colour']")


def test_a_cloud_object_is_shown_as_its_service_shows_it(api):
    path = api.create(hot({"net": resource("OS::Neutron::Net", name="shown")}))

    shown = api.get(f"{path}/resources/net")["resource"]

    assert (shown["attributes"]["id"], shown["attributes"]["name"]) == (shown["physical_resource_id"], "shown")


def test_a_resource_that_is_not_yet_made_is_listed_as_init_complete(api):
    path = api.start(hot({"slow": SLOW, "later": resource("OS::Heat::None", depends_on="slow")}))
    until(lambda: api.resources(path)["slow"]["resource_status"] == "CREATE_IN_PROGRESS")

    assert api.resources(path)["later"]["resource_status"] == "INIT_COMPLETE"
    assert api.get(f"{path}/resources/later")["resource"]["physical_resource_id"] == ""
    api.call("POST", f"{path}/actions", {"cancel_without_rollback": None})
    api.delete(api.wait(path, "CREATE_FAILED"))
    assert api.resources(path) == {}


def test_a_resource_is_marked_unhealthy_by_its_physical_id_and_then_replaced(api):
    path = api.create(hot({"one": resource("OS::Heat::RandomString")}))
    old = api.resources(path)["one"]["physical_resource_id"]

    api.call("PATCH", f"{path}/resources/{old}", {"mark_unhealthy": True, "resource_status_reason": "ill"})

    assert api.resources(path)["one"]["resource_status"] == "CHECK_FAILED"
    assert api.resources(api.update(path, "PATCH"))["one"]["physical_resource_id"] != old


def test_events_are_paged_in_either_direction_and_reach_into_nested_stacks(api, stack):
    def events(**query):
        return api.get(f"{stack}/events", **query)["events"]

    everything = events(nested_depth=1, sort_dir="asc")
    assert events(nested_depth=1, sort_dir="asc", marker=everything[2]["id"], limit=3) == everything[3:6]
    assert events(nested_depth=1, sort_dir="desc", marker=everything[2]["id"]) == everything[1::-1]
    assert "inner" in {each["resource_name"] for each in everything} - {each["resource_name"] for each in events()}
    (done,) = events(resource_name="first", resource_action="CREATE", resource_status="COMPLETE")
    assert api.http.get(done["links"][0]["href"]).json()["event"]["resource_properties"]["value"] == "ash"


def test_a_stack_is_suspended_resumed_and_checked(api, sample):
    path = api.create(**sample)

    for action in ("suspend", "resume", "check"):
        api.call("POST", f"{path}/actions", {action: None})
        api.wait(path, f"{action.upper()}_COMPLETE")
    assert api.refusal("POST", f"{path}/actions", {"check": 1, "resume": 1}) == (400, "Multiple actions specified")


def test_a_snapshot_restores_the_stack_and_is_deleted(api, sample):
    path = api.create(**sample)
    snapshot = f"{path}/snapshots/{api.call('POST', f'{path}/snapshots', {'name': 'before'})['id']}"
    api.update(api.wait(path, "SNAPSHOT_COMPLETE"), "PATCH", parameters={"word": "elm"})

    api.call("POST", f"{snapshot}/restore")

    assert api.outputs(api.wait(path, "RESTORE_COMPLETE")) == {"word": "ash"}
    assert api.get(snapshot)["snapshot"]["data"]["template"] == sample["template"]
    api.call("DELETE", snapshot)
    until(lambda: api.get(f"{path}/snapshots") == {"snapshots": []})


def test_an_abandoned_stack_is_adopted_with_its_objects(api, sample):
    template = sample["template"] | {
        "resources": sample["template"]["resources"] | {"net": resource("OS::Neutron::Net")}
    }
    path = api.create(template, files=sample["files"], parameters={"word": "elm"})
    net, members = api.resources(path)["net"]["physical_resource_id"], api.outputs(api.nested(path, "group"))

    data = api.call("DELETE", f"{path}/abandon")
    api.wait(path, "DELETE_COMPLETE")
    assert api.sdk.network.find_network(net)
    path = api.wait(api.start(None, adopt_stack_data=json.dumps(data)), "ADOPT_COMPLETE")

    assert (api.outputs(path), api.outputs(api.nested(path, "group"))) == ({"word": "elm"}, members)
    api.delete(path)
    assert api.sdk.network.find_network(net) is None


def test_an_update_preview_lists_each_change_through_nested_stacks(api, sample, stack):
    resources = dict(sample["template"]["resources"], new=resource("OS::Heat::None"))
    resources["group"] = resource("OS::Heat::ResourceGroup", count=1, resource_def={"type": "OS::Heat::RandomString"})
    resources["config"] = resource("OS::Heat::SoftwareConfig", config="false")
    body = {"template": sample["template"] | {"resources": resources}, "parameters": {"word": "elm"}}

    def preview(**query):
        changes = api.call("PATCH", f"{stack}/preview", body, **query)["resource_changes"]
        return {heading: sorted(each["resource_name"] for each in listed) for heading, listed in changes.items()}

    outer = {"added": ["new"], "replaced": ["config"], "updated": ["child", "first", "group"]}
    assert preview() == {**outer, "unchanged": [], "deleted": []}
    inner = {"updated": ["child", "first", "group", "inner"], "unchanged": ["0"], "deleted": ["1"]}
    assert preview(show_nested=True) == outer | inner
    assert api.show(stack)["stack_status"] == "CREATE_COMPLETE"


def test_a_create_preview_has_no_id_and_makes_nothing(api):
    count = resource("OS::Heat::TestResource", value={"get_param": "OS::stack_id"})
    member = {"type": "OS::Heat::None"}
    groups = {
        "known": resource("OS::Heat::ResourceGroup", count=2, resource_def=member),
        "deferred": resource("OS::Heat::ResourceGroup", count=attr("random", "value"), resource_def=member),
    }
    template = hot({"count": count, "random": resource("OS::Heat::RandomString"), **groups})

    shown = api.call("POST", "/stacks/preview", {"stack_name": "previewed", "template": template})["stack"]

    single = {each["resource_name"]: each for each in shown["resources"] if isinstance(each, dict)}
    assert shown["id"] == shown["parameters"]["OS::stack_id"] == single["count"]["properties"]["value"] == "None"
    assert single["deferred"]["properties"]["count"] is None
    assert [[member["resource_name"] for member in each] for each in shown["resources"] if isinstance(each, list)] == [
        ["0", "1"]
    ]
    assert api.send("GET", "/stacks/previewed").status_code == 404
