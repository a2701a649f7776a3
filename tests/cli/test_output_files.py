"""`plan --out` loses nothing that a user wrote."""

import json

from tests.world import hot


def test_a_plan_overwrites_an_earlier_plan_but_no_other_file(calor):
    (calor.folder / "app.json").write_text(text := json.dumps(hot({})))
    for _ in range(2):
        calor("plan app --sandbox -t app.json --out plan.json")

    assert "not a saved plan" in calor("plan app --sandbox -t app.json --out app.json", expect=4).err
    assert (calor.folder / "app.json").read_text() == text
