"""Types that only hold a value."""

import string
from collections.abc import Collection, Iterable
from typing import TypedDict

from calor.template.constraints import AllowedValues, Range
from calor.template.diagnostics import NOWHERE, Invalid, Problems
from calor.template.values import Json, is_known
from calor.types.contract import Failure, Instance, ResourceType, Wait
from calor.types.importer import ById, Existing
from calor.types.notes import data_as
from calor.types.properties import conform
from calor.types.schema import IN_PLACE, SHOW, Attr, Effect, Harm, Kind, Prop

_KINDS: dict[str, Kind] = {
    "string": "string",
    "number": "number",
    "comma_delimited_list": "list",
    "json": "map",
    "boolean": "boolean",
}


class _Notes(TypedDict, total=False):
    value: str  # a RandomString's generated text


_notes = data_as(_Notes)


class ValueResource(ResourceType):
    """A value that is computed once and read in several places."""

    name = "OS::Heat::Value"
    loss = Harm.NONE
    properties = {
        "value": Prop("any", "The value.", required=True, change=IN_PLACE),
        "type": Prop("string", "The type to hold it to.", change=IN_PLACE, constraints=[AllowedValues(list(_KINDS))]),
    }
    attributes = {"value": Attr("any", "The value."), "show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        if not isinstance(kind := props.get("type"), str):
            return ()
        conform({"value": props.get("value")}, {"value": Prop(_KINDS[kind])}, NOWHERE, found := Problems())
        return [Invalid("wrong-type", f"The value is not of type {kind}", "value") for _ in found]

    def predict(self, props: Json) -> Json:
        return {"value": props.get("value")}  # As in Heat, `type` checks the value and does not convert it.


class NoneResource(ResourceType):
    """A placeholder that disables a resource: it accepts any property, and every attribute is null."""

    name = "OS::Heat::None"
    loss = Harm.NONE
    schemaless = True
    attributes = {"show": SHOW}

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = obj.runtime.new_id()
        return None


_CLASSES = {
    "lettersdigits": string.ascii_letters + string.digits,
    "letters": string.ascii_letters,
    "lowercase": string.ascii_lowercase,
    "uppercase": string.ascii_uppercase,
    "digits": string.digits,
    "hexdigits": string.digits + "ABCDEF",
    "octdigits": string.octdigits,
}
_CLASS_NAMES = [AllowedValues(list(_CLASSES))]
_AT_LEAST = Prop("integer", "How many characters come from it at least.", default=1, constraints=[Range(1, 512)])


async def _keep_value(existing: "Existing[RandomString]") -> None:
    if not (value := existing.facts.get("value")):
        raise Failure("Heat did not show its value")
    _notes(existing.obj)["value"] = value


class RandomString(ResourceType):
    """A random text, such as a password. It stays the same until a property changes."""

    name = "OS::Heat::RandomString"
    loss = Harm.DATA_LOSS  # The old text cannot be recovered, and it may be the only key to something.
    holds = "the generated text"
    referenced_by = "value"
    properties = {
        "length": Prop("integer", "How many characters it has.", default=32, constraints=[Range(1, 512)]),
        "sequence": Prop("string", "One named class of characters.", status="HIDDEN", constraints=_CLASS_NAMES),
        "character_classes": Prop(
            "list",
            "Named classes to draw characters from.",
            default=[{"class": "lettersdigits", "min": 1}],
            unordered=True,
            items=Prop(
                "map",
                keys={
                    "class": Prop("string", "The class's name.", default="lettersdigits", constraints=_CLASS_NAMES),
                    "min": _AT_LEAST,
                },
            ),
        ),
        "character_sequences": Prop(
            "list",
            "Further characters to draw from.",
            unordered=True,
            items=Prop("map", keys={"sequence": Prop("string", "The characters.", required=True), "min": _AT_LEAST}),
        ),
        "salt": Prop("string", "Has no effect on the text, but changing it makes a new one."),
    }
    attributes = {"value": Attr("string", "The text.", secret=True), "show": SHOW}
    importer = ById(
        _keep_value, lambda resource: resource.attributes("value"), secret_facts=["value"], takes_value=True
    )

    def _pools(self, props: Json) -> list[tuple[str, int]]:
        classes = props["character_classes"]
        if "sequence" in props:
            stated = [] if classes == self.properties["character_classes"].default else classes
            classes = [*stated, {"class": props["sequence"], "min": 1}]
        pools = [(_CLASSES[each["class"]], each["min"]) for each in classes]
        return pools + [(each["sequence"], each["min"]) for each in props.get("character_sequences", ())]

    def problems(self, props: Json) -> Iterable[Invalid]:
        if not is_known(props):
            return
        pools = self._pools(props)
        if not pools or not all(characters for characters, _ in pools):
            yield Invalid("bad-value", "There are no characters to draw from")
        if sum(least for _, least in pools) > props["length"]:
            yield Invalid("bad-value", "Length property cannot be smaller than combined character minimums", "length")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        is_equivalent = (
            name in ("sequence", "character_classes") and is_known(new) and self._pools(old) == self._pools(new)
        )
        return None if is_equivalent else super().effect(name, old, new)

    async def create(self, obj: Instance) -> Wait | None:
        pools, chance = self._pools(obj.props), obj.runtime.chance
        drawn = [chance.choice(characters) for characters, least in pools for _ in range(least)]
        everything = sorted({character for characters, _ in pools for character in characters})
        drawn += [chance.choice(everything) for _ in range(obj.props["length"] - len(drawn))]
        chance.shuffle(drawn)
        _notes(obj).setdefault("value", "".join(drawn))
        return await super().create(obj)

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return {"value": _notes(obj).get("value")}
