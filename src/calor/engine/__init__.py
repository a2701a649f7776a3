"""Drives one root stack toward its target."""
