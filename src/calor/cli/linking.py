"""Giving a stack the outputs of other stacks, and noting in its plan who takes what."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from calor.changes.errors import NoSuchStack, Refused
from calor.changes.request import CreateOrUpdate
from calor.cli.arguments import UsageError
from calor.cli.backends import default_cloud
from calor.cli.inputs import Inputs
from calor.cli.review import review
from calor.cli.terminal import Terminal
from calor.cloud.choosing import is_configured
from calor.cloud.configured import NO_CLOUD
from calor.cloud.errors import Unavailable
from calor.service.backend import Backend
from calor.service.taken_outputs import Link, Outputs, matching_links, without_rivals
from calor.template.diagnostics import NOWHERE, Invalid
from calor.template.layers import SourceDocument
from calor.template.values import Json


class Linker:
    """One stack's links. They come from the project file and `--parameters-from`, or else from a saved plan."""

    def __init__(
        self, args: Namespace, inputs: Inputs, backend: Backend, terminal: Terminal, saved: Json | None = None
    ) -> None:
        self._args, self._inputs, self._backend, self._terminal, self._saved = args, inputs, backend, terminal, saved
        self._unknown: set[str] = set()
        self._stored: dict[str, Outputs] = {}
        if saved:
            taken = saved["links"]["taken"]
            self.links = [Link(each["parameter"], each["stack"], each["output"], each["address"]) for each in taken]
        else:
            self.links = list(({each.parameter: each for each in inputs.links} | self._from_flags()).values())

    def _from_flags(self) -> dict[str, Link]:
        args, inputs, links = self._args, self._inputs, list[Link]()
        try:
            for name in args.parameters_from:
                sibling = args.member and args.member.sibling(name)
                stack, address = (sibling.stack.name, name) if sibling else (name, None)
                if stack == args.name:
                    raise UsageError("--parameters-from names the stack itself")
                declared = inputs.declared if inputs.template else self._backend.show(args.name)["parameters"]
                if declared is not None:  # Otherwise the plan reports what is wrong with the template.
                    links += matching_links(self._outputs(stack, address).entries, declared, stack, address)
            return without_rivals(each for each in links if each.parameter not in inputs.given)
        except Invalid as error:
            inputs.gatherer.problems.invalid(error, NOWHERE)
            review(inputs, [], self._terminal)
            raise

    def _outputs(self, stack: str, address: str | None) -> Outputs:
        if (address or stack) not in self._stored:
            sibling = address and self._args.member and self._args.member.sibling(address)
            if address and not (sibling and sibling.stack.name == stack):
                raise Refused(f"The project file no longer has stack {stack} as {address}. Plan again.")
            backend = _reader(sibling.arguments() if sibling else self._args)
            try:
                self._stored[address or stack] = Outputs.stored(backend, stack)
            except NoSuchStack as error:
                raise NoSuchStack(f"Stack {self._args.name} takes outputs of {address or stack}. {error}") from None
        return self._stored[address or stack]

    def linked(
        self,
        request: CreateOrUpdate,
        planned: Mapping[str, Callable[[], Outputs]] | None = None,
        pending: Collection[str] = (),
    ) -> CreateOrUpdate:
        """The request with the outputs' present values.

        `planned` has, by address, the outputs of the stacks whose plans come first. A saved plan keeps what it has
        for the stacks in `pending`.
        """
        gatherer, layers, errors = self._inputs.gatherer, list[SourceDocument](), 0
        for link in (each for each in self.links if each.address not in pending):
            gatherer.attribute(link.origin, link.parameter, link.at)
            foreseen = (planned or {}).get(link.address or "")
            try:
                layers.append((foreseen() if foreseen else self._outputs(link.stack, link.address)).layer(link))
            except Invalid as error:
                gatherer.problems.invalid(error, link.at)
                errors += 1
        self._stored.clear()  # By the next call, those stacks may have been updated.
        if errors:
            review(self._inputs, [], self._terminal)
        unknown = {name for each in layers if each.kind == "unknowns" for name in each.content}
        taken = self._saved["links"]["taken"] if self._saved else ()
        self._unknown = unknown | {e["parameter"] for e in taken if e["address"] in pending and not e["known"]}
        return replace(request, layers=[*request.layers, *layers])

    def noted(self, plan: Json) -> Json:
        """A plan of the last request from `linked`, with its `links`."""
        member = self._args.member
        taken = [{**each.to_json(), "known": each.parameter not in self._unknown} for each in self.links]
        links = {"address": member and member.stack.address, "taken": taken, "affected": self._affected(plan)}
        return {**plan, "links": links}

    def _affected(self, plan: Json) -> list[Json]:
        changing = {each["name"]: each for each in plan.get("output_values", ()) if each["changes"]}
        if self._saved:
            found = [(each["output"], each["stack"], each["parameter"]) for each in self._saved["links"]["affected"]]
        else:
            found = [(n, by["stack"], by["parameter"]) for n, each in changing.items() for by in each["taken_by"] or ()]
            if (member := self._args.member) and changing:
                found += [(by.output, stack.name, by.parameter) for stack, by in member.files.takers(member.stack)]
        keys = ("output", "stack", "parameter")
        return [dict(zip(keys, each, strict=True)) for each in dict.fromkeys(found) if each[0] in changing]


def _reader(args: Namespace) -> Backend:
    """A backend that finds only the stacks of one cloud. Local state shows those of all, unless a cloud is named."""
    if not (args.sandbox or args.server or args.remote or is_configured(args.os_cloud)):
        if (cloud := default_cloud()) is None:
            raise Unavailable(NO_CLOUD)
        args = Namespace(**vars(args) | {"os_cloud": cloud})
    backend: Backend = args.backends.of(args)
    return backend
