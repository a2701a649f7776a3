"""The front doors: three APIs and the command line. Each records in a `Request` what the user was shown and told."""

import asyncio
import json
from urllib.parse import urlencode

import greenlet

from calor.changes import request as asked
from calor.changes.errors import Refused
from calor.cloud.errors import CloudError, Unavailable
from calor.service.local.backend import LocalBackend
from calor.service.local.connection import Connection
from calor.template.bundle import SourceDocument
from calor.template.diagnostics import TemplateError
from calor.types.guests import signature_v2
from tests.simulation.project.system import BASE_URL, Process, ServerProcess
from tests.simulation.project.transcript import ACKNOWLEDGED, REFUSED

HEAT, CFN, NATIVE, LOCAL = "Heat's API", "the CloudFormation API", "calor's API", "the command line"
_HOST = BASE_URL.partition("//")[2]
_TIMEOUT_MINS = 2


def _files(request):
    return {name: json.dumps(template) for name, template in request.files.items()}


def _update_fields(request):
    """The fields of an update that the command line and calor's own API share."""
    if request.saved:
        return {"saved": request.saved}
    names = ("existing", "tags", "rollback", "converge", "revision", "imports", "forgets")
    fields = {name: getattr(request, name) for name in names} | {"timeout_mins": _TIMEOUT_MINS}
    return fields | ({"files": _files(request)} if request.template else {})


def _is_refused(request, plan):
    if errors := [each["message"] for each in plan["diagnostics"] if each["severity"] == "error"]:
        request.outcome, request.message = REFUSED, "; ".join(errors)
    return bool(errors)


class ServerDoors:
    """Calls Heat's API, the CloudFormation API and calor's own, directly on the server's ASGI application."""

    def __init__(self, system, person):
        self.system, self._person, self._ids = system, person, {}
        self._project = system.account.project_id
        self._key = person.ec2_credential()
        self.process = None

    async def keep_up(self):
        """Start the server, if it is not running."""
        while self.process is None or self.process.is_dead:
            self.process = ServerProcess(self.system)
            await self.process.run(self.process.orchestrator.start())

    @property
    def is_busy(self):
        return self.process.is_dead or bool(self.process.orchestrator.busy)

    async def _exchange(self, method, target, body, headers, request):
        path, _, query = target.partition("?")
        scope = {"type": "http", "method": method, "scheme": "http", "server": (_HOST, 80), "root_path": ""}
        scope |= {"path": path, "raw_path": path.encode(), "query_string": query.encode()}
        scope["headers"] = [(name.encode(), value.encode()) for name, value in {"host": _HOST, **headers}.items()]
        sent = []

        async def receive():
            return {"type": "http.request", "body": body}

        async def send(message):
            sent.append(message)

        await self.keep_up()
        await self.process.run(self.process.app(scope, receive, send), request)
        if len(sent) < 2:
            return None, {}
        status, reply = sent[0]["status"], json.loads(sent[1]["body"] or "null") or {}
        if status == 500:
            self.system.note_error(f"{method} {path} got HTTP 500: {reply}", None)
        return status, reply

    async def call(self, method, path, body=None, request=None):
        """The status and the reply. The status is None if the server died first."""
        payload = b"" if body is None else json.dumps(body).encode()
        for is_renewed in (False, True):
            headers = {"x-auth-token": self._person.token(renew=is_renewed)}
            status, reply = await self._exchange(method, path, payload, headers, request)
            if status != 401:
                break
        return status, reply

    async def _heat(self, method, request, path="", body=None, changes=False):
        stack = f"/{request.stack}/{self._ids[request.stack]}" if request.stack in self._ids else ""
        return await self.call(method, f"/v1/{self._project}/stacks{stack}{path}", body, request if changes else None)

    async def _native(self, method, path, body=None, request=None):
        return await self.call(method, f"/calor/v1/{self._project}{path}", body, request)

    async def _cfn(self, action, request, **params):
        params |= {"Action": action, "StackName": request.stack, "ContentType": "JSON", "SignatureVersion": "2"}
        params |= {"AWSAccessKeyId": self._key["access"], "SignatureMethod": "HmacSHA256"}
        params["Signature"] = signature_v2(self._key["secret"], "POST", _HOST, "/cfn/v1", params)
        headers = {"content-type": "application/x-www-form-urlencoded"}
        return await self._exchange("POST", "/cfn/v1", urlencode(params).encode(), headers, request)

    def _conclude(self, request, status, reply):
        if status is not None and status < 300:
            request.outcome, request.reply = ACKNOWLEDGED, reply
        elif status is not None:
            error = reply.get("error") or reply["ErrorResponse"]["Error"]
            request.outcome, request.message = REFUSED, error.get("message") or error["Message"]

    async def show(self, name):
        """A stack's details, retrying until the server answers; None if there is no such stack."""
        while (answer := await self._native("GET", f"/stacks/{name}"))[0] not in (200, 404):
            assert answer[0] != 500, f"internal error: {self.system.transcript.errors[-2:]}"
            await asyncio.sleep(0.1)
        if stack := answer[1].get("stack"):
            self._ids[name] = stack["id"]
        return stack

    async def read(self, request, path):
        """GET a path beneath a stack, such as its export. Returns None if the request fails."""
        status, reply = await self._heat("GET", request, path)
        return reply if status == 200 else None

    async def save_plan(self, request):
        _, reply = await self._native("POST", "/plans", self._native_body(request) | {"save": True})
        return None if "plan" not in reply or _is_refused(request, reply["plan"]) else reply["plan"]

    def _native_body(self, request):
        fields = None
        if request.verb == "up":
            fields = _update_fields(request)
            if not request.saved:
                fields["template"] = request.template and {"name": "main.yaml", "content": request.template}
                fields["layers"] = [{"name": "notes", "content": request.notes, "kind": "values"}]
        names = ("abandon", "force", "ignore", "unprotect")
        return {"name": request.stack, "request": fields} | {name: getattr(request, name) for name in names}

    async def ask(self, request, prompt, is_contested):
        """Send a request.

        `prompt` is awaited while the user reads the plan; `is_contested()` says if others overlap it.
        """
        if request.door == NATIVE:
            return await self._approve(request, prompt)
        request.sent_at = self.system.now()
        if request.verb == "up":
            return await self._up(request, is_contested)
        return self._conclude(request, *await self._other(request))

    async def _approve(self, request, prompt):
        body = self._native_body(request)
        status, reply = await self._native("POST", "/plans", body)
        if status != 200:
            return self._conclude(request, status, reply)
        if _is_refused(request, reply["plan"]):
            return None
        if not request.saved:
            request.plan, request.planned_at = reply["plan"], self.system.now()
        if prompt:
            await prompt()
        request.sent_at = self.system.now()
        body |= {"approval": reply["approval"], "abandon": reply["abandons"]}
        return self._conclude(request, *await self._native("POST", "/changes", body, request))

    async def _up(self, request, is_contested):
        body = {"parameters": request.notes, "timeout_mins": _TIMEOUT_MINS, "tags": request.tags}
        body |= {"template": request.template, "files": _files(request)} if request.template else {}
        body["disable_rollback"] = None if request.rollback is None else not request.rollback
        is_new, method = request.stack not in self._ids, "PATCH" if request.existing else "PUT"
        if is_new:
            method, body["stack_name"] = "POST", request.stack
            body |= {"adopt_stack_data": request.adopt} if request.adopt else {}
        else:
            body["converge"] = request.converge
            status, reply = await self._preview(method, request, body)
            # A change that a type forbids has no preview, but is accepted, and must then fail with nothing lost.
            if status not in (200, 400):
                return self._conclude(request, status, reply)
        if request.door == CFN:
            params = {"TemplateBody": json.dumps(request.template), "TimeoutInMinutes": str(_TIMEOUT_MINS)}
            params |= {} if request.rollback is None else {"DisableRollback": str(not request.rollback).lower()}
            for number, (name, value) in enumerate(request.notes.items(), 1):
                member = f"Parameters.member.{number}"
                params |= {f"{member}.ParameterKey": name, f"{member}.ParameterValue": value}
            self._conclude(request, *await self._cfn("CreateStack" if is_new else "UpdateStack", request, **params))
        else:
            self._conclude(request, *await self._heat(method, request, body=body, changes=True))
        # If the stack may have changed since the preview, preview again: the request consents to what that shows too.
        if is_contested() and request.event_id and not is_new:
            for _ in range(3):
                if (await self._preview(method, request, body))[0] is not None:
                    break
        return None

    async def _preview(self, method, request, body):
        status, reply = await self._heat(method, request, "/preview?show_nested=true", body)
        if status == 200:
            request.previews.append(reply["resource_changes"])
        return status, reply

    async def _other(self, request):
        verb, snapshot = request.verb, request.snapshot and f"/snapshots/{request.snapshot['id']}"
        if request.door == CFN:
            return await self._cfn("DeleteStack" if verb == "down" else "CancelUpdateStack", request)
        if verb == "signal":
            return await self._heat("POST", request, f"/resources/{request.resource}/signal")
        if verb == "mark":
            return await self._heat("PATCH", request, f"/resources/{request.resource}", {"mark_unhealthy": True})
        if verb == "drop snapshot":
            return await self._heat("DELETE", request, snapshot)
        action = {"cancel": "cancel_update" if request.rollback else "cancel_without_rollback"}.get(verb, verb)
        method, path, body = {
            "down": ("DELETE", "/abandon" if request.abandon else "", None),
            "snapshot": ("POST", "/snapshots", {}),
            "restore": ("POST", f"{snapshot}/restore", None),
        }.get(verb, ("POST", "/actions", {action: None}))
        return await self._heat(method, request, path, body, changes=True)


class _SharedLoop:
    """Replaces a backend's `asyncio.Runner`, so that a blocking command lets the other simulated processes run."""

    def run(self, coroutine):
        return greenlet.getcurrent().parent.switch(coroutine)

    def get_loop(self):
        return asyncio.get_running_loop()

    @staticmethod
    async def call(work):
        command = greenlet.greenlet(work)
        waited_for = command.switch()
        while not command.dead:
            try:
                result = await waited_for
            except BaseException as error:
                waited_for = command.throw(error)
            else:
                waited_for = command.switch(result)
        return waited_for


class Command(Process):
    """One run of `calor`, with the state in a folder."""

    def __init__(self, system, stack):
        super().__init__(system)
        self.stack, self.change = stack, None
        connection = Connection(system.folder, sandbox=True)
        connection.runtime, connection.runner = self.runtime, _SharedLoop()
        connection.store, connection.cloud = self.store, self.cloud(stack)
        self.backend = LocalBackend(connection)

    def __str__(self):
        return f"the command on {self.stack}"

    def event(self, event):
        pass

    def waiting(self, address, why):
        pass

    async def do(self, work, request=None):
        try:
            return await self.run(_SharedLoop.call(work), request)
        except (Refused, TemplateError, CloudError, Unavailable) as error:
            if request and request.event_id is None:
                request.outcome, request.message = REFUSED, str(error)
        except Exception as error:
            self.system.note_error(f"{self} met an internal error", error)
        finally:
            self.die()
        return None


class LocalDoors:
    """Sends requests through the command line's backend. Several commands may run at once."""

    is_busy = False  # No work continues once the commands have ended.

    def __init__(self, system):
        self.system = system

    async def keep_up(self):
        pass

    async def show(self, name):
        command = Command(self.system, name)
        return await command.do(lambda: command.backend.show(name))

    async def save_plan(self, request):
        command = Command(self.system, request.stack)
        plan = await command.do(lambda: command.backend.plan(request.stack, self._change(request), save=True), request)
        return None if plan is None or _is_refused(request, plan) else json.loads(json.dumps(plan))

    @staticmethod
    def _change(request):
        waivers = asked.Waivers(request.ignore, request.unprotect)
        if request.verb == "down":
            return asked.Deletion(request.abandon, waivers, request.force)
        if request.saved:
            return asked.CreateOrUpdate(saved=request.saved)
        template = request.template and SourceDocument("main.yaml", request.template)
        return asked.CreateOrUpdate(
            template,
            layers=[SourceDocument("notes", request.notes, "values")],
            waivers=waivers,
            **_update_fields(request),
        )

    async def ask(self, request, prompt, is_contested):
        command, now = Command(self.system, request.stack), self.system.now

        def work():
            request.sent_at = now()
            with command.backend.change(request.stack, self._change(request)) as change:
                if _is_refused(request, change.plan):
                    return
                if not request.saved:
                    request.plan, request.planned_at = change.plan, now()
                if prompt:
                    _SharedLoop().run(prompt())
                    request.sent_at = now()
                command.change = change
                request.reply = change.apply(command, at_once=not prompt)
                request.outcome = ACKNOWLEDGED

        await command.do(work, request)
