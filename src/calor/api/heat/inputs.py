"""Turning the body of a Heat create or update request into a `CreateOrUpdate`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from calor.api.call import ApiCall, to_count, to_flag
from calor.api.errors import Fault
from calor.api.heat.bodies import ABANDONED
from calor.api.heat.files_container import read_files
from calor.changes.errors import Refused
from calor.changes.request import CreateOrUpdate
from calor.model import Stack
from calor.service.exporting import unsealed
from calor.service.sources import Sources
from calor.template.bundle import EMPTY, Bundle, Program, SourceDocument, locate, mentioned_files
from calor.template.diagnostics import Place, Problems, Source
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.values import MASK, Json

_LONGEST_TAG = 80
_LONGEST_TIMEOUT_MINS = 10 * 365 * 24 * 60
_MOST_FETCHED = 100


def _document(content: str | Json, what: str) -> SourceDocument:
    return SourceDocument(what if isinstance(content, str) else "", content)


def _files(given: Json | None) -> dict[str, str]:
    return {name: each if isinstance(each, str) else json.dumps(each) for name, each in (given or {}).items()}


def _layers(body: Json, files: dict[str, str]) -> Iterator[SourceDocument]:
    for name in body.get("environment_files") or ():
        if name not in files:
            raise Fault(400, f'The field "environment_files" names {name}, which is not among the "files"')
        yield SourceDocument(name, files[name])
    # Clients that list their environment files also send them merged, as `environment`.
    if body.get("environment") and not body.get("environment_files"):
        yield SourceDocument("environment", body["environment"])
    if body.get("parameters"):
        yield SourceDocument("parameters", body["parameters"], "values")


def _tags(given: str | list[str] | None) -> list[str] | None:
    if given is None:
        return None
    tags = [tag for tag in (given.split(",") if isinstance(given, str) else given) if tag]
    for tag in tags:
        if len(tag) > _LONGEST_TAG or "," in tag:
            why = "contains a comma" if "," in tag else f"is longer than {_LONGEST_TAG} characters"
            raise Fault(400, f'Invalid tag, "{tag[:200]}" {why}')
    return list(dict.fromkeys(tags))


def _flag(body: Json, name: str) -> bool | None:
    return None if body.get(name) is None else to_flag(name, body[name])


async def read_sources(call: ApiCall, stack: Stack | None = None) -> CreateOrUpdate:
    """Read the request's template, files, environments and parameters.

    Pass `stack` for an update that keeps the stack's existing value of anything that the request omits.
    """
    body, template = call.body, None
    if body.get("template") is not None:
        template = _document(body["template"], "template")
    elif url := body.get("template_url"):
        template = SourceDocument(url, await _fetch(call, url, "Could not retrieve template"))
    files = _files(body.get("files"))
    if container := body.get("files_container"):
        limits = call.installation.limits.template_bytes, call.service.max_body_bytes
        files |= await read_files(call.caller.cloud, container, files, *limits)
    request = CreateOrUpdate(template, files, list(_layers(body, files)))
    if stack is None and body.get("adopt_stack_data") and "stack_name" in body:
        request = await call.blocking(lambda: _adopting(call, request))
    if not request.template and not stack:
        raise Fault(400, "No template specified")
    return replace(request, files=await _with_remote_templates(call, request, stack))


async def read_creation(call: ApiCall) -> tuple[str, CreateOrUpdate]:
    if "stack_name" not in call.body:
        raise Fault(400, "No stack name specified")
    if _flag(call.body, "converge"):
        raise Fault(400, "converge flag only supported in stack update (or update preview) request.")
    return call.body["stack_name"], _with_settings(await read_sources(call), call.body)


async def read_update(call: ApiCall, stack: Stack, existing: bool) -> CreateOrUpdate:
    body = call.body
    existing = existing or bool(_flag(body, "existing"))
    request = _with_settings(await read_sources(call, stack if existing else None), body)
    if request.adopt:
        raise Fault(400, 'The field "adopt_stack_data" is only for creating a stack')
    cleared = body.get("clear_parameters") or ()
    return replace(request, existing=existing, cleared=cleared, converge=bool(_flag(body, "converge")))


def _with_settings(request: CreateOrUpdate, body: Json) -> CreateOrUpdate:
    timeout, disable_rollback = body.get("timeout_mins"), _flag(body, "disable_rollback")
    return replace(
        request,
        tags=_tags(body.get("tags")),
        timeout_mins=(timeout and to_count("timeout_mins", timeout, _LONGEST_TIMEOUT_MINS)) or None,
        rollback=None if disable_rollback is None else not disable_rollback,
    )


def _adopting(call: ApiCall, request: CreateOrUpdate) -> CreateOrUpdate:
    given, problems = call.body["adopt_stack_data"], Problems()
    if isinstance(given, str):
        given = load(Source("adopt_stack_data", given), problems, call.installation.limits, "adopt data")
    try:
        if problems.error_count:
            raise Fault(400, "; ".join(each.message for each in problems))
        data = ABANDONED.parse(json.dumps(given).encode())
    except Fault as fault:
        raise Fault(400, f"Invalid adopt data: {fault.message}") from None
    template, files = _document(data["template"], "template"), _files(data.get("files")) | (request.files or {})
    environment = dict(data.get("environment") or {})
    anew = Program(Bundle(template, files, tuple(request.layers)), call.installation.limits).environment
    for section in ("parameters", "parameter_defaults"):
        if isinstance(values := environment.get(section), dict):
            if missing := [
                k for k, v in values.items() if v == MASK and k not in anew.parameters | anew.parameter_defaults
            ]:
                raise Refused(f"Invalid adopt data: these hidden parameters must be given again: {', '.join(missing)}")
            environment[section] = {name: value for name, value in values.items() if value != MASK}
    adopt = {"resources": unsealed(call.installation, call.caller.project_id, data.get("resources") or {})}
    return CreateOrUpdate(
        template, files, [SourceDocument("adopt_stack_data", environment), *request.layers], adopt=adopt
    )


async def _fetch(call: ApiCall, url: str, failure: str) -> str:
    try:
        if url not in call.fetched:
            call.fetched[url] = await call.service.fetcher.text(url)
        return call.fetched[url]
    except Refused as error:
        raise Fault(400, f"{failure}: {error}") from None


def _types_used(documents: Sequence[SourceDocument], limits: Limits) -> Iterator[tuple[str, str]]:
    """For each template file that is used as a resource type, yield its name as written and its resolved name."""
    for document in documents:
        source, data = Source(document.name), document.content
        if isinstance(data, str):
            is_worth_parsing = "http" in data or document.name.startswith("http")
            data = load(Source("", data), Problems(), limits) or {} if is_worth_parsing else {}
        for name, _, is_type in mentioned_files(data.get("resources") or data.get("Resources"), Place(source)):
            if is_type:
                yield name, locate(name, document.name)


async def _with_remote_templates(call: ApiCall, request: CreateOrUpdate, stack: Stack | None) -> dict[str, str]:
    """The request's files, plus the templates that they use as types by URL and that the client did not send."""
    files, limits = dict(request.files or {}), call.installation.limits

    def missing(used: Iterator[tuple[str, str]]) -> list[str]:
        urls = [url for name, url in used if url.startswith(("http://", "https://")) and not files.keys() & {name, url}]
        kept = Sources.of(call.installation, stack).program.bundle.files if urls and stack else {}
        return [url for url in dict.fromkeys(urls) if url not in kept]

    def used_by_the_request() -> Iterator[tuple[str, str]]:
        yield from _types_used([request.template] if request.template else [], limits)
        yield from _types_used([SourceDocument(name, text) for name, text in files.items()], limits)
        layers = tuple(layer for layer in request.layers if layer.kind == "document")
        for target in Program(Bundle(EMPTY.template, {}, layers), limits).environment.registry.files():
            yield target.name, locate(target.name, target.at.source.name)

    urls, budget = await call.blocking(lambda: missing(used_by_the_request())), _MOST_FETCHED
    while urls:
        if (budget := budget - len(urls)) < 0:
            raise Fault(400, f'More than {_MOST_FETCHED} templates would be fetched; send them in "files"')
        fetched = [
            SourceDocument(url, await _fetch(call, url, f'Could not fetch remote template "{url}"')) for url in urls
        ]
        files |= {each.name: str(each.content) for each in fetched}
        urls = await call.blocking(partial(missing, _types_used(fetched, limits)))
    return files
