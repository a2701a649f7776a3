"""Reading resources' definitions from the templates that a story sent, without using calor's code."""

PROTECT, RETAIN, SNAPSHOT = "calor:protect", "Retain", "Snapshot"


def _member(definition, name, files, or_stand_in):
    """The definition of a resource in a nested stack or a group, if that has one of this name."""
    type, props = definition["type"], definition.get("properties", {})
    if type == "OS::Heat::ResourceGroup":
        return props["resource_def"] if or_stand_in or int(name) < props["count"] else None
    if type == "OS::Heat::AutoScalingGroup":
        return props["resource"]
    if type == "OS::Heat::ResourceChain":
        return {"type": props["resources"][0]}
    file = props.get("TemplateURL") or props.get("template", {}).get("get_file") or type
    return files[file]["resources"].get(name) if file in files else None


def definition_at(request, address, or_stand_in=False):
    """The definition at an address, if any. `or_stand_in` also accepts a rolling update's temporary members."""
    definition = request.template["resources"].get(address[0])
    for name in address[1:]:
        definition = definition and _member(definition, name, request.files, or_stand_in)
    return definition


def safeguards_in(definition):
    policy = {definition.get("deletion_policy")} & {RETAIN, SNAPSHOT}
    return policy | ({PROTECT} if definition.get("metadata", {}).get(PROTECT) else set())


def shrinks(definition):
    """Whether a definition is a scaling policy that removes a member."""
    props = definition["properties"] if definition else {}
    return props.get("scaling_adjustment", props.get("ScalingAdjustment", 0)) < 0
