"""calor runs OpenStack Heat templates."""

__version__ = "0.1.0"
