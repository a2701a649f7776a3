"""Taking a parameter's secret value from an environment variable."""

import os
import re

from calor.template.diagnostics import Invalid
from calor.template.layers import SourceDocument

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_variable_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def secret_layer(parameter: str, variable: str, may_be_unset: bool = False) -> SourceDocument:
    """With `may_be_unset`, a missing value is unknown. Raises `Invalid`, whose message never holds a value."""
    origin = f"the variable {variable}"
    # Pipelines set a secret that they lack to an empty text, so that counts as unset.
    if is_variable_name(variable) and (value := os.environ.get(variable)):
        return SourceDocument(origin, {parameter: value}, "secrets")
    if may_be_unset:
        return SourceDocument(origin, {parameter: None}, "unknowns")
    if not is_variable_name(variable) or variable in os.environ.values():  # A shell has expanded `KEY=$VARIABLE`.
        message = f'What is given for the parameter "{parameter}" is not the name of a variable'
        raise Invalid("missing-variable", message, hint="write the name without a `$`")
    state = "empty" if variable in os.environ else "not set"
    raise Invalid("missing-variable", f'The variable {variable} is {state}, and the parameter "{parameter}" needs it')
