"""Random template expressions of a wanted kind, built from the functions that a template's version has."""

from dataclasses import dataclass, field
from random import Random

from calor.template.versions import Version

KINDS = ("string", "number", "boolean", "list", "map")
WORDS = ("ash", "birch", "cedar", "elm", "Oak", "a b", "x,y", "7", "", "é", "true")
KEYS = ("a", "b", "c")
# Values that a function may not expect, for the requests that are meant to be wrong.
ODD = (None, 0, 3, 1.5, True, "", "ash", [], ["a"], [1], [["a"]], {}, {"a": "b"}, {"a": None})


@dataclass
class Source:
    """Something that an expression can read, such as a parameter or an attribute."""

    expression: object
    kind: str
    is_opaque: bool = False  # It holds an id or a random text, so two runs give different values.


@dataclass
class Scope:
    chance: Random
    version: Version
    files: dict
    sources: list = field(default_factory=list)
    conditions: list = field(default_factory=list)
    is_nested: bool = False

    def pick(self, *choices):
        return self.chance.choice(choices)

    def maybe(self, odds):
        return self.chance.random() < odds

    def some(self, choices, least=0, most=3):
        return self.chance.sample(list(choices), min(self.chance.randint(least, most), len(choices)))

    def literal(self, kind):
        if kind == "string":
            return self.pick(*WORDS)
        if kind == "number":
            return self.pick(0, 1, 2, 5, -3, 2.5)
        if kind == "boolean":
            return self.maybe(0.5)
        if kind == "list":
            return [self.pick(*WORDS) for _ in range(self.pick(0, 1, 2, 2, 3))]
        return {key: self.literal(self.pick("string", "string", "number", "list")) for key in self.some(KEYS)}

    def draw(self, kind, depth=2, opaque=False):
        """An expression. Opaque values go only where they stay whole, so that the comparison can recognise them."""
        sources = [each for each in self.sources if each.kind == kind and (opaque or not each.is_opaque)]
        roll = self.chance.random()
        if sources and roll < 0.4:
            return self.pick(*sources).expression
        if depth <= 0 or roll > 0.8:
            return self.literal(kind)
        if kind == "list" and self.maybe(0.2):
            return [self.draw("string", depth - 1, opaque) for _ in range(self.pick(1, 2))]
        if kind == "map" and self.maybe(0.3):
            return {key: self.draw(self.pick(*KINDS), depth - 1, opaque) for key in self.some(KEYS, 1)}
        return self.call(kind, depth)

    def call(self, kind, depth=2):
        names = [name for name, (gives, _) in BUILDERS.items() if gives in (kind, "any") and self.has(name)]
        if not names:
            return self.literal(kind)
        name = self.pick(*names)
        return {name: BUILDERS[name][1](self, lambda wanted: self.draw(wanted, depth - 1), kind)}

    def has(self, name):
        return name in self.version.functions and (self.is_nested or "facade" not in name.lower())

    def condition(self, depth=2):
        """A condition, which can read only parameters."""
        parameters = [each for each in self.sources if "get_param" in each.expression]
        if self.conditions and self.maybe(0.25):
            return self.pick(*self.conditions)
        if depth and self.maybe(0.35):
            name = self.pick("not", "and", "or")
            return {name: self.condition(depth - 1) if name == "not" else [self.condition(depth - 1) for _ in "ab"]}
        if not parameters:
            return self.maybe(0.5)
        source = self.pick(*parameters)
        if source.kind == "boolean":
            return source.expression
        if source.kind == "list" and "contains" in self.version.condition_functions:
            return {"contains": [self.pick(*WORDS), source.expression]}
        equals = {"equals": [source.expression, self.literal(source.kind)]}
        return self.pick(equals, {"not": equals})


def _replacing(scope, draw, _):
    values = {"$a": draw("string"), "$ab": draw(scope.pick("string", "number", "boolean"))}
    if scope.version.since("2015-10-15") and scope.maybe(0.4):
        values["$ab"] = draw(scope.pick("list", "map"))
    return {"template": scope.pick("$a $ab", "$ab=$a;$a", "<$a$ab>"), "params": values}


def _replacing_filled(scope, draw, _):
    return {"template": "$a/$b", "params": {"$a": scope.pick("ash", 0, False, ["a"]), "$b": draw("number")}}


def _joining(scope, draw, _):
    more = [draw("list")] if scope.version.since("2015-10-15") and scope.maybe(0.3) else []
    return [scope.pick(",", "", " - "), draw("list"), *more]


def _repeating(scope, draw, _):
    if scope.version.since("2017-09-01") and scope.maybe(0.3):
        return {"for_each": {"%a": ["p", "q"], "%b": [draw("string"), "r"]}, "template": "%a%b", "permutations": False}
    over = draw("map" if scope.version.since("2016-10-14") and scope.maybe(0.2) else "list")
    return {"for_each": {"%a": over} | ({"%b": ["p", "q"]} if scope.maybe(0.3) else {}), "template": "%a.%b"}


def _querying(scope, draw, kind):
    expression, given = {
        "string": ("$.data.toUpper()", "string"),
        "number": scope.pick(("$.data.len()", "list"), ("$.data * 2", "number")),
        "boolean": scope.pick(("$.data > 1", "number"), ("$.data.containsKey(a)", "map")),
        "list": scope.pick(("$.data.where($ != ash)", "list"), ("$.data.keys().orderBy($)", "map")),
        "map": ("dict($.data.select([$, 1]))", "list"),
    }[kind]
    return {"expression": expression, "data": draw(given)}


def _url(scope, draw, _):
    parts = {
        "scheme": "https",
        "host": scope.pick("example.test", "fd00::1"),
        "port": scope.pick(80, "8443"),
        "username": draw("string"),
        "password": "p@ss",
        "path": draw("string"),
        "query": {"q": draw("string")},
        "fragment": draw("string"),
    }
    return {key: parts[key] for key in scope.some(parts, 2, 5)}


def _file(scope, *_):
    name = scope.pick("one.txt", "two.txt")
    scope.files.setdefault(name, f"text of {name}\n")
    return name


def _choosing(scope, draw, kind):
    return [scope.condition(1), draw(kind), draw(kind)]


# By function: the kind of value that it gives, and how to draw its arguments. The functions that read parameters and
# resources are not here, since they are the sources.
BUILDERS = {
    "list_join": ("string", _joining),
    "str_replace": ("string", _replacing),
    "str_replace_strict": ("string", _replacing),
    "str_replace_vstrict": ("string", _replacing_filled),
    "digest": ("string", lambda scope, draw, _: [scope.pick("md5", "sha1", "sha256"), draw("string")]),
    "make_url": ("string", _url),
    "get_file": ("string", _file),
    "str_split": ("list", lambda scope, draw, _: [scope.pick(",", " ", "a"), draw("string")]),
    "repeat": ("list", _repeating),
    "filter": ("list", lambda scope, draw, _: [draw("list"), draw("list")]),
    "list_concat": ("list", lambda scope, draw, _: [draw("list"), scope.pick(draw("list"), None)]),
    "list_concat_unique": ("list", lambda scope, draw, _: [draw("list"), draw("list")]),
    "map_merge": ("map", lambda scope, draw, _: [draw("map"), draw("map")]),
    "map_replace": ("map", lambda scope, draw, _: [draw("map"), {"keys": {"a": "z"}, "values": {"ash": "elm"}}]),
    "resource_facade": ("map", lambda *_: "metadata"),
    "contains": ("boolean", lambda scope, draw, _: [draw("string"), draw("list")]),
    "if": ("any", _choosing),
    "yaql": ("any", _querying),
    "Fn::Base64": ("string", lambda scope, draw, _: draw("string")),
    "Fn::Join": ("string", _joining),
    "Fn::Replace": ("string", lambda scope, draw, _: [{"$a": draw("string")}, "<$a>"]),
    "Fn::Select": ("string", lambda scope, draw, _: [scope.pick(0, "1", 5), draw("list")]),
    "Fn::Split": ("list", lambda scope, draw, _: [",", draw("string")]),
    "Fn::GetAZs": ("list", lambda *_: ""),
    "Fn::MemberListToMap": ("map", lambda *_: ["Name", "Value", [".member.0.Name=a", ".member.0.Value=b"]]),
    "Fn::ResourceFacade": ("map", lambda *_: "Metadata"),
}


def spoil(scope, value):
    """A copy of a call's arguments, in which one part has become a value of any kind."""
    if isinstance(value, list) and value and scope.maybe(0.85):
        index = scope.chance.randrange(len(value))
        return [*value[:index], spoil(scope, value[index]), *value[index + 1 :]]
    if isinstance(value, dict) and value and scope.maybe(0.85):
        key = scope.pick(*value)
        return value | {key: spoil(scope, value[key])}
    return scope.pick(*ODD)
