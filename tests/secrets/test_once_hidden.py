"""A value that a template has hidden stays masked, whatever later templates say."""

import json
from contextlib import closing

import pytest

from calor.service.sources import Sources
from tests.api.guests.signing import of_user
from tests.api.served import Api
from tests.cli.conftest import calor
from tests.internals import ALL_ROUTES, MASK
from tests.secrets.old_release import DROPPED, HIDDEN, LOGIN_ENVIRONMENT, PLAIN, SWITCHED_OFF, login_stack, param, thaw
from tests.server.serving import Server
from tests.world import REAL_CLOUD, World, hot, resource

__all__ = ["calor"]

pytestmark = pytest.mark.skipif(bool(REAL_CLOUD), reason="the stored stacks are on the sandbox")
PLANTED = "sesame"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It starts on the state of an earlier release."""
    folder = tmp_path_factory.mktemp("once-hidden")
    thaw(folder / "state", label="")
    server = Server(folder)
    yield server
    server.stop()


@pytest.fixture(scope="module")
def api(server):
    return Api("calor", server.clouds_file)


def body(request):
    """A request of `released`, for the API."""
    texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in request["files"].items()}
    [environment] = request["environments"]
    files = texts | {"env0.yaml": environment if isinstance(environment, str) else json.dumps(environment)}
    return {"template": request["template"], "files": files, "environment_files": ["env0.yaml"]}


def shown(api, path):
    """All that a caller is told of a stack, but for outputs and metadata, by which a template hands values over."""
    _, _, name, id = path.split("/")
    replies = {"resources": api.get(f"{path}/resources", with_detail=True, nested_depth=2)}
    for route in ALL_ROUTES:
        part = route.path.replace("{stack_name}", name).replace("{stack_id}", id)
        if route.method == "GET" and part != route.path and "{" not in part and not part.endswith("/outputs"):
            url = api.root + route.prefix.format(tenant_id=api.project) + part
            replies[url] = api.http.get(url, params={"resolve_outputs": False}).json()
    for each in api.get(f"{path}/events")["events"]:
        replies[each["id"]] = api.http.get(each["links"][0]["href"]).json()
    for each in replies["resources"]["resources"]:
        for link in (link for link in each["links"] if link["rel"] == "nested"):
            replies[link["href"]] = api.http.get(f"{link['href']}/template").json()
    return replies


def require_masked(server, api, path):
    reader = Api("calor-reader", server.clouds_file)
    described = of_user(reader).call("DescribeStacks", StackName=path.split("/")[2])
    for replies in (shown(api, path), shown(reader, path) | {"outputs": reader.outputs(path), "cfn": described}):
        assert {name: reply for name, reply in replies.items() if PLANTED in json.dumps(reply)} == {}
        assert "visible" in json.dumps(replies)


@pytest.mark.parametrize("story", [DROPPED, SWITCHED_OFF], ids=["dropped", "switched off"])
@pytest.mark.slow
def test_it_stays_masked_through_later_updates(server, api, story):
    path = api.create(**body(story[0]))

    api.update(path, **body(story[1]))
    api.call("POST", f"{path}/snapshots", {})
    require_masked(server, api, api.wait(path, "SNAPSHOT_COMPLETE"))

    api.update(api.update(path, **body(story[1])), "PATCH")
    require_masked(server, api, path)
    page = api.http.get(f"{api.root}/calor/v1/{api.project}/stacks/{path.split('/')[2]}/history?before=4&limit=1")
    assert PLANTED not in page.text


@pytest.mark.parametrize("name", ["dropped", "switched-off"])
@pytest.mark.slow
def test_it_is_masked_in_what_an_earlier_release_stored(server, api, name):
    path = api.send("GET", f"/stacks/{name}").headers["Location"].removeprefix(api.url)

    require_masked(server, api, path)

    if name == "dropped":
        assert api.outputs(path)["login"] == "visible:sesame-dropped"


def test_what_an_earlier_release_stored_is_unchanged_and_masked_in_plans(tmp_path):
    with closing(World(thaw(tmp_path / "state"), seed=1)) as world:
        stack = world.stack("dropped")

        assert stack.plan(**DROPPED[1]) == {}
        changed = stack.propose(**DROPPED[1], parameters={"user": "other"}).to_json()
        removed = stack.propose(hot()).to_json()

        assert changed["changes"] and removed["parameters"]
        assert PLANTED not in json.dumps([changed, removed])


@pytest.mark.slow
def test_a_restore_or_a_rollback_to_a_time_before_it_was_hidden_keeps_it_masked(server, api):
    path = api.create(**body(DROPPED[1]))
    snapshot = api.call("POST", f"{path}/snapshots", {})["id"]
    api.wait(path, "SNAPSHOT_COMPLETE")
    failing = login_stack(HIDDEN)
    failing["resources"]["last"] = resource("OS::Heat::TestResource", fail=True)

    api.call("PUT", path, body(DROPPED[0]) | {"template": failing, "disable_rollback": False})
    require_masked(server, api, api.wait(path, "ROLLBACK_COMPLETE"))

    api.call("POST", f"{path}/snapshots/{snapshot}/restore")
    require_masked(server, api, api.wait(path, "RESTORE_COMPLETE"))


@pytest.mark.slow
@pytest.mark.parametrize("place", ["--sandbox", "--remote --os-cloud calor"])
def test_no_command_shows_it(calor, server, monkeypatch, place):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    calor.write("e.yaml", LOGIN_ENVIRONMENT)
    for name, declaration in (("open", PLAIN), ("hiding", HIDDEN)):
        calor.write(f"{name}.yaml", login_stack(declaration))
        calor(f"up once {place} -t {name}.yaml -e e.yaml --yes")
    calor.write("empty.yaml", hot())
    lines = [
        "up once -t open.yaml -e e.yaml --yes",
        "plan once --existing --parameter user=other -f markdown",
        "up once -t empty.yaml --yes",
        "rollback once 1 --yes",
        "show once",
        "history once",
        "plan once -t open.yaml -e e.yaml --parameter password=other",
    ]

    told = {line: calor(f"{line} {place}") for line in lines}

    assert {line: result for line, result in told.items() if PLANTED in str(result)} == {}
    assert calor(f"outputs once login {place}").out == "visible:sesame-dropped\n"


def holding(**declarations):
    return hot({"it": resource("OS::Heat::Value", value=list(map(param, declarations)))}, parameters=declarations)


@pytest.mark.parametrize(
    ("kind", "before", "after"),
    [
        ("number", 7, "7"),
        ("boolean", "true", True),
        ("comma_delimited_list", "a,b", ["a", "b"]),
        ("comma_delimited_list", "sesame-inside,one", "sesame-inside,two"),
        ("json", '{"a": 1, "b": 2}', {"b": 2, "a": 1}),
        ("json", {"password": "sesame-inside", "port": 1}, {"password": "sesame-inside", "port": 2}),
    ],
)
@pytest.mark.quick_cases(2)
def test_it_is_recognised_however_it_is_spelt(world, kind, before, after):
    stack = world.up(holding(p={"type": kind, "hidden": True}), {"p": before})

    assert stack.up(holding(p={"type": kind}), {"p": after}).show()["parameters"]["p"]["value"] == MASK


def test_it_is_recognised_under_another_name_and_a_new_open_value_is_shown(world):
    stack = world.up(holding(old=HIDDEN), {"old": "sesame-moved"})

    stack.up(holding(old=PLAIN, url=PLAIN), {"old": "no secret", "url": "db://ann:sesame-moved@host"})

    assert {name: each["value"] for name, each in stack.show()["parameters"].items()} == {
        "old": "no secret",
        "url": MASK,
    }


def test_a_hidden_default_stays_masked_as_a_value(world):
    stack = world.up(holding(p=HIDDEN | {"default": "sesame"}))

    assert stack.up(holding(p=PLAIN | {"default": "sesame"})).show()["parameters"]["p"]["value"] == MASK


@pytest.mark.slow
def test_reading_and_planning_cost_no_more_after_many_revisions(world):
    stack, counted = world.up(holding(p=HIDDEN), {"p": "sesame-0"}), []

    def opened_rows():
        counted.clear()
        stack.propose(holding(p=PLAIN), {"p": "sesame-0"})
        assert Sources.of(world.installation, stack.stored()).environment()["parameters"] == {"p": MASK}
        return len(counted)

    open_row = world.installation.store.sealer.decrypt
    world.installation.store.sealer.decrypt = lambda sealed: counted.append(1) or open_row(sealed)
    few = opened_rows()
    for number in range(1, 30):
        stack.up(holding(p=HIDDEN), {"p": f"sesame-{number}"})

    assert 0 < opened_rows() == few
