"""Finding the objects that a new stack would make a second of, as when its state has been lost."""

from __future__ import annotations

import asyncio
import re
from collections import defaultdict
from dataclasses import replace

from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound, UnknownUrl
from calor.cloud.reading import UNREADABLE, reason_of
from calor.engine.observer import Observer
from calor.engine.ownership import Owners
from calor.model import format_address
from calor.plan.changes import Plan
from calor.plan.decide import Action
from calor.plan.desired import Desired
from calor.plan.findings import ExistingObject
from calor.template.diagnostics import NOWHERE, Diagnostic, Hint
from calor.template.values import MASK, has_secret, reveal
from calor.types.alias import AliasType
from calor.types.contract import ResourceType

ALREADY_EXISTS = "already-exists"
_NAMED = 5
# The random suffix of a generated name; see `engine/new_records.py`.
_ALPHABET, _SUFFIX_SIZE, _BLANK = "abcdefghijklmnopqrstuvwxyz234567", 12, "\0"


async def review(plan: Plan, observer: Observer) -> None:
    """List each collection that the plan creates objects in, once, and look for the names that those would get."""
    new = [each.desired for each in plan.changes.values() if each.desired and each.decision.action is Action.CREATE]
    wanted: dict[tuple[str, str], list[Desired]] = defaultdict(list)
    for desired in (*new, *plan.guessed):
        if not desired.external_id and (api := _collection(desired.type)):
            wanted[api.service, api.path].append(desired)
    found = await asyncio.gather(*(_among(each, plan, observer) for each in wanted.values()))
    pairs = [pair for each in found for pair in each]
    plan.findings["existing_objects"] = [entry for entry, _ in pairs]
    if pairs:
        named = ", ".join(f'{entry["kind"]} "{entry["name"]}"' for entry, _ in pairs[:_NAMED])
        more = f" and {len(pairs) - _NAMED:,} more" * (len(pairs) > _NAMED)
        message = f"The project already has {named}{more}, which no stack in this state owns"
        hint = Hint(
            "if the stack exists, use the state that has it, or `calor import` its objects; "
            f"`--ignore {ALREADY_EXISTS}` makes new ones beside them",
            "if the stack exists elsewhere, change it there; going ahead makes new objects beside these",
            ("ignore", ALREADY_EXISTS),
        )
        at = next((desired.at for _, desired in pairs if desired), NOWHERE)
        warning = Diagnostic(ALREADY_EXISTS, message, at, hint, "warning")
        plan.diagnostics.append(warning.as_waived() if ALREADY_EXISTS in observer.context.options.ignore else warning)


def _collection(type: ResourceType) -> Collection | None:
    """Where the type's objects are listed with their names."""
    type = type.native if isinstance(type, AliasType) else type
    if type.lookup:
        return type.lookup.api
    api = getattr(type, "api", None)
    return api if isinstance(api, Collection) and ("name" in type.properties or api.id_key == "name") else None


async def _listed(api: Collection, observer: Observer) -> list[Document]:
    """The project's own objects. An administrator's lists have every project's, and anyone's have shared ones."""
    project_id = observer.state.root.project_id
    queries: dict[str, Document] = {
        "network": {"project_id": project_id, "fields": ["id", "name", "project_id"]},
        "image": {"owner": project_id},
    }
    listed = await replace(api, listing="").list(observer.cloud, queries.get(api.service))
    return [each for each in listed if (each.get("project_id") or project_id) == project_id]


async def _among(wanted: list[Desired], plan: Plan, observer: Observer) -> list[tuple[ExistingObject, Desired | None]]:
    api, state = _collection(wanted[0].type), observer.state
    assert api
    kind = (api.singular or api.plural.removesuffix("s") or "object").replace("_", " ")
    try:
        listed = await _listed(api, observer)
    except (NotFound, UnknownUrl):  # The cloud has no such objects.
        return []
    except UNREADABLE as error:
        message = f"Could not tell whether a {kind} of this stack exists already: {reason_of(error)}"
        plan.diagnostics.append(Diagnostic("names-unread", message, severity="warning"))
        return []
    names, own = _Names(state.root.name, wanted, plan), {each.physical_id for each in state.records.values()}
    matches = [each for each in listed if isinstance(each.get("name"), str) and names.has(each["name"])]
    matches = [each for each in matches if str(each[api.id_key]) not in own]
    if observer.installation:
        owners = Owners(observer.installation, state)
        holders = await asyncio.gather(*(owners.holder_of([str(each[api.id_key])]) for each in matches))
        # What a stack has retained or abandoned belongs to none.
        matches = [each for each, holder in zip(matches, holders, strict=True) if not (holder and holder.record)]

    def entry(id: str, name: str) -> tuple[ExistingObject, Desired | None]:
        desired = names.resource(name)
        if desired and has_secret(desired.props.get("name")):
            id, name = MASK if id == name else id, MASK
        address = format_address(desired.address) if desired else None
        return {"address": address, "kind": kind, "id": id, "name": name}, desired

    return [entry(str(each[api.id_key]), each["name"]) for each in sorted(matches, key=lambda each: each["name"])]


class _Names:
    """The names that some resources state, and those that are generated for any stack of this name."""

    def __init__(self, stack: str, wanted: list[Desired], plan: Plan) -> None:
        self._stated: dict[str, Desired] = {}
        # Keyed by the positions of the random characters, and then by the name with those blanked.
        self._generated: dict[tuple[int, ...], dict[str, Desired]] = defaultdict(dict)
        for desired in wanted:
            if isinstance(name := reveal(desired.props.get("name")), str) and name:
                self._stated.setdefault(name, desired)
            else:
                blanked = _generated(stack, desired)
                random = tuple(index for index, each in enumerate(blanked) if each == _BLANK)
                self._generated[random].setdefault(blanked, desired)
        # The template may have changed since, so also take the stack's name with a resource that it no longer has. Only
        # one without a hyphen can be told from a resource of a stack with a longer name, such as `app-test`.
        tops = "|".join(re.escape(address[0]) for address in plan.changes if len(address) == 1)
        suffix = f"[{_ALPHABET}]{{{_SUFFIX_SIZE}}}"
        self._any = re.compile(rf"{re.escape(stack)}-([^-]+-{suffix}|({tops})-{suffix}(-.+-{suffix})?)")

    def resource(self, name: str) -> Desired | None:
        if name in self._stated:
            return self._stated[name]
        for random, resources in self._generated.items():
            if len(name) == random[-1] + 1 and all(name[index] in _ALPHABET for index in random):
                blanked = "".join(_BLANK if index in random else each for index, each in enumerate(name))
                if blanked in resources:
                    return resources[blanked]
        return None

    def has(self, name: str) -> bool:
        return bool(self.resource(name) or self._any.fullmatch(name))


def _generated(stack: str, desired: Desired) -> str:
    """The name that a resource would get, with its random characters blanked."""
    name = "-".join([stack, *(f"{step}-{_BLANK * _SUFFIX_SIZE}" for step in desired.address)])
    limit = desired.type.generated_name_limit
    return name if len(name) <= limit else f"{name[:2]}-{name[3 - limit :]}"
