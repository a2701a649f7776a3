"""Checking that a plan's peak demand fits in the project's free quota."""

from __future__ import annotations

import asyncio
from collections import Counter, defaultdict
from functools import partial

from msgspec import Struct

from calor.engine.observer import Observer
from calor.model import Address, format_address
from calor.plan.changes import Plan
from calor.plan.findings import QuotaNeed
from calor.preflight.quota.measures import CloudMeasures
from calor.preflight.quota.peak import Peak
from calor.template.diagnostics import NOWHERE, Diagnostic, Hint
from calor.template.redaction import redact
from calor.template.values import Unknown, reveal, secret_texts
from calor.types.demand import Demand, Meter, UsageBounds, in_sequence
from calor.types.quotas import QuotaType
from calor.types.usage import UNLIMITED, Limit

OVER_QUOTA = "over-quota"
_NAMED = 5


class _Verdict(Struct, frozen=True):
    meter: Meter
    least: int
    most: int
    quota: Limit | None  # None if the quota could not be read
    is_firm: bool  # True if the demand was fully measured, and nothing else in the operation can free quota.

    @property
    def free(self) -> int | None:
        if self.quota is None or self.quota.limit == UNLIMITED:
            return None
        return max(self.quota.limit - self.quota.used - self.quota.reserved, 0)

    @property
    def is_short(self) -> bool:
        return self.free is not None and self.most > self.free

    @property
    def must_fail(self) -> bool:
        # Reserved quota counts as free here, since a reservation may be released.
        return bool(
            self.is_short and self.is_firm and self.quota and self.least > max(self.quota.limit - self.quota.used, 0)
        )


async def review(plan: Plan, observer: Observer) -> set[Address]:
    """Add quota findings to the plan. Return the unchecked resources, whose types declare no quota."""
    session = await observer.cloud.session()
    measures = CloudMeasures(observer.cloud, session.project_id, session.user_id, observer.context.catalog.limits)
    peak = await measures.settle(observer, partial(Peak, plan, observer.context, measures))
    verdicts = await _verdicts(peak.demand, measures, plan, observer)
    uncounted = [format_address(address) for address in sorted(peak.uncounted)]
    is_whole = not (uncounted or peak.unchecked or measures.failures)
    plan.findings["quota"] = [_entry(each, is_whole, measures) for each in verdicts]
    plan.findings["quota_uncounted"] = uncounted
    plan.diagnostics += _unread(measures, plan)
    if short := [each for each in verdicts if each.is_short]:
        afterwards = in_sequence([peak.demand, await measures.settle(observer, peak.clean_up)])
        plan.diagnostics += [_shortfall(each, afterwards[each.meter], peak, plan, measures) for each in short]
    return peak.unchecked


async def _verdicts(demand: Demand, measures: CloudMeasures, plan: Plan, observer: Observer) -> list[_Verdict]:
    needed = {meter: course for meter, course in sorted(demand.items()) if course.most_peak > 0}
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for meter in needed:
        names[meter.service, meter.project].append(meter.name)
    read = await asyncio.gather(*(measures.limits(*key, wanted) for key, wanted in names.items()))
    limits = dict(zip(names, read, strict=True))
    loose = await _services_that_may_free_quota(plan, observer) if any(read) else set()
    verdicts = []
    for meter, course in needed.items():
        key, most = (meter.service, meter.project), course.most_peak
        quota = None if key in measures.unread_limits else limits[key].get(meter.name, Limit())
        if quota:
            most += measures.services[meter.service].overhead(meter.name, limits[key])
        is_firm = not measures.failures and meter.service not in loose
        verdicts.append(_Verdict(meter, course.least_peak, most, quota, is_firm))
    return verdicts


async def _services_that_may_free_quota(plan: Plan, observer: Observer) -> set[str | None]:
    """Return the services whose free quota may change while the plan runs.

    Either the plan sets the service's limits, or calor may first delete objects that abandoned requests left there.
    """
    loose: set[str | None] = set()
    for change in plan.changes.values():
        if change.desired and isinstance(change.desired.type, QuotaType) and change.decision.severity[0]:
            project = reveal(change.desired.props.get("project"))
            if not (isinstance(project, Unknown) and project.is_new):
                loose.add(change.desired.type.service)
    if installation := observer.installation:
        root = observer.state.root
        intents = await installation.runtime.blocking(
            partial(installation.store.abandoned_intents, root.project_id, root.cloud_id)
        )
        limits = observer.context.catalog.limits
        for service in {each.search["api"]["service"] for each in intents}:
            loose |= {service, *(limits[service].also_frees if service in limits else ())}
    return loose


def _entry(verdict: _Verdict, is_whole: bool, measures: CloudMeasures) -> QuotaNeed:
    meter, quota = verdict.meter, verdict.quota
    is_unlimited = quota is not None and quota.limit == UNLIMITED
    return {
        "service": meter.service,
        "name": measures.shown(meter.service, meter.name),
        "project": redact(meter.project, measures.hidden) or None,
        "needed": verdict.most,
        "least": verdict.least,
        "free": verdict.free,
        "limit": quota.limit if quota else None,
        "fits": not verdict.is_short if quota else None,
        "certain": verdict.must_fail if verdict.is_short else is_unlimited or (is_whole and quota is not None),
    }


def _unread(measures: CloudMeasures, plan: Plan) -> list[Diagnostic]:
    found = [
        f"{measures.label(service)}'s quota{f' for project {project}' if project else ''} could not be read: {why}"
        for (service, project), why in sorted(measures.unread_limits.items())
    ]
    found += [
        f"What the plan needs could not all be measured in the {service} service: {reason}"
        for service, reason in sorted(measures.failures.items())
    ]
    secrets = (
        [text for change in plan if change.desired for text in secret_texts(change.desired.props)] if found else []
    )
    hint = "the plan may or may not fit"
    return [Diagnostic("quota-unread", redact(each, secrets), NOWHERE, hint, "warning") for each in found]


def _shortfall(
    verdict: _Verdict, afterwards: UsageBounds, peak: Peak, plan: Plan, measures: CloudMeasures
) -> Diagnostic:
    meter, quota, free = verdict.meter, verdict.quota, verdict.free
    assert quota and free is not None
    shares = {address: each[meter].most_peak for address, each in peak.shares if meter in each}
    shares = {address: amount for address, amount in shares.items() if amount}
    if not verdict.must_fail:
        needs = f"may need {verdict.most:,}"
    else:
        needs = f"needs {verdict.least:,}" + (f" to {verdict.most:,}" if verdict.most > verdict.least else "")
    name = measures.shown(meter.service, meter.name)
    whose = f" in project {redact(meter.project, measures.hidden)}" if meter.project else ""
    message = (
        f"The plan {needs} more of {measures.label(meter.service)}'s `{name}` quota{whose}, "
        f"which has {free:,} of {quota.limit:,} free: {_largest_consumers(shares)}"
    )
    advice = "free some, or have the quota raised"
    if max(afterwards.most_end, 0) <= free and afterwards.most_end < peak.demand[meter].most_peak:
        message += ". It would fit in the end, but new objects are made before old ones are deleted"
        advice = "delete in an update of its own first, replace fewer at a time, or have the quota raised"
    change = plan.changes.get(max(shares, key=shares.__getitem__, default=()))
    at = change.desired.at if change and change.desired else NOWHERE
    if not verdict.must_fail:
        return Diagnostic(OVER_QUOTA, message, at, advice, "warning")
    hint = Hint(f"{advice}; `--ignore {OVER_QUOTA}` goes ahead all the same", advice, ("ignore", OVER_QUOTA))
    return Diagnostic(OVER_QUOTA, message, at, hint)


def _largest_consumers(shares: dict[Address, int]) -> str:
    """List the resources with the largest demand. If there are many, group them by top-level resource."""
    amounts = Counter[str]()
    for address, amount in shares.items():
        amounts[format_address(address if len(shares) <= _NAMED else address[:1])] += amount
    named = [f"`{name}` ({amount:,})" for name, amount in amounts.most_common(_NAMED)]
    return ", ".join(named) + (f" and {len(amounts) - _NAMED:,} more" if len(amounts) > _NAMED else "")
