"""`preview` and `submit`, which every request to change a stack goes through, from any API or command."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from calor.changes import admin_types, drafting, meanwhile, nested_stacks, rules, stack_ids
from calor.changes.approval import Approval, Seen
from calor.changes.errors import AlreadyApplied, ConcurrentChange, Conflict, NoSuchStack, OutdatedPlan, Refused
from calor.changes.interrupting import interrupted_by
from calor.changes.planning import Planning
from calor.changes.policy import Policy
from calor.changes.preview import Draft, Preview
from calor.changes.repeats import RequestKey
from calor.changes.request import Action, Cancel, ChangeRequest, CreateOrUpdate, Deletion, Restore, TakeSnapshot
from calor.cloud.client import Cloud
from calor.engine import gate
from calor.engine.converge import copy_template_to_stack
from calor.engine.drive import CachedPlan, Planned, initial_scope
from calor.engine.installation import Installation
from calor.engine.observer import Observer
from calor.engine.operations import store_operation
from calor.model import Operation, Snapshot, Stack
from calor.rego.checking import Binding, binding, check_plan
from calor.store.queries import stack_by_name
from calor.store.store import AlreadyOwned, NameTaken, Overtaken
from calor.template.diagnostics import TemplateError

_PAUSE_S = 0.1


class Access(Protocol):
    """Keeps credentials, so that a server can work on a stack after it has answered the user's request."""

    async def grant(self, root: Stack, cloud: Cloud) -> str | None:
        """Store credentials for the stack. Return a note for the user if they are limited."""

    async def cloud_for(self, root: Stack) -> Cloud: ...
    async def revoke(self, root: Stack) -> None: ...


@dataclass(frozen=True)
class Accepted:
    """A request whose operation has been stored, and is ready for `drive`."""

    stack: Stack
    operation: Operation
    preview: Preview | None = None
    cached_plan: CachedPlan | None = None
    snapshot: Snapshot | None = None  # the snapshot that the operation takes
    note: str | None = None  # the note that `Access.grant` returned
    nested: Stack | None = None  # the stack that the operation is on, if that is not the root


@dataclass(frozen=True)
class Pipeline:
    """Previews and submits requests as the user that `cloud` is logged in as."""

    installation: Installation
    cloud: Cloud
    label: str = ""  # the user's name for the cloud
    access: Access | None = None  # set only on a server
    cloud_id: str = ""  # the id of the `KnownCloud`, if the state covers several clouds

    async def find(self, name: str) -> Stack | None:
        session = await self.cloud.session()
        roots = partial(self.installation.store.roots, project_id=session.project_id, cloud_id=self.cloud_id, name=name)
        # Two stacks may have this name: one created by a login that named a region, and one by a login that did not.
        # Prefer the one that matches this login.
        region = session.region if session.names_region else ""
        return min(
            await self.installation.runtime.blocking(roots), key=lambda each: each.region != region, default=None
        )

    async def preview(self, request: ChangeRequest, policy: Policy) -> Preview:
        """Validate and plan a request, and check it against the cloud and the policies. Nothing is changed."""
        preview, session = await self._plan(request, policy), await self.cloud.session()
        preview.interrupts = await interrupted_by(self.installation, preview, policy, session.user_name)
        if not (preview.plan.errors or session.may_be_admin):
            preview.plan.diagnostics += admin_types.refusals(
                preview.plan, preview.context, self.installation.admin_types
            )
        options = preview.context.options
        options.policies = [{**each, "cloud": each.get("cloud", self.label)} for each in options.policies]
        if not preview.plan.errors and (rule_sets := binding(preview.context)):
            check = partial(_check_policies, preview, rule_sets)
            await self.installation.runtime.planning(preview.stack.project_id, check)
        return preview

    async def _plan(self, request: ChangeRequest, policy: Policy) -> Preview:
        stack, change = await self._stack(request), request.change
        cloud = self.cloud
        if stack and self.access and not isinstance(change, Deletion):
            # Use the stack's own credentials for an admin from another project, whose login would resolve names to
            # other projects' networks and images.
            is_foreign = stack.project_id != (await cloud.session()).project_id
            cloud = await self.access.cloud_for(await self._root_of(stack)) if is_foreign else cloud
        if stack and stack.parent_id:
            nested = nested_stacks.NestedPlanning(self.installation, cloud, self.label, policy, self.cloud_id)
            if policy.shows_plan or not isinstance(change, CreateOrUpdate | Deletion):
                raise nested_stacks.unsupported(stack, "Restoring" if isinstance(change, Restore) else "Planning")
            with cloud.gated(gate.closed):
                if isinstance(change, Deletion):
                    return await nested.nested_deletion(stack, change)
                return await nested.nested_update(stack, change)
        planning = Planning(self.installation, cloud, self.label, policy, self.cloud_id)
        with cloud.gated(gate.closed):
            if isinstance(change, CreateOrUpdate):
                return await planning.update(request.name, change, stack)
            assert stack
            if isinstance(change, Restore):
                return await planning.restore(stack, change)
            assert isinstance(change, Deletion), "Other requests have no plan"
            return await planning.deletion(stack, change)

    async def submit(
        self,
        request: ChangeRequest,
        policy: Policy,
        approval: Approval | Preview | Seen | None = None,
        key: RequestKey | None = None,
    ) -> Accepted:
        """Plan again, compare with the approval, and store the operation unless the stack has changed meanwhile.

        If `approval` is a `Preview` that the caller has just made, it is used without planning again.
        """
        for attempt in range(1, 1 if approval else policy.attempts):
            try:
                return await self._attempt(request, policy, approval, key)
            except ConcurrentChange:
                await asyncio.sleep(_PAUSE_S * attempt * self.installation.runtime.chance.random())
        try:
            return await self._attempt(request, policy, approval, key)
        except (Refused, TemplateError) as error:
            # Another's change can lead to any refusal, and is then what the user needs to hear of.
            if isinstance(approval, Approval | Seen) and not isinstance(error, AlreadyApplied):
                await self.require_unchanged(await self._root_now(request, approval.after), approval)
            raise

    async def require_unchanged(self, root: Stack | None, approval: Approval | Seen) -> None:
        """Refuse, saying who did what and when, if the stack has had an operation that the user has not seen."""
        if root is None or root.operation_id == approval.after:
            return
        store, blocking = self.installation.store, self.installation.runtime.blocking
        change = await blocking(partial(meanwhile.changed_by, store, root, approval.after))
        changed, how = f"Stack {root.name} was changed by someone else", meanwhile.described(change)
        if isinstance(approval, Seen):
            raise Conflict(f"{changed} since you saw it: {how}.", changed_by=change) from None
        raise OutdatedPlan(f"{changed} after the plan was made: {how}. Plan again.", changed_by=change) from None

    async def _root_now(self, request: ChangeRequest, seen_id: str | None) -> Stack | None:
        """The root stack that a request is about, even if it has been deleted since the operation `seen_id`."""
        with suppress(NoSuchStack):
            if stack := await self._stack(replace(request, must_be_new=False)):
                return await self._root_of(stack)
        store, project_id = self.installation.store, (await self.cloud.session()).project_id
        return await self.installation.runtime.blocking(
            partial(meanwhile.root_of_operation, store, project_id, request.name, seen_id)
        )

    async def _stack(self, request: ChangeRequest) -> Stack | None:
        store, blocking, name = self.installation.store, self.installation.runtime.blocking, request.name
        if request.must_be_new:
            project_id = (await self.cloud.session()).project_id
            if (taken := await blocking(partial(stack_by_name, store, project_id, name))) and not taken.parent_id:
                raise Conflict(f"The Stack ({name}) already exists.", "name-taken")
            return None
        stack = await (
            blocking(partial(store.get, store.stacks, request.stack_id)) if request.stack_id else self.find(name)
        )
        if stack.deleted_at if stack else request.stack_id or not isinstance(request.change, CreateOrUpdate):
            raise NoSuchStack(f"The Stack ({name}) could not be found.")
        return stack

    async def _root_of(self, stack: Stack) -> Stack:
        store, blocking = self.installation.store, self.installation.runtime.blocking
        return (await blocking(partial(store.get, store.stacks, stack.root_id)) if stack.parent_id else None) or stack

    async def _attempt(
        self, request: ChangeRequest, policy: Policy, approval: Approval | Preview | Seen | None, key: RequestKey | None
    ) -> Accepted:
        installation, change = self.installation, request.change
        if not isinstance(change, CreateOrUpdate | Deletion | Restore):
            found = await self._stack(request)
            assert found
            draft = await installation.runtime.blocking(partial(draft_without_plan, installation, found, change))
            if isinstance(approval, Seen):
                await self.require_unchanged(draft.stack, approval)
            return await self._store(draft, key)
        if isinstance(change, CreateOrUpdate):  # Nobody reads this plan.
            request = replace(request, change=replace(change, drift="never"))
        preview = approval if isinstance(approval, Preview) else await self.preview(request, policy)
        stack, plan, context, last_operation = preview.stack, preview.plan, preview.context, preview.last_operation
        # A "refused-change" error means that a resource type forbids the change. Heat accepts such a request and then
        # fails the stack, so do the same for Heat's clients. Any other error refuses the request now.
        if any(policy.shows_plan or error.code != "refused-change" for error in plan.errors):
            raise TemplateError(plan.diagnostics)
        if unknown := context.program.bundle.unknown_names:
            raise Refused(f"These parameters have no values yet: {', '.join(sorted(unknown))}")
        if isinstance(approval, Approval):
            await installation.runtime.blocking(
                partial(approval.require_covers, plan, stack.name, last_operation.id if last_operation else None)
            )
        if isinstance(change, Deletion) and change.abandon and not policy.shows_plan:
            # Heat's abandon call returns a list of the stack's objects. During an operation, the list would miss those
            # that are still being created.
            await installation.runtime.blocking(partial(rules.require_idle, installation.store, stack))
        if isinstance(change, CreateOrUpdate) and not (change.template or policy.shows_plan or preview.nested):
            unseen = "this update would apply them"
            await installation.runtime.blocking(partial(rules.require_all_applied, installation.store, stack, unseen))
        has_root_scope = preview.revision and not preview.nested
        scope = await initial_scope(Observer(context, self.cloud, installation), plan) if has_root_scope else None
        if scope:
            copy_template_to_stack(stack, scope, plan)
        draft = await installation.runtime.blocking(partial(drafting.from_preview, installation, preview, policy))
        # A stack that is taken over from Heat keeps its Heat ids. Reserve them first, so that nothing is stored under
        # an id that another stack uses.
        if context.options.adopt and context.options.is_takeover:
            await installation.runtime.blocking(
                partial(stack_ids.claim, installation.store, stack, context.options.adopt, preview.is_new)
            )
        accepted = await self._store(draft, key)
        if preview.revision:
            installation.remember(preview.revision.id, context.program)
        # Of the cloud's answers, keep only the ids that names resolved to. If the engine must plan again, it then sees
        # the objects as they are by then, but an image name, say, still means the image that was approved.
        facts = replace(context.facts, answers=context.facts.lasting_answers(), attributes=set())
        planned = None if plan.edits_records or preview.nested else Planned(context, plan, scope)
        return replace(accepted, preview=preview, cached_plan=CachedPlan(draft.operation.id, facts, planned))

    async def _store(self, draft: Draft, key: RequestKey | None) -> Accepted:
        stack, store, blocking = draft.stack, self.installation.store, self.installation.runtime.blocking
        draft.operation.user_name = (await self.cloud.session()).user_name or None
        if key:
            key.put_on(draft.operation)
        note = await self.access.grant(stack, self.cloud) if self.access else None
        try:
            await store_operation(
                self.installation, stack, draft.operation, draft.revision, draft.base, draft.new_rows, draft.nested
            )
        except Overtaken:
            # A cancel is also too late if the operation has ended.
            is_cancel = draft.base and draft.base.is_running
            what = "has ended that operation" if is_cancel else "was changed by someone else"
            raise ConcurrentChange(f"The Stack ({stack.name}) {what} meanwhile.") from None
        except (NameTaken, AlreadyOwned) as error:
            # Two requests with one saved plan create stacks with the same id, and the winner needs its credentials.
            if self.access and draft.base is None and not await blocking(partial(store.get, store.stacks, stack.id)):
                await self.access.revoke(stack)
            if isinstance(error, NameTaken):
                raise Conflict(f"The Stack ({stack.name}) already exists.", "name-taken") from None
            raise Conflict("Another stack is importing or adopting one of the same objects at this moment.") from None
        snapshot = next((each for each in draft.new_rows if isinstance(each, Snapshot)), None)
        return Accepted(stack, draft.operation, snapshot=snapshot, note=note, nested=draft.nested)


def draft_without_plan(installation: Installation, stack: Stack, change: Action | TakeSnapshot | Cancel) -> Draft:
    """Build the operation for a request that needs no plan, or raise `Refused`. This blocks, and stores nothing."""
    if not stack.parent_id:
        return drafting.without_plan(installation, stack, change)
    if isinstance(change, TakeSnapshot):
        raise nested_stacks.unsupported(stack, "A snapshot of")
    return nested_stacks.without_plan(installation, stack, change)


def _check_policies(preview: Preview, rule_sets: list[Binding]) -> None:
    if own := preview.context.options.policies:
        preview.plan.findings["policies"] = sorted({name for each in own for name in each["modules"]})
    preview.plan.diagnostics += [each.diagnostic for each in check_plan(preview.document(), rule_sets)]
