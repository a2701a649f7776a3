"""Checking a plan against policies, and turning what they say into diagnostics that name the template's line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from calor.model import RuleSet
from calor.plan.context import PlanContext
from calor.plan.document import PlanDocument
from calor.rego.errors import PolicyError
from calor.rego.opa import Evaluation, Rule, evaluate
from calor.template.diagnostics import NOWHERE, Diagnostic, Place, Problems, Source
from calor.template.redaction import redact, words_in
from calor.template.values import MASK, Json, Unknown, Value, has_secret, is_known, leaves, masked, reveal, secret_texts

DENIED, WARNED, BROKEN_POLICY = "policy-denied", "policy-warning", "policy-error"
_MOST_VERDICTS, _LONGEST_MESSAGE = 200, 2000


class Binding(NamedTuple):
    rules: RuleSet
    is_servers: bool = False


class Verdict(NamedTuple):
    diagnostic: Diagnostic
    address: str = ""  # the resource that it is about, if it names one


class _Said(NamedTuple):
    rule: Rule
    message: str
    address: str = ""
    path: tuple[str | int, ...] = ()


def binding(context: PlanContext, with_users: bool = True) -> list[Binding]:
    """The rules that a plan must pass. Each set is compiled alone, so that a user's cannot redefine the operator's."""
    servers, own = context.inputs.server_policies, context.options.policies if with_users else []
    distinct = [each for index, each in enumerate(own) if each not in own[:index]]
    return [*([Binding(servers, True)] if servers else []), *map(Binding, distinct)]


def check_plan(document: PlanDocument, rule_sets: Sequence[Binding]) -> list[Verdict]:
    """What the rules say about a plan. A policy that can give no verdict gives an error. This blocks."""
    found = list[Verdict]()
    for each in rule_sets:
        try:
            found += _Check(document, each).verdicts()
        except PolicyError as error:
            found.append(Verdict(as_diagnostic(error, None if each.is_servers else each.rules)))
    return found


def as_diagnostic(error: PolicyError, rules: RuleSet | None = None) -> Diagnostic:
    """With `rules`, the diagnostic quotes the policy's line."""
    source = Source(error.file, rules["modules"].get(error.file) if rules else None)
    at = Place(source, position=error.position) if error.position else Place(Source(error.file))
    return Diagnostic(BROKEN_POLICY, error.message, at)


class _Check:
    """Rules get the real values of secrets, or hiding a parameter would be a way round them."""

    def __init__(self, document: PlanDocument, bound: Binding) -> None:
        self._document, self._rules, self._is_servers = document, bound.rules, bound.is_servers
        self._resources = document.marked["resources"]
        self._has_secret = has_secret(self._resources)

    def _input(self, resources: list[Json]) -> Json:
        place = {"project_id": self._document.project_id, "cloud": self._rules.get("cloud", "")}
        return self._document.marked | place | {"resources": masked(resources)}

    def verdicts(self) -> list[Verdict]:
        real = reveal(self._resources)
        try:
            found = evaluate(self._rules, self._input(real))
            errors = found.errors
            # A function may fail on the text that stands for an unknown value. The rules run again once that is known.
            if errors and not is_known(real):
                errors = evaluate(self._rules, self._input(_without_unknowns(real))).errors
            if errors:
                raise errors[0]
        except PolicyError as error:
            raise self._without_secrets(error) from None
        said = sorted(dict.fromkeys(_said(found)), key=lambda each: each.rule.name.startswith("warn"))
        verdicts = [self._verdict(each, found.files[each.rule]) for each in said[:_MOST_VERDICTS]]
        if left := len(said[_MOST_VERDICTS:]):
            verdicts.append(Verdict(Diagnostic(WARNED, f"The policy has {left:,} more to say").as_warning()))
        return list(dict.fromkeys(verdicts))

    @cached_property
    def _said_openly(self) -> set[str]:
        """The messages that the rules also give without seeing any secret."""
        try:
            found = evaluate(self._rules, self._input(self._resources))
        except PolicyError as error:
            return {error.message}
        return {each.message for each in _said(found)} | {each.message for each in found.errors}

    def _without_secrets(self, error: PolicyError) -> PolicyError:
        if not (self._has_secret and error.file) or error.message in self._said_openly:
            return error
        return PolicyError("The policy failed on a hidden value", error.file, error.position)

    @cached_property
    def _public(self) -> tuple[str, set[str]]:
        texts = "\n".join(self._rules["modules"].values())
        return texts, words_in([texts, self._rules["data"], self._input(self._resources)])

    def _safe(self, message: str) -> str:
        """A rule can quote a secret in any form or in part, so keep only the words that come from elsewhere."""
        if not self._has_secret or message in self._said_openly:
            return message
        texts, words = self._public

        def shown(piece: re.Match[str]) -> str:
            found = words_in(piece[0])
            is_public = found <= words if found else piece[0].strip("*\"'`,.:;()[]") in texts
            return piece[0] if is_public else MASK

        return re.sub(r"\S+", shown, redact(message, secret_texts(self._resources)))

    def _verdict(self, said: _Said, files: list[str]) -> Verdict:
        places, message = self._document.places, self._safe(said.message)[:_LONGEST_MESSAGE]
        address = said.address if said.address in places else self._mentioned(message)
        at, properties_at = places.get(address, (NOWHERE, NOWHERE))
        if address and said.path and at is not NOWHERE:
            at = Place(properties_at.source, (*properties_at.path, *_written(said.path, properties_at)))
        elif at is NOWHERE:
            at = self._around(address)
        if address and address not in _pieces(message):
            message = f"`{address}`: {message}"
        rule = ".".join((*said.rule.package, said.rule.name))
        where = "of this server's operator" if self._is_servers else f"in {' or '.join(files[:5])}"
        diagnostic = Diagnostic(DENIED, message, at, f"this is from the rule {rule} {where}")
        if said.rule.name.startswith("warn"):
            diagnostic = structs.replace(diagnostic, code=WARNED, severity="warning")
        (problems := Problems()).add(diagnostic)  # This masks the words of a template that is itself hidden.
        return Verdict(next(iter(problems)), address)

    def _around(self, address: str) -> Place:
        """For a resource that no template has any more: the nearest stack around it that one does."""
        while address := address.rpartition("/")[0]:
            if (at := self._document.places.get(address, (NOWHERE,))[0]) is not NOWHERE:
                return at
        return self._document.root_place

    def _mentioned(self, message: str) -> str:
        """The resource that a plain message names: the first in quotes, or else the first of all."""
        quoted = re.findall(r"""[`"']([^`"']+)[`"']""", message)
        return next((each for each in (*quoted, *_pieces(message)) if each in self._document.places), "")


def _pieces(message: str) -> list[str]:
    return [each.strip("`\"'()[]{}<>,.:;!?") for each in message.split()]


def _written(path: tuple[str | int, ...], at: Place) -> tuple[str | int, ...]:
    """The start of a path that the template's text has. The rest is inside a value, and may be the key of a secret."""
    if at.source.text is None:
        return path[:1] + tuple(step for step in path[1:2] if isinstance(step, int))
    nodes = [at.source.node_at((*at.path, *path[:size]), key=True) for size in range(len(path) + 1)]
    return path[: next((size for size in range(len(path)) if nodes[size] is nodes[size + 1]), len(path))]


def _without_unknowns(value: Value) -> Value:
    if isinstance(value, dict):
        return {key: _without_unknowns(item) for key, item in value.items() if not isinstance(item, Unknown)}
    if isinstance(value, list):
        return [_without_unknowns(item) for item in value if not isinstance(item, Unknown)]
    return value


def _said(found: Evaluation) -> Iterator[_Said]:
    for rule, value in found.values.items():
        # As in conftest, `exception contains ["ssh"]` switches off the denials of `deny_ssh` in its package.
        names = list(leaves(found.values.get(Rule(rule.package, "exception"))))
        if rule.name.startswith("warn") or (rule.name != "exception" and rule.name.partition("_")[2] not in names):
            yield from _results(rule, value)


def _results(rule: Rule, value: Value) -> Iterator[_Said]:
    """Whatever a rule gives counts, other than `false` and nothing: an odd shape must not let a plan through."""
    if isinstance(value, list):
        for each in value:
            yield _result(rule, each)
    elif isinstance(value, dict) and "msg" not in value:
        for key, each in value.items():  # `deny[msg] if ...` makes a map from each message to true.
            yield from [_result(rule, _decoded(key))] if each is True else _results(rule, each)
    elif value is not False:
        yield _result(rule, value)


def _decoded(key: str) -> Value:
    """A map's key that is itself a map comes as JSON text."""
    try:
        return json.loads(key) if key.startswith("{") else key
    except ValueError:
        return key


def _result(rule: Rule, value: Value) -> _Said:
    if isinstance(value, str) or value is True:
        return _Said(rule, value if isinstance(value, str) and value.strip() else "The policy objects to this plan")
    if not (isinstance(value, dict) and "msg" in value):
        return _Said(rule, json.dumps(value, ensure_ascii=False))
    path = value.get("path")
    steps = path if isinstance(path, list) else [path]
    given = tuple(step for step in steps[:20] if isinstance(step, str) or (type(step) is int and step >= 0))
    return _Said(rule, _result(rule, str(value["msg"])).message, str(value.get("address", "")), given)
