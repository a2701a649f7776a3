"""Octavia's OVN provider, which balances in the switches and so knows nothing of HTTP."""

from calor.sandbox.network import PORTS
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall
from calor.sandbox.world import World

PROVIDER = "ovn"
_CHECKER = "ovn-lb-hm-{}"
_ALLOWED: dict[str, dict[str, tuple[str | None, ...]]] = {
    "listeners": {"protocol": ("TCP", "UDP"), "allowed_cidrs": (None,)},
    "pools": {"protocol": ("TCP", "UDP"), "lb_algorithm": ("SOURCE_IP_PORT", "SOURCE_IP")},
    "members": {"monitor_address": (None,), "monitor_port": (None,)},
    "healthmonitors": {"type": ("TCP", "UDP-CONNECT")},
    "l7policies": {"action": ()},
}


def check(call: SandboxCall, kind: str, record: Json) -> None:
    """Refuse what the load balancer's provider cannot do."""
    provider = (call.store.get("loadbalancers", record["_balancer"]) or record)["provider"]
    if provider == PROVIDER and call.world.profile.network_backend != "ovn" and kind == "loadbalancers":
        raise ApiError(400, "Provider 'ovn' is not enabled.")
    allowed = _ALLOWED.get(kind, {}) if provider == PROVIDER else {}
    refused = [f"{record[name]} as {name}" for name, values in allowed.items() if record[name] not in values]
    if provider != PROVIDER and record.get("lb_algorithm") == "SOURCE_IP_PORT":
        refused.append("SOURCE_IP_PORT as lb_algorithm")
    if refused:
        raise ApiError(501, f"Provider '{provider}' does not support a requested option: {refused[0]}")


def sync_checkers(world: World, project_id: str) -> None:
    """Health checks come from a port in each subnet that has a monitored member."""
    if world.profile.network_backend != "ovn":
        return
    call, wanted = SandboxCall.by_service(world, project_id), set()
    for monitor in world.store.find("healthmonitors", "project_id", project_id):
        if (balancer := world.store.load("loadbalancers", monitor["_balancer"]))["provider"] == PROVIDER:
            members = world.store.find("members", "_parent", monitor["_parent"])
            wanted |= {each["subnet_id"] or balancer["vip_subnet_id"] for each in members}
    for port in world.store.find("ports", "project_id", project_id):
        if port["device_owner"] == "ovn-lb-hm:distributed" and not wanted.intersection(port["_subnets"]):
            PORTS.delete(call, port)
    for id_ in sorted(wanted):
        name, subnet = _CHECKER.format(id_), world.store.get("subnets", id_)
        if subnet and not world.store.first("ports", "device_id", name):
            place = {"network_id": subnet["network_id"], "fixed_ips": [{"subnet_id": id_}]}
            try:
                PORTS.create_for_device(
                    call, project_id, "ovn-lb-hm:distributed", name, name=name, port_security_enabled=False, **place
                )
            except ApiError:
                continue  # The subnet or the quota is full, so its members go unchecked.
