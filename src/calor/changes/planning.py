"""Planning the requests that change a stack's resources: create, update, adopt, restore and delete."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from msgspec import structs

from calor import preflight
from calor.changes import missing_references, saved_plans, stack_ids
from calor.changes.approval import require_seen
from calor.changes.differences import differences
from calor.changes.errors import NoSuchStack, OutdatedPlan, Refused
from calor.changes.policy import Policy
from calor.changes.preview import Preview
from calor.changes.request import CreateOrUpdate, Deletion, DriftCheck, Restore
from calor.changes.revisions import next_revision_time, review_return, revision_for
from calor.changes.rules import is_half_adopted, require_restorable, require_updatable
from calor.changes.saved_plans import SavedPlan
from calor.changes.targets import Targets
from calor.classes import dataclass
from calor.cloud.client import Cloud
from calor.engine.installation import Installation
from calor.engine.observer import Observer
from calor.engine.refactoring import plan_update
from calor.model import FAILED, ActionName, Operation, Options, Restoration, Revision, Stack, State
from calor.plan.context import PlanContext
from calor.plan.decide import Why
from calor.plan.facts import Facts
from calor.plan.moves import suggest_moves
from calor.plan.planner import plan_deletion
from calor.plan.protection import WHOLE_STACK
from calor.plan.safeguards import apply_safeguards
from calor.template.bundle import EMPTY, Bundle, Program, ShownTexts
from calor.template.diagnostics import Diagnostic, one_of
from calor.template.values import Json
from calor.types.schema import Harm

_STACK_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")


@dataclass(frozen=True)
class Planning:
    installation: Installation
    cloud: Cloud
    label: str  # the user's name for the cloud
    policy: Policy
    cloud_id: str

    async def update(self, name: str, request: CreateOrUpdate, stack: Stack | None) -> Preview:
        """Plan an update of `stack`, or a create if `stack` is None."""
        if request.saved is not None:
            return await self._reopen(name, request.saved, request, stack)
        runtime, session = self.installation.runtime, await self.cloud.session()
        state, last_operation = await self._to_update(name, request, stack, request.heat_id)
        revision, composition = await runtime.blocking(
            partial(revision_for, self.installation, request, state.root, session.user_name)
        )
        if request.adopt and request.heat_id:
            await runtime.blocking(
                partial(stack_ids.require_free, self.installation.store, state.root, request.adopt, not stack)
            )
        targets = Targets.of(request, state, last_operation)
        options = targets.add_to(request.options, state)
        preview = await self._plan(
            state, last_operation, revision, options, begun=targets.begun, shown=composition.shown
        )
        preview.plan.diagnostics += composition.diagnostics
        if not preview.plan.errors:
            problems = targets.problems(preview.plan, preview.context)
            preview.plan.diagnostics += await runtime.planning(session.project_id, partial(list, problems))
        if revision.returns_to:
            preview.plan.diagnostics += await runtime.blocking(
                partial(review_return, self.installation.store, state.root, revision.returns_to)
            )
        if request.heat_id:
            if warnings := missing_references.tolerate(preview.context.facts, preview.context.catalog):
                preview.plan = await plan_update(Observer(preview.context, self.cloud, self.installation))
                preview.plan.diagnostics += warnings
            revision.bundle["takeover"] = True
        if request.heat_id or (request.adopt is not None and not stack):
            preview.action = "ADOPT"
        if self.policy.shows_plan:
            _check_cleared(request, preview)
        await self._add_findings(preview, request.drift)
        return preview

    async def _load(self, stack: Stack) -> tuple[State, Operation]:
        store = self.installation.store

        def load() -> tuple[State, Operation]:
            state = store.load(stack.id, fingerprinted=True)
            last_operation = store.get(store.operations, state.root.operation_id)
            if state.root.deleted_at or last_operation is None:
                raise NoSuchStack(f"The Stack ({stack.name}) could not be found.")
            # A running operation may set deletion policies or protection that the engine has not written to the records
            # yet. Apply them here, so that this plan respects them.
            if not last_operation.is_done:
                apply_safeguards(last_operation.safeguards, state)
            return state, last_operation

        return await self.installation.runtime.blocking(load)

    async def _to_update(
        self, name: str, request: CreateOrUpdate, stack: Stack | None, new_id: str | None
    ) -> tuple[State, Operation | None]:
        runtime, session = self.installation.runtime, await self.cloud.session()
        if stack:
            state, last_operation = await self._load(stack)
            await runtime.blocking(
                partial(require_updatable, self.installation.store, state.root, last_operation, request, self.policy)
            )
            return state, last_operation
        if request.existing or request.revision is not None:
            raise NoSuchStack(f"The Stack ({name}) could not be found.")
        if not _STACK_NAME.fullmatch(name):
            rule = "must start with a letter, hold only letters, digits and _.-, and be at most 255 characters long"
            raise Refused(f'Invalid stack name "{name[:300]}": it {rule}', "invalid-name")
        id = new_id or runtime.new_id()
        root = Stack(id=id, root_id=id, name=name, project_id=session.project_id, created_at=runtime.now())
        root.region, root.cloud, root.user_name = session.region, self.label, session.user_name
        root.cloud_id = self.cloud_id
        return State(root), None

    async def _plan(
        self,
        state: State,
        last_operation: Operation | None,
        revision: Revision,
        options: Options,
        may_repeat: bool = False,
        begun: Sequence[str] = (),
        shown: ShownTexts | None = None,
    ) -> Preview:
        installation, session, last_serial = self.installation, await self.cloud.session(), state.last_serial
        parse = partial(Program, Bundle.from_json(revision.bundle), installation.limits, shown=shown)
        program, facts = (
            await installation.runtime.planning(session.project_id, parse),
            Facts(frozenset(session.endpoints)),
        )
        inputs = replace(installation.plan_inputs(program, state), options=options, tags=revision.tags)
        context = PlanContext(inputs, facts)
        before = await installation.runtime.blocking(partial(saved_plans.condition, state)) if last_operation else None
        plan = await plan_update(Observer(context, self.cloud, installation), may_repeat=may_repeat, begun=begun)
        revision.only, revision.is_partial = options.only, bool(plan.left)
        revision.bundle = revision.bundle | context.program.bundle.to_json()  # Include the files that planning fetched.
        action: ActionName = "UPDATE" if last_operation else "CREATE"
        return Preview(action, state.root, revision, plan, context, self.cloud, last_operation, last_serial, before)

    async def _reopen(self, name: str, file: Json, request: CreateOrUpdate, stack: Stack | None) -> Preview:
        """Plan again from a saved plan's inputs, and refuse anything that the saved plan did not show."""
        runtime, store, session = self.installation.runtime, self.installation.store, await self.cloud.session()
        saved = await runtime.blocking(partial(SavedPlan.from_file, file, store.sealer))
        planned_for = await runtime.blocking(partial(store.get, store.stacks, saved.stack_id))
        saved.require_place(name, session.project_id, self._is_cloud_of(saved, file, planned_for, session.region))
        if planned_for and planned_for.deleted_at:
            raise OutdatedPlan(f"Stack {name} has been deleted since this plan was made. Plan again.")
        state, last_operation = await self._to_update(name, CreateOrUpdate(), stack, saved.stack_id)
        is_retry = await runtime.blocking(partial(saved.require_unchanged, state if stack else None, last_operation))
        knows_more = False
        if request.layers:
            saved, knows_more = saved.with_values(request.layers)
        moment = await runtime.blocking(partial(next_revision_time, self.installation, state.root.id))
        revision = Revision(id=runtime.new_id(), root_id=state.root.id, created_at=moment, **saved.revision)
        revision.user_name = session.user_name
        options = saved.as_options()
        options.policies += request.policies
        preview = await self._plan(state, last_operation, revision, options, may_repeat=is_retry)
        if not preview.plan.errors:
            await runtime.blocking(partial(saved.require_within, preview.plan, is_retry, knows_more, file))
            await self._add_findings(preview, request.drift)
        if not preview.plan.errors:
            users = saved_plans.users_shown(file)
            await runtime.blocking(partial(require_seen, preview.plan, saved.seen, users, is_retry or knows_more))
        return preview

    def _is_cloud_of(self, saved: SavedPlan, file: Json, planned_for: Stack | None, region: str) -> bool:
        if planned_for:
            return planned_for.cloud_id == self.cloud_id
        if saved.cloud_id is None:  # A format 1 file identifies the cloud only by its label.
            return saved.region in ("", region) and (not self.label or file.get("cloud") == self.label)
        return (saved.cloud_id, saved.region) == (self.cloud_id, region)

    async def restore(self, stack: Stack, request: Restore) -> Preview:
        runtime, store = self.installation.runtime, self.installation.store
        state, last_operation = await self._load(stack)
        snapshot = await runtime.blocking(partial(require_restorable, store, state.root, request.snapshot_id))
        revision = await runtime.blocking(partial(store.get, store.revisions, snapshot.revision_id))
        assert revision
        restoration = Restoration(id=runtime.new_id(), taken_at=snapshot.created_at, resources=snapshot.resources)
        preview = await self._plan(state, last_operation, revision, Options(restore=restoration))
        preview.action = "RESTORE"
        return preview

    async def deletion(self, stack: Stack, deletion: Deletion) -> Preview:
        installation, (state, last_operation) = self.installation, await self._load(stack)
        is_half = await installation.runtime.blocking(partial(is_half_adopted, installation.store, state.root))
        options = self._deletion_options(deletion, state.root, last_operation, is_half)
        inputs = replace(installation.plan_inputs(Program(EMPTY, installation.limits), state), options=options)
        plan, _, context = await installation.runtime.blocking(partial(plan_deletion, inputs, Facts()))
        if is_half:
            for change in plan.deletions.values():
                change.decision = structs.replace(change.decision, harm=Harm.NONE, why=Why.FORGOTTEN)
                change.loses = None
        snapshots = await installation.runtime.blocking(
            partial(installation.store.where, installation.store.snapshots, root_id=stack.id)
        )
        plan.snapshots = [each.name or each.id for each in snapshots if each.resources and not options.abandon]
        if plan.snapshots:
            message = f"The stack's snapshots are deleted with it: {', '.join(plan.snapshots)}"
            plan.diagnostics.append(Diagnostic("deletes-snapshots", message, severity="warning"))
        preview = Preview("DELETE", state.root, None, plan, context, self.cloud, last_operation, state.last_serial)
        await self._add_findings(preview)
        return preview

    def _deletion_options(self, deletion: Deletion, root: Stack, last_operation: Operation, is_half: bool) -> Options:
        waivers, target = deletion.waivers, last_operation.options.target
        is_repeated = last_operation.action == "DELETE" and (target.stack_id if target else root.root_id) == root.id
        options = Options(ignore=list(waivers.ignore), unprotect=[WHOLE_STACK] if is_half else list(waivers.unprotect))
        options.policies = list(deletion.policies)
        # If an earlier abandon did not finish, another stack may have adopted the objects already. After an unfinished
        # takeover (`is_half`), they still belong to Heat. In both cases, leave the objects in the cloud.
        options.abandon = deletion.abandon or is_half or last_operation.options.abandon
        options.force = deletion.force or (
            last_operation.options.force and not (last_operation.is_done or self.policy.holds_lock)
        )
        if options.force:
            options.ignore.append(preflight.IN_USE)
        # Heat's clients have no flag to skip the preflight checks. So for them, deleting a stack again after a failed
        # deletion skips the checks.
        if is_repeated and not self.policy.shows_plan:
            options.ignore += preflight.CODES if root.status == FAILED else last_operation.options.ignore
        return options

    async def _add_findings(self, preview: Preview, drift: DriftCheck = "never") -> None:
        """If the plan is shown to a user, add suggested moves, changed settings and the preflight findings."""
        plan, context, planning = preview.plan, preview.context, self.installation.runtime.planning
        if not self.policy.shows_plan or preview.action == "ADOPT" or plan.errors:
            return
        if revision := preview.revision:
            await planning(preview.stack.project_id, partial(suggest_moves, plan, context))
            plan.findings |= await planning(
                preview.stack.project_id, partial(differences, self.installation, revision, plan, context)
            )
        reads_all = drift == "always" or (drift == "if-unchanged" and not (any(plan) or plan.edits_records))
        observer = Observer(context, self.cloud, self.installation)
        await preflight.run_checks(plan, observer, is_new=preview.is_new, reads_all=reads_all)


def _check_cleared(request: CreateOrUpdate, preview: Preview) -> None:
    if template := preview.context.program.root:
        for name in request.cleared:
            if name not in template.parameters and name not in preview.stack.parameters:
                message = f'"{name}" is not a parameter, so it cannot be cleared'
                hint = one_of(name, template.parameters)
                preview.plan.diagnostics.append(Diagnostic("undeclared-parameter", message, hint=hint))
