"""calor without a server: the state is in a folder of the user's or is shared, and the command does the work.

The planner, the engine and the types are imported where they are used, since commands that only read need none of them.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.changes.request import ChangeRequest, CreateOrUpdate, Deletion
from calor.cloud.client import Cloud
from calor.model import FAILED, IN_PROGRESS, Stack, State
from calor.service import views
from calor.service.backend import was_adopted
from calor.service.failures import Failure, failure_of
from calor.service.local.connection import Connection
from calor.service.local.finder import StackFinder
from calor.service.local.locks import Held
from calor.store.moving import moved_to
from calor.template.bundle import Bundle, Program
from calor.template.diagnostics import Diagnostic
from calor.template.limits import Limits
from calor.template.values import Json

if TYPE_CHECKING:
    from calor.changes.preview import Preview
    from calor.service.local.pending import LocalChange


class LocalBackend:
    """The `Backend` for local state."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._finder = connection, StackFinder(connection)

    def close(self) -> None:
        self._connection.close()

    def check(self, bundle: Bundle) -> list[Json]:
        from calor.resources.catalog import installed
        from calor.service.checking import check_online

        plan = self._connection.runner.run(check_online(Program(bundle, Limits()), installed(), self._connection.cloud))
        return [diagnostic.to_json() for diagnostic in plan.diagnostics]

    def plan(self, name: str, request: CreateOrUpdate | Deletion, save: bool = False) -> Json:
        preview = self._preview(ChangeRequest(name, request), is_locked=False)
        if save:
            from calor.changes import saved_plans

            shown = saved_plans.save(preview, self._connection.store.sealer)
        else:
            shown = preview.to_json()
        return {**shown, "cloud": self._connection.pipeline.label}

    @contextmanager
    def change(self, name: str, request: CreateOrUpdate | Deletion) -> Iterator[LocalChange]:
        connection, asked = self._connection, ChangeRequest(name, request)
        pipeline = connection.pipeline
        from calor.service.local.pending import LocalChange

        session = connection.runner.run(pipeline.cloud.session())
        lock = connection.lock(pipeline.cloud_id, session.project_id, name)
        with lock.holding("down" if isinstance(request, Deletion) else "adopt" if request.heat_id else "up"):
            preview = self._preview(asked, is_locked=True)
            yield (change := LocalChange(pipeline, connection.runner, asked, preview, connection.listener))
        if change.has_swept:
            connection.sweep_other_stacks(name)

    def adopted(self, name: str) -> Json | None:
        if not self._finder.matching(name):
            return None
        cloud_id = self._connection.pipeline.cloud_id
        for stack in (each for each in self._finder.matching(name) if each.cloud_id == cloud_id):
            if any(was_adopted(views.event_summary(each)) for each in self._connection.store.events_of(stack.id)):
                return self._details(self._connection.store.load(stack.id))
        return None

    def same_cloud(self, name: str, force: bool) -> Json:
        """`calor cloud --same`: move a stack, and the others of its cloud, to the login's cloud."""
        current, stack = self._finder.for_cloud_command(name)
        beside = current.stacks_beside(stack)
        if stack.cloud_id != current.id:
            with ExitStack() as held:
                # In a shared state, the stacks' own rows do not change.
                for each in () if self._connection.store.is_shared else {each.name: each for each in beside}.values():
                    held.enter_context(self._connection.lock_of(each).holding("cloud"))
                self._connection.runner.run(current.declare_same(stack, force))
        return {"cloud": current.label, "stacks": [each.name for each in beside]}

    def different_cloud(self, name: str) -> Json:
        current, stack = self._finder.for_cloud_command(name)
        if stack.cloud_id == current.id:
            raise Refused(f"Stack {stack.name} is in the cloud that this login leads to, so they cannot be set apart.")
        current.declare_different(stack)
        return {"cloud": current.label, "stacks": [each.name for each in current.stacks_beside(stack)]}

    def _preview(self, request: ChangeRequest, is_locked: bool) -> Preview:
        """Run the pipeline's preview, plus the checks needed because one state folder can cover several clouds."""
        from calor.changes.policy import LOCAL

        name, change = request.name, request.change
        pipeline, run = self._connection.pipeline, self._connection.runner.run
        stack = run(pipeline.find(name))
        if stack is None and (not isinstance(change, CreateOrUpdate) or change.existing):
            raise self._finder.not_found(name, pipeline.label)
        if stack and stack.state == "DELETE_IN_PROGRESS" and isinstance(change, CreateOrUpdate):
            if not is_locked and (holder := self._connection.lock_of(stack).holder()) is not None:
                raise Held(name, holder)
            raise Conflict(f"The deletion of stack {name} was interrupted. Run `calor down {name}` again to finish it.")
        if self._connection.current and isinstance(change, CreateOrUpdate) and (stack is None or change.imports):
            run(self._connection.current.require_unambiguous(name, self._connection.flags))
        preview = run(pipeline.preview(request, LOCAL))
        if stack is None and (others := self._finder.roots(name=name)):
            places = self._finder.places(others, pipeline.label)
            message = f"There is a stack {name} in {places}; this is a new one, in {pipeline.label}"
            preview.plan.diagnostics.append(Diagnostic("other-cloud", message, severity="warning"))
        if stack is None and (elsewhere := moved_to(self._connection.store, name)):
            message = f"Stack {name} was moved to the state {elsewhere}; this is a new one"
            preview.plan.diagnostics.append(Diagnostic("moved-stack", message, severity="warning"))
        return preview

    def stacks(self) -> list[Json]:
        return [
            {**views.stack_summary(stack), "failure": self._listed_failure(stack), **self._activity(stack)}
            for stack in self._finder.in_chosen_cloud(self._finder.roots)
        ]

    def _listed_failure(self, root: Stack) -> Failure | None:
        store = self._connection.store
        if store.is_shared:
            if root.status != FAILED and root.action != "ROLLBACK":
                return None
            store.roots(name=root.name)  # A shared state loads a stack's events only when it is asked for by name.
        return failure_of(store, root)

    def show(self, name: str) -> Json:
        state = self._connection.store.load(self._finder.named(name).id)
        state.root = self._with_live_outputs(state.root)
        return self._details(state)

    def _details(self, state: State) -> Json:
        failure = failure_of(self._connection.store, state.root)
        return {**views.stack_details(state), "failure": failure, **self._activity(state.root)}

    def outputs(self, name: str) -> Json:
        return views.outputs(self._with_live_outputs(self._finder.named(name)))

    def _with_live_outputs(self, root: Stack) -> Stack:
        """The stack with its outputs up to date, if the command names a cloud. Reading a stack needs no login."""
        connection = self._connection
        if not (root.live_outputs and connection.chosen_label):
            return root
        from calor.service.live_outputs import LiveOutputs

        async def login() -> Cloud | None:
            cloud_id = "" if connection.is_sandbox else (await connection.identify()).id
            return connection.cloud if cloud_id == root.cloud_id else None

        return connection.runner.run(LiveOutputs().refreshed(connection.installation, root, login))

    def events(self, name: str) -> list[Json]:
        stack = self._finder.named(name)
        return [views.event_summary(event) for event in self._connection.store.events_of(stack.id)]

    def report(self, name: str, kind: str, **query: str) -> Json:
        from calor.engine.installation import Installation
        from calor.resources.catalog import installed
        from calor.service.reports import REPORTS
        from calor.service.reports.subject import Subject

        connection, root = self._connection, self._finder.named(name)

        async def login() -> Cloud:
            cloud_id = "" if connection.is_sandbox else (await connection.identify()).id
            # Read the stack again, since logging in may have assigned it to this cloud.
            if (connection.store.get(connection.store.stacks, root.id) or root).cloud_id != cloud_id:
                raise NoSuchStack(
                    f"Stack {name} is in {root.cloud}, and this login is not. Add --os-cloud or --sandbox."
                )
            return connection.cloud

        subject = Subject(Installation(connection.store, installed(), connection.runtime), root, login, query)
        return connection.runner.run(REPORTS[kind](subject))

    def _activity(self, stack: Stack) -> Json:
        if stack.status != IN_PROGRESS:
            return {"interrupted": False, "holder": None}
        holder = self._connection.lock_of(stack).holder()
        # Read the stack again: its command may have finished and released the lock in the meantime.
        again = self._connection.store.get(self._connection.store.stacks, stack.id)
        return {"interrupted": holder is None and again is not None and again.status == IN_PROGRESS, "holder": holder}
