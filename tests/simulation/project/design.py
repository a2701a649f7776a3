"""A stack as a flat list of parts, which is easy to edit, and the templates that it renders to."""

from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

FILE = "template file"
NESTED = (FILE, "OS::Heat::Stack", "AWS::CloudFormation::Stack")
GROUPS = ("OS::Heat::ResourceGroup", "OS::Heat::AutoScalingGroup", "OS::Heat::ResourceChain")
# Parameters that no resource reads. Each request sets a unique value, so that a lost request can be detected.
NOTES = ("note0", "note1", "note2")


class Impossible(Exception):
    """No template can express this design, as when a resource refers to a member of a group."""


@dataclass(frozen=True)
class Ref:
    number: int  # the number of the part that it refers to


@dataclass
class Part:
    number: int
    name: str
    type: str
    home: int | None  # the number of the nested stack or group that holds it
    props: dict = field(default_factory=dict)
    keys: dict = field(default_factory=dict)  # `deletion_policy` and `update_policy`
    metadata: dict = field(default_factory=dict)
    after: list = field(default_factory=list)  # Refs for `depends_on`
    is_inline: bool = False  # A group with one part has that part as its member, with no template around it.


def refs_in(value):
    if isinstance(value, Ref):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from refs_in(item)


def map_refs(value, convert):
    if isinstance(value, dict):
        return {key: map_refs(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_refs(item, convert) for item in value]
    return convert(value) if isinstance(value, Ref) else value


@dataclass
class Design:
    parts: dict = field(default_factory=dict)  # by number

    def inside(self, home):
        return [part for part in self.parts.values() if part.home == home]

    def lineage(self, part):
        """The nested stacks and groups around a part, outermost first, and then the part itself."""
        return [part] if part.home is None else [*self.lineage(self.parts[part.home]), part]

    def homes(self, home):
        """The numbers of a nested stack or group and of those around it, with None for the root first."""
        return [None, *(each.number for each in self.lineage(self.parts[home]))] if home is not None else [None]

    def is_in_group(self, home):
        return any(self.parts[each].type in GROUPS for each in self.homes(home)[1:])

    def address(self, part):
        return "/".join(each.name for each in self.lineage(part))

    def users(self, part):
        return [each for each in self.parts.values() if Ref(part.number) in refs_in(each.props)]

    def remove(self, part):
        """Remove a part, everything inside it, and everything that refers to it."""
        if self.parts.pop(part.number, None):
            for other in [*self.inside(part.number), *self.users(part)]:
                self.remove(other)

    def render(self, description):
        """The root template and its files. Raises Impossible."""
        files = {}
        template = _Scope(self, None, None, files).template()
        notes = {name: {"type": "string", "default": ""} for name in NOTES}
        return template | {"description": description, "parameters": template["parameters"] | notes}, files


class _Scope:
    """Renders one template. References to parts in outer templates become its parameters."""

    def __init__(self, design, home, outer, files):
        self.design, self.home, self.outer, self.files = design, home, outer, files
        self.given, self.needs, self.current_part = {}, {}, None

    def template(self):
        resources, parts = {}, self.design.inside(self.home)
        for part in parts:
            self.current_part, self.needs[part.number] = part, set()
            resources[part.name] = self._definition(part)
        try:
            TopologicalSorter(self.needs).prepare()
        except CycleError:
            raise Impossible from None
        parameters = {name: {"type": "string"} for name in self.given}
        if any(part.type == "AWS::ElasticLoadBalancing::LoadBalancer" for part in parts):
            parameters["LbImageId"] = {"type": "string", "default": "cirros"}
        outside = [each for each in self.design.parts.values() if self.home not in self.design.homes(each.home)]
        wanted = {ref.number for each in outside for ref in refs_in(each.props)}
        outputs = {part.name: {"value": {"get_resource": part.name}} for part in parts if part.number in wanted}
        return {"heat_template_version": "2021-04-16", "parameters": parameters, "resources": resources} | {
            "outputs": outputs
        }

    def _refer(self, ref):
        target = self.design.parts[ref.number]
        holder = self.design.parts.get(target.home)
        if target.home == self.home:
            self.needs[self.current_part.number].add(target.number)
            return {"get_resource": target.name}
        if holder and holder.home == self.home and holder.type == FILE:
            self.needs[self.current_part.number].add(holder.number)
            return {"get_attr": [holder.name, target.name]}
        if self.outer is None:
            raise Impossible
        self.given[f"id{ref.number}"] = self.outer._refer(ref)
        return {"get_param": f"id{ref.number}"}

    def _definition(self, part):
        definition = {"type": part.type, "properties": map_refs(part.props, self._refer), **part.keys}
        if part.type in NESTED + GROUPS:
            definition |= self._holding(part, definition["properties"])
        siblings = [self.design.parts[ref.number] for ref in part.after if ref.number in self.design.parts]
        if siblings := [each for each in siblings if each.home == self.home == part.home]:
            self.needs[part.number].update(each.number for each in siblings)
            definition["depends_on"] = [each.name for each in siblings]
        return definition | ({"metadata": dict(part.metadata)} if part.metadata else {})

    def _holding(self, part, own):
        inside = self.design.inside(part.number)
        if part.is_inline and len(inside) == 1:
            member = self._definition(inside[0])
        else:
            name = f"http://templates.invalid/{part.number}.yaml"
            scope = _Scope(self.design, part.number, self, self.files)
            self.files[name] = scope.template()
            member = {"type": name, "properties": scope.given}
        name, given = member["type"], member["properties"]
        if part.type == FILE:
            return member
        holding = {
            "OS::Heat::Stack": {"template": {"get_file": name}, "parameters": given},
            "AWS::CloudFormation::Stack": {"TemplateURL": name, "Parameters": given},
            "OS::Heat::ResourceChain": {"resources": [name], "resource_properties": given},
            "OS::Heat::AutoScalingGroup": {"resource": member},
            "OS::Heat::ResourceGroup": {
                "resource_def": {key: member[key] for key in ("type", "properties", "metadata") if key in member}
            },
        }
        return {"properties": own | holding[part.type]}
