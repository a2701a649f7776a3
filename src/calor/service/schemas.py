"""Descriptions of the resource types and the template language, for API clients."""

from __future__ import annotations

import inspect
from collections.abc import Mapping

from calor.changes.errors import NoSuchThing, Refused
from calor.service.validation import CFN_TYPES, cfn_constraint
from calor.template.constraints import Custom, Modulo
from calor.template.values import Json
from calor.template.versions import HEAT_CFN, HOT, VERSIONS
from calor.types.contract import ResourceType
from calor.types.schema import Attr, Prop

_PARAMETER_TYPES = {"integer": "number", "map": "json", "any": "json", "list": "comma_delimited_list"}
_FUNCTIONS = {
    "and Fn::And": "True if every condition is.",
    "or Fn::Or": "True if any condition is.",
    "not Fn::Not": "The opposite of a condition.",
    "equals Fn::Equals": "Whether two values are equal.",
    "if Fn::If": "One of two values, chosen by a condition.",
    "contains": "Whether a list has a value.",
    "digest": "The hash of a string.",
    "filter": "A list without some values.",
    "get_attr Fn::GetAtt": "An attribute of a resource.",
    # Keep Heat's wording here: the tests of Heat's clients check for this text.
    "get_file": "A function for including a file inline.",
    "get_param": "The value of a parameter.",
    "get_resource": "The id of a resource.",
    "Ref": "The value of a parameter, or the id of a resource.",
    "list_concat": "Several lists as one.",
    "list_concat_unique": "Several lists as one, with each value once.",
    "list_join Fn::Join": "The items of a list as one string.",
    "make_url": "A URL from its parts.",
    "map_merge": "Several maps as one, where later ones win.",
    "map_replace": "A map with some keys or values replaced.",
    "repeat": "A list with a copy of a snippet for each item of other lists.",
    "resource_facade Fn::ResourceFacade": "The metadata or a policy of the resource that this template implements.",
    "str_replace Fn::Replace": "A string with its placeholders replaced.",
    "str_replace_strict": "As str_replace, but every placeholder must occur.",
    "str_replace_vstrict": "As str_replace_strict, and no value may be empty.",
    "str_split Fn::Split": "A string cut into a list.",
    "yaql": "The value of a YAQL expression.",
    "Fn::Base64": "A string, unchanged: user data is encoded when it is sent.",
    "Fn::FindInMap": "A value from the Mappings section.",
    "Fn::GetAZs": "The cloud's availability zones.",
    "Fn::MemberListToMap": "A map from a list of `.member.N.key=value` items.",
    "Fn::Select": "One item of a list or a map.",
}
_DESCRIPTIONS = {name: text for names, text in _FUNCTIONS.items() for name in names.split()}


def template_versions() -> list[Json]:
    return [
        {
            "version": f"{key}.{name}",
            "type": "hot" if version.is_hot else "cfn",
            "aliases": [f"{key}.{version.alias}"] if version.alias else [],
        }
        for (key, name), version in sorted(VERSIONS.items())
        if name == version.date
    ]


def template_functions(version_name: str, with_conditions: bool) -> list[Json]:
    key, _, name = version_name.partition(".")
    if (version := VERSIONS.get((key, name))) is None:
        raise NoSuchThing(f"Template with version {version_name} not found")
    names = version.functions | (version.condition_functions if with_conditions else frozenset())
    return [{"functions": name, "description": _DESCRIPTIONS[name]} for name in sorted(names)]


def is_offered(kind: ResourceType, services: frozenset[str]) -> bool:
    return kind.status != "HIDDEN" and (kind.service is None or kind.service in services)


def find_type(catalog: Mapping[str, ResourceType], name: str, services: frozenset[str]) -> ResourceType:
    if (kind := catalog.get(name)) is None:
        raise NoSuchThing(f"The Resource Type ({name}) could not be found.", "no-such-entity")
    if not is_offered(kind, services):
        why = "It is kept only for old templates" if kind.status == "HIDDEN" else f"The cloud has no {kind.service}"
        raise Refused(f"{why}, so {name} is not supported.", "not-supported")
    return kind


def type_description(kind: ResourceType) -> str:
    return inspect.cleandoc(type(kind).__doc__ or "")


def _visible(properties: Mapping[str, Prop]) -> dict[str, Prop]:
    usable = {name: each for name, each in properties.items() if each.implemented}
    return {name: each for name, each in usable.items() if each.status != "HIDDEN" and not each.renamed_to}


def _attributes(kind: ResourceType) -> dict[str, Attr]:
    return {name: each for name, each in kind.attributes.items() if each.status != "HIDDEN"}


def _property(prop: Prop) -> Json:
    inner = {"*": prop.items} if prop.items else _visible(prop.keys or {})
    optional = {
        "description": prop.description or None,
        "default": prop.default,
        "constraints": [each.definition() for each in prop.constraints] or None,
        "schema": {name: _property(each) for name, each in inner.items()} or None,
    }
    return {
        "type": prop.kind,
        "required": prop.required,
        "update_allowed": not prop.change.replaces,
        "immutable": False,
        **{key: value for key, value in optional.items() if value is not None},
    }


def type_schema(kind: ResourceType) -> Json:
    return {
        "resource_type": kind.name,
        "properties": {name: _property(each) for name, each in _visible(kind.properties).items()},
        "attributes": {
            name: {"description": each.description, **({} if each.kind == "any" else {"type": each.kind})}
            for name, each in _attributes(kind).items()
        },
        "support_status": {"status": kind.status, "message": None, "version": None, "previous_status": None},
    }


def _parameter(prop: Prop, is_hot: bool) -> Json:
    kind = _PARAMETER_TYPES.get(prop.kind, prop.kind)
    # A template parameter cannot have every kind of constraint that a property can, so drop some. The resource's
    # property still enforces them.
    plain = [each for each in prop.constraints if not isinstance(each, Custom | Modulo)]
    if is_hot:
        given = {"default": prop.default, "constraints": [each.definition() for each in plain] or None}
        fields = {"type": kind, "description": prop.description, "hidden": prop.secret or None, **given}
    else:
        given = {key: value for each in plain for key, value in cfn_constraint(each).items()}
        fields = {"Type": CFN_TYPES[kind], "Description": prop.description, "Default": prop.default, **given}
        fields["NoEcho"] = "true" if prop.secret else None
    return {key: value for key, value in fields.items() if value is not None}


def type_template(kind: ResourceType, is_hot: bool) -> Json:
    """Return a template that wraps a type, with a parameter per property and an output per attribute."""
    name, properties = kind.name.rpartition("::")[2], _visible(kind.properties)
    version = VERSIONS[(HOT, "2016-10-14") if is_hot else (HEAT_CFN, "2012-12-12")]
    keyword = version.keyword
    get_param, get_attr, get_id = ("get_param", "get_attr", "get_resource") if is_hot else ("Ref", "Fn::GetAtt", "Ref")
    outputs = {
        key: {keyword("description"): each.description, keyword("value"): {get_attr: [name, key]}}
        for key, each in _attributes(kind).items()
    }
    return {
        version.key: version.date,
        keyword("description"): f"Initial template of {name}",
        keyword("parameters"): {key: _parameter(each, is_hot) for key, each in properties.items()},
        keyword("resources"): {
            name: {keyword("type"): kind.name, keyword("properties"): {key: {get_param: key} for key in properties}}
        },
        keyword("outputs"): outputs | {"OS::stack_id": {keyword("value"): {get_id: name}}},
    }
