"""The documents that a stack is made from, as texts to read and edit. These functions block."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cache

from calor.engine.installation import Installation
from calor.model import Stack
from calor.service.disclosure import ReadersView, Sensitive
from calor.service.disclosure.copies import is_distinctive
from calor.service.reports.line_shifts import line_shifts
from calor.service.sources import Sources
from calor.store.revisions import revision_ids
from calor.template.bundle import EMPTY, Bundle
from calor.template.documents import Documents, text_of
from calor.template.masking import Masked, masked_values
from calor.template.outline import parsed
from calor.template.redaction import redact
from calor.template.secrecy import Secrecy
from calor.template.values import Json, leaves
from calor.template.versions import VERSION_KEYS


def for_readers(revisions: Iterable[Documents], public_file: Callable[[str], str]) -> Callable[[Masked], str]:
    """How read-only users see a document. One that hides more from them than from members loses its comments."""
    public_file = cache(public_file)
    secrets = set(_literal_secrets(revisions, public_file))

    def shown(masked: Masked) -> str:
        # In an environment, a comment beside a secret may be the rest of it, or an earlier one.
        data = parsed(masked.text) if masked.values else {}
        return redact(public_file(text_of(data) if data and not data.keys() & VERSION_KEYS else masked.text), secrets)

    return shown


def _literal_secrets(revisions: Iterable[Documents], public_file: Callable[[str], str]) -> Iterator[str]:
    """The passwords that are written in documents. A script may repeat one that no resource has."""
    texts: set[str] = set()
    for each in revisions:
        texts.update(map(text_of, (each.template.content, *each.environments.values(), *each.files.values())))
    for text in texts:
        if (shown := public_file(text)) != text:
            values = leaves(masked_values(parsed(text), parsed(shown)))
            yield from (each for each in values if isinstance(each, str) and is_distinctive(each))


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
        shifts: Json = {}

        def entry(name: str, masked: Masked) -> Json:
            if found := line_shifts(masked.written, text := shown(masked)):
                shifts[name] = found
            return {"name": name, "text": text}

        return {
            "revision": number,
            "template": entry(documents.template.name, template),
            "environments": [entry(*each) for each in environments.items()],
            "files": [entry(*each) for each in files.items()],
            "line_shifts": shifts,
            "tags": root.tags,
            "timeout_mins": root.timeout_mins,
            "rollback": root.rollback,
        }

    def readers_body(view: ReadersView) -> Json:
        public = view.sources(root.id, Sources.of(installation, root))
        return body(for_readers([documents], public.file))

    return Sensitive(lambda: body(lambda masked: masked.text), readers_body)
