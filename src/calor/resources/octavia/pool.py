"""Pools, their members and their health monitors."""

from collections.abc import AsyncIterator, Iterable
from collections.abc import Collection as Names
from dataclasses import replace
from ipaddress import ip_address

from calor.cloud.collection import Collection, Document, octavia
from calor.cloud.names import NameLookup
from calor.resources.octavia import base, listing
from calor.resources.octavia.base import LISTENERS, POOLS, BalancerPart, inside, reference, run_when_unlocked
from calor.template.constraints import AllowedValues, Custom, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, is_known
from calor.types.contract import Claim, Instance, Wait
from calor.types.dependents import UsedBy
from calor.types.differences import differs_from_stated
from calor.types.fields import without_empty
from calor.types.importer import ById
from calor.types.listing import Listing
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Harm, Prop
from calor.types.users import Consequence, Lookout, Records, Use

_METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "TRACE", "OPTIONS", "CONNECT", "PATCH"]


async def _users(look: Lookout, records: Records) -> AsyncIterator[Use]:
    for record, policy in await look.referring(base.L7_POLICIES, "redirect_pool_id", records):
        if policy["id"] not in look.own.ids:
            yield Use(record, Consequence.BLOCKS, "L7 policy", policy["id"], policy["name"])
    for record, listener in await look.referring(base.LISTENERS, "default_pool_id", records):
        if listener["id"] not in look.own.ids and listener["id"] != look.own.props(record).get("listener"):
            yield Use(record, Consequence.DETACHED, "listener", listener["id"], listener["name"])


class Pool(BalancerPart):
    """The members among which a load balancer shares requests.

    A listener has one default pool, so a replacement takes the old pool's place there before it has members. Heat
    waits until the stack times out. Removing `session_persistence` turns it off, whereas Heat leaves it on.
    """

    name = "OS::Octavia::Pool"
    api = POOLS
    importer = ById(listing=Listing(listing.pools, 310))
    lookup = NameLookup("octavia.pool", api)
    dependents = base.contains(api, base.POOL_CONTENTS) | UsedBy(_users)
    properties = {
        "name": base.NAME,
        "description": base.DESCRIPTION,
        "listener": reference("octavia.listener", "The listener whose default pool it becomes.", "listener_id"),
        "loadbalancer": reference(
            "octavia.loadbalancer", "Its load balancer, if it has no listener.", "loadbalancer_id"
        ),
        "protocol": Prop("string", "What its members speak.", required=True, constraints=base.PROTOCOL),
        "lb_algorithm": Prop(
            "string",
            "How a member is chosen for each request.",
            required=True,
            constraints=[AllowedValues(["ROUND_ROBIN", "LEAST_CONNECTIONS", "SOURCE_IP", "SOURCE_IP_PORT"])],
            change=IN_PLACE,
        ),
        "session_persistence": Prop(
            "map",
            "How a client is kept with one member.",
            change=IN_PLACE,
            keys={
                "type": Prop(
                    "string",
                    "What tells clients apart.",
                    required=True,
                    constraints=[AllowedValues(["SOURCE_IP", "HTTP_COOKIE", "APP_COOKIE"])],
                ),
                "cookie_name": Prop("string", "The application's cookie, for `APP_COOKIE`."),
            },
        ),
        "tls_enabled": Prop("boolean", "Whether members are reached over TLS.", default=False, change=INTERRUPTS),
        "admin_state_up": base.ADMIN_STATE_UP,
    }
    attributes = {
        "healthmonitor_id": Attr("string", "The id of its health monitor.", live=True),
        "listeners": Attr("string", "The listeners that use it, each as a map with an `id`.", live=True),
        "members": Attr("list", "Its members, each as a map with an `id`.", live=True, shape=[{"id": None}]),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        if "listener" not in props and "loadbalancer" not in props:
            message = "At least one of the following properties must be specified: listener, loadbalancer"
            yield Invalid("missing-property", message)
        if isinstance(kept := props.get("session_persistence"), dict) and is_known(kept):
            if kept["type"] == "APP_COOKIE" and not kept.get("cookie_name"):
                yield Invalid("missing-property", "APP_COOKIE needs a cookie_name", "session_persistence")
            if kept["type"] == "SOURCE_IP" and kept.get("cookie_name"):
                yield Invalid("bad-value", "SOURCE_IP takes no cookie_name", "session_persistence", "cookie_name")

    def claims(self, props: Json) -> Iterable[Claim]:
        if "listener" in props:
            yield Claim(("default pool of", props["listener"]), "listener", "the listener")

    def fields(self, obj: Instance, names: Names[str]) -> Document:
        # Send `listener` only on creation. If the pool gave its listener up to another and must take it back, `update`
        # sets the default pool of the listener instead.
        return super().fields(obj, [name for name in names if name != "listener" or not obj.id])

    async def update(self, obj: Instance) -> Wait | None:
        if "listener" in obj.changed and (waiting := await self._point_listener(obj, obj.id)):
            return waiting
        return await super().update(obj)

    async def compare(self, obj: Instance, found: Document) -> Json:
        drifted, real = await super().compare(obj, found), without_empty(found.get("session_persistence") or {}) or None
        is_different = differs_from_stated(real, obj.props.get("session_persistence") or None)
        return drifted | ({"session_persistence": real} if is_different else {})

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        return await self._point_listener(obj, None)

    async def _point_listener(self, obj: Instance, pool_id: str | None) -> Wait | None:
        async def point(obj: Instance) -> None:
            listener = await LISTENERS.get(obj.cloud, obj.props["listener"])
            # Clear the listener's default pool only if it is still this pool.
            if listener and listener["default_pool_id"] != pool_id and obj.id in (pool_id, listener["default_pool_id"]):
                await LISTENERS.update(obj.cloud, listener["id"], {"default_pool_id": pool_id})

        return await run_when_unlocked(obj, point) if obj.id else None


async def _find_member(obj: Instance) -> str | None:
    members = await inside(POOLS, obj.props["pool"], PoolMember.api).having(
        obj.cloud, "protocol_port", obj.props["protocol_port"], is_filter=False
    )
    return next(
        (each["id"] for each in members if ip_address(each["address"]) == ip_address(obj.props["address"])), None
    )


class PoolMember(BalancerPart):
    """An address and port to which a pool sends requests.

    Put it in the template of a group's members, and each joins the pool when it is made and leaves before its server
    is deleted. It is complete once Octavia has configured it, which may be before a health monitor has found it well.

    A replacement with the same address and port deletes the old member first. It cannot have an `external_id`.
    """

    name = "OS::Octavia::PoolMember"
    api = octavia("member")
    importer = ById(find=_find_member, listing=Listing(listing.members, 320))
    found_by = filters = ("address", "protocol_port")
    cleared = {"tags": []}
    shared_properties = ("tags",)
    properties = {
        "pool": reference("octavia.pool", "Its pool.", "", required=True),
        "address": Prop("string", "Where requests go.", required=True, constraints=[Custom("ip_addr")]),
        "protocol_port": Prop("integer", "The port that requests go to.", required=True, constraints=base.PORT_NUMBER),
        "subnet": reference(
            "neutron.subnet", "The subnet to reach it on; the load balancer's by default.", "subnet_id"
        ),
        "weight": Prop(
            "integer",
            "Its share of requests, relative to other members. At 0 it gets no new ones.",
            default=1,
            constraints=[Range(0, 256)],
            change=IN_PLACE,
        ),
        "monitor_address": Prop("string", "Another address for health checks.", constraints=[Custom("ip_addr")]),
        "monitor_port": Prop("integer", "Another port for health checks.", constraints=base.PORT_NUMBER),
        "tags": Prop("list", "Labels to search by.", unordered=True, change=IN_PLACE),
        "admin_state_up": base.ADMIN_STATE_UP,
    }
    attributes = {"show": SHOW}

    def collection(self, obj: Instance) -> Collection:
        return inside(POOLS, obj.props.get("pool"), self.api)

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(props["address"], str):
            key = ("member", str(ip_address(props["address"])), props["protocol_port"], props["pool"])
            yield Claim(key, "address", "its address and port in the pool", lendable=False)


async def _find_monitor(obj: Instance) -> str | None:
    return (await POOLS.get(obj.cloud, obj.props["pool"]) or {}).get("healthmonitor_id")


class HealthMonitor(BalancerPart):
    """Checks a pool's members, so that requests go only to those that answer.

    A pool has one monitor, so a replacement deletes the old one first. Heat waits until the stack times out.
    """

    name = "OS::Octavia::HealthMonitor"
    api = octavia("healthmonitor")
    importer = ById(find=_find_monitor, listing=Listing(listing.monitors, 330))
    loss = Harm.NONE
    found_by = ("type", "delay", "timeout", "max_retries")
    filters = ("pool_id",)
    properties = {
        "pool": reference("octavia.pool", "The pool to check.", "pool_id", required=True),
        "type": Prop(
            "string",
            "How members are checked.",
            required=True,
            constraints=[AllowedValues(["PING", "TCP", "HTTP", "HTTPS", "UDP-CONNECT"])],
        ),
        "delay": Prop("integer", "Seconds between checks.", required=True, constraints=[Range(0)], change=IN_PLACE),
        "timeout": Prop(
            "integer", "Seconds that a check may take.", required=True, constraints=[Range(0)], change=IN_PLACE
        ),
        "max_retries": Prop(
            "integer",
            "The checks that a member must pass to count as well again.",
            required=True,
            constraints=[Range(1, 10)],
            change=IN_PLACE,
        ),
        "http_method": Prop(
            "string",
            "The method of an HTTP check; GET by default.",
            constraints=[AllowedValues(_METHODS)],
            change=IN_PLACE,
        ),
        "url_path": Prop("string", "The path of an HTTP check; / by default.", change=IN_PLACE),
        "expected_codes": Prop("string", "The statuses that pass, as `200,202` or `200-204`.", change=IN_PLACE),
        "admin_state_up": replace(base.ADMIN_STATE_UP, change=IN_PLACE),
        "tenant_id": base.OWNER,
    }
    attributes = {"pools": Attr("list", "Its pool, as a map with an `id`.", shape=[{"id": None}]), "show": SHOW}

    def claims(self, props: Json) -> Iterable[Claim]:
        yield Claim(("monitor of", props["pool"]), "pool", "the monitoring of the pool", lendable=False)
