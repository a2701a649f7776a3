"""Seeing the AWS types that only respell a native one as that type."""

from calor.resources.aws.respelt import Respelt
from calor.resources.contract import ResourceType
from calor.template.values import Json


def native_name(type: ResourceType | None) -> str:
    return "" if type is None else type.native.name if isinstance(type, Respelt) else type.name


def native_props(type: ResourceType | None, props: Json) -> Json:
    return type.native_props(props) if isinstance(type, Respelt) else props
