import json
import os
import subprocess
import sys

import pytest
from jsonschema import Draft7Validator

from calor.template.diagnostics import NOWHERE, Problems, Source
from calor.template.loading import load
from calor.types.properties import conform
from tests.cli.shell import EXAMPLES
from tests.internals import Limits, installed

HEAD = "heat_template_version: 2021-04-16\n"


def printed_schema(**environment):
    command = [sys.executable, "-m", "calor", "schema"]
    return json.loads(subprocess.run(command, env=os.environ | environment, capture_output=True, check=True).stdout)


@pytest.fixture(scope="module")
def editor():
    return Draft7Validator(printed_schema())


def flagged(editor, text):
    errors = editor.iter_errors(load(Source("", text), Problems(), Limits()))
    return sorted({".".join(map(str, error.absolute_path)) for error in errors})


def resource(definition):
    return f"{HEAD}parameters: {{p: {{type: json}}}}\nresources:\n  r: {definition}\n"


def server(properties):
    return resource(f"{{type: 'OS::Nova::Server', properties: {{flavor: f, image: i, {properties}}}}}")


def group(member, more=""):
    return resource(f"{{type: 'OS::Heat::ResourceGroup', properties: {{resource_def: {member}, {more}}}}}")


def branch(editor, name):
    rules = editor.schema["definitions"]["typed"]["then"]["allOf"]
    return next(rule["then"] for rule in rules if rule["if"]["properties"]["type"]["const"] == name)


@pytest.mark.slow
def test_the_schema_is_valid_draft_7(editor):
    assert Draft7Validator(Draft7Validator.META_SCHEMA).is_valid(editor.schema)
    assert editor.schema["$schema"] == Draft7Validator.META_SCHEMA["$id"]


@pytest.mark.slow
def test_every_example_is_accepted(editor):
    texts = {path: path.read_text() for path in EXAMPLES.rglob("*.yaml")}
    found = {path: flagged(editor, text) for path, text in texts.items() if "heat_template_version" in text}

    assert len(found) >= 10
    assert {path: places for path, places in found.items() if places} == {}


@pytest.mark.quick_cases(4)
@pytest.mark.parametrize(
    "text",
    [
        "heat_template_version: newton\nparameters:\nresources: []\noutputs: ''\nconditions:\nparameter_groups:\n",
        "heat_template_version: 2013-05-23\nresources: {r: {type: 'OS::Neutron::Net', properties: {name: {Ref: p}}}}\n"
        "parameters: {p: {type: string, hidden: 'yes', constraints: [{length: {min: '1'}}]}}",
        resource("{type: 'OS::Nova::Server', properties: {get_param: p}}"),
        resource("{type: 'OS::Nova::Server', external_id: abc}"),
        resource("{type: 'OS::Neutron::Net', properties: [], metadata: null, depends_on: '', deletion_policy: retain}"),
        resource("{type: 'OS::Heat::None', properties: {anything: 1}, condition: {not: false}}"),
        resource("{type: 'OS::Quantum::Net'}"),
        resource("{type: 'OS::Neutron::Subnet', properties: {network_id: n, cidr: 10.0.0.0/24, ip_version: '4'}}"),
        resource("{type: 'OS::Neutron::SecurityGroup', properties: {rules: [{protocol: 6}, {get_param: p}, null]}}"),
        server("name: 7, config_drive: 'TRUE', key_name: '', networks: {get_param: p}, metadata: {filter: a, b: c}"),
        server("user_data_format: {if: [true, RAW]}"),
        group("{type: 'OS::Heat::RandomString', properties: {length: '1%index%'}}"),
        group("{type: 'OS::Heat::RandomString', properties: {length: '_n_1'}}", "index_var: _n_"),
        group("{type: {get_param: p}}"),
    ],
)
def test_what_calor_accepts_is_accepted(editor, calor, text):
    calor.write("t.yaml", text)
    calor("check -t t.yaml")

    assert flagged(editor, text) == []


@pytest.mark.slow
def test_no_value_that_a_property_takes_is_refused(editor):
    samples = [None, "", "text", "4", "-1.5", "true", 0, 4, 2.5, True, [], ["a"], [None, ""], [{}], {}, {"a": [1]}]
    tried, refused = 0, []
    for kind in (each for each in installed().values() if not each.schemaless):
        validator = editor.evolve(schema=branch(editor, kind.name))
        for name, prop in kind.properties.items():
            choices = [value for each in prop.constraints for value in getattr(each, "allowed", ())[-5:]]
            for value in (*samples, prop.default, *choices, *map(str, choices), choices):
                problems = Problems()
                conform({name: value}, {name: prop}, NOWHERE, problems)
                if not problems.error_count:
                    tried += 1
                    errors = validator.iter_errors({"properties": {name: value}})
                    refused += [(kind.name, name, value) for error in errors if len(error.absolute_path) > 1]

    assert tried > 5000
    assert refused == []


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("heat_template_version: 2021-04-17\n", "heat_template_version"),
        (HEAD + "resource: {}\n", ""),
        (HEAD + "parameters: {p: {type: integer}}", "parameters.p.type"),
        (HEAD + "parameters: {p: {type: string, constraints: [{lenght: {min: 1}}]}}", "parameters.p.constraints.0"),
        (HEAD + "outputs: {o: {val: 1}}", "outputs.o"),
        ("heat_template_version: 2016-04-08\nconditions: {c: true}\n", ""),
        (resource("{type: 'OS::Nova::Server'}"), "resources.r"),
        (resource("{type: 'OS::Neutron::Net', propertes: {}}"), "resources.r"),
        (resource("{type: 'OS::Neutron::Net', deletion_policy: Keep}"), "resources.r.deletion_policy"),
        (resource("{type: 'OS::Neutron::Subnet', properties: {cidr: 10.0.0.0/24}}"), "resources.r.properties"),
        (resource("{type: 'OS::Heat::RandomString', properties: {length: 0}}"), "resources.r.properties.length"),
        (resource("{type: 'OS::Heat::RandomString', properties: {length: long}}"), "resources.r.properties.length"),
        (server("keyname: k"), "resources.r.properties"),
        (server("name: {get_parm: p}"), "resources.r.properties.name"),
        (server("user_data_format: raw"), "resources.r.properties.user_data_format"),
        (server("networks: private"), "resources.r.properties.networks"),
        (server("networks: [{netwrk: n}]"), "resources.r.properties.networks.0"),
        (group("{type: 'OS::Neutron::Net', properties: {nam: n}}"), "resources.r.properties.resource_def.properties"),
        (group("{type: 'OS::Neutron::Nett'}"), "resources.r.properties.resource_def.type"),
    ],
)
def test_a_mistake_that_calor_reports_is_flagged_where_it_is(editor, calor, text, place):
    calor.write("t.yaml", text)
    calor("check -t t.yaml", expect=3)

    assert flagged(editor, text) == [place]


@pytest.mark.parametrize(
    "name", ["OS::Nova::Sever", "OS::Nvoa::Server", "OS:Nova::Server", "OS::Nova::server", "OS::Nova::Servers"]
)
def test_a_type_one_slip_from_a_real_one_is_flagged_with_the_real_name(editor, name):
    [error] = editor.iter_errors({"heat_template_version": "wallaby", "resources": {"r": {"type": name}}})

    assert error.message == "'OS::Nova::Server' was expected"


@pytest.mark.parametrize("name", ["web.yaml", "../lib/db.template", "My::Server", "OS::Nova::BigServer"])
def test_a_type_may_be_a_file_or_an_alias_with_any_properties(editor, name):
    assert flagged(editor, resource(f"{{type: '{name}', properties: {{size: 3}}}}")) == []


def test_the_marks_in_a_resources_metadata_have_types(editor):
    def marked(metadata):
        return flagged(editor, resource(f"{{type: web.yaml, metadata: {metadata}}}"))

    assert marked("{'calor:protect': true, 'calor:moved_from': old, other: [1]}") == []
    assert marked("{'calor:protect': {get_param: p}}") == []
    assert marked("{'calor:ignore': [flavor], 'calor:delete_first': true}") == []
    assert marked("{'calor:ignore': {flavor: true, image: true}, 'calor:delete_first': soon}") == [
        "resources.r.metadata.calor:delete_first",
        "resources.r.metadata.calor:ignore",
    ]
    assert marked("{'calor:protect': always, 'calor:moved_from': [old]}") == [
        "resources.r.metadata.calor:moved_from",
        "resources.r.metadata.calor:protect",
    ]


def test_a_property_has_its_description_default_and_choices_and_an_old_spelling_is_not_suggested(editor):
    properties = branch(editor, "OS::Neutron::Subnet")["properties"]["properties"]["else"]["properties"]

    assert properties["ip_version"]["description"].endswith(". Default: 4.")
    assert properties["ip_version"]["default"] == 4
    assert properties["ip_version"]["allOf"][0]["anyOf"][0] == {"enum": [4, 6]}
    assert properties["network_id"]["doNotSuggest"]


@pytest.mark.slow
def test_an_installed_plugins_types_are_in_it(editor, tmp_path):
    (tmp_path / "example-1.dist-info").mkdir()
    (tmp_path / "example-1.dist-info/METADATA").write_text("Name: example\nVersion: 1\n")
    (tmp_path / "example-1.dist-info/entry_points.txt").write_text("[calor.resources]\nmine = calor_example:TYPES\n")
    path = os.pathsep.join([str(tmp_path), str(EXAMPLES / "plugin")])
    extended = Draft7Validator(printed_schema(PYTHONPATH=path, PYTHONDONTWRITEBYTECODE="1"))
    misspelt = resource("{type: 'Example::Slug', properties: {txt: a}}")

    assert flagged(extended, (EXAMPLES / "plugin/stack.yaml").read_text()) == []
    assert flagged(extended, misspelt) == ["resources.r.properties"]
    assert flagged(editor, misspelt) == []
