"""Deciding one resource's step from its definition and its records. Both the planner and the engine use this."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from calor.model import COMPLETE, Record, format_address
from calor.model.references import reference_so_far
from calor.plan.context import PlanContext
from calor.plan.decide import KEEP, Action, Decision, Why, decide, needs_health
from calor.plan.desired import Desired, resolved, with_sticky
from calor.plan.facts import DriftOf, HealthOf, MismatchesOf, Unanswerable
from calor.plan.features import refuse_missing_features
from calor.plan.harm import loss_of
from calor.plan.ignoring import resolved_for
from calor.plan.outcomes import NestedOutcome
from calor.plan.overrides import keeping, members_in_snapshot, overridden, restored
from calor.plan.scope import Node, Scope
from calor.template.diagnostics import Hint, Invalid, one_of, past_limit
from calor.template.redaction import words_in
from calor.template.values import BROKEN, Json, Unknown, Value, reveal
from calor.types.contract import BY_HAND, Health, Reachability
from calor.types.differences import hide_secrets_like
from calor.types.entries import known_to
from calor.types.former_names import is_same_type
from calor.types.nesting import Expansion, Member, NestingInputs, NestingType, generated
from calor.types.refused import missing_service
from calor.types.schema import Harm


class Assessment(Struct, frozen=True):
    desired: Desired
    record: Record | None
    decision: Decision


def assess(context: PlanContext, declared: Desired, copies: Sequence[Record]) -> Assessment:
    """Compare a resource's definition with each of its records, and pick the record that needs the least change.

    After a failed replacement a resource has two records. This is how a rollback picks the old object again.
    """
    declared = restored(declared, copies, context)
    best = Assessment(declared, None, Decision(Action.CREATE))
    found, least = None, (0, False)
    for record in copies:
        with context.capturing() as problems:
            desired, decision = _decide_or_refuse(declared, record, context)
            decision = _unless_outgrown(decision, desired, record, context)
            decision = _for_restore(decision, desired, record, context)
        if (cost := _cost(decision, record, context)) < least or best.record is None:
            best, found, least = Assessment(desired, record, decision), problems, cost
    context.problems.extend(each for each in found or () if each.code != "moved-name" or not _makes_anew(best))
    if _makes_anew(best):
        # An existing object keeps the ids that its names first resolved to. For a new object, look the names up again:
        # the image that a name once meant, for example, may have been deleted.
        return Assessment(resolved(with_sticky(declared, None, context), {}, context), best.record, best.decision)
    return best


def _decide_or_refuse(declared: Desired, record: Record, context: PlanContext) -> tuple[Desired, Decision]:
    if record.observed.is_unhealthy and record.origin.is_made and _ignores_unhealthy_mark(declared, record, context):
        record = record.copy()
        record.observed.is_unhealthy, record.status = False, COMPLETE if record.action == "CHECK" else record.status
    is_asked, kept = _is_asked(record, context), dict[str, Value]()
    written = overridden(with_sticky(declared, record, context), record)
    while True:
        for name, value in kept.items():
            written = keeping(written, declared, name, value, record)
        desired = resolved(written, record.spec.names, context) if is_asked else resolved_for(written, record, context)
        if context.goes_back and (found := _overshot(desired, record, context)).keys() - kept.keys():
            kept |= found
            continue
        try:
            health, drifted = _health(record, context), _drift(desired, record, context)
            loss = loss_of(record, context)
            return desired, decide(desired, record, health, loss, drifted, not context.rolls_back, is_asked)
        except Invalid as error:
            name = str(error.path[0]) if error.path else ""
            stored = record.spec.properties.get(name)
            if not context.goes_back or is_asked or name in kept or desired.props.get(name) == stored:
                desired.report(error, context)
                return desired, Decision(Action.REPLACE, Harm.DATA_LOSS)
            # This property cannot be rolled back (a volume cannot shrink, for example). Keep its current value, and
            # roll back the other properties.
            kept[name] = stored


def _overshot(desired: Desired, record: Record, context: PlanContext) -> Json:
    """The real values of the properties that an unfinished update did change, and that cannot be changed back."""
    if record.progress.pending is None or not is_same_type(desired.type, record.implementation):
        return {}
    pending, wanted, names = reveal(record.progress.pending), reveal(desired.props), []
    for name in (each for each in record.progress.touched if pending.get(each) != wanted.get(each)):
        try:
            desired.type.effect(name, pending, wanted)
        except Invalid:
            names.append(name)
    answer = context.ask(MismatchesOf(record.id)) if names else None
    real = answer.value if answer and not isinstance(answer.value, Unanswerable) else {}
    return hide_secrets_like(record.progress.pending, {name: real[name] for name in names if name in real})


def _last_to_replace(record: Record, context: PlanContext) -> int | None:
    replaces = context.options.replaces
    return replaces.get(format_address(context.state.address(record))) if replaces else None


def _is_asked(record: Record, context: PlanContext) -> bool:
    """Whether `--replace` asks for the replacement of this very object."""
    last = _last_to_replace(record, context)
    return last is not None and record.serial <= last and not context.rolls_back


def _ignores_unhealthy_mark(desired: Desired, record: Record, context: PlanContext) -> bool:
    """Whether to ignore that a resource is marked unhealthy.

    The mark asks the next ordinary update to replace the object. A rollback or a restore should not usually do so.
    """
    if desired.type.schemaless:  # A placeholder cannot be broken, and a new id would change the resources that read it.
        return True
    if context.inputs.options.restore:
        return desired.restoration_id is None
    return context.rolls_back and not context.is_new(record)


def _unless_outgrown(decision: Decision, desired: Desired, record: Record, context: PlanContext) -> Decision:
    if decision.action is not Action.UPDATE or not decision.causes:
        return decision
    verdict = desired.type.outgrown(reveal(desired.props), record.notes.data, context.find)
    if verdict is False:
        return decision
    harm = max(decision.harm, loss_of(record, context))
    return structs.replace(decision, action=Action.REPLACE, harm=harm, is_certain=verdict is True)


def _for_restore(decision: Decision, desired: Desired, record: Record, context: PlanContext) -> Decision:
    restoration = context.inputs.options.restore
    if restoration is None or decision.action not in (Action.KEEP, Action.UPDATE):
        return decision
    if record.origin.was_imported and record.created_at >= restoration.taken_at and decision.harm is Harm.DATA_LOSS:
        return Decision(Action.REPLACE, why=Why.IMPORTED_SINCE_SNAPSHOT)
    # If the object was restored from a snapshot before, its properties already name a snapshot and may show no change.
    # Its data has changed since, though, so a new restore must replace it.
    is_stale = (
        desired.restoration_id not in (None, record.origin.restoration_id) and record.origin.restoration_id is not None
    )
    if is_stale and decision.harm is not Harm.DATA_LOSS:
        return Decision(Action.REPLACE, loss_of(record, context), why=Why.RESTORED_AGAIN)
    return decision


def _cost(decision: Decision, record: Record, context: PlanContext) -> tuple[int, bool]:
    # What `--replace` made may fit the old template as well as the old object does. A rollback must not prefer it.
    last = _last_to_replace(record, context) if context.rolls_back else None
    if last is not None and record.serial > last and decision.action in (Action.KEEP, Action.UPDATE):
        decision = Decision(Action.CREATE)
    # All certain replacements cost the same, whatever their harm. So if every record of a resource needs replacing,
    # `assess` keeps the first, which is the current one.
    return decision.severity[0], decision.action is Action.REPLACE and decision.is_certain


def _makes_anew(assessment: Assessment) -> bool:
    decision = assessment.decision
    return assessment.record is None or (decision.action is Action.REPLACE and decision.is_certain)


def _is_compared(record: Record, context: PlanContext) -> bool:
    address = context.state.address(record)
    is_arriving = record.origin.was_imported and format_address(address) in context.inputs.options.imports
    return (
        (is_arriving or (context.inputs.options.converge and not context.selected.leaves(address)))
        and record.origin.is_made
        and not (record.is_nested or record.origin.is_external)
    )


def _drift(desired: Desired, record: Record, context: PlanContext) -> Json:
    answer = context.ask(DriftOf(record.id, desired.marks.ignored)) if _is_compared(record, context) else None
    if answer and isinstance(answer.value, Unanswerable):
        raise Invalid("cloud", f"Could not compare `{record.name}` with the cloud: {answer.value.reason}")
    drifted: Json = answer.value if answer else {}
    if context.inputs.options.converge:
        return drifted
    # The object is being imported. Ignore the labels that others gave it. Ignore its manually added entries too, such
    # as security group rules, unless the template sets the property that lists them.
    for name in drifted.keys() & set(desired.type.shared_properties):
        drifted = drifted | {name: known_to(drifted[name], desired.props.get(name))}
    return {
        k: real for k, real in drifted.items() if not k.endswith(BY_HAND) or k.removesuffix(BY_HAND) in desired.stated
    }


def _health(record: Record, context: PlanContext) -> Health | None:
    is_read = needs_health(record) or (_is_asked(record, context) and record.origin.is_made and not record.is_nested)
    if not is_read and not _is_compared(record, context):
        return None
    answer = context.ask(HealthOf(record.id))
    if answer and isinstance(answer.value, Unanswerable):
        raise Invalid("cloud", f"Could not tell how `{record.name}` is doing: {answer.value.reason}")
    return answer.value if answer else Health.READY


def review(scope: Scope, desired: Desired, decision: Decision) -> None:
    """Run the checks on a resource that must wait until its action is decided, or that look at other resources."""
    context = scope.context
    # Check the environment's `restricted_actions` only if the action is certain. An uncertain action is checked while
    # the plan is applied, if it proves necessary.
    if scope.registry.resources and decision is not KEEP and decision.is_certain:
        restricted = scope.registry.marks(desired.address[-1], "restricted_actions")
        if decision.action.value in restricted:
            message = f"{decision.action.value} is restricted for resource {format_address(desired.address)}."
            scope.problems.error("refused-change", message, desired.at, "see restricted_actions in the environment")
    if desired.external_id or (decision is KEEP and not desired.hooks):
        return
    props = reveal(desired.props)
    for error in desired.type.review(props, context.find):
        desired.report(error, context)
    for service in desired.type.also_needs(props):
        if context.facts.services is not None and service not in context.facts.services:
            lack = missing_service(f"`{format_address(desired.address)}`", service)
            scope.problems.error(lack.code, lack.message, desired.at)
    if desired.type.service:
        refuse_missing_features(context, desired, props, decision)
    for key, name, kind in desired.type.siblings(props):
        found = scope.nodes[name].type if name in scope.nodes else None
        if not scope.has_resource(name) or (kind and found and found.name != kind):
            message = f"{name} is not {f'an {kind}' if kind else 'a resource'} in this template"
            desired.report(Invalid("unknown-resource", message, key, hint=one_of(name, scope.nodes)), context)
    needed = Reachability.ALWAYS if desired.hooks else desired.type.reachability(props)
    if needed > context.inputs.reachability:
        what = "has hooks, which are cleared through the API" if desired.hooks else "must be reached by guests"
        when = " after this command ends" if needed is Reachability.ALWAYS and not desired.hooks else ""
        advice = "use a calor server"
        hint = advice if needed is Reachability.ALWAYS else Hint(f"add --listen ADDRESS, or {advice}", advice)
        scope.problems.error("needs-server", f"`{format_address(desired.address)}` {what}{when}", desired.at, hint)


def register_peer(context: PlanContext, reference: Value, desired: Desired, record: Record | None) -> None:
    """Register a resource in `context.peers`, so that later resources can find it by its reference."""
    key = reveal(reference)
    if isinstance(key, str | Unknown) and not (isinstance(desired.type, NestingType) and key in context.peers):
        context.peers[key] = desired.as_peer(record)


def _nested_id(desired: Desired, record: Record | None) -> str | Unknown:
    return (record and record.physical_id) or Unknown(f"the id of `{format_address(desired.address)}`", is_new=True)


def expand(
    scope: Scope,
    desired: Desired,
    record: Record | None,
    changing: Sequence[str] | None = None,
    *,
    may_roll: bool = True,
    named: Mapping[str, str] | None = None,
) -> Expansion:
    """Work out a nested stack's template and parameters.

    `record` is None for a new stack. `changing` lists the members to split into the batches of a rolling update. With
    `named`, a group has just those members.
    """
    assert isinstance(desired.type, NestingType)
    context, limits = scope.context, scope.limits
    members, inside = None, []
    if record and record.physical_id:
        inside = [each for each in context.state.within(record.physical_id) if each.is_current]
        members = [
            Member(
                each.name,
                reference_so_far(each, context.state.copies),
                each.status != COMPLETE,
                each.created_at,
                each.spec.properties,
            )
            for each in inside
        ]
    data, existing = record.notes.data if record else {}, {each.name for each in members or ()}
    try:
        if len(desired.address) > limits.nesting_depth:
            hint = "does a template use itself as a type?"
            raise past_limit("nesting_depth", f"Recursion depth exceeds {limits.nesting_depth}.", hint=hint)
        request = NestingInputs(
            desired.props,
            desired.properties_at,
            data,
            members,
            not (record and record.origin.is_made),
            context.problems,
            limits.group_size,
            desired.address,
            desired.update_policy,
            desired.metadata,
            context.find,
            context.fetch,
            context.parse,
            context.state.root.region,
            _nested_id(desired, record),
            {name: binding.value for name, binding in scope.bindings.items()},
            context.budget.check_copies,
            lambda key, is_hidden: context.member_name(desired.address, key, is_hidden, existing),
            lambda text: words_in(text) <= context.program.authored,
            scope.program,
            context.facts.services,
            may_roll and not context.scales,
            context.options.restore is not None,
            members_in_snapshot(desired.address, inside, context),
            record.spec.properties if record else {},
            not context.selected.enters(desired.address),
        )
        if named:
            return Expansion(generated(desired.type.members_named(request, named), desired.properties_at))
        expansion = desired.type.expand(request)
        return expansion if changing is None or expansion.waits_for else desired.type.roll(request, expansion, changing)
    except Invalid as error:
        desired.report(error, context)
        return Expansion(generated([], desired.at), data=data, waits_for=BROKEN)


def enter(scope: Scope, node: Node, desired: Desired, expansion: Expansion, record: Record | None) -> NestedOutcome:
    """Make the scope of a nested stack. None of its resources is evaluated yet."""
    assert isinstance(desired.type, NestingType)
    where = format_address(desired.address)
    child = Scope(
        scope.context,
        desired.address,
        expansion.template,
        scope.registry.inside(node.definition.name, node.definition.type, node.target if node.target.is_file else None),
        _nested_id(desired, record),
        record.physical_name if record else Unknown(f"the name of `{where}`", is_new=True),
        expansion.parameters,
        {key: getattr(desired, key) for key in ("metadata", "update_policy", "deletion_policy")},
        desired.properties_at,
        bool(desired.marks.deletes_first),
    )
    waits_for = expansion.waits_for or child.waits_for
    return NestedOutcome(desired.address, desired.type, child, expansion.data, waits_for, expansion.transient)
