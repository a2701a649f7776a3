"""Polls as the real agents send them. Each agent opens a new connection for every request."""

import json
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

from benchmarks.templates import Body
from tests.api.guests.signing import Signer
from tests.world import ref, resource

Poll = Callable[[], None]
DEPLOYMENTS = 3
_SCRIPT = "#!/bin/sh\n" + 'echo "configuring $name" >> /var/log/deployments\n' * 20
_HEADERS = {"User-Agent": "python-requests/2.32.3", "Accept": "*/*", "Content-Type": "application/json"}


def script() -> Body:
    return resource("OS::Heat::SoftwareConfig", group="script", config=_SCRIPT, inputs=[{"name": "name"}])


def deployments(server: str, value: object = "a") -> Body:
    """Deployments of the resource `script`, which wait for no guest."""
    shared = {"server": ref(server), "config": ref("script"), "input_values": {"name": value}}
    return {
        f"{server}-{number}": resource("OS::Heat::SoftwareDeployment", signal_transport="NO_SIGNAL", **shared)
        for number in range(DEPLOYMENTS)
    }


def _send(url: str, body: str | None = None, token: str = "") -> tuple[bytes, str]:
    """The reply's body, and the token that it issues."""
    parts = urlsplit(url)
    with closing(HTTPConnection(parts.netloc)) as connection:
        headers = _HEADERS | ({"X-Auth-Token": token} if token else {})
        connection.request("POST" if body else "GET", url.partition(parts.netloc)[2], body, headers)
        reply = connection.getresponse()
        content = reply.read()
    if reply.status >= 300:
        raise RuntimeError(f"{parts.path} answered {reply.status}: {content.decode()}")
    return content, reply.getheader("X-Subject-Token", "")


def _require_deployments(content: bytes) -> None:
    if content.count(b"#!/bin/sh") != DEPLOYMENTS:
        raise RuntimeError("A poll did not get its deployments")


def by_signature(cfn: Body, name: str) -> Poll:
    """One signed request, as os-collect-config's `cfn` collector sends, and cfn-hup with an access key."""
    url = cfn["metadata_url"]
    asked = {"Action": "DescribeStackResource", "StackName": cfn["stack_name"], "LogicalResourceId": name}
    query = urlencode(Signer(url, cfn["access_key_id"], cfn["secret_access_key"]).signed_v2("GET", url, **asked))
    return lambda: _require_deployments(_send(f"{url}?{query}")[0])


def by_login(heat: Body) -> Poll:
    """os-collect-config's `heat` collector asks for the identity API's version, logs in, and reads the metadata."""
    user, scope = {"id": heat["user_id"], "password": heat["password"]}, {"project": {"id": heat["project_id"]}}
    login = json.dumps({"auth": {"identity": {"methods": ["password"], "password": {"user": user}}, "scope": scope}})
    stacks = f"{heat['auth_url'].removesuffix('/identity/v3')}/v1/{heat['project_id']}/stacks"

    def poll() -> None:
        _send(heat["auth_url"])
        _, token = _send(f"{heat['auth_url']}/auth/tokens", login)
        url = f"{stacks}/{heat['stack_id']}/resources/{heat['resource_name']}/metadata"
        _require_deployments(_send(url, token=token)[0])

    return poll


def of_nothing(auth_url: str) -> Poll:
    """A request whose answer is a constant. It shows what the connection, HTTP and the log cost by themselves."""

    def poll() -> None:
        _send(auth_url)

    return poll
