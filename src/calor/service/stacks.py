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
from calor.plan.changes import Plan
from calor.plan.facts import Facts
from calor.plan.planner import plan_deletion, plan_stack
from calor.plan.setting import Setting
from calor.service.errors import Conflict, NoSuchStack, Refused
from calor.store.store import NameTaken, Overtaken
from calor.template.bundle import EMPTY, Bundle, Document, Program
from calor.template.diagnostics import TemplateError
from calor.template.values import Json

_STACK_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")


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
    adopt: Json | None = None  # what abandoning a stack gave


@dataclass
class Proposal:
    """A plan that can be carried out. Nothing has been stored or changed."""

    action: str
    stack: Stack
    revision: Revision | None
    plan: Plan
    setting: Setting
    is_new: bool

    def to_json(self) -> Json:
        return {"stack": self.stack.name, "action": self.action.lower(), **self.plan.to_json()}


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
        elif request.existing:
            raise NoSuchStack(f"The Stack ({name}) could not be found.")
        elif not _STACK_NAME.fullmatch(name):
            rule = "must start with a letter, hold only letters, digits and _.-, and be at most 255 characters long"
            raise Refused(f'Invalid stack name "{name[:300]}": it {rule}')
        else:
            id = runtime.new_id()
            state = State(Stack(id=id, root_id=id, name=name, project_id=session.project_id, created_at=runtime.now()))
            state.root.region, state.root.cloud, state.root.user_name = session.region, self.label, session.user_name
        revision = self._revision(request, state.root, previous, session.user_name)
        program = await runtime.planning(
            session.project_id, partial(Program, Bundle.from_json(revision.bundle), self.site.limits)
        )
        options = {key: value for key, value in (("converge", request.converge), ("adopt", request.adopt)) if value}
        facts = Facts(frozenset(session.endpoints))
        setting = Setting(program, self.site.catalog, state, facts, reach=self.site.reach, options=options)
        plan = await Observer(setting, self.cloud, self.site).plan(lambda: plan_stack(setting))
        revision.bundle = program.bundle.to_json()  # with whatever was fetched
        action = "UPDATE" if stack else "CREATE" if request.adopt is None else "ADOPT"
        return Proposal(action, state.root, revision, plan, setting, is_new=not stack)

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

    async def propose_deletion(self, stack: Stack) -> Proposal:
        site = self.site
        state = await site.runtime.blocking(partial(site.store.load, stack.id, fingerprinted=True))
        setting = Setting(Program(EMPTY, site.limits), site.catalog, state, Facts(), reach=site.reach)
        plan = await site.runtime.blocking(partial(plan_deletion, setting))
        return Proposal("DELETE", state.root, None, plan, setting, is_new=False)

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
        groundwork = await self.accept(proposal, binding=True, options=options)
        stack = await drive(self.site, self.cloud, proposal.stack.id, control, groundwork)
        if control.halt is None:
            await sweep(self.site, self.cloud)
        return stack
