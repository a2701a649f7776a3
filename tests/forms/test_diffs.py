"""The texts that a revision changed."""

import json

from tests.forms.support import HEAD, echoing
from tests.world import hot, resource


def entry(name, old_name, old, new, has_hidden_change=False):
    return {"name": name, "old_name": old_name, "old": old, "new": new, "has_hidden_change": has_hidden_change}


def test_files_are_paired_as_the_history_pairs_them(page):
    page.up(HEAD, files={"a/moved.sh": "1", "a/same.sh": "2", "a/gone.sh": "3"})
    page.up(HEAD + "# new\n", ("e.yaml", "{}"), files={"b/moved.sh": "4", "b/same.sh": "2"})

    assert page.diff(2) == [
        entry("t.yaml", "t.yaml", HEAD, HEAD + "# new\n"),
        entry("a/gone.sh", "a/gone.sh", "3", None),
        entry("b/moved.sh", "a/moved.sh", "1", "4"),
        entry("e.yaml", None, None, "{}"),
    ]
    assert [each["name"] for each in page.diff(2)] == page.history()[1]["files"]
    assert page.diff(1)[0] == entry("t.yaml", None, None, HEAD)
    assert [page.send("GET", "/stacks/s/diff", revision=each)[0] for each in (3, 0, "x")] == [404, 400, 400]


def test_a_value_that_either_revision_hides_is_masked_and_its_change_is_told(page):
    page.up(echoing(pw="type: string"), ("e.yaml", "parameters: {pw: sesame-1}"))
    page.up(echoing(pw="type: string, hidden: true"), ("e.yaml", "parameters: {pw: sesame-2}"))
    page.up(echoing(pw="type: string"), ("e.yaml", "parameters: {pw: sesame-2} # open"))
    masked = 'parameters: {pw: "******"}'

    assert page.diff(2)[1] == entry("e.yaml", "e.yaml", masked, masked, True)
    assert page.diff(3)[1] == entry("e.yaml", "e.yaml", masked, masked + " # open")
    assert "sesame" not in str([page.diff(number, "reader") for number in (2, 3)])


def test_a_reader_sees_no_password_that_an_earlier_revision_wrote(page):
    def up(password):
        template = hot({"it": resource("OS::Nova::Server", admin_pass=password) | {"condition": False}})
        page.up(json.dumps(template), files={"boot.sh": f"login {password}"})

    for password in ("sesame-1", "sesame-2", "sesame-3"):
        up(password)

    assert "sesame-1" in page.diff(2)[0]["old"]
    assert "sesame" not in str(page.diff(2, "reader"))
    assert [each["has_hidden_change"] for each in page.diff(2, "reader")] == [True, True]
