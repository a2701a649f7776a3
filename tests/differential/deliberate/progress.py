"""Statuses and events that differ, and objects that only one service keeps."""

import json
import re

from calor.resources.catalog import installed
from tests.differential import resources as types
from tests.differential.deliberate.listing import (
    DELETE,
    EMPTY,
    UPDATE,
    cause_of,
    has_failed,
    is_carried_out,
    is_lone_update,
    is_test,
    listed,
    without,
)

_SECOND_START = r"(\w+_IN_PROGRESS) (?=\1)"


@listed("status", "events", "replies meanwhile")
def an_update_that_changes_nothing(d):
    if d.aspect == "replies meanwhile":  # A hook that is never reached is not cleared.
        hooked = [d.at(aspect="events", subject=cue["when"]) for cue in d.step["meanwhile"] if cue.get("paused")]
        return d.heat == [*d.calor, 200] and any(not x.calor and an_update_that_changes_nothing(x) for x in hooked)
    cause = cause_of(d)
    cues = (cue for cue in cause.step.get("meanwhile", ()) if cue["when"] == d.subject)
    if hook := next((cue["data"]["unset_hook"] for cue in cues if cue.get("paused")), None):
        update = f"^{UPDATE} UPDATE_COMPLETE UPDATE_COMPLETE$" if hook == "post-update" else f"{UPDATE}$"
        is_its_status = d.aspect == "events" or (d.heat, d.calor) == (["UPDATE_COMPLETE"], d.fact("calor", back=1))
        return is_its_status and without(cause.heat, update) == (cause.calor or [])  # The hook's events are left.
    if d.aspect == "events" and d.has_resources_inside() and len(str(d.heat)) > len(str(d.calor)):
        # A group updates each member once for each of its batches.
        heat, calor = (without(each, f"{UPDATE} (?={UPDATE})") for each in (d.heat, d.calor))
        if heat == calor:
            return True
    if d.aspect == "status" and not {*(d.calor or ())} <= {*(d.fact("calor", back=1) or ()), *(d.heat or ())}:
        return False
    return is_lone_update(d, "heat", "calor") and cause.fact("heat", "cloud") == cause.fact("heat", "cloud", back=1)


@listed("events", "status")
def a_replacement(d):
    if d.aspect == "status":  # A rollback or an update returns to the old object, with the status that it was left in.
        cause = cause_of(d)
        is_undone = "ROLLBACK" in str(cause.fact("heat", "status", "")) and "CREATE" in str(cause.heat)
        failed = (d.at(n, "events") for n in range(d.number) if "CREATE_FAILED" in str(d.at(n, "events").heat))
        causes = [cause] * is_undone + [
            x for x in failed if x.fact("calor", "object", back=1) == d.fact("calor", "object")
        ]
        return d.heat == ["UPDATE_COMPLETE"] and any(d.calor == x.fact("calor", "status", back=1) for x in causes)
    if "CREATE_IN_PROGRESS" not in str(d.heat):
        return False
    heat = without(d.heat, f"{UPDATE}(?= CREATE_IN_PROGRESS)")
    calor = without(d.calor, _SECOND_START) if d.is_of(types.WAIT) else d.calor
    # Heat deletes the object that a failed replacement left first, and calor last.
    return d.subject and calor in (heat, [re.sub(f"^({DELETE}) (CREATE.*)", r"\2 \1", each) for each in heat])


@listed("events", "object", "cloud", parts_ways=True)
def old_objects_in_a_failed_update(d):
    if [d.fact(side, "status", "") for side in d.sides] == [["ROLLBACK_FAILED"], ["ROLLBACK_COMPLETE"]]:
        return "could not be found" in d.message("heat")
    if d.aspect == "object":
        is_lost = not d.heat and d.calor == d.fact("calor", back=1) == d.fact("heat", back=1)
    elif d.aspect == "cloud":  # A security group shows its rules.
        rules = [path for path in d.paths("calor") if d.at(subject=path).is_of(types.RULE)]
        is_lost = d.is_of(types.FIREWALL) and any(DELETE in str(d.fact("heat", "events", path)) for path in rules)
    else:
        is_lost = str(d.heat).count("DELETE_IN_PROGRESS") > str(d.calor).count("DELETE_IN_PROGRESS")
        # A rollback must still delete each object that it made.
        made, deleted = (str(d.calor).count(each) for each in ("CREATE_IN_PROGRESS", "DELETE_IN_PROGRESS"))
        is_left = d.fact("calor", "status", "") == ["ROLLBACK_COMPLETE"] and made > deleted
        is_lost = is_lost and d.fact("calor", "object", back=1) and not is_left
    return is_lost and has_failed(d, "heat") and d.fact("heat", "status", "") == d.fact("calor", "status", "")


@listed("events")
def a_check(d):
    is_repeated = not d.heat and d.fact("heat", "status", back=1) == ["CHECK_COMPLETE"] * len(d.calor or ())
    heat = d.fact("heat", "status") if is_repeated else d.heat
    return d.step.get("name") == "check" and without(d.calor, "CHECK_IN_PROGRESS") == heat


@listed("events in empty stacks", "events")
def events_of_an_empty_or_deleted_nested_stack(d):
    if d.aspect == "events":  # Heat lists them once the stack has resources again.
        missed = d.fact("calor", "events in empty stacks", back=1)
        return missed and d.calor and d.heat == [f"{missed[0]} {each}" for each in d.calor]
    return not d.heat


@listed("status", "events")
def a_scaling_signal(d):
    return d.is_of(types.SCALING) and cause_of(d).step["do"] == "signal" and is_lone_update(d, "calor", "heat")


@listed("status", "events")
def metadata_of_a_placeholder(d):
    now, before = cause_of(d).definitions()
    return (
        d.is_of(types.NONE) and is_lone_update(d, "calor", "heat") and (now.get("metadata") or before.get("metadata"))
    )


@listed("events")
def waiting_for_a_signal(d):
    return d.is_of(types.WAIT) and without(d.calor, _SECOND_START) == d.heat


@listed("events")
def a_cancel_with_rollback(d):
    is_cancelled = any(cue.get("action") == "cancel_update" for cue in d.step.get("meanwhile", ()))
    return is_cancelled and without(d.heat, f"CREATE_COMPLETE(?= {DELETE})") == d.calor


@listed("events", "parameter", "output", parts_ways=True)
def a_change_that_is_certain_to_fail(d):
    ends = [d.fact(side, "status", "") for side in d.sides]
    both_failed = ends == [["UPDATE_FAILED"]] * 2 or (ends == [["ROLLBACK_COMPLETE"]] * 2 and d.aspect == "events")
    heat, calor = ([d.fact(side, "events", path) for path in d.paths(side)] for side in d.sides)
    is_foreseen = both_failed and "FAILED" in str(heat) and "Test Resource failed" not in d.reasons("heat")
    is_untouched = all(
        d.fact("calor", "object", x) == d.fact("calor", "object", x, 1) for x in d.earlier_paths("calor")
    )
    return is_foreseen and is_untouched and all(each in (None, ["UPDATE_FAILED"]) for each in calor)


@listed("events", parts_ways=True)
def a_check_that_fails(d):
    both_failed = all(d.fact(side, "status", "") == ["CHECK_FAILED"] for side in d.sides)
    return d.step.get("name") == "check" and both_failed and d.calor and not d.heat


@listed("events", parts_ways=True)
def a_changed_delay(d):
    return d.is_of(types.DELAY) and d.calor == [UPDATE] and "CREATE_COMPLETE" in str(d.heat)


@listed("object", parts_ways=True)
def a_change_between_empty_values(d):
    old, new = d.replaced_properties()
    if (old, new) == ({}, {}) or not (found := installed().get(d.type())):
        return False
    replaces = {key for key, each in found.properties.items() if each.change.replaces}
    replaces |= {"value"} if new.get("update_replace") else set()
    changed = [(old.get(key), new.get(key)) for key in replaces if old.get(key) != new.get(key)]
    is_emptied = changed and all(before in EMPTY and after in EMPTY for before, after in changed)
    return is_emptied and d.calor == d.fact("calor", back=1)


@listed("events")
def a_scaling_signal_that_changes_nothing(d):
    return d.is_of(types.POLICY) and (d.heat, d.calor) == (None, ["SIGNAL_COMPLETE"])


@listed("status", parts_ways=True)
def a_rollback_of_a_new_reference(d):
    is_stuck = (d.heat, d.calor) == (["ROLLBACK_FAILED"], ["ROLLBACK_COMPLETE"])
    return is_stuck and re.search("Referenced Attribute|specified reference", d.message("heat"))


@listed("status", parts_ways=True)
def a_check_of_a_failed_test_resource(d):
    has_failed = d.fact("heat", back=1) == ["UPDATE_FAILED"]
    return is_test(d, d.subject) and has_failed and (d.heat, d.calor) == (["CHECK_COMPLETE"], ["CHECK_FAILED"])


@listed("status", "events")
def a_snapshot_of_a_nested_stack(d):
    cause = cause_of(d)
    is_its_status = d.aspect == "events" or set(d.calor or ()) == {"SNAPSHOT_COMPLETE"}
    return "/" in d.subject and cause.step["do"] == "snapshot" and not cause.heat and is_its_status


@listed("status", "events")
def metadata_that_reads_another_resource(d):
    cause = cause_of(d)
    metadata = json.dumps(cause.definitions()[0].get("metadata"))
    parent = d.subject[: d.subject.rfind("/") + 1]
    read = re.findall(r'"(?:get_attr|get_resource|Ref)": \[?"(\w+)"', metadata)
    return any(cause.fact("calor", "events", parent + name) for name in read) and is_lone_update(d, "calor", "heat")


@listed("events", "output", parts_ways=True)
def a_change_of_metadata_in_the_parent(d):
    reader = json.dumps(d.output() if d.aspect == "output" else d.definitions()[0]).lower()

    def is_read(parent):
        now, before = d.at(subject=parent).definitions()
        inner = json.dumps(d.step.get("body", {}).get("files", {}).get(d.fact("calor", "type", parent)[0], {}))
        is_direct = d.subject.startswith(f"{parent}/") and "facade" in reader
        is_through_output = f'"{parent}"' in reader and "facade" in inner.lower()
        return now.get("metadata") != before.get("metadata") and (is_direct or is_through_output)

    is_missed = d.heat == d.fact("heat", back=1) if d.aspect == "output" else not d.heat
    return is_missed and any(is_read(path) for path in d.paths("calor") if "/" not in path) and is_carried_out(d)


@listed("status", "output", parts_ways=True)
def a_removal_policy_that_names_no_member(d):
    def named_in(group):
        policies = d.at(subject=group).definitions()[0].get("properties", {}).get("removal_policies", ())
        return {str(name) for each in policies for name in each["resource_list"]}

    if d.aspect == "output":
        group, attribute = d.attribute()
        if attribute != "removed_rsrc_list":
            return False
        heat, calor = (set((each or {}).get("value") or ()) for each in (d.heat, d.calor))
        return heat < calor and calor - heat <= named_in(group)
    group, _, name = d.subject.rpartition("/")
    return name in named_in(group) and d.heat and not d.calor


@listed("status", parts_ways=True)
def a_snapshot_of_a_failed_resource(d):
    has_failed = "FAILED" in str(d.fact("calor", back=1)) and d.fact("calor", "status", "") == ["SNAPSHOT_FAILED"]
    return d.step["do"] == "snapshot" and has_failed and d.heat == ["SNAPSHOT_COMPLETE"]


@listed("status", parts_ways=True)
def an_update_of_a_group_that_has_scaled(d):
    group = d.subject.partition("/")[0]
    now, before = (each.get("properties", {}).get("desired_capacity") for each in d.at(subject=group).definitions())

    def size(side, back=0):
        members = (d.fact(side, "status", f"{group}/member{number}", back) for number in range(d.number + 1))
        return sum(len(each or ()) for each in members)

    is_unchanged = now == before or "template" not in d.step.get("body", ())
    has_scaled = any(step["do"] == "signal" for step in d.story[: d.number])
    return has_scaled and is_unchanged and size("heat") == now != size("calor") == size("calor", back=1)


@listed("status", parts_ways=True)
def a_rollback_of_a_nested_stack(d):
    is_stuck = (d.heat, d.calor) == (["ROLLBACK_FAILED"], ["ROLLBACK_COMPLETE"])
    return is_stuck and re.search(r"resources\.\w+: Stack \w+ cancelled", d.message("heat"))


@listed("events", parts_ways=True)
def a_restricted_update_that_changes_nothing(d):
    now, before = (each.get("properties") or {} for each in d.definitions())
    is_refused = "UPDATE_FAILED" in str(d.heat) and f"{d.subject}: update is restricted" in d.reasons("heat")
    return is_refused and now == before and not d.calor and is_carried_out(d)


@listed("events")
def a_failure_that_is_reported_late(d):
    return not d.subject and d.calor and without(d.heat, r"(?:(?<=_COMPLETE)|(?<=_FAILED)) \w+_FAILED$") == d.calor


@listed("status", parts_ways=True)
def a_rolling_update_that_also_resizes(d):
    group = d.subject.partition("/")[0]
    if not d.at(subject=group).is_of(types.SCALING) or "/" not in d.subject:
        return False
    now, before = (each.get("properties", {}) for each in d.at(subject=group).definitions())

    def size(side, back=0):
        members = (d.fact(side, "status", f"{group}/member{number}", back) for number in range(d.number + 1))
        return sum(len(each or ()) for each in members)

    keeps_some = now.get("rolling_updates", {}).get("min_in_service")
    is_resized = size("heat") == size("calor") != size("calor", back=1)
    return keeps_some and is_resized and now.get("resource") != before.get("resource") and is_carried_out(d)
