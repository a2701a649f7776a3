"""How much quota Neutron's objects use."""

from collections.abc import Mapping

from calor.template.values import Json, Unknown, reveal, secret_texts
from calor.types.contract import Claim
from calor.types.demand import Demand, Meter, perhaps, step, together
from calor.types.usage import UNLIMITED, Item, Limit, Limits, Quota

NETWORK = "network"
PORT, GROUP, RULE = (Meter(NETWORK, name) for name in ("port", "security_group", "security_group_rule"))
# Neutron makes a project's `default` group, with its rules, when the project first makes anything.
_DEFAULT_GROUP = {GROUP.name: 1, RULE.name: 4}


class _Limits(Limits):
    def overhead(self, name: str, limits: Mapping[str, Limit]) -> int:
        own = limits.get(name, Limit())
        is_new = own.limit != UNLIMITED and not own.used and not limits.get(GROUP.name, own).used
        return _DEFAULT_GROUP.get(name, 0) if is_new else 0


LIMITS = _Limits(NETWORK, "Neutron", "/quotas/{}/details", "quota", used="used")


def _owned(item: Item, given: Json, name: str, least: int = 1) -> Demand:
    """One unit of a quota, charged to the project that the properties name as the owner."""
    specs = given.get("value_specs")
    owner = given.get("tenant_id") or (specs.get("project_id") if isinstance(specs, dict) else None)
    if isinstance(owner, Unknown):
        return item.cannot_tell()
    item.measures.hidden.update(secret_texts(owner))
    project = str(reveal(owner) or "")
    demand = step(Meter(NETWORK, name, "" if project == item.measures.project_id else project), least, 1)
    return demand if specs is None or isinstance(specs, dict) else perhaps(demand)


class CountsForOwner(Quota):
    """Each object uses one of each named quota in its owner's project. With `least=0` it may use none."""

    limits = LIMITS

    def __init__(self, *names: str, least: int = 1) -> None:
        self.names, self.least = names, least

    def made(self, item: Item) -> Demand:
        return together(_owned(item, item.given, name, self.least) for name in self.names)


class InterfaceQuota(Quota):
    """A router interface's port counts against the quota of the router's project.

    Neutron creates the port even if that quota is full.
    """

    def made(self, item: Item) -> Demand:
        if "subnet" not in item.props:
            return {}
        router = item.context.peers.get(item.props["router"])
        return _owned(item, router.props if router else {}, PORT.name, least=0)

    def lent(self, item: Item, claim: Claim) -> Demand:
        # When another interface takes over the subnet or port, it reuses this interface's router port or deletes it
        # first. Either way, the two never need quota at the same time.
        return self.freed(item) if claim.key[0] == "router interface" else {}
