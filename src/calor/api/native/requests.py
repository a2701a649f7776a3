"""Turning the JSON of calor's own routes into the pipeline's requests."""

from __future__ import annotations

import json

from calor.api.errors import Fault
from calor.api.native.bodies import TAKEOVER
from calor.changes.request import CreateOrUpdate, Edit, EditedText, Waivers
from calor.model import RuleSet
from calor.template.bundle import SourceDocument
from calor.template.documents import environment_name
from calor.template.values import Json

# The fields of a request that go into `CreateOrUpdate` as they are.
_SETTINGS = (
    "existing",
    "cleared",
    "tags",
    "timeout_mins",
    "rollback",
    "converge",
    "revision",
    "imports",
    "forgets",
    "replaces",
    "only",
    "saved",
)


def template_of(given: Json) -> SourceDocument:
    return SourceDocument(given["name"], given["content"])


def layers_of(given: Json) -> tuple[SourceDocument, ...]:
    return tuple(
        SourceDocument(each["name"], each["content"], each.get("kind", "document")) for each in given.get("layers", ())
    )


def _edit_of(given: Json) -> Edit | None:
    if (edit := given.get("edit")) is None:
        return None
    if mixed := [key for key in ("template", "files", "layers", "cleared", "saved", "adopt") if given.get(key)]:
        raise Fault(400, f'The field "request.edit" cannot go with "request.{mixed[0]}"')
    environments = [EditedText(each["name"], each["text"]) for each in edit.get("environments", ())]
    if len({environment_name(each.name) for each in environments}) < len(environments):
        raise Fault(400, 'The field "request.edit.environments" names an environment twice')
    template = EditedText(edit["template"]["name"], edit["template"]["text"]) if edit.get("template") else None
    return Edit(template, edit.get("files", {}), environments, edit.get("values", {}), edit.get("cleared", ()))


def request_of(given: Json, waivers: Waivers, policies: list[RuleSet]) -> CreateOrUpdate:
    settings = {key: given[key] for key in _SETTINGS if key in given}
    adopt = None if given.get("adopt") is None else TAKEOVER.parse(json.dumps(given["adopt"]).encode())
    template = template_of(given["template"]) if given.get("template") else None
    settings |= {"adopt": adopt, "waivers": waivers, "policies": policies, "drift": given.get("drift", "always")}
    return CreateOrUpdate(template, given.get("files"), layers_of(given), edit=_edit_of(given), **settings)
