"""Requests that one service refuses or fails, and the other does not."""

import json
import re

from tests.differential import resources as types
from tests.differential.deliberate.listing import (
    has_failed,
    listed,
    values_of,
)


@listed("reply", parts_ways=True)
def an_action_in_the_wrong_state(d):
    if d.step["do"] == "snapshot":
        return d.calor == 400 and d.fact("calor", "status", "", back=1) == ["SUSPEND_COMPLETE"]
    is_in_vain = has_failed(d, "heat") or not d.paths("heat")
    return d.step.get("name") in ("suspend", "resume") and d.calor == 400 and is_in_vain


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
        "make_url": r'argument to \\?"make_url\\?" must be a string',
        "yaql": "matches supplied arguments",
    }
    reasons, requests = d.reasons("heat"), d.story[: d.number + 1]
    return any(
        re.search(refusal, reasons)
        and not re.search(refusal, d.reasons("calor"))
        and d.fact("calor", "reply", "") == 200
        and any(re.search('"(get_attr|get_resource|Ref)"', json.dumps(each)) for each in values_of(name, requests))
        for name, refusal in refusals.items()
    )


@listed("reply", parts_ways=True)
def a_mistake_that_heat_finds_late(d):
    named = re.search(r"resources\.(\w+)", d.message("calor"))
    return d.calor == 400 and named and "FAILED" in str(d.fact("heat", "events", named[1]))


@listed("reply", parts_ways=True)
def a_null_setting_of_a_resource(d):
    found = re.search(r"Resource (\w+) (\w+) type must be", d.message("heat"))
    return found and d.calor == 200 and d.step["body"]["template"]["resources"][found[1]][found[2]] is None


@listed("reply", parts_ways=True)
def a_map_for_a_number(d):
    found = re.search(r"Parameter '(\w+)' is invalid: Value \\\"\{.* is not a number", d.message("calor"))
    return found and d.heat == 200


@listed("reply", "status", parts_ways=True)
def a_fractional_number_for_a_string(d):
    refusal = r"Value must be a string; got -?\d+\.\d"
    return re.search(refusal, d.reasons("heat")) and d.fact("calor", "reply", "") == 200


@listed("status", "events", parts_ways=True)
def a_security_group_that_neutron_refuses(d):
    causes = "Invalid input for description. Reason: 'None'|Duplicate Security Group Rule"
    return d.is_of(types.FIREWALL) and re.search(causes, d.reasons("heat")) and "FAILED" not in str(d.calor)


@listed("reply", "status", "events", parts_ways=True)
def an_internal_error(d):
    signs = r'"type": "(Attribute|Key|Index)Error"|AssertionError|not subscriptable|indices must be integers'
    has_crashed = d.fact("heat", "reply", "") == 500 or re.search(signs, d.reasons("heat"))
    return has_crashed and d.fact("calor", "reply", "") != 500 and "Internal error" not in d.reasons("calor")


@listed("reply", parts_ways=True)
def an_argument_of_the_wrong_type_in_an_output(d):
    found = re.search(r"outputs\.(\w+)\.value.*: : .*(must be|must contain|should be|argument)", d.message("heat"))
    is_unnamed = '"type": "TypeError"' in d.message("heat")  # Heat then does not say which output it was.
    names = [found[1]] if found else d.template().get("outputs", ()) if is_unnamed else ()
    return any(d.fact("calor", "output", name) == {"error": True} for name in names)


@listed("reply", parts_ways=True)
def a_restore_after_the_environment_has_changed(d):
    is_invalid = d.heat == 400 and re.search("could not be found|not provided|No content found", d.message("heat"))
    return d.step["do"] == "restore" and is_invalid and d.fact("calor", "status", "") == ["RESTORE_COMPLETE"]


@listed("reply", "status", parts_ways=True)
def a_number_in_repeat_or_an_empty_value_in_a_join(d):
    refusal = r"replace\(\) argument 2 must be str, not (int|float)|(list_join|Fn::Join)\\?\" must operate on a list"
    return re.search(refusal, d.reasons("heat")) and d.fact("calor", "reply", "") == 200
