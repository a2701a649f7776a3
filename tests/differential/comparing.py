"""Finding where two traces of one story differ."""

import json
import re
from dataclasses import dataclass, field

from tests.differential.deliberate import DELIBERATE
from tests.differential.facts import REPLACED, facts_of
from tests.differential.resources import PROPERTIES

_ABOUT_RESOURCES = ("status", "type", "object", "events", "events in empty stacks", "cloud")
_AGE = re.compile(r"<id of (\S+) from step \d+>")


@dataclass
class Side:
    """What one service did."""

    steps: list  # its trace's
    facts: list


@dataclass
class Difference:
    story: list
    sides: dict  # "heat" and "calor"
    number: int  # of the step
    aspect: str
    subject: str

    @property
    def step(self):
        return self.story[self.number]

    def fact(self, side, aspect=None, subject=None, back=0):
        """The fact that differs, or another one. `back` counts the steps that the service accepted."""
        facts = self.sides[side].facts
        earlier = [each for each in facts[: self.number] if ("status", "") in each]
        found = facts[self.number] if not back else earlier[-back] if back <= len(earlier) else {}
        return found.get((aspect or self.aspect, self.subject if subject is None else subject))

    def at(self, number=None, aspect=None, subject=None):
        """The same comparison in another step, or of another fact."""
        number, subject = self.number if number is None else number, self.subject if subject is None else subject
        return Difference(self.story, self.sides, number, aspect or self.aspect, subject)

    def paths(self, side):
        """The resources that the service lists after the step."""
        return [path for aspect, path in self.sides[side].facts[self.number] if aspect == "type"]

    def earlier_paths(self, side):
        """The resources that the service listed before the step."""
        return next((found for n in range(self.number - 1, -1, -1) if (found := self.at(n).paths(side))), [])

    def type(self):
        """The resource's built-in type."""
        return next((each for each in PROPERTIES if self.is_of(each)), None) or self.fact("heat", "type")[0]

    def is_of(self, type):
        # A story names each resource after its type, which an alias hides from the listing.
        return re.fullmatch(rf"{type.split('::')[-1].lower()}\d+", self.subject.split("/")[-1])

    def message(self, side):
        """Why the service refused the step, or else the reason for the stack's status."""
        seen = self.sides[side].steps[self.number]
        return seen.get("message") or seen.get("stack", {}).get("stack_status_reason", "")

    def reasons(self, side):
        """All that the service said of the step: its refusal, or the reasons of its events."""
        events = self.sides[side].steps[self.number].get("events", ())
        return "\n".join([self.message(side), *(each.get("resource_status_reason") or "" for each in events)])

    def has_resources_inside(self):
        return any(path.startswith(f"{self.subject}/") for side in self.sides for path in self.paths(side))

    def replaced_properties(self):
        """The values that Heat gave the resource's properties, before and after it replaced it in this step."""
        return self.sides["heat"].facts[self.number].get((REPLACED, self.subject), [{}, {}])

    def _templates(self):
        return [x["body"]["template"] for x in self.story[self.number :: -1] if "template" in x.get("body", ())]

    def template(self):
        return next(iter(self._templates()), {})

    def output(self):
        """The expression of the output."""
        found = (x["outputs"][self.subject]["value"] for x in self._templates() if self.subject in x.get("outputs", ()))
        return next(found, None)

    def output_error(self, side):
        outputs = self.sides[side].steps[self.number].get("stack", {}).get("outputs", ())
        return next((each.get("output_error") or "" for each in outputs if each["output_key"] == self.subject), "")

    def attribute(self):
        """The resource and the attribute that an output reads, if it does nothing else."""
        path = value.get("get_attr") if isinstance(value := self.output(), dict) else None
        return tuple(path[:2]) if isinstance(path, list) and len(path) > 1 else (None, None)

    def definitions(self):
        """The resource's definition in the last two templates that had one, the newer first."""
        found = [{}, {}]
        for step, seen in zip(self.story[: self.number + 1], self.sides["heat"].steps, strict=False):
            body = step.get("body", {}) if seen["reply"] == 200 else {}
            parent, _, name = self.subject.rpartition("/")
            templates = body.get("files", {}).values() if parent else [body.get("template")]
            found += [x["resources"][name] for x in templates if isinstance(x, dict) and name in x.get("resources", ())]
        return found[-1], found[-2]

    @property
    def heat(self):
        return self.fact("heat")

    @property
    def calor(self):
        return self.fact("calor")

    def __str__(self):
        values = (f"{side} {json.dumps(self.fact(side), ensure_ascii=False)}" for side in self.sides)
        return f"step {self.number} ({self.step['do']}), {self.aspect} of {self.subject or 'the stack'}: " + ", ".join(
            values
        )


@dataclass
class Verdict:
    unlisted: list = field(default_factory=list)  # the differences in the first step that has any
    deliberate: set = field(default_factory=set)  # the names of the listed differences that were met
    steps: int = 0  # how many steps were compared


def compare(story, heat_trace, calor_trace):
    traces = {"heat": _without_deleted(heat_trace), "calor": calor_trace}
    sides = {name: Side(trace["steps"], facts_of(story, trace)) for name, trace in traces.items()}
    verdict, races = Verdict(), _Races()
    for number, step in enumerate(story):
        heat, calor = (side.facts[number] for side in sides.values())
        keys = [("reply", "")] if heat["reply", ""] != calor["reply", ""] else list(heat | calor)
        races.begin(step, [side.facts[number] for side in sides.values()], [s.steps[number] for s in sides.values()])
        partings = []
        for key in keys:
            if key[0] == REPLACED or races.steady(key, heat.get(key)) == races.steady(key, calor.get(key)):
                continue
            difference = Difference(story, sides, number, *key)
            # A rule that lets the comparison go on is preferred.
            explaining = (each for each in DELIBERATE if each.explains(difference))
            if listed := min(explaining, key=lambda each: each.parts_ways, default=None):
                verdict.deliberate.add(listed.name)
                partings += [difference] * listed.parts_ways
            else:
                verdict.unlisted.append(difference)
        verdict.steps += 1
        verdict.unlisted = [x for x in verdict.unlisted if not any(_may_follow(x, y, races.edges) for y in partings)]
        if partings or verdict.unlisted:
            break
        races.end(step, heat)
    return verdict


def _without_deleted(trace):
    """Heat goes on listing a deleted resource for a moment after the operation has ended."""

    def tidied(seen):
        return seen | {"resources": [x for x in seen.get("resources", ()) if x["resource_status"] != "DELETE_COMPLETE"]}

    return trace | {"steps": [tidied(each) for each in trace["steps"]]}


def _may_follow(difference, parting, edges):
    """Whether a difference may be a consequence of the deliberate one, in the same step, at which the stacks part."""
    heat, calor = (str(difference.fact(side, "status", "")) for side in difference.sides)
    if (difference.aspect, difference.subject) == ("status", "") and "FAILED" in calor and "FAILED" not in heat:
        return False
    if re.search("FAILED|ROLLBACK", heat + calor):
        return True
    if not all(each.subject and each.aspect in _ABOUT_RESOURCES for each in (difference, parting)):
        return True
    origin = parting.subject.partition("/")[0]
    in_line = _reachable(origin, edges) | _reachable(origin, {(b, a) for a, b in edges})
    return difference.subject.partition("/")[0] in in_line


def _is_within(path, others):
    return any(f"{path}/".startswith(f"{other}/") for other in others)


def _reachable(start, edges):
    found, pending = {start}, [start]
    while pending:
        here = pending.pop()
        new = {there for first, there in edges if first == here} - found
        found |= new
        pending += new
    return found


class _Races:
    """When a resource fails, chance decides how far the resources that run beside it get, in either service."""

    def __init__(self):
        self.open, self.past, self.edges, self.cued = set(), set(), set(), []

    def begin(self, step, both_facts, both_steps):
        paths = {path for facts in both_facts for aspect, path in facts if aspect in ("status", "events") and path}
        failed = {
            path
            for facts in both_facts
            for path in paths
            if step["do"] != "mark" and any("FAILED" in each for each in facts.get(("events", path), ()))
        }
        edges = {
            (resource["resource_name"], user)
            for seen in both_steps
            for resource in seen.get("resources", ())
            for user in resource["required_by"]
        }
        # After a rollback, only the request still says what the failed resource waited for.
        for name, definition in step.get("body", {}).get("template", {}).get("resources", {}).items():
            edges |= {(needed, name) for needed in paths if f'"{needed}"' in json.dumps(definition)}
        self.edges, self.cued = edges, [cue["when"] for cue in step.get("meanwhile", ())]
        if step.get("name") == "check":
            return  # A check visits every resource, whatever fails.
        for path in failed:
            parent, _, name = path.rpartition("/")
            in_line = _reachable(name, edges) | _reachable(name, {(b, a) for a, b in edges})
            self.open |= {x for x in paths if x.rpartition("/")[0] == parent and x.rpartition("/")[2] not in in_line}
        self.past |= self.open

    def end(self, step, facts):
        if facts.get(("status", "")) == ["UPDATE_COMPLETE"] and step["do"] in ("apply", "patch"):
            self.open = set()

    def steady(self, key, value):
        """The part of a fact that no race can have changed."""
        aspect, subject = key
        if aspect == "replies meanwhile" and any(_is_within(each, self.open) for each in self.cued):
            return [status for status in value or () if status != 200]
        if aspect == "output" and self.open:
            return None
        if aspect in ("output", "cloud") and self.past:
            value = json.loads(_AGE.sub(self._without_age, json.dumps(value)))
        if aspect not in _ABOUT_RESOURCES or not subject:
            return value
        if _is_within(subject, self.open):
            return None
        if _is_within(subject, self.past) and aspect in ("status", "object"):
            return [each.split("_")[-1] if aspect == "status" else bool(each) for each in value or ()]
        return value

    def _without_age(self, found):
        return f"<id of {found[1]}>" if _is_within(found[1], self.past) else found[0]
