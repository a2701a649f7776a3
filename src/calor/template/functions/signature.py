"""Declaring functions: the shape of their arguments, and what unknowns and secrets do to them."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from msgspec import Struct

from calor.template.diagnostics import Invalid, Place, one_of, past_limit
from calor.template.expressions import Context, Function, FunctionCall
from calor.template.values import (
    Unknown,
    Value,
    computed_from,
    conceal,
    first_unknown,
    has_secret,
    is_known,
    kind_of,
    reveal,
)

FUNCTIONS: dict[str, Function] = {}

Kind: TypeAlias = tuple[type, ...]
TEXT: Kind = (str,)
LIST: Kind = (list,)
MAP: Kind = (dict,)
NULL: Kind = (type(None),)
ANY: Kind = (object,)
_WORDS = {str: "a string", list: "a list", dict: "a map", int: "an integer", float: "a number", bool: "a boolean"}


def misuse(call: FunctionCall, usage: str) -> Invalid:
    return Invalid("bad-arguments", f'Incorrect arguments to "{call.name}"', hint=f"write {call.name}: {usage}")


def withheld(error: Invalid, call: FunctionCall) -> Invalid:
    hint = "the details are withheld, because an argument is hidden"
    return Invalid(error.code, f'"{call.name}" cannot use its arguments', hint=hint)


def expect(call: FunctionCall, value: Value, kind: Kind, *path: str | int) -> None:
    if not isinstance(value, (*kind, Unknown)):
        wanted = " or ".join(_WORDS[member] for member in kind if member is not type(None))
        raise Invalid("wrong-type", f'"{call.name}" needs {wanted} here, not {kind_of(value)}', *path)


class Positional(Struct, frozen=True):
    required: Sequence[Kind]
    optional: Sequence[Kind] = ()
    rest: Kind | None = None

    def check(self, call: FunctionCall, arguments: Value, usage: str) -> None:
        kinds = [*self.required, *self.optional]
        if not isinstance(arguments, list) or len(arguments) < len(self.required):
            raise misuse(call, usage)
        if self.rest is None and len(arguments) > len(kinds):
            raise misuse(call, usage)
        for index, argument in enumerate(arguments):
            expect(call, argument, kinds[index] if index < len(kinds) else self.rest or ANY, index)


class Named(Struct, frozen=True):
    required: dict[str, Kind]
    optional: dict[str, Kind]
    others_allowed: bool = False

    def check(self, call: FunctionCall, arguments: Value, usage: str) -> None:
        if not isinstance(arguments, dict) or self.required.keys() - arguments.keys():
            raise misuse(call, usage)
        kinds = self.required | self.optional
        for key, argument in arguments.items():
            if key in kinds:
                expect(call, argument, kinds[key], key)
            elif not self.others_allowed:
                raise Invalid("bad-arguments", f'"{call.name}" has no argument "{key}"', key, hint=one_of(key, kinds))


class Single(Struct, frozen=True):
    kind: Kind

    def check(self, call: FunctionCall, arguments: Value, usage: str) -> None:
        expect(call, arguments, self.kind)


Body: TypeAlias = Callable[[Value, FunctionCall, Context], Value]
Apply: TypeAlias = Callable[[FunctionCall, Context], Value]


def special(
    *names: str, reads: Callable[[FunctionCall, Context, dict[str, Place]], None] | None = None
) -> Callable[[Apply], Apply]:
    """Register a function that evaluates its own arguments."""

    def register(apply: Apply) -> Apply:
        FUNCTIONS.update(dict.fromkeys(names, Function(apply, reads)))
        return apply

    return register


def pure(
    *names: str, takes: Positional | Named | Single, usage: str, sees_unknowns: bool = False
) -> Callable[[Body], Body]:
    """Register a function of plain values. Its result is unknown, or secret, if an argument is.

    With `sees_unknowns` the body also runs on arguments that hold unknowns, and may return None to give up.
    """

    def register(body: Body) -> Body:
        def apply(call: FunctionCall, context: Context) -> Value:
            given = call.arguments.value(context)
            if isinstance(given, Unknown):
                return computed_from(given)
            secret = has_secret(given)
            arguments = reveal(given) if secret else given
            takes.check(call, arguments, usage)
            unknown = first_unknown(arguments)
            try:
                result = body(arguments, call, context) if sees_unknowns or not unknown else None
            except Invalid as error:
                raise withheld(error, call) if secret and error.code != "limit" else error from None
            if unknown and result is None:
                return computed_from(given)
            # `conceal` can hide a map's keys only if the map holds no unknown. If this result holds one, and has keys
            # that may have come from a secret, make the whole result unknown so that those keys are not shown.
            if secret and unknown and not is_known(result) and not _keys(result) <= _keys(given):
                return computed_from(given)
            return conceal(result) if secret else result

        FUNCTIONS.update(dict.fromkeys(names, Function(apply)))
        return body

    return register


def _keys(value: Value) -> set[str]:
    """The keys at any depth, except those inside a secret."""
    if isinstance(value, dict):
        return set(value).union(*map(_keys, value.values()))
    return set[str]().union(*map(_keys, value)) if isinstance(value, list) else set()


def within_text_limit(size: int, call: FunctionCall, context: Context) -> None:
    if size > context.limits.text_bytes:
        raise past_limit("text_bytes", f'"{call.name}" would build more than {context.limits.text_bytes} bytes of text')
