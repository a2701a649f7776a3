"""`--parameters-from` and `--parameter-env`, and their keys in a project file, locally and through a server."""

import pytest

from calor import Conflict, SavedPlan, connect
from tests.project.support import (
    SECRET,
    actions,
    app,
    base,
    output,
    outputs,
    param,
    plans,
    strings,
    thing,
    values,
    write_project,
)
from tests.world import hot, resource

_READING = ("show", "events", "history", "why", "template", "template --environment", "drift")


def everything_about(calor, stack):
    said = [calor(f"{each.split()[0]} {stack} {' '.join(each.split()[1:])} -f json") for each in _READING]
    return "".join(each.out + each.err for each in said)


def test_outputs_with_the_names_of_parameters_are_taken_and_the_taker_is_named_in_later_plans(calor):
    calor.write("base.yaml", hot({}, outputs=outputs(id="one", size=2, names=["a", "b"], unused="x")))
    declared = strings("id", "size") | {"names": {"type": "comma_delimited_list"}}
    calor.write("app.yaml", hot({}, parameters=declared, outputs=outputs(**{each: param(each) for each in declared})))
    calor("up NAME-base -t base.yaml")

    shown = calor("up NAME-app -t app.yaml --parameters-from NAME-base --parameter size=3").out

    assert f'id: "one"  from the output `id` of stack {calor.name}-base' in shown
    assert values(calor, "NAME-app") == {"id": "one", "size": "3", "names": ["a", "b"]}
    calor("plan NAME-app -t app.yaml --parameters-from NAME-base --parameter size=3 --out p.json")
    calor.write("base.yaml", hot({}, outputs=outputs(id="two", size=5, names=["a", "b"], unused="y")))
    affected = calor("up NAME-base -t base.yaml -f json").json["plan"]["links"]["affected"]
    assert affected == [{"output": "id", "stack": f"{calor.name}-app", "parameter": "id"}]
    assert "expected another value of the output `id`" in calor("up NAME-app --plan p.json", expect=4).err
    calor("up NAME-app --existing --parameters-from NAME-base")
    assert values(calor, "NAME-app")["id"] == "two"


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"id": {"str_split": [",", "a", 3]}}, "which has no value"),
        ({"id": {"get_attr": ["none", "x"]}}, "it is null"),
        ({"di": "x"}, "its outputs are: di"),
    ],
)
def test_an_output_without_a_value_does_not_give_way_to_the_default(calor, given, said):
    made = {"none": resource("OS::Heat::None")}
    write_project(calor, hot(made, outputs=outputs(**given)), app() | {"parameters": strings(id="default")})

    assert said in calor("plan NAME", expect=3).err
    calor("up NAME/base")
    assert said in calor("up NAME-other -t app.yaml --parameters-from NAME-base", expect=3).err


def test_a_missing_stack_and_two_stacks_that_offer_one_parameter_are_refused(calor):
    write_project(calor)
    assert f"takes outputs of {calor.name}/base. There is no stack" in calor("plan NAME/app", expect=4).err
    for name in "ab":
        calor(f"up NAME-{name} -t base.yaml")
    both = "plan NAME-c -t app.yaml --parameters-from NAME-a --parameters-from NAME-b"

    assert 'both have an output "id"' in calor(both, expect=3).err
    calor(f"{both} --parameter id=x")


def test_a_secret_output_stays_secret_in_a_parameter_that_is_not_hidden(calor):
    def drawing(salt):
        made = {"drawn": resource("OS::Heat::RandomString", salt=salt)}
        return hot(made, outputs=outputs(id={"get_attr": ["drawn", "value"]}))

    write_project(calor, drawing("1"), app() | {"outputs": outputs(echo=param("id"))})
    said = calor("up NAME").out
    first = output(calor, "NAME/base", "id")
    said += calor("plan NAME --exit-code --out same.json -f json").out + calor("up NAME --plan same.json").out
    calor.write("base.yaml", drawing("2"))
    said += calor("plan NAME --out p.json").out + calor("up NAME --plan p.json -f json").out
    second = output(calor, "NAME/base", "id")

    said += everything_about(calor, "NAME/app") + "".join(each.read_text() for each in calor.folder.glob("*.json"))
    assert output(calor, "NAME/app", "echo") == second != first
    assert first not in said
    assert second not in said


def test_a_variables_value_is_shown_nowhere_though_the_template_forgot_hidden(calor, monkeypatch):
    monkeypatch.setenv("PASSWORD", SECRET)
    monkeypatch.setenv("PIN", "0098761")
    port = resource("OS::Neutron::Port", network="private", fixed_ips=[{"ip_address": param("id")}])
    calor.write("inner.yaml", hot({"port": port}, parameters=strings("id")))
    declared = strings("id") | {"pin": {"type": "number", "default": 1}}
    made = {"thing": thing(value=param("id"))}
    template = hot(made, parameters=declared, outputs=outputs(echo=param("id"), pin=param("pin")))
    calor.write("t.yaml", template)
    flags = "-t t.yaml --parameter-env id=PASSWORD --parameter-env pin=PIN"

    said = [calor(f"plan NAME {flags} --out p.json -f json"), calor("up NAME --plan p.json")]
    assert (output(calor, "NAME", "echo"), output(calor, "NAME", "pin")) == (SECRET, 98761)
    made["inner"] = resource("inner.yaml", id=param("id"))
    calor.write("t.yaml", template)
    said.append(calor("up NAME --existing -t t.yaml", expect=None))
    assert said[-1].code in (1, 3)
    said += [calor(f"{each} -t t.yaml --parameter-env pin=PASSWORD", expect=3) for each in ("check", "plan NAME")]

    text = "".join(each.out + each.err for each in said) + everything_about(calor, "NAME")
    text += (calor.folder / "p.json").read_text()
    assert "id: ******  from the variable PASSWORD" in text
    assert SECRET not in text
    assert "98761" not in text


def test_a_variable_without_a_value_is_named_unless_the_name_is_itself_a_secret(calor, monkeypatch):
    write_project(calor, parameter_env={"id": "PASSWORD"})
    monkeypatch.delenv("PASSWORD", raising=False)

    assert "The variable PASSWORD is not set" in (failed := calor("up NAME", expect=3)).err
    assert "calor.yaml:5:11" in failed.err
    calor("show NAME/base", expect=4)
    calor("check NAME --strict")
    calor("plan NAME --parameter id=x")
    monkeypatch.setenv("PASSWORD", "")
    assert "PASSWORD is empty" in calor("plan NAME -t app.yaml --parameter-env id=PASSWORD", expect=3).err
    for secret in (SECRET, "hunter2"):
        monkeypatch.setenv("PASSWORD", secret)
        assert secret not in calor(f"plan NAME -t app.yaml --parameter-env id={secret}", expect=3).err


def test_a_new_value_of_a_variable_is_a_change_and_a_saved_plan_keeps_its_own(calor, monkeypatch):
    write_project(calor, base(), app() | {"outputs": outputs(echo=param("id"))}, parameter_env={"id": "PASSWORD"})
    monkeypatch.setenv("PASSWORD", "first")
    calor("up NAME")
    monkeypatch.setenv("PASSWORD", SECRET)

    assert actions(plans(calor("plan NAME --out p.json -f json").json)["app"]) == {"thing": "update"}
    monkeypatch.delenv("PASSWORD")
    calor("up NAME --plan p.json")

    assert output(calor, "NAME/app", "echo") == SECRET


def test_python_refuses_a_saved_plan_whose_output_has_changed(shell):
    write_project(shell)
    shell("up prod/base --sandbox")
    shell("plan prod/app --sandbox --out stale.json")
    shell.write("base.yaml", base("2"))
    shell("up prod/base --sandbox --yes")
    shell("plan prod/app --sandbox --out fresh.json")

    with connect(sandbox=True) as client:
        with pytest.raises(Conflict, match="expected another value of the output `id`"):
            client.apply(SavedPlan.load("stale.json"))
        assert client.apply(SavedPlan.load("fresh.json")).stack.status == "CREATE_COMPLETE"
