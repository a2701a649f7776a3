"""Load balancers, listeners, pools, members, health monitors, and L7 policies with their rules."""

from calor.sandbox.balancing import ovn
from calor.sandbox.balancing.part import Part, ids, invalid
from calor.sandbox.network import NETWORKS, PORTS, SUBNETS
from calor.sandbox.network import fields as f
from calor.sandbox.network.fields import REQUIRED, Field
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall
from calor.sandbox.world import World

_NAMED = {"name": f.NAME, "description": f.NAME}
_TEXT = Field(f.string, None)
_PORT = Field(f.integer, REQUIRED, fixed=True)
_POOL_PROTOCOLS = {  # for each protocol of a listener
    "TCP": ("HTTP", "HTTPS", "PROXY", "PROXYV2", "TCP"),
    "HTTP": ("HTTP", "PROXY", "PROXYV2"),
    "HTTPS": ("HTTPS", "PROXY", "PROXYV2", "TCP"),
    "TERMINATED_HTTPS": ("HTTP", "PROXY", "PROXYV2"),
    "UDP": ("UDP",),
}
_HTTP_CHECK = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}
_LAST = 2**31 - 1


def _subnet(call: SandboxCall, id_: str) -> Json:
    try:
        return SUBNETS.get(call, id_)
    except ApiError:
        raise ApiError(400, f"Subnet {id_} not found.") from None


def _check_pool_fits(listener: Json, pool: Json) -> None:
    if pool["_balancer"] != listener["_balancer"]:
        raise ApiError(404, f"Pool {pool['id']} not found.")
    if pool["protocol"] not in _POOL_PROTOCOLS[listener["protocol"]]:
        raise invalid(f"The pool protocol '{pool['protocol']}' is invalid for a '{listener['protocol']}' listener.")


class LoadBalancers(Part):
    kind, singular, title = "loadbalancers", "loadbalancer", "Load Balancer"
    fields = {
        **_NAMED,
        "vip_subnet_id": Field(f.uuid, REQUIRED, fixed=True),
        "vip_address": Field(f.address, None, fixed=True),
        "provider": Field(f.choice("amphora", "octavia", ovn.PROVIDER), "amphora", fixed=True),
        # The sandbox has no Octavia flavors or zones, so any value is refused.
        "flavor_id": Field(f.choice(), None, fixed=True),
        "availability_zone": Field(f.choice(), None, fixed=True),
    }

    def on_create(self, call: SandboxCall, record: Json) -> None:
        network = NETWORKS.get(call, _subnet(call, record["vip_subnet_id"])["network_id"])
        is_ovn = record["provider"] == ovn.PROVIDER
        if not (network["port_security_enabled"] or is_ovn):
            raise ApiError(500, "Provider 'amphora' reports error: Port security must be enabled on the VIP network.")
        wanted = {"subnet_id": record["vip_subnet_id"], "ip_address": record["vip_address"]}
        details = {"name": f"octavia-lb-{record['id']}", "network_id": network["id"], "admin_state_up": False}
        details["fixed_ips"] = [{name: value for name, value in wanted.items() if value}]
        # An older OVN provider's port says whose it is only by its name.
        device = ("", "") if is_ovn else ("Octavia", f"lb-{record['id']}")
        details |= {"name": f"ovn-lb-vip-{record['id']}", "admin_state_up": True} if is_ovn else {}
        port = PORTS.create_for_device(call, record["project_id"], *device, **details)
        record["vip_address"] = port["fixed_ips"][0]["ip_address"]
        record |= {"vip_port_id": port["id"], "vip_network_id": network["id"]}

    def derived(self, call: SandboxCall, record: Json) -> Json:
        return {part.plural: ids(part.within(call.world, record["id"])) for part in (LISTENERS, POOLS)}

    def before_delete(self, call: SandboxCall, record: Json) -> None:
        if any(self.derived(call, record).values()) and not call.flag("cascade"):
            raise invalid(f"Cannot delete Load Balancer {record['id']} - it has children")

    def on_gone(self, world: World, record: Json) -> None:
        if port := world.store.get("ports", record["vip_port_id"]):
            PORTS.delete(SandboxCall.by_service(world, record["project_id"]), port)


LOAD_BALANCERS = LoadBalancers()


class Listeners(Part):
    kind, singular, title = "listeners", "listener", "Listener"
    parent, parent_field = LOAD_BALANCERS, "loadbalancer_id"
    fields = {
        **_NAMED,
        "loadbalancer_id": Field(f.uuid, REQUIRED, fixed=True),
        "protocol": Field(f.choice(*_POOL_PROTOCOLS), REQUIRED, fixed=True),
        "protocol_port": _PORT,
        "default_pool_id": Field(f.uuid, None),
        "connection_limit": Field(f.integer, -1),
        "allowed_cidrs": Field(lambda value: f.list_of(f.prefix)(value) or None, None),
        "default_tls_container_ref": _TEXT,
        "sni_container_refs": Field(f.list_of(f.string), []),
    }

    def check(self, call: SandboxCall, record: Json) -> None:
        has_certificate = bool(record["default_tls_container_ref"] or record["sni_container_refs"])
        if has_certificate != (record["protocol"] == "TERMINATED_HTTPS"):
            raise invalid("Certificate container references are for TERMINATED_HTTPS listeners, which need one.")
        if record["default_pool_id"]:
            _check_pool_fits(record, POOLS.get(call, record["default_pool_id"]))

    def on_create(self, call: SandboxCall, record: Json) -> None:
        for other in self.others(call.world, record):
            is_same_transport = (other["protocol"] == "UDP") == (record["protocol"] == "UDP")
            if is_same_transport and other["protocol_port"] == record["protocol_port"]:
                using = f"protocol {other['protocol']} and protocol_port {other['protocol_port']}"
                raise ApiError(409, f"Another Listener on this Load Balancer is already using {using}")

    def derived(self, call: SandboxCall, record: Json) -> Json:
        policies = ids(L7_POLICIES.within(call.world, record["id"]))
        return {"loadbalancers": [{"id": record["_balancer"]}], "l7policies": policies}


LISTENERS = Listeners()


def _redirecting_to(world: World, pool: Json) -> list[Json]:
    return world.store.find("l7policies", "redirect_pool_id", pool["id"])


class Pools(Part):
    kind, singular, title = "pools", "pool", "Pool"
    parent, parent_field, guards_children = LOAD_BALANCERS, "loadbalancer_id", True
    fields = {
        **_NAMED,
        "loadbalancer_id": Field(f.uuid, None, fixed=True),
        "listener_id": Field(f.uuid, None, fixed=True),
        "protocol": Field(f.choice(*_POOL_PROTOCOLS["TCP"], "UDP"), REQUIRED, fixed=True),
        "lb_algorithm": Field(f.choice("ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"), REQUIRED),
        "session_persistence": Field(
            f.shaped("type", type=f.choice("SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"), cookie_name=f.optional(f.string)),
            None,
        ),
        "tls_enabled": Field(f.boolean, False),
    }

    def parent_id(self, call: SandboxCall, record: Json) -> str:
        if not (record["loadbalancer_id"] or record["listener_id"]):
            raise invalid("Must provide at least one of: loadbalancer_id, listener_id")
        record["loadbalancer_id"] = record["loadbalancer_id"] or LISTENERS.get(call, record["listener_id"])["_balancer"]
        return super().parent_id(call, record)

    def check(self, call: SandboxCall, record: Json) -> None:
        kept = record["session_persistence"]
        if kept and (kept["type"] == "APP_COOKIE") != bool(kept.setdefault("cookie_name", None)):
            raise invalid('Field "cookie_name" goes with the "APP_COOKIE" session persistence type, which needs it.')
        if listener_id := record.pop("listener_id", None):
            listener = LISTENERS.get(call, listener_id)
            _check_pool_fits(listener, record)
            if listener["default_pool_id"]:
                raise ApiError(409, "This listener already has a default pool")
            call.store.put("listeners", listener | {"default_pool_id": record["id"]})

    def derived(self, call: SandboxCall, record: Json) -> Json:
        users = [each["id"] for each in call.store.find("listeners", "default_pool_id", record["id"])]
        users += [each["_parent"] for each in _redirecting_to(call.world, record)]
        return {
            "loadbalancers": [{"id": record["_balancer"]}],
            "listeners": [{"id": id_} for id_ in dict.fromkeys(users)],
            "members": ids(MEMBERS.within(call.world, record["id"])),
            "healthmonitor_id": next((each["id"] for each in MONITORS.within(call.world, record["id"])), None),
        }

    def before_delete(self, call: SandboxCall, record: Json) -> None:
        for policy in _redirecting_to(call.world, record):
            raise ApiError(409, f"Pool {record['id']} is in use by L7 policy {policy['id']}")

    def on_gone(self, world: World, record: Json) -> None:
        for listener in world.store.find("listeners", "default_pool_id", record["id"]):
            world.store.put("listeners", listener | {"default_pool_id": None})


POOLS = Pools()


class Members(Part):
    kind, singular, title = "members", "member", "Member"
    parent = POOLS
    fields = {
        "name": f.NAME,
        "address": Field(f.address, REQUIRED, fixed=True),
        "protocol_port": _PORT,
        "subnet_id": Field(f.uuid, None, fixed=True),
        "weight": Field(f.integer, 1),
        "backup": Field(f.boolean, False),
        "monitor_address": Field(f.address, None),
        "monitor_port": Field(f.integer, None),
    }

    def on_create(self, call: SandboxCall, record: Json) -> None:
        if record["subnet_id"]:
            _subnet(call, record["subnet_id"])
        address, port = record["address"], record["protocol_port"]
        if any((each["address"], each["protocol_port"]) == (address, port) for each in self.others(call.world, record)):
            raise ApiError(409, f"Another member on this pool is already using ip {address} on protocol_port {port}")


class Monitors(Part):
    kind, singular, title = "healthmonitors", "healthmonitor", "Health Monitor"
    parent, parent_field = POOLS, "pool_id"
    fields = {
        "name": f.NAME,
        "pool_id": Field(f.uuid, REQUIRED, fixed=True),
        "type": Field(f.choice("PING", "TCP", "HTTP", "HTTPS", "TLS-HELLO", "UDP-CONNECT"), REQUIRED, fixed=True),
        **dict.fromkeys(("delay", "timeout", "max_retries"), Field(f.integer, REQUIRED)),
        "max_retries_down": Field(f.integer, 3),
        **dict.fromkeys(_HTTP_CHECK, _TEXT),
    }

    def check(self, call: SandboxCall, record: Json) -> None:
        for name, default in _HTTP_CHECK.items():
            if record["type"] in ("HTTP", "HTTPS"):
                record[name] = record[name] or default
            elif record[name]:
                raise ApiError(400, f"{name} is not a valid option for health monitors of type {record['type']}")

    def on_create(self, call: SandboxCall, record: Json) -> None:
        if self.others(call.world, record):
            raise ApiError(409, "This pool already has a health monitor")

    def derived(self, call: SandboxCall, record: Json) -> Json:
        return {"pools": [{"id": record["_parent"]}]}


class L7Policies(Part):
    kind, singular, title = "l7policies", "l7policy", "L7Policy"
    parent, parent_field, guards_children = LISTENERS, "listener_id", True
    fields = {
        **_NAMED,
        "listener_id": Field(f.uuid, REQUIRED, fixed=True),
        "action": Field(f.choice("REJECT", "REDIRECT_TO_POOL", "REDIRECT_TO_URL"), REQUIRED),
        "redirect_pool_id": Field(f.uuid, None),
        "redirect_url": _TEXT,
        "position": Field(f.integer, _LAST),
    }

    def check(self, call: SandboxCall, record: Json) -> None:
        for action, target in (("REDIRECT_TO_POOL", "redirect_pool_id"), ("REDIRECT_TO_URL", "redirect_url")):
            if record["action"] != action:
                record[target] = None
            elif not record[target]:
                raise ApiError(400, f"Invalid L7 Policy arguments: {target} must not be None")
        if record["redirect_pool_id"]:
            _check_pool_fits(LISTENERS.get(call, record["_parent"]), POOLS.get(call, record["redirect_pool_id"]))
        ordered = self._ordered(call.world, record)
        ordered.insert(record["position"] - 1, record)
        self._number(call.world, ordered, record)

    def on_gone(self, world: World, record: Json) -> None:
        self._number(world, self._ordered(world, record), record)

    def _ordered(self, world: World, record: Json) -> list[Json]:
        return sorted(self.others(world, record), key=lambda each: each["position"])

    def _number(self, world: World, ordered: list[Json], changing: Json) -> None:
        for position, each in enumerate(ordered, 1):
            each["position"] = position
            if each is not changing:
                world.store.put(self.kind, each)

    def derived(self, call: SandboxCall, record: Json) -> Json:
        return {"rules": ids(L7_RULES.within(call.world, record["id"]))}


L7_POLICIES = L7Policies()


class L7Rules(Part):
    kind, singular, title = "l7rules", "rule", "L7Rule"
    parent = L7_POLICIES
    fields = {
        "type": Field(f.choice("HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE"), REQUIRED),
        "compare_type": Field(f.choice("REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO"), REQUIRED),
        "key": _TEXT,
        "value": Field(f.string, REQUIRED),
        "invert": Field(f.boolean, False),
    }

    @property
    def plural(self) -> str:
        return "rules"

    def check(self, call: SandboxCall, record: Json) -> None:
        if record["type"] in ("HEADER", "COOKIE") and not record["key"]:
            raise ApiError(400, f"Error parsing L7Rule: L7 rule type {record['type']} requires a key")


MEMBERS, MONITORS, L7_RULES = Members(), Monitors(), L7Rules()
PARTS = (LOAD_BALANCERS, LISTENERS, POOLS, MEMBERS, MONITORS, L7_POLICIES, L7_RULES)
