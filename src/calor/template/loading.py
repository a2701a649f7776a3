"""Text to plain values: JSON as JSON, all else as libyaml reads YAML 1.1."""

import json
import math
import re
from typing import Any

import yaml

from calor.template import effort
from calor.template.diagnostics import Invalid, Place, Problems, Source, nests_deeper, past_limit
from calor.template.limits import Limits
from calor.template.values import Json, Value

_CURLY_QUOTED = re.compile("[“”„‘’].*[“”‘’]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_YAML = "tag:yaml.org,2002:"
_YAML_GROWTH = 32  # roughly the memory that libyaml's tree takes for each byte of text


class _Loader(yaml.CSafeLoader):
    def __init__(self, source: Source, problems: Problems) -> None:
        super().__init__(source.text or "")
        self.source, self.problems = source, problems

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Value:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, TypeError):
            # The library's own message would repeat the value, which may be hidden.
            problem = f"this is not a valid {node.tag.removeprefix(_YAML)}"
            raise yaml.constructor.ConstructorError(None, None, problem, node.start_mark) from None

    def construct_text(self, node: yaml.ScalarNode) -> str:
        text: str = node.value
        if not node.style and not text.isascii() and _CURLY_QUOTED.fullmatch(text):
            hint = "they become part of the value; use straight quotes, or none"
            self.problems.warn("curly-quotes", "This value is wrapped in curly quotes", _place(self.source, node), hint)
        return text

    def construct_map(self, node: yaml.MappingNode) -> Json:
        _warn_of_duplicates(node, self.source, self.problems)
        # Turn keys such as `80` or `true` into text. Heat sees them that way, since its clients send templates as JSON.
        return {
            key if isinstance(key, str) else json.dumps(key): value
            for key, value in self.construct_mapping(node, deep=True).items()
        }


for _tag in ("str", "timestamp", "value", "binary"):
    _Loader.add_constructor(_YAML + _tag, _Loader.construct_text)
_Loader.add_constructor(_YAML + "map", _Loader.construct_map)


def _place(source: Source, node: yaml.Node) -> Place:
    return Place(source, position=(node.start_mark.line + 1, node.start_mark.column + 1))


def _warn_of_duplicates(node: yaml.MappingNode, source: Source, problems: Problems) -> None:
    seen = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode) and key.tag != _YAML + "merge":
            if key.value in seen:
                # In an environment, the key may be part of a hidden value, so only the masked source line shows it.
                message = ("This key" if source.is_environment else f'The key "{key.value}"') + " is given twice"
                problems.warn("duplicate-key", message, _place(source, key), "only the last one counts")
            seen.add(key.value)


def load(source: Source, problems: Problems, limits: Limits, what: str = "template") -> Json | None:
    """The map that a text holds, or None once the reason has been reported."""
    text, at = source.text or "", Place(source)
    try:
        if len(text) > limits.template_bytes:
            size = f"({len(text)} bytes) exceeds maximum allowed size ({limits.template_bytes} bytes)"
            raise past_limit("template_bytes", f"{what.capitalize()} size {size}")
        effort.note(size=len(text))
        data = _parse(source, problems, limits)
        check_size(data, limits)
    except Invalid as error:
        problems.invalid(error, at)
    except yaml.MarkedYAMLError as error:
        if "maximum nesting depth" in str(error.problem):  # libyaml's own limit, reached while it reads ahead
            problems.invalid(_too_deep(limits), at)
        else:
            _report_syntax(source, error, problems, what)
    except yaml.reader.ReaderError as error:
        line = text.encode(errors="replace").count(b"\n", 0, error.position) + 1
        problems.error("syntax", f"Error parsing {what}: {error.reason}", Place(source, position=(line, 1)))
    except (yaml.YAMLError, ValueError) as error:
        problems.error("syntax", f"Error parsing {what}: {str(error).splitlines()[0]}", at)
    else:
        if data is None or isinstance(data, dict):
            return data or {}
        problems.error("syntax", f"The {what} is not a JSON object or YAML mapping", at)
    return None


def _parse(source: Source, problems: Problems, limits: Limits) -> Value:
    has_duplicates = False

    def as_map(pairs: list[tuple[str, Any]]) -> Json:
        nonlocal has_duplicates
        found = dict(pairs)
        has_duplicates |= len(found) < len(pairs)
        return found

    try:
        data = json.loads(source.text or "", object_pairs_hook=as_map)
    except RecursionError:
        raise _too_deep(limits) from None
    except ValueError:
        if nests_deeper(source.text or "", limits.value_depth):
            raise _too_deep(limits) from None
        effort.note(size=len(source.text or "") * _YAML_GROWTH)
        return _Loader(source, problems).get_single_data()
    pending = [source.tree] if has_duplicates else []
    while pending:
        if isinstance(node := pending.pop(), yaml.MappingNode):
            _warn_of_duplicates(node, source, problems)
            pending.extend(value for _, value in node.value)
        elif isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
    return data


def _too_deep(limits: Limits) -> Invalid:
    return past_limit("value_depth", f"Values are nested more than {limits.value_depth} deep")


def check_size(data: Value, limits: Limits) -> None:
    """Refuse data that is too deep or too large once aliases are expanded, or that JSON cannot hold."""
    level, count = [data], 0
    for _ in range(limits.value_depth + 1):
        below: list[Value] = []
        for item in level:
            if isinstance(item, dict | list):
                count += len(item)
                if count > limits.template_values:
                    raise past_limit(
                        "template_values", f"There are more than {limits.template_values} values, counting aliases"
                    )
                below.extend([*item, *item.values()] if isinstance(item, dict) else item)
            elif isinstance(item, set | tuple) or (isinstance(item, float) and not math.isfinite(item)):
                raise Invalid("syntax", "YAML sets, pairs, infinities and NaN have no meaning in a template")
            elif isinstance(item, str) and not item.isascii() and _SURROGATE.search(item):
                raise Invalid("syntax", "A text holds half of a surrogate pair, which is not a character")
        if not (level := below):
            return
    raise _too_deep(limits)


def _report_syntax(source: Source, error: yaml.MarkedYAMLError, problems: Problems, what: str) -> None:
    mark = error.problem_mark or error.context_mark
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    text = source.raw_line(line)
    cause, hint = " ".join(filter(None, (error.problem, error.context))), ""
    if "\t" in text[: len(text) - len(text.lstrip())] or text[column - 1 : column] == "\t":
        cause, hint, column = "a tab is used for indentation", "YAML indents with spaces only", text.index("\t") + 1
    elif text[column - 1 :].split("#")[0].strip() == ",":
        cause, hint = "a trailing comma follows the value", "remove the comma"
    elif "constructor for the tag" in cause:
        # The library's message repeats the tag, which may be an unquoted password.
        cause = "a value begins with `!`, which YAML takes for a tag"
        hint = "put quotes around a text that begins with `!`"
        if not source.is_environment:
            hint += "; short forms such as `!Ref name` are not part of the language, so write `{Ref: name}`"
    elif re.search("[“”‘’]", text):
        hint = "this line has curly quotes, which do not quote anything; use straight ones"
    elif text.startswith("```"):
        hint = "this is a Markdown fence; remove it, and the one at the end"
    elif spaced := next((each for each in (line, line - 1) if each and "\xa0" in source.raw_line(each)), None):
        hint = f"line {spaced} has a no-break space (U+00A0), which YAML does not take for a space"
    elif error.context_mark and error.context_mark.line + 1 != line:
        hint = f"the enclosing value begins on line {error.context_mark.line + 1}; check indentation and brackets"
    problems.error("syntax", f"Error parsing {what}: {cause}", Place(source, position=(line, column)), hint)


def parse_json(text: str) -> Value:
    """JSON typed into a parameter. The error never repeats the text, which may be hidden."""
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        trailing = text[: error.pos].rstrip().endswith(",") and text[error.pos : error.pos + 1] in ("]", "}")
        cause = "a trailing comma comes before the closing bracket" if trailing else error.msg
        raise Invalid("bad-value", f"Value must be valid JSON: {cause} (character {error.pos + 1})") from None
    except (RecursionError, ValueError):
        raise Invalid("bad-value", "Value must be valid JSON: it is nested too deeply or too large") from None
    check_size(value, Limits())
    return value
