"""Telling an object that is gone from one that the login in use cannot see."""

from __future__ import annotations

from calor.cloud.errors import CloudError
from calor.engine.installation import Installation
from calor.types.contract import Health, Instance, ResourceType
from calor.types.restricted import ADMIN_TYPES, needs_admin

UNSEEN = "only its owner can see it"
_OWNERS = ("tenant_id", "project_id")  # the properties by which an administrator gives an object to another project


async def health_if_visible(type: ResourceType, obj: Instance, installation: Installation | None) -> Health | None:
    """Like the type's `observe`, but None if this login could not see the object even if it were there."""
    try:
        health = await type.observe(obj)
    except CloudError as error:
        if error.status == 403 and await is_hidden(type, obj, installation):
            return None
        raise
    return None if health is Health.GONE and await is_hidden(type, obj, installation) else health


async def is_hidden(type: ResourceType, obj: Instance, installation: Installation | None) -> bool:
    session = await obj.cloud.session()
    if not session.may_be_admin:
        is_elsewhere = any(obj.props.get(name) not in (None, "", session.project_id) for name in _OWNERS)
        if is_elsewhere or needs_admin(type.name, installation.admin_types if installation else ADMIN_TYPES):
            return True
    return await type.is_hidden_from_login(obj)
