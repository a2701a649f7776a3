"""The sections of a plan on quota, on what could not be checked, and on groups' removed members."""

from collections.abc import Iterator

from calor.cli.terminal import Line, Styled, table
from calor.template.values import Json

_NAMED = 5


def quota_lines(plan: Json) -> Iterator[Line]:
    """The quota section; empty if the plan needs nothing that has a limit."""
    rows = [_row(each) for each in plan.get("quota", ()) if each["limit"] != -1]
    if not rows:
        return
    yield from ([], ["Quota at the peak"], *table(rows, "  "))
    if later := plan.get("quota_uncounted"):
        yield ["  ", Styled(f"Not all can be counted yet of {_some(later)}.", "yellow")]


def unchecked_lines(plan: Json) -> Iterator[Line]:
    """The resources whose types do not declare their quota or their dependents, and those that cannot be seen."""
    if unchecked := plan.get("not_checked"):
        yield from ([], ["Not checked, since their types do not say how"])
        yield from table([[check, Styled(_some(names), "yellow")] for check, names in unchecked.items() if names], "  ")
    if unseen := plan.get("not_compared"):
        yield from ([], [Styled(f"Not compared, since only their owners can see them: {_some(unseen)}.", "dim")])


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _row(entry: Json) -> Line:
    name = entry["name"] + (f" of project {entry['project']}" if entry["project"] else "")
    least, most = entry["least"], entry["needed"]
    needs = f"needs {most:,}" if least == most else f"needs {least:,} to {most:,}" if least else f"may need {most:,}"
    if entry["fits"] is None:
        return [entry["service"], name, needs, "", Styled("the quota could not be read", "yellow")]
    misfit = Styled("does not fit", "red") if entry["certain"] else Styled("may not fit", "yellow")
    free = f"{entry['free']:,} of {entry['limit']:,} free"
    return [entry["service"], name, needs, free, Styled("fits", "green") if entry["fits"] else misfit]


def remembered_lines(plan: Json) -> Iterator[Line]:
    groups = plan.get("removed_members", ())
    if groups:
        yield from ([], ["Members that groups remember as removed"])
        yield from table([[Styled(each["address"], "bold"), ", ".join(each["indexes"])] for each in groups], "  ")
        how = "To use them again, set `removal_policies_mode: update` and take them out of `removal_policies`."
        yield ["  ", Styled(how, "dim")]
