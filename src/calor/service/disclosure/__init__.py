"""What a reader may see of the things that members get whole.

Whatever builds a reply wraps each part that may hold a secret in `Sensitive`. Such a part is not JSON, so it reaches
nobody until `api.access` has chosen one of its two forms.
"""

from calor.service.disclosure.sensitive import Sensitive, of_properties, of_sources, of_stack
from calor.service.disclosure.view import ReadersView

__all__ = ["ReadersView", "Sensitive", "of_properties", "of_sources", "of_stack"]
