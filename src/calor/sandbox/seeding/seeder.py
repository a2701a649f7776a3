"""Which object each entry of a seed stands for, and what happens to others of the same name.

Seeding changes only built-in and seeded objects, never those that stacks or users made. If an entry takes the name of
such an object, that one is marked `_superseded`: lists and searches by name skip it, but its id still works, so the
stacks that use it are not disturbed.
"""

import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from typing import NamedTuple

from calor.sandbox.accounts import ACCOUNTS
from calor.sandbox.faults import Faults
from calor.sandbox.seed_outcomes import Mistake, Path, SeedError
from calor.sandbox.seeds import plant
from calor.sandbox.store import Json, Store
from calor.sandbox.web import ApiError, SandboxCall, current
from calor.sandbox.world import World

Stated = tuple[Path, Json]  # An entry's place in the seed, and its fields.

_DEMO = ACCOUNTS["demo"]
# The fields that a seed and a record name differently.
_STORED_AS = {"hidden": "os_hidden", "external": "router:external"}


class Refusal(Exception):
    """One entry cannot be applied. `path` leads from the entry to the field at fault."""

    def __init__(self, message: str, *path: str | int, hint: str = "") -> None:
        super().__init__(message)
        self.message, self.path, self.hint = message, path, hint


class Entry(NamedTuple):
    fields: Json
    id: str
    old: Json | None  # The stored object with this id.
    names: Collection[str]  # All the names that the seed has for this kind of object.

    @property
    def name(self) -> str:
        return str(self.fields.get("name", ""))

    def stated(self, defaults: Json) -> Json:
        return {key: self.fields.get(key, default) for key, default in defaults.items()}


def entries_of(parent: Json, key: str, path: Path = ()) -> list[Stated]:
    return [((*path, key, index), fields) for index, fields in enumerate(parent.get(key, ()))]


def derived_id(*parts: str) -> str:
    """An id that is the same in every sandbox, for an entry that states none."""
    return str(uuid.uuid5(uuid.NAMESPACE_URL, "/".join(("calor-sandbox", *parts))))


@cache
def _built_in() -> frozenset[tuple[str, str]]:
    found = set()
    with closing(Store(None)) as store:
        store.on_insert = lambda kind, record: found.add((kind, record["id"]))
        plant(World(store, Faults(None), "", 0))
    return frozenset(found)


def is_built_in(kind: str, record: Json) -> bool:
    return (kind, record["id"]) in _built_in()


def is_ours(kind: str, record: Json) -> bool:
    """Whether seeding may change an object."""
    return "_seeded" in record or is_built_in(kind, record)


def _agrees(fields: Json, record: Json) -> bool:
    return all(record.get(_STORED_AS.get(key, key)) == value for key, value in fields.items())


class Seeder:
    def __init__(self, world: World) -> None:
        self.world, self.store = world, world.store
        self.call = SandboxCall.by_service(world, _DEMO.project_id)
        self.added = self.changed = 0
        self.superseded: dict[tuple[str, str], str] = {}  # By kind and name: the id that the name meant until now.
        self._mistakes: list[Mistake] = []

    def visible(self, kind: str) -> list[Json]:
        """The objects that the user `demo` can name."""

        def is_visible(record: Json) -> bool:
            if kind == "subnets":
                record = self.store.load("networks", record["network_id"])
            is_open = record.get("visibility") == "public" or record.get("shared") or record.get("router:external")
            owner = record.get("project_id") or record.get("owner") or record.get("user_id")
            return bool(is_open) or owner in (None, _DEMO.project_id, _DEMO.user_id)

        return list(filter(is_visible, self.store.all(kind)))

    def place(
        self,
        kind: str,
        stated: Sequence[Stated],
        put: Callable[["Seeder", Entry], None],
        prepare: Callable[[list[str]], None] = lambda ids: None,
    ) -> list[str]:
        """Make an object for each entry, and return their ids. `prepare` gets those before any object is stored."""
        by_name, visible = defaultdict(list), {record["id"]: record for record in self.visible(kind)}
        for record in visible.values():
            by_name[record["name"]].append(record)
        explicit = {fields["id"] for _, fields in stated if "id" in fields}
        ids = [fields.get("id") or self._id_for(kind, fields, by_name, explicit) for _, fields in stated]
        prepare(ids)
        chosen, names = set(ids), {fields.get("name", "") for _, fields in stated}
        for (path, fields), id_ in zip(stated, ids, strict=True):
            entry = Entry(fields, id_, self.store.get(kind, id_), names)
            namesakes = by_name[entry.name] if entry.name and not fields.get("hidden") else []
            with self.attempt(path):
                if entry.old and id_ not in visible:
                    if is_built_in(kind, entry.old) and entry.old["name"] == entry.name:
                        continue  # The seed is a copy of another project of a sandbox, with its `default` group.
                    raise Refusal("Another project of the sandbox has an object with this id", "id")
                self._supersede(kind, entry, [each["id"] for each in namesakes if each["id"] not in chosen])
                self._put(kind, entry, put)
        if self._mistakes:
            raise SeedError(self._mistakes)
        return ids

    def _id_for(self, kind: str, fields: Json, by_name: dict[str, list[Json]], taken: Collection[str]) -> str:
        """An entry without an id means the seeded object of its name, or the built-in one if that is as it says."""
        name, parent = fields.get("name", ""), fields.get("network_id", "")

        def is_meant(record: Json) -> bool:
            return record["id"] not in taken and (record["name"], record.get("network_id", "")) == (name, parent)

        for record in filter(is_meant, current(by_name[name]) if name else ()):
            if _agrees(fields, record) if is_built_in(kind, record) else "_seeded" in record:
                return str(record["id"])
        id_ = derived_id(kind, parent, name or fields["cidr"])
        while id_ in taken or ((old := self.store.get(kind, id_)) and not is_meant(old)):
            id_ = derived_id(id_)  # An entry has stated this id for an object of another name.
        return id_

    @contextmanager
    def attempt(self, path: Path) -> Iterator[None]:
        """Note a failure as a mistake at `path`, and go on, so that one run reports all those of a kind."""
        try:
            with self.store.transaction():
                yield
        except Refusal as error:
            self._mistakes.append(Mistake((*path, *error.path), error.message, error.hint))
        except ApiError as error:
            self._mistakes.append(Mistake(path, error.message))

    def _supersede(self, kind: str, entry: Entry, ids: Iterable[str]) -> None:
        has_name = entry.old and entry.old["name"] == entry.name and "_superseded" not in entry.old
        for record in current([found for id_ in ids if (found := self.store.get(kind, id_))]):
            if is_ours(kind, record):
                self.superseded[kind, entry.name] = record["id"]
                self.store.put(kind, record | {"_superseded": True})
            elif not has_name:
                message = f'"{entry.name}" would be ambiguous: a stack or a user made {record["id"]} with that name'
                raise Refusal(message, hint="delete that from the sandbox, or leave this entry out")

    def _put(self, kind: str, entry: Entry, put: Callable[["Seeder", Entry], None]) -> None:
        old = entry.old
        if old and not is_ours(kind, old):
            if old["name"] != entry.name:
                raise Refusal(f'A stack or a user made "{old["name"]}" with this id', "id")
            return
        before = _compared(old or {})
        if not (old and "id" not in entry.fields and is_built_in(kind, old) and _agrees(entry.fields, old)):
            put(self, entry)
        record = self.store.load(kind, entry.id) | {"_seeded": True}
        for mark in ("_superseded", "_unlisted"):
            record.pop(mark, None)
        self.store.put(kind, record)
        self.added += old is None
        self.changed += old is not None and _compared(record) != before


def _compared(record: Json) -> Json:
    return {key: value for key, value in record.items() if key != "_seeded"}
