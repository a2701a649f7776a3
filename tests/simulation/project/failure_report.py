"""A readable log of a simulation run, for finding out why it failed."""

import json
import re

from tests.simulation.project.transcript import MANUAL

_FLAGS = ("tags", "rollback", "revision", "imports", "forgets", "unprotect", "ignore", "resource")
_UUID = re.compile(r"([0-9a-f]{6})[0-9a-f]{2}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def _definitions(request):
    templates = {"": request.template, **{f"{name.rpartition('/')[2]}:": each for name, each in request.files.items()}}
    return {
        prefix + name: json.dumps(definition).replace('"', "")
        for prefix, template in templates.items()
        for name, definition in template["resources"].items()
    }


def _request(request, last_stated):
    """A request's lines. Its template is shown as the difference from the last one that the stack accepted."""
    given = {name: value for name in _FLAGS if (value := getattr(request, name)) not in (None, [], {})}
    outcome = request.outcome + (f": {request.message[:200]}" if request.message else "")
    yield f"USER {request.label} of {request.stack} through {request.door} {given or ''}: {outcome}"
    if not request.event_id:
        return
    if request.template:
        before, after = last_stated.get(request.stack, {}), _definitions(request)
        last_stated[request.stack] = after
        yield from (f"  {name}: {text}" for name, text in after.items() if before.get(name) != text)
        yield f"  {request.revision_name}" + "".join(f", no {name}" for name in before if name not in after)
    if request.plan:
        for each in request.plan["changes"]:
            action, id = "forget" if each["forgets"] else each["action"], each["physical_id"] or ""
            if id or action != "create":
                yield f"  plan: {action} {each['address']} {id} ({each['harm']}) {each['reason'] or ''}"
        for each in request.plan.get("outside_users", ()):
            yield f"  plan: {each['kind']} {each['id']} {each['effect']} ({each['address']})"
    listed = (
        f"{action} {each['resource_name']} {each['physical_resource_id']}"
        for preview in request.previews
        for action in ("updated", "replaced", "deleted")
        for each in preview[action]
    )
    yield from (f"  preview: {line}" for line in dict.fromkeys(listed))


def _event(event):
    if event.address and (event.is_of_stack or event.status == "IN_PROGRESS"):
        return
    reason = "" if event.reason.endswith(("state changed", "started", "successfully")) else event.reason
    if event.address:
        yield f"  {event.stack}/{event.address} {event.action}_{event.status} {event.physical_id or ''} {reason}"
    else:
        yield f"{event.stack} {event.action}_{event.status} {reason}"


def _loss(loss):
    along, sender = f" along with {loss.along_with}" if loss.along_with else "", loss.request.global_id
    yield f"    {'lost' if sender == MANUAL else 'LOST'} {loss.kind} {loss.id} {loss.how}{along}, by {sender}"


def in_words(transcript, faults):
    """The whole log, in order of time. Ids are cut to their first six digits."""
    last_stated = {}
    entries = [(each.sent_at or each.asked_at, _request(each, last_stated)) for each in transcript.requests]
    entries += [(each.time, _event(each)) for each in transcript.events]
    entries += [(each.request.time, _loss(each)) for each in transcript.losses if each.request]
    entries += [(time, [text.upper()[0] + text[1:]]) for time, text in transcript.remarks]
    entries.sort(key=lambda each: each[0])
    lines = [f"{time % 1e5:8.3f} {line}".rstrip() for time, lines in entries for line in lines]
    return _UUID.sub(r"\1", "\n".join([*lines, *(f"FAULT {each}" for each in faults)]))
