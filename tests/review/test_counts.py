"""A nested stack or a group that holds resources is not itself counted."""

from tests.service.reports.support import group, work
from tests.world import attr, hot, resource


def test_only_a_stack_that_holds_nothing_is_counted(world):
    later = group(attr("size", "value"), work())
    resources = {"size": resource("OS::Heat::RandomString", length=1, character_classes=[{"class": "digits"}])}
    resources |= {"web": group(2, {"type": "inner.yaml"}), "empty": group(0, work()), "later": later}

    plan = world.stack().propose(hot(resources), files={"inner.yaml": hot({"a": work()})}).to_json()

    counted = sorted(each["address"] for each in plan["changes"] if not each["holds_resources"])
    assert counted == ["empty", "later", "size", "web/0/a", "web/1/a"]
    assert plan["counts"]["create"] == len(counted)


def test_a_plan_with_errors_gives_no_verdict(calor):
    calor.write("t.yaml", hot({"fine": work(), "wrong": work(nothing=1)}))

    for form in ("text", "markdown", "json"):
        said = calor(f"plan NAME -t t.yaml -f {form}", expect=3)
        assert "nothing" in said.out + said.err
        assert "harm" not in (said.out + said.err).lower()


def test_the_command_line_counts_by_the_same_rule(calor):
    def write(word):
        calor.write("t.yaml", hot({"inner": resource("inner.yaml", unused=word), "a": work(value=word)}))

    calor.write("inner.yaml", hot({"a": work()}, parameters={"unused": {"type": "string"}}))
    write("one")
    calor("up NAME -t t.yaml")
    write("two")

    counts = calor("plan NAME -t t.yaml -f json").json["counts"]

    assert (counts["update"], counts["keep"]) == (1, 1)
    assert "1 to update, 1 unchanged." in calor("plan NAME -t t.yaml").out
