"""A stack's documents as texts, and the masks in them."""

import json

import pytest
import yaml

from tests.forms.support import HEAD, doc, echoing, errors, places
from tests.internals import MASK
from tests.safety.doors import DOORS
from tests.world import hot, resource

LOGIN = echoing(user="type: string, default: ann", pw="type: string, hidden: true", n="type: number, default: 1")
KEYED = (
    HEAD
    + """parameters:
  key:
    type: string
    hidden: true
    default: |
      sesame-1
      sesame-2
  n: {type: number, default: 1}
outputs:
  key: {value: {get_param: key}}
  n: {value: {get_param: n}}
"""
)


def test_texts_are_as_written_with_hidden_values_masked_in_place(page):
    environment = "\ufeff# café ☕\r\nparameters:\r\n  user: zoë  # who\r\n  pw: 'sesame-1'  # rotate\r\n"
    child = HEAD + "# é\nparameters:\n  word: {type: string, hidden: true, default: sesame-2}\n"
    page.up(LOGIN, ("e.yaml", environment), files={"c.yaml": child, "boot.sh": "# ******\n"}, tags=["a"], rollback=True)

    assert page.sources() == {
        "revision": 1,
        "template": doc("t.yaml", LOGIN),
        "environments": [doc("e.yaml", environment.replace("'sesame-1'", f'"{MASK}"'))],
        "files": [doc("boot.sh", "# ******\n"), doc("c.yaml", child.replace("sesame-2", f'"{MASK}"'))],
        "line_shifts": {},
        "tags": ["a"],
        "timeout_mins": None,
        "rollback": True,
    }


@pytest.mark.quick_cases(5)
@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("  pw: |\n    sesame\n    # sesame\n\n  # next\n", '  pw: "******"\n\n  # next\n'),
        ("  pw:\n    a: sesame\n    b: [sesame]\n  # next\n", '  pw: "******"\n  # next\n'),
        ("  pw:\n  - sesame\n  - 1.0e+20\n", '  pw: "******"\n'),
        ("  pw: # note\n  - sesame\n", '  pw: # note\n   "******"\n'),
        ("  pw: &it sesame\n  again: *it\n", '  pw: &it "******"\n  again: *it\n'),
        ("  <<: {pw: sesame}\n", '  <<: {pw: "******"}\n'),
        ("  pw: sesame\n  pw: sesame\n", '  pw: "******"\n  pw: "******"\n'),
        ("  pw: sesame-long  # was sesame-long\n", '  pw: "******"  # was ******\n'),
        ("  pw: [&x sesame]\n  again: *x\n", None),
    ],
)
def test_a_secret_of_any_form_is_masked_and_outlasts_an_edit(page, written, shown):
    kind = "string" if isinstance(yaml.safe_load(written)["pw"], str) else "json"
    hidden = {"pw": f"type: {kind}, hidden: true", "again": "type: string, hidden: true, default: x"}
    before = page.up(echoing(**hidden, n="type: number"), ("e.yaml", f"parameters:\n{written}  n: 1\n"))

    text = page.texts()["e.yaml"]

    assert "sesame" not in text + str(page.sources("reader"))
    assert shown is None or text == f"parameters:\n{shown}  n: 1\n"
    assert page.apply(None, {"e.yaml": text.replace("n: 1", "n: 2")}) == before | {"n": 2}
    assert page.texts()["e.yaml"] == text.replace("n: 1", "n: 2")
    if shown:
        assert page.bundle()["layers"][0]["content"] == f"parameters:\n{written}  n: 2\n"
    indented = page.texts()["e.yaml"].replace("\n  ", "\n        ")
    assert page.apply(None, {"e.yaml": indented}) == before | {"n": 2}


def test_json_that_yaml_cannot_read_is_masked_too(page):
    page.up(LOGIN, ("e.json", json.dumps({"parameters": {"user": "😀", "pw": "sesame"}})))

    text = page.texts()["e.json"]

    assert yaml.safe_load(text) == {"parameters": {"user": "😀", "pw": MASK}}
    assert page.apply(None, {"e.json": text + "  n: 2\n"}) == {"user": "😀", "pw": "sesame", "n": 2}


def test_a_secret_that_a_typo_made_a_key_is_masked(page):
    page.up(LOGIN, ("e.yaml", "parameter_defaults: {pw: ab,sesame}"))

    assert "sesame" not in str(page.sources())
    assert not page.plan_unchanged()["has_changes"]


@pytest.mark.parametrize("door", DOORS)
def test_sending_every_text_back_changes_nothing(page, door):
    parameters = {"pw": {"type": "string", "hidden": True, "default": "sesame"}, "p": {"type": "string"}}
    odd = ["2021-04-16", "yes", "1e3", 1e22, "=", "a\x85b", "\tx\ny", "“q”", {"<<": {"80": None}}, "x \n", "😀"]
    value = [{"get_param": "pw"}, {"get_param": "p"}, odd]
    template = hot({"v": resource("OS::Heat::Value", value=value)}, parameters=parameters)
    assert DOORS[door](page.server).up(template, parameters={"p": "x"}).is_done

    plan = page.plan_unchanged()

    assert (plan["has_changes"], plan["diagnostics"]) == (False, [])
    assert "sesame" not in str(page.sources())


def test_parsed_documents_keep_their_names_and_texts_through_an_edit(page):
    first = {"parameters": {"pw": "sesame", "n": 2}, "resource_registry": {"My::Thing": "OS::Heat::None"}}
    page.heat("POST", template=yaml.safe_load(LOGIN.replace("2021-04-16", "wallaby")), environment=first)
    page.heat("PATCH", environment={"parameters": {"user": "bob"}})
    page.heat("PATCH", environment={"parameters": {"user": "eve"}}, parameters={"n": 3})
    texts = page.texts()

    assert list(texts) == ["template", "environment"]
    assert yaml.safe_load(texts["environment"]) == first | {"parameters": {"user": "eve", "pw": MASK, "n": 2}}
    assert not page.plan_unchanged()["has_changes"]
    assert page.apply(cleared=["n"]) == {"user": "eve", "pw": "sesame", "n": 2}
    assert (page.texts(), page.history()[-1]["files"], page.diff(4)) == (texts, [], [])
    edited = texts["environment"].replace("  n: 2\n", "")
    assert page.apply(None, {"environment": edited}) == {"user": "eve", "pw": "sesame", "n": 1}


def test_an_environment_that_is_also_a_file_is_one_document(page):
    page.heat("POST", template=LOGIN, files={"e.yaml": "parameters: {pw: sesame}"}, environment_files=["e.yaml"])
    assert (page.sources()["environments"], page.sources()["files"]) == (
        [doc("e.yaml", 'parameters: {pw: "******"}')],
        [],
    )

    page.apply(None, {"e.yaml": 'parameters: {pw: "******", n: 5}'})

    assert json.loads(page.server.heat("GET", "s", "/files")[1]["e.yaml"]) == {"parameters": {"pw": MASK, "n": 5}}
    assert page.server.heat("GET", "s", "/environment")[1]["parameters"] == {"pw": MASK, "n": 5}
    page.apply(None, {"e.yaml": None}, values={"pw": "other"})
    assert page.server.heat("GET", "s", "/files")[1] == {}


def test_a_reader_is_shown_less(page):
    resources = {"it": resource("OS::Nova::Server", admin_pass="sesame-1") | {"condition": False}}
    template = json.dumps(hot(resources, parameters={"pw": {"type": "string", "hidden": True}}))
    sink = "event_sinks: [{type: webhook, target: 'http://127.0.0.1:9/sesame'}]"
    page.up(template, ("a.yaml", "parameters: {pw: ab} #sesame"), files={"b.yaml": sink, "c.sh": "visible"})

    assert [name for name, text in page.texts().items() if "sesame" in text] == ["t.yaml", "a.yaml", "b.yaml"]
    assert "sesame" not in str(page.texts("reader")) and page.texts("reader")["c.sh"] == "visible"


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("e.yaml", 'parameters:\n  pw: "******"\n  user: "******"\n', 3),
        ("e.yaml", 'parameters:\n  pw: "******x"\n', 2),
        ("e.yaml", 'parameters: {}\nparameter_defaults:\n  pw: "******"\n', 3),
        ("other.yaml", '\nparameters:\n  pw: "******"\n', 3),
    ],
)
def test_a_mask_anywhere_else_is_an_error_at_its_line(page, name, text, line):
    page.up(LOGIN, ("e.yaml", "parameters:\n  pw: sesame\n"))
    wish = {"name": "s", "request": page.request(None, {name: text})}
    approval = page.call("POST", "/plans", {"name": "s", "request": page.request()})["approval"]

    status, refusal = page.send("POST", "/changes", wish | {"approval": approval})

    assert status == 400
    assert places(refusal["error"]) == places(page.form(None, {name: text})) == [("misplaced-mask", name, line)]


def test_a_mask_is_not_taken_for_a_password(page):
    assert places(page.form(KEYED.replace("|\n      sesame-1\n      sesame-2", '"******"'))) == [
        ("misplaced-mask", "t.yaml", 6)
    ]
    page.up(KEYED)
    assert "only stands for a hidden value" in page.fields(values={"key": MASK})["key"]["error"]


def test_a_file_that_cannot_be_read_does_not_lose_its_masked_default(page):
    page.up(HEAD, files={"c.yaml": KEYED})

    assert errors(page.form(files={"c.yaml": page.texts()["c.yaml"] + "]"}))[0]["code"] == "syntax"


def test_the_forms_errors_are_at_the_lines_that_the_user_sees_and_quote_no_secret(page):
    page.up(KEYED)
    text = page.texts()["t.yaml"].replace("hidden: true", "constraints: [{allowed_pattern: x}]")

    form = page.form(text.replace("default: 1", "defualt: 1"))

    assert places(form) == [("unknown-key", "t.yaml", 7)]
    assert form["parameters"][0]["error"] and "sesame" not in str(form)


INLINE = f"""{HEAD}resources:
  inner:  # kept
    type: OS::Heat::Stack
    properties:
      template: |
        {HEAD}
        parameters:
          pw: {{type: string, hidden: true, default: sesame}}
        outputs:
          it: {{value: [{{get_param: pw}}, 1]}}
outputs:
  it: {{value: {{get_attr: [inner, outputs, it]}}}}
"""


@pytest.mark.parametrize("form", ["block", "CRLF", "JSON"])
def test_an_inline_templates_hidden_default_is_masked_and_outlasts_an_edit(page, form):
    as_json = json.dumps(yaml.safe_load(INLINE), default=str)
    written = {"block": INLINE, "CRLF": INLINE.replace("\n", "\r\n"), "JSON": as_json}[form]
    page.up(written)

    text = page.texts()["t.yaml"]

    assert text == written.replace("sesame", f'\\"{MASK}\\"' if form == "JSON" else f'"{MASK}"')
    assert not page.plan_unchanged()["has_changes"]
    assert page.apply(text.replace(", 1]", ", 2]")) == {"it": ["sesame", 2]}
    assert page.bundle()["template"]["content"] == written.replace(", 1]", ", 2]")
    [change] = page.diff(2)
    assert "sesame" not in str(change) and not change["has_hidden_change"]


@pytest.mark.parametrize(("old", "new"), [("inner", "renamed"), ("pw", "other"), (", 1]", ", 1"), ("  heat_", "  ")])
def test_an_inline_templates_mask_is_never_stored(page, old, new):
    page.up(INLINE)

    found = page.form(page.texts()["t.yaml"].replace(old, new))

    assert ("misplaced-mask", "t.yaml", 6) in places(found) and "sesame" not in str(found)


@pytest.mark.parametrize("broken", [KEYED + "]", "parameters: {pw: sesame"])
def test_a_file_that_cannot_be_read_and_may_hold_a_secret_is_masked_whole(page, broken):
    page.up(LOGIN, ("e.yaml", "parameters: {pw: other}"), files={"b.yaml": broken, "open.yaml": "parameters: {n: 1"})
    files = page.world.run(page.server.path_of("s")) + "/files"

    assert (page.texts()["b.yaml"], page.texts("reader")["open.yaml"]) == (MASK, "parameters: {n: 1")
    assert "sesame" not in str([page.diff(1), page.world.run(page.server.http("GET", files, None, "reader"))])
    assert errors(page.form(files={"b.yaml": MASK + " more"})) and errors(page.form(files={"c.yaml": MASK}))
    page.apply(files={"b.yaml": MASK})
    assert page.bundle()["files"]["b.yaml"] == broken


@pytest.mark.parametrize("more", ["", "---\nkey: value\n"])
def test_other_yaml_with_parameters_is_shown_as_written(page, more):
    text = f"kind: StorageClass  # fast\nparameters:\n  csi.storage.k8s.io/fstype: ext4\n{more}"
    page.up(KEYED, files={"class.yaml": text})

    assert page.texts()["class.yaml"] == text


@pytest.mark.parametrize("more", [{"condition": False}, {"depends_on": "bad"}])
def test_a_reader_sees_no_copy_of_a_password_that_no_resource_has_yet(page, more):
    given = {"flavor": "m1.tiny", "image": "cirros", "admin_pass": "sesame-1", "user_data": "login sesame-1"}
    resources = {"bad": resource("OS::Heat::TestResource", fail="depends_on" in more)}
    resources["it"] = resource("OS::Nova::Server", **given, networks=[{"network": "private"}]) | more
    DOORS["heat"](page.server).up(hot(resources))

    assert "login sesame-1" in str(page.sources())
    assert "sesame" not in str(
        [page.sources("reader"), page.send("GET", "/stacks/s/resource", None, "reader", address="it")]
    )


@pytest.mark.parametrize("password", ["sesame-1", {"if": [True, "sesame-1", "other"]}, {"get_param": "p"}])
def test_a_reader_sees_no_copy_of_the_password_of_a_resource_that_is_switched_off(page, password):
    resources = {
        "off": resource("OS::Nova::Server", admin_pass=password) | {"condition": False},
        "note": resource("OS::Heat::None", text="login sesame-1", script={"get_file": "run.sh"}),
    }
    parameters = {"p": {"type": "string", "default": "sesame-1"}} if "get_param" in password else {}
    page.up(json.dumps(hot(resources, parameters=parameters)), files={"run.sh": "login sesame-1"})
    path = page.world.run(page.server.path_of("s"))

    for part in ("/template", "/files"):
        assert "login sesame-1" in str(page.server.heat("GET", "s", part))
        assert "sesame" not in str(page.world.run(page.server.http("GET", path + part, None, "reader")))
    assert "sesame" not in str(page.call("GET", "/stacks/s/resource", None, "reader", address="note"))


TWO = echoing(a="type: string, hidden: true", b="type: string, hidden: true") + "# é, try sesame-1\n#**********\n"
BOTH = "\ufeffparameters:\r\n  a: sesame-1  # was sesame-1\r\n  b: sesame-2  # was sesame-2\r\n"


def test_a_secret_in_a_comment_outlasts_an_edit(page):
    page.up(TWO, ("e.yaml", BOTH))
    texts = page.texts()
    assert "sesame" not in str(texts)

    def swapped(text):
        return "".join(text.splitlines(keepends=True)[index] for index in (0, 2, 1))

    page.apply("# new\n" + texts["t.yaml"], {"e.yaml": swapped(texts["e.yaml"])})

    assert page.bundle()["template"]["content"] == "# new\n" + TWO
    assert page.bundle()["layers"][0]["content"] == swapped(BOTH)
    assert "sesame" not in str([page.texts(), page.diff(2)])


def test_a_masked_comment_can_be_removed_but_not_reworded(page):
    page.up(TWO, ("e.yaml", BOTH))
    text = page.texts()["t.yaml"]

    found = page.form(text.replace("try", "use"))

    assert places(found) == [("misplaced-mask", "t.yaml", 8)] and "sesame" not in str(found)
    assert places(page.form(text.replace(f"# é, try {MASK}", "#************"))) == []


@pytest.mark.parametrize("account", [None, "reader"])
def test_a_resources_line_can_be_found_in_the_masked_text(page, account):
    off = "  off_: {type: OS::Nova::Server, condition: false, properties: {admin_pass: sesame-3}}\n"
    page.up(f"{KEYED}resources:\n{off}  it:\n    type: OS::Heat::None\n")
    line, found = page.call("GET", "/stacks/s/resource", address="it")["place"]["line"], page.sources(account)

    written, shown = max(pair for pair in found["line_shifts"]["t.yaml"] if pair[0] <= line)

    assert line == 15
    assert found["template"]["text"].splitlines()[shown + line - written - 1].strip() in ("it:", '"it": {')
