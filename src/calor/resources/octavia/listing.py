"""Describing a project's load balancers and their parts for `calor generate`."""

import asyncio
from collections.abc import AsyncIterator

from calor.cloud.collection import Collection, Document
from calor.resources.neutron.listing import is_own_subnet
from calor.resources.neutron.marks import users_tags
from calor.resources.octavia.base import L7_POLICIES, LOAD_BALANCERS, POOLS, inside
from calor.template.values import Json, Value
from calor.types.listing import AddressOf, Description, IdOf, IfWritten, Project, address_key, description_of, unstated
from calor.types.rest import RestType

# Octavia's defaults, in milliseconds.
_TIMEOUTS = {
    "timeout_client_data": 50_000,
    "timeout_member_connect": 5000,
    "timeout_member_data": 50_000,
    "timeout_tcp_inspect": 0,
}


def _part(type: RestType, found: Document, parent: str, usual: Json | None = None, **others: Value) -> Description:
    """Describe a part of `parent`. `others` has the usual values of fields that the type has no property for."""
    found = found | {"tags": users_tags({"tags": found.get("tags") or ()})}
    part = description_of(type, found, usual)
    part.part_of = part.named_after = [parent] if parent else []
    part.remarks += unstated(found, **others, **({} if "tags" in type.properties else {"tags": None}))
    return part


async def _children(project: Project, parents: Collection, api: Collection) -> list[tuple[Document, Document]]:
    """Each object in the project's `parents`, with its parent."""
    listed = await project.objects(parents)
    inner = await asyncio.gather(*(inside(parents, each["id"], api).list(project.cloud) for each in listed))
    return [(each, parent) for parent, children in zip(listed, inner, strict=True) for each in children]


async def load_balancers(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found in await project.objects(type.api):
        balancer = _part(type, found, "", additional_vips=None, vip_qos_policy_id=None, vip_sg_ids=None)
        if not (found["vip_subnet_id"] and await is_own_subnet(project, found["vip_subnet_id"])):
            balancer.props.pop("vip_address", None)
        if port := found.get("vip_port_id"):
            balancer.absorbs, balancer.gives = [port], {port: ["vip_port_id"]}
        yield balancer


async def listeners(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found in await project.objects(type.api):
        parent = found["loadbalancers"][0]["id"]
        others = {"insert_headers": None, "client_authentication": "NONE", "hsts_max_age": None, **_TIMEOUTS}
        listener = _part(type, found | {"loadbalancer_id": parent}, parent, None, **others)
        if pool := found["default_pool_id"]:
            remark = "Its default pool is not in the template, so a copy has none."
            listener.props["default_pool"] = IfWritten(pool, listener.props["default_pool"], remark)
        if reference := found.get("default_tls_container_ref"):
            listener.props["default_tls_container_ref"] = IdOf(reference)
        if references := found.get("sni_container_refs"):
            listener.props["sni_container_refs"] = list(map(IdOf, references))
        yield listener


async def pools(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found in await project.objects(type.api):
        parent = found["loadbalancers"][0]["id"]
        references = dict.fromkeys(("tls_container_ref", "ca_tls_container_ref", "crl_container_ref"))
        yield _part(type, found | {"loadbalancer_id": parent, "listener_id": None}, parent, None, **references)


async def members(type: RestType, project: Project) -> AsyncIterator[Description]:
    found_with_pools = await _children(project, POOLS, type.api)
    for found, pool in sorted(found_with_pools, key=lambda pair: (pair[0]["address"], pair[0]["protocol_port"])):
        balancer = await project.get(LOAD_BALANCERS, pool["loadbalancers"][0]["id"]) or {}
        member = _part(type, found, pool["id"], None, backup=False)
        subnet = found["subnet_id"] or balancer.get("vip_subnet_id") or ""
        address = AddressOf(found["address"], (subnet,))
        member.props = {"pool": IdOf(pool["id"], "octavia.pool"), **member.props, "address": address}
        member.named_after, member.noun = [pool["id"], address_key(subnet, found["address"])], "member"
        yield member


async def monitors(type: RestType, project: Project) -> AsyncIterator[Description]:
    usual = {"http_method": "GET", "url_path": "/", "expected_codes": "200"}
    for found in await project.objects(type.api):
        pool = found["pools"][0]["id"]
        monitor = _part(type, found | {"pool_id": pool}, pool, usual, max_retries_down=3, domain_name=None)
        monitor.noun = "monitor"
        yield monitor


async def l7_policies(type: RestType, project: Project) -> AsyncIterator[Description]:
    last: dict[str, str] = {}
    for found in sorted(await project.objects(type.api), key=lambda each: each["position"]):
        listener = found["listener_id"]
        policy = _part(type, found | {"position": None}, listener, None, redirect_http_code=302)
        # A new policy goes last, so making them in turn keeps their order.
        policy.after, last[listener] = [last[listener]] if listener in last else [], found["id"]
        policy.noun = "policy"
        yield policy


async def l7_rules(type: RestType, project: Project) -> AsyncIterator[Description]:
    for found, policy in await _children(project, L7_POLICIES, type.api):
        rule = _part(type, found, policy["id"])
        rule.props, rule.noun = {"l7policy": IdOf(policy["id"], "octavia.l7policy"), **rule.props}, "rule"
        yield rule
