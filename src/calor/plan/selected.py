"""Which addresses an update reaches: all of them, unless `--only` limits it."""

from __future__ import annotations

from collections.abc import Iterable

from calor.model import Address, Options


def parse_address(text: str) -> Address:
    return tuple(text.split("/"))


def around(addresses: Iterable[Address]) -> set[Address]:
    """The addresses of the nested stacks that hold these."""
    return {address[:depth] for address in addresses for depth in range(1, len(address))}


class Selected:
    def __init__(self, options: Options) -> None:
        # The selection is worked out from a plan of everything. That plan must already keep the named group members.
        named = [*map(parse_address, options.selection.addresses if options.selection else options.only)]
        self.is_limited = options.selection is not None
        self._whole, self._around = set(named), around(named)

    def _is_named(self, address: Address) -> bool:
        return any(address[:depth] in self._whole for depth in range(1, len(address) + 1))

    def includes(self, address: Address) -> bool:
        """Whether the update reaches a resource, and all that is nested in it."""
        return not self.is_limited or self._is_named(address)

    def enters(self, address: Address) -> bool:
        """Whether the update reaches only some of what a nested stack holds."""
        return address in self._around and not self._is_named(address)

    def leaves(self, address: Address) -> bool:
        return not self.includes(address) and address not in self._around
