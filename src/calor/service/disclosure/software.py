"""Finding which parts of software configs and deployments are secret.

They are stored as servers receive them, without `Secret` marks, so the marks are recovered from the resource's
properties. If there are none to go by, as for a config created through the API, all content counts as secret.
"""

from calor.engine.contexts import shown_server
from calor.engine.metadata import shown_config
from calor.model import Record, Software, State
from calor.store.store import Store
from calor.template.values import Json, Secret, Value, conceal, has_secret, masked, reveal
from calor.types.software import deployment_of, is_config, source_of

STATUS_CODE = "deploy_status_code"
CREDENTIALS = ("deploy_signal_id", "deploy_password")
# The fields of a config that are copied from the property of the same name. Other properties form its content.
_FIELDS = ("name", "group", "inputs", "outputs", "options")
_ID_LENGTH = 36


def _concealed(values: Value) -> Value:
    """Mark values as secret. A map's keys and the exit status stay visible."""
    if not isinstance(values, dict):
        return conceal(values)
    return {name: value if name == STATUS_CODE else conceal(value) for name, value in values.items()}


def _all_secret(config: Json) -> Json:
    inputs = [
        each | {key: conceal(each[key]) for key in ("value", "default") if key in each}
        for each in config.get("inputs") or ()
    ]
    content = {key: conceal(config[key]) for key in ("config", "options") if config.get(key)}
    return config | content | ({"inputs": inputs} if inputs else {})


def masked_config(row: Software) -> Json:
    shown: Json = masked(_all_secret(shown_config(row)))
    return shown


def masked_deployment(whole: Json) -> Json:
    values = {key: _concealed(whole[key]) for key in ("input_values", "output_values")}
    # Agents put a failed script's error output in the reason, and that may contain secrets.
    reason = {"status_reason": conceal(whole["status_reason"])} if whole["status"] == "FAILED" else {}
    shown: Json = masked(whole | values | reason)
    return shown


class SoftwareMarks:
    """Returns a root stack's configs and deployments with their secret parts marked. Methods block."""

    def __init__(self, store: Store, state: State) -> None:
        self._store, self._state = store, state
        self._sources: dict[str, Json | None] = {}

    def config(self, record: Record) -> Json:
        document, props = shown_config(record), record.spec.properties
        marked = document | {key: props[key] for key in (*_FIELDS, "config") if has_secret(props.get(key))}
        content = [value for key, value in props.items() if key not in (*_FIELDS, "config")]
        parts = [each["config"] for each in reveal(props.get("parts") or [])]
        if has_secret(content) or not all(self._is_open_part(each, document["config"]) for each in parts):
            marked["config"] = conceal(document["config"])
        return marked

    def _is_open_part(self, part: str, text: str) -> bool:
        is_literal = len(part) != _ID_LENGTH or part in text
        return is_literal or ((source := self._source(part)) is not None and not has_secret(source))

    def _source(self, id: str) -> Json | None:
        """Return the config with this id from any of the project's stacks, with its secrets marked."""
        if id not in self._sources:
            self._sources[id] = None  # Prevents endless recursion if a config refers to itself.
            found = self._store.records_of(self._state.root.project_id, id)
            self._sources[id] = next((self.config(each) for each in found if is_config(each.notes.data)), None)
        return self._sources[id]

    def _deployed_source(self, record: Record) -> Json:
        """Return the config that a deployment last ran, with its secrets marked.

        If the deployment's `config` property now refers to different content, there is no telling which parts of the
        old config were secret, so all of it is marked.
        """
        ran: Json = source_of(record.notes.data) or deployment_of(record.notes.data)["config"]
        id = reveal(self._props(record).get("config"))
        if not id and not source_of(record.notes.data):
            return {}
        source = self._source(id) if id else None
        is_same = source is not None and all(_same(reveal(source.get(key)), ran[key], key) for key in ran)
        return source if source is not None and is_same else _all_secret(ran)

    @staticmethod
    def _props(record: Record) -> Json:
        return record.spec.properties if record.progress.pending is None else record.progress.pending

    def _input_values(self, record: Record) -> Value:
        ran, stated = deployment_of(record.notes.data).get("input_values"), self._props(record).get("input_values")
        return stated if reveal(stated) == ran else _concealed(ran)

    def was_given_secrets(self, record: Record) -> bool:
        """Whether a deployment received secrets. If so, its outputs are secret, since its script may print them."""
        return has_secret([self._deployed_source(record), self._input_values(record)])

    def deployment(self, record: Record, whole: Json) -> Json:
        marked = whole | {"input_values": self._input_values(record)}
        if self.was_given_secrets(record):
            marked["output_values"] = _concealed(whole["output_values"])
        return marked

    def derived_config(self, record: Record) -> Json:
        derived, props = reveal(deployment_of(record.notes.data)["config"]), self._props(record)
        source, given = self._deployed_source(record), self._input_values(record)
        marked: Json = derived | {key: source[key] for key in (*_FIELDS, "config") if has_secret(source.get(key))}
        marked["inputs"] = [_input(each, source.get("inputs"), given, record) for each in derived.get("inputs") or ()]
        if has_secret(props.get("name")):
            marked["name"] = props["name"]
        is_filled_in = "input_key" in props
        if is_filled_in and has_secret([given, source.get("inputs")]):
            marked["config"] = conceal(derived["config"])
        return marked


def _same(shown: Value, stored: Value, key: str) -> bool:
    """Compare one field of two configs. For inputs, compare only names and defaults.

    A config as shown omits `replace_on_change` where that is false.
    """
    if key != "inputs":
        return bool(shown == stored)
    pairs = [[(each["name"], each.get("default")) for each in inputs or ()] for inputs in (shown, stored)]
    return pairs[0] == pairs[1]


def _input(entry: Json, declared: Value, given: Value, record: Record) -> Value:
    name = entry["name"]
    if name in CREDENTIALS:
        return entry | {"value": conceal(entry["value"])}
    if name == "deploy_server_id":
        return entry | {"value": shown_server(record)}
    declaration = next((each for each in reveal(declared) or () if each["name"] == name), None)
    if declaration and has_secret(declared):
        # Find this input's declaration with its secret marks. If the whole list of inputs is secret, so is this input.
        own = declared if isinstance(declared, Secret) else declared[reveal(declared).index(declaration)]
        if isinstance(own, Secret):
            return Secret(entry)
        entry = entry | {key: value for key, value in own.items() if has_secret(value)}
        entry["value"] = conceal(entry["value"]) if has_secret(own) else entry["value"]
    if name not in (reveal(given) or {}):
        return entry
    # If the whole `input_values` map is secret, so are the inputs' names, except names that the config declares.
    if isinstance(given, Secret):
        return entry | {"value": conceal(entry["value"])} if declaration else Secret(entry)
    return entry | {"value": given[name]}
