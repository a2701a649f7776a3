"""Adopting a Heat stack that names images, flavors or key pairs that have since been deleted."""

from __future__ import annotations

from calor.cloud.names import Lookup
from calor.plan.facts import Answer, Facts, Named
from calor.template.diagnostics import Diagnostic
from calor.types.catalog import Catalog

_TOLERATED_KINDS = ("glance.image", "nova.flavor", "nova.keypair")


def tolerate(facts: Facts, catalog: Catalog) -> list[Diagnostic]:
    """Accept the names of images, flavors and key pairs that match no object, or several, and return warnings.

    Each such name is used as if it were an id. That is safe in an adoption: an existing server runs on without its
    image, and only creating a new one would fail.
    """
    gone = [
        question
        for question, answer in facts.answers.items()
        if isinstance(question, Named) and question.kind in _TOLERATED_KINDS
        if isinstance(answer.value, Lookup) and len(answer.value.ids) != 1 and question not in facts.local_names
    ]
    facts.answers.update({question: Answer(Lookup((question.name,))) for question in gone})
    hint = "what exists is adopted as it is; name another before anything is replaced or added"
    return [
        # The warning omits the name, which may be a hidden value.
        Diagnostic("bygone-name", f"{label} names in this stack no longer mean one object", hint=hint).as_warning()
        for label in sorted({catalog.noun(question.kind) for question in gone})
    ]
