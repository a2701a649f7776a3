"""Octavia's types."""
