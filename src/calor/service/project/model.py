"""What a project file says. Each `Given` keeps the place where it is written, and each path is absolute."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field
from typing import Literal, TypeAlias

from calor.classes import dataclass
from calor.template.diagnostics import Place
from calor.template.environment import Given
from calor.template.values import Value

SettingKind: TypeAlias = Literal["value", "file", "variable", "output"]


@dataclass(frozen=True)
class Setting:
    """Where one parameter's value comes from. An output is a pair: a stack's key, and the output's name."""

    kind: SettingKind
    value: Value = field(repr=False)
    at: Place
    is_shared: bool  # It is written for several stacks, and goes to those that have the parameter.


@dataclass
class ProjectStack:
    """One stack in one stage, with all that it inherits."""

    stage: str
    key: str
    name: str
    at: Place
    template: Given
    environments: list[Given] = field(default_factory=list)
    parameters: dict[str, Setting] = field(default_factory=dict)
    parameters_from: list[Given] = field(default_factory=list)
    after: list[Given] = field(default_factory=list)
    policies: list[Given] = field(default_factory=list)
    tags: list[str] | None = None
    timeout_mins: int | None = None
    rollback: bool | None = None
    cloud: Given | None = None
    # At most one of the next three is set.
    state: Given | None = None
    server: Given | None = None
    remote: Given | None = None
    state_key_from: Given | None = None

    @property
    def address(self) -> str:
        return f"{self.stage}/{self.key}"

    @property
    def needs(self) -> list[Given]:
        """The keys of the stacks that must be applied first."""
        taken = [Given(each.value[0], each.at) for each in self.parameters.values() if each.kind == "output"]
        return [*self.after, *self.parameters_from, *taken]


@dataclass(frozen=True)
class Stage:
    name: str
    stacks: dict[str, ProjectStack]  # by key, each after those that it needs
    disabled_names: list[str]  # the `name` of each stack that has one and is not enabled


@dataclass(frozen=True)
class Project:
    path: str
    stages: dict[str, Stage]
    sandbox_seed: Given | None = None

    @property
    def stacks(self) -> list[ProjectStack]:
        return [stack for stage in self.stages.values() for stack in stage.stacks.values()]

    def unlisted(self, stage: str, names: Iterable[str]) -> list[str]:
        """Those of these stacks' names that look like this stage's, but that no stage has."""
        listed, disabled = {each.name for each in self.stacks}, self.stages[stage].disabled_names
        longer = tuple(f"{each}-" for each in self.stages if each.startswith(f"{stage}-"))
        alike = {
            name for name in names if name in disabled or (name.startswith(f"{stage}-") and not name.startswith(longer))
        }
        return sorted(alike - listed)
