"""Applying an `Edit` to a stack's bundle. The result is an ordinary bundle."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import field, replace
from functools import cached_property

from calor.changes.errors import Refused
from calor.changes.request import Edit
from calor.classes import dataclass
from calor.template.bundle import EMPTY, Bundle, Program, ShownTexts, SourceDocument
from calor.template.diagnostics import Diagnostic, Invalid, Place, Problems, Source, did_you_mean
from calor.template.documents import Documents, environment_name, left_over, newest_copies, template_name, text_of
from calor.template.hidden import VALUE_SECTIONS, HiddenValues
from calor.template.layers import LayerKind
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.masking import Masked
from calor.template.outline import bare, declarations, declared_types, is_hidden, section
from calor.template.secrecy import Secrecy, has_values
from calor.template.typed import from_typed
from calor.template.values import MASK, Json, Value
from calor.template.versions import VERSION_KEYS, VERSIONS

TYPED = "the console"  # the name of the layers that hold an edit's `values`


@dataclass(frozen=True)
class Composition:
    """All that a request makes a stack from. A form and a plan both start from this."""

    bundle: Bundle
    shown: ShownTexts = field(default_factory=dict, repr=False)
    diagnostics: list[Diagnostic] = field(default_factory=list)  # what is wrong with the edit itself
    value_errors: dict[str, Diagnostic] = field(default_factory=dict)  # those of them that are about a typed text
    stray_values: list[str] = field(default_factory=list)  # the typed names that the template lacks


def edited(before: Bundle | None, edit: Edit, ever_hidden: HiddenValues, limits: Limits) -> Composition:
    if not (before or edit.template):
        raise Refused("No template specified")
    return _Editor(before or EMPTY, edit, ever_hidden, limits).composition()


class _Editor:
    def __init__(self, before: Bundle, edit: Edit, ever_hidden: HiddenValues, limits: Limits) -> None:
        self._before, self._edit, self._ever_hidden, self._limits = before, edit, ever_hidden, limits
        self._secrecy, self._stored = Secrecy(before, ever_hidden), Documents.of(before)
        self._newest = newest_copies(before)
        self._problems, self._shown = Problems(), dict[tuple[str, str], str]()
        self._value_errors: dict[str, Diagnostic] = {}
        self._data: dict[str, Json | None] = {}

        masked = self._secrecy.template(before.template.content)
        name = template_name((edit.template or before.template).name)
        text = self._written(name, masked, edit.template.text if edit.template else None)
        self._template = SourceDocument(name, text)
        # Masks make no difference to what is declared, so read whichever text has been parsed already.
        root = self._secrecy.root if text == masked.written else self._read(self._shown.get((name, text), text))
        self._root = root if root and any((key, str(root.get(key))) in VERSIONS for key in VERSION_KEYS) else None
        self._changed = dict(self._changed_environments())

    def composition(self) -> Composition:
        strays = [name for name in self._edit.values if not self._may_declare(name)]
        for name in strays:
            message, at = f"The Parameter ({name}) was not defined in template.", Place(Source(TYPED), (name,))
            self._problems.error("undeclared-parameter", message, at, did_you_mean(name, self._declared))
        for name in self._edit.cleared:
            if not (self._may_declare(name) or name in declarations(self._secrecy.root)):
                message = f'There is no parameter "{name}" to clear'
                self._problems.warn("undeclared-parameter", message, Place(Source(TYPED), (name,)))
        bundle = self._with_layers(Bundle(self._template, self._files()))
        return Composition(bundle, self._shown, list(self._problems), self._value_errors, strays)

    def _read(self, text: str) -> Json | None:
        if text not in self._data:
            self._data[text] = load(Source("", text), Problems(), self._limits)
        return self._data[text]

    @cached_property
    def _declared(self) -> Json:
        return section(self._root, "parameters")

    def _may_declare(self, name: str) -> bool:
        return self._root is None or name in self._declared

    @cached_property
    def _present(self) -> Program:
        """What the stored layers give."""
        return Program(replace(self._before, template=SourceDocument("", bare(self._secrecy.root))), self._limits)

    # The texts

    def _written(self, name: str, stored: Masked, text: str | None, what: str = "template") -> str:
        """The text to store for a document that the user now sees as `text`, or else as it was shown."""
        written = text = stored.text if text is None else text
        if text == stored.text:
            written = stored.written
        elif MASK in text:
            source, data = Source(name, text, is_environment=what == "environment"), self._read(text)
            if data is not None and (what != "file" or stored.has_masks or has_values(data)):
                source = replace(source, is_environment=not data.keys() & VERSION_KEYS)
                written = stored.restored(source, data, self._problems)
            elif data is None and what == "file" and stored.has_masks:
                # Nothing else may read this file now, and storing it would lose the values of its masks.
                load(source, self._problems, self._limits)
            elif text.strip() == MASK and what == "file":
                message = f"{MASK} stands for a hidden file only under that file's name"
                self._problems.error("misplaced-mask", message, Place(source), "write the file itself")
        if written != text:
            self._shown[name, written] = text
        return written

    def _changed_environments(self) -> Iterator[tuple[str, str | None]]:
        """The text of each environment that is new or different, and None for each that is removed."""
        given = {environment_name(each.name): each.text for each in self._edit.environments}
        for name in {**self._stored.environments, **given}:
            if given.get(name, "") is None:
                if name in self._newest:
                    yield name, None
                continue
            content = self._stored.environments.get(name, self._before.files.get(name, ""))
            stored = self._secrecy.environment(content)
            text = self._written(name, stored, given.get(name), "environment")
            if text != stored.written or name not in self._stored.environments:
                yield name, text

    def _files(self) -> dict[str, str]:
        files: dict[str, str | None] = dict(self._before.files)
        files |= {name: text for name, text in self._changed.items() if name in files}
        for name in {**self._stored.files, **self._edit.files}:
            if self._edit.files.get(name, "") is None:
                files.pop(name, None)
            elif name in self._edit.files or name not in self._changed:
                stored = self._secrecy.file(self._before.files.get(name, ""))
                files[name] = self._written(name, stored, self._edit.files.get(name), "file")
        return {name: text for name, text in files.items() if text is not None}

    # The layers

    def _with_layers(self, bundle: Bundle) -> Bundle:
        before = self._before
        cleared = before.cleared | dict.fromkeys(self._present.dropped, len(before.layers))
        kept = {index: layer for index in range(len(before.layers)) if (layer := self._kept(index, cleared))}
        added = (SourceDocument(name, text or "") for name, text in self._changed.items() if name not in self._newest)

        def moved(count: int) -> int:
            return sum(index < count for index in kept)

        documents = [index for index, layer in kept.items() if layer.kind == "document"]
        # A new environment merges with the last ones, as if they had been given together.
        amendments = {
            moved(count) for count in before.amendments if documents and documents[0] < count <= documents[-1]
        }
        texts = filter(None, self._changed.values())
        given_anew = {name for text in texts for key in VALUE_SECTIONS for name in self._values(text, key)}
        merged_as = {
            str(moved(int(index))): {name: type for name, type in types.items() if name not in given_anew}
            for index, types in self._present.merged_as.items()
            if int(index) in kept
        }
        return replace(
            bundle,
            layers=(*kept.values(), *added, *self._typed_layers()),
            amendments=tuple(sorted(amendments)),
            cleared={name: moved(count) for name, count in self._cleared(cleared, kept).items() if moved(count)},
            merged_as=merged_as,
        )

    def _values(self, content: str | Json, key: str = "parameters") -> Json:
        found = ((self._read(content) if isinstance(content, str) else content) or {}).get(key)
        return found if isinstance(found, dict) else {}

    def _kept(self, index: int, cleared: dict[str, int]) -> SourceDocument | None:
        """What becomes of a stored layer. Replaced values are taken out, so edits cannot pile layers up."""
        layer = self._before.layers[index]
        if layer.kind != "document":
            assert isinstance(layer.content, dict)
            dropped = {*self._edit.values, *self._edit.cleared}
            names = (name for name in layer.content if name not in dropped and cleared.get(name, 0) <= index)
            values = {name: layer.content[name] for name in names if self._may_declare(name)}
            return replace(layer, content=values) if values else None
        name = environment_name(layer.name)
        if index != self._newest[name]:
            # The user does not see an earlier copy, so it is kept without a text whose lines an error could name.
            data = self._secrecy.parsed(layer.content) if isinstance(layer.content, str) else layer.content
            return None if name in self._changed else SourceDocument(name, data)
        if name not in self._changed:
            is_as_shown = layer.content == self._stored.environments.get(name)
            return SourceDocument(name, text_of(layer.content) if is_as_shown else layer.content)
        if (text := self._changed[name]) is None:
            return None
        self._review(name, text, index)
        return SourceDocument(name, text)

    def _review(self, name: str, text: str, index: int) -> None:
        """Report what the planner cannot know of an environment that is replaced in place."""
        at = Place(Source(name, self._shown.get((name, text), text), is_environment=True))
        # The planner overlooks undeclared parameters in the layers of earlier requests.
        for key, value in self._values(text).items():
            if not self._may_declare(key):
                shown, place = (at / "parameters" / key).unknown_key(value, self._declared)
                hint = did_you_mean(key, self._declared, "to reach nested templates, use parameter_defaults")
                message = f"The Parameter ({shown}) was not defined in template."
                self._problems.error("undeclared-parameter", message, place, hint)
        if isinstance(self._before.layers[index].content, str) and (data := self._read(text)) is not None:
            entries = (path[: 1 if path[0] == "event_sinks" else 2] for path in left_over(self._before, index))
            gone = {".".join(map(str, path)) for path in entries if path[-1] not in self._values(data, str(path[0]))}
            if gone:
                message = f"An earlier copy of {name} still gave {', '.join(sorted(gone))}. This text replaces it"
                self._problems.warn("earlier-copy", message, at, "add what you want to keep")

    def _cleared(self, before: dict[str, int], kept: dict[int, SourceDocument]) -> dict[str, int]:
        """As in `Bundle`, but counted in the stored layers."""
        cleared = {name: count for name, count in before.items() if name not in self._edit.cleared}
        given: set[str] = set()
        for index, layer in kept.items():
            names = self._values(layer.content).keys() if layer.kind == "document" else set[str]()
            if layer.name in self._changed:  # All that a changed environment says counts.
                cleared |= {name: index for name in names if cleared.get(name, 0) > index}
            given |= names
        cleared |= {name: len(self._before.layers) for name in sorted(given) if not self._may_declare(name)}
        return {name: count for name, count in cleared.items() if name in given}

    def _typed_layers(self) -> Iterator[SourceDocument]:
        layers: dict[LayerKind, Json] = {"values": {}, "secrets": {}, "unknowns": {}}
        types, declared = declared_types(self._root or {}), declarations(self._root or {})
        secrets = self._before.secret_names
        for name, text in self._edit.values.items():
            if not self._may_declare(name):
                continue
            was_hidden = self._ever_hidden.covers(name, self._present_value(name))
            # What is typed in place of a secret is secret too, though the template may not say so.
            if name in secrets or (was_hidden and not is_hidden(declared.get(name, {}))):
                layers["secrets"][name] = text
            try:
                value = self._typed(name, types.get(name, ""), text)
                layers["secrets" if name in layers["secrets"] else "values"][name] = value
            except Invalid as error:
                at = Place(Source(TYPED), (name,))
                self._value_errors[name] = Diagnostic(error.code, error.message, at, error.hint)
                self._problems.error(error.code, f"Parameter '{name}' is invalid: {error.message}", at, error.hint)
                layers["unknowns"][name] = None  # so that one mistake gives one message
        return (SourceDocument(TYPED, values, kind) for kind, values in layers.items() if values)

    def _typed(self, name: str, type: str, text: str) -> Value:
        if text == MASK and self._present_value(name) != MASK:
            raise Invalid("misplaced-mask", f"{MASK} only stands for a hidden value", hint="type the value itself")
        return from_typed(type, text)

    def _present_value(self, name: str) -> Value:
        environment, root = self._present.environment, self._present.root
        given = (each[name].value for each in (environment.parameters, environment.parameter_defaults) if name in each)
        default = root.parameters[name].default if root and name in root.parameters else None
        return next((value for value in given if value is not None), default)
