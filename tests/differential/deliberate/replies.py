"""Requests that one service refuses or fails, and the other does not."""

import json
import re

from tests.differential import resources as types
from tests.differential.deliberate.listing import (
    has_failed,
    is_carried_out,
    listed,
    values_of,
)

_RUNNING = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "RESUME_COMPLETE", "CHECK_COMPLETE", "RESTORE_COMPLETE")


@listed("reply", parts_ways=True)
def an_action_in_the_wrong_state(d):
    if d.step["do"] == "snapshot" or d.step.get("name") == "check":
        return d.calor == 400 and d.fact("calor", "status", "", back=1) == ["SUSPEND_COMPLETE"]
    is_in_vain = has_failed(d, "heat") or not d.paths("heat")
    was = (d.fact("calor", "status", "", back=1) or [""])[0]
    is_valid = was == "SUSPEND_COMPLETE" if d.step.get("name") == "resume" else was in _RUNNING
    return d.step.get("name") in ("suspend", "resume") and d.calor == 400 and is_in_vain and not is_valid


@listed("reply", parts_ways=True)
def an_immutable_parameter_that_keeps_its_value(d):
    named = re.search(r"immutable and may not be updated: (\w+)", d.message("heat"))
    return (
        named and d.calor == 200 and d.fact("calor", "parameter", named[1]) == d.fact("calor", "parameter", named[1], 1)
    )


@listed("reply", parts_ways=True)
def an_output_that_reads_what_does_not_exist(d):
    found = re.search(r"outputs\.(\w+)\.value.*(Referenced Attribute|specified reference)", d.message("heat"))
    return found and d.fact("calor", "output", found[1]) == {"error": True}


@listed("reply", "status", parts_ways=True)
def a_strict_function_of_an_attribute(d):
    refusals = {
        "digest": r'"digest\\?" must be a list of strings',
        "str_replace_vstrict": "vstrict has an undefined or empty",
        "make_url": r'argument to \\?"make_url\\?" must be a string|quote_from_bytes',
        "contains": r'argument to \\?"contains\\?" should be a sequence',
        "repeat": r"replace\(\) argument 2 must be str, not None",
        "yaql": "matches supplied arguments",
    }
    reasons, requests = d.reasons("heat"), d.story[: d.number + 1]
    return any(
        re.search(refusal, reasons)
        and is_carried_out(d)
        and any(re.search('"(get_attr|get_resource|Ref)"', json.dumps(each)) for each in values_of(name, requests))
        for name, refusal in refusals.items()
    )


@listed("reply", parts_ways=True)
def a_mistake_that_heat_finds_late(d):
    named = re.search(r"resources\.(\w+)", d.message("calor"))
    events = d.sides["heat"].steps[d.number].get("events", ())
    failed = (x for x in events if named and x["resource_name"] == named[1] and "FAILED" in x["resource_status"])
    causes = [each["resource_status_reason"] for each in failed]
    # A function that fails outside a resource's step fails the stack, with no event of that resource.
    function = re.search(r'\\"([\w:]+)\\"', d.message("calor"))
    causes += [
        x for x in d.reasons("heat").splitlines() if function and f'"{function[1]}"' in x and has_failed(d, "heat")
    ]
    return d.calor == 400 and any(not re.search("Test Resource failed|aborted", each) for each in causes)


@listed("reply", parts_ways=True)
def an_empty_setting_of_a_resource(d):
    found = re.search(r"Resource (\w+) (\w+) type must be", d.message("heat"))
    if d.calor != 200 or not (resources := d.step.get("body", {}).get("template", {}).get("resources")):
        return False
    if found:
        return resources[found[1]][found[2]] in (None, *[0, "", [], {}] * (found[2] in ("depends_on", "metadata")))
    if found := re.search(r'reference \\"\\" \(in (\w+)\)', d.message("heat")):
        return resources[found[1]].get("depends_on") == ""
    found = re.search(r"resources\.(\w+)\.properties\.sequence: ", d.message("heat"))
    return found and resources[found[1]]["properties"]["sequence"] is None


@listed("reply", parts_ways=True)
def a_map_for_a_number(d):
    found = re.search(r"Parameter '(\w+)' is invalid: Value \\\"\{.* is not a number", d.message("calor"))
    return found and d.heat == 200


@listed("reply", "status", parts_ways=True)
def a_fractional_number_for_a_string(d):
    refusal = r"Value must be a string; got -?\d+\.\d"
    return re.search(refusal, d.reasons("heat")) and is_carried_out(d)


@listed("status", "events", parts_ways=True)
def a_security_group_that_neutron_refuses(d):
    causes = "Invalid input for description. Reason: 'None'|Duplicate Security Group Rule"
    return d.is_of(types.FIREWALL) and re.search(causes, d.reasons("heat")) and "FAILED" not in str(d.calor)


@listed("reply", "status", "events", parts_ways=True)
def an_internal_error(d):
    signs = "AttributeError|KeyError|IndexError|AssertionError|not subscriptable|indices must be integers"
    has_crashed = d.fact("heat", "reply", "") == 500 or re.search(signs, d.reasons("heat"))
    is_absent = d.step["do"] == "mark" and d.step["resource"] not in d.earlier_paths("heat")
    return has_crashed and (is_carried_out(d) or (is_absent and d.calor == 404))


@listed("reply", parts_ways=True)
def an_argument_of_the_wrong_type_in_an_output(d):
    if found := re.search(r"outputs\.(\w+)\.value.*: : .*(must be|must contain|should be|argument)", d.message("heat")):
        return d.fact("calor", "output", found[1]) == {"error": True}
    # Heat does not name an output whose `get_resource` has a list or a map.
    return '"type": "TypeError"' in d.message("heat") and any(
        d.fact("calor", "output", name) == {"error": True}
        for name, output in d.template().get("outputs", {}).items()
        if any(isinstance(each, list | dict) for each in values_of("get_resource", output))
    )


@listed("reply", parts_ways=True)
def a_restore_after_the_environment_has_changed(d):
    is_invalid = d.heat == 400 and re.search(r"Resource Type \(.*\) could not be found", d.message("heat"))
    return d.step["do"] == "restore" and is_invalid and d.fact("calor", "status", "") == ["RESTORE_COMPLETE"]


@listed("reply", "status", "output", parts_ways=True)
def a_number_in_repeat_or_an_empty_value_in_a_join(d):
    joins = (each for name in ("list_join", "Fn::Join") for each in values_of(name, d.step))
    is_empty = any(isinstance(each, list) and any(x in ("", 0, {}) for x in each[1:]) for each in joins)
    refusal = "must operate on a list" if is_empty else r"replace\(\) argument 2 must be str, not (int|float|bool)"
    said = d.output_error("heat") if d.aspect == "output" else d.reasons("heat")
    return re.search(refusal, said) and is_carried_out(d)


@listed("reply", parts_ways=True)
def a_missing_file_in_an_output(d):
    found = re.search(r"No content found .*\(in outputs\.(\w+)", d.message("calor"))
    return found and "No content found" in d.at(subject=found[1]).output_error("heat")


@listed("reply", parts_ways=True)
def a_deep_merge_of_a_list_and_a_text(d):
    body = d.step.get("body", {})
    layers = [body["files"][name] for name in body.get("environment_files", ())]
    strategies = layers[0].get("parameter_merge_strategies", {}) if layers else {}
    merged = (name for name, strategy in strategies.items() if strategy == "deep_merge")

    def clashes(name):
        given = (x["parameters"][name] for x in layers if name in x.get("parameters", ()))
        maps = [json.loads(each) if isinstance(each, str) and each.startswith("{") else each for each in given]
        maps = [each for each in maps if isinstance(each, dict)]
        return any({list, str} <= {type(each.get(key)) for each in maps} for first in maps for key in first)

    return d.heat == 400 and "HTTPBadRequest" in d.message("heat") and is_carried_out(d) and any(map(clashes, merged))


@listed("reply", parts_ways=True)
def a_setting_of_a_resource_whose_condition_is_false(d):
    found = re.search(r"Resource (\w+) \w+ type must be", d.message("heat"))
    definition = d.template().get("resources", {}).get(found[1], {}) if found else {}
    return "condition" in definition and is_carried_out(d) and found[1] not in d.paths("calor")


@listed("reply", parts_ways=True)
def a_cycle_of_implied_dependencies(d):
    cycle = r"Circular Dependency Found.*(Port|Server|Interface) \S+: \{[^}]*Subnet"
    return re.search(cycle, d.message("heat")) and is_carried_out(d)


@listed("reply", parts_ways=True)
def a_text_for_the_maps_to_merge_or_a_fractional_port(d):
    is_text = '\\"map_merge\\"' in d.message("calor") and "" in values_of("map_merge", d.step)
    is_fraction = "make_url.port" in d.message("calor") and any(isinstance(x, float) for x in values_of("port", d.step))
    return d.heat == 200 and (is_text or is_fraction)


@listed("reply", parts_ways=True)
def a_merge_of_a_list_and_an_empty_text(d):
    body = d.step.get("body", {})
    layers = [body["files"][name] for name in body.get("environment_files", ())]
    merged = layers[0].get("parameter_merge_strategies", {}) if layers else {}
    given = ([each.get("parameters", {}).get(name) for each in layers] for name in merged)
    clashes = any("" in values and any(isinstance(each, list) for each in values) for values in given)
    return d.heat == 400 and "HTTPBadRequest" in d.message("heat") and is_carried_out(d) and clashes
