import html
import re

import pytest

from tests.service.reports.support import ask, ask_server, group, work
from tests.store.databases import noted_statements
from tests.world import attr, hot, ref, resource

INNER = hot({"net": resource("OS::Neutron::Net"), "port": resource("OS::Neutron::Port", network=ref("net"))})
SHOP = hot({"first": work(), "web": group(2, {"type": "inner.yaml"}, depends_on="first")})
AWKWARD = [
    *("end", "subgraph", "graph", 'a"b', "back\\slash\\", "\\N", "<b>bold</b>", "`code`", "&amp;", "#35;", "a]; x[b"),
    *("%%{init: {}}%%", "$$x$$", "fa:fa-user", "direction TB", "style x:y#z", "_it_", "1. one", "ünï 日本"),
]


@pytest.fixture
def shop(calor):
    calor.write("inner.yaml", INNER)
    calor.write("shop.yaml", SHOP)
    return calor


def shape(graph):
    return {node["address"]: (node["parent"], node["nested"], node["group"], node["needs"]) for node in graph["nodes"]}


def test_a_template_is_expanded_through_groups_and_nested_templates_without_any_state(shop):
    assert shape(shop("graph -t shop.yaml -f json").json) == {
        "first": ("", False, False, []),
        "web": ("", True, True, ["first"]),
        **{f"web/{index}": ("web", True, False, []) for index in "01"},
        **{f"web/{index}/net": (f"web/{index}", False, False, []) for index in "01"},
        **{f"web/{index}/port": (f"web/{index}", False, False, [f"web/{index}/net"]) for index in "01"},
    }
    assert not (shop.folder / "state").exists()


@pytest.mark.parametrize("format", ["mermaid", "dot"])
def test_a_sound_stack_is_drawn_as_its_template_is(shop, format):
    shop("up shop -t shop.yaml --sandbox")

    assert shop(f"graph shop -f {format}").out == shop(f"graph -t shop.yaml -f {format}").out


@pytest.mark.slow
def test_a_server_gives_the_same_graph(shop, remote):
    remote("up drawn -t shop.yaml --remote")

    assert shape(remote("graph drawn --remote -f json").json) == shape(shop("graph -t shop.yaml -f json").json)


def test_nested_stacks_are_subgraphs_and_arrows_run_in_the_order_of_creation(shop):
    shop.write("one.yaml", hot({"first": work(), "inner": resource("inner.yaml", "first")}))

    assert shop("graph -t one.yaml").out.splitlines() == [
        "flowchart LR",
        '  n0["first<br>OS::Heat::TestResource"]',
        '  subgraph n1["inner (inner.yaml)"]',
        '    n2["net<br>OS::Neutron::Net"]',
        '    n3["port<br>OS::Neutron::Port"]',
        "  end",
        "  n0 --> n1",
        "  n2 --> n3",
    ]
    dot = shop("graph -t one.yaml -f dot").out
    assert "subgraph cluster_n1 {" in dot
    assert "n0 -> n1 [lhead=cluster_n1]" in dot


def test_names_that_hold_quotes_markup_or_keywords_stay_text(calor):
    names = [name.replace("/", "") for name in AWKWARD]
    calor.write("t.yaml", hot({name: work() for name in names}))

    labels = re.findall(r'(?m)^  n\d+\["((?:[\w:]|#\d+;)+)<br>(?:[\w:]|#\d+;)+"\]$', calor("graph -t t.yaml").out)
    assert [re.sub(r"#(\d+);", lambda code: chr(int(code[1])), each) for each in labels] == names
    labels = re.findall(r'(?m)^  n\d+ \[label="((?:[^"\\]|\\["\\])+)\\n[\w:]+"\]$', calor("graph -t t.yaml -f dot").out)
    assert [html.unescape(re.sub(r"\\(.)", r"\1", each)) for each in labels] == names


def test_a_group_whose_size_is_not_known_says_what_it_hangs_on(calor):
    calor.write("t.yaml", hot({"web": group({"get_param": "n"}, work())}, parameters={"n": {"type": "number"}}))

    (web,) = calor("graph -t t.yaml -f json").json["nodes"]

    assert web["deferred"] == "the parameter `n`"
    assert len(calor("graph -t t.yaml --parameter n=3 -f json").json["nodes"]) == 4


def test_a_templates_mistakes_are_reported_as_check_reports_them(calor):
    calor.write("t.yaml", hot({"a": work(value=attr("nothing", "output"))}))

    assert calor("graph -t t.yaml", expect=3) == calor("check -t t.yaml", expect=3)


def test_a_stack_takes_no_parameters_and_must_exist(calor):
    assert "go with -t" in calor("graph shop --parameter a=b", expect=2).err
    assert "There is no stack shop" in calor("graph shop", expect=4).err


def test_a_failure_is_marked_and_what_it_held_up_is_not_made_yet(calor):
    calor.write("t.yaml", hot({"bad": work(fail=True), "later": group(1, work(), depends_on="bad")}))
    calor("up s -t t.yaml --sandbox", expect=1)

    bad, later = calor("graph s -f json").json["nodes"]

    assert (bad["status"], later["status"], later["group"]) == ("CREATE_FAILED", "INIT_COMPLETE", True)
    assert "Test Resource failed" in bad["reason"]
    assert "style n0 stroke:" in calor("graph s").out


def test_what_a_deletion_has_removed_is_not_drawn(served):
    served.up(hot({"slow": work(action_wait_secs={"delete": 60}), "quick": work(after="slow")}))
    served.settle()
    served.down()
    served.pass_time(5)

    nodes = ask_server(served, "graph")["nodes"]

    assert [(node["address"], node["status"]) for node in nodes] == [("slow", "DELETE_IN_PROGRESS")]


def test_a_hidden_id_is_masked(world):
    key = resource("OS::Nova::KeyPair", name={"get_param": "name"})
    stack = world.up(hot({"key": key}, parameters={"name": {"type": "string", "hidden": True}}), {"name": "sesame"})

    assert [node["physical_id"] for node in ask(stack, "graph")["nodes"]] == ["******"]


def test_the_number_of_statements_does_not_grow_with_the_stack(world, monkeypatch):
    files = {"inner.yaml": hot({"a": work()})}
    stacks = [world.up(hot({"web": group(count, {"type": "inner.yaml"})}), files=files) for count in (1, 30)]
    statements, counts = noted_statements(monkeypatch), []

    for stack in stacks:
        statements.clear()
        counts.append((len(ask(stack, "graph")["nodes"]), len(statements)))

    assert counts == [(3, counts[0][1]), (61, counts[0][1])]
