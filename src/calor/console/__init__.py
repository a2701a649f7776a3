"""The web console: static pages, and a login that lets them use calor's own routes."""
