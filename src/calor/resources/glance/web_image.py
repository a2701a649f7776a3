"""OS::Glance::WebImage."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from typing import ClassVar, TypedDict
from urllib.parse import quote

from calor.cloud.collection import IMAGES, Document
from calor.cloud.errors import CloudError
from calor.cloud.names import NameLookup
from calor.template.constraints import AllowedPattern, AllowedValues, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, is_known
from calor.types.contract import SELF, Failure, Health, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.fields import as_strings, without_empty
from calor.types.importer import ById
from calor.types.linked import LinkedType, Links, call_on
from calor.types.listing import only_reported
from calor.types.notes import data_as
from calor.types.rest import rest_scratch
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Effect, Harm, Prop
from calor.types.search import Creation
from calor.types.usage import NO_QUOTA

_AMAZON = ["ami", "ari", "aki"]
_UUID = AllowedPattern("^" + "-".join(f"([0-9a-fA-F]){{{digits}}}" for digits in (8, 4, 4, 4, 12)) + "$")
_IMPORTED = ("active", "deactivated")
_FIXED = ("name", "min_disk", "min_ram", "disk_format", "container_format")
_ALWAYS_THERE = ("protected", "tags", "owner", "visibility")
_OPTIONAL = ("architecture", "kernel_id", "os_distro", "os_version", "ramdisk_id")


class _Notes(TypedDict, total=False):
    id: str  # chosen and stored before the image is made


_notes = data_as(_Notes)


async def _patch(obj: Instance, op: str, fields: Json) -> None:
    changes = [
        {"op": op, "path": "/" + name.replace("~", "~0").replace("/", "~1")} | ({"value": value} if op == "add" else {})
        for name, value in fields.items()
    ]
    if changes:
        headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
        await obj.cloud.call("image", "PATCH", IMAGES.url(obj.id or ""), changes, headers=headers)


class _Properties(Links):
    """An image's optional fields and extra properties, which are added and removed one by one."""

    follows = _OPTIONAL

    def wanted(self, obj: Instance, props: Json) -> Json:
        entries: Json = without_empty({name: props.get(name) for name in _OPTIONAL}) | as_strings(props[self.property])
        if "os_hidden" in entries:  # Glance needs a boolean here, but extra properties arrive as strings.
            entries["os_hidden"] = entries["os_hidden"].lower() == "true"
        return entries

    async def present(self, obj: Instance) -> Json:
        return await IMAGES.get(obj.cloud, obj.id or "") or {}

    async def add(self, obj: Instance, entries: Json) -> None:
        await _patch(obj, "add", entries)

    async def remove(self, obj: Instance, key: str) -> None:
        if key == "os_hidden":
            await self.add(obj, {key: False})
        elif key in await self.present(obj):  # Glance answers 409 when asked to remove a missing field.
            await _patch(obj, "remove", {key: None})


class _Members(Links):
    async def present(self, obj: Instance) -> Json:
        return dict.fromkeys(each["member_id"] for each in (await call_on(obj, IMAGES, "GET", "members"))["members"])

    async def add(self, obj: Instance, entries: Json) -> None:
        for member in entries:
            await call_on(obj, IMAGES, "POST", "members", {"member": member})

    async def remove(self, obj: Instance, key: str) -> None:
        # Glance lets members change only while the image is shared. Otherwise they have no effect.
        if (await IMAGES.get(obj.cloud, obj.id or "") or {}).get("visibility") == "shared":
            await call_on(obj, IMAGES, "DELETE", f"members/{quote(key, safe='')}")


_MEMBERS = _Members("members")


def _has_failed(image: Document) -> bool:
    """Whether the import failed. Glance then leaves the image `queued`, with `os_glance_failed_import` set."""
    is_dead = image["status"] in ("killed", "deleted", "pending_delete")
    return is_dead or (image["status"] == "queued" and bool(image.get("os_glance_failed_import")))


def _summary(image: Json) -> str:
    size = image.get("size") and f"{-(-image['size'] // 2**20):,} MiB"
    return ", ".join(filter(None, (image.get("disk_format"), size, image["status"] != "active" and image["status"])))


class _ImageLookup(NameLookup):
    def filters(self, name: str) -> dict[str, str]:
        return {"name": f"eq:{name}" if ":" in name else name}  # Glance reads what precedes a colon as an operator.


class WebImage(LinkedType):
    """An image that Glance downloads from a URL. The cloud must allow the `web-download` import method.

    Unlike in Heat, a failed download fails the resource at once, and `protected` is set only after the download. Glance
    does not delete a protected image, and never takes an id twice, so a replacement that keeps `id` is refused.
    """

    name = "OS::Glance::WebImage"
    # Glance may convert an image as it imports it, so the first three fields can differ without being drift.
    # `_Properties` checks the optional fields for drift.
    uncompared = ("disk_format", "container_format", "min_disk", *_OPTIONAL)
    service = "image"
    api = IMAGES
    importer = ById(listing=only_reported("its contents have no URL, so resources use it by name"))
    lookup = _ImageLookup("glance.image", IMAGES, detail=_summary)
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    found_by = filters = ("id",)
    loss = Harm.DATA_LOSS  # Its URL may no longer serve the same bytes.
    holds = "the image's bytes"
    shared_properties = ("tags",)
    deletes_in_use = True
    links: ClassVar = (_Properties("extra_properties"), _MEMBERS)
    properties = {
        "name": Prop("string", "Its display name."),
        "id": Prop("string", "Its id, a UUID that no image has had; a generated one if not given."),
        "min_disk": Prop("integer", "The smallest disk that boots it, in GiB.", default=0, constraints=[Range(0)]),
        "min_ram": Prop("integer", "The least memory that boots it, in MiB.", default=0, constraints=[Range(0)]),
        "protected": Prop("boolean", "Whether Glance refuses to delete it.", default=False, change=IN_PLACE),
        "disk_format": Prop(
            "string",
            "The format of the disk.",
            required=True,
            constraints=[AllowedValues([*_AMAZON, "vhd", "vhdx", "vmdk", "raw", "qcow2", "vdi", "iso", "ploop"])],
        ),
        "container_format": Prop(
            "string",
            "What the disk is wrapped in; `bare` for nothing.",
            required=True,
            constraints=[AllowedValues([*_AMAZON, "bare", "ovf", "ova", "docker"])],
        ),
        "location": Prop("string", "The URL that Glance downloads.", required=True),
        "tags": Prop("list", "Labels to search by.", change=IN_PLACE, unordered=True),
        "architecture": Prop("string", "The kind of processor that it needs.", change=IN_PLACE),
        "kernel_id": Prop("string", "For an AMI, the image of its kernel.", change=IN_PLACE, constraints=[_UUID]),
        "os_distro": Prop("string", "The operating system in it.", change=IN_PLACE),
        "os_version": Prop("string", "That system's version.", change=IN_PLACE),
        "owner": Prop("string", "The id of the project that owns it, for administrators.", change=IN_PLACE),
        "extra_properties": Prop("map", "Further properties, such as `hw_disk_bus`.", default={}, change=IN_PLACE),
        "visibility": Prop(
            "string",
            "Who may see and use it.",
            default="private",
            change=IN_PLACE,
            constraints=[AllowedValues(["public", "private", "community", "shared"])],
        ),
        "ramdisk_id": Prop("string", "For an AMI, the image of its ramdisk.", change=IN_PLACE, constraints=[_UUID]),
        "active": Prop("boolean", "Whether it can be downloaded and booted.", default=True, change=INTERRUPTS),
        "members": Prop(
            "list",
            "The ids of the projects that a `shared` image is offered to.",
            change=IN_PLACE,
            items=Prop("string"),
            unordered=True,
        ),
    }
    attributes = {"show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        disk, container, members = props["disk_format"], props["container_format"], props.get("members")
        if container in _AMAZON and is_known(disk) and disk != container:
            message = f"Invalid mix of disk and container formats: an {container} container needs an {container} disk"
            yield Invalid("conflicting-properties", message, "disk_format")
        if isinstance(members, list) and members and is_known(props["visibility"]) and props["visibility"] != "shared":
            yield Invalid("conflicting-properties", "Only an image whose visibility is shared has members", "members")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        effect = self.properties[name].change
        if effect.replaces and old.get("id") and old["id"] == new.get("id") and is_known(new.get(name)):
            message = f"A change of {name} needs a new image, and Glance never takes an id twice"
            raise Invalid("refused-change", message, name, hint="change or remove `id` too")
        return IN_PLACE if name == "active" and new[name] is True else effect

    def why_irreplaceable(self, old: Json, new: Json) -> Invalid | None:
        if old.get("id") and old["id"] == new.get("id"):
            return Invalid("refused-change", "Glance never takes an id twice", "id", hint="change or remove `id` too")
        return None

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        tags = list(dict.fromkeys(map(str, obj.props.get("tags") or ())))
        values = obj.props | {"tags": tags, "owner": obj.props.get("owner") or obj.guest_endpoint.project_id}
        return {name: values[name] for name in _ALWAYS_THERE if name in names}

    def request(self, obj: Instance) -> Document:
        # Choose the id here, to find the image after a lost reply. Omit `protected`, so a failed image can be deleted.
        id = obj.props.get("id") or _notes(obj).setdefault("id", obj.runtime.new_id())
        given = without_empty({name: obj.props.get(name) for name in (*_FIXED, "owner")})
        return given | self.fields(obj, ("tags", "visibility")) | {"id": id.lower()}

    def creation(self, obj: Instance, token: str) -> Creation:
        creation = super().creation(obj, token)
        return creation.listed_by(creation.search.query | {"visibility": "all"})

    async def create(self, obj: Instance) -> Wait | None:
        await obj.make(SELF, lambda token: self.creation(obj, token))
        image = await self._existing(obj)
        if image["status"] not in _IMPORTED:
            return await self._import(obj, image)
        if image["protected"] != obj.props["protected"]:
            await _patch(obj, "add", self.fields(obj, ["protected"]))
        return await self.link(obj, self.links) or await self._activate(obj)

    async def _existing(self, obj: Instance) -> Document:
        if image := await self.fetch(obj):
            return image
        raise Failure(f"{obj.id} no longer exists")

    async def _import(self, obj: Instance, image: Document) -> Wait:
        is_idle = image["status"] == "queued" and not image.get("os_glance_import_task")
        if _has_failed(image) or (is_idle and rest_scratch(obj).get("sent")):
            raise Failure(f"Glance could not import the image: {await self._reason(obj)}")
        if is_idle:
            method = {"name": "web-download", "uri": obj.props["location"]}
            await call_on(obj, IMAGES, "POST", "import", {"method": method})
            rest_scratch(obj)["sent"] = True
        return Wait("the download")

    async def _reason(self, obj: Instance) -> str:
        try:
            tasks = (await call_on(obj, IMAGES, "GET", "tasks"))["tasks"]
        except CloudError:  # An older Glance, or its policy, does not show tasks.
            tasks = []
        messages = (task["message"] for task in tasks if task["status"] == "failure" and task.get("message"))
        return str(next(messages, "see its log"))

    async def _activate(self, obj: Instance) -> Wait | None:
        if ((await self._existing(obj))["status"] == "active") != obj.props["active"]:
            await call_on(obj, IMAGES, "POST", "actions/reactivate" if obj.props["active"] else "actions/deactivate")
        return None

    async def update(self, obj: Instance) -> Wait | None:
        await _MEMBERS.prune(obj)  # Remove members first, while the image is still shared.
        await _patch(obj, "add", await self.changed_fields(obj))
        wait = await self.link(obj, (each for each in self.links if each.is_changed(obj)))
        return wait or (await self._activate(obj) if "active" in obj.changed else None)

    async def observe(self, obj: Instance) -> Health:
        image = await self.fetch(obj)
        if image is None:
            return Health.GONE
        return Health.READY if image["status"] in _IMPORTED else Health.BROKEN if _has_failed(image) else Health.BUSY

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted = await super().compare(obj, found)
        is_active = found["status"] == "active"
        return drifted if is_active == obj.props["active"] else drifted | {"active": is_active}
