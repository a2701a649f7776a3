"""The derived config that a server's agent receives: the deployed config, its input values, and how to signal."""

from calor.resources.heat.configs import UNGROUPED
from calor.resources.software.configs import COMPONENT
from calor.resources.swift import temp_urls
from calor.resources.swift.signals import TEMP_URL_SIGNAL
from calor.template.values import Json, Value
from calor.types import guests
from calor.types.contract import Failure, Instance

_LOGIN = {
    "auth_url": "Where to log in.",
    "username": "The name of the user to log in as.",
    "user_id": "The id of that user.",
    "password": "That user's password.",
    "project_id": "The project to log in to.",
    "region_name": "The region whose endpoint takes the signal.",
}


def actions_of(props: Json, config: Json) -> list[str]:
    """The actions on which a deployment runs its config."""
    content = config.get("config")
    if config.get("group") == COMPONENT and isinstance(content, dict):
        return [action for each in content.get("configs", ()) for action in each.get("actions", ())]
    return list(props["actions"])


def given_inputs(declared: list[Json], values: Json) -> list[Json]:
    """The config's declared inputs with their values, followed by the values that it does not declare."""
    inputs = [
        {key: value for key, value in each.items() if value is not None and (value or key != "replace_on_change")}
        | {"value": values.get(each["name"], each.get("default"))}
        for each in declared
    ]
    names = {each["name"] for each in declared}
    return inputs + [{"name": name, "type": "String", "value": values[name]} for name in values if name not in names]


def _own_inputs(obj: Instance, action: str, id: str) -> list[Json]:
    transport = obj.props["signal_transport"]
    inputs = {
        "server_id": (obj.props["server"], "The server that this is deployed to."),
        "action": (action, "The action that deploys it."),
        "stack_id": (guests.stack_path(obj), "The deployment's stack."),
        "resource_name": (obj.logical_name, "The deployment's name in its stack."),
        "signal_transport": (transport, "How the outputs are reported."),
    }
    # Each run has its own URL or password, so a late report cannot be mistaken for the next run's.
    if transport == "CFN_SIGNAL":
        inputs["signal_id"] = guests.signed_url(obj, "signal", id), "The URL to report the outputs to."
        inputs["signal_verb"] = guests.VERBS["signal"], "The HTTP method for that URL."
    elif transport == TEMP_URL_SIGNAL:
        inputs["signal_id"] = temp_urls.own_url(obj.data, "PUT", id), "The URL to report the outputs to."
        inputs["signal_verb"] = "PUT", "The HTTP method for that URL."
    elif transport == "HEAT_SIGNAL":
        login = guests.login(obj, id)
        inputs |= {name: (login[name], description) for name, description in _LOGIN.items() if login[name]}
    return [
        {"name": f"deploy_{name}", "type": "String", "value": value, "description": description}
        for name, (value, description) in inputs.items()
    ]


def _filled(content: Value, inputs: Json, key: str, is_strict: bool) -> Value:
    if isinstance(content, list):
        return [_filled(each, inputs, key, is_strict) for each in content]
    if not isinstance(content, dict):
        return content
    if len(content) == 1 and isinstance(name := content.get(key), str):
        if is_strict and name not in inputs:
            raise Failure(f"The Parameter ({name}) was not provided. The config reads it with {key}")
        return inputs.get(name)
    return {name: _filled(each, inputs, key, is_strict) for name, each in content.items()}


def derive(obj: Instance, config: Json, action: str) -> Json:
    """Build the derived config. It gets a new id each time, which tells the agent to run it again."""
    props, content, id = obj.props, config.get("config"), obj.runtime.new_id()
    inputs = given_inputs(config.get("inputs") or [], props.get("input_values", {})) + _own_inputs(obj, action, id)
    if "input_key" in props:
        values = {each["name"]: each["value"] for each in inputs}
        content = _filled(content, values, props["input_key"], props["input_values_validate"] == "STRICT") or {}
    return {
        "id": id,
        "name": props.get("name") or config.get("name") or obj.name,
        "group": config.get("group") or UNGROUPED,
        "config": content or "",
        "options": config.get("options") or {},
        "inputs": inputs,
        "outputs": config.get("outputs") or [],
    }
