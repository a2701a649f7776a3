"""The texts that one revision changed from the one before. These functions block."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from calor.changes.errors import NoSuchThing
from calor.engine.installation import Installation
from calor.model import Stack
from calor.service.disclosure import ReadersView, Sensitive
from calor.service.reports.history import read_revisions, whole_number
from calor.service.reports.revisions import Masking, RevisionInputs, changed_files, has_new_template
from calor.service.reports.sources import for_readers
from calor.service.sources import Sources
from calor.store.revisions import revision_ids
from calor.template.hidden import HiddenValues
from calor.template.masking import Masked
from calor.template.secrecy import Secrecy
from calor.template.values import Json, same


@dataclass(frozen=True)
class _Version:
    name: str
    masked: Masked


class _Side:
    """The documents of one of the two revisions, masked as `sources` masks them and as `history` does."""

    def __init__(self, inputs: RevisionInputs, ever_hidden: HiddenValues, masking: Masking) -> None:
        self._documents, self._masking = inputs.documents, masking
        self._secrecy = Secrecy(inputs.bundle, ever_hidden, lambda name, value: masking.shown(value, name) != value)

    def template(self) -> _Version:
        template = self._documents.template
        return _Version(self._masking.shown(template.name), self._secrecy.template(template.content))

    def file(self, name: str) -> _Version:
        content = self._documents.environments.get(name)
        masked = (
            self._secrecy.file(self._documents.files[name]) if content is None else self._secrecy.environment(content)
        )
        return _Version(self._masking.shown(name), masked)


def report(installation: Installation, root: Stack, query: Mapping[str, str]) -> Sensitive:
    ids, ever_hidden = revision_ids(installation.store, root), installation.store.hidden_values(root.id)
    number = whole_number(query, "revision", 10**9) or ids.index(root.revision_id or "") + 1
    if number > len(ids):
        raise NoSuchThing(f"Stack {root.name} has no revision {number}; its newest is {len(ids)}.")
    asked, masking = read_revisions(installation, root, ids[max(number - 2, 0) : number])
    old, new = asked[ids[number - 2]] if number > 1 else None, asked[ids[number - 1]]
    before, after = _Side(old or new, ever_hidden, masking), _Side(new, ever_hidden, masking)
    pairs: list[tuple[_Version | None, _Version | None]] = []
    if has_new_template(old, new):
        pairs.append((before.template() if old else None, after.template()))
    for was, now in changed_files(old, new):
        pairs.append((None if was is None else before.file(was), None if now is None else after.file(now)))

    def body(shown: Callable[[Masked], str]) -> Json:
        return {"files": [_entry(*pair, shown) for pair in pairs]}

    def readers_body(view: ReadersView) -> Json:
        masks = [view.sources(root.id, Sources.of(installation, root, id)).file for id in asked]

        def public_file(text: str) -> str:
            for mask in masks:  # What one revision passes to a secret property is secret in the others too.
                text = mask(text)
            return text

        return body(for_readers([each.documents for each in asked.values()], public_file))

    return Sensitive(lambda: body(lambda masked: masked.text), readers_body)


def _entry(old: _Version | None, new: _Version | None, shown: Callable[[Masked], str]) -> Json:
    was, now = (each and shown(each.masked) for each in (old, new))
    before, after = (each.masked.hidden if each else {} for each in (old, new))
    named = new or old
    assert named
    return {
        "name": named.name,
        "old_name": old and old.name,
        "old": was,
        "new": now,
        "has_hidden_change": was == now or not all(same(before[at], after[at]) for at in before.keys() & after.keys()),
    }
