"""`plan`, `up`, `down` and `drift` on a stage, locally and through a server."""

import json
import shlex

import pytest

from tests.project.support import (
    actions,
    app,
    base,
    output,
    outputs,
    param,
    plans,
    results,
    strings,
    thing,
    values,
    volume_app,
    write_project,
)
from tests.review.support import POLICIES, needs_opa
from tests.world import hot, resource


def test_a_new_stage_is_planned_without_knowing_the_outputs_and_then_built_in_order(calor):
    write_project(calor)

    planned = calor("plan NAME -f json --exit-code", expect=6).json
    done = calor("up NAME -f json").json

    taking = plans(planned)["app"]
    assert taking["changes"][0]["new_properties"]["value"].startswith("(known later: the output `id` of stack")
    assert [(each["parameter"], each["known"]) for each in taking["links"]["taken"]] == [("id", False)]
    assert [each["stack"] for each in plans(planned)["base"]["links"]["affected"]] == [f"{calor.name}-app"]
    assert results(done) == [("base", "done"), ("app", "done")]
    assert values(calor, "NAME/app") == {"id": output(calor, "NAME/base", "id")}
    assert f"from the output `id` of stack {calor.name}-base" in calor("show NAME/app").out
    assert calor("plan NAME --exit-code").out.count("No changes.") == 4


def test_an_output_that_is_known_later_counts_as_the_worst_case_before_any_stack_changes(calor):
    write_project(calor, app_template=volume_app())
    calor("up NAME")
    before = output(calor, "NAME/base", "id")
    calor.write("base.yaml", base("2"))

    refused = calor("up NAME --allow interrupting -f json", expect=4).json

    assert results(refused) == [("base", "planned"), ("app", "not-approved")]
    assert actions(plans(refused)["app"]) == {"volume": "may replace"}
    assert "Add --yes" in (unasked := calor("up NAME", expect=4)).err
    assert f"may affect {calor.name}-app (parameter id)" in unasked.out
    assert unasked.err.endswith("No stack was changed.\n")
    assert output(calor, "NAME/base", "id") == before

    assert actions(plans(calor("up NAME --allow destroys-data -f json").json)["app"]) == {"volume": "replace"}
    assert values(calor, "NAME/app")["id"] == output(calor, "NAME/base", "id") != before


def test_an_output_that_the_plan_knows_is_passed_on_exactly(calor):
    def stated(id, other):
        return hot({"thing": thing(value=other)}, outputs=outputs(id=id))

    write_project(calor, stated("one", "a"))
    calor("up NAME")

    calor.write("base.yaml", stated("one", "b"))
    assert actions(plans(calor("plan NAME -f json").json)["app"]) == {}
    calor.write("base.yaml", stated("two", "b"))
    shown = calor("up NAME").out

    assert f'id: "one" → "two"  from the output `id` of stack {calor.name}-base' in shown
    assert f"affects {calor.name}-app (parameter id)" in calor("plan NAME/base --revision 1").out
    assert values(calor, "NAME/app") == {"id": "two"}


def test_an_attribute_that_a_later_step_changed_is_not_taken_for_a_changed_output(calor):
    """The server's record has the addresses from before its floating IP, and the output has those from after."""
    made = {
        "port": resource("OS::Neutron::Port", network="private"),
        "server": resource(
            "OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"port": {"get_resource": "port"}}]
        ),
        "ip": resource("OS::Neutron::FloatingIP", floating_network="public", port_id={"get_resource": "port"})
        | {"depends_on": "server"},
    }
    given = outputs(id={"list_join": [",", {"get_attr": ["server", "networks", "private"]}]})
    write_project(calor, hot(made, outputs=given))
    calor("up NAME")
    calor.write("base.yaml", hot(made | {"other": thing()}, outputs=given))

    done = calor("up NAME -f json").json

    assert "," in values(calor, "NAME/app")["id"]
    assert (actions(plans(done)["app"]), plans(done)["base"]["links"]["affected"]) == ({}, [])


def test_an_unknown_output_may_decide_a_count_or_a_condition(calor):
    def deciding(number):
        digits = [{"sequence": number, "min": 1}]
        drawn = resource("OS::Heat::RandomString", length=1, character_classes=[], character_sequences=digits)
        return hot({"drawn": drawn}, outputs=outputs(id={"get_attr": ["drawn", "value"]}))

    group = resource("OS::Heat::ResourceGroup", count=param("id"), resource_def=thing())
    made = {"group": group, "spare": thing() | {"condition": {"equals": [param("id"), "2"]}}}
    write_project(calor, deciding("2"), hot(made, parameters=strings("id")))

    assert actions(plans(calor("plan NAME -f json").json)["app"]) == {"group": "create", "spare": "may create"}
    assert len(calor("up NAME -f json").json["stacks"][1]["stack"]["resources"]) == 4

    calor.write("base.yaml", deciding("1"))
    assert actions(plans(calor("plan NAME --out p.json -f json").json)["app"])["spare"] == "may delete"
    assert len(calor("up NAME --plan p.json -f json").json["stacks"][1]["stack"]["resources"]) == 2


def test_a_mistake_in_a_later_stack_stops_the_command_before_the_first_changes(calor):
    write_project(calor, app_template=app(vlaue="x"))

    failed = calor("up NAME -f json", expect=3).json

    assert results(failed) == [("base", "planned"), ("app", "failed")]
    assert "did you mean `value`?" in calor("plan NAME -f markdown", expect=3).out
    calor("show NAME/base", expect=4)


def test_a_failure_stops_the_stacks_after_it_and_their_outputs_are_not_used(calor):
    write_project(calor, base(fail=True))

    failed = calor("up NAME", expect=1)

    assert [line.split()[1:] for line in failed.err.splitlines()[-2:]] == [
        ["failed", "CREATE_FAILED"],
        ["not", "begun"],
    ]
    assert f"`calor why {calor.name}/base " in failed.err
    assert "First cause: thing" in calor("why NAME/base").out
    assert "CREATE_FAILED, so its outputs may be wrong" in calor("up NAME/app", expect=4).err

    calor.write("base.yaml", base())
    assert results(calor("up NAME --yes -f json").json) == [("base", "done"), ("app", "done")]


def test_a_saved_plan_is_applied_by_the_command_that_it_suggests_and_only_once(calor, shell):
    write_project(calor)
    suggested = calor("plan NAME --out p.json").out.rpartition("To carry it out: calor ")[2]
    calor.write("base.yaml", "Its own files no longer count.")

    shell(shlex.join(shlex.split(suggested)))

    assert values(calor, "NAME/app") == {"id": output(calor, "NAME/base", "id")}
    assert "has been applied" in calor("up NAME --plan p.json", expect=4).err


def test_a_saved_plan_goes_on_after_the_stacks_that_it_has_done(calor):
    def held_in(network):
        made = {"port": resource("OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": "10.0.0.77"}])}
        return hot(made | network, parameters=strings(id=""))

    write_project(calor, app_template=held_in({"thing": thing(value=param("id"))}))
    calor("plan NAME --out p.json")
    calor.write("rival.yaml", held_in({}))
    calor("up NAME-rival -t rival.yaml")
    assert results(calor("up NAME --plan p.json -f json", expect=1).json) == [("base", "done"), ("app", "failed")]
    calor("down NAME-rival --yes")

    assert results(calor("up NAME --plan p.json -f json").json) == [("base", "done-before"), ("app", "done")]


def test_a_saved_plan_is_refused_whole_if_a_later_stack_has_changed_or_the_file_was_edited(calor):
    write_project(calor)
    calor("up NAME")
    before = output(calor, "NAME/base", "id")
    calor.write("base.yaml", base("2"))
    calor("plan NAME --out p.json")
    saved = json.loads((calor.folder / "p.json").read_text())

    def refusal(edit):
        edit(edited := json.loads(json.dumps(saved)))
        calor.write("edited.json", json.dumps(edited))
        return calor("up NAME --plan edited.json", expect=4).err

    assert "was edited" in refusal(lambda plan: plan["stacks"][1]["plan"]["changes"].clear())
    assert "was edited" in refusal(lambda plan: plan["stacks"][1]["plan"]["links"].clear())
    assert "not those of this plan" in refusal(lambda plan: plan["stacks"].reverse())
    assert "is for stage dev" in refusal(lambda plan: plan.update(stage="dev"))
    assert "of the whole stage" in calor("up NAME/app --plan p.json", expect=4).err
    calor("up NAME/app")
    assert "has changed since" in calor("up NAME --plan p.json", expect=4).err
    assert output(calor, "NAME/base", "id") == before


def test_a_plan_that_waits_for_an_output_is_never_run_without_it_or_with_another(calor):
    write_project(calor, hot({"thing": thing()}, outputs=outputs(id={"get_resource": "thing"}, other="x")))
    calor("plan NAME --out p.json")
    calor("up NAME/base")
    saved = json.loads((calor.folder / "p.json").read_text())["stacks"][1]["plan"]

    saved["links"]["taken"][0]["output"] = "other"
    calor.write("app.json", json.dumps(saved))
    assert "takes no such value" in calor("up NAME/app --plan app.json", expect=4).err
    saved["links"]["taken"].clear()
    calor.write("app.json", json.dumps(saved))
    assert "no values yet: id" in calor("up NAME/app --plan app.json", expect=4).err
    calor("show NAME/app", expect=4)


def test_down_goes_in_reverse_though_one_stack_uses_the_others_network(calor):
    made = {"net": resource("OS::Neutron::Net")}
    made["subnet"] = resource("OS::Neutron::Subnet", network={"get_resource": "net"}, cidr="10.7.0.0/24")
    port = hot({"port": resource("OS::Neutron::Port", network=param("net"))}, parameters=strings("net"))
    write_project(
        calor, hot(made, outputs=outputs(id={"get_resource": "net"})), port, parameter_outputs={"net": "base.id"}
    )
    calor("up NAME")
    assert results(calor("drift NAME --exit-code -f json").json) == [("base", "compared"), ("app", "compared")]
    calor("down NAME --allow harmless", expect=4)
    calor("down NAME/base --yes", expect=3)

    done = calor("down NAME --yes -f json").json

    assert results(done) == [("app", "done"), ("base", "done")]
    assert results(calor("drift NAME --exit-code -f json", expect=6).json) == [("base", "absent"), ("app", "absent")]
    calor("down NAME --yes", expect=4)


def test_down_deletes_nothing_if_a_later_stack_is_protected_and_passes_over_one_that_is_gone(calor):
    write_project(calor, stage={"stacks": {"base": {"tags": ["calor:protect"]}}})
    calor("up NAME")

    assert results(calor("down NAME --yes -f json", expect=3).json) == [("app", "planned"), ("base", "failed")]

    calor("down NAME/app --yes")
    calor("up NAME/base --tags open --yes")
    assert results(calor("down NAME --yes -f json").json) == [("app", "absent"), ("base", "done")]


def test_values_of_the_stage_and_of_flags_go_to_the_stacks_that_have_the_parameter(calor):
    taking = hot({"thing": thing(value={"list_join": ["", [param(n) for n in ("id", "a", "b", "c", "d")]]})})
    calor.write("env.yaml", {"parameters": {"a": "env", "b": "env", "id": "env"}})
    calor.write("d.txt", "file")
    stage = {"parameters": {"b": "stage", "c": "stage"}, "parameter_files": {"d": "d.txt"}, "timeout": 7}
    taking["parameters"] = strings("id", "a", "b", "c", "d")
    write_project(calor, base(), taking, stage, {"tags": "team"}, parameters_from="base", environments="env.yaml")

    stack = calor("up NAME --parameter c=flag -f json").json["stacks"][1]["stack"]

    expected = {"id": output(calor, "NAME/base", "id"), "a": "env", "b": "stage", "c": "flag", "d": "file"}
    assert (values(calor, "NAME/app"), stack["tags"], stack["timeout_mins"]) == (expected, ["team"], 7)
    assert "(cc) was not defined" in calor("plan NAME --parameter cc=1", expect=3).err
    assert f"Name one of: {calor.name}/base" in calor("plan NAME -e env.yaml", expect=2).err
    calor("plan NAME --existing --exit-code")


@needs_opa
def test_the_files_policies_bind_every_stack(calor):
    write_project(calor, top={"policies": str(POLICIES / "required_tags.rego")})
    assert "policy-denied" in calor("up NAME", expect=3).err

    calor("up NAME --tags owner=me,env=test")

    assert "policy-denied" in calor("up NAME/app --existing --tags other", expect=3).err


@pytest.mark.slow
def test_the_markdown_of_a_large_stage_fits_one_comment(shell):
    many = hot({f"thing-{'x' * number}": thing() for number in range(250)})
    write_project(shell, many, many, after="base")

    comment = shell("plan prod --sandbox -f markdown").out

    assert 50_000 < len(comment) < 65_536
    assert (comment.count("\n```"), comment.count("The rest is left out")) == (4, 2)
    assert "| `prod/app` | 250 to create. All harmless. |" in comment


@pytest.mark.slow
def test_a_signal_stops_the_stage_and_the_same_command_carries_on(shell):
    write_project(shell, base(action_wait_secs={"create": -1}))
    running = shell.start("up prod --sandbox --listen 127.0.0.1:0").until("thing  CREATE_IN_PROGRESS")
    assert "is held by `calor up prod-base`" in shell("up prod --sandbox", expect=4).err

    running.child.terminate()

    assert running.finish() == 130
    assert [line.split()[1] for line in running.seen.splitlines()[-2:]] == ["stopped", "not"]
    shell.write("base.yaml", base())
    assert results(shell("up prod --sandbox --yes --listen 127.0.0.1:0 -f json").json)[1] == ("app", "done")


@pytest.mark.slow
def test_with_wait_a_stage_is_planned_once_the_other_command_has_ended(shell):
    write_project(shell, base(action_wait_secs={"create": -1}))
    first = shell.start("up prod --sandbox").until("thing  CREATE_IN_PROGRESS")
    shell.write("base.yaml", base())
    second = shell.start("up prod --sandbox --yes --wait 100").until("Waiting up to 100 s")

    first.child.terminate()

    assert second.finish() == 0, second.seen


@pytest.mark.slow
@pytest.mark.parametrize("command", ["up", "down"])
def test_what_was_added_while_the_user_read_the_plans_is_not_deleted(shell, command):
    write_project(shell, base(), volume_app())
    shell("up prod --sandbox")
    shell.write("base.yaml", base("2"))
    asked = shell.start(f"{command} prod --sandbox", terminal=True).until("stack prod-app can destroy data in sandbox")
    larger = volume_app()
    larger["resources"]["added"] = resource("OS::Cinder::Volume", size=1)
    shell.write("app.yaml", larger)
    shell("up prod/app --sandbox")

    asked.type("y\n")

    assert asked.finish() == 4
    assert "prod-app has changed since" in asked.seen
    assert len(shell("show prod/app --sandbox -f json").json["resources"]) == 2


def test_a_stack_that_has_left_the_file_is_named_with_the_command_that_deletes_it(calor, shell):
    stacks = {key: {"template": "base.yaml"} for key in ("kept", "old", "off")}
    named, other = {"name": f"{calor.name}.own"}, {f"{calor.name}-eu": None}
    calor.write("base.yaml", base())
    calor.write("calor.yaml", {"stacks": stacks, "stages": {calor.name: {"stacks": {"off": named}}, **other}})
    assert calor("up NAME -f json").json["unlisted"] == []
    calor("up NAME-eu/old")
    del stacks["old"]
    named["enabled"] = False
    calor.write("calor.yaml", {"stacks": stacks, "stages": {calor.name: {"stacks": {"off": named}}, **other}})

    for command in ("plan NAME", "up NAME", "drift NAME"):
        assert calor(f"{command} -f json").json["unlisted"] == [f"{calor.name}-old", named["name"]]
    assert f"does not have `{calor.name}-old`" in calor("plan NAME -f markdown").out
    for warning in calor("down NAME --yes").err.splitlines():
        shell(f"{warning.partition('wanted: calor ')[2]} --yes")

    assert calor("plan NAME -f json").json["unlisted"] == []


@pytest.mark.slow
def test_a_saved_plan_that_takes_an_output_waits_for_its_killed_run_and_carries_on(shell):
    waiting = thing(value=param("id"), action_wait_secs={"create": -1})
    write_project(shell, app_template=hot({"slow": waiting}, parameters=strings("id")))
    shell("plan prod --sandbox --out p.json")
    first = shell.start("up prod --sandbox --plan p.json").until("slow  CREATE_IN_PROGRESS")
    second = shell.start("up prod --sandbox --plan p.json --wait 100").until("Waiting up to 100 s")

    first.child.kill()

    second.until("CREATE_IN_PROGRESS").child.terminate()
    assert second.finish() == 130, second.seen
    first.finish()
