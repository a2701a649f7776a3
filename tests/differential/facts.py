"""Turning a trace into facts that do not depend on ids, random texts, counters or times."""

import json
import re

from tests.differential.resources import RANDOM_LENGTHS, SCALING

_RANDOM = re.compile("|".join(f"(?<![^\\W_])[A-Za-z0-9]{{{length}}}(?![^\\W_])" for length in RANDOM_LENGTHS))
# Joined words, and a resource's name, can be as long as a random text.
_WORD = re.compile("birch|cedar|true|ash.*(ash|elm|Oak)|^[a-z]{12,}[0-9]{1,2}$")
_CHOSEN = {
    "id": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"),
    "suffix": re.compile(r"(?<=-)[a-z2-7]{12}\b"),
    "mac": re.compile(r"fa:16:3e(:[0-9a-f]{2}){3}"),
    "time": re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z?"),
}
_ADDRESS = re.compile(r"\b\d+\.\d+\.\d+\.\d+\b")
_SETTINGS = ("tags", "disable_rollback", "timeout_mins")
_RULE_FIELDS = ("direction", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_ip_prefix")

# An aspect that is not compared, since only Heat reports it: a replaced resource's old and new properties.
REPLACED = "replaced"


def facts_of(story, trace):
    """For each step, a map from (aspect, subject) to what was seen. A resource's subject is its path, such as `a/0`."""
    reader = _Reader(story, trace["name"])
    return [reader.read(number, step) for number, step in enumerate(trace["steps"])]


def _in_order(values):
    return sorted(values, key=lambda value: json.dumps(value, sort_keys=True))


class _Reader:
    def __init__(self, story, name):
        self.name, self.written, self.number = name, json.dumps(story), 0
        self.places, self.scaling_groups = {}, set()  # by the ids of stacks
        self.members, self.labels, self.ids, self.born = {}, {}, {}, {}

    def read(self, number, step):
        facts = {("reply", ""): step["reply"]}
        if "stack" not in step:
            return facts
        self.number, stack = number, step["stack"]
        self.places[stack["id"]], self.ids[stack["id"]] = "", "the stack"
        listed = self._place(step["resources"])
        facts["status", ""], facts["replies meanwhile", ""] = [stack["stack_status"]], step["cue_replies"]
        for path, resource in listed:
            facts.setdefault(("status", path), []).append(resource["resource_status"])
            facts.setdefault(("type", path), []).append(resource["resource_type"])
            made = f"from step {self.born[resource['id']]}" if resource["id"] else None
            facts.setdefault(("object", path), []).append(made)
        events, replaced, live = {}, {}, {stack["id"], *(each["stack"] for each in step["resources"])}
        for event in step["events"]:
            if event["physical_resource_id"] == event["stack"]:
                if event["stack"] == stack["id"]:
                    events.setdefault(("events", "", ""), []).append(event["resource_status"])
            elif event["stack"] in self.places:
                aspect = "events" if event["stack"] in live else "events in empty stacks"
                key = aspect, self._path(event), (event["stack"], event["resource_name"])
                events.setdefault(key, []).append(event["resource_status"])
                if "properties" in event:
                    replaced.setdefault(key[1], []).append(event["properties"] or {})
        for (aspect, path, _), states in events.items():
            facts.setdefault((aspect, path), []).append(" ".join(states))
        for id, fields in step["objects"].items():
            if fields.get("status") == "DELETED":
                continue  # Nova shows a deleted server for a moment.
            if rules := fields.get("security_group_rules"):
                fields = fields | {"security_group_rules": _in_order([x[key] for key in _RULE_FIELDS] for x in rules)}
            fields = fields | {"tags": sorted(fields.get("tags") or ())}
            facts.setdefault(("cloud", self.ids[id]), []).append(self._plain(fields))
        facts = {key: _in_order(value) if isinstance(value, list) else value for key, value in facts.items()}
        facts |= {(REPLACED, path): both[:2] for path, both in replaced.items() if len(both) > 1}
        if stack["stack_status"] != "DELETE_COMPLETE":
            facts |= {("setting", name): stack.get(name) or None for name in _SETTINGS}
            facts |= {("parameter", name): self._plain(value) for name, value in stack["parameters"].items()}
            for output in stack.get("outputs", ()):
                value = (
                    {"error": True} if output.get("output_error") else {"value": self._plain(output["output_value"])}
                )
                facts["output", output["output_key"]] = value
        if "FAILED" in stack["stack_status"]:
            # Chance decides whether a group beside the failure has named its new members yet.
            self.members = {name: label for name, label in self.members.items() if label != f"member{number}"}
        return facts

    def _path(self, entry):
        name = entry["resource_name"]
        if entry["stack"] in self.scaling_groups:
            # The members have random names and are alike, so only their age tells them apart.
            if (entry["stack"], name) not in self.labels or name not in self.members:
                # A group that replaces another may use the same names.
                self.members[name] = self.labels[entry["stack"], name] = f"member{self.number}"
            name = self.labels[entry["stack"], name]
        return f"{self.places[entry['stack']]}/{name}".lstrip("/")

    def _place(self, resources):
        placed, waiting = [], resources
        while ready := [each for each in waiting if each["stack"] in self.places]:
            waiting = [each for each in waiting if each not in ready]
            for each in ready:
                placed.append((path := self._path(each), each))
                if each["nested"]:
                    self.places[each["nested"]] = path
                    if each["resource_type"] == SCALING:
                        self.scaling_groups.add(each["nested"])
                if each["id"]:
                    self.ids[each["id"]] = path
                    self.born.setdefault(each["id"], self.number)
        return placed

    def _plain(self, value):
        if isinstance(value, list):
            return [self._plain(each) for each in value]
        if isinstance(value, dict):
            if value and value.keys() <= self.members.keys():
                return _in_order([self.members[key], self._plain(each)] for key, each in value.items())
            return {self._plain(key): self._plain(each) for key, each in value.items() if key != "revision_number"}
        if not isinstance(value, str):
            return value
        if value in self.members:
            return self.members[value]
        value = _RANDOM.sub(lambda x: x[0] if _WORD.search(x[0]) else f"<{len(x[0])} random characters>", value)
        for id in sorted(self.ids, key=len, reverse=True):
            value = value.replace(id, f"<id of {self.ids[id]} from step {self.born.get(id, 0)}>")
        value = value.replace(self.name, "<stack>")
        for word, pattern in _CHOSEN.items():
            value = pattern.sub(f"<{word}>", value)
        return _ADDRESS.sub(lambda found: found[0] if found[0] in self.written else "<address>", value)
