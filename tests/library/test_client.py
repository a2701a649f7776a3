"""Checking, planning, applying and deleting from Python."""

import dataclasses
import json
import pickle
import traceback

import pytest

import calor as library
from tests.library.support import APP, FAILING, SECRET, value, volume
from tests.review.support import HTTPS, NO_SSH, SSH, firewall, needs_opa
from tests.world import attr, hot, resource


@pytest.fixture(autouse=True)
def app(calor):
    calor.write("app.yaml", APP)


def test_a_stack_goes_up_changes_and_comes_down(client, name, command, capsys):
    assert client.check("app.yaml").names_checked
    plan = client.plan(name, "app.yaml")
    assert (plan.action, plan.harm, [(each.action, each.address) for each in plan.changes]) == (
        "create",
        "harmless",
        [("create", "lan")],
    )
    with pytest.raises(library.NoSuchStack):
        client.show(name)

    events = []
    made = client.up(name, "app.yaml", progress=events.append, tags=["a", "b"], timeout_mins=7, rollback=True)

    assert [each.status for each in events if each.address == "lan"] == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]
    assert (events[-1].address, events[-1].status) == ("", "CREATE_COMPLETE")
    assert made.outputs["id"] == made.stack.resources["lan"].physical_id == client.outputs(name)["id"]
    assert [made.stack.json[key] for key in ("tags", "timeout_mins", "rollback")] == [["a", "b"], 7, True]
    assert not client.plan(name, existing=True).has_changes

    changed = client.up(name, existing=True, parameters={"label": "two"})
    assert changed.stack.resources["lan"].properties["tags"] == ["two"]
    assert changed.outputs["id"] == made.outputs["id"]
    assert capsys.readouterr() == ("", "")
    assert command(f"show {name} -f json").json["status"] == "UPDATE_COMPLETE"

    assert client.down(name, allow="interrupting").stack.status == "DELETE_COMPLETE"
    with pytest.raises(library.NoSuchStack):
        client.outputs(name)


@pytest.mark.slow
def test_harm_needs_a_level_that_covers_it(client, name):
    before = client.up(name, volume()).stack.resources["data"].physical_id
    emptying = client.plan(name, hot())

    for allow in ({}, {"allow": "interrupting"}):
        for attempt in (
            lambda allow: client.up(name, hot(), **allow),
            lambda allow: client.apply(emptying, **allow),
            lambda allow: client.down(name, **allow),
        ):
            with pytest.raises(library.NotApproved, match=r'(?s)allow="destroys-data".*delete data ') as raised:
                attempt(allow)
            assert raised.value.plan.harm == "destroys-data"

    stack = client.show(name)
    assert (stack.status, stack.resources["data"].physical_id) == ("CREATE_COMPLETE", before)
    assert client.apply(emptying, allow=emptying.harm).stack.resources == {}


def test_a_create_whose_objects_exist_is_refused_at_any_level(client, name):
    client.up(name, "app.yaml")
    client.down(name, abandon=True, allow="destroys-data")

    with pytest.raises(library.NotApproved, match=r"(?s)exist already.*app.yaml:6"):
        client.up(name, "app.yaml", allow="destroys-data")
    with pytest.raises(library.NotApproved, match="exist already"):
        client.apply(client.plan(name, "app.yaml"), allow="destroys-data")

    assert client.up(name, "app.yaml", ignore="already-exists").stack.status == "CREATE_COMPLETE"


def test_a_plan_is_applied_as_it_was_made_and_only_once(client, name, calor):
    plan = client.plan(name, "app.yaml", parameters={"label": "planned"})
    calor.write("app.yaml", hot())

    assert client.apply(plan).stack.resources["lan"].properties["tags"] == ["planned"]
    with pytest.raises(library.Conflict, match="already"):
        client.apply(plan)

    stale = client.plan(name, existing=True, parameters={"label": "stale"})
    client.up(name, existing=True, parameters={"label": "newer"})
    with pytest.raises(library.Conflict, match="has changed since"):
        client.apply(stale)


def test_plans_pass_between_python_and_the_command_line(client, name, command):
    client.plan(name, "app.yaml", parameters={"password": SECRET}).save("first.json")
    command(f"up {name} --plan first.json")
    command(f"plan {name} --existing --parameter label=two --out second.json")

    result = client.apply(library.SavedPlan.load("second.json"))

    assert (result.stack.resources["lan"].properties["tags"], result.outputs["password"]) == (["two"], SECRET)


def test_only_a_plan_that_was_saved_and_left_alone_is_applied(quick, calor):
    document = quick.plan("s", "app.yaml").document
    with pytest.raises(library.Refused, match="edited"):
        quick.apply(library.SavedPlan.from_document({**document, "changes": []}))
    for text in ("", "[]", '{"sealed": "x", "format": 2}', json.dumps(quick.plan("s", "app.yaml").json)):
        calor.write("p.json", text)
        with pytest.raises(library.Refused, match=r"p\.json is not a saved plan"):
            library.SavedPlan.load("p.json")
    with pytest.raises(library.UsageError, match="Cannot read the plan"):
        library.SavedPlan.load("absent.json")

    result = quick.apply(library.SavedPlan.from_document(json.loads(json.dumps(document))))
    with pytest.raises(library.UsageError, match="Only a plan from"):
        quick.apply(result.plan)


def test_the_plans_of_earlier_releases_load(request):
    facts = [json.loads(each.read_text()) for each in request.config.rootpath.glob("tests/formats/*/facts.json")]
    documents = [each["saved plan"] for each in facts if "saved plan" in each]

    assert documents
    for document in documents:
        plan = library.SavedPlan.from_document(document)
        assert plan.document == document and "move lan to net" in str(plan)


def test_a_mistake_names_its_line_and_nothing_is_made(client, name, calor):
    calor.write("app.yaml", APP.replace("tags:", "tagz:"))

    for attempt in (client.check, lambda path: client.plan(name, path), lambda path: client.up(name, path)):
        with pytest.raises(library.Invalid, match=r"(?s)app.yaml:9:7.*9 \| +tagz.*did you mean `tags`") as raised:
            attempt("app.yaml")
        assert [(each.code, each.line) for each in raised.value.diagnostics] == [("unknown-property", 9)]
    with pytest.raises(library.NoSuchStack):
        client.show(name)


@pytest.mark.parametrize("rollback", [False, True])
def test_a_failure_names_its_line(client, name, calor, rollback):
    calor.write("t.yaml", FAILING)

    with pytest.raises(library.OperationFailed, match=r"(?s)subnet: .*t\.yaml:\d+") as raised:
        client.up(name, "t.yaml", rollback=rollback)

    [cause] = raised.value.causes
    assert cause.address == "subnet" and f"{cause.line} | {FAILING.splitlines()[cause.line - 1]}" in str(raised.value)
    assert raised.value.stack.status == ("ROLLBACK_COMPLETE" if rollback else "CREATE_FAILED")
    assert ("were undone" in str(raised.value)) == rollback
    assert pickle.loads(pickle.dumps(raised.value)).causes == (cause,)


def test_secrets_are_only_in_the_values_of_outputs(client, name, calor):
    given, seen = {"parameters": {"password": SECRET}}, []
    plan = client.plan(name, "app.yaml", **given)
    result = client.apply(plan, progress=seen.append)
    calor.write("t.yaml", FAILING)
    calor.write("n.yaml", APP.replace("type: string, hidden: true, default: not-given", "type: number, hidden: true"))
    for template in ("t.yaml", "n.yaml"):
        with pytest.raises(library.Error) as raised:
            client.up(f"{name}-2", template, **given)
        seen += [raised.value.json, traceback.format_exception(raised.value), raised.getrepr(funcargs=True)]

    assert result.outputs["password"] == client.outputs(name)["password"] == SECRET
    seen += [client, plan, plan.document, result, result.json, result.outputs, client.show(name).json]
    assert SECRET not in "".join(f"{each}{each!r}" for each in seen)


@needs_opa
@pytest.mark.slow
def test_policies_bind_plans_and_changes(client, name, calor):
    calor.write("open.yaml", hot({"wall": firewall(SSH)}))
    calor.write("keep.rego", 'package keep\n\ndeny contains "It stays" if input.action == "delete"\n')
    calor.write("broken.rego", "package broken\n\ndeny contains if if\n")
    unchecked = client.plan(name, "open.yaml")
    assert "+ rule: ingress IPv4 tcp 22 from anywhere" in str(unchecked)

    for attempt in (
        lambda: client.plan(name, "open.yaml", policies=NO_SSH),
        lambda: client.up(name, "open.yaml", policies=[NO_SSH]),
        lambda: client.apply(unchecked, policies=NO_SSH),
    ):
        with pytest.raises(library.Invalid, match=r"(?s)SSH must not be open.*open.yaml:\d"):
            attempt()
    for policy in ("absent.rego", "broken.rego"):
        with pytest.raises(library.Invalid, match=policy):
            client.up(name, "open.yaml", policies=policy)

    client.up(name, hot({"wall": firewall(HTTPS)}), policies=NO_SSH)
    with pytest.raises(library.Invalid, match="It stays"):
        client.down(name, allow="destroys-data", policies="keep.rego")


def test_a_plan_reports_drift_and_refresh_repairs_it(quick):
    template = hot(
        {"web": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}])}
    )
    broken = quick.up("s", template).stack.resources["web"].physical_id
    quick.sandbox.fail_server(broken)

    plan = quick.plan("s", template)
    assert plan.has_changes and list(plan.drift) == ["web"] and "drift in web" in str(plan)
    unread = quick.plan("s", template, skip_drift=True)
    assert unread.drift is None and "no changes" not in str(unread)

    quick.up("s", template, refresh=True, allow="destroys-data")
    assert [each["status"] for each in quick.objects("servers")] == ["ACTIVE"]
    assert str(quick.plan("s", template)).endswith("no changes")


def test_protection_is_lifted_only_by_name_and_by_level(quick):
    quick.up("s", value(1), tags="calor:protect")

    with pytest.raises(library.NotApproved, match="lift the protection of the stack"):
        quick.up("s", value(1), tags=[])
    with pytest.raises(library.Invalid, match="protected"):
        quick.down("s", allow="destroys-data")

    assert quick.down("s", allow="destroys-data", unprotect="/").stack.status == "DELETE_COMPLETE"


def test_a_cleared_parameter_returns_to_its_default(quick):
    quick.up("s", "app.yaml", parameters={"label": "two"})

    result = quick.up("s", existing=True, clear_parameters=["label"])

    assert result.stack.resources["lan"].properties["tags"] == ["one"]


def test_check_needs_no_cloud_and_no_state(calor):
    template = {**volume(image="no-such-image"), "parameters": {"spare": {"type": "string", "default": ""}}}

    found = library.connect().check(template)

    assert not found.names_checked and [each.code for each in found.warnings] == ["unused-parameter"]
    assert not (calor.folder / "state").exists()
    with pytest.raises(library.Invalid, match="unused-parameter"):
        library.connect().check(template, strict=True)
    with pytest.raises(library.Invalid, match="no-such-image"):
        library.connect(sandbox=True).check(template)
    assert not library.connect(sandbox=True).check(template, offline=True).names_checked


def test_an_output_without_a_value_raises_instead_of_reading_as_none(quick):
    template = value("a,b")
    template["outputs"]["third"] = {"value": {"str_split": [",", attr("r", "value"), 2]}}
    template["resources"]["r"] = resource("OS::Heat::RandomString")

    outputs = quick.up("s", template).outputs

    assert list(outputs) == ["v", "third"] and "third" in outputs and outputs["v"] == "a,b"
    with pytest.raises(library.OutputFailed, match="Output third has no value"):
        outputs.get("third")
    with pytest.raises(KeyError, match="did you mean `third`"):
        outputs["thrid"]


def test_results_are_frozen(quick):
    with pytest.raises(dataclasses.FrozenInstanceError):
        quick.plan("s", value(1)).harm = "harmless"


def test_nothing_in_a_message_can_control_a_terminal(quick):
    with pytest.raises(library.Invalid) as raised:
        quick.check(hot({"r": {"type": "No\x1b[2Jpe"}}))

    assert "No\\x1b[2Jpe" in str(raised.value) and "\x1b" not in str(raised.value.diagnostics[0])


def test_a_forced_deletion_leaves_what_is_in_use(quick):
    network = quick.up("s", "app.yaml").outputs["id"]
    quick.up("user", hot({"port": resource("OS::Neutron::Port", network=network)}))
    with pytest.raises(library.Invalid, match="in-use"):
        quick.down("s", allow="destroys-data")

    result = quick.down("s", allow="destroys-data", force=True)

    assert result.stack.status == "DELETE_COMPLETE" and network in result.stack.reason
    assert len(quick.objects("networks", id=network)) == 1


def test_one_resource_is_replaced_or_changed_by_itself(client, name):
    def networks(label):
        return hot({each: resource("OS::Neutron::Net", tags=[label]) for each in "ab"})

    before = client.up(name, networks("old")).stack.resources

    after = client.up(name, networks("old"), replaces="a", allow="interrupting").stack.resources
    assert [after[each].physical_id == before[each].physical_id for each in "ab"] == [False, True]

    client.up(name, networks("new"), only=["b"])
    assert [each.address for each in client.plan(name, networks("new")).changes] == ["a"]
