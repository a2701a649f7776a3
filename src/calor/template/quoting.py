"""Quoting a line of a template or an environment without the secrets that may be in it."""

import re
from collections.abc import Iterable, Iterator

import yaml

from calor.template.values import MASK, Value

_NAME = re.compile(r"[\w.-]+(::[\w.*-]+)*")
_PUNCTUATION = re.compile(r"[\s:{}\[\],-]*")
_KEY = re.compile(r"""\s*(["']?(parameter\w*|resource_registry)["']?\s*:\s*$|["']?[\w.-]+["']?\s*:\s+(?=\S))?""")
_DEFAULT_VALUE = re.compile(r"""([dD]efault["']?\s*:\s*)(.+)""")
_SECTION = re.compile(r"""(?:^["']?|["'])(parameters|resources|outputs|conditions|mappings)["']?\s*:""", re.IGNORECASE)
_HARMLESS = re.compile(
    r"type|description|label|hidden|noecho|immutable|tags|constraints?(description)?|allowed\w+|m(in|ax)(length|value)",
    re.IGNORECASE,
)
_ENVIRONMENT = re.compile(r"""(?:[\s{"'\ufeff-]|#.*)*+(parameter\w*|resource_registry|event_sinks)["']?\s*:""")
_ANY_KEY = re.compile(r"""(?<![\w.-])([\w.-]+)["']?\s*:""")
_NULL = "tag:yaml.org,2002:null"


def may_declare_hidden(text: str) -> bool:
    return bool(re.search(r"""\b(hidden|NoEcho)["']?\s*:""", text))


def may_give(text: str, names: Iterable[str]) -> bool:
    """Whether a text that cannot be parsed may be an environment that gives one of these parameters a value."""
    return bool(_ENVIRONMENT.match(text)) and not set(_ANY_KEY.findall(text)).isdisjoint(names)


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def shown_name(name: str, value: Value) -> str:
    """An undeclared name as a message may show it: masked, if it may be a piece of a secret.

    A typo can make a secret parse as a name. Examples are `{pw:abc}` (no space after the colon), `{pw: ab,c}` (an
    unquoted comma) and `--parameter Zm9v==` (no name before the value).
    """
    has_value = value is not None and bool(str(value).strip("="))
    return name if has_value and is_name(name) else MASK


def only_key(line: str) -> str:
    """A line without its value, for a text that cannot be parsed, in which any value may be a secret."""
    found = _KEY.match(line)
    assert found
    return found[0] + (MASK if found.end() < len(line) else "")


def unparsed_template_line(lines: list[str]) -> str:
    """Mask a line of a template that cannot be parsed, and that has a hidden parameter.

    `lines` runs from the top of the template to that line, which shows what section the line is in.
    """
    sections = (found[1].lower() for line in reversed(lines) for found in reversed(list(_SECTION.finditer(line))))
    if next(sections, "parameters") == "parameters":
        return only_key(lines[-1])
    return _DEFAULT_VALUE.sub(rf"\1{MASK}", lines[-1])


def _pairs(node: yaml.Node | None) -> list[tuple[yaml.Node, yaml.Node]]:
    return list(node.value) if isinstance(node, yaml.MappingNode) else []


def _is_plain_key(key: yaml.Node, value: yaml.Node) -> bool:
    return isinstance(key, yaml.ScalarNode) and is_name(key.value) and value.tag != _NULL


def hidden_defaults(template: yaml.Node) -> Iterator[yaml.Node]:
    """The defaults of hidden parameters, and whatever a typo may have split off from one."""
    for section, parameters in _pairs(template):
        if str(section.value).lower() == "parameters":
            for name, declaration in _pairs(parameters):
                if str(name.value).lower().startswith("default") and not _pairs(declaration):
                    yield declaration
                flags = [value.value for key, value in _pairs(declaration) if key.value in ("hidden", "NoEcho")]
                if any(str(each).lower() != "false" for each in flags):
                    for key, value in _pairs(declaration):
                        if not _HARMLESS.fullmatch(str(key.value)):
                            yield from [value] if _is_plain_key(key, value) else [key, value]


def _of_environment(tree: yaml.Node) -> Iterator[tuple[yaml.Node, bool]]:
    """Split an environment into YAML nodes, each with whether it may be shown."""
    for key, section in _pairs(tree):
        yield key, _is_plain_key(key, section)
        if key.value == "resource_registry":
            yield from _of_registry(section, set())
        elif _pairs(section):
            for name, value in _pairs(section):
                yield from ((name, _is_plain_key(name, value)), (value, False))
        else:
            yield section, False


def _of_registry(node: yaml.Node, seen: set[int]) -> Iterator[tuple[yaml.Node, bool]]:
    if isinstance(node, yaml.ScalarNode):
        yield node, node.tag == "tag:yaml.org,2002:str"
    elif id(node) not in seen:  # An alias may repeat a node any number of times.
        seen.add(id(node))
        for item in node.value:
            if isinstance(item, tuple):
                yield item[0], item[1].tag != _NULL
            yield from _of_registry(item[1] if isinstance(item, tuple) else item, seen)


def _span(node: yaml.Node, line: str, index: int) -> tuple[int, int] | None:
    """The columns that a node takes up in the line at an index."""
    start, end = node.start_mark, node.end_mark
    if not start.line <= index <= end.line:
        return None
    first, last = start.column if start.line == index else 0, end.column if end.line == index else len(line)
    # A multi-line node ends where the next key starts, so it covers only that line's indentation. Ignore such a span.
    return (first, last) if line[first:last].strip() else None


def _masked(line: str, columns: set[int]) -> str:
    marked = "".join("\0" if index in columns else character for index, character in enumerate(line))
    return re.sub("\0+", MASK, marked)


def _columns(nodes: Iterable[yaml.Node], line: str, index: int) -> set[int]:
    return {column for node in nodes if (span := _span(node, line, index)) for column in range(*span)}


def without_nodes(line: str, index: int, nodes: Iterable[yaml.Node]) -> str:
    """A line with some nodes masked, and any comment after them: ` #` in an unquoted password begins a comment."""
    if not (nodes := [node for node in nodes if node.start_mark.line <= index <= node.end_mark.line]):
        return line
    columns, rest = _columns(nodes, line, index), max(node.end_mark.column for node in nodes)
    comment = line.find("#", rest) if line[rest:].lstrip().startswith("#") else len(line)
    return _masked(line, columns.union(range(comment, len(line))))


def environment_line(line: str, index: int, tree: yaml.Node) -> str:
    """An environment's line with every parameter value masked, since any template may declare it hidden."""
    parts = list(_of_environment(tree))
    closed = _columns((node for node, is_shown in parts if not is_shown), line, index)
    known = closed | _columns((node for node, is_shown in parts if is_shown), line, index)
    between = "".join("\0" if column in known else character for column, character in enumerate(line))
    # Text between YAML nodes is punctuation, which is shown, or a comment or an alias, which is masked.
    for gap in re.finditer("[^\0]+", between):
        punctuation = _PUNCTUATION.match(gap[0])
        assert punctuation
        closed.update(range(gap.start() + punctuation.end(), gap.end()))
    return _masked(line, closed)
