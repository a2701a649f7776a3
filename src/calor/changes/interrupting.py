"""Telling whether a plan would interrupt a running operation, or only carry on its work."""

from __future__ import annotations

import posixpath
from collections.abc import Collection
from functools import partial

from calor.changes.policy import Policy
from calor.changes.preview import Preview
from calor.engine.installation import Installation
from calor.model import Operation, Options, Revision
from calor.template.bundle import INLINE, Bundle, Program
from calor.template.documents import text_of
from calor.template.values import Value


async def interrupted_by(
    installation: Installation, preview: Preview, policy: Policy, user_name: str
) -> Operation | None:
    """The running operation that a plan must warn of."""
    last, saved_id = preview.last_operation, preview.context.options.saved_plan_id
    # If the caller holds the lock, the operation's own command has died.
    if last is None or last.is_done or policy.holds_lock or not policy.shows_plan:
        return None
    # Nobody counts on an operation that was stopped, and a saved plan that is applied again continues its own work.
    if last.options.cancelled or (saved_id and saved_id == last.options.saved_plan_id):
        return None
    is_own = last.user_name in (user_name, None) and last.action != "ROLLBACK" and not last.options.target
    return None if is_own and await _is_retry(installation, preview, last) else last


async def _is_retry(installation: Installation, preview: Preview, running: Operation) -> bool:
    """Whether the request asks for just what is running, as when a pipeline's job is killed and run again."""
    if _asked(preview.context.options) != _asked(running.options):
        return False
    if preview.revision is None or running.revision_id is None:
        return preview.action == running.action
    store, runtime = installation.store, installation.runtime
    revision = await runtime.blocking(partial(store.get, store.revisions, running.revision_id))
    assert revision
    earlier, program = await installation.program(revision.id), preview.context.program
    shared = earlier.bundle.files.keys() & program.bundle.files.keys()
    before = await runtime.blocking(partial(_inputs, revision, earlier, shared))
    return before == await runtime.blocking(partial(_inputs, preview.revision, program, shared))


def _asked(options: Options) -> list[Value]:
    targets = (options.only, options.replaces, options.forgets)
    return [options.converge, options.abandon, options.force, options.imports, *map(set, targets)]


def _files(bundle: Bundle, shared: Collection[str]) -> set[tuple[str, str]]:
    """Each file's name and text. A name that is not `shared` by both requests is made relative to the template."""
    folder = posixpath.dirname(f"/{bundle.template.name}")
    files = ((name, text) for name, text in bundle.files.items() if not INLINE.fullmatch(name))
    return {(name if name in shared else posixpath.relpath(f"/{name}", folder), text) for name, text in files}


def _inputs(revision: Revision, program: Program, shared: Collection[str]) -> list[Value]:
    """Documents count without their full names, since another checkout has the same ones under other paths."""
    bundle, environment = program.bundle, program.environment
    sections = (environment.parameters, environment.parameter_defaults)
    # A later environment overrides an earlier one, so their order counts. `--existing` may give one a second time.
    last_first = (text_of(each.content) for each in reversed(bundle.layers) if each.kind == "document" and each.content)
    return [
        bundle.template.content,
        _files(bundle, shared),
        list(dict.fromkeys(last_first)),
        [{name: given.value for name, given in each.items()} for each in sections],
        bundle.overrides,
        (set(revision.tags), revision.timeout_mins, revision.rollback),
    ]
