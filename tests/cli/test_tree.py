import pytest

from calor.cli.views.tree import Tree


def tree_of(members):
    addresses = ["web", *(f"web/{index}{part}" for index in range(members) for part in ("", "/port", "/server"))]
    changes = [{"address": each, "action": "create", "after": ["port"] * each.endswith("server")} for each in addresses]
    return Tree({"stack": "s", "changes": [each | {"forgets": False} for each in changes]})


def tell(tree, status, *addresses):
    for address in addresses:
        tree.event({"address": address, "of_stack": False, "status": status, "reason": "", "reason_kind": "transition"})


def drawn(tree, height):
    return ["".join(part if isinstance(part, str) else part.text for part in line) for line in tree.lines(height, 100)]


def test_a_finished_subtree_is_folded_and_a_busy_one_is_open():
    tree = tree_of(2)
    tell(tree, "CREATE_COMPLETE", "web/0/port", "web/0/server", "web/0")
    tell(tree, "CREATE_IN_PROGRESS", "web", "web/1", "web/1/port")
    _, finished, _, _, server, summary = drawn(tree, 20)
    assert finished.endswith("2/2")
    assert server.endswith("waits for port")
    assert summary.startswith("2 done, 1 running, 1 waiting")


@pytest.mark.parametrize("height", [8, 21, 60])
def test_a_large_tree_fits_the_screen_and_keeps_a_failure_in_view(height):
    tree = tree_of(500)
    tell(tree, "CREATE_IN_PROGRESS", "web", *(f"web/{index}" for index in range(500)))
    tell(tree, "CREATE_FAILED", "web/400/port")
    lines = drawn(tree, height)
    assert len(lines) <= height
    assert any("✗ port" in line for line in lines)
    assert " more: " in lines[-2]
