"""Rendering a backend's results, for a terminal, a pull request or a code scanner."""
