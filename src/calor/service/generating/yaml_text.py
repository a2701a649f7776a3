"""Writing a generated template as YAML, laid out as a person would."""

import io
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import yaml

from calor.template.values import Json, Value

_WIDTH = 120
_CALLS = ("get_resource", "get_attr", "get_param")
_SHORT = 80  # the most characters of a list or a map that is written on one line


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)  # Indent a list under its key.

    def ignore_aliases(self, data: Value) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        # Only double quotes can escape a line break or an invisible character. Bare curly quotes look like a mistake.
        is_plain = text.isprintable() and not text.startswith(tuple("“”„‘’"))
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if is_plain else '"')

    def represent_map(self, value: Json) -> yaml.Node:
        is_call = len(value) == 1 and next(iter(value)) in _CALLS
        return self.represent_mapping("tag:yaml.org,2002:map", value.items(), is_call)

    def represent_items(self, items: list[Value]) -> yaml.Node:
        node = self.represent_sequence("tag:yaml.org,2002:seq", items, False)
        is_flat = all(isinstance(each, yaml.ScalarNode) or each.flow_style for each in node.value)
        node.flow_style = is_flat and len(repr(items)) < _SHORT
        return node


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(dict, _Dumper.represent_map)
_Dumper.add_representer(list, _Dumper.represent_items)


def _dumped(key: str, value: Value) -> str:
    # The outer map is made here, since a resource may have the name of a function.
    mapping = yaml.MappingNode("tag:yaml.org,2002:map", [], flow_style=False)
    dumper = _Dumper(io.StringIO(), sort_keys=False)
    mapping.value = [(dumper.represent_data(key), dumper.represent_data(value))]
    text: str = yaml.serialize(mapping, Dumper=_Dumper, allow_unicode=True, width=2**20)
    return textwrap.indent(text, "  ")


def _comments(remarks: Sequence[str]) -> Iterator[str]:
    for remark in remarks:
        visible = "".join(each if each.isprintable() else " " for each in remark)
        yield from (f"  # {line}\n" for line in textwrap.wrap(visible, _WIDTH - 4))


def yaml_text(template: Json, remarks: Mapping[str, Sequence[str]]) -> str:
    """`remarks` become comments above the resources that they are keyed by."""
    sections = []
    for section, content in template.items():
        if isinstance(content, str):
            sections.append(f"{section}: {content}\n")
        elif content and section == "resources":
            entries = ("".join([*_comments(remarks[name]), _dumped(name, each)]) for name, each in content.items())
            sections.append(f"{section}:\n" + "\n".join(entries))
        elif content:
            sections.append(f"{section}:\n" + "".join(_dumped(name, each) for name, each in content.items()))
    return "\n".join(sections)
