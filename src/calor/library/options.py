"""The options of `plan`, `up` and `down`, and the requests that they stand for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from calor.changes.request import CreateOrUpdate, DriftCheck, Waivers
from calor.library import arguments
from calor.library.errors import Invalid, UsageError
from calor.library.inputs import Document, Inputs
from calor.model import RuleSet
from calor.rego.checking import as_diagnostic
from calor.rego.errors import PolicyError
from calor.service.policy_files import read_rules
from calor.template.diagnostics import one_of

Ignorable: TypeAlias = Literal["over-quota", "in-use", "needs-admin", "already-exists"]
Paths: TypeAlias = arguments.Path | Sequence[arguments.Path]
_LONGEST_TAG, _MOST_MINUTES = 80, 9_999_999


class Options(TypedDict, total=False):
    """The keyword arguments of `Client.plan` and `Client.up`. Each has the meaning of the command line's flag."""

    environments: Document | Sequence[Document] | None
    parameters: Mapping[str, Any] | None
    existing: bool
    clear_parameters: Sequence[str]
    tags: Sequence[str] | None
    timeout_mins: int | None
    rollback: bool | None
    refresh: bool
    skip_drift: bool
    replaces: Sequence[str]
    only: Sequence[str] | None
    policies: Paths
    ignore: Ignorable | Sequence[Ignorable]
    unprotect: Sequence[str]


def request_for(template: Document | None, options: Options, drift: DriftCheck) -> tuple[CreateOrUpdate, Inputs]:
    for name in options:
        if name not in Options.__annotations__:
            raise UsageError(f"There is no option `{name}`; {one_of(name, Options.__annotations__)}")
    existing, refresh, skips = (
        arguments.flag(name, options.get(name, False)) for name in ("existing", "refresh", "skip_drift")
    )
    cleared, rollback = (
        arguments.texts("clear_parameters", options.get("clear_parameters", ())),
        options.get("rollback"),
    )
    if template is None and not existing:
        raise UsageError("Give a template, or existing=True to keep the stack's own")
    if cleared and not existing:
        raise UsageError("clear_parameters needs existing=True; without that, what is not given is cleared anyway")
    if refresh and skips:
        raise UsageError("refresh repairs drift, so it cannot go with skip_drift")
    inputs = Inputs(template, options.get("environments"), options.get("parameters"))
    request = CreateOrUpdate(
        inputs.root,
        inputs.files,
        inputs.layers,
        existing=existing,
        cleared=cleared,
        tags=_tags(options.get("tags")),
        timeout_mins=_minutes(options.get("timeout_mins")),
        rollback=None if rollback is None else arguments.flag("rollback", rollback),
        converge=refresh,
        waivers=waivers(options.get("ignore", ()), options.get("unprotect", ())),
        replaces=_addresses("replaces", options.get("replaces", ())),
        only=_only(options.get("only")),
        policies=rule_sets(options.get("policies", ())),
        drift="never" if skips else drift,
    )
    return request, inputs


def waivers(ignore: object, unprotect: object) -> Waivers:
    codes = [
        arguments.choice("Each of ignore", each, get_args(Ignorable)) for each in arguments.items("ignore", ignore)
    ]
    return Waivers(codes, arguments.texts("unprotect", unprotect))


def rule_sets(policies: object) -> list[RuleSet]:
    paths = [arguments.path("Each of policies", each) for each in arguments.items("policies", policies)]
    try:
        return [read_rules(paths)] if paths else []
    except PolicyError as error:
        raise Invalid.of([as_diagnostic(error).to_json()]) from None


def _addresses(name: str, given: object) -> list[str]:
    return [arguments.text(f"Each of {name}", each.strip("/ ")) for each in arguments.texts(name, given)]


def _only(given: object) -> list[str]:
    if given is None:
        return []
    # To the planner, no addresses mean all. A program whose list came out empty means the opposite.
    if not (addresses := _addresses("only", given)):
        raise UsageError("only is empty. Name a resource, or leave it out to change them all.")
    return addresses


def _tags(given: object) -> list[str] | None:
    if given is None:
        return None
    tags = [each.strip() for each in arguments.texts("tags", given)]
    if any("," in each or len(each) > _LONGEST_TAG for each in tags):
        raise UsageError(f"A tag has no comma and at most {_LONGEST_TAG} characters; give several tags as a list")
    return tags


def _minutes(given: object) -> int | None:
    if given is None or (type(given) is int and 0 <= given <= _MOST_MINUTES):
        return given
    raise UsageError(f"timeout_mins must be a whole number from 0 to {_MOST_MINUTES:,}")
