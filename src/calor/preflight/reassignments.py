"""What a plan would take from its present use, since the cloud hands it over without a word."""

import asyncio

from calor.cloud.collection import FLOATING_IPS, ROUTERS
from calor.engine.observer import Observer
from calor.plan.changes import Change, Plan
from calor.plan.claims import HeldClaims, claims_of
from calor.plan.decide import Action
from calor.preflight import other_stacks
from calor.preflight.reading import UNREADABLE
from calor.template.values import has_secret, leaves, reveal
from calor.types.contract import Claim


async def _floating_ip(observer: Observer, id: str, stated: set[str]) -> str | None:
    key = "floating_ip_address" if "." in id else "id"  # An AWS template may give either.
    found = next(iter(await FLOATING_IPS.list(observer.cloud, {key: id})), {})
    port, device = found.get("port_id"), (found.get("port_details") or {}).get("device_id")
    if not port or port in stated or (device and device in stated):
        return None
    return f"takes floating IP {found['floating_ip_address']} from port {port}"


async def _gateway(observer: Observer, id: str, stated: set[str]) -> str | None:
    found = await ROUTERS.get(observer.cloud, id) or {}
    network = (found.get("external_gateway_info") or {}).get("network_id")
    return f"takes the gateway of router {id} from network {network}" if network and network not in stated else None


_LOOKS = {"floating ip": _floating_ip, "gateway of": _gateway}


async def review(plan: Plan, observer: Observer) -> None:
    """What the stack itself holds is lent, and the plan says so already."""
    changing = (each for each in plan.changes.values() if each.desired and each.decision.action is not Action.KEEP)
    wanted = [
        (change, claim)
        for change in changing
        if change.desired
        for claim in claims_of(change.desired.type, change.desired.props)
        if claim.key[0] in _LOOKS
    ]
    if wanted:
        own = HeldClaims(observer.context)
        await asyncio.gather(
            *(_look(change, claim, observer) for change, claim in wanted if not any(own.rivals([claim], None)))
        )
    for taking in await other_stacks.find(plan, observer):
        if not taking.holder.leaves_in:
            taking.change.overwrites.append(f"takes {taking}")


async def _look(change: Change, claim: Claim, observer: Observer) -> None:
    assert change.desired
    props = change.desired.props
    stated = {each for each in leaves(reveal(props)) if isinstance(each, str)}
    try:
        note = await _LOOKS[claim.key[0]](observer, claim.key[1], stated)
    except UNREADABLE:
        note = f"may take what {claim.property} names from its present use, which could not be read"
    if note:
        change.overwrites.append(
            f"takes what {claim.property} names from its present use" if has_secret(props) else note
        )
