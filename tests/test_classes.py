"""calor's `dataclass` gives classes that behave as the standard one's do."""

import copy
import dataclasses
import inspect
import itertools
import pickle

import msgspec
import pytest

from calor import classes
from calor.plugin import Collection, Wait

FLAGS = ("frozen", "slots", "kw_only", "eq", "repr")
OPTIONS = [dict(zip(FLAGS, values, strict=True)) for values in itertools.product((False, True), repeat=len(FLAGS))]


def defined(decorator, options):
    @decorator(**options)
    class Base:
        name: str
        size: int = 1
        note: str = dataclasses.field(default="n", init=False, repr=False, compare=False)

    @decorator(**options)
    class Derived(Base):
        tags: tuple = dataclasses.field(default_factory=tuple)

        def __post_init__(self):
            object.__setattr__(self, "size", self.size * 2)

    return Base, Derived


def outcome(action):
    try:
        return action()
    except Exception as error:
        return type(error)


def behaviour(cls):
    one, same, other = cls(name="a"), cls(name="a"), cls(name="b", size=2)
    actions = [
        lambda: str(inspect.signature(cls)),
        lambda: repr(one).partition(" at 0x")[0],
        lambda: (one == same, one == other, one == "a"),
        lambda: len({one, same, other}),
        lambda: dataclasses.asdict(cls("c", 3)),
        lambda: dataclasses.asdict(dataclasses.replace(one, size=5)),
        lambda: dataclasses.asdict(copy.deepcopy(other)),
        lambda: dataclasses.asdict(msgspec.json.decode(msgspec.json.encode(other), type=cls)),
        lambda: setattr(one, "size", 9),
        lambda: delattr(same, "size"),
        lambda: hasattr(one, "__dict__"),
        cls,
    ]
    return list(map(outcome, actions))


@pytest.mark.parametrize("options", OPTIONS)
def test_a_class_behaves_as_a_standard_one(options):
    ours, standard = defined(classes.dataclass, options), defined(dataclasses.dataclass, options)

    assert list(map(behaviour, ours)) == list(map(behaviour, standard))


def test_a_plugin_can_extend_a_frozen_class_with_or_without_the_standard_decorator():
    @dataclasses.dataclass(frozen=True)
    class Paged(Collection):
        page: int = 10

    class Counted(Collection):
        pass

    counted = Counted("network", "/ports", "port", "ports")
    counted.reads = 1

    assert dataclasses.replace(Paged("network", "/ports", "port", "ports"), page=5).page == 5
    assert counted.reads == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        counted.path = "/other"


def test_a_frozen_value_with_slots_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(Wait("busy"))) == Wait("busy")
