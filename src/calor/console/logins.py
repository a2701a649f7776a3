"""The ways of logging in: a password and perhaps a passcode, a token, or an application credential."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from calor.api.bodies import Body
from calor.api.errors import Fault
from calor.console.keystone import UNSCOPED, Issued, Keystone, Receipt, Refusal
from calor.console.sessions import Entry, Session, seal, unseal
from calor.store.sealing import Sealer
from calor.template.values import Json

_RECEIPT = "console receipt"
# How Keystone's refusals begin. It gives them no codes.
_PLAIN_REFUSAL, _NO_SUCH_RECEIPT = "The request you have made requires authentication", "Could not find auth receipt"
_START_AGAIN = "The time to enter a passcode is over. Start again with your password."
Text = Annotated[str, Meta(min_length=1, max_length=4096)]


class _AnyLogin(TypedDict, total=False):
    method: Literal["password", "totp", "token", "application_credential"]
    project: Annotated[str, Meta(max_length=4096)]
    or_any: bool


class _Password(TypedDict):
    user: Text
    password: Text
    domain: Text


class _Passcode(TypedDict):
    receipt: Text
    user_id: Text
    passcode: Text


class _Token(TypedDict):
    token: Annotated[str, Meta(min_length=1, max_length=8192)]


class _Credential(TypedDict):
    id: Text
    secret: Text


@dataclass(frozen=True)
class Login:
    session: Session
    only_entry: Entry | None = None  # if the session can enter no other project
    project_id: str = ""  # the project that a pasted token was for, if any
    domain_id: str = ""  # the user's


class PasscodeWanted(Fault):
    def __init__(self, message: str, receipt: str, user_id: str) -> None:
        super().__init__(401, message)
        self._second_factor = {"receipt": receipt, "user_id": user_id}

    def to_json(self) -> Json:
        return {**super().to_json(), "second_factor": self._second_factor}


def parse(raw: bytes) -> Json:
    given: Json = {"method": "password", "project": "", "or_any": False, **Body(_AnyLogin).parse(raw)}
    shapes = {"password": _Password, "totp": _Passcode, "token": _Token, "application_credential": _Credential}
    Body(shapes[given["method"]]).parse(raw)
    return given


def _reason(refusal: Refusal, usual: str) -> str:
    """Keystone says more than usual only where that helps, as when a password has expired."""
    return usual if refusal.status != 401 or refusal.message.startswith(_PLAIN_REFUSAL) else refusal.message


def _needs_more(receipt: Receipt) -> Fault:
    methods = ", or ".join(" and ".join(each) for each in receipt.missing) or "another method"
    return Fault(
        401,
        f"This account must also log in with {methods}, which the console cannot ask for here. "
        "Get a token with `openstack token issue`, and log in with that.",
    )


@dataclass(frozen=True)
class Logins:
    keystone: Keystone
    sealer: Sealer

    async def prove(self, given: Json) -> Login:
        """Have Keystone check a body from `parse`. Pasted text may have white space around it."""
        match given["method"]:
            case "totp":
                return await self._passcode(given["receipt"], given["user_id"], "".join(given["passcode"].split()))
            case "token":
                return await self._token(given["token"].strip())
            case "application_credential":
                return await self._credential(given["id"].strip(), given["secret"])
        return await self._password(given["user"], given["password"], given["domain"])

    async def _password(self, user: str, password: str, domain: str) -> Login:
        proof = {"user": {"name": user, "password": password, "domain": {"name": domain}}}
        answer = await self.keystone.issue("password", proof, UNSCOPED)
        if isinstance(answer, Refusal):
            raise Fault(401, _reason(answer, "The user name, password or domain is wrong."))
        if isinstance(answer, Issued):
            return self._unscoped(answer)
        if ["totp"] not in answer.missing:
            raise _needs_more(answer)
        # Keystone checks a passcode before its receipt, and would call a wrong passcode wrong however late it came.
        # So the page gets the receipt together with its expiry.
        receipt = seal(self.sealer, _RECEIPT, {"id": answer.id, "expires_at": answer.expires_at})
        raise PasscodeWanted("Enter the passcode from your authenticator.", receipt, answer.user_id)

    async def _passcode(self, sealed: str, user_id: str, passcode: str) -> Login:
        receipt = unseal(self.sealer, _RECEIPT, sealed)
        if not receipt or receipt["expires_at"] <= self.keystone.identity.runtime.now():
            raise Fault(401, _START_AGAIN)
        proof = {"user": {"id": user_id, "passcode": passcode}}
        answer = await self.keystone.issue("totp", proof, UNSCOPED, receipt["id"])
        if isinstance(answer, Issued):
            return self._unscoped(answer)
        if isinstance(answer, Receipt):
            raise _needs_more(answer)
        if answer.message.startswith(_NO_SUCH_RECEIPT):
            raise Fault(401, _START_AGAIN)
        raise PasscodeWanted(_reason(answer, "The passcode is wrong. Try again."), sealed, user_id)

    async def _token(self, token: str) -> Login:
        identity = self.keystone.identity
        if (caller := await identity.caller(token, afresh=True)) is None:
            raise Fault(401, "The token is wrong, has expired or was revoked.")
        # The session gets an unscoped token of its own if it can. A cloud may forbid that for a scoped token.
        if caller.may_be_exchanged:
            answer = await self.keystone.issue("token", {"id": token}, UNSCOPED)
            if isinstance(answer, Issued):
                return self._unscoped(answer, caller.project_id)
        if not caller.project_id:
            raise Fault(403, "Keystone does not exchange this token for a project's. Use a token for a project.")
        session = Session(identity.runtime.new_id(), caller.expires_at, is_pasted=True)
        return Login(session, Entry(session.id, caller.project_id, token))

    async def _credential(self, id: str, secret: str) -> Login:
        answer = await self.keystone.issue("application_credential", {"id": id, "secret": secret}, None)
        if isinstance(answer, Refusal):
            raise Fault(401, "The application credential's id or secret is wrong, or it has expired.")
        if isinstance(answer, Receipt):
            raise _needs_more(answer)
        session = Session(self.keystone.identity.runtime.new_id(), answer.expires_at)
        return Login(session, Entry(session.id, answer.project_id, answer.token))

    def _unscoped(self, issued: Issued, project_id: str = "") -> Login:
        session = Session(self.keystone.identity.runtime.new_id(), issued.expires_at, issued.token)
        return Login(session, project_id=project_id, domain_id=issued.domain_id)
