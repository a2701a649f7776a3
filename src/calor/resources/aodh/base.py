"""What all alarm types share: actions, a schedule, and a rule whose fields depend on the type."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from typing import ClassVar

from calor.cloud.collection import Collection, Document
from calor.template.constraints import AllowedValues, Custom, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value
from calor.types.contract import SELF, Failure, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.differences import differs_from_stated
from calor.types.fields import without_empty
from calor.types.importer import OUTDATED, ById, Caveat, HeatResource
from calor.types.listing import only_reported
from calor.types.rest import COMMIT_FIRST, RestType, creation_by_description
from calor.types.schema import IN_PLACE, SHOW, Effect, Prop
from calor.types.search import Creation
from calor.types.usage import NO_QUOTA

ALARMS = Collection("alarming", "/alarms", None, "", id_key="alarm_id")

_STATES = {"alarm": "it goes off", "ok": "all is well", "insufficient_data": "there is too little data to tell"}
_ACTIONS = [f"{state}_actions" for state in _STATES]
_FLAGS = ("enabled", "repeat_actions")
_QUEUE = Prop("string", constraints=[Custom("zaqar.queue")], implemented=False)
_PERIOD = {
    "name": Prop("string", "A name that no other period of the alarm has.", required=True),
    "start": Prop(
        "string", "When it starts, as cron writes it.", required=True, constraints=[Custom("cron_expression")]
    ),
    "duration": Prop("integer", "How many seconds it lasts.", required=True, constraints=[Range(min=0)]),
    "timezone": Prop("string", "The time zone of `start`, such as Europe/Paris.", constraints=[Custom("timezone")]),
    "description": Prop("string", "What the period is for."),
}
COMMON = {
    "description": Prop("string", "What the alarm is for.", change=IN_PLACE),
    "enabled": Prop("boolean", "Whether it is evaluated.", default="true", change=IN_PLACE),
    "repeat_actions": Prop(
        "boolean", "Whether it acts at each evaluation, or only as its state changes.", default="true", change=IN_PLACE
    ),
    "severity": Prop(
        "string",
        "How much it matters.",
        default="low",
        change=IN_PLACE,
        constraints=[AllowedValues(["low", "moderate", "critical"])],
    ),
    "time_constraints": Prop(
        "list", "The periods in which it is evaluated; always, if none.", default=[], items=Prop("map", keys=_PERIOD)
    ),
    **{
        f"{state}_actions": Prop("list", f"URLs to call when {when}.", change=IN_PLACE, unordered=True)
        for state, when in _STATES.items()
    },
    **{
        f"{state}_queues": Prop("list", "Must be empty: queues need Zaqar.", default=[], change=IN_PLACE, items=_QUEUE)
        for state in _STATES
    },
}


def _is_on(flag: Value) -> bool:
    """Accept "true" as well as True, since Heat's schema gives these flags' default as a string."""
    return flag in (True, "true")


async def _urls_of_heat(resource: HeatResource) -> Json:
    shown = await resource.attributes(*_ACTIONS)
    outdated = {name: urls for name, urls in shown.items() if any("/signal" in url for url in urls)}
    return {OUTDATED: outdated} if outdated else {}


_CALLS_HEAT = Caveat(
    "alarms", "These call Heat until the next `calor up --existing`, whose plan shows their new addresses.", OUTDATED
)


class AlarmType(RestType):
    """The base of alarm types. The properties that are not in COMMON make up the alarm's rule."""

    service = "alarming"
    api = ALARMS
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    kind: ClassVar[str]
    rewritten: ClassVar[tuple[str, ...]] = ()  # the rule's fields that Aodh does not keep as they were sent
    attributes = {"show": SHOW}
    importer = ById(
        read_heat=_urls_of_heat, caveats=[_CALLS_HEAT], listing=only_reported("its URLs may hold credentials")
    )

    def problems(self, props: Json) -> Iterable[Invalid]:
        for name in _ACTIONS:
            if isinstance(props.get(name), list):
                for index, action in enumerate(props[name]):
                    if isinstance(action, str) and action and ":" not in action:
                        hint = "for a scaling policy, use {get_attr: [POLICY, alarm_url]}"
                        yield Invalid("bad-value", "An action must be a URL", name, index, hint=hint)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        is_equivalent = name in _FLAGS and _is_on(old.get(name)) and _is_on(new.get(name))
        return None if is_equivalent else super().effect(name, old, new)

    def rule(self, obj: Instance) -> Document:
        return without_empty(self.fields(obj, [name for name in self.properties if name not in COMMON]))

    def request(self, obj: Instance) -> Document:
        return {
            **without_empty(self.fields(obj, ["description", "severity", "time_constraints"])),
            **{name: _is_on(obj.props[name]) for name in _FLAGS},
            **{name: [action for action in obj.props.get(name, ()) if action] for name in _ACTIONS},
            "name": obj.name,
            "type": self.kind,
            f"{self.kind}_rule": self.rule(obj),
        }

    def creation(self, obj: Instance, token: str) -> Creation:
        # Create the alarm disabled until its id is stored, so that a duplicate from a lost request can never fire.
        creation = creation_by_description(obj, ALARMS, self.request(obj) | {"enabled": False}, token)
        by_name = {"q.field": "name", "q.op": "eq", "q.type": "string", "q.value": obj.name}
        return creation.listed_by(by_name)

    def _with_unstated(self, obj: Instance, found: Document) -> Document:
        """Build an update request. A field that the template leaves unset keeps its value in Aodh.

        The exception is a field that this update removed from the template, which is reset.
        """
        rule, sent = f"{self.kind}_rule", self.request(obj)
        real = found | (found.get(rule) or {})
        for name, prop in self.properties.items():
            field = prop.sent_as or name
            holder = sent if name in COMMON else sent[rule]
            is_left = holder.get(field) in (None, []) and name not in obj.changed and name not in _ACTIONS
            if is_left and field not in self.rewritten and real.get(field) not in (None, []):
                holder[field] = real[field]
        return sent

    async def _put(self, obj: Instance, is_new: bool = False, **instead: bool) -> None:
        """Replace the whole alarm, as Aodh has no partial update.

        The alarm's current `evaluate_timestamp` is sent back, because Aodh never again evaluates an alarm that lacks
        it.
        """
        if (found := await self.fetch(obj)) is None:
            raise Failure(f"{obj.id} no longer exists")
        kept = {field: found[field] for field in ("name", "state", "evaluate_timestamp") if found.get(field)}
        whole = self.request(obj) if is_new else self._with_unstated(obj, found)
        await ALARMS.update(obj.cloud, found["alarm_id"], whole | kept | instead)

    async def create(self, obj: Instance) -> Wait | None:
        if obj.id is None:
            await obj.make(SELF, lambda token: self.creation(obj, token))
            return COMMIT_FIRST
        await self._put(obj, is_new=True)
        return None

    async def update(self, obj: Instance) -> Wait | None:
        await self._put(obj)
        return None

    async def suspend(self, obj: Instance) -> Wait | None:
        await self._put(obj, enabled=False)
        return None

    async def resume(self, obj: Instance) -> Wait | None:
        return await self.update(obj)

    def rewrites(self, changed: Names[str], props: Json) -> Names[str]:
        return self.properties

    async def compare(self, obj: Instance, found: Document) -> Json:
        real, wanted = found | (found.get(f"{self.kind}_rule") or {}), self.request(obj)
        drifted = {name: real[name] for name in _ACTIONS if set(real[name] or ()) != set(wanted[name])}
        for name, value in (without_empty(obj.props) | {flag: wanted[flag] for flag in _FLAGS}).items():
            prop = self.properties[name]
            field = prop.sent_as or name
            is_compared = not (prop.change.replaces or name in _ACTIONS or field in self.rewritten)
            if is_compared and differs_from_stated(real.get(field, value), value):
                drifted[name] = real[field]
        return drifted
