import pytest

from calor.cli.views.sarif import sarif

NET = """\
heat_template_version: 2021-04-16
parameters:
  spare: {type: number, default: 1}
resources:
  lan:
    type: OS::Neutron::Net
    properties: {name: "é😀", sharred: true}
"""


def checked(calor, *arguments, expect=3):
    [run] = calor("check --format sarif -t", *arguments, expect=expect).json["runs"]
    return run


def place(result):
    [location] = result["locations"]
    return location["physicalLocation"]


def test_each_diagnostic_is_a_result_with_its_rule_its_region_and_its_hint(calor):
    calor.write("net.yaml", NET)

    log = calor("check --format sarif -t net.yaml", expect=3).json

    [run] = log["runs"]
    warning, error = run["results"]
    assert (log["version"], run["tool"]["driver"]["name"]) == ("2.1.0", "calor")
    assert (warning["level"], warning["ruleId"]) == ("warning", "unused-parameter")
    assert (error["level"], error["ruleId"]) == ("error", "unknown-property")
    assert error["message"]["text"] == "Unknown Property sharred\nhint: did you mean `shared`?"
    region = place(error)["region"]
    assert (region["startLine"], region["endLine"], run["columnKind"]) == (7, 7, "unicodeCodePoints")
    assert NET.splitlines()[6][region["startColumn"] - 1 : region["endColumn"] - 1] == "sharred"
    for result in run["results"]:
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert rule["id"] == result["ruleId"]
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))


def test_a_sound_template_gives_an_empty_list_so_that_old_alerts_close(calor):
    calor.write("empty.yaml", "heat_template_version: 2021-04-16\n")

    assert checked(calor, "empty.yaml", expect=0)["results"] == []


def test_a_uri_is_encoded_and_leads_from_the_top_of_the_repository_past_symbolic_links(calor, monkeypatch):
    (calor.folder / ".git").mkdir()
    calor.write("my stacks/né:t#1%.yaml", NET)
    (calor.folder / "link").symlink_to("my stacks")
    monkeypatch.chdir("my stacks")

    run = checked(calor, "../link/né:t#1%.yaml")

    artifact = place(run["results"][0])["artifactLocation"]
    assert artifact["uri"] == "my%20stacks/n%C3%A9%3At%231%25.yaml"
    assert run["originalUriBaseIds"][artifact["uriBaseId"]]["uri"] == calor.folder.as_uri() + "/"


def test_a_file_outside_the_repository_has_an_absolute_uri(calor, monkeypatch):
    calor.write("net.yaml", NET)
    (calor.folder / "inner/.git").mkdir(parents=True)
    monkeypatch.chdir("inner")

    result = checked(calor, "../net.yaml")["results"][0]

    assert place(result)["artifactLocation"] == {"uri": (calor.folder / "net.yaml").as_uri()}


def test_fingerprints_differ_and_outlive_an_edit_above_them(calor):
    def fingerprints(text):
        calor.write("net.yaml", text)
        return [
            each["partialFingerprints"]["primaryLocationLineHash"] for each in checked(calor, "net.yaml")["results"]
        ]

    before = fingerprints(NET)

    assert len(set(before)) == 2
    assert fingerprints("# A comment.\n" + NET) == before


def test_a_users_text_becomes_neither_a_placeholder_nor_a_link(calor):
    calor.write("net.yaml", NET.replace("sharred", "'{0} [here](there)'"))

    assert "Unknown Property {{0}} [here] (there)" in checked(calor, "net.yaml")["results"][1]["message"]["text"]


def test_a_hidden_value_is_not_in_the_log(calor):
    calor.write("net.yaml", NET.replace("default: 1", "default: hunter2, hidden: true"))

    out = calor("check --format sarif -t net.yaml", expect=3).out

    assert "Parameter 'spare' is invalid" in out
    assert "hunter2" not in out


@pytest.mark.parametrize(("content", "code"), [("a: [\n", "syntax"), (b"a: \xff\n", "encoding"), ("", "no-version")])
def test_a_file_that_is_no_template_still_gives_a_log(calor, content, code):
    calor.write("bad.yaml", content)

    [result] = checked(calor, "bad.yaml")["results"]

    assert (result["ruleId"], place(result)["artifactLocation"]["uri"]) == (code, "bad.yaml")


def test_a_mistake_in_no_file_is_put_at_the_top_of_the_template(calor):
    calor.write("net.yaml", NET)
    found = calor("check -f json -t net.yaml --parameter spare=many", expect=3).json["diagnostics"]

    result = sarif(found, "net.yaml")["runs"][0]["results"][0]

    assert result["message"]["text"].endswith("\nin --parameter")
    assert (place(result)["artifactLocation"]["uri"], place(result)["region"]["startLine"]) == ("net.yaml", 1)
