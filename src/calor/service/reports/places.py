"""Finding the file and line at which a resource is defined in a revision's templates."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from calor.engine.installation import Installation
from calor.model import Address, State, format_address
from calor.model.reasons import TemplatePlace
from calor.plan.assess import enter, expand
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.desired import Desired, declare
from calor.plan.facts import Facts
from calor.plan.planner import plan_stack, root_scope
from calor.plan.scope import Scope
from calor.template.bundle import Program
from calor.template.diagnostics import Diagnostic, Place, Problems, Source
from calor.template.template import Template
from calor.template.values import Json, Value, leaves, reveal, secret_texts
from calor.types.nesting import NestingType

NO_PLACE: Json = dict.fromkeys(("file", "line", "column", "path", "text"))
_ONLY_A_KEY = re.compile(r"\s*[^\s{\[]+:\s*")


class Found(Struct, frozen=True):
    """The resources along an address such as `group/0/server`, outermost first.

    If the templates define only the first part of the address, `chain` stops there and `is_whole` is False.
    """

    chain: list[Desired]
    is_whole: bool


@dataclass
class Templates:
    """A revision's templates, evaluated to find where its resources are defined.

    This uses neither records nor the cloud, because a rollback may have deleted the resources in question.
    """

    program: Program
    installation: Installation
    state: State  # only its root and its hidden values are used
    secrets: set[str] = field(default_factory=set)  # the secrets seen so far
    _scopes: dict[Address, Scope] = field(default_factory=dict)

    @cached_property
    def _context(self) -> PlanContext:
        empty = State(self.state.root)
        empty.hidden = self.state.hidden
        return PlanContext(self.installation.plan_inputs(self.program, empty), Facts())

    def find(self, address: Address) -> Found:
        chain: list[Desired] = []
        if self.program.root and () not in self._scopes:
            self._scopes[()] = root_scope(self._context)
        for depth, name in enumerate(address):
            if (scope := self._scopes.get(address[:depth])) is None:
                break
            self.secrets.update(secret_texts([each.value for each in scope.bindings.values()]))
            # Without records, a group's generated template may lack the member with this name. All members share one
            # definition, so any other will do.
            is_generated = bool(scope.template.at.path)
            node = scope.nodes.get(name) or next(iter(scope.nodes.values() if is_generated else ()), None)
            if not (node and (desired := declare(scope, node))):
                break
            chain.append(desired)
            self.secrets.update(secret_texts(desired.props))
            if isinstance(desired.type, NestingType) and address[: depth + 1] not in self._scopes:
                self._scopes[address[: depth + 1]] = enter(
                    scope, node, desired, expand(scope, desired, None), None
                ).scope
        return Found(chain, len(chain) == len(address))

    @property
    def parsed(self) -> list[Template]:
        """The nested templates that have been read so far."""
        return list(filter(None, self._context.program.templates.values()))

    def restricts(self, address: Address, action: str) -> bool:
        """Whether an environment's `restricted_actions` forbids an action. Call `find` first."""
        scope = self._scopes.get(address[:-1])
        return bool(scope and action in scope.registry.marks(address[-1], "restricted_actions"))

    @cached_property
    def _plan(self) -> Plan:
        plan, _, planned = plan_stack(self._context.next_inputs(), Facts())
        # Reuse the templates that planning parsed. Places match only if they come from the same `Source` object.
        self._context.program = planned.program
        return plan

    def place_of(self, stored: TemplatePlace) -> Place | None:
        file, path, numbers = stored["file"], stored["path"], stored["position"]
        position = (numbers[0], numbers[1]) if numbers else None
        _, program = self._plan, self._context.program  # Planning parses the nested templates.
        sources = [each.at.source for each in (program.root, *program.templates.values()) if each]
        sources += [each.at.source for each in program.environment.parameters.values()]
        source = next((each for each in sources if each.name == file), None)
        return Place(source, tuple(path.split(".")) if path else (), position=position) if source else None

    def written_at(self, place: Place) -> Address:
        """Return the address of the innermost resource whose definition contains `place`. The first match wins."""
        found: Address = ()
        for address, change in self._plan.changes.items():
            at = change.desired.at if change.desired else None
            is_around = at and at.source is place.source and f"{place.dotted}.".startswith(f"{at.dotted}.")
            if is_around and address[: len(found)] == found:
                found = address
        return found

    def quoted(self, place: Place) -> Json:
        """Return a place's file, line and text, in the format of a diagnostic."""
        if (shown := _shown(place))["text"] and not _ONLY_A_KEY.fullmatch(shown["text"]):
            # Evaluate every resource first, to learn which values on the line are secret.
            self.secrets.update(
                secret_texts([each.desired.props for each in self._plan.changes.values() if each.desired])
            )
            shown = _shown(place)
        return shown


def _shown(place: Place) -> Json:
    problems = Problems()
    problems.add(Diagnostic("", "", place))
    found = next(iter(problems)).to_json()
    return {key: found[key] for key in NO_PLACE} | (
        dict.fromkeys(("line", "column", "text")) if _is_reserialised(place.source) else {}
    )


def file_and_line(definition: Place) -> Json | None:
    shown = _shown(definition.as_key())
    return {"file": shown["file"], "line": shown["line"]} if shown["file"] else None


def _is_reserialised(source: Source) -> bool:
    """Whether Heat's client rewrote the template as one line of JSON, which makes line numbers useless."""
    text = (source.text or "").strip()
    return text.startswith('{"') and "\n" not in text


def via(found: Found, address: Address) -> Iterator[Json]:
    for depth in range(len(address) - 1):
        shown = _shown(found.chain[depth].at.as_key()) if depth < len(found.chain) else NO_PLACE
        yield {"address": format_address(address[: depth + 1]), **{key: shown[key] for key in ("file", "line", "path")}}


def blamed(desired: Desired, message: str, is_from_cloud: bool) -> Place:
    """Return the place of the property whose name or value an error message mentions, or else of the resource."""
    schema = desired.type.properties

    def evidence(name: str) -> tuple[int, int]:
        spellings = "|".join(map(re.escape, {name, schema[name].sent_as or name}))
        word = rf"(?<![\w-])({spellings})(?![\w-])"
        named = re.search(word, message, re.IGNORECASE)
        # Names such as `name` or `server` are also ordinary words, so a quoted or labelled mention counts for more.
        is_marked = named and ("_" in name or re.search(rf"(['\"`]|attribute |field |input for ){word}", message))
        by_name = 2 if is_marked else 1 if named and is_from_cloud and name not in ("name", "description") else 0
        by_value = 2 * (is_from_cloud and name != "name" and _is_repeated(desired.props[name], message))
        return by_name + by_value, -named.start() if named else -len(message)

    written = [name for name, value in desired.props.items() if name in schema and value != schema[name].default]
    best = max(written, key=evidence, default=None)
    return desired.properties_at.key(best) if best and evidence(best)[0] else desired.at.as_key()


def _is_repeated(value: Value, message: str) -> bool:
    texts = (str(leaf) for leaf in leaves(reveal(value)) if isinstance(leaf, str | int) and not isinstance(leaf, bool))
    return any(
        len(text) > 3 and text in message and re.search(rf"(?<![\w.-]){re.escape(text)}(?![\w-])", message)
        for text in texts
    )
