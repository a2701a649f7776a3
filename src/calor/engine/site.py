"""One installation of calor."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from calor.resources.contract import ResourceType
from calor.runtime import Runtime
from calor.store.store import Store
from calor.template.limits import Limits


@dataclass(frozen=True)
class Site:
    store: Store
    catalog: Mapping[str, ResourceType]
    runtime: Runtime = field(default_factory=Runtime)
    limits: Limits = field(default_factory=Limits)
