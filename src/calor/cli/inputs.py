"""From flags to the documents that describe a stack."""

from __future__ import annotations

import os.path
from argparse import Namespace
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from calor.cli.arguments import UsageError
from calor.cli.arguments.project import lacks_template
from calor.cli.import_values import import_value
from calor.service.local.files import Gatherer
from calor.service.variables import secret_layer
from calor.template.bundle import Bundle, SourceDocument, locate
from calor.template.diagnostics import NOWHERE, Invalid
from calor.template.limits import Limits
from calor.template.outline import declarations, parsed
from calor.template.quoting import is_name
from calor.template.values import Json

if TYPE_CHECKING:
    from calor.changes.request import CreateOrUpdate
    from calor.service.project import ProjectStack
    from calor.service.taken_outputs import Link

_AMBIGUOUS = (
    "A lone --parameter has a `;` that may be part of a value or may begin the next parameter. What follows it is not "
    "a parameter of the template with its value.\n"
    "To keep the `;`, use --parameter-file or an environment, or give another --parameter too: several are never split."
)


class Inputs:
    """A command's input files: those that its flags and its project file name, and the files that those refer to."""

    def __init__(self, args: Namespace) -> None:
        self._args, self.gatherer, member = args, Gatherer(Limits()), args.member
        # A command that starts from what the stack has takes no inputs from the project file.
        self._stack: ProjectStack | None = member.stack if member and lacks_template(args) else None
        self.template = self.gatherer.template(args.template) if args.template else None
        given = _split(args.parameter[0], self._splittable) if len(args.parameter) == 1 else args.parameter
        values = self._own(_pairs(given, "--parameter", "VALUE"))
        paths = self._own(_pairs(args.parameter_file, "--parameter-file", "FILE"))
        variables = self._own(_pairs(args.parameter_env, "--parameter-env", "VARIABLE"))
        if len(dict(variables)) < len(variables):
            raise UsageError("--parameter-env gives one parameter twice")
        self.given = {key for key, _ in (*values, *paths, *variables)}  # the parameters that flags give
        files = None
        if self._stack:
            files = member.files.read(self._stack, self.gatherer, self.given, needs_secrets=args.command != "check")
            self.template = files.template
        self.links: Sequence[Link] = files.links if files else []
        environments = self.gatherer.environments(args.environment)
        read = [(key, self.gatherer.text(self._beside_template(path))) for key, path in paths]
        secrets = [layer for key, variable in variables if (layer := self._secret(key, variable))]
        # Whether every file that a flag names could be read. If one is missing, further checks could report false
        # errors, such as a missing parameter that the file would have set.
        self.is_whole = (
            (files.is_whole if files else bool(self.template) == bool(args.template))
            and (len(environments), len(secrets)) == (len(args.environment), len(variables))
            and all(text is not None for _, text in read)
        )
        self.layers = [*files.environments, *environments, *files.values] if files else environments
        for flag, pairs in (("--parameter", values), ("--parameter-file", read)):
            if pairs:
                self.layers.append(SourceDocument(flag, _collected(pairs), "values"))
        self.layers += secrets

    @cached_property
    def declared(self) -> Collection[str] | None:
        """The template's parameters. None if there is no template, or if it cannot be parsed."""
        data = parsed(self.template.content) if self.template else None
        return declarations(data) if data else None

    def _splittable(self) -> Collection[str]:
        if not self._stack:
            return self.declared or ()
        files = self._args.member.files
        stacks = [self._stack] if self._args.member.is_alone else files.stage.stacks.values()
        return {name for each in stacks for name in files.parameters(each)}

    def _own(self, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """In a stage, a value goes to each stack that has its parameter. If none has, the first stack reports that."""
        if not (pairs and self._stack) or self._args.member.is_alone:
            return pairs
        files, known = self._args.member.files, self._splittable()
        is_first = self._stack is next(iter(files.stage.stacks.values()))
        own = files.parameters(self._stack)
        return [(key, value) for key, value in pairs if key in own or (is_first and key not in known)]

    def _secret(self, key: str, variable: str) -> SourceDocument | None:
        try:
            return secret_layer(key, variable)
        except Invalid as error:
            self.gatherer.problems.invalid(error, NOWHERE)
            return None

    def _beside_template(self, path: str) -> str:
        """Find a `--parameter-file`: beside the template, as Heat's client does, or else from the working folder."""
        beside = locate(path, self.template.name) if self.template else path
        return path if os.path.exists(path) and not os.path.exists(beside) else beside

    def bundle(self) -> Bundle:
        assert self.template
        return Bundle(self.template, self.gatherer.files, tuple(self.layers))

    def request(self) -> CreateOrUpdate:
        from calor.changes.request import CreateOrUpdate, Waivers  # `check` makes no request.

        args, stack = self._args, self._stack
        request = CreateOrUpdate(
            self.template,
            self.gatherer.files,
            self.layers,
            existing=args.existing or args.revision is not None,
            cleared=args.clear_parameter,
            tags=None if args.tags is None else [tag.strip() for tag in args.tags.split(",") if tag.strip()],
            timeout_mins=args.timeout,
            rollback=args.rollback,
            converge=args.refresh,
            revision=args.revision,
            imports={address: import_value(address, given) for address, given in args.imports},
            forgets=[address.strip("/ ") for address in args.forgets],
            waivers=Waivers(args.ignore, args.unprotect),
            replaces=args.replaces,
            only=args.only,
        )
        # Flags win over the project file.
        unsaid = (name for name in ("tags", "timeout_mins", "rollback") if stack and getattr(request, name) is None)
        return replace(request, **{name: getattr(stack, name) for name in unsaid})


def _split(item: str, parameters: Callable[[], Collection[str]]) -> list[str]:
    """Split the value of `--parameter` into KEY=VALUE items, when the flag is given only once.

    As in Heat's client, `a=1;b=2` sets two parameters. But a `;` can also be part of one value, as in `a=cd /;ls`.
    """
    first, *others = item.split(";")
    if not others:
        return [item]
    declared = parameters()

    def is_pair(piece: str) -> bool:
        key, equals, value = piece.partition("=")
        if not (equals and is_name(key.strip())):
            return bool(equals) and key.strip() in declared
        # If the template's parameter names are not known, guess: a piece such as `x==` is the end of a base64 value,
        # and any other is a KEY=VALUE pair. If that key turns out not to be a parameter, planning reports it.
        return key.strip() in declared if declared else not value.startswith("=")

    listed = others if others[-1].strip() else others[:-1]  # A list may end with a `;`.
    if listed and all(map(is_pair, listed)):
        return [first, *listed]
    if others[-1].strip() and not any("=" in each or each.strip() in declared for each in others):
        return [item]
    raise UsageError(_AMBIGUOUS)


def _pairs(items: Sequence[str], flag: str, what: str) -> list[tuple[str, str]]:
    pairs: list[tuple[str, str]] = []
    for item in items:
        key, equals, value = item.partition("=")
        if not (key.strip() and equals):
            # Name the item by its position, since its text may be part of a secret.
            which = f"number {len(pairs) + 1}"
            raise UsageError(f"{flag} takes KEY={what}, and {which} is not")
        pairs.append((key.strip(), value))
    return pairs


def _collected(pairs: Sequence[tuple[str, str | None]]) -> Json:
    """As in Heat's client, a key that is given several times has the list of its values."""
    found: dict[str, list[str | None]] = {}
    for key, value in pairs:
        found.setdefault(key, []).append(value)
    return {key: values if len(values) > 1 else values[0] for key, values in found.items()}
