"""Generating random stacks, and edits of them, from the schemas of the types that the sandbox supports."""

import copy
import itertools
import operator
from functools import cache
from pathlib import Path

from calor.resources.catalog import installed
from calor.template.constraints import AllowedValues, Length, Range
from calor.template.diagnostics import NOWHERE, Problems
from calor.template.values import Unknown
from calor.types.properties import conform
from calor.types.schema import Harm
from tests.simulation.project import hints
from tests.simulation.project.design import FILE, GROUPS, NESTED, Design, Impossible, Part, Ref, map_refs

SERVICES = (None, "compute", "network", "block-storage", "load-balancer", "alarming", "image", "identity")
PROTECT, MOVED_FROM = "calor:protect", "calor:moved_from"
SABOTEUR = "fails"  # the name of the resource that makes an operation fail
# The properties that `Design.render` fills in from the parts inside a nested stack or a group.
_HOLDING = ("template", "parameters", "TemplateURL", "Parameters", "resources", "resource", "resource_def")
_WORDS = ("ash", "elm", "oak")
_MOST_PARTS = 11


@cache
def drawn_types(is_admin):
    drawn = [
        name
        for name, found in installed().items()
        if found.service in SERVICES and not name.startswith(tuple(hints.LEFT_OUT))
        if is_admin or name not in hints.FOR_ADMINS
    ]
    # A seed's story depends on this order, which must not change when a type moves to another file. New types go last.
    known = Path(__file__).with_name("type_order.txt").read_text().split()
    return sorted(drawn, key=lambda name: (known.index(name) if name in known else len(known), name))


@cache
def _providers(kind, is_admin):
    return hints.PROVIDERS.get(kind) or [
        name for name in drawn_types(is_admin) if (by := installed()[name].lookup) and by.kind == kind
    ]


def _hint(table, type, name):
    return table.get(f"{type.rpartition('::')[2]}.{name}", table.get(name))


def _schema(type):
    stated = installed()[type].properties.items() if type != FILE else ()
    return {name: prop for name, prop in stated if prop.status == "SUPPORTED" and prop.implemented}


def _is_valid(type, props):
    """Check properties with the type's own validation, so that `hints` need not repeat its rules."""
    if type in NESTED + GROUPS:
        return True
    problems, found = Problems(), installed()[type]
    values = conform(map_refs(props, lambda ref: f"id{ref.number}"), found.properties, NOWHERE, problems)
    unknown = conform(map_refs(props, lambda _: Unknown("an id")), found.properties, NOWHERE, Problems())
    return found.schemaless or not (problems.error_count or any(found.problems(values)) or any(found.problems(unknown)))


class DesignGenerator:
    """Generates random designs. `others(kind)` returns the ids of the objects of a kind that other stacks hold."""

    def __init__(self, chance, is_admin, has_server, favourites, leaning):
        self._values, self._odds = hints.VALUES | leaning.values, hints.ODDS | leaning.odds
        self._favourites = favourites
        self.chance, self.is_admin, self._numbers = chance, is_admin, itertools.count(1)
        types = list(dict.fromkeys([FILE, *drawn_types(is_admin), *leaning.types]))
        # Without a server nothing receives signals, so the types that need them are left out.
        self._types = [name for name in types if has_server or not self._needs_server(name)]
        self.design, self.others, self._home = Design(), lambda kind: [], None

    @staticmethod
    def _needs_server(name):
        return name.endswith("ScalingPolicy") or name.startswith(("AWS::IAM", "AWS::ElasticLoad"))

    def fresh(self, others):
        design, first = Design(), self.chance.choice(self._favourites or self._types)
        design = self._attempt(design, others, lambda: self._add(first, None))
        for _ in range(self.chance.choice([0, 1, 1, 2])):
            design = self._attempt(design, others, self._add_any)
        for _ in range(self.chance.choice([0, 1, 1, 2])):
            design = self._attempt(design, others, self._guard)
        return design

    def edited(self, design, others):
        edits = {self._change: 9, self._add_any: 3, self._remove: 4, self._guard: 3, self._lift: 1.5, self._rename: 1}
        edits |= {self._move: 1.5}
        design = self.sound(design)
        for edit in self.chance.choices(list(edits), edits.values(), k=self.chance.choice([1, 1, 2, 3])):
            design = self._attempt(design, others, edit)
        return design

    def sound(self, design):
        """A copy of a design without the resource that fails on purpose."""
        return Design({number: copy.deepcopy(part) for number, part in design.parts.items() if part.name != SABOTEUR})

    def doomed(self, design):
        """A copy of a design with a resource that fails, at once or after some others."""
        design, chance = self.sound(design), self.chance
        after = [Ref(part.number) for part in design.inside(None) if chance.random() < 0.75]
        props = {"fail": True, "wait_secs": chance.choice([0, 0.3, 1])}
        part = Part(next(self._numbers), SABOTEUR, "OS::Heat::TestResource", None, props, after=after)
        design.parts[part.number] = part
        return design

    def with_part(self, design, type, props):
        """Add a part to a copy of a design. Returns the copy and the part's name."""
        self.design = self.sound(design)
        part = self._new_part(type, None)
        part.props = props
        return self.design, part.name

    def _attempt(self, design, others, edit):
        """Apply a random edit to a copy of a design, trying again if no template can express the result."""
        self.others = others
        for _ in range(6):
            self.design = copy.deepcopy(design)
            try:
                edit()
                self.design.render("")
            except Impossible:
                continue
            if len(self.design.parts) <= max(_MOST_PARTS, len(design.parts)):
                return self.design
        return design

    def _some(self, parts):
        """Pick a random part, favouring those that hold data."""
        if not parts:
            raise Impossible
        weights = [4 if part.type == FILE or installed()[part.type].loss is Harm.DATA_LOSS else 2 for part in parts]
        favours = [3 if part.type in self._favourites or self.design.is_in_group(part.home) else 1 for part in parts]
        return self.chance.choices(parts, map(operator.mul, weights, favours))[0]

    def _weighted(self, types, weights=hints.WEIGHTS):
        return self.chance.choices(types, [weights.get(name, 1) for name in types])[0]

    def _add_any(self):
        nested = [part.number for part in self.design.parts.values() if part.type in NESTED]
        self._add(self._weighted(self._types), self.chance.choice([None, None, *nested]))

    def _new_part(self, type, home):
        number = next(self._numbers)
        word = "nested" if type == FILE else type.rpartition("::")[2].lower()
        part = self.design.parts[number] = Part(number, f"{word}{number}", type, home)
        return part

    def _add(self, type, home, given=None):
        if len(self.design.parts) > 2 * _MOST_PARTS or (type in NESTED + GROUPS and len(self.design.homes(home)) > 2):
            raise Impossible
        props, chance = self._properties(type, home, given or {}), self.chance
        part = self._new_part(type, home)
        part.props = props
        if type in GROUPS:
            part.is_inline = type != "OS::Heat::ResourceChain" and chance.random() < 0.75
            self._add(self._weighted(list(hints.MEMBERS), hints.MEMBERS), part.number)
        for _ in range(chance.choice([1, 2]) if type in NESTED else 0):
            self._add(self._weighted(self._types), part.number)
        if type == "OS::Heat::ResourceGroup" and chance.random() < 0.5:
            part.keys["update_policy"] = {"rolling_update": {"min_in_service": chance.choice([0, 3]), "pause_time": 1}}
        for companion, name in hints.COMPANIONS.get(type, ()):
            if companion in self._types:
                self._add(companion, home, {name: Ref(part.number)})
        return part

    def _properties(self, type, home, given):
        for _ in range(8):
            before, props = dict(self.design.parts), dict(given)
            for name, prop in _schema(type).items():
                odds = 1 if prop.required else _hint(self._odds, type, name)
                if name not in (*given, *_HOLDING) and self.chance.random() < (1 / 6 if odds is None else odds):
                    props[name] = self._value(type, name, prop, home)
            props = {name: value for name, value in props.items() if value is not None}
            if _is_valid(type, props):
                return props
            self.design.parts = before
        raise Impossible

    def _value(self, type, name, prop, home):
        """A random value for a property; None if neither its schema nor a hint says what is valid."""
        outer, self._home = self._home, home
        try:
            return (
                self._hinted(hint) if (hint := _hint(self._values, type, name)) else self._by_schema(type, name, prop)
            )
        finally:
            self._home = outer

    def _hinted(self, hint):
        if isinstance(hint, hints.Use):
            return self.reference(hint.kind)
        return hint(self) if callable(hint) else copy.deepcopy(self.chance.choice(hint))

    def _by_schema(self, type, name, prop):
        chance = self.chance
        if prop.names_kind:
            found = self.reference(prop.names_kind)
            return [found] if found and prop.kind == "list" else found
        for rule in prop.constraints:
            if isinstance(rule, AllowedValues):
                return [chance.choice(rule.allowed)] if prop.kind == "list" else chance.choice(rule.allowed)
            if isinstance(rule, Range) and not isinstance(rule, Length):
                return max(rule.min or 0, 1) + chance.randrange(2)
        if prop.keys:
            wanted = {key: each for key, each in prop.keys.items() if each.required}
            return {key: self._value(type, key, each, self._home) for key, each in wanted.items()} or None
        if prop.kind == "list" and (prop.required or name == "tags" or (prop.items and prop.items.keys)):
            item = self._by_schema(type, name, prop.items) if prop.items and prop.items.keys else chance.choice(_WORDS)
            return item and [item]
        if prop.kind == "boolean":
            return chance.random() < 0.5
        if prop.required or name in ("name", "description", "Key", "Value"):
            return chance.randrange(1, 4) if prop.kind in ("integer", "number") else chance.choice(_WORDS)
        return None

    def reference(self, kind, may_add=True):
        """A random reference: to an existing or new part, one of the cloud's initial objects, or another stack's
        object.
        """
        design, chance, home = self.design, self.chance, self._home
        types, is_exclusive = _providers(kind, self.is_admin), kind in hints.EXCLUSIVE
        is_copied = design.is_in_group(home)
        homes = [home] if is_exclusive and is_copied else design.homes(home)
        own = [Ref(part.number) for part in design.parts.values() if part.type in types and part.home in homes]
        own = [ref for ref in own if not (is_exclusive and design.users(design.parts[ref.number]))]
        foreign = self.others(hints.LISTED_AS[kind]) if kind in hints.LISTED_AS and not is_copied else []
        new = types if may_add else []
        ways = [(own, 6), (hints.STOCK.get(kind), 9 if is_copied else 3), (foreign, 4), (new, 2)]
        if not (ways := [way for way in ways if way[0]]):
            return None
        [(choices, _)] = chance.choices(ways, [weight for _, weight in ways])
        if choices is not new:
            return chance.choice(choices)
        return Ref(self._add(self._weighted(types), home if is_exclusive or not is_copied else None).number)

    def is_bootable(self, volume):
        return isinstance(volume, Ref) and "image" in self.design.parts[volume.number].props

    def _change(self):
        """Change one property, favouring the changes that the schema says are harmful."""
        part = self._some([each for each in self.design.parts.values() if each.type != FILE])
        schema = {
            name: prop
            for name, prop in _schema(part.type).items()
            if name not in _HOLDING and _hint(self._odds, part.type, name) != 0
        }
        for _ in range(8 if schema else 0):
            harmful = [1 + 2 * bool(prop.change.replaces or prop.change.harm) for prop in schema.values()]
            weights = [weight * (3 if name in part.props else 1) for name, weight in zip(schema, harmful, strict=True)]
            [name], before = self.chance.choices(list(schema), weights), dict(self.design.parts)
            props = part.props | {name: self._value(part.type, name, schema[name], part.home)}
            if name in part.props and _hint(self._odds, part.type, name) != 1 and self.chance.random() < 0.25:
                props[name] = None
            props = {name: value for name, value in props.items() if value is not None}
            if props != part.props and not self._lacks_what_it_needs(part.type, props) and _is_valid(part.type, props):
                part.props = props
                return
            self.design.parts = before
        raise Impossible

    @staticmethod
    def _lacks_what_it_needs(type, props):
        return any(prop.required and name not in (*props, *_HOLDING) for name, prop in _schema(type).items())

    def _remove(self):
        self.design.remove(self._some(list(self.design.parts.values())))

    def _guard(self):
        parts = [each for each in self.design.parts.values() if each.type in NESTED + GROUPS or self._is_real(each)]
        part = self._some(parts)
        takes_snapshot = part.type != FILE and installed()[part.type].takes_snapshot_policy
        choice = self.chance.choice(["Retain", "Retain", PROTECT, *["Snapshot"] * (2 * takes_snapshot)])
        if choice == PROTECT:
            part.metadata[PROTECT] = True
        else:
            part.keys["deletion_policy"] = choice

    @staticmethod
    def _is_real(part):
        return bool(installed()[part.type].service)

    def _lift(self):
        parts = self.design.parts.values()
        part = self._some([each for each in parts if PROTECT in each.metadata or "deletion_policy" in each.keys])
        part.metadata.pop(PROTECT, None)
        part.keys.pop("deletion_policy", None)

    def _rename(self):
        """Rename a part without `moved_from`, which creates a new object and deletes the old one."""
        part = self._some(list(self.design.parts.values()))
        part.name += "r"
        part.metadata.pop(MOVED_FROM, None)

    def moved(self, design, others):
        return self._attempt(self.sound(design), others, self._move)

    def _move(self):
        design = self.design
        part = self._some([each for each in design.parts.values() if not design.is_in_group(each.home)])
        part.metadata[MOVED_FROM] = f"/{design.address(part)}"
        homes = [each.number for each in design.inside(None) if each.type == FILE and each is not part]
        if part.type not in NESTED + GROUPS and self.chance.random() < 0.6:
            part.home = self.chance.choice([None, *homes] if homes else [self._new_part(FILE, None).number])
        part.name += "m"
