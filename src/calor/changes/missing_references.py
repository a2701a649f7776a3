"""Images, flavors and key pairs that a stack names, and that have been deleted since Heat used them."""

from __future__ import annotations

from calor.cloud.names import Lookup
from calor.plan.facts import Answer, Facts, Named
from calor.template.diagnostics import Diagnostic
from calor.types.catalog import Catalog

_OUTLIVED = ("glance.image", "nova.flavor", "nova.keypair")


def excuse(facts: Facts, catalog: Catalog) -> list[Diagnostic]:
    """Let each such name stand for itself: only a new object needs it to exist. Gives a warning for each kind."""
    gone = [
        question
        for question, answer in facts.answers.items()
        if isinstance(question, Named) and question.kind in _OUTLIVED
        if isinstance(answer.value, Lookup) and len(answer.value.ids) != 1 and question not in facts.local_names
    ]
    facts.answers.update({question: Answer(Lookup((question.name,))) for question in gone})
    hint = "what exists is adopted as it is; name another before anything is replaced or added"
    return [
        # The name may be a hidden value.
        Diagnostic("bygone-name", f"{label} names in this stack no longer mean one object", hint=hint).as_warning()
        for label in sorted({catalog.noun(question.kind) for question in gone})
    ]
