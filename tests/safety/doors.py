"""One calor on the virtual clock, and each of its front doors. The three that are HTTP go through the real app."""

import asyncio
import json
from dataclasses import dataclass
from urllib.parse import urlencode

from calor.api.app import create_app
from calor.api.fetching import Fetcher
from calor.api.identity import Identity
from calor.changes.errors import Refused
from calor.changes.policy import LOCAL
from calor.changes.request import ChangeRequest, CreateOrUpdate, Deletion, Waivers
from calor.changes.running import carry_out
from calor.engine.control import Control
from calor.server.sandboxing import ServedSandbox
from calor.service import views
from calor.service.sandboxed import sandbox_cloud
from calor.template.bundle import SourceDocument
from calor.template.diagnostics import TemplateError
from tests.api.guests.signing import Signer
from tests.simulation.harness import Server

HOST = "calor.invalid"


@dataclass
class Outcome:
    state: str  # the stack's, or REFUSED
    why: str

    @property
    def is_done(self):
        return self.state.endswith("_COMPLETE") and not self.state.startswith("ROLLBACK")


class Installation(Server):
    def start(self):
        super().start()
        world = self.world
        identity = Identity(ServedSandbox(world.sandbox).service_account(), world.runtime)
        self._app = create_app(self.orchestrator, identity, Fetcher([]))
        self.project_id = world.run(world.cloud.session()).project_id

    async def http(self, method, path, body=None, account=None, **query):
        """The reply's status and JSON."""
        cloud = sandbox_cloud(self.world.sandbox, self.world.runtime, account) if account else self.world.cloud
        sent, token = [], (await cloud.session()).token
        headers = [(b"host", HOST.encode()), *[(b"x-auth-token", token.encode())] * ("Signature" not in query)]
        scope = {"type": "http", "method": method, "path": path, "raw_path": path.encode(), "headers": headers}

        async def receive():
            return {"type": "http.request", "body": b"" if body is None else json.dumps(body).encode()}

        async def send(message):
            sent.append(message)

        await self._app(scope | {"query_string": urlencode(query).encode(), "scheme": "http"}, receive, send)
        assert sent[0]["status"] < 500, sent
        return sent[0]["status"], json.loads(sent[1]["body"] or "null")

    async def path_of(self, name):
        return f"/v1/{self.project_id}/stacks/{name}/{(await self.pipeline.find(name)).id}"

    def heat(self, method, name, suffix="", body=None):
        """A request to Heat's API about a stack, with no wait for its work."""
        return self.world.run(self.http(method, self.world.run(self.path_of(name)) + suffix, body))

    def resources(self, name="s"):
        return views.stack_details(self.store.load(self.root(name).id))["resources"]

    def ids(self, name="s"):
        return {each["address"]: each["physical_id"] for each in self.resources(name) if each["current"]}

    def outcome(self, name="s"):
        self.settle()
        root = self.root(name)
        return Outcome(root.state, root.reason) if root else Outcome("DELETE_COMPLETE", "")

    def lost(self, *ids):
        """Those of some objects that have been deleted, rebuilt or overwritten."""
        losses = self.world.sandbox.losses()
        return [id for id in ids if any(each.id == id and each.how not in ("detached", "resized") for each in losses)]


class Door:
    """`send_up` and `send_down` give the refusal's text, or None once the request is accepted."""

    def __init__(self, calor):
        self.calor, self.run = calor, calor.world.run

    def up(self, template, name="s", **options):
        return self._outcome(name, self.send_up(template, name, **options))

    def down(self, name="s"):
        return self._outcome(name, self.send_down(name))

    def insist_on_down(self, name="s"):
        """Delete whatever can be deleted, though the checks say that not all can."""
        self.down(name)
        return self.down(name)

    def _outcome(self, name, sending):
        refusal = self.run(sending)
        return Outcome("REFUSED", refusal) if refusal else self.calor.outcome(name)


class HeatDoor(Door):
    async def send_up(self, template, name="s", parameters=None, rollback=False):
        calor, body = self.calor, {"template": template, "parameters": parameters, "disable_rollback": not rollback}
        if await calor.pipeline.find(name):
            return _refusal(*await calor.http("PUT" if template else "PATCH", await calor.path_of(name), body))
        return _refusal(*await calor.http("POST", f"/v1/{calor.project_id}/stacks", body | {"stack_name": name}))

    async def send_down(self, name="s"):
        return _refusal(*await self.calor.http("DELETE", await self.calor.path_of(name)))


class CloudFormationDoor(Door):
    def __init__(self, calor):
        super().__init__(calor)
        path = f"/users/{self.run(calor.world.cloud.session()).user_id}/credentials/OS-EC2"
        made = calor.world.call("identity", "POST", path, {"tenant_id": calor.project_id})["credential"]
        self._signer = Signer(f"http://{HOST}/cfn/v1", made["access"], made["secret"])

    async def _ask(self, action, **params):
        signed = self._signer.signed_v2("GET", self._signer.url, Action=action, ContentType="JSON", **params)
        status, reply = await self.calor.http("GET", "/cfn/v1", **signed)
        return json.dumps(reply) if status >= 400 else None

    async def send_up(self, template, name="s", parameters=None, rollback=False):
        params = {"StackName": name, "TemplateBody": json.dumps(template), "DisableRollback": str(not rollback)}
        for index, (key, value) in enumerate((parameters or {}).items(), 1):
            params |= {
                f"Parameters.member.{index}.ParameterKey": key,
                f"Parameters.member.{index}.ParameterValue": value,
            }
        return await self._ask("UpdateStack" if await self.calor.pipeline.find(name) else "CreateStack", **params)

    async def send_down(self, name="s"):
        return await self._ask("DeleteStack", StackName=name)


class PlanningDoor(Door):
    """It shows a plan first. `meanwhile` is awaited while the user reads that, and `plan` keeps the last one."""

    meanwhile = plan = None

    def insist_on_down(self, name="s"):
        return self._outcome(name, self.send_down(name, ["in-use"]))

    async def _read(self, plan):
        self.plan = plan
        errors = [each["message"] for each in plan["diagnostics"] if each["severity"] == "error"]
        await (self.meanwhile() if self.meanwhile else asyncio.sleep(0))
        return "\n".join(errors)


class NativeDoor(PlanningDoor):
    async def _change(self, wish):
        root = f"/calor/v1/{self.calor.project_id}"
        status, planned = await self.calor.http("POST", f"{root}/plans", wish)
        if refusal := _refusal(status, planned) or await self._read(planned["plan"]):
            return refusal
        return _refusal(*await self.calor.http("POST", f"{root}/changes", wish | {"approval": planned["approval"]}))

    async def send_up(self, template, name="s", parameters=None, rollback=False, **more):
        given = {"template": template and {"name": "t", "content": template}, "existing": not template}
        layers = [{"name": "p", "content": parameters or {}, "kind": "values"}]
        return await self._change({"name": name, "request": given | {"layers": layers, "rollback": rollback, **more}})

    async def send_down(self, name="s", ignore=()):
        return await self._change({"name": name, "request": None, "ignore": ignore})


class LocalDoor(PlanningDoor):
    """What `calor up` and `down` do with their own state. tests/changes has the commands themselves."""

    async def _change(self, request):
        pipeline = self.calor.world.pipeline
        try:
            preview = await pipeline.preview(request, LOCAL)
            if refusal := await self._read(preview.to_json()):
                return refusal
            accepted = await pipeline.submit(request, LOCAL, preview.approval)
        except (Refused, TemplateError) as error:
            return str(error)
        await carry_out(pipeline.installation, pipeline.cloud, accepted, Control())
        return None

    async def send_up(self, template, name="s", parameters=None, rollback=False, **more):
        layers = [SourceDocument("p", parameters or {}, "values")]
        request = CreateOrUpdate(
            template and SourceDocument("t", template), {}, layers, not template, rollback=rollback, **more
        )
        return await self._change(ChangeRequest(name, request))

    async def send_down(self, name="s", ignore=()):
        return await self._change(ChangeRequest(name, Deletion(waivers=Waivers(ignore))))


def _refusal(status, reply):
    return reply["error"]["message"] if status >= 400 else None


DOORS = {"heat": HeatDoor, "cloudformation": CloudFormationDoor, "native": NativeDoor, "local": LocalDoor}
