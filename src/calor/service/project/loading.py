"""From a project file to its stages, each with its stacks in order."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Sequence

from msgspec import structs

from calor.plan.graph import ordered
from calor.service.local.files import Gatherer
from calor.service.project import keys
from calor.service.project.model import Project, ProjectStack, Stage
from calor.service.project.sections import Section, SectionReader
from calor.template.diagnostics import ANYWHERE, Place, Problems, Source, did_you_mean, one_of
from calor.template.environment import Given
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.values import Json

MOST_STACKS = 2_000


def load_project(path: str | os.PathLike[str]) -> Project:
    """Raises `TemplateError` with every mistake. The files that the project names are not read yet."""
    data, at, problems = _read(os.path.abspath(path))
    top = SectionReader(problems).section(data, at, keys.AT_TOP)
    if not (top.stages or problems.error_count):
        problems.error("bad-project", "The file has no stages", at, "add `stages: {prod: {cloud: NAME}}`")
    if sum(len(top.stacks.keys() | each.stacks.keys()) for each in top.stages.values()) > MOST_STACKS:
        problems.error("limit", f"The stages have more than {MOST_STACKS:,} stacks in all", at.key("stages"))
    problems.raise_errors()
    stages = {name: _stage(name, top, problems) for name in top.stages}
    project = Project(at.source.name, stages, top.singles.get("sandbox_seed"))
    _refuse_namesakes(project.stacks, problems)
    problems.raise_errors()
    return project


def _read(path: str) -> tuple[Json, Place, Problems]:
    gatherer, found = Gatherer(Limits()), Problems()
    document, problems = gatherer.document(path), gatherer.problems
    problems.raise_errors()
    assert document
    source = Source(document.name, str(document.content))
    data = load(source, found, gatherer.limits, "project file")
    # A template tolerates a repeated key or curly quotes. Here they could drop a stack, or name another cloud.
    problems.extend(structs.replace(each, severity="error") for each in found)
    if data is None or problems.error_count:
        source.hidden.add(ANYWHERE)
        problems.raise_errors()
    return data or {}, Place(source), problems


def _stage(name: str, top: Section, problems: Problems) -> Stage:
    own, stacks, disabled = top.stages[name], dict[str, ProjectStack](), set[str]()
    for key in {**top.stacks, **own.stacks}:
        sections = [each for each in (top, top.stacks.get(key), own, own.stacks.get(key)) if each]
        singles, at = _singles(sections), (own.stacks.get(key) or top.stacks[key]).at.as_key()
        is_enabled = "enabled" not in singles or singles["enabled"].value
        if "template" not in singles and (is_enabled or key not in top.stacks):
            hint = did_you_mean(key, top.stacks.keys() - {key}, "give it a `template`")
            problems.error("bad-project", f'The stack "{key}" has no template', at, hint)
        elif is_enabled:
            stacks[key] = _stack(name, key, at, singles, sections)
        else:
            disabled.add(key)
    if not problems.error_count:
        if not stacks:
            problems.error("bad-project", f"Stage {name} has no stacks", own.at.as_key(), "list them under `stacks`")
        stacks = _in_order(stacks, disabled, problems)
    names = [
        each.singles["name"].value for key, each in own.stacks.items() if key in disabled and "name" in each.singles
    ]
    return Stage(name, stacks, names)


def _singles(sections: Iterable[Section]) -> dict[str, Given]:
    """Later sections win."""
    singles: dict[str, Given] = {}
    for section in sections:
        if section.singles.keys() & keys.KEEPERS:
            singles = {key: given for key, given in singles.items() if key not in keys.KEEPERS}
        singles |= section.singles
    return singles


def _stack(stage: str, key: str, at: Place, singles: dict[str, Given], sections: Sequence[Section]) -> ProjectStack:
    values = {name: given.value for name, given in singles.items()}
    lists = {name: [each for section in sections for each in section.lists.get(name, ())] for name in keys.LISTS}
    has_tags = any("tags" in section.lists for section in sections)
    return ProjectStack(
        stage,
        key,
        values.get("name", f"{stage}-{key}"),
        singles["name"].at if "name" in singles else at,
        singles["template"],
        environments=lists["environments"],
        parameters={name: each for section in sections for name, each in section.parameters.items()},
        parameters_from=lists["parameters_from"],
        after=lists["after"],
        policies=lists["policies"],
        tags=list(dict.fromkeys(each.value for each in lists["tags"])) if has_tags else None,
        timeout_mins=values.get("timeout"),
        rollback=values.get("rollback"),
        cloud=singles.get("cloud"),
        state=singles.get("state"),
        server=singles.get("server"),
        remote=singles.get("remote"),
        state_key_from=singles.get("state_key_from"),
    )


def _in_order(
    stacks: dict[str, ProjectStack], disabled: Collection[str], problems: Problems
) -> dict[str, ProjectStack]:
    """Each stack after those that it needs, and otherwise as the file lists them."""
    for stack in stacks.values():
        stack.after = [each for each in stack.after if each.value not in disabled]
        stack.parameters_from = [each for each in stack.parameters_from if each.value not in disabled]
        for need in (each for each in stack.needs if each.value not in stacks):
            if need.value in disabled:
                message = f'The stack "{need.value}" is not enabled in stage {stack.stage}'
                problems.error("bad-project", message, need.at, "give this parameter a value in that stage")
            else:
                hint = one_of(need.value, stacks.keys() - {stack.key})
                problems.error("bad-project", f'There is no stack "{need.value}"', need.at, hint)
    order, cycles = ordered({key: [each.value for each in stack.needs] for key, stack in stacks.items()})
    for cycle in cycles:
        at = next(each.at for each in stacks[cycle[-1]].needs if each.value == cycle[0])
        problems.error("circular-dependency", f"Stacks need each other: {' -> '.join([*cycle, cycle[0]])}", at)
    return {key: stacks[key] for key in order}


def _refuse_namesakes(stacks: Iterable[ProjectStack], problems: Problems) -> None:
    seen: dict[tuple[object, ...], ProjectStack] = {}
    for stack in stacks:
        place = (each and each.value for each in (stack.cloud, stack.state, stack.server, stack.remote))
        if (first := seen.setdefault((stack.name, *place), stack)) is not stack:
            message = f"{first.address} and {stack.address} are the same stack, {stack.name}"
            problems.error("bad-project", message, stack.at, "give one of them another `name` or `cloud`")
