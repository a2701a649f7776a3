"""From flags to the documents that describe a stack."""

from __future__ import annotations

import os.path
from argparse import Namespace
from collections.abc import Sequence

from calor.changes.request import CreateOrUpdate, Waivers
from calor.cli.arguments import UsageError
from calor.cli.import_values import import_value
from calor.service.local.files import Gatherer
from calor.template.bundle import Bundle, SourceDocument, locate
from calor.template.limits import Limits
from calor.template.outline import declarations, parsed
from calor.template.quoting import is_name
from calor.template.values import Json

_AMBIGUOUS = (
    "A lone --parameter has a `;` that may be part of a value or may begin the next parameter. What follows it is not "
    "a parameter of the template with its value.\n"
    "To keep the `;`, use --parameter-file or an environment, or give another --parameter too: several are never split."
)


class Inputs:
    """A command's input files: those that its flags name, and the files that those refer to in turn."""

    def __init__(self, args: Namespace) -> None:
        self._args, self.gatherer = args, Gatherer(Limits())
        self.template = self.gatherer.template(args.template) if args.template else None
        given = _split(args.parameter[0], self.template) if len(args.parameter) == 1 else args.parameter
        values, paths = _pairs(given, "--parameter", "VALUE"), _pairs(args.parameter_file, "--parameter-file", "FILE")
        self.layers = self.gatherer.environments(args.environment)
        read = [(key, self.gatherer.text(self._beside_template(path))) for key, path in paths]
        # Whether every file that a flag names could be read. If one is missing, further checks could report false
        # errors, such as a missing parameter that the file would have set.
        self.is_whole = (
            bool(self.template) == bool(args.template)
            and len(self.layers) == len(args.environment)
            and all(text is not None for _, text in read)
        )
        for flag, pairs in (("--parameter", values), ("--parameter-file", read)):
            if pairs:
                self.layers.append(SourceDocument(flag, _collected(pairs), "values"))

    def _beside_template(self, path: str) -> str:
        """Find a `--parameter-file`: beside the template, as Heat's client does, or else from the working folder."""
        beside = locate(path, self.template.name) if self.template else path
        return path if os.path.exists(path) and not os.path.exists(beside) else beside

    def bundle(self) -> Bundle:
        assert self.template
        return Bundle(self.template, self.gatherer.files, tuple(self.layers))

    def request(self) -> CreateOrUpdate:
        args = self._args
        return CreateOrUpdate(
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


def _split(item: str, template: SourceDocument | None) -> list[str]:
    """Split the value of `--parameter` into KEY=VALUE items, when the flag is given only once.

    As in Heat's client, `a=1;b=2` sets two parameters. But a `;` can also be part of one value, as in `a=cd /;ls`.
    """
    first, *others = item.split(";")
    if not others:
        return [item]
    declared = declarations(parsed(template.content)) if template else {}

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
