"""Neutron's types, and the two of Nova's that work through Neutron."""
