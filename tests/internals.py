"""The internals of calor that many tests use. Tests import them from here, so that moving one changes one line."""

from calor.api.routes import ALL_ROUTES, ROUTES
from calor.changes.errors import Conflict
from calor.changes.pipeline import Pipeline
from calor.changes.running import run_stack
from calor.cloud.collection import (
    FLAVORS,
    FLOATING_IPS,
    IMAGES,
    KEY_PAIRS,
    NETWORKS,
    PORTS,
    ROUTERS,
    SECRET_CONTAINERS,
    SECRETS,
    SECURITY_GROUPS,
    SERVERS,
    SUBNETS,
    VOLUMES,
    ZONES,
    keystone,
)
from calor.engine.control import Control, StopReason
from calor.engine.installation import GuestUrls
from calor.resources.catalog import installed
from calor.resources.swift import storage
from calor.service.sandboxed import sandbox_cloud
from calor.store import tables
from calor.store.sealing import StoreError
from calor.store.store import Batch, Store
from calor.template.bundle import SourceDocument
from calor.template.limits import Limits
from calor.template.values import MASK
from calor.types.catalog import Catalog

__all__ = [
    "ALL_ROUTES",
    "FLAVORS",
    "FLOATING_IPS",
    "IMAGES",
    "KEY_PAIRS",
    "MASK",
    "NETWORKS",
    "PORTS",
    "ROUTERS",
    "ROUTES",
    "SECRETS",
    "SECRET_CONTAINERS",
    "SECURITY_GROUPS",
    "SERVERS",
    "SUBNETS",
    "VOLUMES",
    "ZONES",
    "Batch",
    "Catalog",
    "Conflict",
    "Control",
    "GuestUrls",
    "Limits",
    "Pipeline",
    "SourceDocument",
    "StopReason",
    "Store",
    "StoreError",
    "installed",
    "keystone",
    "run_stack",
    "sandbox_cloud",
    "storage",
    "tables",
]
