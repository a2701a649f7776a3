"""Who may make a request: an account's owner, someone in a container's ACL, or the holder of a temporary URL."""

import hmac
from urllib.parse import unquote

from calor.sandbox.storage.common import Place, get_account, is_rgw
from calor.sandbox.web import ApiError, SandboxCall

_DIGESTS = {40: "sha1", 64: "sha256", 128: "sha512"}  # By the length of a signature.


def is_owner(call: SandboxCall, place: Place) -> bool:
    return call.project_id == place.project_id and call.may_write and not _is_temporary(call)


def _is_temporary(call: SandboxCall) -> bool:
    return "temp_url_sig" in call.query or "temp_url_expires" in call.query


def check(call: SandboxCall, place: Place) -> None:
    if _is_temporary(call):
        if not (place.name and _is_signed(call, place)):
            raise ApiError(403 if is_rgw(call) else 401, "Temp URL invalid", "AccessDenied")
    elif not (is_owner(call, place) or _is_in_acl(call, place)):
        if not call.project_id:
            raise ApiError(401, "This server could not verify that you are authorized.", "AccessDenied")
        raise ApiError(403, "Access was denied to this resource.", "AccessDenied")


def _is_in_acl(call: SandboxCall, place: Place) -> bool:
    container, is_read = call.store.get("containers", place.container_id), call.method in ("GET", "HEAD")
    if container is None or not (is_read or place.name):
        return False
    acl = container["headers"].get("x-container-read" if is_read else "x-container-write", "")
    grants = {each.strip() for each in acl.split(",")}
    if is_read and ".r:*" in grants and (place.name or ".rlistings" in grants):
        return True
    names = {f"{project}:{user}" for project in (call.project_id, "*") for user in (call.user_id, "*")}
    return bool(call.project_id and grants & names)


def _keys(call: SandboxCall, place: Place) -> list[str]:
    holders = {"account": get_account(call, place)}
    # RGW stores a container's key like any other metadata, and never checks a signature against it.
    if not is_rgw(call) and (container := call.store.get("containers", place.container_id)):
        holders["container"] = container
    found = (
        holder["headers"].get(f"x-{level}-meta-temp-url-key{suffix}")
        for level, holder in holders.items()
        for suffix in ("", "-2")
    )
    return [key for key in found if key]


def _is_signed(call: SandboxCall, place: Place) -> bool:
    signature, expires = call.param("temp_url_sig") or "", call.param("temp_url_expires") or ""
    digest = _DIGESTS.get(len(signature), "")
    if digest not in call.world.profile.temp_url_digests or not expires.isdecimal() or int(expires) <= call.world.time:
        return False
    # RGW takes a signature of the path with its own prefix, or without.
    whole = unquote(call.path).removeprefix("/object-store")
    paths = {whole, whole.removeprefix("/swift")}
    methods = [call.method]
    if call.method == "HEAD":
        methods += ["GET", "PUT", *([] if is_rgw(call) else ["POST"])]
    texts = [f"{method}\n{expires}\n{path}".encode() for method in methods for path in paths]
    expected = (hmac.digest(key.encode(), text, digest).hex() for key in _keys(call, place) for text in texts)
    return any(hmac.compare_digest(each.encode(), signature.encode()) for each in expected)
