"""The properties and attributes of a server."""

from calor.resources.neutron.port import EXTRA_PROPERTIES
from calor.resources.nova.server.user_data import FORMATS
from calor.template.constraints import AllowedValues, Custom, Length, Range
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Effect, Harm, Prop, naming, old_spelling

REBUILD = Effect(harm=Harm.DATA_LOSS, how="rebuild")
# Each kind of console, and its protocol.
CONSOLES = {
    "novnc": "vnc",
    "xvpvnc": "vnc",
    "spice-html5": "spice",
    "rdp-html5": "rdp",
    "serial": "serial",
    "webmks": "mks",
}


def _choice(description: str, *choices: str) -> Prop:
    return Prop("string", description, constraints=[AllowedValues(choices)])


def _policy(description: str, default: str, *others: str) -> Prop:
    return Prop(
        "string", description, default=default, change=IN_PLACE, constraints=[AllowedValues([default, *others])]
    )


_ANY_MAPPING = {
    "volume_id": naming("cinder.volume", "An existing volume."),
    "snapshot_id": naming("cinder.snapshot", "A snapshot to make a volume from."),
    "volume_size": Prop("integer", "The size of the volume to make, in GiB."),
    "delete_on_termination": Prop("boolean", "Whether the volume is deleted with the server."),
}
_MAPPING = {"device_name": Prop("string", "The device; vda is the one to boot from.", required=True), **_ANY_MAPPING}
_MAPPING_V2 = {
    "device_name": Prop("string", "The device to ask for, such as vdb."),
    **_ANY_MAPPING,
    "image_id": old_spelling("image", "glance.image"),
    "image": naming("glance.image", "An image to make a volume from."),
    "swap_size": Prop("integer", "The size of a swap disk, in MiB."),
    "ephemeral_size": Prop("integer", "The size of a local scratch disk, in GiB.", constraints=[Range(1)]),
    "ephemeral_format": _choice("The scratch disk's file system.", "ext2", "ext3", "ext4", "xfs", "ntfs"),
    "device_type": _choice("What the guest sees it as.", "cdrom", "disk"),
    "disk_bus": _choice("The bus that it is on.", "ide", "lame_bus", "sata", "scsi", "usb", "virtio"),
    "boot_index": Prop("integer", "Its place in the boot order, or -1 for none. A volume's is 0 if not given."),
    "volume_type": naming("cinder.vtype", "The type of the volume to make."),
}
_NETWORK = {
    "uuid": old_spelling("network", "neutron.network"),
    "network": naming("neutron.network", "A network to make a port on."),
    "allocate_network": Prop(
        "string",
        "`none` for no interface; `auto` for the project's network, which is made if there is none.",
        change=INTERRUPTS,
        constraints=[AllowedValues(["none", "auto"])],
    ),
    "fixed_ip": Prop("string", "The address to ask for.", constraints=[Custom("ip_addr")]),
    "port": naming("neutron.port", "An existing port."),
    "port_extra_properties": Prop("map", "Settings of the port to make.", keys=EXTRA_PROPERTIES, change=INTERRUPTS),
    "subnet": Prop("string", "A subnet to make a port on.", refers="neutron.subnet"),
    "floating_ip": Prop("string", "The id of a floating IP to point at this interface."),
    "tag": Prop("string", "A label by which the guest can tell this interface."),
}

PROPERTIES = {
    "name": Prop("string", "Its display name; a generated one by default.", change=IN_PLACE),
    "image": Prop("string", "The image to boot.", change=REBUILD, constraints=[Custom("glance.image")]),
    "block_device_mapping": Prop("list", "Its volumes, by device.", items=Prop("map", keys=_MAPPING)),
    "block_device_mapping_v2": Prop("list", "Its volumes and local disks.", items=Prop("map", keys=_MAPPING_V2)),
    "flavor": Prop(
        "string",
        "Its size.",
        required=True,
        change=Effect(harm=Harm.INTERRUPTION, how="resize"),
        constraints=[Custom("nova.flavor")],
    ),
    "flavor_update_policy": _policy("What a new flavor does to it.", "RESIZE", "REPLACE"),
    "image_update_policy": _policy("What a new image does to it.", "REBUILD", "REPLACE", "REBUILD_PRESERVE_EPHEMERAL"),
    "key_name": naming("nova.keypair", "The key pair that may log in."),
    "admin_user": Prop("string", "The user for cloud-init to make, unless the user data is RAW.", status="HIDDEN"),
    "availability_zone": Prop("string", "The zone to run it in."),
    "security_groups": Prop(
        "list",
        "Filters for the ports that are made for it.",
        default=[],
        refers="neutron.security_group",
        unordered=True,
    ),
    "networks": Prop(
        "list",
        "Its interfaces, in order; by default, one on the project's only network.",
        change=INTERRUPTS,
        items=Prop("map", keys=_NETWORK),
    ),
    "scheduler_hints": Prop("map", "Hints on where to place it, such as `group`."),
    "metadata": Prop("map", "Keys and values for Nova's metadata service.", default={}, change=IN_PLACE),
    "user_data_format": Prop(
        "string",
        "RAW passes the user data as it is; the others wrap it for heat-cfntools or for deployments.",
        default="HEAT_CFNTOOLS",
        constraints=[AllowedValues(FORMATS)],
        sticky=True,
    ),
    "software_config_transport": _policy(
        "How its agent learns of deployments.", "POLL_SERVER_CFN", "POLL_SERVER_HEAT", "POLL_TEMP_URL", "ZAQAR_MESSAGE"
    ),
    "user_data_update_policy": _policy("What new user data does to it.", "REPLACE", "IGNORE", "REBUILD"),
    "user_data": Prop("string", "What to run at first boot, or the id of a config.", default="", change=REBUILD),
    "reservation_id": Prop("string", "Refused: Nova chooses this itself."),
    "config_drive": Prop("boolean", "Whether its metadata is also put on a disk."),
    "diskConfig": _choice("AUTO grows the root partition to fill the disk.", "AUTO", "MANUAL"),
    "personality": Prop("map", "Files to put on its disk, by path.", default={}, status="DEPRECATED"),
    "admin_pass": Prop("string", "Its administrator's password.", change=IN_PLACE, secret=True),
    "tags": Prop("list", "Labels to search by.", change=IN_PLACE, items=Prop("string"), unordered=True),
    "deployment_swift_data": Prop(
        "map",
        "With POLL_TEMP_URL: where in Swift its metadata is kept.",
        default={},
        change=IN_PLACE,
        keys={
            "container": Prop("string", "The container's name.", constraints=[Length(1)]),
            "object": Prop("string", "The object's name.", constraints=[Length(1)]),
        },
    ),
}

_ADDRESS = dict.fromkeys(
    ("addr", "version", "port", "subnets", "network", "OS-EXT-IPS:type", "OS-EXT-IPS-MAC:mac_addr")
)
# A server's address attributes also change when these properties of other resources do: a port's `fixed_ips` and
# `no_fixed_ips`, and a network's `name`.
_FOLLOWED = ("fixed_ips", "no_fixed_ips", "name")

ATTRIBUTES = {
    "name": Attr("string", "Its name."),
    "addresses": Attr(
        "map",
        "Its addresses in detail, by the name and by the id of each network.",
        changes_with=["networks"],
        follows=_FOLLOWED,
        shape={"*": [_ADDRESS]},
    ),
    "networks": Attr(
        "map", "Its addresses, by the name and by the id of each network.", follows=_FOLLOWED, shape={"*": [None]}
    ),
    "first_address": Attr(
        "any", "One of its addresses.", changes_with=["networks"], follows=_FOLLOWED, status="HIDDEN"
    ),
    "instance_name": Attr("string", "Its name on the hypervisor, which only administrators see."),
    "accessIPv4": Attr("string", "The IPv4 address that someone noted for it in Nova.", status="DEPRECATED"),
    "accessIPv6": Attr("string", "The IPv6 address that someone noted for it in Nova.", status="DEPRECATED"),
    "console_urls": Attr(
        "map",
        "The address of each type of console.",
        live=True,
        secret=True,
        issues=True,
        shape=dict.fromkeys(CONSOLES),
    ),
    "tags": Attr("list", "Its tags."),
    "os_collect_config": Attr(
        "map",
        "The settings of its agent.",
        secret=True,
        changes_with=["software_config_transport", "deployment_swift_data"],
    ),
    "show": SHOW,
}
