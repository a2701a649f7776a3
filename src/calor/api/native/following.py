"""Routes for following and steering a stack's operations."""

from calor.api.route import Route

ROUTES: tuple[Route, ...] = ()
