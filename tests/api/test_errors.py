import pytest

from calor.api.errors import fault_for
from calor.changes.errors import NoSuchThing, Refused
from tests.internals import Conflict


@pytest.mark.parametrize(
    "words", ["It is not supported.", "Invalid stack name", "It could not be found.", "It already exists."]
)
def test_a_refusals_words_choose_neither_its_status_nor_its_type(words):
    faults = [fault_for(each) for each in (Refused(words), Conflict(words), NoSuchThing(words))]

    assert [(each.status, each.kind) for each in faults] == [
        (400, "Invalid"),
        (409, "ActionInProgress"),
        (404, "NotFound"),
    ]
