"""The stored identity of the clouds that stacks are in."""

from __future__ import annotations

from dataclasses import dataclass, field

from calor.cloud.addresses import Addresses


@dataclass(slots=True, kw_only=True)
class KnownCloud:
    """One project in one region of one cloud. A server has just one, which covers all its projects."""

    id: str
    project_id: str = ""
    region: str = ""
    label: str = ""  # the name that the user first gave the cloud
    # None if the cloud's stacks were stored with only a label, until a login is matched to them.
    addresses: Addresses | None = None
    # The ids of other clouds with the same project id and region, such as clones of this one.
    differs_from: list[str] = field(default_factory=list)
    # Digests of the login settings last used for this cloud, so that read-only commands need not log in.
    settings: list[str] = field(default_factory=list)
