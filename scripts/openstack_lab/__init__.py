"""A private OpenStack on loopback, for the tests that need a real cloud. `scripts/lab` runs it."""
