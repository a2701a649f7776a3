"""Requests that are made of a nested stack. Each becomes an operation of the root stack, limited to that stack.

An update stores a revision of the root that has the request as an override. The parent's next update drops it.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from calor.changes import rules
from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.changes.planning import Planning
from calor.changes.preview import Draft, Preview
from calor.changes.request import Action, Cancel, CreateOrUpdate, Deletion
from calor.changes.revisions import next_revision_time
from calor.classes import dataclass
from calor.engine.installation import Installation
from calor.engine.observer import Observer
from calor.engine.operations import cancellation_of, new_operation, rollback_of
from calor.engine.refactoring import plan_update
from calor.model import COMPLETE, IN_PROGRESS, Operation, Options, Revision, Stack, State, Target, format_address
from calor.plan.annotations import PROTECT
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Why
from calor.plan.facts import Facts
from calor.plan.nested_stacks import holder_of, plan_nested_deletion
from calor.store.store import Base, Store
from calor.template.bundle import EMPTY, INLINE, Bundle, Override, Program, SourceDocument
from calor.template.values import reveal, same


def unsupported(stack: Stack, what: str) -> Refused:
    message = f"{what} a nested stack is not supported. {stack.name} belongs to the stack {stack.root_id}."
    return Refused(message, "not-supported")


@dataclass(frozen=True)
class NestedPlanning(Planning):
    async def _load_nested(self, stack: Stack) -> tuple[State, Operation, Stack]:
        installation = self.installation
        state, last_operation = await self._load(replace(stack, id=stack.root_id))
        if stack.id not in state.stacks:
            raise NoSuchStack(f"The Stack ({stack.name}) could not be found.")
        stack = state.stacks[stack.id]
        await installation.runtime.blocking(
            partial(_require_free, installation.store, state.root, stack, last_operation, may_overtake=True)
        )
        return state, last_operation, stack

    async def nested_update(self, stack: Stack, request: CreateOrUpdate) -> Preview:
        installation, runtime, session = self.installation, self.installation.runtime, await self.cloud.session()
        state, last_operation, stack = await self._load_nested(stack)
        root, holder = state.root, holder_of(state, stack)
        if any(state.stacks[each.stack_id].action == "SUSPEND" for each in state.lineage(holder)):
            raise Conflict("Updating a stack when its parent is suspended is not supported.", "not-supported")
        await runtime.blocking(
            partial(rules.require_updatable, installation.store, stack, last_operation, request, self.policy)
        )
        if PROTECT in (request.tags or ()):
            raise Refused(f"To protect a nested stack, put {PROTECT} in the metadata of its resource in the parent.")
        current = await installation.program(root.revision_id)
        is_behind = await self._is_behind(state, stack, current)
        is_half_done = holder.status != COMPLETE and holder.action in ("CREATE", "UPDATE")
        if (is_behind and not is_half_done) or holder.progress.left_at:
            await self._require_reached(state, stack, current, frozenset(session.endpoints))
        bundle = await runtime.blocking(partial(_with_override, current, stack, request))
        moment = await runtime.blocking(partial(next_revision_time, installation, root.id))
        revision = Revision(id=runtime.new_id(), root_id=root.id, created_at=moment, bundle=bundle.to_json())
        revision.user_name, revision.tags = session.user_name, root.tags
        revision.is_partial = await runtime.blocking(partial(rules.is_partial, installation.store, root.revision_id))
        revision.timeout_mins, revision.rollback = root.timeout_mins, root.rollback
        earlier = last_operation.options.target
        is_retry = earlier and earlier.stack_id == stack.id and stack.action == "UPDATE" and stack.status != COMPLETE
        target = earlier if earlier and is_retry else Target(stack_id=stack.id, rolls_back_to=root.revision_id)
        target = replace(target, keeps_values=holder.origin.is_made and not (is_behind and is_half_done))
        program = await runtime.planning(session.project_id, partial(Program, bundle, installation.limits))
        options = Options(converge=request.converge, target=target)
        inputs = replace(installation.plan_inputs(program, state), options=options, tags=root.tags)
        context = PlanContext(inputs, Facts(frozenset(session.endpoints)))
        preview = Preview("UPDATE", root, revision, Plan(), context, self.cloud, last_operation, state.last_serial)
        preview.plan, preview.nested = await plan_update(Observer(context, self.cloud, installation)), stack
        revision.bundle = context.program.bundle.to_json()  # Include the files that planning fetched.
        stack.timeout_mins = request.timeout_mins or stack.timeout_mins
        stack.rollback = stack.rollback if request.rollback is None else request.rollback
        stack.tags = list(request.tags if request.tags is not None else stack.tags if request.existing else ())
        return preview

    async def _is_behind(self, state: State, stack: Stack, current: Program) -> bool:
        """Whether the newest update of a stack that encloses this one has not completed."""
        if not (good_id := state.root.good_revision_id):
            return True
        return _from_outside((await self.installation.program(good_id)).bundle, stack) != _from_outside(
            current.bundle, stack
        )

    async def _require_reached(self, state: State, stack: Stack, current: Program, services: frozenset[str]) -> None:
        """Refuse to apply, unasked, the templates or values of a failed update that did not reach this stack."""
        options = Options(target=Target(stack_id=stack.id))
        context = PlanContext(replace(self.installation.plan_inputs(current, state), options=options), Facts(services))
        plan = await Observer(context, self.cloud, self.installation).plan()
        if any(_is_redefined(change, stack) for change in plan):
            name, is_left_out = state.root.name, holder_of(state, stack).progress.left_at
            which = "A partial update" if is_left_out else "A failed update"
            raise Conflict(f"{which} in stack {name} has changes for {stack.name}. Update {name} first.")

    async def nested_deletion(self, stack: Stack, deletion: Deletion) -> Preview:
        if deletion.abandon:
            raise unsupported(stack, "Abandoning")
        installation, (state, last_operation, stack) = self.installation, await self._load_nested(stack)
        options = self._deletion_options(deletion, stack, last_operation, is_half=False)
        options.target = Target(stack_id=stack.id)
        inputs = replace(installation.plan_inputs(Program(EMPTY, installation.limits), state), options=options)
        plan, _, context = await installation.runtime.blocking(partial(plan_nested_deletion, inputs, Facts()))
        preview = Preview("DELETE", state.root, None, plan, context, self.cloud, last_operation, state.last_serial)
        preview.nested = stack
        return preview


def _from_outside(bundle: Bundle, stack: Stack) -> Bundle:
    """The root's bundle with only the overrides of the stacks that enclose this one."""
    address = format_address(tuple(stack.path))
    return replace(bundle, overrides={k: each for k, each in bundle.overrides.items() if address.startswith(f"{k}/")})


def _is_redefined(change: Change, stack: Stack) -> bool:
    """Whether a change comes from a new definition, as opposed to a repair."""
    record, desired, decision = change.record, change.desired, change.decision
    if not (record and desired):
        return decision.is_certain
    if change.address == tuple(stack.path):
        return not same(reveal(desired.props), reveal(record.spec.properties))
    is_other = decision.why in (Why.TYPE_CHANGED, Why.EXTERNAL_ID_CHANGED)
    return is_other or decision.changes_metadata or any(each.is_certain for each in decision.causes)


def _with_override(current: Program, stack: Stack, request: CreateOrUpdate) -> Bundle:
    """The root's bundle with the request laid over one nested stack. This blocks."""
    address, overrides = format_address(tuple(stack.path)), current.bundle.overrides
    if request.template and isinstance(stack.template, dict):
        raise Refused("Giving a group's stack another template is not supported; change the group.", "not-supported")
    before, template = overrides.get(address) if request.existing else None, request.template
    if template and "://" not in template.name:
        template = replace(template, name=f"the template of {stack.name}")  # Errors are told apart by this name.
    if not template and before and before.has_template:
        template = before.bundle.template
    elif not template and isinstance(stack.template, str) and not INLINE.fullmatch(stack.template):
        text = current.at(stack.path).bundle.files.get(stack.template)
        template = SourceDocument(stack.template, text) if text else None
    if not template and isinstance(stack.template, str) and (request.layers or request.cleared):
        raise Refused(f"Stack {stack.name} has no template file of its own, so this update must give the template.")
    bundle = Bundle(template or EMPTY.template, dict(request.files or {}), tuple(request.layers))
    if before:
        bundle = before.bundle.amended(bundle, request.cleared, current.limits)
    elif request.existing:
        bundle = replace(bundle, cleared=dict.fromkeys(request.cleared, 0))
    override = Override(bundle, before.inherits if before else request.existing, template is not None)
    # Like any update, this one also brings the stacks that are nested in this one back to its template.
    others = {key: each for key, each in overrides.items() if not f"{key}/".startswith(f"{address}/")}
    return replace(current.bundle, overrides=others | {address: override})


def _require_free(store: Store, root: Stack, stack: Stack, last_operation: Operation, may_overtake: bool) -> None:
    """Refuse while the root stack has an operation. With `may_overtake`, one on this same nested stack is no bar."""
    rules.require_adopted(store, root)
    if root.action == "DELETE":
        raise Conflict(f"The deletion of stack {root.name} has begun. Delete or update that stack instead.")
    target = last_operation.options.target
    if not (may_overtake and not last_operation.is_done and target and target.stack_id == stack.id):
        rules.require_idle(store, root)
        if stack.status == IN_PROGRESS:  # A scaling signal is changing it.
            raise rules.busy(stack)


def without_plan(installation: Installation, stack: Stack, request: Action | Cancel) -> Draft:
    """Build the operation for an action on a nested stack, or a cancel. This blocks."""
    store, runtime = installation.store, installation.runtime
    # Read the nested stack after the root. Any operation that is stored in between then makes the submit fail.
    root = store.get(store.stacks, stack.root_id)
    last_operation = store.get(store.operations, root.operation_id) if root else None
    fresh = store.get(store.stacks, stack.id)
    if not (root and last_operation and fresh) or fresh.deleted_at:
        raise NoSuchStack(f"The Stack ({stack.name}) could not be found.")
    if isinstance(request, Action):
        _require_free(store, root, fresh, last_operation, may_overtake=False)
        rules.require_state_for(fresh, request.name)
        operation = new_operation(runtime, root, request.name, Options(target=Target(stack_id=stack.id)))
        operation.progress.refreshable = last_operation.progress.refreshable
        return Draft(root, operation, Base(root.operation_id), nested=fresh)
    rules.require_cancellable(fresh, request.rollback)
    target = last_operation.options.target
    if last_operation.is_done or not target or target.stack_id != stack.id:
        raise unsupported(fresh, "Cancelling its parent's work on")
    base = Base(root.operation_id, is_running=True)
    if request.rollback:
        previous = store.get(store.revisions, target.rolls_back_to)
        return Draft(root, rollback_of(runtime, root, last_operation), base, previous, nested=fresh)
    return Draft(root, cancellation_of(runtime, root, last_operation), base, nested=fresh)
