"""The template, environment and files that a stack has now."""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial

import yaml

from calor.changes.errors import NoSuchThing
from calor.changes.rules import is_partial
from calor.model import Stack, format_address
from calor.service.disclosure import ReadersView
from calor.service.reports.subject import Subject
from calor.service.sources import Sources
from calor.template.diagnostics import one_of
from calor.template.secrecy import Secrecy
from calor.template.values import MASK, Json


def is_as_written(query: Mapping[str, str]) -> bool:
    """Whether the query asks for the secrets that are written in templates, which read-only users must not see."""
    return query.get("as_written", "").lower() in ("true", "1")


async def report(subject: Subject) -> Json:
    return await subject.installation.runtime.blocking(partial(_report, subject))


def _stack(subject: Subject) -> Stack:
    state = subject.installation.store.load(subject.root.id)
    if not (address := subject.query.get("address", "").strip("/ ")):
        return state.root
    holders = (each for each in state.records.values() if each.is_current and each.physical_id in state.stacks)
    nested = {format_address(state.address(each)): each.physical_id or "" for each in holders if each.is_nested}
    if address not in nested:
        hint = one_of(address, nested) or "it has none"
        raise NoSuchThing(f"Stack {state.root.name} has no nested stack {address[:300]}; {hint}")
    return state.stacks[nested[address]]


def _report(subject: Subject) -> Json:
    installation, root, stack = subject.installation, subject.root, _stack(subject)
    whole = Sources.of(installation, stack)
    # A template ends up in logs and pull requests, so unless asked, everyone gets what a read-only user may see.
    public = None if is_as_written(subject.query) else ReadersView(installation).sources(root.id, whole)

    secrecy = Secrecy(whole.program.bundle, whole.ever_hidden)

    def shown(text: str) -> str:
        return public.file(secrecy.file(text).text) if public else text

    data, bundle = (public or whole).template(stack), whole.program.bundle
    if stack.parent_id:
        name = stack.template if isinstance(stack.template, str) and stack.template in whole.files else None
        given = whole.files[name] if name else None
    else:
        name, given = bundle.template.name, bundle.template.content
    # Keep the text, with its comments, if it says just what `data` does.
    text = shown(given) if isinstance(given, str) else None
    if text is None or whole.parsed(text) != data:
        text = yaml.safe_dump(json.loads(json.dumps(data)), sort_keys=False, allow_unicode=True)
    files = {key: shown(each) for key, each in whole.files.items()}
    return {
        "stack": root.name,
        "address": format_address(tuple(stack.path)),
        "status": root.state,
        "complete": root.revision_id == root.good_revision_id and not is_partial(installation.store, root.revision_id),
        "masked": data != whole.template(stack) or files != whole.files or (MASK in text and MASK not in str(given)),
        "name": name,
        "text": text,
        "template": data,
        "environment": (public or whole).environment(stack),
        "files": files,
    }
