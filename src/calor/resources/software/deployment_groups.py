"""One config, deployed to several servers."""

from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, TypedDict, cast

from calor.resources.heat.rolling import MAX_BATCH_SIZE, PAUSE_TIME, Policy, in_batches
from calor.resources.software import targets
from calor.resources.software.deployments import COMMON, STRUCTURED, SoftwareDeployment, StructuredDeployment
from calor.template.diagnostics import Invalid, Place, past_limit
from calor.template.template import Definition
from calor.template.values import (
    Json,
    Secret,
    Unknown,
    Value,
    conceal,
    first_unknown,
    has_secret,
    is_known,
    leaves,
    opened,
    reveal,
)
from calor.types.former_names import Renamed
from calor.types.nesting import Expansion, Nested, NestingInputs, NestingType, generated, member
from calor.types.schema import IN_PLACE, SHOW, Attr, Prop

_OF_EACH = {
    "deploy_stdouts": "deploy_stdout",
    "deploy_stderrs": "deploy_stderr",
    "deploy_status_codes": "deploy_status_code",
}
_BATCHES = {"max_batch_size": MAX_BATCH_SIZE, "pause_time": PAUSE_TIME}


class _Notes(TypedDict, total=False):
    keys: Secret  # maps a generated member name to the secret key of `servers` that it stands for


class SoftwareDeploymentGroup(Renamed, NestingType):
    """A deployment for each of some servers. An output of the config is a map, by the servers' names."""

    name = "OS::Heat::SoftwareDeploymentGroup"
    all_names = (name, "OS::Heat::SoftwareDeployments")
    member_type: ClassVar[str] = SoftwareDeployment.name
    rolls = has_members = True
    follows = ("servers", "server")
    properties = {"servers": Prop("map", "The servers' ids, by any names.", required=True, change=IN_PLACE), **COMMON}
    attributes = {
        **{name: Attr("map", f"Each server's {each}.") for name, each in _OF_EACH.items()},
        "show": SHOW,
    }
    update_policy = {
        "rolling_update": Prop("map", "Deploys a change in batches.", keys=_BATCHES),
        "batch_create": Prop("map", "Deploys in batches the first time.", keys=_BATCHES),
    }

    def implies(self, props: Json) -> Iterable[tuple[Value, str, Value]]:
        # Make the servers default to the SOFTWARE_CONFIG user data format. Each member deployment does so too, but that
        # is too late when `servers` is not yet known, since the members cannot be planned until it is.
        return ((server, targets.FORMAT, targets.SOFTWARE_CONFIG) for server in leaves(props.get("servers")))

    def expand(self, request: NestingInputs) -> Expansion:
        servers, at = opened(request.props.get("servers", {})), request.at
        if isinstance(servers, Unknown):
            return Expansion(generated([], at), waits_for=servers)
        if len(servers) > request.size_limit:
            raise past_limit("group_size", f"A group may have at most {request.size_limit} members", "servers")
        if any("/" in str(name) for name in servers):
            raise Invalid("bad-name", 'Resource name may not contain "/"', "servers")
        shared = {key: value for key, value in request.props.items() if key != "servers"}
        is_hidden = isinstance(request.props.get("servers"), Secret)
        # Keys of `servers` become member names, so secret keys must be hidden. A map is marked secret only once all of
        # it is known, so the keys of a partly known map that holds a secret may be secret too.
        may_be_hidden = has_secret(servers) and not is_known(servers)
        members, keys = [], {}
        for key, server in ((str(key), server) for key, server in servers.items()):
            name = request.name_for(key, is_hidden or (may_be_hidden and not request.is_authored(key)))
            members.append(member(name, self.member_type, at / "servers" / name, {**shared, "server": server}))
            if name != key:
                keys[name] = key
        return Expansion(generated(members, at), data=dict(_Notes(keys=Secret(keys))) if keys else {})

    def members_named(self, request: NestingInputs, types: Mapping[str, str]) -> Sequence[Definition]:
        shared = {key: value for key, value in request.props.items() if key != "servers"}
        props = {**shared, "server": Unknown("a server that is no longer listed")}
        return [member(name, self.member_type, request.at / "servers", props) for name in types]

    def roll(self, request: NestingInputs, expansion: Expansion, changing: Sequence[str]) -> Expansion:
        policy = Policy.of(request.update_policy.get("batch_create" if request.is_new else "rolling_update"))
        return in_batches(request, expansion, changing, policy) if policy else expansion

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        name, keys = _OF_EACH.get(path[0], path[0]), reveal(cast(_Notes, data).get("keys", {}))
        results = {keys.get(each, each): nested.attribute(each, [name], at) for each in nested.names}
        if keys and not path[1:] and (unknown := first_unknown(results)):
            return Unknown(unknown.source)
        return nested.select(conceal(results) if keys else results, path[1:], at)


class StructuredDeploymentGroup(SoftwareDeploymentGroup):
    """A structured deployment for each of some servers."""

    name = "OS::Heat::StructuredDeploymentGroup"
    all_names = (name, "OS::Heat::StructuredDeployments")
    member_type = StructuredDeployment.name
    properties = {**SoftwareDeploymentGroup.properties, **STRUCTURED}


class SoftwareDeployments(SoftwareDeploymentGroup):
    """The old name of OS::Heat::SoftwareDeploymentGroup."""

    name = "OS::Heat::SoftwareDeployments"
    status = "HIDDEN"


class StructuredDeployments(StructuredDeploymentGroup):
    """The old name of OS::Heat::StructuredDeploymentGroup."""

    name = "OS::Heat::StructuredDeployments"
    status = "HIDDEN"
