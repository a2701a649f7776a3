"""Masking secrets in API replies for *readers*, who have read-only access. A project's *members* see more.

Code that builds a reply wraps each part that may hold a secret in `Sensitive`. That is not JSON, so it cannot be sent
until `api.access` has chosen the members' form or the readers' form.
"""

from calor.service.disclosure.sensitive import Sensitive, of_properties, of_resources, of_sources, of_stack
from calor.service.disclosure.view import ReadersView

__all__ = ["ReadersView", "Sensitive", "of_properties", "of_resources", "of_sources", "of_stack"]
