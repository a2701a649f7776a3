import json
import random

import pytest

from calor.api.encoding import encode
from calor.engine.secrets import without_signatures
from calor.service.disclosure import Sensitive


def chosen(part):
    if not isinstance(part, Sensitive):
        raise TypeError
    return part.for_members()


def some_value(chance, made, depth=0):
    kind = chance.randrange(9 if depth < 4 else 5)
    if kind < 5:
        long = chance.choice("aé") * chance.choice([2000, 20_000]) + "?Signature=abc"
        return [None, 1.5, 'a "b"\n', long, chance.choice(made)][kind]
    items = [some_value(chance, made, depth + 1) for _ in range(chance.choice([0, 1, 3, 6]))]
    keys = [None, 7, True, "é", "http://u:p@h", "k"]
    made.append([items, tuple(items), dict(zip(keys, items, strict=False)), Sensitive(lambda: items, None)][kind - 5])
    return made[-1]


@pytest.mark.parametrize("repeats", [False, True])
def test_a_reply_is_the_text_that_the_json_module_gives(repeats):
    for seed in range(40):
        body = {"body": some_value(random.Random(seed), [0], 1), "numbers": list(range(50))}
        whole = json.dumps(body, default=chosen)

        assert encode(body, chosen, repeats=repeats).joined().decode() == whole
        assert encode(body, chosen, without_signatures, repeats=repeats).joined().decode() == without_signatures(whole)


def test_what_a_lists_items_repeat_is_kept_once():
    text, settings = "x" * 300_000, {f"key{i}": i for i in range(2000)}
    body = {"items": [[{"name": i, "description": text, "inner": {"settings": settings}} for i in range(40)]]}

    document = encode(body, chosen)

    assert json.loads(document.joined()) == body
    assert sum(document.sizes) < 3 * len(json.dumps(body["items"][0][0]))
