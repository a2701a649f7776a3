"""What a new sandbox holds. The ids are the same in every sandbox."""

from calor.sandbox import image, network, volume
from calor.sandbox.accounts import ACCOUNTS, PROJECT_IDS
from calor.sandbox.compute import flavors, keypairs
from calor.sandbox.store import Json
from calor.sandbox.web import SandboxCall
from calor.sandbox.world import World

FLAVORS = (  # name, MiB of memory, GiB of disk, CPUs
    ("m1.tiny", 512, 1, 1),
    ("m1.small", 2048, 20, 1),
    ("m1.medium", 4096, 40, 2),
    ("m1.large", 8192, 80, 4),
    ("m1.xlarge", 16384, 160, 8),
)
# The public key of the key pair that a new sandbox has. Nobody holds the matching private key.
PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBge46VJIeDMaF5HsSVt54UAK1hwjzV0C3H3lmmG0ZW+"


def plant(world: World) -> None:
    for name in ("cirros", "a"):
        image.add_image(world, name, PROJECT_IDS["admin"], {"visibility": "public"})
    for number, (name, ram, disk, vcpus) in enumerate(FLAVORS, 1):
        flavors.add_flavor(world, str(number), name, ram, disk, vcpus)
    keypairs.add_keypair(
        world, ACCOUNTS["demo"].user_id, "mine", "ssh", PUBLIC_KEY, keypairs.ssh_fingerprint(PUBLIC_KEY)
    )
    volume.add_type(world, "__DEFAULT__", "Default Volume Type", {})
    _plant_networks(world)


def _plant_networks(world: World) -> None:
    admin, demo = (SandboxCall.by_service(world, PROJECT_IDS[name]) for name in ("admin", "demo"))
    for project_id in PROJECT_IDS.values():
        default: Json = {"name": "default", "description": "Default security group"}
        network.SECURITY_GROUPS.create(SandboxCall.by_service(world, project_id), default)
    public = network.NETWORKS.create(admin, {"name": "public", "router:external": True, "is_default": True})
    outside = {"name": "public-subnet", "cidr": "203.0.113.0/24", "enable_dhcp": False}
    network.SUBNETS.create(admin, {"network_id": public["id"], "ip_version": 4, **outside})
    private = network.NETWORKS.create(demo, {"name": "private"})
    inside = {"name": "private-subnet", "cidr": "10.0.0.0/20"}
    subnet = network.SUBNETS.create(demo, {"network_id": private["id"], "ip_version": 4, **inside})
    router = network.ROUTERS.create(demo, {"name": "router1", "external_gateway_info": {"network_id": public["id"]}})
    network.ROUTERS.add_interface(demo, router, {"subnet_id": subnet["id"]})
