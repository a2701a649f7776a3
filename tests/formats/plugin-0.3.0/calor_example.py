"""An example plug-in: one type over a REST collection, and one that needs no cloud."""

import re
from collections.abc import Iterable
from typing import Any

from calor.plugin import IN_PLACE, SHOW, Attr, Collection, Harm, Invalid, Prop, Range, ResourceType, RestType, is_known


class Network(RestType):
    """A network with nothing but a name, a description and a packet size."""

    name = "Example::Network"
    service = "network"
    api = Collection("network", "/networks", "network", "networks")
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
