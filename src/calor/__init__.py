"""calor runs OpenStack Heat templates."""

__version__ = "0.4.0"
