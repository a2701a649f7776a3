"""Reading a revision's inputs, and comparing two revisions. No resource is evaluated."""

from __future__ import annotations

import posixpath
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from msgspec import Struct

from calor.model import Revision
from calor.template.bundle import Bundle, Program, SourceDocument
from calor.template.diagnostics import Invalid, Problems, Source
from calor.template.documents import Documents, text_of
from calor.template.hidden import HiddenValues
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.outline import bare, declarations, is_hidden, passed_on, sources_by_key
from calor.template.parameters import Parameter
from calor.template.quoting import may_declare_hidden
from calor.template.values import MASK, Json, Secret, Value, leaves, reveal, same, secret_texts
from calor.template.versions import VERSION_KEYS


class _Outline(Struct, frozen=True):
    """What a template says about parameters."""

    bare: Json
    declared: set[str]
    hidden: set[str]
    sources: dict[str, set[str]]


class RevisionInputs(Struct, frozen=True):
    revision: Revision
    bundle: Bundle
    documents: Documents
    # Parameter values, keyed by (name, whether the value is a `parameter_defaults` entry for nested templates).
    values: dict[tuple[str, bool], Value]
    hidden: set[str]


@dataclass
class Reader:
    """Reads revisions. Parsed templates are cached, since most revisions repeat those of the one before."""

    limits: Limits
    secret_keys: set[str]  # the names of the properties that types keep secret
    _outlines: dict[str, _Outline] = field(default_factory=dict)

    def read(self, revision: Revision) -> RevisionInputs:
        bundle = Bundle.from_json(revision.bundle)
        root = self._outline(bundle.template.content)
        texts = (text for text in bundle.files.values() if any(key in text for key in VERSION_KEYS))
        outlines = [root, *map(self._outline, texts)]
        outlined = replace(bundle, template=SourceDocument("", root.bare))
        values = dict(_values(Program(outlined, self.limits)))
        hidden = {name for each in outlines for name in each.hidden} | bundle.secret_names
        hidden |= passed_on([each.sources for each in outlines], hidden | self.secret_keys)
        # Mask an undeclared parameter too, since it may be a misspelling of a hidden one.
        hidden |= {name for name, _ in values if hidden and not any(name in each.declared for each in outlines)}
        # A parameter may hold a whole template, with hidden defaults of its own.
        hidden |= {name for (name, _), value in values.items() if may_declare_hidden(str(value))}
        return RevisionInputs(revision, bundle, Documents.of(bundle), values, hidden)

    def _outline(self, content: str | Json) -> _Outline:
        if not isinstance(content, str):
            return _outline(content)
        if content not in self._outlines:
            self._outlines[content] = _outline(load(Source("", content), Problems(), self.limits) or {})
        return self._outlines[content]


def _outline(data: Json) -> _Outline:
    parameters = declarations(data)
    hidden = {name for name, each in parameters.items() if is_hidden(each)}
    return _Outline(bare(data), set(parameters), hidden, sources_by_key(data))


def _values(program: Program) -> Iterator[tuple[tuple[str, bool], Value]]:
    given = {name: each.value for name, each in program.environment.parameters.items()}
    defaults = {name: each.value for name, each in program.environment.parameter_defaults.items()}
    if program.root:
        for name, parameter in program.root.parameters.items():
            value = given.get(name)
            value = defaults.pop(name, None) if value is None else value
            value = parameter.default if value is None else value
            yield (name, False), _typed(parameter, value, program.limits)
    yield from (((name, True), value) for name, value in defaults.items())


def _typed(parameter: Parameter, value: Value, limits: Limits) -> Value:
    """Convert a value to its parameter's type, so that "3" from a flag equals 3 from a file."""
    try:
        return None if value is None else reveal(parameter.accept(value, lambda _: None, limits))
    except Invalid:
        return value


class Masking:
    """Masks a value in all the given revisions if any of them hides it.

    A later template may drop a parameter's `hidden` flag while the same password is still in use.
    """

    def __init__(self, asked: Collection[RevisionInputs], stored: Iterable[str], ever_hidden: HiddenValues) -> None:
        self._ever_hidden = ever_hidden
        self._names = {name for each in asked for name in each.hidden}
        given = [Secret(value) for each in asked for (name, _), value in each.values.items() if name in self._names]
        # Shorter texts would also match harmless values, such as counts.
        self._texts = {text for text in (*stored, *secret_texts(given)) if len(text) > 3}

    def shown(self, value: Value, name: str = "") -> Value:
        if (name in self._names and value is not None) or self._ever_hidden.covers(name, value):
            return MASK
        if isinstance(value, dict):  # The map may pass parameters to a nested stack, so check its keys as names.
            return {key: self.shown(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.shown(item) for item in value]
        return MASK if any(text in str(leaf) for leaf in leaves(value) for text in self._texts) else value


def differences(old: RevisionInputs | None, new: RevisionInputs, masking: Masking) -> Json:
    before, tags = old.values if old else {}, old.revision.tags if old else []
    parameters = [
        {"name": name, "old": masking.shown(was, name), "new": masking.shown(now, name), "nested": is_nested}
        for name, is_nested in {**new.values, **before}
        if not same(was := before.get((name, is_nested)), now := new.values.get((name, is_nested)))
    ]
    return {
        "parameters": parameters,
        "files": [masking.shown(name) for name in _changed_files(old, new)],
        "tags": {
            "added": [tag for tag in new.revision.tags if tag not in tags],
            "removed": [tag for tag in tags if tag not in new.revision.tags],
        },
        "settings": [
            {"name": name, "old": was, "new": now}
            for name in ("timeout_mins", "rollback")
            if old and (was := getattr(old.revision, name)) != (now := getattr(new.revision, name))
        ],
    }


def _changed_files(old: RevisionInputs | None, new: RevisionInputs) -> list[str]:
    changed = [now or was or "" for was, now in changed_files(old, new)]
    return list(dict.fromkeys([new.bundle.template.name, *changed] if has_new_template(old, new) else changed))


def has_new_template(old: RevisionInputs | None, new: RevisionInputs) -> bool:
    return not (old and _is_same(old.bundle.template.content, new.bundle.template.content))


def _is_same(old: str | Json, new: str | Json) -> bool:
    """An edit stores a document that arrived parsed as its text, which is no change."""
    return old == new if type(old) is type(new) else text_of(old) == text_of(new)


def changed_files(old: RevisionInputs | None, new: RevisionInputs) -> list[tuple[str | None, str | None]]:
    """The old and the new name of each file or environment that differs. None is for one that is added or removed."""
    before, after = (each.documents.files | each.documents.environments if each else {} for each in (old, new))
    old_names = {name: name for name in before}
    # Pair up files by base name, since a checkout in another folder has the same files under other paths.
    left: dict[str, list[str]] = {}
    for name in sorted(before.keys() - after.keys()):
        left.setdefault(posixpath.basename(name), []).append(name)
    for name in sorted(after.keys() - before.keys()):
        if namesakes := left.get(posixpath.basename(name)):
            twin = max(namesakes, key=lambda each: len(posixpath.commonprefix([each[::-1], name[::-1]])))
            namesakes.remove(twin)
            old_names[name] = old_names.pop(twin)
    return [
        (old_names.get(name), name if name in after else None)
        for name in sorted({*old_names, *after})
        if not (name in old_names and name in after and _is_same(before[old_names[name]], after[name]))
    ]
