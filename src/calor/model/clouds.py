"""The stored identity of the clouds that stacks are in."""

from __future__ import annotations

from dataclasses import field

from calor.classes import dataclass
from calor.cloud.addresses import Addresses


@dataclass(slots=True, kw_only=True)
class KnownCloud:
    """A cloud that stacks are stored for, meaning one project in one region.

    A calor server has only one `KnownCloud`, which covers all the projects that it serves.
    """

    id: str
    project_id: str = ""
    region: str = ""
    label: str = ""  # the name that the user first gave the cloud
    # The URLs that identify the cloud. None if its stacks were stored with only the cloud's label; the URLs are filled
    # in once a login is matched to those stacks.
    addresses: Addresses | None = None
    # The ids of other clouds with the same project id and region, such as clones of this one.
    differs_from: list[str] = field(default_factory=list)
    # Digests of the login settings last used for this cloud, so that read-only commands need not log in.
    settings: list[str] = field(default_factory=list)
