"""The API for software configs and deployments, whether they were created through it or by a template."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from msgspec import Struct

from calor.changes.errors import NoSuchThing, Refused
from calor.engine.contexts import shown_server
from calor.engine.installation import Installation
from calor.engine.metadata import CONFIG, DEPLOYMENT, deployed, deployed_configs, find_config, shown_config
from calor.model import FAILED, IN_PROGRESS, Message, Record, Software, timestamp
from calor.model.state import SoftwareKind
from calor.resources.heat.configs import INPUTS, OUTPUTS, UNGROUPED, Config
from calor.resources.swift import mirrors
from calor.service.disclosure import Sensitive
from calor.store.queries import project_records, software_rows
from calor.store.software import change_software
from calor.template.diagnostics import NOWHERE, Problems
from calor.template.values import Json, reveal
from calor.types.properties import conform
from calor.types.software import deployment_of, is_config


def _config(item: Software | Record, whole: Json) -> Sensitive:
    return Sensitive(lambda: whole, lambda view: view.config(item))


def _deployment(item: Software | Record) -> Sensitive:
    whole = _whole_deployment(item)
    return Sensitive(lambda: whole, lambda view: view.deployment(item, whole))


def _whole_deployment(item: Software | Record) -> Json:
    if isinstance(item, Record):
        document = {key: value for key, value in reveal(deployment_of(item.notes.data)).items() if key != "config"}
        known = {"id": item.physical_id, "server_id": shown_server(item), "creation_time": timestamp(item.created_at)}
        # A step that timed out or was cancelled never updated the deployment's status, so use the record's.
        if item.status == FAILED and document.get("status") == IN_PROGRESS:
            document |= {"status": FAILED, "status_reason": item.reason}
        return known | document
    ids = {"id": item.id, "server_id": item.server_id, "config_id": item.config_id}
    updated = {"updated_time": timestamp(item.updated_at)} if item.updated_at else {}
    return {**item.document, **ids, "creation_time": timestamp(item.created_at), **updated}


class ProjectSoftware(Struct, frozen=True):
    """A project's software configs and deployments. Every method blocks on the database."""

    installation: Installation
    project_id: str
    sees_all: bool = False
    wake: Callable[[str], None] | None = None  # called with a root stack's id after a message is added to its inbox

    @property
    def _visible(self) -> str | None:
        return None if self.sees_all else self.project_id

    def configs(self, limit: int | None, marker: str | None) -> list[Sensitive]:
        """Return a page of config summaries, newest first."""
        store = self.installation.store
        types = [name for name, each in self.installation.catalog.items() if isinstance(each, Config)]
        records = [
            each for each in project_records(store, self._visible, implementations=types) if is_config(each.notes.data)
        ]
        items: list[Software | Record] = [*software_rows(store, self._visible, CONFIG), *records]
        dated = [(item, shown_config(item)) for item in items]
        dated += [(each, reveal(deployment_of(each.notes.data)["config"])) for each in deployed(store, self._visible)]
        dated.sort(key=lambda pair: (pair[0].created_at, pair[1]["id"]), reverse=True)
        start = next((index + 1 for index, (_, config) in enumerate(dated) if config["id"] == marker), 0)
        return [self._summary(item, config) for item, config in dated[start:][:limit]]

    def _summary(self, item: Software | Record, config: Json) -> Sensitive:
        project = {}
        if self.sees_all:
            store = self.installation.store
            owner = item if isinstance(item, Software) else store.get(store.stacks, item.root_id)
            project["project"] = owner and owner.project_id

        def summary(document: Json) -> Json:
            return {key: document.get(key) for key in ("id", "name", "group", "creation_time")} | project

        return Sensitive(lambda: summary(config), lambda view: summary(view.config(item)))

    def config(self, id: str) -> Sensitive:
        if (found := find_config(self.installation.store, self._visible, id)) is None:
            raise NoSuchThing(f"Software config with id {id} not found")
        return _config(*found)

    def server_metadata(self, server_id: str) -> list[Sensitive]:
        return [_config(*each) for each in deployed_configs(self.installation.store, self.project_id, server_id)]

    def create_config(self, given: Json) -> Sensitive:
        problems = Problems()
        lists = {"inputs": INPUTS, "outputs": OUTPUTS}
        # To deploy a config, a client posts a copy in which each input has a `value`. The schema of inputs has no such
        # key, so remove the values for validation and put them back afterwards.
        inputs = given.get("inputs") or []
        declared = [{key: item for key, item in each.items() if key != "value"} for each in inputs]
        checked = conform({"inputs": declared, "outputs": given.get("outputs") or []}, lists, NOWHERE, problems)
        problems.raise_errors()
        for each, original in zip(checked.get("inputs") or (), inputs, strict=True):
            if "value" in original:
                each["value"] = original["value"]
        texts = {"name": given.get("name"), "group": given.get("group") or UNGROUPED, "config": given.get("config")}
        row = self._add(CONFIG, {**texts, **checked, "options": given.get("options")})
        return _config(row, shown_config(row))

    def _add(
        self, kind: SoftwareKind, document: Json, server_id: str | None = None, config_id: str | None = None
    ) -> Software:
        runtime = self.installation.runtime
        row = Software(id=runtime.new_id(), project_id=self.project_id, kind=kind, created_at=runtime.now())
        row.document, row.server_id, row.config_id = document, server_id, config_id
        self._write(row)
        return row

    def _write(self, row: Software, drops: bool = False) -> None:
        """Save a config or a deployment, or delete it if `drops`.

        If a deployment's server reads its metadata from Swift, that copy must be rewritten. So the same transaction
        queues a message that asks the server's stack to do so.
        """
        store, runtime = self.installation.store, self.installation.runtime
        server = store.record_of(row.project_id, row.server_id) if row.server_id else None
        if not (server and mirrors.held(server.notes.data)):
            return store.drop(store.software, row.id) if drops else store.put(store.software, row)
        message = Message(id=runtime.new_id(), root_id=server.root_id, kind="refresh", created_at=runtime.now())
        message.record_id = server.id
        change_software(store, row, message, drops=drops)
        return self.wake(server.root_id) if self.wake else None

    def _row(self, kind: str, id: str) -> Software:
        for row in software_rows(self.installation.store, self._visible, kind, id=id):
            return row
        (self.config if kind == CONFIG else self.deployment)(id)
        raise Refused(f"The software {kind} {id} belongs to a stack; change it by updating that stack")

    def delete_config(self, id: str) -> None:
        store, row = self.installation.store, self._row(CONFIG, id)
        if software_rows(store, row.project_id, DEPLOYMENT, config_id=id):
            raise Refused(f"Software config with id {id} can not be deleted as it is referenced.")
        store.drop(store.software, id)

    def deployments(self, server_id: str | None) -> list[Sensitive]:
        store, equal = self.installation.store, {"server_id": server_id} if server_id else {}
        rows = software_rows(store, self._visible, DEPLOYMENT, **equal)
        return [*map(_deployment, rows), *map(_deployment, deployed(store, self._visible, **equal))]

    def deployment(self, id: str) -> Sensitive:
        for row in software_rows(self.installation.store, self._visible, DEPLOYMENT, id=id):
            return _deployment(row)
        for record in deployed(self.installation.store, self._visible, physical_id=id):
            return _deployment(record)
        raise NoSuchThing(f"Deployment with id {id} not found")

    def create_deployment(self, given: Json) -> Sensitive:
        ProjectSoftware(self.installation, self.project_id).config(given["config_id"])
        document = {key: given.get(key) for key in ("action", "status", "status_reason")}
        document["input_values"] = given.get("input_values") or {}
        row = self._add(DEPLOYMENT, {**document, "output_values": None}, given["server_id"], given["config_id"])
        return _deployment(row)

    def update_deployment(self, id: str, given: Json) -> Sensitive:
        row = self._row(DEPLOYMENT, id)
        config_id = given.get("config_id") or row.config_id or ""
        if config_id != row.config_id:
            ProjectSoftware(self.installation, row.project_id).config(config_id)
        document = {key: old if given.get(key) is None else given[key] for key, old in row.document.items()}
        row = replace(row, config_id=config_id, document=document, updated_at=self.installation.runtime.now())
        self._write(row)
        return _deployment(row)

    def delete_deployment(self, id: str) -> None:
        self._write(self._row(DEPLOYMENT, id), drops=True)
