"""How many bytes of values a stack has built and stored, against the limits that count across the whole stack."""

from collections.abc import Hashable

from calor.template import effort
from calor.template.diagnostics import Invalid, past_limit
from calor.template.limits import Limits
from calor.template.values import Secret, Unknown, Value

_BYTES_PER_VALUE = 64  # roughly the memory that a value takes, apart from its text
_MANY = 8  # From this many items on, it pays to ask whether they are all leaves of one sort.
_WITHOUT_TEXT = frozenset({int, float, bool, type(None), Unknown})


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._refusal: Invalid | None = None
        self._built = self._kept = 0
        self._sizes: dict[Hashable, int] = {}

    def begin_pass(self) -> None:
        """Reset the count of bytes built by functions, since the previous evaluation's results have been freed."""
        self._built, self._refusal = 0, None

    def check(self) -> None:
        """Raise if any limit has been passed, so that evaluation stops instead of failing value by value."""
        if self._refusal:
            raise self._refusal.with_traceback(None)
        if self._built > self.limits.built_bytes:
            raise past_limit("built_bytes", f"Functions build more than {self.limits.built_bytes} bytes in all")
        if self._kept > self.limits.stack_bytes:
            raise self._too_much()

    def _refuse(self, limit: str, message: str) -> Invalid:
        self._refusal = past_limit(limit, message)
        return self._refusal

    def _too_much(self) -> Invalid:
        return past_limit("stack_bytes", f"The stack's values take more than {self.limits.stack_bytes} bytes in all")

    def build(self, value: Value) -> None:
        """Count a function's result."""
        self._built += self._weigh(value)

    def keep(self, place: Hashable, value: Value) -> None:
        """Count a value that will be stored, replacing the earlier count for the same `place`."""
        self.check()
        size = self._weigh(value)
        self._kept += size - self._sizes.get(place, 0)
        self._sizes[place] = size
        self.check()

    def check_copies(self, value: Value, copies: int) -> None:
        """Raise if this many copies of a value would be too much to store, before they are made."""
        if self._weigh(value) * copies > self.limits.stack_bytes:
            raise self._too_much()

    def _weigh(self, value: Value) -> int:
        """A value's size once serialised. A part that occurs twice counts twice, though it is in memory once."""
        limits, level, count, text = self.limits, [value], 1, 0
        for depth in range(limits.value_depth + 1):
            below: list[Value] = []
            for item in level:
                if type(item) is Secret:
                    item = item.value
                if isinstance(item, str):
                    text += len(item)
                elif isinstance(item, (dict, list)):
                    if (count := count + len(item)) > limits.value_items:
                        raise self._refuse("value_items", f"This holds more than {limits.value_items} values")
                    if isinstance(item, dict):
                        text += sum(map(len, filter(str.__instancecheck__, item)))
                        item = item.values()
                    kinds = set(map(type, item)) if len(item) >= _MANY and depth < limits.value_depth else None
                    if kinds == {str}:
                        text += sum(map(len, item))
                    elif not (kinds and kinds <= _WITHOUT_TEXT):
                        below.extend(item)
            if text > limits.text_bytes:
                raise self._refuse("text_bytes", f"This holds more than {limits.text_bytes} bytes of text")
            if not (level := below):
                effort.note(size=(size := text + count * _BYTES_PER_VALUE))
                return size
        raise self._refuse("value_depth", f"Values are nested more than {limits.value_depth} deep")


def too_many_resources(most: int) -> Invalid:
    return past_limit("resources", f"Maximum resources per stack exceeded: there are more than {most}")
