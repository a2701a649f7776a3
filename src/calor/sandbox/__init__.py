"""An in-process imitation of Keystone, Nova, Neutron, Cinder, Glance, Swift, Octavia and Aodh. See docs/sandbox.md."""

from calor.sandbox.accounts import ACCOUNTS, Account
from calor.sandbox.cloud import Reply, Sandbox
from calor.sandbox.faults import FAULT_KINDS, Faults, NoReply
from calor.sandbox.losses import Arrival, Cause, Loss
from calor.sandbox.profiles import PROFILES, Profile, profile_named
from calor.sandbox.seed_outcomes import Seeded, SeedError
from calor.sandbox.store import DatabaseError
from calor.sandbox.world import Notification

__all__ = [
    "ACCOUNTS",
    "FAULT_KINDS",
    "PROFILES",
    "Account",
    "Arrival",
    "Cause",
    "DatabaseError",
    "Faults",
    "Loss",
    "NoReply",
    "Notification",
    "Profile",
    "Reply",
    "Sandbox",
    "SeedError",
    "Seeded",
    "profile_named",
]
