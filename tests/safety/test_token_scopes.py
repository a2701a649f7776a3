"""A role on a domain, or on the system, gives no rights over projects' stacks."""

import json
from dataclasses import replace

import pytest

from tests.world import hot, resource


def scope_admin_to(world, monkeypatch, scope):
    """The sandbox's Keystone scopes tokens only to projects, so rewrite what it says of the administrator's."""
    send = type(world.cloud.transport).send

    async def rescoping(transport, method, url, headers, body):
        reply = await send(transport, method, url, headers, body)
        if method != "GET" or not url.endswith("/auth/tokens"):
            return reply
        token = json.loads(reply.body)["token"]
        if token["user"]["name"] == "admin":
            del token["project"]
            token |= scope
        return replace(reply, body=json.dumps({"token": token}).encode())

    monkeypatch.setattr(type(world.cloud.transport), "send", rescoping)


@pytest.mark.parametrize("scope", [{"domain": {"id": "other", "name": "other"}}, {"system": {"all": True}}], ids=min)
def test_an_admin_whose_token_has_no_project_is_refused(world, calor, heat, monkeypatch, scope):
    assert heat.up(hot({"word": resource("OS::Heat::RandomString")})).is_done
    stacks, stack = f"/v1/{calor.project_id}/stacks", world.run(calor.path_of("s"))
    scope_admin_to(world, monkeypatch, scope)

    for method, path in [("GET", stacks), ("GET", f"{stack}/resources/word"), ("DELETE", stack)]:
        status, reply = world.run(calor.http(method, path, account="admin"))
        assert status == 403
        assert "scoped to a project" in reply["error"]["message"]

    assert calor.outcome().state == "CREATE_COMPLETE"
