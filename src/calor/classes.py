"""A `dataclass` decorator whose classes are quick to define.

The standard one compiles up to six methods for each class, which was a third of a small command's time. This one has
it make the fields at once, and each method when that is first used. The result is an ordinary dataclass.
"""

import dataclasses
from functools import partial
from typing import TYPE_CHECKING, Any

__all__ = ["dataclass"]

_NO_METHODS = {"init": False, "repr": False, "eq": False}
# The option that makes the standard decorator write each method.
_OPTIONS = {"__init__": "init", "__repr__": "repr", "__eq__": "eq", "__hash__": "unsafe_hash"}


class _Method:
    """Stands for a method until its first use, and then puts the real one in its place."""

    def __init__(self, owner: type, name: str, options: dict[str, bool]) -> None:
        self._owner, self._name, self._options = owner, name, options

    def __get__(self, instance: object, kind: type | None = None) -> Any:
        # A subclass that adds nothing has the same fields, and so gets the very method that the class would have.
        owner, name = self._owner, self._name
        same = {"__doc__": owner.__doc__, "__module__": owner.__module__, "__qualname__": owner.__qualname__}
        decorate = dataclasses.dataclass(**_NO_METHODS | self._options | {_OPTIONS[name]: True})
        method = vars(decorate(type(owner.__name__, (owner,), same)))[name]
        setattr(owner, name, method)
        return method.__get__(instance, kind)


@dataclasses.dataclass(frozen=True, **_NO_METHODS)
class _Frozen:
    """Lends its options to frozen classes. The standard decorator reads them when a plug-in defines a subclass."""


def _freeze(cls: Any) -> None:
    def changing(method: str) -> Any:
        def change(self: Any, name: str, *value: object) -> None:
            if type(self) is cls or name in cls.__dataclass_fields__:
                raise dataclasses.FrozenInstanceError(f"cannot change field {name!r}")
            getattr(super(cls, self), method)(name, *value)

        return change

    cls.__setattr__, cls.__delattr__ = changing("__setattr__"), changing("__delattr__")
    cls.__dataclass_params__ = vars(_Frozen)["__dataclass_params__"]
    if "__slots__" in vars(cls):
        cls.__setstate__ = _restore


def _restore(self: object, state: Any) -> None:
    """`copy` and `pickle` would fill the slots by assignment, which a frozen class refuses."""
    for part in state if isinstance(state, tuple) else [state]:
        for name, value in (part or {}).items():
            object.__setattr__(self, name, value)


def _dataclass(
    cls: Any, frozen: bool = False, slots: bool = False, kw_only: bool = False, eq: bool = True, repr: bool = True
) -> Any:
    cls.__doc__ = cls.__doc__ or cls.__name__  # Or the standard decorator would write one, which is slow too.
    is_derived = dataclasses.is_dataclass(cls)  # It must then be frozen from the start, as its base is.
    cls = dataclasses.dataclass(**_NO_METHODS, frozen=frozen and is_derived, slots=slots, kw_only=kw_only)(cls)
    if frozen and not is_derived:
        _freeze(cls)
    for name, is_wanted in (("__init__", True), ("__repr__", repr), ("__eq__", eq), ("__hash__", eq)):
        if is_wanted and vars(cls).get(name) is None:
            is_unhashable = name == "__hash__" and not frozen
            setattr(cls, name, None if is_unhashable else _Method(cls, name, {"frozen": frozen, "slots": slots}))
    return cls


if TYPE_CHECKING:
    from dataclasses import dataclass
else:

    def dataclass(cls=None, /, **options):
        return partial(_dataclass, **options) if cls is None else _dataclass(cls, **options)
