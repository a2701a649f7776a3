"""Walks a root stack and everything nested in it, and says what must change."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

from msgspec import structs

from calor.model import Address, Record, format_address
from calor.plan.assess import Assessment, assess, enter, expand, register_peer, review
from calor.plan.changes import Change, Plan
from calor.plan.claims import note_handovers, refuse_evictions
from calor.plan.consent import refuse_deletions_from_before_snapshot, skip_unconsented_deletions
from calor.plan.context import PlanContext
from calor.plan.decide import Action, Decision, Why
from calor.plan.deleting_first import asks_to_go_first, going_with, note_early_deletions
from calor.plan.desired import Desired, declare
from calor.plan.disposable import apply_marks
from calor.plan.dropped_members import dropped_definitions
from calor.plan.facts import External, Facts, Questions, Unanswerable
from calor.plan.harm import is_given_back, loss_of, worst_harm
from calor.plan.ignoring import review_ignored
from calor.plan.implied_order import add_implied_needs, implications, name_given, new_local_names
from calor.plan.inputs import PlanInputs
from calor.plan.leaving import leave_out, outputs_without_left
from calor.plan.losses import name_losses
from calor.plan.outcomes import NestedOutcome, ObjectOutcome, reference_or_none, stale_attributes
from calor.plan.parameters import review_inputs, review_parameters
from calor.plan.pins import has_no_step
from calor.plan.protection import refuse_harm, refuse_stack_deletion
from calor.plan.resource_count import least_nested_resources
from calor.plan.scope import Node, Opaque, Outcome, Scope
from calor.template import effort
from calor.template.budget import too_many_resources
from calor.template.diagnostics import NOWHERE, Invalid
from calor.template.expressions import Constant
from calor.template.redaction import redact
from calor.template.values import BROKEN, Json, Unknown, conceal, leaves, reveal
from calor.types.contract import Reachability
from calor.types.nesting import NestingType
from calor.types.schema import Harm


def root_scope(context: PlanContext) -> Scope:
    program, root = context.program, context.state.root
    assert program.root
    id = Unknown("the stack's id") if context.inputs.is_check else root.id
    name = Unknown("the stack's name") if context.inputs.is_check else root.name
    return Scope(context, (), program.root, program.environment.registry, id, name, program.environment.parameters)


class Pass(NamedTuple):
    """One run of the planner. The plan is final only if there are no questions; see `fixed_point`."""

    plan: Plan
    questions: Questions
    context: PlanContext  # the context as the pass left it


def plan_stack(inputs: PlanInputs, facts: Facts) -> Pass:
    """Plan a create or an update with the facts so far. Neither argument is changed."""
    context = PlanContext(inputs, facts)
    planner = Planner(context)
    scope = None
    if context.program.root:
        planner.walk(scope := root_scope(context))
        planner.plan.outputs = dict(scope.outputs)
        if context.program.bundle.unknown_names and not inputs.is_check:
            planner.leave_open(scope.undecided)
        review_inputs(context.program, context.problems)
        if context.inputs.reachability < Reachability.ALWAYS:
            for sink in context.program.environment.event_sinks:
                context.problems.warn("no-effect", "Only a calor server sends events to sinks", sink.at)
    return finished_pass(planner, scope)


def finished_pass(planner: Planner, root: Scope | None = None) -> Pass:
    plan, context = planner.finish(), planner.context
    if root and plan.left:
        plan.outputs = outputs_without_left(plan, root)
    programs = [context.program, *context.program.overrides.values()]
    if target := context.options.target:  # Another nested stack's mistakes are not this request's.
        programs = [context.program.at(context.state.stacks[target.stack_id].path)]
    plan.diagnostics = [*(each for program in programs for each in program.problems), *plan.diagnostics]
    changes = plan.changes.values()
    questions = Questions(
        list(context.questions), new_local_names(changes, context), implications(changes, context, plan.guessed)
    )
    return Pass(plan, questions, context)


def plan_deletion(inputs: PlanInputs, facts: Facts) -> Pass:
    """Plan the deletion of the whole stack. Neither argument is changed."""
    context = PlanContext(inputs, facts)
    planner = Planner(context)
    planner.delete(context.state.within(context.state.root.id), retained=context.options.abandon)
    refuse_stack_deletion(context)
    return Pass(planner.finish(), Questions(list(context.questions)), context)


def _count_like_first(scope: Scope) -> int:
    first, *_ = nodes = scope.nodes.values()
    given = first.definition.properties
    if not (isinstance(first.type, NestingType) and isinstance(given, Constant)) or scope.registry.resources:
        return 1
    return sum(node.type is first.type and node.definition.properties == given for node in nodes)


class Planner:
    def __init__(self, context: PlanContext, known: Plan | None = None) -> None:
        """`known` is the plan so far, when the engine plans a nested stack whose contents were unknown before."""
        self.context, self.state = context, context.state
        self.plan = Plan()
        self._known = known
        # How many identical stacks the current scope stands for, as when it is the first member of a new group. Its
        # resources count that many times towards the limit on resources.
        self._copies = 1
        self._size = len(known.changes) if known else 0
        self._groups: list[tuple[Scope, Node, Desired]] = []
        self._first: set[str] = set()  # the ids of the records that are sure to be deleted before their replacements

    def walk(self, scope: Scope) -> None:
        stack_id = scope.stack_id if isinstance(scope.stack_id, str) else ""
        own = [
            [each.value for each in scope.bindings.values()],
            [*scope.bindings, *scope.nodes],
            scope.template.description,
        ]
        if scope.kept(("stack",), own, scope.template.at) is BROKEN:
            return
        self.plan.parameters += review_parameters(scope, self.state.stacks.get(stack_id))
        self._size += len(scope.nodes)
        used, copies = set[str | None](), self._copies
        self._refuse_past(self._size + len(scope.nodes) * (copies - 1))
        self._refuse_past(
            self._size + least_nested_resources(scope, self.context.program.limits.resources - self._size)
        )
        for index, (name, node) in enumerate(scope.nodes.items()):
            if self._must_stop():
                return
            if self.context.rolls_back and has_no_step(scope, node):
                self.plan.skipped.add(address := (*scope.path, name))
                scope.outcomes[name] = Opaque(Unknown(f"`{format_address(address)}`"))
                continue
            declared = declare(scope, node)
            if declared is None:
                scope.outcomes[name] = Opaque()
                continue
            with self._excusing(declared.address):
                errors = self.context.problems.error_count
                assessment = assess(self.context, declared, self.state.copies(stack_id, name))
                refusal = self._refusal_of(declared) if self.context.problems.error_count > errors else ""
            # In a new group, count the first member once for each member that is like it. A group of huge groups then
            # exceeds the limit on resources at once, before the other members are planned.
            self._copies = copies * (1 if index or stack_id else _count_like_first(scope))
            scope.outcomes[name] = self._step(scope, node, assessment)
            self._copies = copies
            if refusal:
                self.plan.changes[declared.address].refusal = refusal
            used.add(assessment.record.id if assessment.record else None)
        for name in scope.template.outputs:
            scope.output(name)
        self.delete(record for record in self.state.within(stack_id) if record.id not in used)

    @contextmanager
    def _excusing(self, address: Address) -> Iterator[None]:
        """What stands in the way of a change that is left out is only a warning. Mistakes in templates stay errors."""
        if not self.context.selected.leaves(address):
            yield
            return
        with self.context.capturing() as found:
            yield
        self.context.problems.extend(each.as_warning() for each in found)

    def _refusal_of(self, desired: Desired) -> str:
        """The message with which a resource's type has just refused a change, if it has."""
        source, path = desired.properties_at.source, desired.properties_at.path
        refused = (each for each in self.context.problems if each.code == "refused-change")
        own = [each for each in refused if each.at.source is source and each.at.path[: len(path)] == path]
        return own[-1].message if own else ""

    def _refuse_past(self, size: int) -> None:
        if size > (most := self.context.program.limits.resources):
            self._size = size
            self.context.problems.invalid(too_many_resources(most), NOWHERE)
        else:
            effort.note(resources=size)

    def _must_stop(self) -> bool:
        """Whether a limit on the whole stack is exceeded, so that planning the rest would be wasted."""
        if self._size > self.context.program.limits.resources:
            self._refuse_past(self._size)
            return True
        effort.note()
        try:
            self.context.budget.check()
        except Invalid as error:
            if not any(each.code == "limit" and each.severity == "error" for each in self.context.problems):
                self.context.problems.invalid(error, NOWHERE)
            return True
        return False

    def _step(self, scope: Scope, node: Node, assessment: Assessment) -> Outcome:
        desired, record, decision = assessment.desired, assessment.record, assessment.decision
        if record and decision.action in (Action.CREATE, Action.REPLACE):
            decision = going_with(decision, record, self._first, self.context)
            copies = self.state.copies(record.stack_id, record.name)
            if decision.is_certain and asks_to_go_first(desired, copies, self.context):
                self._first.update(each.id for each in copies if each.spec.deletion_policy != "Retain")
        change = Change(desired.address, desired.declared_type, decision, record, desired, needs=list(node.needs))
        self.plan.changes[desired.address] = change
        if record and decision.action is Action.REPLACE:
            self.plan.replaced[record.id] = decision.is_certain
            if is_given_back(record, self.context):
                self.plan.given_back.add(record.id)
            inside = self.state.within(record.physical_id or "") if record.is_nested else ()
            self.delete(inside, decision.is_certain, record.spec.deletion_policy == "Retain")
        kept = None if decision.action is Action.REPLACE else record
        outcome: Outcome
        if isinstance(desired.type, NestingType):
            outcome = self.plan_nested(scope, node, change, desired, kept)
        else:
            outcome = self._object(scope, change, desired, kept)
        with self._excusing(desired.address):
            if change.is_nested:
                self._refuse_if_suspended(change, desired, kept)
            review(scope, desired, change.decision)
        if scope.registry.resources and change.decision.is_certain:
            action = change.decision.action.value
            if action in scope.registry.marks(desired.address[-1], "restricted_actions"):
                change.refusal = f"{action} is restricted for resource."  # Heat's words, which clients look for
        reference = reference_or_none(outcome)
        register_peer(self.context, reference, desired, kept)
        if named := name_given(desired):
            self.context.named[named] = reference
        return outcome

    def _refuse_if_suspended(self, change: Change, desired: Desired, kept: Record | None) -> None:
        stack = self.state.stacks.get(kept.physical_id or "") if kept else None
        if stack and stack.is_suspended_alone and change.decision.action is not Action.KEEP and not self.context.scales:
            change.refusal = f"`{format_address(change.address)}` is suspended, so it cannot be updated"
            self.context.problems.error("refused-change", change.refusal, desired.at, f"resume the stack {stack.name}")

    def _object(self, scope: Scope, change: Change, desired: Desired, kept: Record | None) -> Outcome:
        decision = change.decision
        outcome = ObjectOutcome(self.context, desired.address, desired.type, desired.props, None, decision.is_certain)
        outcome.may_stay = None if decision.is_certain else change.record
        if desired.external_id:
            id = conceal(desired.external_id) if desired.hides_id else desired.external_id
            outcome.external = id, kept.observed.attributes if kept else self._external(desired)
        if kept and kept.origin.is_made:
            needs = [self.plan.changes.get((*scope.path, name)) for name in change.needs]
            changing = [need for need in needs if need and need.decision.action is not Action.KEEP]
            upstream = {name for need in changing for name in need.decision.changed}
            outcome.record = kept
            outcome.stale = stale_attributes(desired.type, decision.changed, upstream).union(kept.observed.stale)
            outcome.is_disturbed = decision.action is not Action.KEEP or bool(changing)
        elif kept and kept.physical_id and kept.physical_id in self._stored_texts:
            # An interrupted creation is resumed, and may keep its id. That is new to all but those that were given it.
            outcome.is_certain = False
        if decision.action is not Action.KEEP and desired.type.service:
            for name in change.needs:
                if isinstance(needed := scope.outcomes.get(name), ObjectOutcome):
                    needed.is_disturbed = True
        return outcome

    @cached_property
    def _stored_texts(self) -> set[str]:
        """The texts in the records' properties, such as the ids of the objects that they use."""
        stored = [[each.spec.properties, each.progress.pending] for each in self.state.records.values()]
        return {leaf for leaf in leaves(reveal(stored)) if isinstance(leaf, str)}

    def _external(self, desired: Desired) -> Json | None:
        id = desired.external_id
        answer = self.context.ask(External(desired.type.name, id)) if isinstance(id, str) else None
        if answer and (answer.value is None or isinstance(answer.value, Unanswerable)):
            cause = answer.value.reason if answer.value else "it does not exist"
            cause = redact(cause, [id] if desired.hides_id and isinstance(id, str) else [])
            self.context.problems.error(
                "unknown-name", f"Invalid external resource: {cause}", desired.at / "external_id"
            )
            return None
        return answer.value if answer else None

    def plan_nested(self, scope: Scope, node: Node, change: Change, desired: Desired, kept: Record | None) -> Outcome:
        change.is_nested = True
        if isinstance(desired.type, NestingType) and desired.type.has_members:
            self._groups.append((scope, node, desired))
        expansion = expand(scope, desired, kept)
        outcome = enter(scope, node, desired, expansion, kept)
        if change.decision.action is Action.REPLACE and not change.decision.is_certain:
            outcome.waits_for = outcome.waits_for or Unknown(f"whether `{format_address(desired.address)}` is replaced")
        if outcome.waits_for:
            return self._defer(change, outcome, kept)
        size = self._size
        inner = self._plan_scope(outcome.scope)
        if isinstance(desired.type, NestingType) and desired.type.rolls:
            members = (inner.changes.get((*desired.address, name)) for name in outcome.scope.nodes)
            change.changing = [
                each.address[-1] for each in members if each and each.record and each.decision.action is not Action.KEEP
            ]
            rolled = expand(scope, desired, kept, change.changing)
            if rolled.template.resources.keys() != expansion.template.resources.keys():
                self._size, outcome = size, enter(scope, node, desired, rolled, kept)
                inner = self._plan_scope(outcome.scope)
            change.batches = [list(batch) for batch in rolled.batches]
            for name in rolled.transient:
                if stand_in := inner.changes.get((*desired.address, name)):
                    stand_in.is_stand_in = True
                    stand_in.notes.append("stands in during the batches, and is deleted after the last")
        self.plan.absorb(inner)
        self._delete_stand_ins(each.record for each in inner.changes.values() if each.is_stand_in and each.record)
        inside = list(inner)
        if inside and change.decision.action in (Action.KEEP, Action.UPDATE):
            own = change.decision.action is Action.UPDATE and change.decision.is_certain
            certain = own or any(each.decision.is_certain for each in inside)
            change.decision = structs.replace(change.decision, action=Action.UPDATE, is_certain=certain)
        return outcome

    def _delete_stand_ins(self, stand_ins: Iterable[Record]) -> None:
        """Plan the deletion of the extra members that a rolling update uses temporarily to keep up capacity.

        Only those that existed before this operation are listed, since only they may hold data.
        """
        for record in stand_ins:
            if not self.context.is_new(record):
                self.delete([record])
                for inner in filter(self.context.is_new, self.state.beneath(record)):
                    del self.plan.deletions[inner.id]

    def _plan_scope(self, scope: Scope) -> Plan:
        outer, self.plan = self.plan, Plan()
        self.walk(scope)
        inner, self.plan = self.plan, outer
        return inner

    def _defer(self, change: Change, outcome: NestedOutcome, kept: Record | None) -> Outcome:
        change.waits_for = outcome.waits_for
        # The nested stack's contents depend on an unknown value, so `outcome.scope` is only a sample of them. Plan the
        # sample as if it were a new stack, to find errors in it early.
        sample, named = outcome.scope, dict(self.context.named)
        real_id, sample.stack_id = sample.stack_id, Unknown(f"the id of `{format_address(change.address)}`")
        guess = self._plan_scope(sample)
        self.plan.guessed += [*(each.desired for each in guess.changes.values() if each.desired), *guess.guessed]
        sample.stack_id, self.context.named = real_id, named
        if kept:
            self.delete(self.state.within(kept.physical_id or ""), is_certain=False)
            for record in self.state.beneath(kept):
                # The object might also be changed in place, such as by a rebuild, and `Retain` or `Snapshot` would not
                # prevent that. So show the worst harm, whatever its deletion policy.
                deletion, harm = self.plan.deletions[record.id], worst_harm(record, self.context)
                if harm > deletion.harm:
                    deletion.decision = structs.replace(deletion.decision, harm=harm, why=Why.MAY_CHANGE_IN_PLACE)
            if change.decision.action is Action.KEEP:
                change.decision = Decision(Action.UPDATE, is_certain=False)
        return outcome

    def leave_open(self, names: set[str]) -> None:
        """Show that these resources of the root stack may not exist afterwards, since their conditions are unknown."""
        for address, change in self.plan.changes.items():
            if address[0] in names and change.decision.action is not Action.KEEP:
                change.decision = structs.replace(change.decision, is_certain=False)
            if address[0] in names and not address[1:] and change.record:
                self.delete([change.record], is_certain=False)

    def delete(self, records: Iterable[Record], is_certain: bool = True, retained: bool = False) -> None:
        """Plan the deletion of records. `retained` says that an enclosing stack has the policy `Retain`."""
        for record in records:
            is_unimported = is_given_back(record, self.context) or (
                record.origin.was_imported and self.context.options.returns
            )
            stays = retained or is_unimported or record.origin.is_external or record.spec.deletion_policy == "Retain"
            harm = Harm.NONE if record.is_nested else loss_of(record, self.context, stays)
            why = None if record.is_current else Why.OLD_COPY
            if stays:
                why = Why.NOTHING_TO_RETAIN if harm else Why.FORGOTTEN
            decision = Decision(Action.DELETE, harm, is_certain, why=why)
            change = Change(self.state.address(record), record.type, decision, record, is_nested=record.is_nested)
            change.only_forgets = stays
            self.plan.deletions[record.id] = change
            if record.is_nested:
                self.delete(self.state.within(record.physical_id or ""), is_certain, stays)

    def finish(self) -> Plan:
        plan, context = self.plan, self.context
        fresh = list(plan.changes.values())
        add_implied_needs(plan.changes, fresh)
        # A nested stack that is planned late is selected as a whole.
        unchanged = leave_out(plan, context) if context.selected.is_limited and not self._known else []
        fresh = list(plan.changes.values())
        # A scaling signal does not change the template, so the members that it removes have no new deletion policy or
        # protection to look for.
        if self._groups and not context.scales:
            plan.dropped = dropped_definitions(self._groups, plan, context)
        if context.rolls_back or context.scales:
            skip_unconsented_deletions(plan, context)
        elif context.options.restore:
            refuse_deletions_from_before_snapshot(plan, context)
        whole = plan
        if self._known:
            whole = Plan()
            whole.absorb(self._known)
            whole.absorb(plan)
        if self.state.records and whole.changes:
            plan.lenders |= note_handovers(whole, fresh, context) | note_early_deletions(whole, fresh, context)
            refuse_evictions(whole, [*fresh, *unchanged], context)
            review_ignored(whole, fresh, context)
            self._check_pins(fresh)
            self._check_externals(whole)
        if self.state.records:
            if not any(each.code == "protected" for each in context.problems):
                refuse_harm(whole, plan, context)
            name_losses(plan, context)
            apply_marks(whole, plan, self.state)
        plan.diagnostics = list(context.problems)
        return plan

    def _check_externals(self, plan: Plan) -> None:
        """Refuse a plan in which one resource's `external_id` names the object of another resource that is deleted."""
        records = self.state.records.values()
        going = {each.physical_id: each for each in records if plan.will_remove(each) and not plan.retains(each)}
        if not going:
            return
        for change in plan.changes.values():
            desired = change.desired
            deleted = going.get(desired.external_id) if desired and isinstance(desired.external_id, str) else None
            if desired and deleted and deleted is not change.record:
                other = format_address(self.state.address(deleted))
                message = f"`{format_address(desired.address)}` is the object of `{other}`, which this update deletes"
                hint = f"give `{other}` `deletion_policy: Retain` in an update of its own first"
                self.context.problems.error("refused-change", message, desired.at / "external_id", hint)
                change.refusal = message

    def _check_pins(self, changes: list[Change]) -> None:
        """Refuse to remove an object that another resource refers to by name, since that resource still uses its id."""
        going = {each.physical_id: each for each in self.state.records.values() if self.plan.will_remove(each)}
        if not going:
            return
        for change in changes:
            if change.desired is None:
                continue
            for key, id in change.desired.names.items():
                if id in going and not key.endswith(f" {id}"):
                    other = format_address(self.state.address(going[id]))
                    message = (
                        f"`{format_address(change.address)}` uses `{other}` by name, "
                        "and this update removes that object"
                    )
                    hint = "refer to it with get_resource, or name it in depends_on"
                    self.context.problems.error("refused-change", message, change.desired.at, hint)
                    change.refusal = message
