"""Bounds on what a template may ask for."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Limits:
    template_bytes: int = 8 * 1024 * 1024
    template_values: int = 1_000_000  # in one file, once YAML aliases are expanded
    value_depth: int = 100
    nesting_depth: int = 10
    resources: int = 50_000  # in a root stack and everything nested in it
    group_size: int = 10_000
    repeat_items: int = 100_000
    text_bytes: int = 16 * 1024 * 1024  # of any one value that a function builds
    yaql_items: int = 10_000
    yaql_bytes: int = 10_000_000
