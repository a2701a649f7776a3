"""OS::Swift::Container and AWS::S3::Bucket."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import TypedDict
from urllib.parse import urlsplit

from calor.cloud.collection import Collection as RestCollection
from calor.resources.swift import storage
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import MASK, Json, Value
from calor.types.contract import SELF, Claim, Failure, Health, Instance, ResourceType, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.differences import entries, hide_secrets, needs_update
from calor.types.fields import as_strings, without_empty
from calor.types.importer import ById
from calor.types.listing import only_reported
from calor.types.notes import data_as
from calor.types.schema import SHOW, Attr, Harm, Prop
from calor.types.usage import NO_QUOTA

_MARK = "x-container-meta-calor-owner"
_READ, _WRITE, _META, _ACCOUNT_META = "X-Container-Read", "X-Container-Write", "X-Container-Meta", "X-Account-Meta"
_KEYS = "(?i)temp.url.key|sync.key"  # Whoever has such a key can read and write objects.
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_REFERRER = re.compile(r"^\.r(?:ef|eferer|eferrer)?\s*:\s*(-?)\s*(?:\*(?=\.))?")
_COUNTS = {"ObjectCount": "x-container-object-count", "BytesUsed": "x-container-bytes-used"}
_SITE = {
    "DomainName": Attr("string", "The host that serves it."),
    "WebsiteURL": Attr("string", "Its URL.", echoes=["name"]),
}
_CONTAINERS = RestCollection(storage.SERVICE, "", "container", "", id_key="name")


class _Notes(TypedDict, total=False):
    mark: str  # the ownership marker in the container's metadata


_notes = data_as(_Notes)


def _unsendable(key: Value, value: Value, *path: str | int) -> Iterator[Invalid]:
    if isinstance(key, str) and not _HEADER_NAME.fullmatch(key):
        yield Invalid("bad-value", f'The key "{key}" cannot be part of the name of an HTTP header', *path)
    if isinstance(value, str) and _CONTROL.search(value):
        yield Invalid("bad-value", "An HTTP header cannot hold a line break or another control character", *path)


def name_problems(name: Value, *path: str) -> Iterator[Invalid]:
    if isinstance(name, str) and ("/" in name or name in (".", "..")):
        yield Invalid("bad-value", 'A container\'s name cannot hold "/", or be "." or ".."', *path)


def _prefixed(prefix: str, values: Json) -> dict[str, str]:
    return {f"{prefix}-{key}": value for key, value in as_strings(without_empty(values)).items()}


def _name(obj: Instance) -> str:
    return str(obj.id or obj.props.get("name") or obj.name)


def _shown(header: str, value: str) -> str:
    return MASK if re.search(_KEYS, header) else value


def _grants(acl: str) -> list[str]:
    """Split an ACL into sorted entries, normalised as Swift stores them."""
    return sorted(_REFERRER.sub(r".r:\1", each.strip()) for each in acl.split(",") if each.strip())


class _Base(ResourceType):
    service = storage.SERVICE
    api = _CONTAINERS
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    loss = Harm.DATA_LOSS
    holds = "the container's objects"
    referenced_by = "name"

    async def headers(self, obj: Instance) -> dict[str, str]:
        raise NotImplementedError

    def sources_of(self, header: str) -> Iterable[tuple[str, str | None]]:
        """The properties that a header comes from, each with the key in it, if any."""
        return [(_META, header.removeprefix(f"{_META}-"))] if header.startswith(_META) else [(header, None)]

    def predict(self, props: Json) -> Json:
        return {"name": props["name"]} if props.get("name") and isinstance(props["name"], str) else {}

    async def _fetch(self, obj: Instance) -> storage.Headers | None:
        """The container's headers, or None if it is missing or lacks this resource's ownership marker.

        An adopted container never got a marker, so it needs none.
        """
        found, mark = await storage.head(obj.cloud, _name(obj)), _notes(obj).get("mark")
        is_ours = found and (found.get(_MARK) == mark if mark else obj.id)
        return found if is_ours else None

    async def create(self, obj: Instance) -> Wait | None:
        name, mark = _name(obj), _notes(obj).setdefault("mark", obj.guest_endpoint.record_id)
        if (found := await storage.head(obj.cloud, name)) and found.get(_MARK) != mark:
            raise Failure(f"A container named {name} already exists; to use it as it is, give it as external_id")
        headers = await self.headers(obj) | {_MARK: mark}
        obj.id = name  # Set the id first: a record with no properties and no id is dropped without a `delete`.
        await obj.make(SELF, lambda _: storage.creation(obj.cloud, name, headers))
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        if not await self._fetch(obj):
            return None
        if obj.props.get("PurgeOnDelete"):
            return await storage.purge(obj.cloud, _name(obj))
        if not await storage.delete(obj.cloud, _name(obj)):
            unless = ", and PurgeOnDelete is false" if "PurgeOnDelete" in self.properties else ""
            raise Failure(f"The container {_name(obj)} is not empty{unless}; delete its objects first")
        return None

    async def observe(self, obj: Instance) -> Health:
        return Health.READY if await self._fetch(obj) else Health.GONE

    async def grants_the_same(self, obj: Instance, real: str, wanted: str) -> bool:
        return _grants(real) == _grants(wanted)

    async def _differing(self, obj: Instance, found: storage.Headers) -> dict[str, tuple[str, str]]:
        """The (actual, wanted) values of ACLs and template metadata that differ.

        Metadata that others add is ignored.
        """
        differing = {}
        for name, wanted in ({_READ: "", _WRITE: ""} | await self.headers(obj)).items():
            if "_" in name and name.lower() not in found:
                continue  # Many web servers drop or rename headers that contain "_".
            if any(obj.ignores(*each) for each in self.sources_of(name)):
                continue
            real, is_acl = found.get(name.lower(), ""), name in (_READ, _WRITE)
            if not (await self.grants_the_same(obj, real, wanted) if is_acl else real == wanted.strip()):
                differing[name] = real, wanted
        return differing

    async def drift(self, obj: Instance) -> Json:
        found = await self._fetch(obj)
        differing = (await self._differing(obj, found) if found else {}).items()
        sides = ([f"{name}: {_shown(name, pair[side])}" for name, pair in differing if pair[side]] for side in (0, 1))
        return hide_secrets(obj, entries("headers", *sides))

    async def update(self, obj: Instance) -> Wait | None:
        if needs_update(obj, "headers") and (found := await self._fetch(obj)):
            wanted = {name: value for name, (_, value) in (await self._differing(obj, found)).items()}
            await storage.set_metadata(obj.cloud, _name(obj), headers=wanted)
        return None

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        root = await storage.account_url(obj.cloud)
        url = root + storage.path(_name(obj))
        values: Json = {"name": obj.id, "DomainName": urlsplit(root).hostname, "RootURL": root, "WebsiteURL": url}
        if set(names) - values.keys() and (found := await self._fetch(obj)):
            shown = {name: _shown(name, found[name]) for name in found}
            values |= {name: int(found[header]) for name, header in _COUNTS.items() if header in found}
            values |= {"HeadContainer": shown, "show": shown}
        return values


class Container(_Base):
    """A Swift container.

    One that already has the name is refused, whereas Heat takes it over. calor knows its own by the metadata key
    `Calor-Owner`. Every change replaces it, so a container that keeps its name is deleted first. Its attributes mask
    temporary URL keys. What `X-Account-Meta` sets stays on the account afterwards, as in Heat.
    """

    name = "OS::Swift::Container"
    importer = ById(listing=only_reported("its settings may hold keys", _CONTAINERS))
    properties = {
        "name": Prop("string", "Its name; a generated one by default."),
        _READ: Prop("string", "Who may read it, as a Swift ACL."),
        _WRITE: Prop("string", "Who may write to it, as a Swift ACL."),
        _META: Prop("map", "Keys and values for its metadata.", default={}, secret_entries=_KEYS),
        _ACCOUNT_META: Prop(
            "map", "Keys and values for the metadata of the project's account.", default={}, secret_entries=_KEYS
        ),
        "PurgeOnDelete": Prop("boolean", "Whether its objects go with it. If not, it must be empty.", default=False),
    }
    attributes = {
        **_SITE,
        "RootURL": Attr("string", "The URL of its account."),
        "ObjectCount": Attr("integer", "How many objects it holds.", live=True),
        "BytesUsed": Attr("integer", "Their size.", live=True),
        "HeadContainer": Attr("map", "Its headers.", live=True, echoes=[_READ, _WRITE, _META]),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        yield from name_problems(props.get("name"), "name")
        for name in (_READ, _WRITE):
            yield from _unsendable(name, props.get(name), name)
        for name in (_META, _ACCOUNT_META):
            if isinstance(props.get(name), dict):
                for key, value in props[name].items():
                    yield from _unsendable(str(key), value, name)

    def claims(self, props: Json) -> Iterable[Claim]:
        name = props.get("name")
        return [Claim(("container", name), "name", f"the name {name}", lendable=False)] if name else []

    async def headers(self, obj: Instance) -> dict[str, str]:
        return _prefixed(_META, obj.props[_META]) | without_empty(
            {name: obj.props.get(name) for name in (_READ, _WRITE)}
        )

    async def create(self, obj: Instance) -> Wait | None:
        await super().create(obj)
        if headers := _prefixed(_ACCOUNT_META, obj.props[_ACCOUNT_META]):
            await storage.set_metadata(obj.cloud, headers=headers)
        return None


_ACCESS = ("Private", "PublicRead", "PublicReadWrite", "AuthenticatedRead", "BucketOwnerRead", "BucketOwnerFullControl")
_PAGES = {"IndexDocument": "Web-Index", "ErrorDocument": "Web-Error"}


class Bucket(_Base):
    """A Swift container, in Amazon's terms.

    It must be empty to be deleted or replaced. `AuthenticatedRead` lets the project's users read. Swift has no
    anonymous writes, so `PublicReadWrite` lets any user of the cloud write. ACLs hold ids, whereas Heat's hold names.
    A website needs Swift's staticweb. A public one also gets `.rlistings`, without which its front page is refused.
    """

    name = "AWS::S3::Bucket"
    properties = {
        "AccessControl": Prop("string", "Who may read and write.", constraints=[AllowedValues(_ACCESS)]),
        "WebsiteConfiguration": Prop(
            "map",
            "Serves it as a website.",
            keys={
                "IndexDocument": Prop("string", "The object that is served for a folder."),
                "ErrorDocument": Prop("string", "What follows the status in an error page's name: 404error.html."),
            },
        ),
        "Tags": Prop(
            "list",
            "Kept in its metadata, each as `S3-Tag-` and the key.",
            items=Prop(
                "map",
                keys={
                    "Key": Prop("string", "The tag's name.", required=True),
                    "Value": Prop("string", "Its value.", required=True),
                },
            ),
        ),
    }
    attributes = {**_SITE, "show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        tags, website = props.get("Tags"), props.get("WebsiteConfiguration")
        if isinstance(tags, list):
            for index, tag in enumerate(tags):
                if isinstance(tag, dict):
                    yield from _unsendable(tag.get("Key"), tag.get("Value"), "Tags", index)
        if isinstance(website, dict):
            for key, page in website.items():
                yield from _unsendable(key, page, "WebsiteConfiguration", key)

    async def grants_the_same(self, obj: Instance, real: str, wanted: str) -> bool:
        """Compare ACLs, accepting any user as the owner. ACLs that Heat wrote have project names, not ids."""
        project = (await obj.cloud.session()).project_id if "mark" in _notes(obj) else "[^,.*:][^:]*"
        owner = re.compile(rf"{project}:[^*]+")
        one, other = ([owner.sub("owner", each) for each in _grants(acl)] for acl in (real, wanted))
        return one == other

    def sources_of(self, header: str) -> Iterable[tuple[str, str | None]]:
        if header in (_READ, _WRITE):
            return [("AccessControl", None)]
        name = header.removeprefix(f"{_META}-")
        pages = [("WebsiteConfiguration", key) for key, each in _PAGES.items() if each == name]
        return pages or [("Tags", name.removeprefix("S3-Tag-"))]

    async def headers(self, obj: Instance) -> dict[str, str]:
        session, access = await obj.cloud.session(), obj.props.get("AccessControl", "")
        owner = f"{session.project_id}:{session.user_id}"
        readers = {"PublicRead": ".r:*", "PublicReadWrite": ".r:*", "AuthenticatedRead": f"{session.project_id}:*"}
        metadata = {f"S3-Tag-{tag['Key']}": tag["Value"] for tag in obj.props.get("Tags", ()) if tag}
        metadata |= {_PAGES[key]: page for key, page in obj.props.get("WebsiteConfiguration", {}).items()}
        acls = {_READ: readers.get(access, owner), _WRITE: "*:*" if access == "PublicReadWrite" else owner}
        if acls[_READ] == ".r:*" and metadata.get("Web-Index"):
            acls[_READ] += ",.rlistings"  # To Swift, a request for the front page is one for the listing.
        return _prefixed(_META, metadata) | acls
