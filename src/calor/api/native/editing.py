"""Routes for reading and editing what a stack is made from."""

from calor.api.route import Route

ROUTES: tuple[Route, ...] = ()
