"""Deployments: a config put in a server's metadata, and the wait for what its agent reports."""

import re
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from typing import TypedDict

from calor.model import COMPLETE, FAILED, IN_PROGRESS
from calor.resources import halted_servers
from calor.resources.software import targets
from calor.resources.software.deployment_importer import IMPORTER
from calor.resources.software.derived import actions_of, derive, given_inputs
from calor.resources.software.handles import TRANSPORTS
from calor.resources.software.waiting import SIMULATED_SIGNAL_NOTE, Senders, senders_of, wait_for
from calor.resources.swift import mirrors, signals, storage, temp_urls
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value, is_known, reveal, same
from calor.types import guests
from calor.types.contract import Failure, Health, Instance, Peer, Reachability, ResourceType, ScriptFailed, Wait
from calor.types.notes import scratch_as
from calor.types.schema import IN_PLACE, SHOW, Attr, Harm, Prop
from calor.types.software import deployment_notes, deployment_of

Find = Callable[[Value], Peer | Unknown | None]

COMMON = {
    "config": Prop("string", "The id of the config to deploy.", change=IN_PLACE),
    "input_values": Prop("map", "Values for the config's inputs.", change=IN_PLACE),
    "actions": Prop(
        "list",
        "The actions on which the config is run.",
        default=["CREATE", "UPDATE"],
        change=IN_PLACE,
        constraints=[AllowedValues(["CREATE", "UPDATE", "DELETE", "SUSPEND", "RESUME"])],
    ),
    "name": Prop("string", "A server runs its deployments in the order of their names.", change=IN_PLACE),
    "signal_transport": Prop(
        "string",
        "How the agent reports: at a signed URL, in Swift, after a login, or not at all.",
        default="CFN_SIGNAL",
        constraints=[AllowedValues(TRANSPORTS)],
    ),
}
STRUCTURED = {
    "input_key": Prop("string", "The function that stands for an input in the config.", default="get_input"),
    "input_values_validate": Prop(
        "string",
        "With STRICT, an input that the config reads must exist.",
        default="LAX",
        constraints=[AllowedValues(["LAX", "STRICT"])],
    ),
}
_RESULTS = ("deploy_stdout", "deploy_stderr", "deploy_status_code")
_CODE = "deploy_status_code"
_LOOK_EVERY_S = 10
_REPORT_BYTES = 1024 * 1024  # heat-agents trims what it reports to fit this
_SIMULATED_OUTPUTS = {"Number": "0", "Json": "{}", "Boolean": "false"}


class _Scratch(TypedDict, total=False):
    offered: bool  # This action's config is in the server's metadata.
    mirrored: bool  # The config is also in the metadata's copy in Swift, if the server has one.
    withdrawn: bool  # The config has been removed from the metadata, for deletion.
    awaited: Senders
    look_at: float  # for a step that polls Swift: the `elapsed_s` at which to check on the server again


_scratch = scratch_as(_Scratch)


def _reported(description: str) -> Attr:
    return Attr("string", description, changes_with=tuple(COMMON))


class SoftwareDeployment(ResourceType):
    """Runs a config on a server. Each of the config's outputs is also an attribute."""

    name = "OS::Heat::SoftwareDeployment"
    loss = Harm.NONE
    takes_signals = True
    properties = {**COMMON, "server": Prop("string", "The id of the server to run it on.", required=True)}
    attributes = {
        "deploy_stdout": _reported("What the config printed."),
        "deploy_stderr": _reported("What it printed as errors."),
        _CODE: _reported("Its exit status."),
        "show": SHOW,
    }
    more_attributes = _reported("The config's outputs, by name.")
    importer = IMPORTER

    def problems(self, props: Json) -> Iterable[Invalid]:
        return guests.transport_problems(props, "signal_transport", "CFN_SIGNAL, HEAT_SIGNAL or TEMP_URL_SIGNAL")

    def also_needs(self, props: Json) -> Iterable[str]:
        return [storage.SERVICE] if signals.is_wanted(props) else []

    def implies(self, props: Json) -> Iterable[tuple[Value, str, Value]]:
        yield props.get("server"), targets.FORMAT, targets.SOFTWARE_CONFIG

    def review(self, props: Json, find: Find) -> Iterable[Invalid]:
        return targets.server_problems(find(props["server"]), props["server"]) if "server" in props else ()

    def reachability(self, props: Json) -> Reachability:
        if signals.is_wanted(props):
            return Reachability.NEVER
        # Nothing waits for a NO_SIGNAL deployment, so its server may poll for it after the operation has ended.
        return Reachability.ALWAYS if props.get("signal_transport") == "NO_SIGNAL" else Reachability.DURING_OPERATIONS

    def outgrown(self, props: Json, data: Json, find: Find) -> bool | None:
        """Replace the deployment if an input that is marked `replace_on_change` has a new value."""
        before = deployment_of(data).get("config", {}).get("inputs", [])
        config = find(props["config"]) if props.get("config") else None
        declared = reveal(config.props.get("inputs", [])) if isinstance(config, Peer) else before
        values, old = props.get("input_values", {}), {each["name"]: each["value"] for each in before}
        if not (isinstance(declared, list) and all(isinstance(each, dict) for each in declared)):
            return None
        marked = [each for each in declared if each.get("replace_on_change")]
        if marked and not (isinstance(values, dict) and is_known([each["name"] for each in marked])):
            return None
        inputs = given_inputs(marked, values)[: len(marked)] if marked else []
        verdicts = [same(old[each["name"]], each["value"]) for each in inputs if each["name"] in old]
        return True if False in verdicts else None if None in verdicts else False

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = obj.id or obj.runtime.new_id()
        return await _run(obj, "CREATE")

    async def update(self, obj: Instance) -> Wait | None:
        return await _run(obj, "UPDATE") if obj.changed else None

    async def delete(self, obj: Instance) -> Wait | None:
        if (
            "source" in deployment_notes(obj)
            and not _scratch(obj).get("withdrawn")
            and (wait := await _run(obj, "DELETE"))
        ):
            return wait
        if "deployment" in deployment_notes(obj) and (server := await _mirrored_server(obj)):
            obj.server_id, _scratch(obj)["withdrawn"] = None, True
            if await storage.is_offered(obj.cloud):
                await obj.mirror(server)
        return await temp_urls.close_own(obj)

    async def suspend(self, obj: Instance) -> Wait | None:
        return await _run(obj, "SUSPEND")

    async def resume(self, obj: Instance) -> Wait | None:
        return await _run(obj, "RESUME")

    def check_signal(self, props: Json, details: Value) -> None:
        if details is not None and not isinstance(details, dict):
            raise Invalid("bad-signal", "A deployment's signal is a JSON object that holds its outputs")

    def signal(self, obj: Instance, details: Value) -> str | None:
        if deployment_notes(obj).get("deployment", {}).get("status") != IN_PROGRESS:
            return None
        # An agent's signal says which config it reports on. One that a user sends does not, so assume the current one.
        awaited = deployment_notes(obj).get("awaited_config", "")
        if (details or {}).get(guests.REPORTS_ON, awaited) != awaited:
            return f"Signal: deployment {obj.id} ignored a report on an earlier config"
        return _record_report(obj, details or {})

    async def observe(self, obj: Instance) -> Health:
        if _scratch(obj).get("withdrawn"):
            return Health.GONE
        status = deployment_notes(obj).get("deployment", {}).get("status")
        return Health.BROKEN if status == FAILED else Health.BUSY if status == IN_PROGRESS else Health.READY

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        deployment = deployment_notes(obj).get("deployment", {})
        values = deployment.get("output_values") or {}
        declared = deployment_notes(obj).get("source", {}).get("outputs") or ()
        shown = {key: value for key, value in deployment.items() if key != "config"}
        return {
            **{name: values.get(name) for name in _RESULTS},
            "*": dict.fromkeys(each["name"] for each in declared) | values,
            "show": {"id": obj.id, "server_id": obj.server_id, **shown} if shown else None,
        }


class StructuredDeployment(SoftwareDeployment):
    """Runs a structured config on a server, with the inputs filled in where the config reads them."""

    name = "OS::Heat::StructuredDeployment"
    properties = {**SoftwareDeployment.properties, **STRUCTURED}


def _now(obj: Instance) -> str:
    return datetime.fromtimestamp(obj.runtime.now(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


async def _source(obj: Instance, action: str) -> Json:
    """The config to deploy. A copy is stored, since the config may be deleted before a later action needs it."""
    if action in ("CREATE", "UPDATE") or "source" not in deployment_notes(obj):
        id = obj.props.get("config")
        config = await obj.software_config(id) if id else {}
        if config is None:
            raise Failure(f"Software config with id {id} not found")
        deployment_notes(obj)["source"] = config
    return deployment_notes(obj)["source"]


async def _run(obj: Instance, action: str) -> Wait | None:
    if "offered" not in _scratch(obj):
        config = await _source(obj, action)
        if action not in actions_of(obj.props, config) or (action == "DELETE" and await _never_ran(obj)):
            return None
        if signals.is_wanted(obj.props):
            await temp_urls.open_own(obj)
        _offer(obj, config, action)
    if "mirrored" not in _scratch(obj):
        if server := await _mirrored_server(obj):
            await obj.mirror(server)
        _scratch(obj)["mirrored"] = True
    if signals.is_wanted(obj.props):
        await _collect(obj)
    deployment = deployment_notes(obj)["deployment"]
    if deployment["status"] == FAILED:
        code = str((deployment["output_values"] or {}).get(_CODE))
        exit_code = int(code) if re.fullmatch("-?[0-9]{1,9}", code) and code != "0" else None
        reason = deployment["status_reason"]
        # Through the API, an agent words the reason itself.
        said = deployment["output_values"] if _CODE in str(reason) else reason
        raise ScriptFailed(f"Deployment to server failed: {reason}", said, exit_code)
    return await _wait(obj, action) if deployment["status"] == IN_PROGRESS else None


async def _mirrored_server(obj: Instance) -> str | None:
    """The record id of the deployment's server, if that server polls Swift for its metadata."""
    server = await obj.foreign(obj.props["server"])
    return server.record_id if server and mirrors.held(server.data) else None


async def _collect(obj: Instance) -> None:
    """Process the agent's report in Swift, if there is one."""
    deployment, container = deployment_notes(obj)["deployment"], temp_urls.own_container(obj.data)
    if not container or deployment["status"] != IN_PROGRESS:
        return
    report = await storage.get(obj.cloud, container, deployment["config_id"], _REPORT_BYTES)
    if report and deployment["status"] == IN_PROGRESS:  # A user may have signalled meanwhile.
        try:
            obj.note(_record_report(obj, signals.parse(report.body, _REPORT_BYTES)))
        except Invalid as error:
            deployment.update({"status": FAILED, "status_reason": f"Its signal could not be used: {error.message}"})


async def _never_ran(obj: Instance) -> bool:
    """Whether the server's agent has never polled or reported.

    If so, the deployment's DELETE action has nothing to undo, and there is no agent to run it.
    """
    deployment = deployment_notes(obj).get("deployment", {})
    if deployment.get("status") != IN_PROGRESS or deployment["output_values"] is not None:
        return False
    server = await obj.foreign(obj.props["server"])
    return server is not None and guests.first_polled_at(server.data) is None


def _offer(obj: Instance, config: Json, action: str) -> None:
    guests.ensure_credential(obj)
    derived, former = derive(obj, config, action), deployment_notes(obj).get("deployment", {})
    waits = obj.props["signal_transport"] != "NO_SIGNAL"
    deployment_notes(obj)["deployment"] = {
        "config": derived | {"creation_time": _now(obj)},
        "config_id": derived["id"],
        "action": action,
        "status": IN_PROGRESS if waits else COMPLETE,
        "status_reason": "Deploy data available" if waits else "Not waiting for outputs signal",
        "input_values": obj.props.get("input_values"),
        "output_values": former.get("output_values"),
    }
    if former:
        deployment_notes(obj)["deployment"]["updated_time"] = _now(obj)
    deployment_notes(obj)["awaited_config"] = derived["id"]
    obj.server_id, _scratch(obj)["offered"] = obj.props["server"], True


async def _wait(obj: Instance, action: str) -> Wait | None:
    if obj.guest_endpoint.is_unattended:
        outputs = [
            each for each in deployment_notes(obj)["deployment"]["config"]["outputs"] if not each.get("error_output")
        ]
        values = {each["name"]: _SIMULATED_OUTPUTS.get(each.get("type", ""), "") for each in outputs}
        _record_report(obj, {"deploy_stdout": "", "deploy_stderr": "", _CODE: 0, **values})
        obj.note(SIMULATED_SIGNAL_NOTE)
        return None
    uses_swift = signals.is_wanted(obj.props)
    cannot_receive_signal = obj.guest_endpoint.base_url is None and not uses_swift
    if obj.elapsed_s >= _scratch(obj).get("look_at", 0) or "awaited" not in _scratch(obj) or cannot_receive_signal:
        server = await obj.foreign(obj.props["server"])
        # A server that no stack owns may not be Nova's, so its absence from Nova must not fail the deployment. Ask Nova
        # about it only on DELETE, where a missing server just ends the wait.
        machine = await targets.machine(obj, server) if server or action == "DELETE" else {}
        if machine is None:
            if action != "DELETE":
                raise Failure(f"The server {obj.props['server']} no longer exists")
            obj.note("Its server is gone, so its config was not run")
            return None
        is_silent = targets.is_agent_down(machine, obj.elapsed_s)
        if is_silent and action == "DELETE" and deployment_notes(obj)["deployment"]["status"] == IN_PROGRESS:
            raise halted_servers.blocked(machine, "run the deployment's DELETE action")
        if uses_swift and obj.guest_endpoint.base_url is None and targets.polled_url(server):
            raise Failure(f"It runs on {action}, and nothing listens for its server's polls; add --listen ADDRESS")
        stranger = f"the server {obj.props['server']} (which calor did not make)"
        remark = f", which is {machine['status']}" if is_silent else targets.polls_elsewhere(obj, server)
        awaited = senders_of([server] if server else [], stranger, remark)
        _scratch(obj).update({"awaited": awaited, "look_at": obj.elapsed_s + _LOOK_EVERY_S - 1 if uses_swift else 0})
        # The signal may have arrived during the cloud calls above.
        if deployment_notes(obj)["deployment"]["status"] != IN_PROGRESS:
            return Wait("its outputs", 0)
    if cannot_receive_signal:
        raise Failure(f"It runs on {action}, and nothing listens for its signal; add --listen ADDRESS")
    seconds = signals.look_again_s(obj.elapsed_s) if uses_swift else _LOOK_EVERY_S
    return wait_for(obj, f"the outputs of its {action}", _scratch(obj)["awaited"], None, seconds, polls=uses_swift)


def _record_report(obj: Instance, details: Json) -> str:
    deployment, code = deployment_notes(obj)["deployment"], details.get(_CODE)
    given = [each for each in deployment["config"]["outputs"] if each["name"] in details]
    exited = bool(code) and str(code) != "0"
    faults = {_CODE: f"Deployment exited with non-zero status code: {code}"} if exited else {}
    faults |= {each["name"]: details[each["name"]] for each in given if each.get("error_output")}
    values = {name: details.get(name) for name in (*(each["name"] for each in given), *_RESULTS)}
    reason = ", ".join(f"{name} : {fault}" for name, fault in faults.items())
    deployment["output_values"] = (deployment["output_values"] or {}) | values
    deployment["status"], deployment["status_reason"] = FAILED if faults else COMPLETE, reason or "Outputs received"
    deployment["updated_time"] = _now(obj)
    outcome = f"failed ({code})" if exited else "failed" if faults else "succeeded"
    return f"Signal: deployment {obj.id} {outcome}"
