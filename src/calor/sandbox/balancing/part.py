"""What a load balancer and its parts share: checks, policy, and taking one change at a time."""

from copy import copy

from calor.sandbox.balancing import ovn
from calor.sandbox.network import fields as f
from calor.sandbox.network.fields import REQUIRED, Field
from calor.sandbox.store import Json
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, Routes, SandboxCall, listing, public
from calor.sandbox.world import World, step

routes = Routes()
BY_KIND: dict[str, "Part"] = {}

_COMMON = {
    "admin_state_up": f.ADMIN_STATE,
    "tags": Field(f.list_of(f.string), []),
    "project_id": Field(f.string, None, fixed=True),
}
ZONES_SINCE = 14
_NOT_FILTERS = ("fields", "limit", "marker", "sort", "sort_key", "sort_dir", "page_reverse")


def invalid(detail: str) -> ApiError:
    return ApiError(400, f"Validation failure: {detail}")


def ids(records: list[Json]) -> list[Json]:
    return [{"id": each["id"]} for each in records]


class Part:
    """One kind of object. Each record has the ids of its load balancer and of its parent."""

    kind: str
    singular: str
    title: str
    fields: dict[str, Field]
    parent: "Part | None" = None
    parent_field = ""  # The request field that names the parent; empty where the path does.
    # Whether this object is PENDING_UPDATE while one of its children changes, and so refuses other changes.
    guards_children = False

    def __init__(self) -> None:
        BY_KIND[self.kind] = self

    @property
    def plural(self) -> str:
        return self.kind

    # Hooks

    def check(self, call: SandboxCall, record: Json) -> None:
        """Check and complete a record that is new or has changed."""

    def on_create(self, call: SandboxCall, record: Json) -> None:
        """Do any extra work for a new object. This runs after the checks, once the object is PENDING_CREATE."""

    def before_delete(self, call: SandboxCall, record: Json) -> None:
        """Raise an ApiError if the object cannot be deleted."""

    def on_gone(self, world: World, record: Json) -> None:
        """Remove other objects' references to a deleted object. Its children are deleted separately."""

    def derived(self, call: SandboxCall, record: Json) -> Json:
        return {}

    def parent_id(self, call: SandboxCall, record: Json) -> str:
        return str(record[self.parent_field])

    # Operations

    def get(self, call: SandboxCall, id_: str, *, to_change: bool = False) -> Json:
        if (record := call.store.get(self.kind, id_)) is None:
            raise ApiError(404, f"{self.title} {id_} not found.")
        _allow(call, record, to_change)
        return record

    def within(self, world: World, parent_id: str) -> list[Json]:
        return world.store.find(self.kind, "_parent", parent_id)

    def others(self, world: World, record: Json) -> list[Json]:
        return [each for each in self.within(world, record["_parent"]) if each["id"] != record["id"]]

    def view(self, call: SandboxCall, record: Json) -> Json:
        is_online = record["admin_state_up"] and record["provisioning_status"] != "PENDING_CREATE"
        added = {"operating_status": "ONLINE" if is_online else "OFFLINE", "tenant_id": record["project_id"]}
        return public(record) | added | self.derived(call, record)

    def remove(self, world: World, record: Json) -> None:
        with world.along_with(record["id"]):
            for part in BY_KIND.values():
                for child in part.within(world, record["id"]) if part.parent is self else ():
                    part.remove(world, child)
            self.on_gone(world, record)
        world.store.delete(self.kind, record["id"])

    def _begin(self, call: SandboxCall, record: Json, status: str) -> None:
        """Mark the object and its parents as pending. Refuse with 409 if a change is already under way."""
        holders = [(BY_KIND["loadbalancers"], record["_balancer"])] if self.parent else []
        if self.parent and self.parent.guards_children:
            holders.insert(0, (self.parent, record["_parent"]))
        for part, id_ in holders:
            if (holder := call.store.load(part.kind, id_))["provisioning_status"] != "ACTIVE":
                raise ApiError(409, f"{part.title} {id_} is immutable and cannot be updated.")
            call.store.put(part.kind, holder | {"provisioning_status": "PENDING_UPDATE"})
        if not self.parent and status != "PENDING_CREATE":
            state = record["provisioning_status"]
            if state != "ACTIVE" and (state, status) != ("ERROR", "PENDING_DELETE"):
                raise ApiError(409, f"Invalid state {state} of loadbalancer resource {record['id']}")
        record["provisioning_status"] = status
        changing = [(self.kind, record["id"]), *((part.kind, id_) for part, id_ in holders)]
        call.world.later(finish_balancer_change, changing, call.world.faults.breaks("loadbalancers"))

    def _checked(self, call: SandboxCall, is_new: bool) -> Json:
        known, checked = _COMMON | self.fields, {}
        if call.world.profile.balancer_version < ZONES_SINCE:
            known.pop("availability_zone", None)
        for name, value in call.envelope(self.singular).items():
            name = "project_id" if name == "tenant_id" else name
            if name not in known or (known[name].fixed and not is_new):
                raise ApiError(400, f"Unknown attribute for argument {self.singular}: {name}")
            try:
                is_reset = value is None and known[name].default is not REQUIRED
                checked[name] = copy(known[name].default) if is_reset else known[name].check(value)
            except ValueError as error:
                raise ApiError(400, f"Invalid input for field/attribute {name}. {error}") from None
        for name in known.keys() - checked.keys() if is_new else ():
            if known[name].default is REQUIRED:
                raise ApiError(400, f"Invalid input for field/attribute {name}. Mandatory field missing.")
        return {name: copy(field.default) for name, field in known.items() if is_new} | checked

    # HTTP

    def add_routes(self) -> None:
        path = f"/lbaas/{self.plural}"
        if self.parent and not self.parent_field:
            path = f"/lbaas/{self.parent.plural}/*/{self.plural}"
        routes.on("GET", path)(self._list)
        routes.on("POST", path)(self._post)
        routes.on("GET", f"{path}/*")(self._show)
        routes.on("PUT", f"{path}/*")(self._put)
        routes.on("DELETE", f"{path}/*")(self._delete)

    def _at(self, call: SandboxCall, path: tuple[str, ...]) -> Json:
        record = self.get(call, path[-1], to_change=call.method not in ("GET", "HEAD"))
        if len(path) > 1 and record["_parent"] != path[0]:
            raise ApiError(404, f"{self.title} {path[-1]} not found.")
        return record

    def _post(self, call: SandboxCall, *path: str) -> Answer:
        record = self._checked(call, True) | {"id": call.world.uuid(), "created_at": call.world.stamp("")}
        record["updated_at"] = None
        if self.parent:
            parent = self.parent.get(call, path[0] if path else self.parent_id(call, record), to_change=True)
            record |= {"project_id": parent["project_id"], "_parent": parent["id"], "_balancer": parent["_balancer"]}
        else:
            record |= {"project_id": record["project_id"] or call.project_id, "_balancer": record["id"]}
            _allow(call, record, True)
        self.check(call, record)
        ovn.check(call, self.kind, record)
        self._begin(call, record, "PENDING_CREATE")
        self.on_create(call, record)
        return Answer(201, {self.singular: self.view(call, call.store.put(self.kind, record))})

    def _show(self, call: SandboxCall, *path: str) -> Json:
        return {self.singular: self.view(call, self._at(call, path))}

    def _put(self, call: SandboxCall, *path: str) -> Json:
        record = self._at(call, path) | self._checked(call, False) | {"updated_at": call.world.stamp("")}
        self.check(call, record)
        ovn.check(call, self.kind, record)
        self._begin(call, record, "PENDING_UPDATE")
        return {self.singular: self.view(call, call.store.put(self.kind, record))}

    def _delete(self, call: SandboxCall, *path: str) -> Answer:
        record = self._at(call, path)
        self.before_delete(call, record)
        self._begin(call, record, "PENDING_DELETE")
        call.store.put(self.kind, record)
        return NO_CONTENT

    def _list(self, call: SandboxCall, *path: str) -> Json:
        if path and self.parent:
            records = self.within(call.world, self.parent.get(call, path[0])["id"])
        elif call.is_admin:
            records = call.store.all(self.kind)
        else:
            records = call.store.find(self.kind, "project_id", call.project_id)
        for name in call.query.keys() - _NOT_FILTERS:
            if name not in {*_COMMON, *self.fields, "id", "provisioning_status"}:
                raise ApiError(400, "One or more of the supplied filter arguments is invalid.")
            records = [each for each in records if _passes(each[name], call.query[name][-1])]
        return {f"{self.plural}_links": []} | listing(call, self.plural, records, lambda each: self.view(call, each))


def _passes(actual: object, wanted: str) -> bool:
    if isinstance(actual, list):
        return set(wanted.split(",")) <= set(actual)
    return str(actual).lower() == wanted.lower() if isinstance(actual, bool) else str(actual) == wanted


def _allow(call: SandboxCall, record: Json, to_change: bool) -> None:
    if not call.owns(record) or (to_change and not call.may_write):
        raise ApiError(403, "Policy does not allow this request to be performed.")


@step
def finish_balancer_change(world: World, changing: list[list[str]], breaks: bool) -> None:
    for kind, id_ in changing:
        record = world.store.load(kind, id_)
        if breaks and (kind == "loadbalancers" or [kind, id_] == changing[0]):
            world.store.put(kind, record | {"provisioning_status": "ERROR"})
        elif record["provisioning_status"] == "PENDING_DELETE":
            BY_KIND[kind].remove(world, record)
        else:
            world.store.put(kind, record | {"provisioning_status": "ACTIVE"})
    ovn.sync_checkers(world, record["project_id"])
