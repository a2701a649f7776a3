"""Stand-ins for the agents in a Magnum cluster's servers. They report on each deployment, and run nothing."""

import base64
import json
from urllib.parse import unquote

from tests.consumers.cloud import endpoint, log_in, session


class Guests:
    def __init__(self, admin, calor_url):
        self._admin, self._calor_url, self._agents, self._answered = admin, calor_url, {}, set()
        self.runs = []  # The server's name, the inputs and the script of each deployment that was answered.
        self.is_silent = False
        self.fails = lambda server, inputs: False

    def answer(self):
        """Let each running server poll once."""
        for server in self._admin.get("compute", "/servers/detail", params={"all_tenants": 1})["servers"]:
            if server["status"] == "ACTIVE" and not self.is_silent:
                for config in self._poll(server["id"]):
                    try:
                        self._report(server["name"], config)
                    except AssertionError:
                        # A report may be refused only if its deployment was withdrawn after the poll.
                        if config["id"] in [each["id"] for each in self._poll(server["id"])]:
                            raise

    def _poll(self, id):
        if id not in self._agents:
            if not (settings := self._settings(id)):
                return []
            http, token = self._log_in(**settings)
            path = f"/stacks/{settings['stack_id']}/resources/{settings['resource_name']}/metadata"
            self._agents[id] = http, self._local(endpoint(token, "orchestration") + path)
        http, url = self._agents[id]
        reply = http.get(url)
        if reply.status_code in (401, 403, 404):  # The server is being deleted.
            return []
        assert reply.ok, reply.text
        return reply.json()["metadata"].get("deployments", [])

    def _settings(self, id):
        """The collector's settings, from the Ignition config that the server booted with."""
        url = f"{endpoint(self._admin.token, 'compute')}/servers/{id}"
        reply = self._admin.http.get(url, headers={"X-OpenStack-Nova-API-Version": "2.3"})
        if reply.status_code == 404:
            return None
        ignition = json.loads(base64.b64decode(reply.json()["server"]["OS-EXT-SRV-ATTR:user_data"]))
        files = {each["path"]: each for each in ignition["storage"]["files"]}
        source = files["/var/lib/heat-cfntools/cfn-init-data"]["contents"]["source"]
        return json.loads(unquote(source.removeprefix("data:,")))["os-collect-config"]["heat"]

    def _report(self, server, config):
        if config["id"] in self._answered:
            return
        self._answered.add(config["id"])
        inputs = {each["name"]: each.get("value") for each in config["inputs"]}
        if not config["config"]:  # A deployment that has nothing to do in this action waits for no report.
            return
        self.runs.append((server, inputs, config["config"]))
        login = {name: inputs[f"deploy_{name}"] for name in ("auth_url", "user_id", "password", "project_id")}
        http, token = self._log_in(**login)
        path = f"/stacks/{inputs['deploy_stack_id']}/resources/{inputs['deploy_resource_name']}/signal"
        report = {"deploy_stdout": "", "deploy_stderr": "", "deploy_status_code": int(self.fails(server, inputs))}
        reply = http.post(self._local(endpoint(token, "orchestration") + path), json=report)
        assert reply.ok, reply.text

    def _log_in(self, auth_url, user_id, password, project_id, **others):
        http, user = session(), {"id": user_id, "password": password}
        return http, log_in(http, self._local(auth_url).rstrip("/"), user, {"project": {"id": project_id}})

    def _local(self, url):
        assert url.startswith(self._calor_url + "/"), url
        return url
