"""Reading the parts of a project file as they are written, and reporting their mistakes at their lines."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import field

from calor.classes import dataclass
from calor.service.project import keys
from calor.service.project.model import Setting, SettingKind
from calor.template.diagnostics import Invalid, Place, Problems, one_of
from calor.template.environment import Given
from calor.template.values import Value, kind_of

_KINDS: dict[str, SettingKind] = {
    "parameters": "value",
    "parameter_files": "file",
    "parameter_env": "variable",
    "parameter_outputs": "output",
}
_PLACES = {
    "the top of the file": keys.AT_TOP,
    "a stack": keys.IN_STACK,
    "a stage": keys.IN_STAGE,
    "a stage's own `stacks`": keys.IN_STAGES_STACK,
}


@dataclass
class Section:
    """The top of the file, a stage, or a stack."""

    at: Place
    singles: dict[str, Given] = field(default_factory=dict)
    lists: dict[str, list[Given]] = field(default_factory=dict)
    parameters: dict[str, Setting] = field(default_factory=dict)
    stacks: dict[str, Section] = field(default_factory=dict)
    stages: dict[str, Section] = field(default_factory=dict)


@dataclass(frozen=True)
class SectionReader:
    problems: Problems

    def section(self, data: Value, at: Place, allowed: Sequence[str]) -> Section:
        section = Section(at)
        for key, value in self._pairs(data, at):
            if key not in allowed:
                self._report_unknown(key, at, allowed)
            elif key in ("stacks", "stages"):
                inner = keys.IN_STAGE if key == "stages" else keys.IN_STAGES_STACK if at.path else keys.IN_STACK
                for name, each in self._pairs(value, at / key):
                    self._checked(keys.check_key, name, (at / key).key(name))
                    getattr(section, key)[name] = self.section(each, at / key / name, inner)
            elif key in keys.MAPS:
                self._add_parameters(section, key, value, is_shared="template" not in allowed)
            elif key in keys.LISTS:
                section.lists[key] = self._list(key, value, at)
            elif given := self._checked(keys.SINGLES[key], value, at / key):
                section.singles[key] = given
        if len(keepers := [key for key in section.singles if key in keys.KEEPERS]) > 1:
            message = f"`{keepers[0]}` and `{keepers[1]}` both say where the stacks are kept"
            self.problems.error("bad-project", message, at.key(keepers[1]), "keep one; a server has its own state")
        return section

    def _pairs(self, data: Value, at: Place) -> Iterator[tuple[str, Value]]:
        if isinstance(data, dict):
            yield from data.items()
        elif data is not None:
            at.hide()  # It may be a parameter and its secret value, with no space after the colon.
            self.problems.error("wrong-type", f"This must be a map, not {kind_of(data)}", at)

    def _checked(self, check: keys.Check, value: Value, at: Place) -> Given | None:
        try:
            return Given(check(value, at), at)
        except Invalid as error:
            self.problems.invalid(error, at)
            return None

    def _report_unknown(self, key: str, at: Place, allowed: Sequence[str]) -> None:
        (at / key).hide()
        homes = [place for place, known in _PLACES.items() if key in known]
        hint = f"it belongs in {', or in '.join(homes)}" if homes else one_of(key, allowed)
        self.problems.error("unknown-key", f'The key "{key}" does not belong here', at.key(key), hint)

    def _list(self, key: str, value: Value, at: Place) -> list[Given]:
        if isinstance(value, dict):
            hint = "these are Heat's environment files; dev and prod go under `stages`" if key == "environments" else ""
            self.problems.error("wrong-type", "This must be a list, not a map", at.key(key), hint)
            return []
        if isinstance(value, list):
            items = [(item, at / key / index) for index, item in enumerate(value)]
        else:
            items = [] if value is None else [(value, at / key)]
        return [given for item, place in items if (given := self._checked(keys.LISTS[key], item, place))]

    def _add_parameters(self, section: Section, key: str, data: Value, is_shared: bool) -> None:
        at = section.at / key
        for name, value in self._pairs(data, at):
            given = self._checked(keys.MAPS[key], value, at / name)
            if first := section.parameters.get(name):
                message = f'The parameter "{name}" is also given under `{first.at.path[-2]}`'
                self.problems.error("bad-project", message, at.key(name))
            elif given:
                section.parameters[name] = Setting(_KINDS[key], given.value, given.at, is_shared)
