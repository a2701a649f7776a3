"""Listing the objects of one kind, for a person to choose from."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import aclosing

from calor.classes import dataclass
from calor.cloud.client import Cloud
from calor.cloud.collection import Document
from calor.cloud.errors import CloudError, NotFound, UnknownUrl
from calor.cloud.names import NameLookup, is_uuid, preferred

_MOST_SHOWN = 1000
# More objects are read than shown, since only the whole list tells whether a name is unique.
_MOST_READ = 10_000
_PAGE = 200
_WITHIN_S = 10


@dataclass(frozen=True)
class Choice:
    value: str  # what to give a parameter or a property
    detail: str


async def list_choices(cloud: Cloud, lookup: NameLookup) -> tuple[list[Choice], bool]:
    """The choices in natural order, and whether they are all that there are."""
    session = await cloud.session()
    objects, is_whole = await _read(cloud, lookup) if lookup.api.service in session.endpoints else ([], True)
    choices = sorted(_choices(objects, lookup, session.project_id, is_whole), key=lambda each: _natural(each.value))
    return choices[:_MOST_SHOWN], is_whole and len(choices) <= _MOST_SHOWN


async def _read(cloud: Cloud, lookup: NameLookup) -> tuple[list[Document], bool]:
    objects: list[Document] = []
    # Glance's and Barbican's own pages are short. A service that cannot filter may take no `limit` either.
    query = {**lookup.query, **({} if lookup.name_filter == "none" else {"limit": _PAGE})}
    try:
        async with asyncio.timeout(_WITHIN_S), aclosing(lookup.api.pages(cloud, query)) as pages:
            async for page in pages:
                objects += page
                if len(objects) > _MOST_READ:
                    return objects, False
    except TimeoutError:
        return objects, False
    except (NotFound, UnknownUrl):  # The service lacks the extension, or the object that marks a page has just gone.
        return objects, not objects
    except CloudError as error:
        if error.status != 403:  # A user may be allowed to name objects that they may not list.
            raise
        return objects, False
    return objects, True


def _choices(objects: list[Document], lookup: NameLookup, project_id: str, is_whole: bool) -> Iterator[Choice]:
    by_key, by_name = {str(each[lookup.key]): each for each in objects}, defaultdict[str, list[Document]](list)
    for each in by_key.values():
        by_name[each.get("name") or ""].append(each)
    for name, namesakes in by_name.items():
        meant = preferred(namesakes, project_id)
        is_usable = name and is_whole and len(meant) == 1 and name not in by_key and not is_uuid(name)
        for each in namesakes:
            value = name if is_usable and each is meant[0] else str(each[lookup.key])
            details = (name if name != value else "", lookup.detail(each) if lookup.detail else "")
            yield Choice(value, ": ".join(filter(None, details)))


def _natural(text: str) -> tuple[list[tuple[int, str]], str]:
    """A sort key that puts `web2` before `web10`. Of two numbers, the one with more digits is the larger."""
    parts = re.split("0*([0-9]+)", text.casefold())
    return [(len(part) if index % 2 else 0, part) for index, part in enumerate(parts)], text
