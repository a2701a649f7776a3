"""Updates that keep what they do not give, as `--existing` asks. Earlier environments mean what they meant then."""

from tests.template.support import echo, giving, param
from tests.world import attr, resource

MERGING = [
    {"parameter_defaults": {"p": "a"}, "parameter_merge_strategies": {"p": "merge"}},
    {"parameter_defaults": {"p": "b"}},
]
PARENT = giving({"child": resource("child.yaml")}, p=attr("child", "p"))


def test_a_parameter_that_the_template_dropped_does_not_come_back_with_its_old_value(world):
    with_both = giving(seen=[param("p"), param("q")]) | {
        "parameters": {name: {"type": "string", "default": "fresh"} for name in "pq"}
    }
    stack = world.up(with_both, {"p": "by flag"}, environments=[{"parameters": {"q": "by file"}}])

    stack.up(giving(), existing=True).up(None, existing=True)

    assert stack.up(with_both, existing=True).outputs() == {"seen": ["fresh", "fresh"]}
    assert stack.up(None, {"q": "anew"}, existing=True).outputs() == {"seen": ["fresh", "anew"]}
    assert stack.up(giving(), existing=True).up(None, revision=1).outputs() == {"seen": ["by flag", "by file"]}


def test_a_value_outlasts_any_number_of_templates_that_declare_it(world):
    stack = world.up(echo(), environments=[{"parameters": {"p": "kept"}}])
    for default in "abc":
        assert stack.up(echo(default=default), existing=True).outputs() == {"p": "kept"}


def test_old_environments_are_not_merged_again_by_a_parameters_new_type(world):
    stack = world.up(echo(), environments=MERGING)
    assert stack.outputs() == {"p": "ab"}

    assert stack.up(echo("comma_delimited_list"), existing=True).outputs() == {"p": ["ab"]}
    assert stack.up(echo("comma_delimited_list", default="x"), existing=True).outputs() == {"p": ["ab"]}
    assert stack.up(None, existing=True, environments=MERGING).outputs() == {"p": ["a", "b"]}


def test_old_environments_keep_their_merged_value_when_a_nested_template_changes(world):
    stack = world.up(PARENT, files={"child.yaml": echo("comma_delimited_list")}, environments=MERGING)

    stack.up(None, existing=True, files={"child.yaml": giving(p=1)})

    stack.up(None, existing=True, files={"child.yaml": echo("json")})
    assert stack.outputs() == {"p": ["a", "b"]}


def test_a_null_in_a_later_update_returns_a_parameter_to_its_default(world):
    stack = world.up(echo(default="own"), environments=[{"parameters": {"p": "given"}}])

    assert stack.up(None, existing=True, environments=[{"parameters": {"p": None}}]).outputs() == {"p": "own"}


def test_an_environment_that_is_sent_again_does_not_double_its_event_sink(world):
    layers = [{"event_sinks": [{"type": "webhook", "target": "http://127.0.0.1:9/events"}]}]
    stack = world.up(giving(), environments=layers)

    program = stack.propose(None, existing=True, environments=layers).context.program

    assert len(program.environment.event_sinks) == 1
