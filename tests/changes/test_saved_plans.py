import base64
import json

import pytest

from calor.changes import saved_plans
from calor.changes.request import CreateOrUpdate
from tests.internals import Conflict, Control, StopReason
from tests.world import hot, resource

PARAMETERS = {"size": {"type": "number", "default": 1}, "key": {"type": "string", "hidden": True, "default": "k"}}


def shop(**more):
    resources = {
        "disk": resource("OS::Cinder::Volume", size={"get_param": "size"}, **more),
        "word": resource("OS::Heat::Value", value=[{"get_param": "key"}, {"get_param": "OS::stack_id"}]),
    }
    return hot(resources, parameters=PARAMETERS, outputs={"word": {"value": {"get_attr": ["word", "value"]}}})


@pytest.fixture
def calor(calor):
    calor.write("t.yaml", shop())
    return calor


@pytest.mark.slow
def test_a_saved_plan_is_carried_out_as_it_was_made_whatever_the_files_say_by_then(calor):
    calor("plan NAME -t t.yaml --parameter key=hunter22 --out p.json")
    calor.write("t.yaml", hot())

    stack = calor("up NAME --plan p.json -f json").json["stack"]

    assert json.loads(calor("outputs NAME word").out) == ["hunter22", stack["id"]]
    assert "has been applied" in calor("up NAME --plan p.json", expect=4).err
    calor("down NAME --yes")
    assert "has been deleted since" in calor("up NAME --plan p.json", expect=4).err


@pytest.mark.slow
def test_the_file_shows_the_changes_and_no_secret(calor):
    calor("up NAME -t t.yaml")

    shown = calor("plan NAME -t t.yaml --parameter key=hunter22;size=2 --out p.json -f json").json

    text = (calor.folder / "p.json").read_text()
    saved = json.loads(text)
    assert "hunter22" not in text and b"hunter22" not in base64.b64decode(saved.pop("sealed"))
    assert saved == {"format": 2, **shown}
    [size] = saved["changes"][0]["properties"]
    assert (size["name"], size["old"], size["new"]) == ("size", 1, 2)


@pytest.mark.slow
def test_a_plan_is_refused_once_the_stack_has_changed(calor):
    calor("plan NAME -t t.yaml --out new.json")
    calor("up NAME -t t.yaml")
    calor("plan NAME -t t.yaml --parameter size=3 --out p.json")
    calor("up NAME -t t.yaml --parameter key=other")

    for file in ("new.json", "p.json"):
        assert "has changed since this plan was made" in calor(f"up NAME --plan {file}", expect=4).err
    assert calor.is_settled("--existing")


def test_a_plan_that_was_edited_or_is_for_another_stack_is_refused(calor):
    calor("plan NAME -t t.yaml --out p.json")
    saved = json.loads((calor.folder / "p.json").read_text())
    cases = {
        "was edited": json.dumps(saved | {"changes": []}),
        "is damaged": json.dumps(saved | {"sealed": saved["sealed"][:-40]}),
        "another release": json.dumps(saved | {"format": 4}),
        "not a saved plan": "Plan to create stack",
    }

    for complaint, text in cases.items():
        calor.write("bad.json", text)
        assert complaint in calor("up NAME --plan bad.json", expect=4).err
    assert "is for stack" in calor("up NAME-other --plan p.json", expect=4).err
    assert "give them to `calor plan`" in calor("up NAME --plan p.json --parameter size=9", expect=2).err
    assert "Cannot read the plan" in calor("up NAME --plan absent.json", expect=2).err
    calor("show NAME", expect=4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.slow
def test_a_plan_survives_being_saved_again_on_windows(calor, encoding):
    calor("plan NAME -t t.yaml --out p.json")
    calor.write("p.json", (calor.folder / "p.json").read_text().replace("\n", "\r\n").encode(encoding))

    assert "CREATE_COMPLETE" in calor("up NAME --plan p.json").out


def test_a_plan_with_errors_is_not_saved(calor):
    calor("plan NAME -t t.yaml --parameter size=big --out p.json", expect=3)

    assert not (calor.folder / "p.json").exists()


@pytest.mark.slow
def test_a_plan_names_what_forces_a_replacement_and_the_data_that_goes_and_needs_no_second_approval(calor):
    calor("up NAME -t t.yaml")
    before = calor.ids()
    calor.write("t.yaml", shop(image="cirros"))

    text = calor("plan NAME -t t.yaml --out p.json").out
    calor("up NAME --plan p.json")

    assert '"cirros"  forces replacement' in text and "loses what is on the volume" in text
    assert calor.ids()["disk"] != before["disk"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda t: t["outputs"].update(more={"value": 1}), "rewritten: more"),
        (lambda t: t["resources"]["disk"].update(deletion_policy="Retain"), 'of disk: "Delete" → "Retain"'),
        (lambda t: t["resources"]["disk"].update(metadata={"calor:protect": True}), "disk becomes protected"),
        (lambda t: t.update(description="A shop"), '→ "A shop"'),
        (lambda t: t["resources"]["disk"]["properties"].update(name="data"), "1 to update"),
    ],
)
def test_the_exit_code_tells_whether_anything_would_change(calor, edit, said):
    calor("plan NAME -t t.yaml --exit-code", expect=6)
    calor("up NAME -t t.yaml")
    calor.write("t.yaml", "# A comment changes nothing.\n" + (calor.folder / "t.yaml").read_text())
    assert calor.is_settled()
    edit(template := shop())
    calor.write("t.yaml", template)

    assert said in calor("plan NAME -t t.yaml --exit-code", expect=6).out
    calor("up NAME -t t.yaml")
    assert calor.is_settled()


@pytest.mark.slow
def test_markdown_keeps_users_text_inside_code_and_leads_with_the_losses(calor):
    calor("up NAME -t t.yaml")
    calor.write("t.yaml", shop(image="cirros", description="```\n<img src=x> @everyone"))

    text = calor("plan NAME -t t.yaml -f markdown").out

    before, inside, after = text.split("````")
    assert "> - `disk`: what is on the volume" in before and "**1 to replace" in before
    assert "\n!   replace  disk" in inside and "@everyone" in inside
    assert "<img" not in before and after == "\n"
    assert "error[" in calor("plan NAME -t t.yaml --parameter size=big -f markdown", expect=3).out


@pytest.mark.slow
def test_markdown_of_a_huge_plan_fits_in_a_comment(shell):
    shell.write("t.yaml", hot({f"{'x' * 30}{n}y{n}": resource("OS::Heat::None") for n in range(1500)}))

    text = shell("plan s --sandbox -t t.yaml -f markdown").out

    assert len(text) < 65_536 and "more lines" in text and "1,500 to create" in text


@pytest.mark.slow
def test_a_plan_that_was_reformatted_is_still_the_same_plan(calor):
    calor("up NAME -t t.yaml")
    calor("plan NAME -t t.yaml --parameter size=2.0 --out p.json")
    text = (calor.folder / "p.json").read_text()
    plain = json.dumps(json.loads(text, parse_float=lambda each: int(float(each))), sort_keys=True, indent="\t")
    assert ": 2.0" in text and ": 2.0" not in plain
    (calor.folder / "p.json").write_text(plain, encoding="utf-8-sig", newline="\r\n")

    calor("up NAME --plan p.json")


@pytest.mark.slow
def test_the_command_that_a_saved_plan_suggests_works_as_it_is_printed(calor, shell):
    printed = calor("plan NAME -t t.yaml --out 'my plan.json'").out

    shell(printed.rpartition("To carry it out: calor ")[2])

    assert calor.is_settled()


class Impatient(Control):
    def waiting(self, address, why):
        self.stop(StopReason.CANCEL)


def save(stack, template, **options):
    return json.loads(
        json.dumps(saved_plans.save(stack.propose(template, **options), stack.world.installation.store.sealer))
    )


def reopen(stack, saved):
    return stack.world.preview(stack.name, CreateOrUpdate(saved=saved))


def name_another_network(world, before=None):
    if before:
        world.call("network", "PUT", f"/networks/{before}", {"network": {"name": "old"}})
    return world.call("network", "POST", "/networks", {"network": {"name": "lan"}})["network"]["id"]


@pytest.mark.parametrize("was_begun", [False, True])
def test_a_plan_is_refused_if_a_name_in_it_has_come_to_mean_another_object(world, sandbox, was_begun):
    first, stack = name_another_network(world), world.stack()
    port = resource("OS::Neutron::Port", depends_on="disk", network="lan")
    saved = save(stack, hot({"disk": resource("OS::Cinder::Volume", size=1), "port": port}))
    if was_begun:
        world.run(world.apply(reopen(stack, saved), Impatient()))
    name_another_network(world, first)

    with pytest.raises(Conflict, match="give port other values"):
        reopen(stack, saved)


def test_a_plan_imports_no_other_object_than_it_shows(world, sandbox):
    first, stack = name_another_network(world), world.stack()
    saved = save(stack, hot({"net": resource("OS::Neutron::Net")}), imports={"net": "lan"})
    second = name_another_network(world, first)

    with pytest.raises(Conflict, match=f"import {second} as net"):
        reopen(stack, saved)


def test_a_plan_that_was_stopped_carries_on(world, sandbox):
    stack = world.stack()
    saved = save(stack, hot({"disk": resource("OS::Cinder::Volume", size=1)}))
    assert world.run(world.apply(reopen(stack, saved), Impatient())).state == "CREATE_FAILED"

    assert world.run(world.apply(reopen(stack, saved))).state == "UPDATE_COMPLETE"
    assert len(world.added_objects()) == 1


def test_a_plan_whose_creation_failed_is_tried_again(world, sandbox):
    stack = world.stack()
    saved = save(stack, hot({"net": resource("OS::Neutron::Net")}))
    approved = reopen(stack, saved)
    sandbox.set_quota("demo", "networks", 0)
    assert world.run(world.apply(approved)).state == "CREATE_FAILED"
    sandbox.set_quota("demo", "networks", 10)

    assert world.run(world.apply(reopen(stack, saved))).state == "UPDATE_COMPLETE"


def test_a_second_try_does_not_replace_what_the_plan_only_updates(world, sandbox):
    stack = world.up(hot({"step": resource("OS::Heat::TestResource", value="a")}))
    saved = save(stack, hot({"step": resource("OS::Heat::TestResource", value="b", fail=True)}))
    world.run(world.apply(reopen(stack, saved)))

    with pytest.raises(Conflict, match="would now also replace step"):
        reopen(stack, saved)


def test_a_saved_repair_removes_no_rule_that_it_did_not_show(world):
    def allow(port):
        rule = {"security_group_id": stack.physical_id("group"), "direction": "ingress", "protocol": "tcp"}
        ports = {"port_range_min": port, "port_range_max": port}
        world.call("network", "POST", "/security-group-rules", {"security_group_rule": rule | ports})

    template = hot({"group": resource("OS::Neutron::SecurityGroup")})
    stack = world.up(template)
    allow(23)
    saved = save(stack, template, converge=True)
    assert not reopen(stack, saved).plan.errors

    allow(24)

    with pytest.raises(Conflict, match="rules added ingress IPv4 tcp 24"):
        reopen(stack, saved)
