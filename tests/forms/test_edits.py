"""Requests that edit a stack's documents in place, and give it typed values."""

import pytest

from tests.cli.conftest import calor
from tests.forms.support import HEAD, echoing, places
from tests.forms.test_sources import KEYED
from tests.internals import MASK

__all__ = ["calor"]

TWO = echoing(a="type: number, default: 0", b="type: number, default: 0")


def test_a_key_that_is_removed_is_gone_from_every_copy_of_the_environment(page):
    page.up(TWO, ("e.yaml", "parameters: {a: 1, b: 1}"), ("f.yaml", "# nothing"))
    for number in (2, 3):
        page.up(None, ("e.yaml", f"parameters: {{a: {number}}}"))

    assert list(page.texts()) == ["t.yaml", "f.yaml", "e.yaml"]
    assert not page.plan_unchanged()["has_changes"]
    assert page.fields()["b"]["value"] == {"text": "1", "origin": "an earlier copy of e.yaml", "kind": "environment"}
    [warning] = page.form(None, {"e.yaml": ""})["diagnostics"]
    assert (warning["code"], "parameters.b" in warning["message"]) == ("earlier-copy", True)
    assert page.apply(None, {"e.yaml": ""}) == {"a": 0, "b": 0}


def test_an_environment_keeps_its_place_and_a_new_one_goes_on_top(page):
    page.up(TWO, ("e.yaml", "parameters: {a: 1}"), ("--parameter", {"a": 2}, "values"))

    assert page.apply(None, {"e.yaml": "parameters: {a: 3, b: 3}"}) == {"a": 2, "b": 3}
    assert page.apply(None, {"new.yaml": "parameters: {a: 4}"}) == {"a": 4, "b": 3}
    assert page.apply(None, {"new.yaml": None}) == {"a": 2, "b": 3}
    assert page.apply(cleared=["a"]) == {"a": 3, "b": 3}


def test_a_typed_value_beats_a_merge_and_a_new_environment_joins_one(page):
    merging = "parameters: {p: [x]}\nparameter_merge_strategies: {p: merge}"
    page.apply(echoing(p="type: comma_delimited_list"), {"e.yaml": merging})

    assert page.apply(None, {"f.yaml": "parameters: {p: [y]}"}, values={"p": "z"}) == {"p": ["z"]}
    assert page.server.root().parameters["p"]["origin"] == "the console"
    assert page.apply(cleared=["p"]) == {"p": ["x", "y"]}
    assert page.apply(echoing(p="type: json")) == {"p": ["x", "y"]}


def test_a_changed_environment_counts_whole_though_a_flag_once_cleared_its_value(page):
    page.up(TWO, ("e.yaml", "parameters: {a: 1}"))
    assert page.up(cleared=["a"]) == page.apply() == {"a": 0, "b": 0}

    assert page.apply(None, {"e.yaml": "parameters: {a: 2}"}) == {"a": 2, "b": 0}


def test_a_new_template_keeps_the_values_of_the_parameters_that_it_still_has(page):
    page.apply(TWO, {"e.yaml": "parameters:\n  b: 5"}, values={"a": "1", "b": "2"})

    assert page.apply(echoing(a="type: number")) == page.up() == {"a": 1}
    assert places(page.form(None, {"e.yaml": "parameters:\n  b: 6"})) == [("undeclared-parameter", "e.yaml", 2)]
    assert page.apply(TWO) == {"a": 1, "b": 0}


def test_edits_do_not_pile_layers_up_and_other_requests_build_on_them(page):
    page.apply(TWO, {"e.yaml": "parameters: {a: 0}"})
    for number in range(6):
        page.apply(None, {"e.yaml": f"parameters: {{a: {number}}}"}, values={"ab"[number % 2]: str(number)})

    assert len(page.bundle()["layers"]) == 3
    assert page.heat("PATCH", parameters={"a": 9}) == {"a": 9, "b": 5}
    assert page.up(revision=3) == {"a": 0, "b": 1}
    assert page.sources()["revision"] == 9


def test_typed_texts_are_parsed_by_the_server(page):
    template = echoing(l="type: comma_delimited_list", j="type: json", b="type: boolean")
    values = {"l": ' ["a,b", "c"]', "j": '{"n": 12345678901234567890}', "b": "yes"}

    assert page.apply(template, values=values) == {"l": ["a,b", "c"], "j": {"n": 12345678901234567890}, "b": True}
    [change] = page.plan(values={"j": '{"n": 12345678901234567891}'})["parameters"]
    assert (change["old"], change["new"]) == ({"n": 12345678901234567890}, {"n": 12345678901234567891})
    assert "is read as JSON" in page.fields(values={"l": "[a, b]"})["l"]["error"]
    assert page.heat("PATCH", parameters={"l": '["a", "b"]'})["l"] == ['["a"', ' "b"]']


@pytest.mark.parametrize("how", ["given as a secret", "once hidden"])
def test_what_is_typed_in_place_of_a_secret_is_secret(page, how):
    if how == "once hidden":
        page.apply(echoing(p="type: string, hidden: true"), values={"p": "sesame"})
        page.apply(echoing(p="type: string"))
    else:
        page.up(echoing(p="type: string"), ("the variable P", {"p": "sesame"}, "secrets"))

    told = [page.form(), page.form(values={"p": "sesame-2"}), page.plan(values={"p": "sesame-2"})]

    assert page.apply(values={"p": "sesame-2"}) == {"p": "sesame-2"}
    assert "sesame" not in str([told, page.history(), page.form()])
    assert page.fields()["p"]["hidden"] and told[2]["parameters"][0]["new"] == MASK


@pytest.mark.parametrize(
    "more",
    [{"template": {"name": "t", "content": HEAD}}, {"files": {"a": ""}}, {"cleared": ["a"]}, {"saved": {"a": 1}}],
)
@pytest.mark.parametrize("path", ["/plans", "/forms"])
@pytest.mark.quick_cases(3)
def test_an_edit_is_not_mixed_with_the_other_way_to_give_sources(page, path, more):
    status, reply = page.send("POST", path, {"name": "s", "request": page.request(HEAD) | more})

    assert (status, f'cannot go with "request.{next(iter(more))}"' in reply["error"]["message"]) == (400, True)


def test_a_timeout_of_zero_clears_the_timeout(page):
    page.up(HEAD, timeout_mins=5)
    request = page.request() | {"timeout_mins": 0}

    assert page.plan_of(request)["settings"] == [{"name": "timeout_mins", "old": 5, "new": None}]
    page.change(request)
    assert page.sources()["timeout_mins"] is None


@pytest.mark.slow
def test_the_command_line_clears_the_timeout_too(calor):
    calor.write("t.yaml", HEAD)
    calor("up s --sandbox -t t.yaml --timeout 5 --yes")
    assert "Timeout" in calor("show s --sandbox").out

    assert "timeout_mins" in calor("up s --sandbox --existing --timeout 0 --yes").out
    assert "Timeout" not in calor("show s --sandbox").out


def test_a_plan_has_an_edits_errors_beside_the_others_at_the_lines_that_the_user_sees(page):
    page.up(KEYED)
    text = page.texts()["t.yaml"].replace("hidden: true", "constraints: [{allowed_pattern: x}]")

    plan = page.plan(text.replace("default: 1", 'default: "******"'), values={"stray": "1"})

    assert sorted(places(plan), key=str) == [
        ("bad-default", "t.yaml", 6),
        ("bad-value", "t.yaml", 7),
        ("misplaced-mask", "t.yaml", 7),
        ("undeclared-parameter", "the console", None),
    ]
    assert "sesame" not in str(plan)
