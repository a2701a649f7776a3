"""Where calor differs from Heat on purpose. Each function excuses only what its row in docs/compatibility.md says.

A function gets one `Difference`. Its name is the first cell of its row.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from calor.resources.catalog import installed
from tests.differential import resources as types

_UPDATE, _DELETE = (f"{action}_IN_PROGRESS {action}_COMPLETE" for action in ("UPDATE", "DELETE"))
_UPDATES = ([_UPDATE], [f"{_UPDATE} {_UPDATE}"])  # The second is an update and its rollback.


@dataclass(frozen=True)
class Deliberate:
    name: str
    explains: Callable
    # The two stacks are in different states from here on, so the rest of the story cannot be compared.
    parts_ways: bool


DELIBERATE = []


def _listed(*aspects, parts_ways=False):
    def register(rule):
        def explains(d):
            return d.aspect in aspects and bool(rule(d))

        DELIBERATE.append(Deliberate(rule.__name__.replace("_", " ").capitalize(), explains, parts_ways))
        return rule

    return register


def _cause(d):
    """The events that left a resource in its status: those of the last step in which either service had any."""
    steps = (d.at(number, "events") for number in range(d.number, -1, -1))
    return next((each for each in steps if each.heat or each.calor), d.at(aspect="events"))


def _is_lone_update(d, side, other):
    """Whether the events or the status come from an update that only one service reported."""
    cause = _cause(d)
    is_its_status = d.aspect == "events" or d.fact(side) == ["UPDATE_COMPLETE"]
    return d.subject and is_its_status and cause.fact(side) in _UPDATES and not cause.fact(other)


def _without(events, pattern):
    return sorted(filter(None, (" ".join(re.sub(pattern, "", each).split()) for each in events or ())))


def _has_failed(d, side):
    return any(re.search("FAILED|ROLLBACK", each) for each in d.fact(side, "status", "") or ())


def _has_completed(d, side):
    return d.fact(side, "status", "") in (["CREATE_COMPLETE"], ["UPDATE_COMPLETE"])


@_listed("status", "events")
def an_update_that_changes_nothing(d):
    cause = _cause(d)
    if d.aspect == "events" and any(
        cue.get("paused") and cue["when"] == d.subject for cue in d.step.get("meanwhile", ())
    ):
        return _without(d.heat, f"{_UPDATE}$") == d.calor  # What is left are the hook's events.
    return _is_lone_update(d, "heat", "calor") and cause.fact("heat", "cloud") == cause.fact("heat", "cloud", back=1)


@_listed("events")
def a_replacement(d):
    return d.subject and _without(d.heat, f"{_UPDATE}(?= CREATE_IN_PROGRESS)") == d.calor


@_listed("events", parts_ways=True)
def old_objects_in_a_failed_update(d):
    if [d.fact(side, "status", "") for side in d.sides] == [["ROLLBACK_FAILED"], ["ROLLBACK_COMPLETE"]]:
        return "could not be found" in d.message("heat")
    heat, calor = (" ".join(each or ()).count(_DELETE) for each in (d.heat, d.calor))
    return heat > calor and _has_failed(d, "heat") and d.fact("heat", "status", "") == d.fact("calor", "status", "")


@_listed("reply", parts_ways=True)
def suspend_or_resume_in_the_wrong_state(d):
    action = d.step.get("name")
    return action in ("suspend", "resume") and d.calor == 400 and _has_failed(d, "heat")


@_listed("events")
def a_check(d):
    return d.step.get("name") == "check" and _without(d.calor, "CHECK_IN_PROGRESS") == d.heat


@_listed("events in empty stacks")
def events_of_an_empty_or_deleted_nested_stack(d):
    return not d.heat


@_listed("status", "events")
def a_scaling_signal(d):
    return d.is_of(types.SCALING) and _cause(d).step["do"] == "signal" and _is_lone_update(d, "calor", "heat")


@_listed("parameter")
def a_create_that_was_rolled_back(d):
    return d.heat is None and d.fact("heat", "status", "") == ["ROLLBACK_COMPLETE"] and not d.paths("heat")


@_listed("parameter", parts_ways=True)
def a_parameter_that_an_environment_file_sets_too(d):
    body = d.step.get("body", {})
    layers = (body["files"][name] for name in body.get("environment_files", ()))
    return d.subject in body.get("parameters", ()) and any(d.subject in x.get("parameters", ()) for x in layers)


@_listed("status", "events")
def metadata_of_a_placeholder(d):
    now, before = _cause(d).definitions()
    return (
        d.is_of(types.NONE) and _is_lone_update(d, "calor", "heat") and (now.get("metadata") or before.get("metadata"))
    )


@_listed("events")
def waiting_for_a_signal(d):
    return d.is_of(types.WAIT) and _without(d.calor, r"(\w+_IN_PROGRESS) (?=\1)") == d.heat


@_listed("object", "output")
def the_id_of_a_wait_condition_or_delay(d):
    if d.aspect == "object":
        return (d.is_of(types.WAIT) or d.is_of(types.DELAY)) and not any(d.heat or ())
    return (
        json.loads(re.sub(r"<id of (?:\w+/)*((?:waitcondition|delay)\d+) from step \d+>", r"\1", json.dumps(d.calor)))
        == d.heat
    )


@_listed("cloud", "output")
def a_name_or_description_that_is_removed(d):
    if d.aspect == "output":
        resource, attribute = d.attribute()
        return attribute in ("name", "description", "display_name", "display_description") and (
            (in_cloud := d.at(aspect="cloud", subject=resource)).heat != in_cloud.calor
            and a_name_or_description_that_is_removed(in_cloud)
        )
    if not (d.heat and d.calor and (before := d.fact("heat", back=1))):
        return False
    given, defaults = d.definitions()[0].get("properties", {}), (None, "", f"<stack>-{d.subject}-<suffix>")
    removed = [key for key in ("name", "description") if key not in given and d.calor[0].get(key, 0) in defaults]
    return d.heat == [d.calor[0] | {key: before[0][key] for key in removed}]


@_listed("output")
def the_token_in_a_description(d):
    return json.loads(json.dumps(d.calor).replace('"calor:<id>"', '""')) == d.heat


@_listed("output")
def an_empty_cloud_config(d):
    return (d.heat, d.calor) == ({"value": "#cloud-config\nnull\n"}, {"value": "#cloud-config\n{}\n"})


@_listed("reply", parts_ways=True)
def an_immutable_parameter_that_keeps_its_value(d):
    named = re.search(r"immutable and may not be updated: (\w+)", d.message("heat"))
    return (
        named and d.calor == 200 and d.fact("calor", "parameter", named[1]) == d.fact("calor", "parameter", named[1], 1)
    )


@_listed("events")
def a_cancel_with_rollback(d):
    is_cancelled = any(cue.get("action") == "cancel_update" for cue in d.step.get("meanwhile", ()))
    return is_cancelled and _without(d.heat, f"CREATE_COMPLETE(?= {_DELETE})") == d.calor


@_listed("object", "output")
def the_id_of_a_deployment_that_has_not_run(d):
    if d.aspect == "output":
        found = re.search(r"<id of (softwaredeployment\d+) ", json.dumps(d.calor))
        if not (found and the_id_of_a_deployment_that_has_not_run(d.at(aspect="object", subject=found[1]))):
            return False
        heat, calor = (re.sub(f"<id of {found[1]} [^>]*>", found[1], json.dumps(x)) for x in (d.heat, d.calor))
        return heat == calor
    actions = (d.at(number).definitions()[0].get("properties", {}).get("actions") for number in range(d.number + 1))
    return d.is_of(types.DEPLOYMENT) and any(d.calor or ()) and any(x and "CREATE" not in x for x in actions)


@_listed("reply", parts_ways=True)
def an_output_that_reads_what_does_not_exist(d):
    found = re.search(r"outputs\.(\w+)\.value.*(Referenced Attribute|specified reference)", d.message("heat"))
    return found and d.fact("calor", "output", found[1]) == {"error": True}


@_listed("events", "parameter", "output", parts_ways=True)
def a_change_that_is_certain_to_fail(d):
    both_failed = all(d.fact(side, "status", "") == ["UPDATE_FAILED"] for side in d.sides)
    heat, calor = ([d.fact(side, "events", path) for path in d.paths(side)] for side in d.sides)
    return both_failed and "FAILED" in str(heat) and all(each in (None, ["UPDATE_FAILED"]) for each in calor)


@_listed("reply", "status", parts_ways=True)
def a_strict_function_of_an_attribute(d):
    refusal = re.search(r'"digest\\?" must be a list of strings|vstrict has an undefined or empty', d.message("heat"))
    call = r'("digest": \["\w+", |"\$b": )\{[^}]*"(get_attr|get_resource)"'
    is_of_attribute = re.search(call, json.dumps(d.story[: d.number + 1]))
    return refusal and is_of_attribute and _has_completed(d, "calor")


@_listed("output")
def an_attribute_that_neutron_leaves_out(d):
    resource, attribute = d.attribute()
    type = next((x for x in types.PROPERTIES if "Neutron" in x and d.at(subject=str(resource)).is_of(x)), None)
    return (
        type and attribute in installed()[type].attributes and (d.heat, d.calor) == ({"error": True}, {"value": None})
    )


@_listed("events", parts_ways=True)
def a_check_that_fails(d):
    both_failed = all(d.fact(side, "status", "") == ["CHECK_FAILED"] for side in d.sides)
    return d.step.get("name") == "check" and both_failed and d.calor and not d.heat


@_listed("output")
def the_multiattach_attribute(d):
    return d.attribute()[1] == "multiattach" and d.calor and d.heat == {"value": str(d.calor.get("value"))}


@_listed("events", parts_ways=True)
def a_changed_delay(d):
    return d.is_of(types.DELAY) and d.calor == [_UPDATE] and "CREATE_COMPLETE" in str(d.heat)


@_listed("reply", parts_ways=True)
def an_internal_error(d):
    return d.heat == 500 and _has_completed(d, "calor")


@_listed("status", parts_ways=True)
def a_security_group_that_neutron_refuses(d):
    causes = "Invalid input for description. Reason: 'None'|Duplicate Security Group Rule"
    return re.search(causes, d.message("heat")) and _has_completed(d, "calor")


@_listed("reply", "status", parts_ways=True)
def a_fractional_number_for_a_string(d):
    return re.search(r"Value must be a string; got -?\d+\.\d", d.message("heat")) and _has_completed(d, "calor")


@_listed("object", parts_ways=True)
def a_change_between_empty_values(d):
    now, before = (each.get("properties", {}) for each in d.definitions())
    filled = [{key: value for key, value in each.items() if value not in (None, "", [], {})} for each in (now, before)]
    is_kept = d.calor == d.fact("calor", back=1)
    return now != before and filled[0] == filled[1] and is_kept and d.heat == [f"from step {d.number}"]


@_listed("output")
def the_id_of_a_resource_that_was_never_created(d):
    name = (d.heat or {}).get("value")
    return d.calor == {"value": None} and isinstance(name, str) and d.fact("heat", "object", name) == [None]


@_listed("events")
def a_scaling_signal_that_changes_nothing(d):
    return d.is_of(types.POLICY) and (d.heat, d.calor) == (None, ["SIGNAL_COMPLETE"])


@_listed("events", parts_ways=True)
def a_placeholder_that_is_marked_unhealthy(d):
    is_marked = d.fact("heat", "status", back=1) == ["CHECK_FAILED"]
    return d.is_of(types.NONE) and is_marked and d.heat == ["CHECK_COMPLETE"] and "CREATE_COMPLETE" in str(d.calor)
