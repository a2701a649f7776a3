"""The groups of a form's fields, from a template's `parameter_groups`."""

from calor.template.template import Template
from calor.template.values import Json, Value


def _items(value: Value) -> list[Value]:
    return value if isinstance(value, list) else []


def groups_of(template: Template) -> list[Json]:
    """The groups that have any parameters. A parameter that several list is in the first."""
    groups, left = list[Json](), dict(template.parameters)
    for group in (each for each in _items(template.data.get("parameter_groups")) if isinstance(each, dict)):
        if names := [name for name in map(str, _items(group.get("parameters"))) if left.pop(name, None)]:
            texts = {key: str(group.get(key) or "") for key in ("label", "description")}
            groups.append(texts | {"parameters": names})
    return groups
