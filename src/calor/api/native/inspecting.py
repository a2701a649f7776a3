"""Routes that describe one resource."""

from calor.api.route import Route

ROUTES: tuple[Route, ...] = ()
