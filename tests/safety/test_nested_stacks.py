"""A nested stack can be updated, acted on and deleted by itself. Its parent copes, and the safeguards hold."""

import pytest

from calor.changes.policy import NATIVE
from calor.changes.request import ChangeRequest, CreateOrUpdate
from tests.safety.remote import Remote, slow, texts
from tests.safety.templates import DISK, NET, PROTECT, RETAIN, VALUE, server, subnet
from tests.world import attr, hot, ref, resource

PARAMETERS = {"word": {"type": "string", "default": "default"}, "other": {"type": "string", "default": "default"}}


def child(**resources):
    said = slow(value={"list_join": [" ", [{"get_param": "word"}, {"get_param": "other"}]]})
    return hot({"said": said, **resources}, parameters=PARAMETERS, outputs={"said": {"value": attr("said", "output")}})


def family(calor, template=None, holder=(), beside=(), files=(), expect="CREATE_COMPLETE", **body):
    """The root stack, and the stack that is nested in it."""
    resources = {"inner": resource("child.yaml", word="a", other="b") | dict(holder), **dict(beside)}
    files, outputs = {"child.yaml": template or child(), **dict(files)}, {"said": {"value": attr("inner", "said")}}
    root = Remote.create(calor, resources, files, outputs=outputs, expect=expect, **body)
    return root, root.nested("inner")


def test_an_update_changes_only_the_nested_stack_until_the_parents_next_one(calor):
    root, inner = family(calor, beside={"twin": resource("child.yaml")})
    events, new = root.events("s"), child(extra=VALUE)

    inner.put(new, parameters={"word": "x"}, tags="t")

    assert (inner.state, root.state) == ("UPDATE_IN_PROGRESS", "CREATE_COMPLETE")
    assert inner.ends("UPDATE_COMPLETE").outputs() == root.outputs() == {"said": "x default"}
    assert (inner.call("GET", "/template"), inner.show()["tags"], root.show()["tags"]) == (new, ["t"], [])
    assert root.nested("twin").states() == {"said": "CREATE_COMPLETE"} and root.events("s") == events
    assert [state for state, _ in inner.events(inner.show()["stack_name"])[2:]] == [
        "UPDATE_IN_PROGRESS",
        "UPDATE_COMPLETE",
    ]
    root.patch().ends("UPDATE_COMPLETE")
    assert root.outputs() == {"said": "a b"} and list(inner.states()) == ["said"]
    assert inner.call("GET", "/template") == child()


@pytest.mark.slow
def test_partial_updates_add_up_and_keep_what_the_parent_gave(calor):
    deep = hot({"v": resource("OS::Heat::Value", value={"get_param": "p"})}, parameters={"p": {"type": "string"}})
    environment = {"resource_registry": {"My::Deep": "deep.yaml"}, "parameter_defaults": {"p": "q"}}
    root, inner = family(calor, child(deep=resource("My::Deep")), files={"deep.yaml": deep}, environment=environment)

    assert inner.patch(parameters={"word": "x"}).ends("UPDATE_COMPLETE").outputs() == {"said": "x b"}
    assert inner.patch(clear_parameters=["other"]).ends("UPDATE_COMPLETE").outputs() == {"said": "x default"}
    assert inner.nested("deep").states() == {"v": "CREATE_COMPLETE"}
    inner.nested("deep").patch(parameters={"p": "r"}).ends("UPDATE_COMPLETE")
    assert (inner.nested("deep").show()["parameters"]["p"], root.outputs()) == ("r", {"said": "x default"})
    assert "not defined" in inner.refusal("PATCH", body={"parameters": {"typo": 1}})[1]
    history = calor.world.run(calor.http("GET", f"/calor/v1/{calor.project_id}/stacks/s/history"))[1]
    assert [each["status"] for each in history["revisions"]] == ["CREATE_COMPLETE", *["UPDATE_COMPLETE"] * 3]


@pytest.mark.slow
def test_its_files_are_its_own(calor):
    root, inner = family(calor, beside={"twin": resource("child.yaml", word="t")})

    inner.put(child(deep=resource("child.yaml")), {"child.yaml": hot({"new": VALUE})}).ends("UPDATE_COMPLETE")

    assert list(inner.nested("deep").states()) == ["new"]
    assert inner.nested("deep").call("GET", "/template") == hot({"new": VALUE})
    assert root.nested("twin").patch().ends("UPDATE_COMPLETE").outputs() == {"said": "t default"}


@pytest.mark.slow
def test_a_preview_lists_the_nested_stacks_own_resources(calor):
    _, inner = family(calor, beside={"value": VALUE})

    changes = inner.call("PUT", "/preview", {"template": hot({"new": VALUE})})["resource_changes"]

    listed = {heading: [each["resource_name"] for each in found] for heading, found in changes.items() if found}
    assert listed == {"added": ["new"], "deleted": ["said"]} and inner.state == "CREATE_COMPLETE"


@pytest.mark.slow
def test_hidden_values_stay_hidden(calor):
    template = child() | {"parameters": PARAMETERS | {"pw": {"type": "string", "hidden": True, "default": ""}}}
    root, inner = family(calor, template)

    inner.patch(parameters={"pw": "s3cret-one"}, environment={"parameter_defaults": {"pw": "s3cret-two"}})
    inner.ends("UPDATE_COMPLETE")

    parts = ("", "/environment", "/files", "/template", "/events", "/export")
    assert "s3cret" not in str([stack.call("GET", part) for stack in (root, inner) for part in parts])


@pytest.mark.slow
def test_the_parents_environment_files_stay_masked(calor):
    files = texts({"child.yaml": child()}) | {"env.yaml": "# pw is s3cret-one\nresource_registry: {}\n"}
    root, inner = family(calor)
    template = hot({"inner": resource("child.yaml")}, parameters={"pw": {"type": "string", "hidden": True}})
    root.patch(template=template, files=files, environment_files=["env.yaml"], parameters={"pw": "s3cret-one"})
    root.ends("UPDATE_COMPLETE")

    inner.patch().ends("UPDATE_COMPLETE")

    assert "env.yaml" in inner.call("GET", "/files")
    assert "s3cret" not in str([inner.call("GET", part) for part in ("/files", "/export")])


def test_the_parents_plan_says_that_it_undoes_the_update(calor):
    root, inner = family(calor)
    inner.patch(template=child() | {"outputs": {"said": {"value": "other"}}}).ends("UPDATE_COMPLETE")
    request = ChangeRequest("s", CreateOrUpdate(existing=True))

    plan = calor.world.run(calor.pipeline.preview(request, NATIVE)).to_json()

    assert plan["has_changes"] and [each["name"] for each in plan["settings"]] == ["template and values of inner"]
    root.patch().ends("UPDATE_COMPLETE")
    assert not calor.world.run(calor.pipeline.preview(request, NATIVE)).to_json()["has_changes"]


def test_a_groups_stack_repairs_its_members_and_takes_no_template(calor):
    root = Remote.create(calor, {"group": resource("OS::Heat::ResourceGroup", count=2, resource_def=slow())})
    group = root.nested("group")
    ids = group.ids()
    group.call("PATCH", "/resources/1", {"mark_unhealthy": True})

    now = group.after(1).patch().ends("UPDATE_COMPLETE").ids()

    assert now["0"] == ids["0"] and now["1"] != ids["1"]
    assert group.refusal("PUT", body={"template": hot()})[0] == 400


@pytest.mark.slow
def test_a_failed_update_rolls_back_or_is_made_good_by_the_parent(calor):
    root, inner = family(calor)
    bad = child(bad=slow(fail=True, depends_on="said"))

    inner.put(bad, disable_rollback=False).ends("ROLLBACK_COMPLETE")
    assert inner.outputs() == {"said": "a b"} and list(inner.states()) == ["said"]

    inner.put(bad, disable_rollback=True).ends("UPDATE_FAILED")
    assert inner.show()["stack_status_reason"].startswith("Resource CREATE failed: resources.bad:")
    assert (root.state, root.states()["inner"]) == ("CREATE_COMPLETE", "UPDATE_FAILED")
    root.patch().ends("UPDATE_COMPLETE")
    assert inner.state == "UPDATE_COMPLETE" and list(inner.states()) == ["said"]


@pytest.mark.slow
def test_it_can_be_repaired_after_the_parents_creation_failed(calor):
    root, inner = family(calor, child(bad=slow(fail=True, depends_on="said")), expect="CREATE_FAILED")

    inner.patch(template=child()).ends("UPDATE_COMPLETE")

    assert (root.state, root.states(), inner.outputs()) == (
        "CREATE_FAILED",
        {"inner": "CREATE_COMPLETE"},
        {"said": "a b"},
    )


@pytest.mark.slow
def test_it_does_not_take_the_values_of_a_failed_update_that_never_reached_it(calor):
    root, inner = family(calor)
    resources = {"bad": slow(fail=True), "inner": resource("child.yaml", word="new", depends_on="bad")}
    root.put(hot(resources), {"child.yaml": child()}).ends("UPDATE_FAILED")

    assert inner.refusal("PATCH", body={})[0] == 409


@pytest.mark.slow
@pytest.mark.quick_cases(2)
@pytest.mark.parametrize("update_of", ["the root", "its parent"])
@pytest.mark.parametrize("check", [False, True])
def test_it_does_not_take_the_template_of_a_failed_update_that_never_reached_it(calor, update_of, check):
    root, inner = family(calor, child(deep=resource("deep.yaml")), files={"deep.yaml": hot({"disk": DISK})})
    deep, files = inner.nested("deep"), texts({"deep.yaml": hot()})
    disk, bad = deep.ids()["disk"], child(bad=slow(fail=True), deep=resource("deep.yaml", depends_on="bad"))
    if update_of == "the root":
        root.patch(files=files | texts({"child.yaml": bad})).ends("UPDATE_FAILED")
    else:
        inner.patch(template=bad, files=files).ends("UPDATE_FAILED")
    if check:
        deep.act("check").ends("CHECK_COMPLETE")

    assert deep.refusal("PATCH", body={"tags": "t"})[0] == 409 and not calor.lost(disk)


def test_it_can_be_updated_after_a_failed_update_that_had_nothing_for_it(calor):
    root, inner = family(calor)
    resources = {"bad": slow(fail=True), "inner": resource("child.yaml", word="a", other="b", depends_on="bad")}
    root.put(hot(resources), {"child.yaml": child()}).ends("UPDATE_FAILED")

    assert inner.patch(parameters={"word": "x"}).ends("UPDATE_COMPLETE").outputs() == {"said": "x b"}


def test_it_keeps_its_values_when_a_siblings_update_changes_their_source(calor):
    key = hot({"key": resource("OS::Heat::RandomString", salt={"get_param": "word"})}, parameters=PARAMETERS)
    root, inner = family(
        calor, beside={"user": resource("key.yaml", word=attr("inner", "said"))}, files={"key.yaml": key}
    )
    user = root.nested("user")
    ids = user.ids()
    inner.patch(parameters={"word": "x"}).ends("UPDATE_COMPLETE")

    user.patch(tags="t").ends("UPDATE_COMPLETE")

    assert (user.ids(), user.show()["parameters"]["word"]) == (ids, "a b")


@pytest.mark.parametrize(
    ("action", "state", "left"),
    [("cancel_update", "ROLLBACK_COMPLETE", None), ("cancel_without_rollback", "UPDATE_FAILED", "CREATE_COMPLETE")],
)
def test_its_update_can_be_cancelled(calor, action, state, left):
    root, inner = family(calor)

    inner.put(child(long=slow(30))).after(5).act(action).ends(state)

    assert (inner.states().get("long"), root.state) == (left, "CREATE_COMPLETE")


@pytest.mark.slow
@pytest.mark.parametrize("of_root", [False, True])
def test_a_signal_that_waited_for_a_cancelled_update_takes_effect(calor, of_root):
    policy = {"auto_scaling_group_id": ref("group"), "adjustment_type": "change_in_capacity", "scaling_adjustment": 1}
    group = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource=VALUE)
    root, inner = family(calor, beside={"group": group, "up": resource("OS::Heat::ScalingPolicy", **policy)})
    long = child(long=slow(30))
    updated = root.patch(files=texts({"child.yaml": long})) if of_root else inner.put(long)
    root.after(5).call("POST", "/resources/up/signal", {})

    updated.after(1).act("cancel_without_rollback").ends("UPDATE_FAILED")

    assert list(root.nested("group").states().values()) == ["CREATE_COMPLETE"] * 2


def watching(label, **resources):
    """A template with a resource whose metadata follows the signals to a handle."""
    watcher = slow(depends_on=list(resources)) | {"metadata": {label: attr("wait", "data")}}
    wait = resource("OS::Heat::WaitCondition", handle=ref("handle"), count=1, timeout=60)
    return child(handle=resource("OS::Heat::WaitConditionHandle"), wait=wait, watcher=watcher, **resources)


def metadata_after_signal(stack, id):
    stack.call("POST", "/resources/handle/signal", {"status": "SUCCESS", "id": id, "data": "x"})
    stack.calor.settle()
    return stack.call("GET", "/resources/watcher/metadata")["metadata"]


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("then", ["check", "check the root", "repair"])
def test_signals_refresh_only_the_metadata_that_an_update_has_reached(calor, then):
    root, inner = family(calor)
    metadata_after_signal(inner.put(watching("old")).after(5), "first")
    inner.put(watching("new", bad=slow(fail=True))).ends("UPDATE_FAILED")

    if then == "repair":
        inner.put(watching("new")).ends("UPDATE_COMPLETE")
        assert "second" in metadata_after_signal(inner, "second")["new"]
    else:
        (inner if then == "check" else root).act("check").ends("CHECK_FAILED")
        assert list(metadata_after_signal(inner, "second")) == ["old"]


def test_requests_that_overlap_take_over_or_are_refused(calor):
    root, inner = family(calor, beside={"twin": resource("child.yaml")})
    twin, long = root.nested("twin"), child(long=slow(30))

    inner.put(long).after(5)
    assert twin.refusal("DELETE")[0] == root.refusal("POST", "/actions", {"check": None})[0] == 409
    inner.put(child()).ends("UPDATE_COMPLETE").put(long).after(5)
    root.patch().ends("UPDATE_COMPLETE")
    assert inner.state == "UPDATE_COMPLETE" and list(inner.states()) == ["said"]

    root.patch(files={"child.yaml": long}).after(5)
    assert inner.refusal("DELETE")[0] == inner.refusal("PATCH", body={})[0] == 409
    assert inner.refusal("POST", "/actions", {"cancel_update": None})[0] == 400
    root.ends("UPDATE_COMPLETE")
    inner.put(child(longer=slow(60))).after(5)
    root.delete().ends("DELETE_COMPLETE")


@pytest.mark.slow
def test_it_is_suspended_checked_and_resumed_alone(calor, sandbox):
    root, inner = family(calor, child(web=server()), beside={"web": server()})

    def statuses():
        return sorted(each["status"] for each in sandbox.inventory()["servers"])

    inner.act("check").ends("CHECK_COMPLETE").act("suspend").ends("SUSPEND_COMPLETE")

    assert (root.state, statuses()) == ("CREATE_COMPLETE", ["ACTIVE", "SUSPENDED"])
    root.act("check").ends("CHECK_COMPLETE").patch().ends("UPDATE_COMPLETE")
    root.patch(files={"child.yaml": child()}).ends("UPDATE_FAILED")
    assert "is suspended" in root.events("inner")[-1][1] and inner.state == "SUSPEND_COMPLETE"
    assert inner.refusal("PATCH", body={})[0] >= 400
    inner.act("resume").ends("RESUME_COMPLETE")
    assert statuses() == ["ACTIVE", "ACTIVE"]
    root.patch().ends("UPDATE_COMPLETE")


@pytest.mark.slow
def test_the_parent_makes_a_deleted_stack_again(calor):
    root, inner = family(calor, child(disk=DISK), beside={"after": slow(depends_on="inner")})
    disk = inner.ids()["disk"]

    inner.delete().ends("DELETE_COMPLETE")

    assert calor.lost(disk) and root.states() == {"inner": "INIT_COMPLETE", "after": "CREATE_COMPLETE"}
    assert (root.state, root.outputs()) == ("CREATE_COMPLETE", {"said": None})
    root.act("suspend").ends("SUSPEND_COMPLETE").act("resume").ends("RESUME_COMPLETE").act("check").ends("CHECK_FAILED")
    root.patch().ends("UPDATE_COMPLETE")
    assert root.outputs() == {"said": "a b"}
    root.nested("inner").delete().ends("DELETE_COMPLETE")
    root.delete().ends("DELETE_COMPLETE")


@pytest.mark.slow
def test_a_scaling_group_replaces_a_deleted_member(calor):
    group = resource("OS::Heat::AutoScalingGroup", min_size=2, max_size=3, resource=resource("child.yaml"))
    root = Remote.create(calor, {"group": group}, {"child.yaml": child()})
    group = root.nested("group")

    group.nested(min(group.ids())).delete().ends("DELETE_COMPLETE")

    root.patch().ends("UPDATE_COMPLETE")
    assert list(group.states().values()) == ["CREATE_COMPLETE"] * 2


@pytest.mark.parametrize("where", ["the resource", "the nested stack", "the root"])
def test_protection_holds(calor, where):
    template = child(disk=DISK | (PROTECT if where == "the resource" else {}))
    holder, tags = PROTECT if where == "the nested stack" else {}, "calor:protect" * (where == "the root")
    _, inner = family(calor, template, holder, tags=tags)

    assert "protected" in inner.refusal("DELETE")[1]
    assert "protected" in inner.refusal("PUT", body={"template": child()})[1]


@pytest.mark.parametrize("where", ["the resource", "the nested stack"])
def test_retain_holds(calor, where):
    is_own = where == "the resource"
    _, inner = family(calor, child(disk=DISK | (RETAIN if is_own else {})), {} if is_own else RETAIN)
    disk = inner.ids()["disk"]

    inner.delete().ends("DELETE_COMPLETE")

    assert not calor.lost(disk)


@pytest.mark.slow
def test_retain_on_a_stack_further_out_holds(calor):
    _, inner = family(calor, child(deep=resource("deep.yaml")), RETAIN, files={"deep.yaml": hot({"disk": DISK})})
    deep = inner.nested("deep")
    disk = deep.ids()["disk"]

    deep.delete().ends("DELETE_COMPLETE")

    assert not calor.lost(disk)


@pytest.mark.slow
def test_nothing_of_the_parents_is_destroyed_with_it(calor):
    template = child(net=NET)
    template["outputs"]["net"] = {"value": ref("net")}
    root, inner = family(calor, template, beside={"subnet": subnet(attr("inner", "net"))})

    for _ in ("the checks refuse it", "and then the gate"):
        inner.delete().ends("DELETE_FAILED")
        assert not calor.lost(root.ids()["subnet"])
    root.patch().ends("UPDATE_COMPLETE")
    assert inner.state == "UPDATE_COMPLETE"


@pytest.mark.slow
def test_a_new_server_can_name_the_parents_network_and_take_its_deployments(calor):
    template = child(web=server(networks=[{"network": "mine"}]))
    template["outputs"]["web"] = {"value": ref("web")}
    deploy = resource("OS::Heat::SoftwareDeployment", server=attr("inner", "web"), signal_transport="NO_SIGNAL")
    beside = {"net": resource("OS::Neutron::Net", name="mine"), "subnet": subnet(), "deploy": deploy}
    root, inner = family(calor, template, {"depends_on": "subnet"}, beside)
    inner.call("PATCH", "/resources/web", {"mark_unhealthy": True})

    web = inner.after(1).patch().ends("UPDATE_COMPLETE").ids()["web"]

    assert root.patch().ends("UPDATE_COMPLETE").nested("inner").ids()["web"] == web


@pytest.mark.slow
@pytest.mark.parametrize("fuse", range(0, 26, 3))
def test_each_request_ends_though_the_server_is_killed(calor, sandbox, fuse):
    root, inner = family(calor, child(old=DISK))

    for send, state, disks in (
        (lambda: inner.put(child(new=DISK), parameters={"word": "x"}), "UPDATE_COMPLETE", 1),
        (lambda: inner.act("suspend"), "SUSPEND_COMPLETE", 1),
        (inner.delete, "DELETE_COMPLETE", 0),
    ):
        calor.die_after(fuse)
        send().ends(state)
        assert len(sandbox.inventory()["volumes"]) == disks
        assert (root.state, root.outputs()) == ("CREATE_COMPLETE", {"said": "x default" if disks else None})
    root.patch().ends("UPDATE_COMPLETE")


@pytest.mark.slow
@pytest.mark.parametrize("wait_s", [0, 0.01, 0.03, 0.06, 0.1, 0.3, 1, 3])
def test_a_request_may_meet_a_signal_that_deletes_the_stack(calor, wait_s):
    sizes = {"min_size": 0, "max_size": 2, "desired_capacity": 1}
    policy = {"auto_scaling_group_id": ref("group"), "adjustment_type": "exact_capacity", "scaling_adjustment": 0}
    resources = {
        "group": resource("OS::Heat::AutoScalingGroup", **sizes, resource=resource("child.yaml")),
        "none": resource("OS::Heat::ScalingPolicy", **policy),
    }
    root = Remote.create(calor, resources, {"child.yaml": child(disk=DISK)})
    group = root.nested("group")
    member = group.nested(min(group.ids()))

    root.call("POST", "/resources/none/signal", {})
    member.after(wait_s).send("PATCH", body={})

    assert member.ends("DELETE_COMPLETE") and group.ends("UPDATE_COMPLETE").ids() == {}
