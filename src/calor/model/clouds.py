"""The clouds that a state's stacks are in."""

from __future__ import annotations

from dataclasses import dataclass, field

from calor.cloud.addresses import Addresses


@dataclass(slots=True, kw_only=True)
class KnownCloud:
    """One project in one region of one cloud. A server has a single one, for all of its projects."""

    id: str
    project_id: str = ""
    region: str = ""
    label: str = ""  # how the user first named it
    # None for stacks that were stored with a label alone, until a login has been found to lead to them.
    addresses: Addresses | None = None
    # The ids of the clouds with the same project id and region that are known not to be this one.
    differs_from: list[str] = field(default_factory=list)
    # Digests of the settings that led here when they were last used, so that looking at a stack needs no login.
    settings: list[str] = field(default_factory=list)
