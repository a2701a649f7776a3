"""Logging in to a sandbox that runs inside this process."""

from calor.cloud.client import Cloud
from calor.cloud.login import KeystoneRequest, password_auth
from calor.cloud.transport import DirectTransport
from calor.runtime import Runtime
from calor.sandbox import ACCOUNTS, NoReply, Sandbox


def sandbox_cloud(sandbox: Sandbox, runtime: Runtime, account: str = "demo") -> Cloud:
    user, transport = ACCOUNTS[account], DirectTransport(sandbox.handle, NoReply)
    auth = password_auth(user.username, user.password, user.project_name)
    return Cloud(KeystoneRequest(transport, f"{sandbox.base_url}/identity/v3", auth), transport, runtime)
