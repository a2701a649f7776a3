"""The arguments with which a command works on one stack of a project file."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import asdict

from calor.classes import dataclass
from calor.cli.arguments import UsageError
from calor.cli.arguments.listening import listening_mistake
from calor.cli.arguments.state import state_mistake
from calor.cli.backends import TARGET_FLAGS
from calor.cli.views.diagnostics import nearby
from calor.service.project import Contradiction, Project, ProjectStack, StageFiles, Target, target_of


@dataclass(frozen=True)
class Member:
    project: Project
    files: StageFiles
    stack: ProjectStack
    typed: Namespace  # the arguments as the user gave them
    is_alone: bool  # False if the command is on the whole stage

    def arguments(self, is_placed: bool = True) -> Namespace:
        """The user's arguments, with the stack's name and, if `is_placed`, with its cloud and its state or server."""
        target = Target(**{flag: getattr(self.typed, flag) for flag in TARGET_FLAGS})
        try:
            target = target_of(self.stack, target) if is_placed else target
        except Contradiction as error:
            raise UsageError(nearby(str(error))) from None
        args = Namespace(**vars(self.typed) | asdict(target) | {"name": self.stack.name, "member": self})
        if mistake := listening_mistake(args) or state_mistake(args):
            raise UsageError(f"The project file keeps {self.stack.address} on a server. {mistake}")
        return args

    def sibling(self, address: str) -> Member | None:
        """Another stack of the same stage."""
        stacks = (each for each in self.files.stage.stacks.values() if each.address == address)
        return next((Member(self.project, self.files, each, self.typed, self.is_alone) for each in stacks), None)
