"""A resource's metadata, as the API and guests read it."""

from calor.engine.metadata import read_metadata

__all__ = ["read_metadata"]
