"""Whether a server can take a deployment, and whether it is still there."""

from collections.abc import Iterable

from calor.cloud.collection import SERVERS, Document
from calor.resources import halted_servers
from calor.template.diagnostics import Hint, Invalid
from calor.template.values import Unknown, Value, reveal
from calor.types.contract import Instance, Peer
from calor.types.guests import stored_metadata

FORMAT, SOFTWARE_CONFIG = "user_data_format", "SOFTWARE_CONFIG"
DEPLOYED_SERVER = "OS::Heat::DeployedServer"
_NOT_RUNNING = ("SUSPENDED", "PAUSED", "SHUTOFF", "SHELVED", halted_servers.OFFLOADED)
_ERROR_PATIENCE_S = 120


def server_problems(server: Peer | Unknown | None, given: Value) -> Iterable[Invalid]:
    if isinstance(server, Unknown):
        return
    # Warn if no stack created the server. A server resource with no properties was given by `external_id`.
    if server is None or (server.implementation == "OS::Nova::Server" and not server.props):
        message = f"calor did not make the server {server.id or server.name if server else given}"
        hint = "unless an agent there asks for its deployments with a user's login, this is never run"
        yield Invalid("warn-unknown-server", message, "server", hint=hint)
        return
    format = SOFTWARE_CONFIG if server.implementation == DEPLOYED_SERVER else reveal(server.props.get(FORMAT))
    if format is None:
        kind = "a nested stack" if server.implementation == "template" else f"an {server.implementation}"
        message = f"`{server.name}` is {kind}, which has no {FORMAT} of {SOFTWARE_CONFIG}, so it takes no deployments"
        yield Invalid("cannot-deploy", message, "server", hint="give the id of an OS::Nova::Server")
    elif format != SOFTWARE_CONFIG and not isinstance(format, Unknown):
        message = f"The {FORMAT} of `{server.name}` is {format}, and deployments need {SOFTWARE_CONFIG}"
        hint = f"set {FORMAT}: {SOFTWARE_CONFIG} on it" + (", which replaces it" if server.id else "")
        yield Invalid("cannot-deploy", message, "server", hint=hint)
    elif stored_metadata(server.data) == {"deployments": []}:
        message = f"`{server.name}` was made while nothing listened for guests, so its agent has no address to poll"
        how = Hint("replace it, with --listen or on a calor server", "replace it, on a calor server")
        yield Invalid("cannot-deploy", message, "server", hint=how)


def polled_url(server: Peer | None) -> str | None:
    """The URL at which the server's agent polls calor for metadata, if it does."""
    agent = stored_metadata(server.data).get("os-collect-config", {}) if server else {}
    return (agent.get("cfn") or {}).get("metadata_url") or (agent.get("heat") or {}).get("auth_url") or None


def polls_elsewhere(obj: Instance, server: Peer | None) -> str:
    """A clause for the wait message if the agent polls an address at which calor no longer listens."""
    url, base = polled_url(server), obj.guest_endpoint.base_url
    return f", whose agent polls {url} while calor is at {base}" if url and not url.startswith(f"{base}/") else ""


async def machine(obj: Instance, server: Peer | None) -> Document | None:
    """The deployment's server as Nova shows it. None if it is gone, and empty if it is not one of Nova's."""
    if server and server.implementation == DEPLOYED_SERVER:
        return {}
    if "compute" not in (await obj.cloud.session()).endpoints:
        return None
    found = await SERVERS.get(obj.cloud, obj.props["server"])
    return None if found is None or found["status"] in ("DELETED", "SOFT_DELETED") else found


def is_agent_down(found: Document, waited_s: float) -> bool:
    """Whether the server's status means that its agent cannot be running.

    The guest of a server in ERROR may still be running, so ERROR counts only after `_ERROR_PATIENCE_S` of waiting.
    """
    return bool(found) and halted_servers.is_in(
        found, (*_NOT_RUNNING, "ERROR") if waited_s > _ERROR_PATIENCE_S else _NOT_RUNNING
    )
