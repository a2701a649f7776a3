"""Drift: manual changes that were made to objects outside calor."""
