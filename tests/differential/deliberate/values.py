"""Outputs, parameters and objects in the cloud that differ."""

import json
import re

import yaml

from calor.resources.catalog import installed
from tests.differential import resources as types
from tests.differential.deliberate.listing import (
    UPDATE,
    is_test,
    listed,
    values_of,
)

_DEFAULT_MTU = 1450  # of the lab's networks


def _as_shown(value):
    """A parameter's value as text, without the punctuation in which its spellings differ."""
    return re.sub(r"[\W_]", "", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).lower()


@listed("parameter")
def a_create_that_was_rolled_back(d):
    return d.heat is None and d.fact("heat", "status", "") == ["ROLLBACK_COMPLETE"] and not d.paths("heat")


@listed("parameter", parts_ways=True)
def a_parameter_that_an_environment_file_sets_too(d):
    body = d.step.get("body", {})
    layers = (body["files"][name] for name in body.get("environment_files", ()))
    return d.subject in body.get("parameters", ()) and any(d.subject in x.get("parameters", ()) for x in layers)


@listed("object")
def the_id_of_a_wait_condition_or_delay(d):
    return (d.is_of(types.WAIT) or d.is_of(types.DELAY)) and not any(d.heat or ())


@listed("output")
def the_token_in_a_description(d):
    return json.loads(json.dumps(d.calor).replace('"calor:<id>"', '""')) == d.heat


@listed("output")
def an_empty_cloud_config(d):
    return json.dumps(d.heat).replace(r"#cloud-config\nnull", r"#cloud-config\n{}") == json.dumps(d.calor)


@listed("object", "output")
def the_id_of_a_deployment_that_has_not_run(d):
    if d.aspect == "output":
        found = re.search(r"<id of (softwaredeployment\d+) ", json.dumps(d.calor))
        if not (found and the_id_of_a_deployment_that_has_not_run(d.at(aspect="object", subject=found[1]))):
            return False
        heat, calor = (re.sub(f"<id of {found[1]} [^>]*>", found[1], json.dumps(x)) for x in (d.heat, d.calor))
        return heat == calor
    actions = (d.at(number).definitions()[0].get("properties", {}).get("actions") for number in range(d.number + 1))
    return d.is_of(types.DEPLOYMENT) and any(d.calor or ()) and any(x and "CREATE" not in x for x in actions)


@listed("output")
def an_attribute_that_neutron_leaves_out(d):
    resource, attribute = d.attribute()
    type = next((x for x in types.PROPERTIES if "Neutron" in x and d.at(subject=str(resource)).is_of(x)), None)
    return (
        type and attribute in installed()[type].attributes and (d.heat, d.calor) == ({"error": True}, {"value": None})
    )


@listed("output")
def the_multiattach_attribute(d):
    return d.attribute()[1] == "multiattach" and d.calor and d.heat == {"value": str(d.calor.get("value"))}


@listed("output")
def the_id_of_a_resource_that_was_never_created(d):
    name = (d.heat or {}).get("value")
    return d.calor == {"value": None} and isinstance(name, str) and d.fact("heat", "object", name) == [None]


@listed("cloud", "output")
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


@listed("output")
def an_attribute_of_members_in_the_first_version_of_hot(d):
    (resource, attribute), is_first = d.attribute(), d.template().get("heat_template_version") == "2013-05-23"
    is_group = any(map(d.at(subject=str(resource)).is_of, (types.GROUP, types.CHAIN, types.SCALING)))
    is_computed = d.heat == {"error": True} and (d.calor or {}).get("value") is not None
    return is_first and is_group and attribute in ("attributes", "outputs", "outputs_list") and is_computed


@listed("output", parts_ways=True)
def an_empty_value_of_a_test_resource(d):
    def is_emptied(heat, calor):
        if isinstance(heat, dict) and isinstance(calor, dict) and heat.keys() == calor.keys():
            return all(is_emptied(heat[key], calor[key]) for key in heat)
        if isinstance(heat, list) and isinstance(calor, list) and len(heat) == len(calor):
            return all(map(is_emptied, heat, calor))
        return heat == calor or (isinstance(heat, str) and calor == "")

    updated = [x for x in d.paths("heat") if UPDATE in str(d.fact("heat", "events", x)) and is_test(d, x)]
    is_read = any(f'"{path.partition("/")[0]}"' in json.dumps(d.output()) for path in updated)
    is_stale = d.heat == d.fact("heat", back=1) or "ROLLBACK" in str(d.fact("heat", "status", ""))
    return is_read and is_stale and is_emptied(d.heat, d.calor)


def _has_the_tags_it_returned_to(d, status):
    """Whether calor's tags are those that a rollback or a restore led back to, and no later request has set any."""
    tags = good = saved = cause = None
    for number, step in enumerate(d.story[: d.number + 1]):
        (end,), given = d.at(number).fact("calor", "status", "") or [None], step.get("body", {}).get("tags")
        if end and step["do"] == "snapshot":
            saved = tags
        elif end and (step["do"] == "restore" or ("body" in step and end == "ROLLBACK_COMPLETE")):
            tags, cause = saved if step["do"] == "restore" else good, end
        elif end and (step["do"] == "apply" or given):
            tags, cause = given and given.split(","), None
        good = tags if end in ("CREATE_COMPLETE", "UPDATE_COMPLETE", "RESTORE_COMPLETE") else good
    return d.subject == "tags" and cause == status and d.calor == tags


@listed("setting")
def tags_after_a_restore(d):
    return d.heat is None and _has_the_tags_it_returned_to(d, "RESTORE_COMPLETE")


@listed("output")
def the_data_of_a_wait_condition_whose_handle_is_idle(d):
    resource, attribute = d.attribute()
    if attribute != "data" or not (condition := d.at(subject=resource)).is_of(types.WAIT):
        return False
    handle = condition.definitions()[0]["properties"]["handle"]["get_resource"]
    is_idle = re.search("SUSPEND|SNAPSHOT|FAILED", str(d.fact("heat", "status", handle)))
    return is_idle and d.heat == {"value": ""} and d.calor == d.fact("calor", back=1)


@listed("output")
def an_output_that_reads_a_failed_or_missing_resource(d):
    for path in (x for x in d.paths("heat") if f'"{x}"' in json.dumps(d.output())):
        status, had_object = str(d.fact("heat", "status", path)), any(d.fact("calor", "object", path, back=1) or ())
        if "INIT" in status or "CREATE_FAILED" in status:
            return d.calor == {"value": None} or (had_object and d.calor == d.fact("calor", back=1))
    return False


@listed("cloud", parts_ways=True)
def a_separate_rule_of_a_changed_security_group(d):
    is_lost = d.is_of(types.RULE) and d.calor and not d.heat
    return is_lost and d.fact("heat", "object") == d.fact("calor", "object") == d.fact("calor", "object", back=1)


@listed("cloud", parts_ways=True)
def an_mtu_that_is_removed(d):
    now, before = (each.get("properties", {}).get("value_specs", {}).get("mtu") for each in d.definitions())
    is_reset = before and not now and d.calor and d.calor[0].get("mtu") == _DEFAULT_MTU
    return is_reset and d.heat == [d.calor[0] | {"mtu": before}]


@listed("cloud", parts_ways=True)
def retain_in_an_update_that_failed(d):
    is_retained = d.definitions()[0].get("deletion_policy") == "Retain"
    has_failed = any("FAILED" in str(d.at(number).fact("heat", "events", "")) for number in range(d.number + 1))
    return is_retained and has_failed and d.calor and not d.heat


@listed("parameter")
def a_value_that_a_nested_template_hides(d):
    bodies = [step["body"] for step in d.story[: d.number + 1] if "body" in step]
    declared = [each for each in values_of(d.subject, bodies) if isinstance(each, dict) and each.get("hidden")]
    values = [each.get("default") for each in declared]
    values += [each.get(d.subject) for each in values_of("parameter_defaults", bodies) if declared]
    return d.calor == "******" and any(_as_shown(each) == _as_shown(d.heat) for each in values)


@listed("setting")
def tags_after_a_rollback(d):
    return _has_the_tags_it_returned_to(d, "ROLLBACK_COMPLETE")


@listed("output")
def a_value_that_a_cloud_config_repeats(d):
    heat, calor = (str((each or {}).get("value")) for each in (d.heat, d.calor))
    is_config = heat.startswith("#cloud-config") and calor.startswith("#cloud-config")
    return is_config and "&id0" in heat and yaml.safe_load(heat) == yaml.safe_load(calor)


@listed("output")
def the_data_of_a_wait_condition_that_a_failed_update_did_not_reach(d):
    resource, attribute = d.attribute()
    if attribute != "data" or not (condition := d.at(subject=resource)).is_of(types.WAIT):
        return False
    handle = condition.definitions()[0]["properties"]["handle"]["get_resource"]
    is_of_old_handle = str(d.fact("calor", "object", resource)) < str(d.fact("calor", "object", handle))
    return is_of_old_handle and d.heat == {"value": "{}"} and d.calor == d.fact("calor", back=1)
