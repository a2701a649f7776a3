"""The documents that a stack is made from, as texts to read and edit. These functions block."""

from __future__ import annotations

from collections.abc import Callable

from calor.engine.installation import Installation
from calor.model import Stack
from calor.service.disclosure import ReadersView, Sensitive
from calor.service.sources import Sources
from calor.store.revisions import revision_ids
from calor.template.bundle import EMPTY, Bundle
from calor.template.documents import Documents, text_of
from calor.template.masking import Masked
from calor.template.outline import parsed
from calor.template.secrecy import Secrecy
from calor.template.values import Json
from calor.template.versions import VERSION_KEYS


def for_readers(masked: Masked, public_file: Callable[[str], str]) -> str:
    """A document as read-only users see it. One that hides more from them than from members loses its comments."""
    # In an environment, a comment beside a secret may be the rest of it, or an earlier one.
    data = parsed(masked.text) if masked.values else {}
    text = text_of(data) if data and not data.keys() & VERSION_KEYS else masked.text
    return public_file(text)


def report(installation: Installation, root: Stack) -> Sensitive:
    store = installation.store
    revision = store.get(store.revisions, root.revision_id)
    bundle = Bundle.from_json(revision.bundle) if revision else EMPTY
    documents, secrecy = Documents.of(bundle), Secrecy(bundle, store.hidden_values(root.id))
    number = revision_ids(store, root).index(revision.id) + 1 if revision else 0
    template = secrecy.template(documents.template.content)
    environments = {name: secrecy.environment(content) for name, content in documents.environments.items()}
    files = {name: secrecy.file(text) for name, text in sorted(documents.files.items())}

    def body(shown: Callable[[Masked], str]) -> Json:
        return {
            "revision": number,
            "template": {"name": documents.template.name, "text": shown(template)},
            "environments": [{"name": name, "text": shown(each)} for name, each in environments.items()],
            "files": [{"name": name, "text": shown(each)} for name, each in files.items()],
            "tags": root.tags,
            "timeout_mins": root.timeout_mins,
            "rollback": root.rollback,
        }

    def readers_body(view: ReadersView) -> Json:
        public = view.sources(root.id, Sources.of(installation, root))
        return body(lambda masked: for_readers(masked, public.file))

    return Sensitive(lambda: body(lambda masked: masked.text), readers_body)
