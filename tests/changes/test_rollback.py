import pytest

from tests.world import hot, resource


def saying(word, fail=False):
    resources = {"word": resource("OS::Heat::TestResource", value=word, fail=fail)}
    outputs = {"said": {"value": {"list_join": [" ", [word, {"get_param": "n"}]]}}}
    return hot(resources, parameters={"n": {"type": "string", "default": "0", "hidden": True}}, outputs=outputs)


@pytest.mark.slow
def test_a_rollback_returns_to_the_last_revision_that_was_completed_or_to_the_one_named(calor):
    for number, (word, code) in enumerate([("one", 0), ("two", 0), ("bad", 1), ("worse", 1)], 1):
        calor.write("t.yaml", saying(word, fail=bool(code)))
        calor(f"up NAME -t t.yaml --parameter n={number} --yes", expect=code)

    assert "word" in calor("plan NAME --revision previous").out
    calor("rollback NAME --yes")
    assert calor("outputs NAME said").out == "two 2\n"
    calor("rollback NAME 1 --yes")
    assert calor("outputs NAME said").out == "one 1\n"

    assert calor.is_settled("--existing")
    assert [each["number"] for each in calor("history NAME -f json").json["revisions"]] == [1, 2, 3, 4, 5, 6]


@pytest.mark.slow
def test_a_rollback_goes_through_a_plan_like_any_update(calor):
    calor.write("t.yaml", hot())
    calor("up NAME -t t.yaml")
    assert "no earlier revision" in calor("rollback NAME", expect=4).err
    assert "no revision 7" in calor("rollback NAME 7", expect=4).err
    calor.write("t.yaml", hot({"data": resource("OS::Cinder::Volume", size=1)}))
    calor("up NAME -t t.yaml")

    assert "can destroy data" in calor("rollback NAME", expect=4).err
    calor("up NAME --existing --tags calor:protect")
    assert "would delete `data`" in calor("rollback NAME 1 --yes", expect=3).err
    assert list(calor.ids()) == ["data"]
