"""Turning the JSON of calor's own routes into the pipeline's requests."""

from __future__ import annotations

import json

from calor.api.native.bodies import TAKEOVER
from calor.changes.request import CreateOrUpdate, Waivers
from calor.model import RuleSet
from calor.template.bundle import SourceDocument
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


def request_of(given: Json, waivers: Waivers, policies: list[RuleSet]) -> CreateOrUpdate:
    settings = {key: given[key] for key in _SETTINGS if key in given}
    adopt = None if given.get("adopt") is None else TAKEOVER.parse(json.dumps(given["adopt"]).encode())
    template = template_of(given["template"]) if given.get("template") else None
    settings |= {"adopt": adopt, "waivers": waivers, "policies": policies, "drift": given.get("drift", "always")}
    return CreateOrUpdate(template, given.get("files"), layers_of(given), **settings)
