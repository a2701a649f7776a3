"""The route table. Dispatch, authorization, the checking of bodies and the OpenAPI document all come from it."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from calor.api.access import Role
from calor.api.heat import about, bodies, changes, events, replies, resources, software, stacks
from calor.api.native import bodies as native_bodies
from calor.api.native import (
    editing,
    editing_replies,
    following,
    following_shapes,
    inspecting,
    inspecting_replies,
    reports,
)
from calor.api.native import replies as native_replies
from calor.api.native import stacks as native
from calor.api.route import NATIVE_PREFIX, Route
from calor.template.values import Json

READER, MEMBER, ADMIN = Role.READER, Role.MEMBER, Role.ADMIN


def _typed(kind: str, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, kind)


_PAGE = {"limit": "integer", "marker": "string"}
_SORTED_PAGE = _PAGE | _typed("string", "sort_keys", "sort_dir")
_STACK_LIST = {
    **_SORTED_PAGE,
    **_typed("string", *(names[0] for names in stacks.FILTERS.values())),
    **_typed("string", "tags", "tags_any", "not_tags", "not_tags_any"),
    **_typed("boolean", "show_deleted", "show_nested", "show_hidden", "with_count", "disable_rollback"),
    "timeout_mins": "integer",
}
_EVENT_LIST = _SORTED_PAGE | _typed("string", *events.FILTERS.values()) | {"nested_depth": "integer"}
_RESOURCE_LIST = _typed("string", *resources.FILTERS) | {"nested_depth": "integer", "with_detail": "boolean"}
_NESTED, _DESCRIBED = {"show_nested": "boolean"}, {"with_description": "boolean"}

NAMED = "/stacks/{stack_name}"
STACK = NAMED + "/{stack_id}"
RESOURCE = STACK + "/resources/{resource_name}"
SNAPSHOT = STACK + "/snapshots/{snapshot_id}"
CONFIG, DEPLOYMENT = "/software_configs/{config_id}", "/software_deployments/{deployment_id}"

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_FOUND_PARTS = [("GET", part) for part in ("resources", "events", "template", "environment", "files")]
_FOUND_PARTS += [("POST", "actions")]

# The first match wins.
# fmt: off
ROUTES = (
    Route("GET", "/stacks", stacks.index, READER, "List stacks", query=_STACK_LIST, reply=replies.StackList),
    Route("POST", "/stacks", changes.create, MEMBER, "Create or adopt a stack", bodies.CREATE, status=201,
          reply=replies.CreatedStack, plans=True),
    Route("POST", "/stacks/preview", changes.preview, READER, "Preview a new stack", bodies.CREATE,
          reply=replies.CreationPreview, plans=True),
    Route("GET", "/stacks/detail", stacks.detail, READER, "List stacks with their details", query=_STACK_LIST,
          reply=replies.DetailedStackList),
    *(Route(method, "/stacks/arn:{arn:path}", stacks.find_by_arn, READER, "Find a stack by its ARN", status=302)
      for method in _METHODS),
    *(Route(method, NAMED, stacks.find, READER, "Find a stack by name or id", status=302) for method in _METHODS),
    *(Route(method, f"{NAMED}/{part}", partial(stacks.find, part=part), READER, f"Find a stack's {part}", status=302)
      for method, part in _FOUND_PARTS),

    Route("GET", STACK, stacks.show, READER, "Show a stack", query={"resolve_outputs": "boolean"},
          reply=replies.OneStack),
    Route("PUT", STACK, changes.update, MEMBER, "Update a stack", bodies.UPDATE, status=202, plans=True),
    Route("PATCH", STACK, partial(changes.update, existing=True), MEMBER,
          "Update a stack, keeping what is not given", bodies.UPDATE, status=202, plans=True),
    Route("DELETE", STACK, changes.delete, MEMBER, "Delete a stack", status=204, plans=True),
    Route("PUT", STACK + "/preview", changes.preview_update, MEMBER, "Preview an update", bodies.UPDATE, query=_NESTED,
          reply=replies.UpdatePreview, plans=True),
    Route("PATCH", STACK + "/preview", partial(changes.preview_update, existing=True), MEMBER,
          "Preview an update that keeps what is not given", bodies.UPDATE, query=_NESTED, reply=replies.UpdatePreview,
          plans=True),
    Route("POST", STACK + "/actions", changes.act, MEMBER,
          "Check a stack, suspend it, resume it or cancel its operation", bodies.ACTION),
    Route("GET", STACK + "/template", stacks.template, READER, "Get a stack's template", reply=Json),
    Route("GET", STACK + "/environment", stacks.environment, READER, "Get a stack's environment",
          reply=replies.StackEnvironment),
    Route("GET", STACK + "/files", stacks.files, READER, "Get a stack's files", reply=dict[str, str]),
    Route("GET", STACK + "/outputs", stacks.list_outputs, READER, "List a stack's outputs", reply=replies.OutputList),
    Route("GET", STACK + "/outputs/{output_key:path}", stacks.show_output, READER, "Show an output",
          reply=replies.OneOutput),
    Route("GET", STACK + "/export", stacks.export, MEMBER, "Export a stack", reply=replies.ExportedStack),
    Route("DELETE", STACK + "/abandon", changes.abandon, MEMBER, "Export a stack and forget it, keeping its objects",
          reply=replies.ExportedStack, plans=True),

    Route("GET", STACK + "/snapshots", changes.list_snapshots, READER, "List a stack's snapshots",
          reply=replies.SnapshotList),
    Route("POST", STACK + "/snapshots", changes.take_snapshot, MEMBER, "Take a snapshot", bodies.SNAPSHOT,
          reply=replies.Snapshot, plans=True),
    Route("GET", SNAPSHOT, changes.show_snapshot, READER, "Show a snapshot", reply=replies.OneSnapshot),
    Route("DELETE", SNAPSHOT, changes.delete_snapshot, MEMBER, "Delete a snapshot", status=204),
    Route("POST", SNAPSHOT + "/restore", changes.restore, MEMBER, "Restore a snapshot", status=202, plans=True),

    Route("GET", STACK + "/resources", resources.index, READER, "List a stack's resources", query=_RESOURCE_LIST,
          reply=replies.ResourceList),
    Route("GET", RESOURCE, resources.show, READER, "Show a resource", query={"with_attr": "string"},
          reply=replies.OneResource),
    Route("PATCH", RESOURCE, resources.mark_health, MEMBER, "Mark a resource unhealthy or healthy", bodies.HEALTH),
    Route("GET", RESOURCE + "/metadata", resources.metadata, READER, "Show a resource's metadata",
          reply=replies.ResourceMetadata),
    Route("POST", RESOURCE + "/signal", resources.signal, MEMBER, "Signal a resource, or clear a hook", bodies.SIGNAL),

    Route("GET", STACK + "/events", events.index, READER, "List a stack's events", query=_EVENT_LIST,
          reply=replies.EventList),
    Route("GET", RESOURCE + "/events", events.index, READER, "List a resource's events", query=_EVENT_LIST,
          reply=replies.EventList),
    Route("GET", RESOURCE + "/events/{event_id}", events.show, READER, "Show an event", reply=replies.OneEvent),

    Route("GET", "/software_configs", software.list_configs, READER, "List software configs", query=_PAGE,
          reply=replies.ConfigList),
    Route("POST", "/software_configs", software.create_config, MEMBER, "Create a software config", bodies.CONFIG,
          reply=replies.OneConfig),
    Route("GET", CONFIG, software.show_config, READER, "Show a software config", reply=replies.OneConfig),
    Route("DELETE", CONFIG, software.delete_config, MEMBER, "Delete a software config", status=204),
    Route("GET", "/software_deployments", software.list_deployments, READER, "List deployments",
          query={"server_id": "string"}, reply=replies.DeploymentList),
    Route("POST", "/software_deployments", software.create_deployment, MEMBER, "Create a deployment",
          bodies.NEW_DEPLOYMENT, reply=replies.OneDeployment),
    Route("GET", "/software_deployments/metadata/{server_id}", software.server_metadata, READER,
          "List the configs that are deployed to a server", reply=replies.ServerConfigs),
    Route("GET", DEPLOYMENT, software.show_deployment, READER, "Show a deployment", reply=replies.OneDeployment),
    Route("PUT", DEPLOYMENT, software.update_deployment, MEMBER, "Update a deployment", bodies.CHANGED_DEPLOYMENT,
          reply=replies.OneDeployment),
    Route("DELETE", DEPLOYMENT, software.delete_deployment, MEMBER, "Delete a deployment", status=204),

    Route("POST", "/validate", about.validate, MEMBER, "Validate a template", bodies.VALIDATE,
          query=_NESTED | {"ignore_errors": "string"}, reply=replies.Validation, plans=True),
    Route("GET", "/resource_types", about.list_types, READER, "List resource types",
          query=_typed("string", "name", "support_status") | _DESCRIBED, reply=replies.TypeList),
    Route("GET", "/resource_types/{type_name}", about.show_type, READER, "Show a type's schema", query=_DESCRIBED,
          reply=replies.TypeSchema),
    Route("GET", "/resource_types/{type_name}/template", about.type_template, MEMBER,
          "Generate a template that wraps a type", query={"template_type": "string"}, reply=Json),
    Route("GET", "/template_versions", about.template_versions, READER, "List template versions",
          reply=replies.VersionList),
    Route("GET", "/template_versions/{template_version}/functions", about.template_functions, READER,
          "List a template version's functions", query={"with_condition_func": "boolean"}, reply=replies.FunctionList),
    Route("GET", "/build_info", about.build_info, READER, "Show the build", reply=replies.BuildInfo),
    Route("GET", "/services", about.services, ADMIN, "List the engines", reply=replies.EngineList),
)

# calor's own routes, for its command line and its console.
_native = partial(Route, prefix=NATIVE_PREFIX)


def _report(kind: str, summary: str, reply: Any, query: Mapping[str, str] | None = None) -> Route:
    handler = partial(reports.report, kind=kind)
    return _native("GET", f"{NAMED}/{kind}", handler, READER, summary, query=query or {}, reply=reply)


NATIVE_ROUTES = (
    _native("POST", "/check", native.check, MEMBER, "Check a template", native_bodies.CHECK,
            reply=native_replies.CheckResult, plans=True),
    _native("POST", "/plans", native.plan, MEMBER, "Plan a stack's creation, update or deletion", native_bodies.PLAN,
            reply=native_replies.PlanResult, plans=True),
    _native("POST", "/changes", native.change, MEMBER, "Begin a change, bound to its plan", native_bodies.CHANGE,
            reply=native_replies.StartedChange, plans=True),
    _native("GET", "/stacks", native.index, READER, "Summarize the project's stacks", reply=native_replies.Stacks),
    _native("GET", NAMED, native.show, READER, "Show a stack with its resources", reply=native_replies.ShownStack),
    _native("GET", NAMED + "/outputs", native.outputs, READER, "Show a stack's outputs", reply=native_replies.Outputs),
    _native("GET", NAMED + "/events", native.events, READER, "Show a stack's events", reply=native_replies.Events),
    _report("graph", "Show a stack's resources and what each needs", native_replies.Graph),
    _report("history", "List a stack's revisions", native_replies.History, query=_typed("integer", "limit", "before")),
    _report("drift", "Compare a stack's objects with their records", native_replies.Drift),
    _report("template", "Show the template, environment and files that are deployed", native_replies.DeployedTemplate,
            query={"address": "string", "as_written": "boolean"}),
    _report("why", "Find why a stack failed or waits", native_replies.Why),
    _report("timeline", "Time the steps of an operation", native_replies.Timeline, query={"operation": "string"}),
    _native("GET", STACK + "/progress", native.progress, READER, "Follow a change",
            query=_typed("string", "marker", "operation"), reply=native_replies.Progress),

    _native("GET", "/watch", following.watch, READER, "Wait until a stack, or the list of stacks, changes",
            query={"seen": "string", "wait": "integer", "stack": "string"}, reply=following_shapes.Stamp, waits=True),
    _native("GET", NAMED + "/summary", following.summary, READER,
            "Show a stack's operation, failure, waits and possible actions", reply=following_shapes.SummarizedStack),
    _native("POST", NAMED + "/actions", following.act, MEMBER,
            "Stop, suspend, resume or check a stack, clear a hook or mark a resource", following_shapes.ACTION,
            reply=following_shapes.StartedAction),

    _native("GET", NAMED + "/resource", inspecting.describe, READER, "Show one resource as it is recorded",
            query={"address": "string"}, reply=inspecting_replies.DescribedResource),
    _native("GET", NAMED + "/observation", inspecting.observe, READER,
            "Read one resource's addresses, attributes and drift", query={"address": "string", "reveal": "boolean"},
            reply=inspecting_replies.Observation),

    _native("GET", NAMED + "/sources", editing.show_sources, READER,
            "Show a stack's template, environments and files as texts", reply=editing_replies.StackSources),
    _native("GET", NAMED + "/diff", editing.show_diff, READER, "Show the texts that a revision changed",
            query={"revision": "integer"}, reply=editing_replies.RevisionDiff),
    _native("POST", "/forms", editing.form, MEMBER, "Describe a request's parameters, files and mistakes",
            native_bodies.FORM, reply=editing_replies.Form, plans=True),
    _native("GET", "/choices", editing.choices, MEMBER, "List the cloud's objects of one kind",
            query={"kind": "string"}, reply=editing_replies.Choices),
)
ALL_ROUTES = (*ROUTES, *NATIVE_ROUTES)
# fmt: on
