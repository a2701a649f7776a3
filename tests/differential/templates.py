"""A random template, and the edits that updates make to it."""

import json

from calor.template.versions import HOT, VERSIONS
from tests.differential import resources as types
from tests.differential.expressions import KEYS, KINDS, Scope, Source
from tests.differential.resources import PARAMETER_KINDS, Part, attribute_paths, draw_properties, sources

NESTED = "a nested template"
PLAIN = {types.VALUE: 10, types.TEST: 10, types.RANDOM: 5, types.NONE: 2}
CHEAP = PLAIN | {types.CONFIG: 2, "OS::Heat::StructuredConfig": 1, "OS::Heat::CloudConfig": 1, types.DELAY: 1}
NESTING = {NESTED: 7, types.GROUP: 6, types.CHAIN: 2, types.SCALING: 1, types.POLICY: 2}
GUESTS = {types.WAIT: 1.5, types.DEPLOYMENT: 0.7}
NEUTRON = {types.NET: 1.5, types.SUBNET: 1, types.PORT: 1, types.FIREWALL: 1, types.RULE: 0.7, types.ROUTER: 0.5}
CLOUD = NEUTRON | {types.INTERFACE: 0.3, types.VOLUME: 0.7, types.SERVER_GROUP: 0.5, types.SERVER: 0.3}
# Old versions are rarer, since they lack most functions.
_VERSIONS = [name for key, name in VERSIONS if key == HOT] + ["2021-04-16", "2018-08-31"] * 8


class Draft:
    def __init__(self, chance, files, is_nested=False):
        self.chance, self.files, self.is_nested = chance, files, is_nested
        version = chance.choice(_VERSIONS)
        self.version = VERSIONS[HOT, version]
        self.template = {HOT: version, "parameters": {}, "resources": {}, "outputs": {}}
        self.parts, self.children, self.conditional, self.plain_outputs, self.count = [], [], {}, {}, 0
        for _ in range(chance.randint(1, 2 if is_nested else 4)):
            self.add_parameter()
        if self.version.condition_functions and chance.random() < 0.6:
            conditions = self.template["conditions"] = {}
            for name in ("first", "second")[: chance.randint(1, 2)]:
                drawn = self.scope().condition()
                # Another condition's name is not a definition by itself.
                conditions[name] = {"not": drawn} if isinstance(drawn, str) else drawn
        for _ in range(chance.randint(1, 2 if is_nested else 3)):
            self.add_resource()
        for _ in range(1 if is_nested else 3):
            self.add_output()

    def _new_name(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def scope(self, before=None):
        """What an expression can read, in the resource `before` or else in an output."""
        found = []
        for name, declared in self.template["parameters"].items():
            found.append(Source({"get_param": name}, PARAMETER_KINDS[declared["type"]]))
        for part in self.parts[: self.parts.index(before) if before else None]:
            if part.name not in self.conditional:
                found += sources(part, self.version)
        conditions = list(self.template.get("conditions", ()))
        return Scope(self.chance, self.version, self.files, found, conditions, self.is_nested)

    def add_parameter(self):
        scope = self.scope()
        type = scope.pick(*PARAMETER_KINDS, "string")
        declared = {"type": type}
        if self.count or self.parts or scope.maybe(0.6):
            declared["default"] = self.parameter_value(declared)
        if scope.maybe(0.1):
            declared["hidden"] = True
        if type in ("string", "number") and scope.maybe(0.2):
            declared["constraints"] = [{"length": {"max": 500}} if type == "string" else {"range": {"min": -50}}]
        # The name has the type, since `parameter_defaults` reaches the parameters of that name in every template.
        self.template["parameters"][self._new_name(f"{PARAMETER_KINDS[type]}_")] = declared

    def parameter_value(self, declared):
        """A value, written as its own kind or as text."""
        scope = self.scope()
        value = scope.literal(PARAMETER_KINDS[declared["type"]])
        if isinstance(value, str) or scope.maybe(0.7):
            return value
        return ",".join(value) if isinstance(value, list) else json.dumps(value)

    def _choose(self, weights):
        return self.chance.choices(list(weights), list(weights.values()))[0]

    def _part(self, type):
        scope = self.scope()
        stem = "child" if type == NESTED else type.split("::")[-1].lower()
        part = Part(self._new_name(stem), type)
        if type == NESTED:
            part.child, part.type = Draft(self.chance, self.files, True), f"child{len(self.files)}.yaml"
            self.files[part.type] = part.child.template
            self.children.append(part.child)
        elif type in (types.GROUP, types.CHAIN, types.SCALING):
            weights = {types.VALUE: 3, types.TEST: 4, types.RANDOM: 2, NESTED: 0 if self.is_nested else 1.5}
            part.member = self._part(self._choose(weights))
        elif type in (types.VALUE, types.TEST):
            part.kind, part.is_opaque = scope.pick(*KINDS) if type == types.VALUE else "string", scope.maybe(0.4)
        return part

    def add_resource(self, type=None, uses=None):
        # Heat spends seconds on each nested stack, so a story has few.
        is_full = self.is_nested or sum(bool(each.child or each.member) for each in self.parts) > 0
        weights = CHEAP | ({types.GROUP: 1} if is_full else NESTING) | ({} if self.is_nested else GUESTS | CLOUD)
        type, uses = type or self._choose(weights), {} if uses is None else uses
        for needed in types.BUILT_ON.get(type, ()):
            if needed not in uses:
                uses[needed] = self.add_resource(needed, uses).name
        part = self._part(type)
        part.uses = dict(uses)
        self.parts.append(part)
        scope = self.scope(part)
        definition = self.template["resources"][part.name] = {"type": part.type}
        definition["properties"] = draw_properties(scope, part)
        if scope.conditions and (type in CHEAP or part.child) and type != types.CONFIG and scope.maybe(0.3):
            definition["condition"] = self.conditional[part.name] = scope.pick(*scope.conditions)
        if scope.maybe(0.25):
            self.change_settings(part)
        paths = attribute_paths(part)
        reads = [{"get_attr": [part.name, *path]} for path in scope.some(paths, 2, 4)]
        if type != types.HANDLE and scope.maybe(0.4):
            reads.append({"get_resource": part.name})
        for read in reads[: 1 if self.is_nested else None]:
            condition = {"condition": definition["condition"]} if "condition" in definition else {}
            self.template["outputs"][self._new_name("out")] = {"value": read, **condition}
        return part

    def add_output(self):
        scope, name = self.scope(), self._new_name("out")
        kind = self.plain_outputs[name] = scope.pick(*KINDS, "string", "list")
        self.template["outputs"][name] = {"value": scope.call(kind) if scope.maybe(0.7) else scope.draw(kind)}
        maps = [
            each.expression["get_param"]
            for each in scope.sources
            if each.kind == "map" and "get_param" in each.expression
        ]
        if maps and scope.maybe(0.3):
            path = [scope.pick(*maps), scope.pick(*KEYS), *scope.some([0, "1"], 0, 1)]
            self.template["outputs"][self._new_name("out")] = {"value": {"get_param": path}}

    def change_settings(self, part):
        scope, definition = self.scope(part), self.template["resources"][part.name]
        earlier = [each.name for each in self.parts[: self.parts.index(part)]]
        choices = {"metadata": {"note": scope.draw(scope.pick(*KINDS), 1)}}
        if earlier:
            choices["depends_on"] = scope.pick(scope.pick(*earlier), scope.some(earlier))
        if part.type in (*PLAIN, types.SERVER_GROUP, types.ROUTER, types.VOLUME):
            choices["deletion_policy"] = scope.pick("Retain", "Delete")
        if part.type == types.GROUP:
            batches = {"max_batch_size": scope.pick(1, 2)}
            rolling = batches | {"min_in_service": scope.pick(0, 1)}
            choices["update_policy"] = scope.pick({"rolling_update": rolling}, {"batch_create": batches})
        key = scope.pick(*choices)
        definition[key] = choices[key]

    def change_property(self, part):
        properties = self.template["resources"][part.name]["properties"]
        redrawn = draw_properties(self.scope(part), part)
        differing = [name for name in {**properties, **redrawn} if properties.get(name, ...) != redrawn.get(name, ...)]
        for name in self.scope().some(differing, 1, 2):
            if name in redrawn:
                properties[name] = redrawn[name]
            else:
                del properties[name]

    def remove_resource(self, part):
        """Remove a resource and the outputs that read it, unless something else needs it."""
        definitions, outputs = self.template["resources"], self.template["outputs"]
        readers = [name for name, output in outputs.items() if f'"{part.name}"' in json.dumps(output)]
        is_used = f'"{part.name}"' in json.dumps(list(definitions.values()))
        if is_used or self.is_nested or any(part.name in each.uses.values() for each in self.parts):
            return
        self.parts.remove(part)
        del definitions[part.name]
        for name in readers:
            del outputs[name]

    def change_default(self):
        declared = self.chance.choice(list(self.template["parameters"].values()))
        declared["default"] = self.parameter_value(declared)

    def edit(self):
        if self.children and self.chance.random() < 0.3:
            return self.chance.choice(self.children).edit()
        if not self.parts:
            return self.add_resource()
        part = self.chance.choice(self.parts)
        edits = {
            lambda: self.change_property(part): 10,
            lambda: self.change_settings(part): 2,
            lambda: self.remove_resource(part): 3,
            self.add_resource: 2,
            self.add_output: 1,
            self.change_default: 2,
        }
        return self._choose(edits)()
