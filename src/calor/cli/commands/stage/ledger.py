"""Keeping track of what a command has and has not done to a stage's stacks."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from calor.changes.errors import NoSuchStack, Refused
from calor.changes.request import CreateOrUpdate, Deletion
from calor.cli.approving import require_approval
from calor.cli.exits import CommandError, Exit
from calor.cli.explaining import explained
from calor.cli.members import Member
from calor.cli.terminal import Styled, Terminal
from calor.cli.views.next_command import next_command
from calor.cli.views.stage import plain, result_lines, unlisted_text
from calor.service.backend import Backend
from calor.service.local.locks import Held
from calor.store.sealing import StoreError
from calor.template.values import Json

UNCHANGED = "No stack was changed."


class Step:
    """A command's work on one stack. `entry` is its part of the command's JSON."""

    def __init__(self, member: Member, *keys: str) -> None:
        self.args: Namespace = member.arguments()
        self.address = member.stack.address
        self.entry: Json = {"address": self.address, "name": member.stack.name, "result": "not-begun"}
        self.entry |= dict.fromkeys(keys)

    @property
    def backend(self) -> Backend:
        backend: Backend = self.args.backends.of(self.args)
        return backend

    def require_free(self, request: CreateOrUpdate | Deletion) -> None:
        """Refuse a stack that another command holds, or wait for it. A plan of it would be out of date at once."""
        holder = None
        with suppress(NoSuchStack):
            holder = self.backend.show(self.args.name)["holder"]
        if holder is not None and not self.args.wait:
            raise Held(self.args.name, holder)
        if holder is not None:
            with self.backend.change(self.args.name, request):
                pass


class Ledger:
    def __init__(self, stage: str, steps: Sequence[Step], terminal: Terminal) -> None:
        self.stage, self.entries, self._terminal = stage, [each.entry for each in steps], terminal
        self.last_words = ""  # what to add to the message of a failure
        self._steps, self.unlisted = steps, list[str]()

    def document(self) -> Json:
        return {"stage": self.stage, "stacks": self.entries, "unlisted": self.unlisted}

    def warn_of_unlisted(self) -> None:
        """Name the stacks that seem to have been taken out of the project file, since nothing else would."""
        for backend, args in {each.backend: each.args for each in self._steps}.items():
            names = []
            with suppress(StoreError):  # Damage elsewhere in the state must not stop this stage.
                names = args.member.project.unlisted(self.stage, args.backends.names_in(backend))
            for name in (each for each in names if each not in self.unlisted):
                with suppress(Refused, StoreError):
                    backend.show(name)  # It may be in another cloud.
                    self.unlisted.append(name)
                    alone = Namespace(**vars(args) | {"name": name, "member": None, "project_file": None})
                    how = f"If it is no longer wanted: {next_command(alone, 'down')}"
                    if not self._terminal.as_json:
                        self._terminal.err.line(Styled("warning", "yellow"), f": {unlisted_text([name])} {how}")

    @contextmanager
    def working_on(self, step: Step) -> Iterator[None]:
        """An error ends the command, and says what became of every stack."""
        try:
            yield
        except Exception as error:
            if (known := explained(error)) is None:
                raise
            step.entry["result"] = known.code if known.code in ("stopped", "not-approved") else "failed"
            step.entry |= {key: known.details[key] for key in ("plan", "stack") if key in known.details}
            raise self._ending(known) from None

    def approve(self, steps: Collection[Step]) -> None:
        """End the command unless the plans of all these steps are approved."""
        for step in steps:
            with self.working_on(step):
                require_approval(step.entry["plan"], step.args, self._terminal, names_stack=True)
        self.last_words = ""
        for step in steps:
            step.entry["result"] = "not-begun"

    def require_not_stopped(self) -> None:
        """A signal that came too late to stop one stack must still stop the next."""
        if self._terminal.was_stopped:
            raise self._ending(CommandError(Exit.STOPPED, "stopped", "Stopped. Run the same command to carry on."))

    def _ending(self, error: CommandError) -> CommandError:
        lines = map(plain, result_lines(self.stage, self.entries))
        error.summary = "\n".join([*lines, *filter(None, [self.last_words])])
        error.details |= self.document()
        return error

    def finish(self, *more: str, **details: object) -> None:
        lines = [*result_lines(self.stage, self.entries), *([each] for each in more)]
        self._terminal.result({**self.document(), **details}, lines)
