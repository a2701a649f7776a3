"""Planning and changing a project's stacks."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from calor import preflight
from calor.changes import missing_references, saved_plans, stack_ids
from calor.changes.approval import require_seen
from calor.changes.differences import differences
from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.changes.request import Deletion, Request
from calor.changes.revisions import next_moment, revision_for
from calor.changes.saved_plans import SavedPlan
from calor.cloud.client import Cloud
from calor.engine.control import Control
from calor.engine.converge import describe
from calor.engine.drive import Groundwork, Planned, drive, opening_scope
from calor.engine.intents import sweep
from calor.engine.observer import Observer
from calor.engine.operations import bound_of, submit
from calor.engine.refactoring import plan_update
from calor.engine.site import Site
from calor.model import COMPLETE, Revision, Stack, State
from calor.plan.changes import Plan
from calor.plan.facts import Facts
from calor.plan.moves import suggest_moves
from calor.plan.planner import plan_deletion
from calor.plan.protection import WHOLE_STACK
from calor.plan.setting import Setting
from calor.resources.schema import Harm
from calor.store.store import NameTaken, Overtaken, Store
from calor.template.bundle import EMPTY, Bundle, Program
from calor.template.diagnostics import TemplateError
from calor.template.values import Json

__all__ = ["Proposal", "Request", "Stacks", "is_half_adopted"]

_STACK_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")
_PLAIN = Deletion()
_TAKEOVER = "takeover"  # marks the bundle of a revision that was read from Heat


@dataclass
class Proposal:
    """A plan that can be carried out. Nothing has been stored or changed."""

    action: str
    stack: Stack
    revision: Revision | None
    plan: Plan
    setting: Setting
    is_new: bool
    condition: str | None = None  # of the stack that it was made for; see `saved_plans.condition`
    ignored: Sequence[str] = ()
    require_seen: Callable[[Plan], None] | None = None  # of a saved plan, for when more has been learnt

    @property
    def takes_over(self) -> bool:
        return "stack_id" in self.setting.options.get("adopt", ())

    def to_json(self) -> Json:
        unsaid = {"protection": {"added": [], "lifted": []}, "outputs": [], "settings": []}
        shown: Json = {"stack": self.stack.name, "action": self.action.lower(), **unsaid, **self.plan.to_json()}
        parts = [shown[key] for key in ("changes", "parameters", "moves", "imports", "outputs", "settings")]
        is_settled = self.action == "UPDATE" and self.stack.status == COMPLETE and not self.plan.edits_records
        return shown | {"has_changes": not is_settled or any([*parts, *shown["protection"].values()])}


def is_half_adopted(store: Store, root: Stack) -> bool:
    """Such a stack is still Heat's. An update would make its other objects again, and a deletion must spare all."""
    revision = None if root.good_revision_id else store.get(store.revisions, root.revision_id)
    return bool(revision and revision.bundle.get(_TAKEOVER))


@dataclass(frozen=True)
class Stacks:
    """The stacks of the project that `cloud` is logged in to."""

    site: Site
    cloud: Cloud
    label: str = ""  # how the user named the cloud

    async def find(self, name: str) -> Stack | None:
        session = await self.cloud.session()
        roots = partial(self.site.store.roots, project_id=session.project_id, region=session.region, name=name)
        return next(iter(await self.site.runtime.blocking(roots)), None)

    async def propose(self, name: str, request: Request, stack: Stack | None) -> Proposal:
        """The plan that creates a stack, or updates the one given. Its errors are in `plan.errors`."""
        if request.saved is not None:
            return await self._reopen(name, request.saved, stack)
        runtime, session = self.site.runtime, await self.cloud.session()
        state = await self._state(name, request, stack, request.heat_id)
        revision = await runtime.blocking(partial(revision_for, self.site, request, state.root, session.user_name))
        if request.adopt and request.heat_id:
            given = self.site.store, state.root, request.adopt, not stack
            await runtime.blocking(partial(stack_ids.require_free, *given))
        proposal = await self._plan(state, revision, request.options, is_new=not stack)
        proposal.ignored = request.waivers.ignore
        if request.heat_id:
            if warnings := missing_references.excuse(proposal.setting.facts):
                proposal.plan = await plan_update(Observer(proposal.setting, self.cloud, self.site))
                proposal.plan.diagnostics += warnings
            revision.bundle[_TAKEOVER] = True
        if request.heat_id or (request.adopt is not None and not stack):
            proposal.action = "ADOPT"
        return proposal

    async def _state(self, name: str, request: Request, stack: Stack | None, new_id: str | None) -> State:
        runtime, session = self.site.runtime, await self.cloud.session()
        if stack:
            state = await runtime.blocking(partial(self.site.store.load, stack.id, fingerprinted=True))
            if state.root.action == "SUSPEND" or state.root.state == "DELETE_IN_PROGRESS":
                doing = "suspended" if state.root.action == "SUSPEND" else "deleting"
                raise Conflict(f"Updating a stack when it is {doing} is not supported.")
            await runtime.blocking(partial(self._require_fitting, request, state.root))
            return state
        if request.existing or request.revision is not None:
            raise NoSuchStack(f"The Stack ({name}) could not be found.")
        if not _STACK_NAME.fullmatch(name):
            rule = "must start with a letter, hold only letters, digits and _.-, and be at most 255 characters long"
            raise Refused(f'Invalid stack name "{name[:300]}": it {rule}')
        id = new_id or runtime.new_id()
        root = Stack(id=id, root_id=id, name=name, project_id=session.project_id, created_at=runtime.now())
        root.region, root.cloud, root.user_name = session.region, self.label, session.user_name
        return State(root)

    async def _plan(
        self, state: State, revision: Revision, options: Json, *, is_new: bool, may_repeat: bool = False
    ) -> Proposal:
        site, session = self.site, await self.cloud.session()
        parse = partial(Program, Bundle.from_json(revision.bundle), site.limits)
        program, facts = await site.runtime.planning(session.project_id, parse), Facts(frozenset(session.endpoints))
        setting = Setting(program, site.catalog, state, facts, reach=site.reach, options=options, tags=revision.tags)
        before = None if is_new else await site.runtime.blocking(partial(saved_plans.condition, state))
        plan = await plan_update(Observer(setting, self.cloud, site), may_repeat=may_repeat)
        revision.bundle = program.bundle.to_json()  # with whatever was fetched
        return Proposal("CREATE" if is_new else "UPDATE", state.root, revision, plan, setting, is_new, before)

    def save(self, proposal: Proposal) -> Json:
        """The proposal's JSON, with what `Request.saved` needs to carry it out. This blocks."""
        if proposal.plan.errors:
            return proposal.to_json()
        if proposal.revision is None or proposal.action == "ADOPT":
            raise Refused("Only a plan to create or update a stack can be saved.")
        setting = proposal.setting
        given = setting.state, proposal.condition, proposal.revision, setting.options, list(proposal.ignored)
        return SavedPlan.of(proposal.plan, *given).as_file(proposal.to_json(), self.site.store.sealer)

    async def _reopen(self, name: str, file: Json, stack: Stack | None) -> Proposal:
        """Plans afresh from what was saved, and refuses whatever the saved plan did not show."""
        runtime, store, session = self.site.runtime, self.site.store, await self.cloud.session()
        saved = await runtime.blocking(partial(SavedPlan.from_file, file, store.sealer))
        saved.require_place(name, session.project_id, session.region)
        planned_for = await runtime.blocking(partial(store.get, store.stacks, saved.stack_id))
        if planned_for and planned_for.deleted_at:
            raise Conflict(f"Stack {name} has been deleted since this plan was made. Plan again.")
        state = await self._state(name, Request(), stack, saved.stack_id)
        standing = await runtime.blocking(partial(store.get, store.operations, state.root.operation_id))
        carries_on = await runtime.blocking(partial(saved.require_unchanged, state if stack else None, standing))
        moment = await runtime.blocking(partial(next_moment, self.site, state.root.id))
        revision = Revision(id=runtime.new_id(), root_id=state.root.id, created_at=moment, **saved.revision)
        revision.user_name, options = session.user_name, saved.options | {saved_plans.OPTION: saved.id}
        proposal = await self._plan(state, revision, options, is_new=not stack, may_repeat=carries_on)
        proposal.ignored = saved.ignore
        proposal.require_seen = partial(require_seen, seen=saved.seen, retries=carries_on)
        if not proposal.plan.errors:
            await runtime.blocking(partial(saved.require_within, proposal.plan, carries_on))
        return proposal

    def _require_fitting(self, request: Request, root: Stack) -> None:
        is_half = is_half_adopted(self.site.store, root)
        if request.heat_id and not (is_half and root.id == request.heat_id):
            raise Conflict(f"calor has a stack {root.name} already, with the id {root.id}.")
        if is_half and not request.heat_id:
            ways = "Run `calor adopt` again to finish it, or `calor down` to forget it and leave the objects to Heat."
            raise Conflict(f"The adoption of stack {root.name} is not complete. {ways}")

    async def propose_deletion(self, stack: Stack, deletion: Deletion = _PLAIN) -> Proposal:
        site = self.site
        state = await site.runtime.blocking(partial(site.store.load, stack.id, fingerprinted=True))
        is_half = await site.runtime.blocking(partial(is_half_adopted, site.store, state.root))
        unprotect = [WHOLE_STACK] if is_half else list(deletion.waivers.unprotect)
        options = {"abandon": deletion.abandon or is_half, "unprotect": unprotect}
        setting = Setting(Program(EMPTY, site.limits), site.catalog, state, Facts(), reach=site.reach)
        setting.options = {key: value for key, value in options.items() if value}
        plan = await site.runtime.blocking(partial(plan_deletion, setting))
        for change in plan.deletions.values() if is_half else ():
            reason = "only forgotten: the object stays"
            change.decision, change.loses = replace(change.decision, harm=Harm.NONE, reason=reason), None
        return Proposal("DELETE", state.root, None, plan, setting, is_new=False, ignored=deletion.waivers.ignore)

    async def look_ahead(self, proposal: Proposal) -> None:
        """Add what a person wants to know besides the changes. Heat's API has no place for it."""
        plan, setting, runtime = proposal.plan, proposal.setting, self.site.runtime
        if proposal.takes_over or plan.errors:
            return
        if proposal.revision:
            await runtime.planning(proposal.stack.project_id, partial(suggest_moves, plan, setting))
            plan.findings |= await runtime.planning(
                proposal.stack.project_id, partial(differences, self.site, proposal.revision, plan, setting)
            )
        await preflight.look_ahead(plan, Observer(setting, self.cloud, self.site), proposal.ignored)
        if proposal.require_seen:
            await runtime.blocking(partial(proposal.require_seen, plan))

    async def claim_ids(self, proposal: Proposal) -> None:
        """Before a takeover is accepted, or anything else is stored under its id."""
        if proposal.takes_over:
            given = self.site.store, proposal.stack, proposal.setting.options["adopt"], proposal.is_new
            await self.site.runtime.blocking(partial(stack_ids.claim, *given))

    async def accept(self, proposal: Proposal, *, binding: bool, options: Json | None = None) -> Groundwork:
        """Store a proposal as the stack's target. If `binding`, the operation may do no more than its plan."""
        if proposal.plan.errors and binding:
            raise TemplateError(proposal.plan.diagnostics)
        stack, setting = proposal.stack, proposal.setting
        scope = await opening_scope(self.site.runtime, setting, proposal.plan) if proposal.revision else None
        if scope:
            describe(stack, scope, proposal.plan)
        replaces = [] if proposal.is_new else [stack.operation_id or ""] if binding else None
        options = {**setting.options, **(options or {}), **({"bound": bound_of(proposal.plan)} if binding else {})}
        if proposal.takes_over:  # It only reads, and its first plan does not know the members of groups.
            options.pop("bound", None)
        try:
            operation = await submit(
                self.site,
                stack,
                proposal.action,
                proposal.revision,
                replaces=replaces,
                is_new_revision=True,
                options=options,
            )
        except NameTaken:
            raise Conflict(f"The Stack ({stack.name}) already exists.") from None
        except Overtaken:
            raise Conflict(f"The Stack ({stack.name}) was changed by someone else meanwhile.") from None
        # Whether an object is sound, and what it looks like, may change while the user reads the plan.
        facts = setting.facts
        if proposal.revision:
            self.site.remember(proposal.revision.id, setting.program)
        planned = None if binding or proposal.plan.edits_records else Planned(setting, proposal.plan, scope)
        return Groundwork(operation.id, replace(facts, answers=facts.lasting_answers()), planned)

    async def apply(self, proposal: Proposal, control: Control, options: Json | None = None) -> Stack:
        """Carry a proposal out here and now."""
        await self.claim_ids(proposal)
        groundwork = await self.accept(proposal, binding=True, options=options)
        stack = await drive(self.site, self.cloud, proposal.stack.id, control, groundwork)
        if control.halt is None and not proposal.takes_over:
            await sweep(self.site, self.cloud)
        return stack
