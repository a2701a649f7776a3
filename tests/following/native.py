"""calor's own routes, through the real app on the virtual clock."""

import asyncio
import json
import uuid
from urllib.parse import urlencode

from tests.internals import sandbox_cloud
from tests.safety.doors import HOST, Installation
from tests.world import hot, resource


def step(value="one", seconds=0, **properties):
    waits = dict.fromkeys(("create", "update"), seconds)
    return resource("OS::Heat::TestResource", value=value, action_wait_secs=waits, **properties)


def one_step(*arguments, **options):
    return hot({"it": step(*arguments, **options)})


def new_id():
    return str(uuid.uuid4())


class Native(Installation):
    async def send(self, method, path, body=None, account=None, leaves=None, **query):
        """The reply's status and JSON. The client disconnects once the event `leaves` is set."""
        cloud = sandbox_cloud(self.world.sandbox, self.world.runtime, account) if account else self.world.cloud
        session, sent = await cloud.session(), []
        unread = [{"type": "http.request", "body": b"" if body is None else json.dumps(body).encode()}]
        headers = [(b"host", HOST.encode()), (b"x-auth-token", session.token.encode())]
        path = f"/calor/v1/{session.project_id}{path}"
        scope = {"type": "http", "method": method, "path": path, "raw_path": path.encode(), "headers": headers}

        async def receive():
            if unread:
                return unread.pop()
            await (leaves or asyncio.Event()).wait()
            return {"type": "http.disconnect"}

        async def send(message):
            sent.append(message)

        await self._app(scope | {"query_string": urlencode(query).encode(), "scheme": "http"}, receive, send)
        return sent[0]["status"], json.loads(sent[1]["body"])

    def call(self, method, path, body=None, expect=200, **options):
        """The reply, or for a refusal its `error`."""
        status, reply = self.world.run(self.send(method, path, body, **options))
        assert status == expect, reply
        return reply if status == 200 else reply["error"]

    def summary(self, name="s", **options):
        return self.call("GET", f"/stacks/{name}/summary", **options)["stack"]

    def listed(self, name="s"):
        return next(each for each in self.call("GET", "/stacks")["stacks"] if each["name"] == name)

    def steer(self, action, expect=200, **fields):
        if "address" not in fields:
            fields.setdefault("after", self.root().operation_id)
        return self.call("POST", "/stacks/s/actions", {"action": action, **fields}, expect)

    def plan(self, template, name="s", **fields):
        """The plan, and the body that applies it. Without a template, it is a deletion's."""
        wish = {"name": name, "request": template and {"template": {"name": "t", "content": template}}, **fields}
        planned = self.call("POST", "/plans", wish)
        return planned["plan"], wish | {"approval": planned["approval"]}

    def done(self, template, **options):
        self.up(template, **options)
        self.settle()

    def begin(self, template, **options):
        self.up(template, **options)
        self.pass_time(2)

    def nested_path(self, name="inner"):
        stack = self.store.get(self.store.stacks, self.ids()[name])
        return f"/v1/{self.project_id}/stacks/{stack.name}/{stack.id}"

    @property
    def user(self):
        return self.world.run(self.world.cloud.session()).user_name
