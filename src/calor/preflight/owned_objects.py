"""What is a stack's own in the cloud: its objects, what they made along the way, and the ties that it declared."""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict
from functools import partial

from calor.engine.observer import Observer
from calor.model import Record
from calor.model.state import StoredSearch
from calor.plan.changes import Plan
from calor.plan.claims import HeldClaims
from calor.plan.context import PlanContext
from calor.preflight.natives import native_name, native_props
from calor.preflight.quota.peak import handed_over
from calor.preflight.reading import UNREADABLE
from calor.resources.nova.server import block_devices, ports
from calor.template.values import Json, Value, leaves, reveal
from calor.types.search import Search


class OwnedObjects:
    def __init__(self, plan: Plan, context: PlanContext) -> None:
        self._catalog = context.catalog
        self.ids: set[str] = set()
        self.going: set[str] = set()  # the ids of what the plan may delete
        # Pairs of ids that a resource of the stack joins, and parts again when it goes.
        self.ties: set[tuple[str, str]] = set()
        self.given_ports: set[str] = set()  # to its servers
        self.routed_subnets: set[str] = set()  # AWS subnets, which leave their routers by themselves
        self.has_balancers = False
        # The kinds of claim that each record gives up to a successor.
        self.handed_over: dict[str, set[str]] = defaultdict(set)
        self.passed_on: set[tuple[str, Value]] = set()  # each such record's id, with that of what it gives up
        self.released: dict[str, Record] = {}  # by id, the objects that stay behind, and so count as outsiders
        for record in context.state.records.values():
            if record.origin.is_external or record.is_nested:
                continue
            if plan.will_remove(record) and plan.retains(record):
                self.released[record.physical_id or ""] = record
            else:
                self._note(record, plan)
        if takers := [each for each in plan.changes.values() if each.notes and each.desired and not each.is_nested]:
            holdings = HeldClaims(context)
            for holder, claim in (pair for change in takers for pair in handed_over(change, plan, holdings)):
                self.handed_over[holder.id].add(claim.key[0])
                self.passed_on.add((holder.id, claim.key[-1]))

    def props(self, record: Record) -> Json:
        return native_props(self._catalog.get(record.implementation), reveal(record.spec.properties))

    def _note(self, record: Record, plan: Plan) -> None:
        data, id = record.notes.data, record.physical_id or ""
        kind = native_name(self._catalog.get(record.implementation))
        ids = {each for each in (id, *record.notes.made.values()) if each}
        self.ids |= ids
        if plan.may_remove(record) and not plan.retains(record):
            self.going |= ids
        self.has_balancers |= kind.startswith("OS::Octavia::")
        if record.implementation == "AWS::EC2::Subnet":
            self.routed_subnets.add(id)
        if kind == "OS::Nova::Server":
            self._note_server(record)
        elif kind == "OS::Cinder::VolumeAttachment":
            for given in filter(None, (record.spec.properties, record.progress.pending)):
                props = native_props(self._catalog[record.implementation], reveal(given))
                self.ties.add((props["instance_uuid"], props["volume_id"]))
        elif kind == "OS::Neutron::RouterInterface" and (props := self.props(record)):
            self.ties.add((props["router"], props.get("subnet") or props["port"]))
        elif kind == "OS::Neutron::RouterGateway" and (props := self.props(record)):
            self.ties.add((props["router_id"], props.get("network", "")))
        elif kind.endswith("Association") and "bound" in data:
            self.ties.add((data["bound"][0], data["bound"][1]))
        elif kind in ("OS::Neutron::FloatingIP", "AWS::EC2::EIP"):
            for given in (record.spec.properties, record.progress.pending or {}):
                self.ties.add((id, reveal(given.get("port_id")) or data.get("port", "")))

    def _note_server(self, record: Record) -> None:
        props, id = self.props(record), record.physical_id or ""
        self.ties.update((id, volume_id) for volume_id in block_devices.given_volumes(props))
        self.given_ports |= ports.given(props, record.notes.data)
        for note in reveal(record.notes.data.get("interfaces", [])):
            if "floating_ip" in note["wish"]:
                self.ties.add((note["wish"]["floating_ip"], note["port"]))

    async def add_unrecorded(self, observer: Observer) -> None:
        """The stack's snapshots, and what its requests made whose replies were lost."""
        root, intents = observer.state.root, list(observer.state.intents.values())
        if installation := observer.installation:
            store, blocking = installation.store, installation.runtime.blocking
            snapshots = await blocking(partial(store.where, store.snapshots, root_id=root.id))
            self.ids.update(id for each in snapshots for id in leaves(each.resources) if isinstance(id, str))
            abandoned = await blocking(partial(store.abandoned_intents, root.project_id, root.cloud_id))
            intents += [each for each in abandoned if each.root_id == root.id]

        async def search(given: StoredSearch, before: list[str]) -> None:
            with contextlib.suppress(*UNREADABLE):
                found = set(await Search.from_json(given).run(observer.cloud)).difference(before)
                self.ids |= found
                self.going |= found

        await asyncio.gather(*(search(each.search, each.matched_before) for each in intents))
