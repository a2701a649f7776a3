"""An example plug-in: one type over a REST collection, with every capability, and one that needs no cloud."""

import re
from collections.abc import AsyncIterator, Iterable
from typing import Any

from calor.plugin import (
    BLOCKS,
    DESTROYED,
    IN_PLACE,
    SHOW,
    Attr,
    ById,
    Collection,
    Counts,
    Harm,
    Invalid,
    Lookout,
    NameLookup,
    Prop,
    Range,
    Records,
    ReferredBy,
    ResourceType,
    RestType,
    Use,
    UsedBy,
    is_known,
)

SUBNETS = Collection("network", "/subnets", "subnet", "subnets")
PORTS = Collection("network", "/ports", "port", "ports")


async def outside_ports(look: Lookout, networks: Records) -> AsyncIterator[Use]:
    """Neutron keeps a network that has ports, except for those of its own services."""
    for network, port in await look.referring(PORTS, "network_id", networks):
        is_ours = port["id"] in look.own.ids or port["device_id"] in look.own.ids
        if not (is_ours or port["device_owner"].startswith("network:")):
            yield Use(network, BLOCKS, "port", port["id"], port["name"])


class Network(RestType):
    """A network with nothing but a name, a description and a packet size."""

    name = "Example::Network"
    service = "network"
    api = Collection("network", "/networks", "network", "networks")
    lookup = NameLookup("example.network", api)
    quota = Counts("network")
    dependents = ReferredBy(SUBNETS, "network_id", DESTROYED) | UsedBy(outside_ports)
    importer = ById()
    cleared = {"description": ""}
    properties = {
        "name": Prop("string", "The name to show.", change=IN_PLACE),
        "description": Prop("string", "What it is for.", change=IN_PLACE),
        "packet_size": Prop("integer", "In bytes.", default=1400, constraints=[Range(1280, 1450)], sent_as="mtu"),
    }
    attributes = {"packet_size": Attr("integer", "In bytes, as Neutron has it.", field="mtu"), "show": SHOW}


class Slug(ResourceType):
    """A text in lower case, with dashes between its words."""

    name = "Example::Slug"
    loss = Harm.NONE
    properties = {"text": Prop("string", "Any text.", required=True, change=IN_PLACE)}
    attributes = {"value": Attr("string", "The slug.", changes_with=["text"], echoes=["text"])}

    def problems(self, props: dict[str, Any]) -> Iterable[Invalid]:
        if self.predict(props) == {"value": ""}:
            yield Invalid("bad-value", "The text has no letter or digit", "text")

    def predict(self, props: dict[str, Any]) -> dict[str, Any]:
        return {"value": "-".join(re.findall(r"\w+", props["text"].lower()))} if is_known(props["text"]) else {}


TYPES = [Network, Slug]
