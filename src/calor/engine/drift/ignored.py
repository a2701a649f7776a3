"""Keeping an update from overwriting what `calor:ignore` leaves to others, where a service takes only whole values."""

from calor.engine.contexts import ReadContext
from calor.model import Record
from calor.template.values import reveal
from calor.types.contract import Instance, ResourceType
from calor.types.entries import with_part


async def take_ignored_as_found(obj: Instance, record: Record, type: ResourceType) -> None:
    """Put the real values of the ignored parts into the properties that `update` is about to send."""
    assert isinstance(obj, ReadContext)
    written = {*obj.changed, *type.rewrites(obj.changed, obj.props)}
    paths = [path for path in record.spec.ignored if path[0] in written and (path[1:] or obj.ignores(path[0]))]
    if not paths or obj.has_ignored_as_found:
        return
    real = reveal(await type.drift(obj))
    for path in (each for each in paths if real.get(each[0]) is not None):
        obj.props = with_part(obj.props, real, path)
    obj.has_ignored_as_found = True
