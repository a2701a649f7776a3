"""What every kind of Neutron object shares: checks, policy, quotas, filters, tags and revisions."""

from copy import copy
from typing import Any

from calor.sandbox.network import fields
from calor.sandbox.network.extensions import missing_fields
from calor.sandbox.network.fields import REQUIRED, UNSET, Field
from calor.sandbox.store import INDEXES, Json
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, Routes, SandboxCall, listing, pick, public
from calor.sandbox.world import UNLIMITED

routes = Routes()

_STANDARD = ("id", "project_id", "tenant_id", "tags", "created_at", "updated_at", "revision_number")
_NOT_FILTERS = ("fields", "limit", "marker", "sort_key", "sort_dir", "page_reverse", "verbose")
_TAG_FILTERS = ("tags", "tags-any", "not-tags", "not-tags-any")


def denied(rule: str) -> ApiError:
    return ApiError(403, f"rule:{rule} is disallowed by policy", "PolicyNotAuthorized")


def bad_request(resource: str, reason: str) -> ApiError:
    return ApiError(400, f"Bad {resource} request: {reason}.", "BadRequest")


def invalid_input(reason: str) -> ApiError:
    return ApiError(400, f"Invalid input for operation: {reason}.", "InvalidInput")


class Collection:
    """One kind of object. A subclass lists its fields and overrides the hooks."""

    kind: str
    singular: str
    title: str  # As in "NetworkNotFound".
    fields: dict[str, Field]
    computed: tuple[str, ...] = ()  # Fields that a request cannot set.
    admin_eyes: tuple[str, ...] = ()  # Fields that only an administrator sees.
    admin_only = False

    @property
    def path(self) -> str:
        return self.kind.replace("_", "-")

    @property
    def plural(self) -> str:
        return self.kind

    # Hooks

    def on_create(self, call: SandboxCall, record: Json) -> None:
        """Check and complete a record that is about to be stored."""

    def on_update(self, call: SandboxCall, record: Json, changes: Json) -> None:
        record.update(changes)

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        """Raise an ApiError if the object cannot be deleted, or delete what depends on it."""

    def is_shared(self, call: SandboxCall, record: Json) -> bool:
        return bool(record.get("shared"))

    def derived(self, call: SandboxCall, record: Json) -> Json:
        """The fields that are read from other records."""
        return {}

    # Operations

    def get(self, call: SandboxCall, id_: str) -> Json:
        record = call.store.get(self.kind, id_)
        if record is None or not (call.owns(record) or self.is_shared(call, record)):
            raise ApiError(404, f"{self.title} {id_} could not be found.", f"{self.title}NotFound")
        return record

    def get_to_change(self, call: SandboxCall, id_: str, rule: str) -> Json:
        record = self.get(call, id_)
        if not (call.may_write and call.owns(record)) or (self.admin_only and not call.is_admin):
            raise denied(rule)
        return record

    def view(self, call: SandboxCall, record: Json) -> Json:
        shown = public(record) | self.derived(call, record) | {"tenant_id": record["project_id"]}
        for name in (*missing_fields(call, self.kind), *(() if call.is_admin else self.admin_eyes)):
            shown.pop(name, None)
        return shown

    def create(self, call: SandboxCall, body: Json, *, asks_quota: bool = True, id_: str = "") -> Json:
        body = dict(body)
        owners = [body.pop(name) for name in ("project_id", "tenant_id") if name in body]
        if not call.is_admin and any(owner != call.project_id for owner in owners):
            raise ApiError(400, "Specifying 'project_id' or 'tenant_id' of another project requires admin privileges")
        given = self._checked(call, body, "create")
        for name, field in self.fields.items():
            if field.default is REQUIRED and name not in given:
                raise ApiError(400, f"Failed to parse request. Required attribute '{name}' not specified")
        if not call.may_write or (self.admin_only and not call.is_admin):
            raise denied(f"create_{self.singular}")
        defaults = {name: copy(field.default) for name, field in self.fields.items() if field.default is not UNSET}
        record = {"id": id_ or call.world.uuid(), "description": "", **defaults, **given}
        record |= {"project_id": owners[0] if owners else call.project_id, "tags": []}
        record |= {"created_at": call.world.stamp(), "revision_number": 0}
        limit = call.world.quota(record["project_id"], self.kind) if asks_quota else UNLIMITED
        if limit != UNLIMITED and len(call.store.find(self.kind, "project_id", record["project_id"], limit)) >= limit:
            raise ApiError(409, f"Quota exceeded for resources: ['{self.singular}'].", "OverQuota")
        self.on_create(call, record)
        return self.save(call, record)

    def update(self, call: SandboxCall, record: Json, body: Json) -> Json:
        self.on_update(call, record, self._checked(call, body, "update"))
        return self.save(call, record)

    def delete(self, call: SandboxCall, record: Json) -> None:
        with call.world.along_with(record["id"]):
            self.on_delete(call, record)
        call.store.delete(self.kind, record["id"])

    def save(self, call: SandboxCall, record: Json) -> Json:
        record.update(updated_at=call.world.stamp(), revision_number=record["revision_number"] + 1)
        return call.store.put(self.kind, record)

    def _checked(self, call: SandboxCall, body: Json, verb: str) -> Json:
        known = {"description": fields.NAME, **self.fields}
        if unknown := sorted(body.keys() - ({*known, *self.computed, *_STANDARD} - missing_fields(call, self.kind))):
            raise ApiError(400, f"Unrecognized attribute(s) '{', '.join(unknown)}'")
        checked = {}
        for name, value in body.items():
            field = known.get(name)
            if verb == "update" and (field is None or field.fixed):
                raise ApiError(400, f"Cannot update read-only attribute {name}")
            if field is None:
                raise ApiError(400, f"Attribute '{name}' not allowed in POST")
            try:
                checked[name] = field.check(value)
            except ValueError as error:
                raise ApiError(400, f"Invalid input for {name}. Reason: {error}.") from None
            # An ordinary user may send an admin-only field only in a create, and only with its default value.
            if field.admin and not call.is_admin and (verb == "update" or checked[name] != field.default):
                raise denied(f"{verb}_{self.singular}:{name}")
        if policy_id := checked.get("qos_policy_id"):
            policy = call.store.get("qos_policies", policy_id)
            if policy is None or not (call.owns(policy) or policy["shared"]):
                raise ApiError(404, f"QoS policy {policy_id} could not be found.", "QosPolicyNotFound")
        for hint in checked.get("availability_zone_hints", ()):
            if hint not in call.world.zones("network"):
                raise ApiError(404, f"AvailabilityZone {hint} could not be found.", "AvailabilityZoneNotFound")
        return checked

    # HTTP

    def add_routes(self) -> None:
        routes.on("GET", self.path)(self._list)
        routes.on("POST", self.path)(self._post)
        routes.on("GET", f"{self.path}/*")(self._show)
        routes.on("PUT", f"{self.path}/*")(self._put)
        routes.on("DELETE", f"{self.path}/*")(self._delete)
        for method in ("GET", "PUT", "DELETE"):
            routes.on(method, f"{self.path}/*/tags")(self._all_tags)
            routes.on(method, f"{self.path}/*/tags/*")(self._one_tag)

    def _post(self, call: SandboxCall) -> Answer:
        if isinstance(bodies := call.body.get(self.plural), list):
            return Answer(201, {self.plural: [self.view(call, self.create(call, body)) for body in bodies]})
        return Answer(201, {self.singular: self.view(call, self.create(call, call.envelope(self.singular)))})

    def _show(self, call: SandboxCall, id_: str) -> Json:
        return {self.singular: _selected(call, self.view(call, self.get(call, id_)))}

    def _put(self, call: SandboxCall, id_: str) -> Json:
        record = self._at_expected_revision(call, self.get_to_change(call, id_, f"update_{self.singular}"))
        return {self.singular: self.view(call, self.update(call, record, call.envelope(self.singular)))}

    def _delete(self, call: SandboxCall, id_: str) -> Answer:
        self.delete(call, self._at_expected_revision(call, self.get_to_change(call, id_, f"delete_{self.singular}")))
        return NO_CONTENT

    def _at_expected_revision(self, call: SandboxCall, record: Json) -> Json:
        current = f"revision_number={record['revision_number']}"
        if call.headers.get("if-match", current) != current:
            raise ApiError(
                412, f"The current revision is {record['revision_number']}", "RevisionNumberConstraintFailed"
            )
        return record

    def _list(self, call: SandboxCall) -> Json:
        filters = {name: values for name, values in call.query.items() if name not in _NOT_FILTERS}
        known = {"description", *self.fields, *self.computed, *_STANDARD, *_TAG_FILTERS}
        if unknown := sorted(filters.keys() - (known - missing_fields(call, self.kind))):
            raise ApiError(400, f"{unknown} is invalid attribute for filtering")
        visible = (each for each in self._candidates(call) if call.owns(each) or self.is_shared(call, each))
        views = (self.view(call, record) for record in visible if _is_found(call, record))
        found = [view for view in views if all(_passes(view, name, values) for name, values in filters.items())]
        found.sort(key=lambda view: view["id"])
        if key := call.param("sort_key"):
            found.sort(key=lambda view: str(view.get(key)), reverse=call.param("sort_dir") == "desc")
        return listing(call, self.plural, found, lambda view: _selected(call, view), bad_marker=404)

    def _candidates(self, call: SandboxCall) -> list[Json]:
        if "id" in call.query:
            return [record for id_ in set(call.query["id"]) if (record := call.store.get(self.kind, id_))]
        for name in reversed(INDEXES.get(self.kind, ())):
            if name in call.query and all(values := set(call.query[name])):
                found = {each["id"]: each for value in values for each in call.store.find(self.kind, name, value)}
                return list(found.values())
        return call.store.all(self.kind)

    def _all_tags(self, call: SandboxCall, id_: str) -> Answer:
        if call.method == "GET":
            return Answer(200, pick(self.get(call, id_), "tags"))
        record = self.get_to_change(call, id_, f"update_{self.plural}_tags")
        if call.method == "DELETE":
            self._set_tags(call, record, [])
            return NO_CONTENT
        if "tags" not in call.body:
            raise invalid_input("Invalid tags body")
        return Answer(200, pick(self._set_tags(call, record, call.body["tags"]), "tags"))

    def _one_tag(self, call: SandboxCall, id_: str, tag: str) -> Answer:
        is_read = call.method == "GET"
        record = self.get(call, id_) if is_read else self.get_to_change(call, id_, f"update_{self.plural}_tags")
        others = [each for each in record["tags"] if each != tag]
        if call.method == "PUT":
            self._set_tags(call, record, [*others, tag])
            return Answer(201)
        if tag not in record["tags"]:
            raise ApiError(404, f"Tag {tag} could not be found.", "TagNotFound")
        if not is_read:
            self._set_tags(call, record, others)
        return NO_CONTENT

    def _set_tags(self, call: SandboxCall, record: Json, tags: Any) -> Json:
        try:
            return self.save(call, record | {"tags": sorted(fields.list_of(fields.string)(tags))})
        except ValueError as error:
            raise invalid_input(str(error)) from None


def is_listed(record: Json) -> bool:
    """False if a seed has put another object in this one's place. An `_unlisted` one keeps its name."""
    return "_superseded" not in record and "_unlisted" not in record


def _is_found(call: SandboxCall, record: Json) -> bool:
    if is_listed(record) or "id" in call.query or "network_id" in call.query:
        return True
    return "name" in call.query and "_superseded" not in record


def _selected(call: SandboxCall, view: Json) -> Json:
    return pick(view, *call.query["fields"]) if "fields" in call.query else view


def _passes(view: Json, name: str, wanted: list[str]) -> bool:
    if name in _TAG_FILTERS:
        present = [tag in view["tags"] for value in wanted for tag in value.split(",")]
        return (any if name.endswith("-any") else all)(present) != name.startswith("not-")
    actual = view.get(name)
    if name == "fixed_ips":
        pairs = [value.partition("=")[::2] for value in wanted]
        return any(all((key, entry.get(key)) in pairs for key, _ in pairs) for entry in view[name])
    if isinstance(actual, bool):
        return str(actual).lower() in [value.lower() for value in wanted]
    return any(str(item) in wanted for item in (actual if isinstance(actual, list) else [actual]) if item is not None)
