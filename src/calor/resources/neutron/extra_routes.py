"""Static routes on a router. Each resource adds and removes only its own, so several can share a router."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from ipaddress import ip_address, ip_network
from typing import ClassVar, TypedDict

from calor.cloud.collection import ROUTERS, Document
from calor.cloud.errors import CloudError, NotFound
from calor.resources.neutron import base, listing
from calor.resources.neutron.base import ROUTING, only_adds
from calor.template.constraints import Custom
from calor.template.diagnostics import Invalid
from calor.template.formats import has_format
from calor.template.values import Json, Value
from calor.types.contract import SELF, Claim, ClaimsInTheWay, Failure, Health, Instance, Key, ResourceType, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.differences import entries, hide_secrets
from calor.types.importer import ById, Existing
from calor.types.listing import Listing
from calor.types.notes import data_as
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Effect, Prop
from calor.types.search import Creation, Search
from calor.types.usage import NO_QUOTA

_ROUTER = base.required_name("neutron.router", "The router.")
_DESTINATION = "The block of addresses that it leads to."
_NEXTHOP = "The address to send their traffic to, in a subnet that the router is on."
_INTERFACE_PATIENCE_S = 20
_FORMATS = {"destination": "net_cidr", "nexthop": "ip_addr"}


class _Notes(TypedDict, total=False):
    adopted: list[str]  # the keys of routes that this resource owns but calor did not create


_notes = data_as(_Notes)


def _route_key(route: Json) -> str:
    """A route in normalised form, for comparison and as its `make` key."""
    return f"{ip_network(route['destination'], strict=False)} via {ip_address(route['nexthop'])}"


def _is_whole(route: Value) -> bool:
    return isinstance(route, dict) and all(
        isinstance(route[name], str) and has_format(format, route[name]) for name, format in _FORMATS.items()
    )


def place_on(router: Value) -> Key:
    """The key of an interface's claim to a place on a router, which the router's routes rest on."""
    return "place on", router


def _claim_key(router: Value, route_key: str) -> Key:
    return "route", route_key, router


async def require_no_routes_via(obj: Instance, router: str, subnet: Document, back: str | None) -> None:
    """Neutron keeps a subnet on its router while it has the next hop of a route, so have such routes released.

    `back` is the block of addresses that will be on the router again afterwards, if any.
    """
    routes = (await ROUTERS.get(obj.cloud, router) or {}).get("routes", ())
    hops = {_route_key(route): ip_address(route["nexthop"]) for route in routes}
    if keys := sorted(key for key, hop in hops.items() if hop in ip_network(subnet["cidr"])):
        raise ClaimsInTheWay(
            f"Subnet {subnet['id']} cannot leave router {router} while these routes go through it: {', '.join(keys)}. "
            "Remove them first",
            [Claim(_claim_key(router, key), "", f"the route to {key}") for key in keys],
            [_claim_key(router, key) for key in keys if back and hops[key] in ip_network(back)],
        )


async def _change(obj: Instance, router: str, action: str, routes: list[Document]) -> str:
    await obj.cloud.call("network", "PUT", f"{ROUTERS.url(router)}/{action}", {"router": {"routes": routes}})
    return router


def _creation(obj: Instance, router: str, key: str, present: Names[str], token: str) -> Creation:
    # `make` calls this only once it knows that no earlier request of ours added the route. So if the route exists, it
    # belongs to someone else.
    if key in present:
        raise Failure(f"The route to {key} duplicates an existing route")
    routes = [dict(zip(_FORMATS, key.split(" via "), strict=True))]
    search = Search(ROUTERS, {"id": router}, {"routes": routes}, is_unique=False)
    return Creation(partial(_change, obj, router, "add_extraroutes", routes), search)


async def _note_routes(existing: "Existing[_Routes]") -> None:
    """Own the routes, as if `make` had added them. The resource's id may be the router's, which it does not own."""
    props = existing.obj.props
    existing.made.clear()
    existing.made.update(dict.fromkeys(existing.type.keys(props), str(props[existing.type.router_property])))


class _Routes(ResourceType):
    service = "network"
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    attributes = {"show": SHOW}
    router_property: ClassVar[str]
    can_release: ClassVar[bool]

    def routes(self, props: Json) -> Value:
        raise NotImplementedError

    def identity(self, props: Json) -> str:
        """The resource's id, in Heat's format, which begins with the router's id."""
        raise NotImplementedError

    def keys(self, props: Json) -> list[str]:
        routes = self.routes(props)
        return list(dict.fromkeys(map(_route_key, filter(_is_whole, routes)))) if isinstance(routes, list) else []

    async def find(self, obj: Instance) -> str | None:
        router = await ROUTERS.get(obj.cloud, obj.props[self.router_property]) or {}
        is_present = set(map(_route_key, router.get("routes", ()))).intersection(self.keys(obj.props))
        return self.identity(obj.props) if is_present else None

    def claims(self, props: Json) -> Iterable[Claim]:
        property = "routes" if self.can_release else "destination"
        for key in self.keys(props):
            what = f"the route to {key}" if self.can_release else "the same route"
            yield Claim(_claim_key(props[self.router_property], key), property, what, lendable=self.can_release)

    def rests_on(self, props: Json) -> Iterable[Key]:
        return [place_on(props[self.router_property])] if self.keys(props) else []

    def awaits(self, props: Json) -> Iterable[Key]:
        return [ROUTING]

    def rewrites(self, changed: Names[str], props: Json) -> Names[str]:
        return ["routes"]

    def _own(self, obj: Instance) -> set[str]:
        """The keys of the routes that this resource created or was adopted with."""
        return {*obj.made, *(self.keys(obj.old) if SELF in obj.made else _notes(obj).get("adopted", ()))} - {SELF}

    async def _present(self, obj: Instance) -> dict[str, Document] | None:
        router = await ROUTERS.get(obj.cloud, obj.id.partition(":")[0]) if obj.id else None
        return None if router is None else {_route_key(route): route for route in router.get("routes", ())}

    async def _drop(self, obj: Instance, keys: set[str], present: dict[str, Document] | None) -> None:
        own = self._own(obj)
        if routes := [route for key, route in (present or {}).items() if key in keys & own]:
            with suppress(NotFound):
                await _change(obj, obj.props[self.router_property], "remove_extraroutes", routes)
        for key in (SELF, *keys):
            obj.forget(key)
        _notes(obj)["adopted"] = sorted(own - keys - obj.made.keys())

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = obj.id or self.identity(obj.props)
        router, wanted, present = obj.props[self.router_property], self.keys(obj.props), await self._present(obj)
        if present is None:
            raise Failure(f"Router {router} no longer exists")
        kept = self._own(obj) & set(wanted) & present.keys()
        # Remove before adding, because a router has a limit on its number of routes.
        await self._drop(obj, self._own(obj) - kept, present)
        for key in wanted:
            if key not in kept:
                await obj.make(key, partial(_creation, obj, router, key, present))
        return None

    async def update(self, obj: Instance) -> Wait | None:
        try:
            return await self.create(obj)
        except CloudError as error:
            # After a failure, routes and the interface that they made way for are put back at the same time.
            if error.kind == "InvalidRoutes" and obj.props == obj.old and obj.elapsed_s < _INTERFACE_PATIENCE_S:
                return Wait("the subnet of its next hop to be on the router")
            raise

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        await self._drop(obj, {claim.key[1]}, await self._present(obj))
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        await self._drop(obj, self._own(obj), await self._present(obj))
        return None

    async def observe(self, obj: Instance) -> Health:
        own, present = self._own(obj), await self._present(obj)
        if present is None or (own and own.isdisjoint(present)):
            return Health.GONE
        return Health.READY

    async def drift(self, obj: Instance) -> Json:
        present = await self._present(obj)
        missing = [key for key in self.keys(obj.props) if present is not None and key not in present]
        return hide_secrets(obj, entries("routes", removed=missing))


class ExtraRouteSet(_Routes):
    """Static routes on a router.

    A route that the router already has is refused. Neutron will not take a subnet off a router while a route goes
    through it. So when an update replaces the subnet's interface, calor removes the stack's routes first, and
    afterwards adds those that the template still has. Anyone else's route makes the update fail.
    """

    name = "OS::Neutron::ExtraRouteSet"
    router_property, can_release = "router", True
    importer = ById(
        _note_routes, find=lambda obj: ExtraRouteSet().find(obj), is_link=True, listing=Listing(listing.route_sets, 220)
    )
    properties = {
        "router": _ROUTER,
        "routes": Prop(
            "list",
            "The routes.",
            default=[],
            unordered=True,
            change=INTERRUPTS,
            items=Prop(
                "map",
                keys={
                    "destination": Prop("string", _DESTINATION, required=True, constraints=[Custom("net_cidr")]),
                    "nexthop": Prop("string", _NEXTHOP, required=True, constraints=[Custom("ip_addr")]),
                },
            ),
        ),
    }

    def routes(self, props: Json) -> Value:
        return props.get("routes")

    def identity(self, props: Json) -> str:
        return str(props["router"])

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        return IN_PLACE if name == "routes" and only_adds(old[name], new[name]) else super().effect(name, old, new)


class ExtraRoute(_Routes):
    """One static route on a router. Superseded by OS::Neutron::ExtraRouteSet.

    Unlike in Heat, several can be made at once without losing one another's routes. For that it needs Neutron's
    `extraroute-atomic` extension, as a set does.
    """

    name = "OS::Neutron::ExtraRoute"
    status = "UNSUPPORTED"
    router_property, can_release = "router_id", False
    importer = ById(_note_routes, find=lambda obj: ExtraRoute().find(obj), is_link=True)
    properties = {
        "router_id": _ROUTER,
        "destination": Prop("string", _DESTINATION, required=True),
        "nexthop": Prop("string", _NEXTHOP, required=True),
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        for name, what in (("destination", "a network in CIDR notation"), ("nexthop", "an IP address")):
            if isinstance(props[name], str) and not has_format(_FORMATS[name], props[name]):
                yield Invalid("bad-value", f"{name} is not {what}", name)

    def routes(self, props: Json) -> Value:
        return [props] if props else []

    def identity(self, props: Json) -> str:
        return "{router_id}:{destination}:{nexthop}".format_map(props)
