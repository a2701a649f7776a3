"""Planning and changing a project's stacks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from calor.cloud.client import Cloud
from calor.engine.control import Control
from calor.engine.converge import describe
from calor.engine.drive import Groundwork, Planned, drive, opening_scope
from calor.engine.intents import sweep
from calor.engine.observer import Observer
from calor.engine.operations import bound_of, submit
from calor.engine.site import Site
from calor.model import Revision, Stack, State
from calor.plan.assess import loss_of
from calor.plan.changes import Plan
from calor.plan.facts import Facts
from calor.plan.planner import plan_deletion, plan_stack
from calor.plan.setting import Setting
from calor.resources.schema import Harm
from calor.service.errors import Conflict, NoSuchStack, Refused
from calor.service.takeover import bygones, identities
from calor.store.store import NameTaken, Overtaken, Store
from calor.template.bundle import EMPTY, Bundle, Document, Program
from calor.template.diagnostics import TemplateError
from calor.template.values import Json

_STACK_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")
_TAKEOVER = "takeover"  # marks the bundle of a revision that was read from Heat


@dataclass(frozen=True)
class Request:
    """What a stack should be. With `existing`, whatever is not given here stays as it is."""

    template: Document | None = None
    files: dict[str, str] | None = None
    layers: Sequence[Document] = ()
    existing: bool = False
    cleared: Sequence[str] = ()  # parameters that go back to their defaults
    tags: Sequence[str] | None = None
    timeout_mins: int | None = None
    rollback: bool | None = None
    converge: bool = False  # also put right what differs from the records
    adopt: Json | None = None  # what abandoning a stack gave, or what was read from Heat

    @property
    def heat_id(self) -> str | None:
        """The id of the stack that it takes over, if it does."""
        return (self.adopt or {}).get("stack_id")


@dataclass
class Proposal:
    """A plan that can be carried out. Nothing has been stored or changed."""

    action: str
    stack: Stack
    revision: Revision | None
    plan: Plan
    setting: Setting
    is_new: bool

    @property
    def takes_over(self) -> bool:
        return "stack_id" in self.setting.options.get("adopt", ())

    def to_json(self) -> Json:
        return {"stack": self.stack.name, "action": self.action.lower(), **self.plan.to_json()}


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
        runtime, store, session = self.site.runtime, self.site.store, await self.cloud.session()
        previous = None
        if stack:
            state = await runtime.blocking(partial(store.load, stack.id, fingerprinted=True))
            previous = await runtime.blocking(partial(store.get, store.revisions, state.root.revision_id))
            if state.root.action == "SUSPEND" or state.root.state == "DELETE_IN_PROGRESS":
                doing = "suspended" if state.root.action == "SUSPEND" else "deleting"
                raise Conflict(f"Updating a stack when it is {doing} is not supported.")
            await runtime.blocking(partial(self._require_fitting, request, state.root))
        elif request.existing:
            raise NoSuchStack(f"The Stack ({name}) could not be found.")
        elif not _STACK_NAME.fullmatch(name):
            rule = "must start with a letter, hold only letters, digits and _.-, and be at most 255 characters long"
            raise Refused(f'Invalid stack name "{name[:300]}": it {rule}')
        else:
            id = request.heat_id or runtime.new_id()
            state = State(Stack(id=id, root_id=id, name=name, project_id=session.project_id, created_at=runtime.now()))
            state.root.region, state.root.cloud, state.root.user_name = session.region, self.label, session.user_name
        revision = self._revision(request, state.root, previous, session.user_name)
        program = await runtime.planning(
            session.project_id, partial(Program, Bundle.from_json(revision.bundle), self.site.limits)
        )
        options = {key: value for key, value in (("converge", request.converge), ("adopt", request.adopt)) if value}
        if request.adopt and request.heat_id:
            await runtime.blocking(partial(identities.require_free, store, state.root, request.adopt, not stack))
        facts = Facts(frozenset(session.endpoints))
        setting = Setting(program, self.site.catalog, state, facts, reach=self.site.reach, options=options)
        make_plan = partial(Observer(setting, self.cloud, self.site).plan, lambda: plan_stack(setting))
        plan = await make_plan()
        if request.heat_id and (warnings := bygones.excuse(facts)):
            plan = await make_plan()
            plan.diagnostics += warnings
        revision.bundle = program.bundle.to_json()  # with whatever was fetched
        if request.heat_id:
            revision.bundle[_TAKEOVER] = True
        action = "UPDATE" if stack and not request.heat_id else "CREATE" if request.adopt is None else "ADOPT"
        return Proposal(action, state.root, revision, plan, setting, is_new=not stack)

    def _require_fitting(self, request: Request, root: Stack) -> None:
        is_half = is_half_adopted(self.site.store, root)
        if request.heat_id and not (is_half and root.id == request.heat_id):
            raise Conflict(f"calor has a stack {root.name} already, with the id {root.id}.")
        if is_half and not request.heat_id:
            ways = "Run `calor adopt` again to finish it, or `calor down` to forget it and leave the objects to Heat."
            raise Conflict(f"The adoption of stack {root.name} is not complete. {ways}")

    def _revision(self, request: Request, root: Stack, previous: Revision | None, user_name: str) -> Revision:
        base = previous if request.existing else None
        before = Bundle.from_json(base.bundle) if base else None
        template = request.template or (before and before.template)
        if not template:
            raise Refused("No template specified")
        bundle = Bundle(template, dict(request.files or {}), tuple(request.layers))
        if before:
            bundle = before.amended(bundle, request.cleared)
        runtime = self.site.runtime
        return Revision(
            id=runtime.new_id(),
            root_id=root.id,
            created_at=runtime.now(),
            user_name=user_name,
            bundle=bundle.to_json(),
            tags=list(request.tags if request.tags is not None else base.tags if base else ()),
            # As in Heat, these two outlast any update that does not name them.
            timeout_mins=request.timeout_mins or root.timeout_mins,
            rollback=root.rollback if request.rollback is None else request.rollback,
        )

    async def propose_deletion(self, stack: Stack, abandon: bool = False) -> Proposal:
        """With `abandon`, the stack is only forgotten."""
        site = self.site
        state = await site.runtime.blocking(partial(site.store.load, stack.id, fingerprinted=True))
        setting = Setting(Program(EMPTY, site.limits), site.catalog, state, Facts(), reach=site.reach)
        plan = await site.runtime.blocking(partial(plan_deletion, setting))
        is_half = await site.runtime.blocking(partial(is_half_adopted, site.store, state.root))
        if abandon or is_half:
            setting.options["abandon"] = True
            for change in plan.deletions.values():
                assert change.record
                harm = Harm.NONE if is_half or change.is_nested else loss_of(change.record, setting, retained=True)
                reason = "nothing of it is in the cloud to leave" if harm else "only forgotten: the object stays"
                change.decision, change.only_forgets = replace(change.decision, harm=harm, reason=reason), True
        return Proposal("DELETE", state.root, None, plan, setting, is_new=False)

    async def claim_ids(self, proposal: Proposal) -> None:
        """Before a takeover is accepted, or anything else is stored under its id."""
        if proposal.takes_over:
            given = self.site.store, proposal.stack, proposal.setting.options["adopt"], proposal.is_new
            await self.site.runtime.blocking(partial(identities.claim, *given))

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
        planned = None if binding else Planned(setting, proposal.plan, scope)
        return Groundwork(operation.id, replace(facts, answers=facts.lasting_answers()), planned)

    async def apply(self, proposal: Proposal, control: Control, options: Json | None = None) -> Stack:
        """Carry a proposal out here and now."""
        await self.claim_ids(proposal)
        groundwork = await self.accept(proposal, binding=True, options=options)
        stack = await drive(self.site, self.cloud, proposal.stack.id, control, groundwork)
        if control.halt is None and not proposal.takes_over:
            await sweep(self.site, self.cloud)
        return stack
