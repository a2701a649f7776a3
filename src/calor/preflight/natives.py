"""Seeing the AWS types that only respell a native one as that type."""

from calor.template.values import Json
from calor.types.alias import AliasType
from calor.types.contract import ResourceType


def native_name(type: ResourceType | None) -> str:
    return "" if type is None else type.native.name if isinstance(type, AliasType) else type.name


def native_props(type: ResourceType | None, props: Json) -> Json:
    return type.native_props(props) if isinstance(type, AliasType) else props
