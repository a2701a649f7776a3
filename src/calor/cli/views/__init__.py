"""Rendering what a backend answers, for a terminal, a pull request or a code scanner."""
