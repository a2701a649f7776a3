"""Finding the passwords that a stack's documents spell out, whether or not a resource has been given them."""

from collections.abc import Collection, Iterator

from calor.engine.installation import Installation
from calor.engine.secrets import secret_keys
from calor.model import Stack
from calor.service.disclosure.copies import is_distinctive
from calor.service.sources import Sources
from calor.template.outline import GIVING, declarations
from calor.template.values import Json, Value

_HIDING = ("hidden", "NoEcho")


def written_passwords(installation: Installation, root: Stack) -> Iterator[str]:
    """Records do not tell them all: a resource may not be made yet, or have a false condition. This blocks."""
    store, keys = installation.store, secret_keys(installation.catalog)
    revision = store.get(store.revisions, root.revision_id)
    # Most stacks have none, and their templates need not be parsed.
    everything = str(revision.bundle) if revision else ""
    if not any(word in everything for word in (*keys, *_HIDING)):
        return
    whole = Sources.of(installation, root)
    for sources in (whole, *map(Sources, whole.program.overrides.values())):
        for template in sources.templates:
            for expression in _given(template, keys | sources.hidden):
                values = _possible_values(expression, template, sources)
                yield from (each for each in values if isinstance(each, str) and is_distinctive(each))


def _given(value: Value, keys: Collection[str], under: str = "") -> Iterator[Value]:
    """The expressions for the properties whose names are in `keys`."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if under in GIVING and key in keys:
                yield item
            yield from _given(item, keys, str(key))


def _possible_values(expression: Value, template: Json, sources: Sources) -> Iterator[Value]:
    match expression:
        case {"if": [_, *branches]} | {"Fn::If": [_, *branches]}:
            for each in branches:
                yield from _possible_values(each, template, sources)
        case {"get_param": str(name)} | {"Ref": str(name)} if name not in sources.hidden:
            declared, environment = declarations(template).get(name, {}), sources.program.environment
            yield declared.get("default", declared.get("Default"))
            sections = (environment.parameters, environment.parameter_defaults)
            yield from (each[name].value for each in sections if name in each)
        case _:
            yield expression
