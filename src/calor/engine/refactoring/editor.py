"""Editing records for moves, imports and forgets, which happen before any step runs."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from calor.engine.new_records import fresh_record, fresh_stack
from calor.engine.observer import Observer
from calor.model import Address, Reason, Record, Safeguard, Stack, State
from calor.plan.changes import Plan
from calor.runtime import Runtime
from calor.template.values import is_known


@dataclass
class Editor:
    observer: Observer
    _save: Callable[[Record | Stack], None]
    announce: Callable[[Record, Reason], None]
    has_edited: bool = False
    # The Retain policy that each forgotten record gets, keyed by record id.
    safeguards: dict[str, Safeguard] = field(default_factory=dict)

    @property
    def state(self) -> State:
        return self.observer.state

    def save(self, item: Record | Stack) -> None:
        self.has_edited = True
        self.state.note_change(item)
        self._save(item)

    def seeded(self, seed: str) -> Runtime:
        """Return a runtime with seeded names and ids, so that the preview and the operation generate the same ones."""
        return replace(self.observer.cloud.runtime, chance=random.Random(seed))

    def stack_at(self, path: Address, plan: Plan, runtime: Runtime) -> Stack:
        """Return the stack at `path`, adding records for any nested stacks on the way that do not exist yet.

        Those look like interrupted creations, so the update that follows completes them.
        """
        state, stack = self.state, self.state.root
        for depth, name in enumerate(path, 1):
            record = next((each for each in state.copies(stack.id, name) if each.is_nested and each.physical_id), None)
            if record is None:
                desired = plan.changes[path[:depth]].desired
                assert desired
                record = fresh_record(runtime, stack, name, desired.declared_type, desired.type)
                record.is_nested, record.physical_id = True, runtime.new_id()
                record.spec.properties = {key: value for key, value in desired.props.items() if is_known(value)}
                self.add(record)
                state.stacks[record.physical_id] = fresh_stack(runtime, stack, record)
                self.save(state.stacks[record.physical_id])
            stack = state.stacks[record.physical_id or ""]
        return stack

    def add(self, record: Record, *, is_moved: bool = False) -> None:
        """Add a record to the state, and make it the current record of its resource."""
        for copy in self.state.copies(record.stack_id, record.name):
            copy.is_current = False
            self.save(copy)
        record.is_current = True
        (self.state.add if is_moved else self.state.add_new)(record)
        self.save(record)
