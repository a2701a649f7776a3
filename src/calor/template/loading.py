"""Text to plain values: JSON as JSON, all else as libyaml reads YAML 1.1."""

import json
import math
import re
from itertools import pairwise
from typing import Any

import yaml

from calor.template.diagnostics import Invalid, Place, Problems, Source
from calor.template.limits import Limits
from calor.template.values import Json, Value

_CURLY_QUOTED = re.compile("[“”„‘’].*[“”‘’]")
_YAML = "tag:yaml.org,2002:"


class _Loader(yaml.CSafeLoader):
    def __init__(self, source: Source, problems: Problems) -> None:
        super().__init__(source.text or "")
        self.source, self.problems = source, problems

    def place(self, node: yaml.Node) -> Place:
        return Place(self.source, position=(node.start_mark.line + 1, node.start_mark.column + 1))

    def construct_text(self, node: yaml.ScalarNode) -> str:
        text: str = node.value
        if not node.style and not text.isascii() and _CURLY_QUOTED.fullmatch(text):
            hint = "they become part of the value; use straight quotes, or none"
            self.problems.warn("curly-quotes", "This value is wrapped in curly quotes", self.place(node), hint)
        return text

    def construct_map(self, node: yaml.MappingNode) -> Json:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _YAML + "merge":
                if key.value in seen:
                    _warn_of_duplicate(self.problems, key.value, self.place(key))
                seen.add(key.value)
        # Heat's clients send JSON, where every key is text.
        return {
            key if isinstance(key, str) else json.dumps(key): value
            for key, value in self.construct_mapping(node, deep=True).items()
        }


for _tag in ("str", "timestamp", "value", "binary"):
    _Loader.add_constructor(_YAML + _tag, _Loader.construct_text)
_Loader.add_constructor(_YAML + "map", _Loader.construct_map)


def _warn_of_duplicate(problems: Problems, key: str, at: Place) -> None:
    problems.warn("duplicate-key", f'The key "{key}" is given twice', at, "only the last one counts")


def load(source: Source, problems: Problems, limits: Limits, what: str = "template") -> Json | None:
    """The map that a text holds, or None once the reason has been reported."""
    text, at = source.text or "", Place(source)
    try:
        if len(text) > limits.template_bytes:
            size = f"({len(text)} bytes) exceeds maximum allowed size ({limits.template_bytes} bytes)"
            raise Invalid("limit", f"{what.capitalize()} size {size}")
        data = _parse(source, problems, limits)
        check_size(data, limits)
    except Invalid as error:
        problems.invalid(error, at)
    except yaml.MarkedYAMLError as error:
        _report_syntax(source, error, problems, what)
    except (yaml.YAMLError, ValueError) as error:
        problems.error("syntax", f"Error parsing {what}: {str(error).splitlines()[0]}", at)
    else:
        if data is None or isinstance(data, dict):
            return data or {}
        problems.error("syntax", f"The {what} is not a JSON object or YAML mapping", at)
    return None


def _parse(source: Source, problems: Problems, limits: Limits) -> Value:
    def as_map(pairs: list[tuple[str, Any]]) -> Json:
        found = dict(pairs)
        if len(found) < len(pairs):
            keys = sorted(key for key, _ in pairs)
            duplicates.update(key for key, following in pairwise(keys) if key == following)
        return found

    duplicates: set[str] = set()
    try:
        data = json.loads(source.text or "", object_pairs_hook=as_map)
    except RecursionError:
        raise _too_deep(limits) from None
    except ValueError:
        _check_depth(source.text or "", limits)
        return _Loader(source, problems).get_single_data()
    for key in sorted(duplicates):
        _warn_of_duplicate(problems, key, Place(source))
    return data


def _too_deep(limits: Limits) -> Invalid:
    return Invalid("limit", f"Values are nested more than {limits.value_depth} deep")


def _check_depth(text: str, limits: Limits) -> None:
    # libyaml's composer recurses in C, so a deep text would crash the process; its parser does not.
    depth = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
            if depth > limits.value_depth:
                raise _too_deep(limits)
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1


def check_size(data: Value, limits: Limits) -> None:
    """Refuse data that is too deep or too large once aliases are expanded, or that JSON cannot hold."""
    level, count = [data], 0
    for _ in range(limits.value_depth + 1):
        below: list[Value] = []
        for item in level:
            if isinstance(item, dict | list):
                count += len(item)
                if count > limits.template_values:
                    raise Invalid("limit", f"There are more than {limits.template_values} values, counting aliases")
                below.extend(item.values() if isinstance(item, dict) else item)
            elif isinstance(item, set | tuple) or (isinstance(item, float) and not math.isfinite(item)):
                raise Invalid("syntax", "YAML sets, pairs, infinities and NaN have no meaning in a template")
        if not (level := below):
            return
    raise _too_deep(limits)


def _report_syntax(source: Source, error: yaml.MarkedYAMLError, problems: Problems, what: str) -> None:
    mark = error.problem_mark or error.context_mark
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    text = source.line(line)
    cause, hint = " ".join(filter(None, (error.problem, error.context))), ""
    if "\t" in text[: len(text) - len(text.lstrip())] or text[column - 1 : column] == "\t":
        cause, hint, column = "a tab is used for indentation", "YAML indents with spaces only", text.index("\t") + 1
    elif text[column - 1 :].split("#")[0].strip() == ",":
        cause, hint = "a trailing comma follows the value", "remove the comma"
    elif "constructor for the tag" in cause:
        hint = "short forms such as `!Ref name` are not part of the language; write `{Ref: name}`"
    elif re.search("[“”‘’]", text):
        hint = "this line has curly quotes, which do not quote anything; use straight ones"
    elif error.context_mark and error.context_mark.line + 1 != line:
        hint = f"the enclosing value begins on line {error.context_mark.line + 1}; check indentation and brackets"
    problems.error("syntax", f"Error parsing {what}: {cause}", Place(source, position=(line, column)), hint)


def parse_json(text: str) -> Value:
    """JSON typed into a parameter. The error never repeats the text, which may be hidden."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        trailing = text[: error.pos].rstrip().endswith(",") and text[error.pos : error.pos + 1] in ("]", "}")
        cause = "a trailing comma comes before the closing bracket" if trailing else error.msg
        raise Invalid("bad-value", f"Value must be valid JSON: {cause} (character {error.pos + 1})") from None
    except (RecursionError, ValueError):
        raise Invalid("bad-value", "Value must be valid JSON: it is nested too deeply or too large") from None
