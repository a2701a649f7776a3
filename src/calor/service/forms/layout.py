"""The groups and labels of a form's fields, from HOT's `parameter_groups` or CloudFormation's `Metadata`."""

from calor.template.parameters import Parameter
from calor.template.template import Template
from calor.template.values import Json, Value

_INTERFACE = "Metadata", "AWS::CloudFormation::Interface"


def _at(data: Value, *path: str) -> Value:
    for step in path:
        data = data.get(step) if isinstance(data, dict) else None
    return data


def _items(value: Value) -> list[Value]:
    return value if isinstance(value, list) else []


def label_of(parameter: Parameter, template: Template) -> str:
    given = _at(template.data, *_INTERFACE, "ParameterLabels", parameter.name, "default")
    return str(given or parameter.label or parameter.name)


def groups_of(template: Template) -> list[Json]:
    """The groups that have any parameters. A parameter that several list is in the first."""
    is_hot, keyword = template.version.is_hot, template.version.keyword
    written = template.data.get("parameter_groups") if is_hot else _at(template.data, *_INTERFACE, "ParameterGroups")
    groups, left = list[Json](), dict(template.parameters)
    for group in _items(written):
        if names := [name for name in map(str, _items(_at(group, keyword("parameters")))) if left.pop(name, None)]:
            label = group.get("label") if is_hot else _at(group, "Label", "default")
            description = group.get(keyword("description"))
            groups.append({"label": str(label or ""), "description": str(description or ""), "parameters": names})
    return groups
