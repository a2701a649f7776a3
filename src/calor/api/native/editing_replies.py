"""The replies of the routes for reading and editing what a stack is made from."""

from typing import Literal, TypedDict

from calor.api.native.bodies import Document
from calor.api.native.replies import Diagnostic


class StackSources(TypedDict):
    revision: int
    template: Document
    environments: list[Document]  # later ones win
    files: list[Document]
    # By document, if masking moved its lines: pairs of a line as written and as shown. Later lines follow the pair.
    line_shifts: dict[str, list[list[int]]]
    tags: list[str]
    timeout_mins: int | None
    rollback: bool


class ChangedFile(TypedDict):
    """`old_name` and `old` are null for a file that is added, and `new` for one that is removed."""

    name: str
    old_name: str | None
    old: str | None
    new: str | None
    has_hidden_change: bool


class RevisionDiff(TypedDict):
    files: list[ChangedFile]


class GivenValue(TypedDict):
    """`text` is null for a secret."""

    text: str | None
    origin: str
    kind: Literal["typed", "given", "environment", "default"]


class FormField(TypedDict):
    """`value` is what a plan would use, and `fallback` what it would use if the parameter were cleared."""

    name: str
    label: str
    description: str
    type: Literal["string", "number", "boolean", "comma_delimited_list", "json"]
    hidden: bool
    immutable: bool
    required: bool
    value: GivenValue | None
    fallback: GivenValue | None
    allowed: list[str] | None
    constraints: list[str]
    choices: str | None
    error: str | None


class FieldGroup(TypedDict):
    label: str
    description: str
    parameters: list[str]


class MissingFile(TypedDict):
    name: str
    is_data: bool


class Form(TypedDict):
    description: str | None
    groups: list[FieldGroup]
    parameters: list[FormField]
    missing_files: list[MissingFile]
    unused_files: list[str]
    stray_values: list[str]
    diagnostics: list[Diagnostic]
    is_readable: bool


class Choice(TypedDict):
    value: str
    detail: str


class Choices(TypedDict):
    choices: list[Choice]
    is_complete: bool
