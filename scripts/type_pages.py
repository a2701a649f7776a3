"""Rewrites docs/reference: a page for each type, from its schema, and the table of them all.

With files that tests wrote under CALOR_TEST_RECORD, it first rewrites tested.json, the table's source.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from calor.resources.catalog import installed
from calor.service.schemas import type_description
from calor.types.contract import ResourceType
from calor.types.schema import Harm, Prop

FOLDER = Path(__file__).parent.parent / "docs/reference"
TESTED = FOLDER / "tested.json"
STORIES = ("create", "update", "replace", "delete", "crash")
_NOTICE = "<!-- Written by scripts/reference. -->"
_INTRODUCTION = """# Resource types

Any other type is refused by name before anything is made. [types.md](../types.md) has what holds across types.

The last two columns say what the type tests were seen to do to a resource of the type: `create`, `update` in place,
`replace`, `delete`, and `crash` between the service's reply and its record. Some types cannot be updated in place,
or replaced. [developing.md](../developing.md#update-the-reference) has the method.

| Type | Service | On the real service | On the sandbox |
| --- | --- | --- | --- |"""


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|").replace("<", "&lt;")


def _rules(prop: Prop) -> Iterator[str]:
    if not prop.implemented:
        yield "Refused."
    if prop.status != "SUPPORTED":
        yield "Kept for old templates."
    if prop.required:
        yield "Required."
    if prop.default not in (None, "", [], {}):
        yield f"Default: `{json.dumps(prop.default)}`."
    for constraint in prop.constraints:
        for rule, value in constraint.definition().items():
            if rule != "description":
                spelt = value if isinstance(value, str) else json.dumps(value)
                yield f"{rule.replace('_', ' ').capitalize()}: `{spelt}`."


def _change(prop: Prop) -> str:
    if prop.change.replaces:
        return "replaces"
    return ", ".join(filter(None, (prop.change.how or "in place", prop.change.harm and prop.change.harm.label)))


def _rows(properties: Mapping[str, Prop], prefix: str = "", shows_change: bool = True) -> Iterator[str]:
    for name, prop in properties.items():
        kind = f"list of {prop.items.kind}" if prop.items else prop.kind
        plain_items = _rules(prop.items) if prop.items and not prop.items.keys else ()
        text = _cell(" ".join([prop.description, *_rules(prop), *plain_items]))
        yield f"| `{prefix}{name}` | {kind} | {_change(prop) if shows_change else ''} | {text} |"
        inner = prop.items or prop
        yield from _rows(inner.keys or {}, f"{prefix}{name}{'[]' if prop.items else ''}.", False)


def page(kind: ResourceType) -> str:
    lines = [_NOTICE, f"# {kind.name}", "", type_description(kind)]
    facts = [
        kind.service and f"It needs the `{kind.service}` service.",
        kind.status != "SUPPORTED" and "It is kept for old templates.",
        kind.loss is Harm.DATA_LOSS and "A plan counts deleting or replacing it as destroying data.",
    ]
    lines += ["", text] if (text := " ".join(filter(None, facts))) else []
    for title, properties in (("Properties", kind.properties), ("Update policy", kind.update_policy)):
        if properties:
            lines += ["", f"## {title}", "", "| Name | Type | A change | Meaning |", "| --- | --- | --- | --- |"]
            lines += _rows(properties, shows_change=properties is kind.properties)
    if kind.attributes:
        lines += ["", "## Attributes", "", "| Name | Type | Meaning |", "| --- | --- | --- |"]
        for name, attr in kind.attributes.items():
            lines.append(f"| `{name}` | {attr.kind} | {_cell(attr.description + ' Secret.' * attr.secret)} |")
    return "\n".join(lines) + "\n"


def pages() -> dict[str, str]:
    """The text of each file, by name."""
    tested, found, table = json.loads(TESTED.read_text()), {}, [_NOTICE, _INTRODUCTION]
    for name, kind in sorted(installed().items()):
        if not name.startswith("Calor::"):
            found[file := name.replace("::", ".") + ".md"] = page(kind)
            real, sandbox = (", ".join(tested.get(name, {}).get(cloud, "").split()) for cloud in ("real", "sandbox"))
            table.append(f"| [{name}]({file}) | {kind.service or 'none'} | {real} | {sandbox} |")
    return found | {"README.md": "\n".join(table) + "\n"}


def _tested(records: list[Path]) -> dict[str, dict[str, str]]:
    seen: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for line in (line for record in records for line in record.read_text().splitlines()):
        name, cloud, story = line.split()
        seen[name][cloud].add(story)
    return {
        name: {cloud: " ".join(each for each in STORIES if each in stories) for cloud, stories in seen[name].items()}
        for name in sorted(seen.keys() & installed().keys())
    }


def main() -> None:
    parser = argparse.ArgumentParser("scripts/reference", description=__doc__)
    parser.add_argument("records", nargs="*", type=Path, metavar="RECORD")
    if records := parser.parse_args().records:
        rows = (f"{json.dumps(name)}: {json.dumps(each, sort_keys=True)}" for name, each in _tested(records).items())
        TESTED.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for name, text in pages().items():
        (FOLDER / name).write_text(text)


if __name__ == "__main__":
    main()
