"""Mistakes in how a secret is written, through every door. No error may repeat the secret."""

import base64
import json
import random
import subprocess
import sys
from types import SimpleNamespace

import pytest

from calor.cloud.transport import Received
from tests.api.guests.signing import of_user
from tests.api.served import Api
from tests.cli.conftest import calor
from tests.console.test_sessions import Visitor
from tests.server.conftest import server
from tests.template.support import check
from tests.world import hot, resource

__all__ = ["calor", "server"]

HIDDEN = {"type": "string", "hidden": True}
TEMPLATE = hot(
    {"it": resource("OS::Heat::Value", value=[{"get_param": "pw"}, {"get_param": "user"}])},
    parameters={"pw": HIDDEN, "user": {"type": "string", "default": "ann"}},
    outputs={name: {"value": {"get_param": name}} for name in ("pw", "user")},
)
# In every secret, each run of letters holds this.
PLANTED = "Zq7"
ENVIRONMENTS = [
    "parameters:\n  pw: @\n",
    "parameters:\n  pw:@\n",
    "parameters:\n  user: bob\n  pw:@\n",
    "parameters:\n  pw=@\n",
    "parameters:\n  pw @\n",
    "parameters:\n  - pw: @\n",
    "parameters:\n\tpw: @\n",
    "parameters:\n  pw: '@\n",
    'parameters:\n  pw: "@",\n',
    "parameters:\n  pw: “@”\n",
    "parameters:\n  pw: @\n  pw: @\n",
    "parameters:\n  pw: |\n    @\n  @\n",
    "parameters:\n  pw:\n@\n",
    "parameters:\npw: @\n",
    "parameters: pw: @\n",
    "parameters: {pw: @}\n",
    "parameters: {pw:@}\n",
    "parameters: {colour: red, pw: @\n",
    "parameters: {pw: a, colour: red} # was @\n",
    "paramters: {pw: @}\n",
    "parameters:\n  passwd: @\n",
    "parameter_defaults:\n  other: @\n",
    "parameter_defaults: {other:@}\n",
    "parameter_merge_strategies:\n  pw: @\n",
    "event_sinks:\n  - {type: webhook, target: 'http://127.0.0.1/@'}\n",
    "pw: @\n",
    "pw:@\n",
    '{"parameters": {"pw": "@",}}}',
]
DECLARATIONS = [
    "  pw:\n    type: number\n    hidden: true\n    default: @\n",
    "  pw:\n    type: string\n    hidden: true\n    default:@\n",
    "  pw:\n    type: string\n    hidden: true\n    defualt: @\n",
    "  pw:\n    type: string\n    hidden: true\n  default: @\n",
    "  pw:\n    type: string\n    hidden: true\n    default: |\n      @\n\t@\n",
    "  pw: {type: number, hidden: true, default: @}\n",
    "  pw: {type: string, hidden: true, default:@}\n",
]


def passwords():
    """Each character that means something in YAML comes first, in the middle and last, and then some at random."""
    signs, chance = [*"!&*#%@`|>'\"[]{},:?-=;\\ \t", " #", "!!", "? ", "- ", "<<"], random.Random(13)
    yield f"{PLANTED}a"
    for sign in signs:
        yield from (f"{sign}{PLANTED}a", f"{PLANTED}a{sign}{PLANTED}b", f"{PLANTED}a{sign}")
    for _ in range(30):
        yield "".join(chance.choice(signs) + f"{PLANTED}c" for _ in range(3))


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize("layout", ENVIRONMENTS)
@pytest.mark.parametrize("template", [TEMPLATE, hot()], ids=["hidden here", "hidden elsewhere"])
def test_no_slip_in_an_environment_gets_a_secret_quoted(layout, template):
    found = {each: check(template, environments=[layout.replace("@", each)]) for each in passwords()}

    assert any(found.values())
    assert {password: told for password, told in found.items() if PLANTED in json.dumps(told)} == {}


@pytest.mark.parametrize("layout", DECLARATIONS)
def test_no_slip_in_a_hidden_default_gets_it_quoted(layout):
    head = "heat_template_version: 2021-04-16\nparameters:\n"

    found = {each: check(head + layout.replace("@", each)) for each in passwords()}

    assert any(found.values())
    assert {password: told for password, told in found.items() if PLANTED in json.dumps(told)} == {}


@pytest.mark.parametrize(
    ("environment", "line", "words"),
    [
        ("parameters:\n  pw: !abc", "  pw: ******", "put quotes around"),
        ("parameters:\n  pw:abc", "  ******", "a space must follow each colon"),
        ("parameters: {pw: a,bc}", "parameters: {pw: ******,******}", "a value with a comma needs quotes"),
        ("parameters:\n  usr: bob", "  usr: ******", "did you mean `user`?"),
        ("paramters:\n  pw: a", "paramters:", "did you mean `parameters`?"),
        (
            "resource_registry: {OS::Heat::Value: My::Valu}",
            "resource_registry: {OS::Heat::Value: My::Valu}",
            "My::Valu",
        ),
    ],
)
def test_the_error_still_says_what_is_wrong_and_where(environment, line, words):
    [found] = check(TEMPLATE, environments=[environment])

    assert found["text"] == line
    assert words in f"{found['message']} {found['hint']}"


SLIPS = [f"parameters:\n  pw: !{PLANTED}\n", f"parameters:\n  pw:{PLANTED}\n", f"parameters: {{pw:{PLANTED}}}\n"]
FORMS = ["check", "check -f json", "check -f sarif", "graph", "plan s --sandbox -f markdown", "up s --sandbox -f json"]


@pytest.mark.parametrize("environment", SLIPS)
@pytest.mark.slow
def test_no_command_quotes_it_in_any_format(calor, server, monkeypatch, environment):
    calor.write("t.yaml", TEMPLATE)
    calor.write("e.yaml", environment)
    hook = [sys.executable, "-m", "calor.cli.hook", "-e", "e.yaml", "t.yaml"]

    told = [calor(f"{form} -t t.yaml -e e.yaml", expect=3) for form in FORMS]
    told.append(subprocess.run(hook, capture_output=True, text=True))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    told.append(calor("plan s --remote --os-cloud calor -t t.yaml -e e.yaml", expect=3))

    assert all("e.yaml" in str(each) for each in told)
    assert PLANTED not in str(told)


@pytest.mark.slow
@pytest.mark.parametrize("environment", SLIPS)
def test_no_api_quotes_it(server, environment):
    api, visitor = Api("calor", server.clouds_file), Visitor(server)
    visitor.log_in()
    body = {"stack_name": "slip", "template": TEMPLATE, "files": {"e.yaml": environment}}
    wish = {"template": {"name": "t", "content": TEMPLATE}, "layers": [{"name": "e.yaml", "content": environment}]}

    replies = [
        api.send("POST", path, body | given)
        for path in ("/stacks", "/stacks/preview", "/validate")
        for given in ({"environment_files": ["e.yaml"]}, {"environment": environment})
    ]
    replies += [visitor.api("POST", "/check", wish), visitor.api("POST", "/plans", {"name": "slip", "request": wish})]

    assert all('"severity": "error"' in each.text for each in replies)
    assert [each.text for each in replies if PLANTED in each.text] == []


@pytest.mark.parametrize("rest", ["=", "", "more"])
def test_no_api_quotes_the_part_of_a_secret_that_a_client_has_split_off(server, rest):
    api, given = Api("calor", server.clouds_file), {"pw": "abc", PLANTED: rest}
    members = {
        f"Parameters.member.{number}.Parameter{part}": text
        for number, pair in enumerate(given.items(), 1)
        for part, text in zip(("Key", "Value"), pair, strict=True)
    }

    replies = [
        api.send("POST", "/stacks", {"stack_name": "split", "template": TEMPLATE, "parameters": given}),
        of_user(api).v4(Action="CreateStack", StackName="split", TemplateBody=json.dumps(TEMPLATE), **members),
    ]

    assert all("split at each" in each.text and PLANTED not in each.text for each in replies)


@pytest.mark.parametrize(
    ("flags", "pw", "user"),
    [
        (["pw=a;user=bob"], "a", "bob"),
        (["user=bob; pw=a==;"], "a==", "bob"),
        (["pw=a;b c;d"], "a;b c;d", "ann"),
        (["pw=a;Zm9v==;", "user=b;pw=c"], "a;Zm9v==;", "b;pw=c"),
    ],
)
def test_a_lone_parameter_is_split_only_where_that_is_plainly_meant(calor, flags, pw, user):
    calor.write("t.yaml", TEMPLATE)

    calor("up s --sandbox -t t.yaml", *(f"--parameter={each}" for each in flags))

    assert [calor(f"outputs s {name}").out for name in ("pw", "user")] == [f"{pw}\n", f"{user}\n"]


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("rest", ["Zm9v==", "Zm9v=", "Zm9v=x", "", "Zm9v;user=bob", "user=bob;Zm9v", "user"])
@pytest.mark.parametrize("source", ["-t t.yaml", "--existing"])
def test_an_ambiguous_semicolon_is_refused_and_nothing_is_quoted(calor, rest, source):
    calor.write("t.yaml", TEMPLATE)
    calor("up s --sandbox -t t.yaml --parameter pw=old")
    # Without the template, what looks like a name is left to the plan, and a bare word is part of the value.
    code = {"Zm9v=": 3, "Zm9v=x": 3, "user": 0}.get(rest, 2) if source == "--existing" else 2

    for form in ("text", "json", "markdown"):
        told = calor(f"plan s --sandbox {source} -f {form} --parameter", f"pw={PLANTED};{rest}", expect=code)

        assert PLANTED not in str(told) and "Zm9v" not in str(told)
        assert not code or "`;`" in told.out + told.err


def test_a_list_works_without_the_template_at_hand(calor):
    calor.write("t.yaml", TEMPLATE)
    calor("up s --sandbox -t t.yaml --parameter pw=old")

    calor("up s --sandbox --existing --parameter 'pw=new==;user=bob'")

    assert [calor(f"outputs s {name}").out for name in ("pw", "user")] == ["new==\n", "bob\n"]


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (f"--paramter pw={PLANTED}", 2, "--paramter ******"),
        (f"--paramter=pw={PLANTED}", 2, "--paramter"),
        (f"--parameter pw=abc {PLANTED}", 2, "unrecognized arguments"),
        (f"--parameter {PLANTED}", 2, "KEY=VALUE"),
        (f"--parameter {PLANTED}==", 3, "was not defined"),
    ],
)
def test_a_slip_on_the_command_line_gets_no_value_quoted(calor, flags, code, words):
    calor.write("t.yaml", TEMPLATE)

    told = calor(f"check -t t.yaml {flags}", expect=code).err

    assert words in told
    assert PLANTED not in told


SECRET = f"{PLANTED}-first-line-of-a-key\n{PLANTED}-second-line"
ENCODED = base64.b64encode(f"#!/bin/sh\nlogin {SECRET}\nexit".encode()).decode()


@pytest.mark.parametrize("echo", [SECRET.splitlines()[1], SECRET[:14] + "...", ENCODED, ENCODED[:-5] + "..."])
def test_a_cloud_error_that_repeats_part_of_a_secret_or_encodes_it_is_struck(world, sandbox, echo):
    send = world.cloud.transport.send

    async def refusing(method, url, headers, body):
        if method == "POST" and url.endswith("/networks"):
            return Received(400, {}, json.dumps({"badRequest": {"message": f"Invalid description '{echo}'."}}).encode())
        return await send(method, url, headers, body)

    world.cloud.transport = SimpleNamespace(send=refusing, close=world.cloud.transport.close)
    template = hot({"it": resource("OS::Neutron::Net", name={"get_param": "pw"})}, parameters={"pw": HIDDEN})

    assert "Invalid description '******" in world.up(template, {"pw": SECRET}, expect="CREATE_FAILED").reason


@pytest.mark.parametrize(("given", "shown"), [({"get_param": "pw"}, "******"), ("another", "7")])
def test_a_short_secret_is_masked_only_in_the_errors_of_a_resource_that_holds_it(world, given, shown):
    send = world.cloud.transport.send

    async def refusing(method, url, headers, body):
        if method == "POST" and url.endswith("/networks"):
            return Received(400, {}, json.dumps({"badRequest": {"message": "Segment 7 is in use."}}).encode())
        return await send(method, url, headers, body)

    world.cloud.transport = SimpleNamespace(send=refusing, close=world.cloud.transport.close)
    holder = resource("OS::Heat::Value", value={"get_param": "pw"})
    network = resource("OS::Neutron::Net", name=given) | {"depends_on": "holder"}
    template = hot({"holder": holder, "it": network}, parameters={"pw": HIDDEN})

    assert f"Segment {shown} is in use" in world.up(template, {"pw": "7"}, expect="CREATE_FAILED").reason
