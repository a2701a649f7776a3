"""What the service offers: validation, resource types, template versions, and its own build."""

from __future__ import annotations

import re
import socket

from calor import __version__
from calor.api.access import may_use_type
from calor.api.call import ApiCall
from calor.api.errors import Fault
from calor.api.heat.inputs import read_sources
from calor.model import timestamp
from calor.service import schemas, validation
from calor.template.bundle import Bundle
from calor.template.values import Json, Value
from calor.types.contract import ResourceType
from calor.types.restricted import not_authorized

# The only error that Heat lets a caller ignore: a type's service is not in the catalogue.
_SERVICE_ABSENT = "99001"
_STATUSES = ("UNKNOWN", "SUPPORTED", "DEPRECATED", "UNSUPPORTED", "HIDDEN")


async def _services(call: ApiCall) -> frozenset[str]:
    return frozenset((await call.caller.cloud.session()).endpoints)


async def validate(call: ApiCall) -> Json:
    ignored, nested = call.values("ignore_errors", split=True), call.flag("show_nested")
    if unknown := sorted(set(ignored) - {_SERVICE_ABSENT}):
        raise Fault(400, f"Invalid codes in ignore_errors : {unknown}")
    request, services = await read_sources(call), await _services(call)
    assert request.template
    bundle = Bundle(request.template, request.files or {}, tuple(request.layers))
    return await call.installation.runtime.planning(
        call.caller.project_id,
        lambda: validation.validate(call.installation, bundle, services, nested=nested, any_service=bool(ignored)),
    )


def _matches(pattern: str, name: str) -> bool:
    """Match the `name` filter in linear time.

    Heat takes any regular expression; calor only `.`, `.*`, `^`, `$`, `|`.
    """
    for choice in pattern.split("|"):
        *parts, last = (re.escape(part).replace(r"\.", ".") for part in choice.lstrip("^").rstrip("$").split(".*"))
        # Atomic groups take each part's first occurrence and never backtrack.
        head = parts[0] + "".join(f"(?>.*?{part})" for part in parts[1:]) + ".*?" if parts else ""
        if re.match(head + last + ("$" if choice.endswith("$") else ""), name):
            return True
    return False


async def list_types(call: ApiCall) -> Json:
    services, status, pattern = await _services(call), call.query.get("support_status"), call.query.get("name", "")
    if status and status not in _STATUSES:
        raise Fault(400, f"Invalid support status and should be one of {_STATUSES}")
    if call.query.get("version"):
        raise Fault(400, 'The filter "version" is not supported: calor\'s types do not date from releases of Heat')
    if len(pattern) > 200 or re.search(r"[\\()\[\]{}+?]|(?<!\.)\*", pattern):
        raise Fault(400, 'The filter "name" takes up to 200 characters: text, and of regular expressions . .* ^ $ |')
    found = [
        kind
        for name, kind in sorted(call.installation.catalog.items())
        if schemas.is_offered(kind, services) and status in (None, "", kind.status) and _matches(pattern, name)
        if may_use_type(call.caller, call.installation, name)
    ]
    listed: list[Value] = [kind.name for kind in found]
    if call.flag("with_description"):
        listed = [{"resource_type": kind.name, "description": schemas.type_description(kind)} for kind in found]
    return {"resource_types": listed}


async def _named_type(call: ApiCall) -> ResourceType:
    name = call.path["type_name"]
    if name in call.installation.catalog and not may_use_type(call.caller, call.installation, name):
        raise Fault(403, not_authorized(name), "Forbidden")
    return schemas.find_type(call.installation.catalog, name, await _services(call))


async def show_type(call: ApiCall) -> Json:
    kind = await _named_type(call)
    description = {"description": schemas.type_description(kind)} if call.flag("with_description") else {}
    return schemas.type_schema(kind) | description


async def type_template(call: ApiCall) -> Json:
    wanted = call.query.get("template_type", "cfn").lower()
    if wanted not in ("cfn", "hot"):
        raise Fault(400, 'Template type is not supported: "template_type" must be one of: cfn, hot')
    kind = await _named_type(call)
    return schemas.type_template(kind, is_hot=wanted == "hot")


def template_versions(call: ApiCall) -> Json:
    return {"template_versions": schemas.template_versions()}


def template_functions(call: ApiCall) -> Json:
    found = schemas.template_functions(call.path["template_version"], call.flag("with_condition_func"))
    return {"template_functions": found}


def build_info(call: ApiCall) -> Json:
    return {part: {"revision": f"calor {__version__}"} for part in ("api", "engine")}


def services(call: ApiCall) -> Json:
    """List the engines. This process is the only one listed."""
    host, service = socket.gethostname(), call.service
    names = {"id": service.id, "engine_id": service.id, "host": host, "hostname": host}
    times = {"created_at": timestamp(service.started_at), "updated_at": timestamp(call.installation.runtime.now())}
    engine = {"binary": "calor", "topic": "engine", "status": "up", "report_interval": 60, "deleted_at": None}
    return {"services": [names | times | engine]}
