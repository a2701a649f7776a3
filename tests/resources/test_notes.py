"""Types' notes are used through their declared shapes. mypy checks the values, and this checks what mypy cannot."""

import ast
from collections.abc import Iterator
from pathlib import Path

import pytest

import calor

SOURCE = Path(calor.__file__).parent
_TAKE_A_KEY = ("get", "pop", "setdefault")


def uses_of_keys(tree: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """(a mapping, a key) for each `mapping[key]`, `key in mapping` and `mapping.get(key)`."""
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(value=mapping, slice=key):
                yield mapping, key
            case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[mapping]):
                yield mapping, key
            case ast.Call(func=ast.Attribute(value=mapping, attr=method), args=[key, *_]) if method in _TAKE_A_KEY:
                yield mapping, key


def declared_keys(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.ClassDef(name=name, body=body) if name.endswith(("Notes", "Scratch")):
                yield from (ast.unparse(each.target) for each in body if isinstance(each, ast.AnnAssign))
            case ast.Call(func=ast.Name(id="TypedDict"), args=[_, ast.Dict(keys=keys)]):
                yield from (each.value for each in keys if isinstance(each, ast.Constant))


def misuses(trees: dict[str, ast.AST]) -> list[str]:
    declared = {key for tree in trees.values() for key in declared_keys(tree)}
    found = []
    for path, tree in trees.items():
        raw = (".data", ".scratch") if path.startswith(("resources", "types")) else (".notes.data",)
        for mapping, key in uses_of_keys(tree):
            match mapping, key:
                case ast.Attribute(), ast.Constant() | ast.Name() | ast.Attribute():
                    is_misuse = ast.unparse(mapping).endswith(raw)
                case ast.Call(func=accessor, args=[first, *_]), ast.Constant(value=name):
                    is_typed = ast.unparse(accessor).endswith(("_notes", "_scratch"))
                    is_misuse = (is_typed or ast.unparse(first).endswith("Notes")) and name not in declared
                case _:
                    is_misuse = False
            if is_misuse:
                found.append(f"{path}:{mapping.lineno}: {ast.unparse(key)}")
    return found


@pytest.mark.slow
def test_no_code_uses_a_key_of_a_types_notes_that_is_not_declared() -> None:
    paths = [each.relative_to(SOURCE) for each in SOURCE.rglob("*.py")]
    texts = {str(each): (SOURCE / each).read_text() for each in paths if each.parts[0] != "sandbox"}
    words = (".data", "notes", "Notes", "scratch")
    assert misuses({path: ast.parse(text) for path, text in texts.items() if any(w in text for w in words)}) == []


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("resources/share.py", 'obj.data["size"] = 1'),
        ("resources/share.py", '"sent" in obj.scratch'),
        ("resources/share.py", '_notes(obj).get("sise")'),
        ("resources/share.py", '"sise" in cast(_Notes, data)'),
        ("engine/steps.py", 'record.notes.data.get("size")'),
    ],
)
def test_each_way_round_a_declared_shape_is_noticed(path: str, line: str) -> None:
    source = f'class _Notes(TypedDict):\n    size: int\n_notes(obj).get("size")\n{line}'
    [found] = misuses({path: ast.parse(source)})
    assert found.startswith(f"{path}:4:")
