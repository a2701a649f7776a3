"""The properties and attributes of a port."""

from calor.cloud.features import Extension
from calor.resources.neutron import base
from calor.template.constraints import AllowedValues, Custom
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Prop, old_spelling

_VNIC_TYPES = ["normal", "direct", "macvtap", "direct-physical", "baremetal", "virtio-forwarder", "smart-nic"]

# Shared with a server's `port_extra_properties`.
EXTRA_PROPERTIES = {
    "value_specs": base.VALUE_SPECS,
    "admin_state_up": base.ADMIN_STATE_UP,
    "mac_address": Prop("string", "Its MAC address; a generated one by default.", constraints=[Custom("mac_addr")]),
    "allowed_address_pairs": Prop(
        "list",
        "Further addresses that it may send from.",
        change=IN_PLACE,
        unordered=True,
        items=Prop(
            "map",
            keys={
                "mac_address": Prop("string", "The MAC; the port's own by default.", constraints=[Custom("mac_addr")]),
                "ip_address": Prop(
                    "string", "An address or a range.", required=True, constraints=[Custom("ip_or_cidr")]
                ),
            },
        ),
    ),
    "binding:vnic_type": Prop(
        "string",
        "The kind of virtual NIC to bind it as.",
        default="normal",
        constraints=[AllowedValues(_VNIC_TYPES)],
        change=INTERRUPTS,
    ),
    "port_security_enabled": Prop(
        "boolean",
        "Whether security groups and anti-spoofing apply; as on its network by default.",
        change=INTERRUPTS,
        needs=Extension("port-security"),
    ),
    "qos_policy": base.QOS_POLICY,
    "propagate_uplink_status": Prop(
        "boolean",
        "Whether an SR-IOV link follows its physical one.",
        change=IN_PLACE,
        needs=Extension("uplink-status-propagation"),
    ),
    "no_fixed_ips": Prop("boolean", "Whether it has no address at all.", default=False, change=INTERRUPTS, sent_as=""),
}

PROPERTIES = {
    "name": base.NAME,
    "network": Prop(
        "string", "The network it is on.", required=True, constraints=[Custom("neutron.network")], sent_as="network_id"
    ),
    "network_id": old_spelling("network", "neutron.network"),
    "device_id": Prop("string", "The id of the device that uses it.", default="", change=INTERRUPTS),
    "device_owner": Prop("string", "The kind of device that uses it.", default="", change=INTERRUPTS),
    "fixed_ips": Prop(
        "list",
        "The addresses it asks for; one of each IP version by default.",
        change=INTERRUPTS,
        unordered=True,
        sent_as="",
        items=Prop(
            "map",
            keys={
                "subnet": Prop("string", "The subnet to take it from.", constraints=[Custom("neutron.subnet")]),
                "subnet_id": old_spelling("subnet", "neutron.subnet"),
                "ip_address": Prop("string", "The address; any free one by default.", constraints=[Custom("ip_addr")]),
            },
        ),
    ),
    "security_groups": Prop(
        "list",
        "The security groups that filter its traffic; the project's `default` by default.",
        refers="neutron.security_group",
        unordered=True,
        change=INTERRUPTS,
    ),
    "replacement_policy": Prop(
        "string",
        "REPLACE_ALWAYS makes a new port in every update.",
        default="AUTO",
        constraints=[AllowedValues(["REPLACE_ALWAYS", "AUTO"])],
        change=IN_PLACE,
        status="HIDDEN",
        sent_as="",
    ),
    "dns_name": Prop(
        "string",
        "Its host name in DNS.",
        constraints=[Custom("dns_name")],
        change=IN_PLACE,
        needs=Extension("dns-integration"),
    ),
    "tags": base.TAGS,
    **EXTRA_PROPERTIES,
}

_ADDRESSING = ["fixed_ips", "no_fixed_ips"]
_OF_ANY_OBJECT = ["name", "tags", "value_specs"]
_OF_SUBNETS = [*_OF_ANY_OBJECT, "gateway_ip", "allocation_pools", "dns_nameservers", "host_routes", "enable_dhcp"]
_OF_NETWORKS = [*_OF_ANY_OBJECT, "admin_state_up", "shared", "port_security_enabled", "qos_policy", "dns_domain"]

ATTRIBUTES = {
    "admin_state_up": base.ADMIN_STATE_ATTR,
    "device_id": Attr("string", "The id of the device that uses it.", live=True),
    "device_owner": Attr("string", "The kind of device that uses it.", live=True),
    "fixed_ips": Attr(
        "list", "Its addresses.", changes_with=_ADDRESSING, shape=[{"subnet_id": None, "ip_address": None}]
    ),
    "mac_address": Attr("string", "Its MAC address."),
    "name": base.NAME_ATTR,
    "network_id": Attr("string", "The id of its network."),
    "security_groups": Attr("list", "The ids of its security groups.", changes_with=["port_security_enabled"]),
    "status": Attr("string", "Its status, as Neutron reports it.", live=True),
    "tenant_id": base.TENANT_ID_ATTR,
    "allowed_address_pairs": Attr(
        "list", "The further addresses that it may send from.", shape=[{"mac_address": None, "ip_address": None}]
    ),
    "subnets": Attr(
        "list", "The whole subnet of each of its addresses.", changes_with=_ADDRESSING, follows=_OF_SUBNETS
    ),
    "port_security_enabled": Attr("boolean", "Whether security groups and anti-spoofing apply."),
    "qos_policy_id": base.QOS_POLICY_ATTR,
    "dns_assignment": Attr(
        "map",
        "The DNS name of each of its addresses.",
        changes_with=[*_ADDRESSING, "dns_name"],
        echoes=["dns_name"],
        shape=[{"hostname": None, "ip_address": None, "fqdn": None}],
    ),
    "network": Attr("map", "Its whole network.", follows=_OF_NETWORKS),
    "propagate_uplink_status": Attr("boolean", "Whether an SR-IOV link follows its physical one."),
    "show": SHOW,
}
